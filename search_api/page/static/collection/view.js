import { follow, get, remove, withQuery } from "../lib/api.js";
import { heading, iconButton, progress } from "../lib/controls.js";
import { ask } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { receiveFiles } from "../lib/files.js";
import { count, joined, number } from "../lib/format.js";
import { mayWrite } from "../lib/session.js";
import { refreshStatus, watchStatus } from "../lib/status.js";
import { markExample } from "../parts/marker.js";
import { searchAddress } from "../search/query.js";
import { READ_ONLY, addButton, addFiles, emptyCollection } from "./adding.js";
import { fileBrowser } from "./browser.js";

const MAX_SKIPPED = 500; // rows

async function searchWith(frame) {
  const marked = await markExample(frame);
  if (marked) location.hash = searchAddress({ examples: [marked.example] });
}

/** Says first which of people's work would lose a picture. */
async function removeFile({ source, path }) {
  const { uses } = await get(withQuery("/files/uses", { source, path }));
  const confirm = async () => {
    const { job } = await (await remove(withQuery("/files", { source, path, force: uses.length > 0 }))).json();
    await follow(job);
    await refreshStatus();
  };
  const effect = h("p", {}, `${path} will no longer be found. A file that was indexed from a folder stays in that folder, but one that was added here is deleted.`);
  const warning = uses.length > 0 && h("p.problem", { role: "alert" }, `It is ${uses.join(", and ")}. That work will go on without it.`);
  return ask("Remove from the collection?", [effect, warning], "Remove", confirm);
}

const removeButton = (file) => mayWrite() && iconButton(`Remove ${file.path}`, "bin", () => removeFile(file));

function skippedTable(skipped) {
  const row = (file) => h("tr", {}, [`${file.source}/${file.path}`, file.cause, removeButton(file)].map((cell) => h("td", {}, cell)));
  const rows = skipped.slice(0, MAX_SKIPPED).map(row);
  const more = skipped.length > MAX_SKIPPED && h("p.muted", {}, `“resight status” lists ${number(skipped.length - MAX_SKIPPED)} more.`);
  return [h("table", {}, h("thead", {}, h("tr", {}, h("th", {}, "File"), h("th", {}, "Cause"), h("th", {}, h("span.unseen", {}, "Actions")))), h("tbody", {}, rows)), more];
}

export function collectionView(root, { parameters, signal }) {
  const [totals, activity, files, skips, skipTitle] = [h("span"), h("div.panel.stack"), h("div"), h("div"), h("summary")];
  const skipPanel = h("details.panel", {}, skipTitle, skips);
  let filter = Object.fromEntries(parameters);
  let [browser, knownSources, knownContent] = [];

  function onFilter(changed) {
    history.replaceState(null, "", withQuery("#/collection", (filter = changed)));
  }

  watchStatus(signal, ({ sources, frames, indexing, skipped, searchable }) => {
    const total = (what) => sources.reduce((sum, source) => sum + source[what], 0);
    totals.textContent = joined(count(total("photos"), "photo"), count(total("videos"), "video"), count(frames, "frame"));
    const behind = !searchable && !indexing.length && h("p", {}, "Some files are not searchable yet. “resight index” finishes them.");
    fill(activity, indexing.map(progress), behind).hidden = !activity.hasChildNodes();
    [skipPanel.hidden, skipTitle.textContent] = [!skipped.length, `${count(skipped.length, "file")} skipped`];
    fill(skips, skippedTable(skipped));

    const [names, content] = [JSON.stringify([frames > 0, sources.map(({ name }) => name)]), `${frames} ${searchable}`];
    if (names !== knownSources) {
      browser = frames && fileBrowser({ signal, filter, onFilter, onFrame: searchWith, tools: removeButton });
      fill(files, frames ? browser.element : emptyCollection());
    } else if (browser && content !== knownContent) browser.reload();
    [knownSources, knownContent] = [names, content];
  });
  receiveFiles(mayWrite() ? "Drop files or folders to add them" : READ_ONLY, signal, addFiles);
  fill(root, h("div.page.wide", {}, heading("Collection", totals, addButton()), activity, skipPanel, files));
}
