// Every appearance of the object: a list that grows, the chosen one large, and the downloads.

import { contentOf, pictureUrl, request, thumbnailUrl } from "../lib/api.js";
import { button, empty, failure, progress, waiting } from "../lib/controls.js";
import { Modal } from "../lib/dialogs.js";
import { fill, h, refill } from "../lib/dom.js";
import { clock, count, fileName, joined, percent } from "../lib/format.js";
import { fit, outline, thumbnail } from "../parts/pictures.js";
import { Player, loadFilm } from "../parts/player.js";
import { boxAt } from "../parts/track.js";
import { chooseExport, exportGroup } from "../topics/exports.js";

const STILL_SIZE = 320;
const FORMATS = {
  html: ["HTML report", "Seconds on screen, timelines and stills"],
  csv: ["CSV", "A row for each appearance, for a spreadsheet"],
  json: ["JSON", "With the track of each box"],
  vtt: ["WebVTT", "Captions, for a video player"],
  edl: ["EDL", "A CMX 3600 edit list"],
  otio: ["Timeline", "OpenTimelineIO, for an editor"],
  clips: ["Clips", "A ZIP with a video of each appearance"],
};

const isPhoto = ({ start }) => start === null;
const inSameFile = (a, b) => a.source === b.source && a.path === b.path && contentOf(a.frame) === contentOf(b.frame);

/** Those of a finding that lie in the file of a hit or an appearance. */
export const tracksIn = (finding, hit) => finding?.appearances.filter((other) => inSameFile(other, hit)) ?? [];

/** The moment at which it is seen best, with its box. */
export function still(appearance) {
  const { frame, time, keyframes_only } = appearance;
  const address = isPhoto(appearance) || keyframes_only ? thumbnailUrl(frame) : pictureUrl(frame, STILL_SIZE);
  return thumbnail({ ...appearance, box: boxAt(appearance, time) }, address);
}

/** When it is there, and how sure that is. */
export function facts(appearance) {
  const { start, end, confidence, keyframes_only } = appearance;
  return joined(!isPhoto(appearance) && `${clock(start, 1)}–${clock(end, 1)}`, percent(confidence), keyframes_only && "by keyframes only");
}

function entry(appearance, onclick) {
  const { source, path } = appearance;
  const words = h("span.grow", {}, h("b", {}, fileName(path)), h("span.muted", {}, facts(appearance)));
  return h("li", {}, h("button.choice.subject", { onclick, title: `${source}/${path}` }, h("span.tile", {}, still(appearance)), words));
}

/** Fills `screen` with an appearance, large, and plays it. Those of `all` that lie in its file are drawn too. */
export async function present(screen, appearance, all, onHit, signal) {
  const own = all.filter((other) => inSameFile(other, appearance));
  if (isPhoto(appearance)) return fill(screen, photograph(appearance, own));
  fill(screen, waiting("Opening the video"));
  try {
    const film = await loadFilm(appearance.frame, signal);
    fill(screen, new Player(film, { start: appearance.start, play: true, hits: own, tracks: own, current: appearance, onHit, signal }).element);
  } catch (error) {
    if (!signal.aborted) fill(screen, failure(error));
  }
}

function photograph(appearance, others) {
  const images = [thumbnailUrl(appearance.frame), pictureUrl(appearance.frame)].map((src) => h("img", { src, alt: "", onerror: ({ target }) => target.remove() }));
  return h("div.frame.stage", {}, fit(appearance, images, others.map((other) => outline({ ...other, box: boxAt(other, null) }))));
}

function summary({ appearances, job, error }) {
  const files = new Set(appearances.map(({ source, path }) => `${source}/${path}`)).size;
  const found = `${count(appearances.length, "appearance")} in ${count(files, "file")}`;
  const problems = job?.problems.map(({ path, cause }) => h("li", {}, `${path}: ${cause}`)) ?? [];
  return [
    h("p", { role: "status" }, found),
    error && h("p.problem", { role: "alert" }, `The list is not complete: ${error}.`),
    problems.length > 0 && h("details", {}, h("summary", {}, count(problems.length, "problem")), h("ul", {}, problems)),
  ];
}

function chooseDownload({ job }) {
  const fetchFile = (format) => request("GET", `/appearances/${job.id}/${format === "clips" ? format : `export/${format}`}`);
  return chooseExport([exportGroup("Every appearance", FORMATS, fetchFile)]);
}

/** The finding goes on when the dialog is closed. */
export function showFinding(finding) {
  const modal = new Modal("Every appearance", "large");
  const [list, screen, state, controls] = [h("ol", { "aria-label": "Appearances" }), h("div.player"), h("div.grow.facts"), h("div.row")];
  let [showing, drawn] = [null, ""];

  function choose(appearance) {
    showing?.abort();
    showing = new AbortController();
    const signal = AbortSignal.any([showing.signal, modal.signal]);
    const chosen = list.children[finding.appearances.indexOf(appearance)].firstChild;
    for (const control of list.querySelectorAll("button")) control.ariaCurrent = control === chosen;
    chosen.focus();
    present(screen, appearance, finding.appearances, choose, signal);
  }

  const bar = h("div");
  const stop = button("Stop", () => finding.stop());
  const download = button("Download", () => chooseDownload(finding), { symbol: "download", class: "primary" });

  function update() {
    const { appearances, job, isRunning, isDone } = finding;
    for (const appearance of appearances.slice(list.children.length)) list.append(entry(appearance, () => choose(appearance)));
    fill(bar, isRunning && job && progress(job));
    [stop.hidden, download.disabled] = [!isRunning || !job, !isDone];
    if (drawn !== (drawn = JSON.stringify([appearances.length, job?.problems.length, finding.error]))) refill(state, summary(finding));
    if (showing) return;
    if (appearances.length) choose(appearances[0]);
    else if (isDone) fill(screen, empty("search", "No appearances", h("p", {}, "The object is probably absent from these files.")));
    else if (!isRunning) fill(screen);
  }

  finding.addEventListener("change", update, { signal: modal.signal });
  fill(screen, waiting("Looking through the footage"));
  modal.show(h("div.findings", {}, screen, list), [state, fill(controls, bar, stop, download)]);
  update();
}
