import { addFiles, emptyCollection } from "../collection/adding.js";
import { get } from "../lib/api.js";
import { button, empty } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { receiveFiles } from "../lib/files.js";
import { status, watchStatus } from "../lib/status.js";
import { Desk } from "./desk.js";
import { addUploads, exampleButtons, examplesPanel } from "./examples.js";
import { optionsPanel } from "./options.js";
import { parseQuery } from "./query.js";
import { resultsPanel } from "./results.js";
import { savedPanel, topicPanel } from "./topic.js";

function invitation(desk) {
  if (!desk.mayChange) return empty("target", "Nothing to search by", h("p", {}, "This topic has no words, and no example that can be used."));
  const how = h("p", {}, "Drop or paste an image of an object, a logo or a place, or describe it in words. Resight finds where it appears.");
  return empty("target", "What are you looking for?", how, h("div.row", {}, exampleButtons(desk, ["Choose an image", "Browse the collection"], "primary")));
}

export async function searchView(root, { parameters, signal }) {
  let desk, topics;
  try {
    desk = new Desk(parseQuery(parameters), signal);
    [{ topics }] = await Promise.all([get("/topics", { signal }), desk.open()]);
  } catch (error) {
    if (desk && error.status !== 404) throw error;
    const anew = button("Start a new search", () => (location.hash = "#/search"), { class: "primary" });
    return fill(root, h("h1.unseen", {}, "Search"), empty("alert", "This search cannot be opened", h("p", { role: "alert" }, error.message), anew));
  }

  const [work, results] = [h("div.work"), resultsPanel(desk)];
  const states = { empty: emptyCollection, invitation: () => invitation(desk), results: () => results.element };
  let shown;
  function update(searchAgain) {
    const state = !status.frames ? "empty" : desk.canSearch ? "results" : "invitation";
    if (state !== shown) fill(work, states[state]());
    if (state === "results" && (searchAgain || state !== shown)) results.search();
    shown = state;
  }
  desk.addEventListener("search", () => update(true));
  watchStatus(signal, () => update(false));

  const areExamples = (files) => status.frames && files.length && !files.some((file) => file.folder);
  receiveFiles("Drop an image to search with, or a folder to add", signal, (files) => (areExamples(files) ? addUploads(desk, files) : addFiles(files)));
  addEventListener("beforeunload", (event) => desk.judgements.isSaving && event.preventDefault(), { signal });
  const panels = [topicPanel(desk, topics), examplesPanel(desk), desk.topic && savedPanel(desk), optionsPanel(desk)];
  fill(root, h("h1.unseen", {}, "Search"), h("div.split", {}, h("div.side", {}, panels), work));
}
