// The export dialog, and its groups: a search's hits, its judgements, and the work on topics.

import { request, withQuery } from "../lib/api.js";
import { action } from "../lib/controls.js";
import { Modal } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { download } from "../lib/files.js";
import { icon } from "../lib/icons.js";
import { userName } from "../lib/user.js";
import { hitBody, markedBody } from "../search/query.js";

const FORMATS = {
  csv: ["CSV", "A row for each hit, for a spreadsheet"],
  report: ["HTML report", "One file with the pictures, to pass on"],
  run: ["TREC run", "The ranking, for trec_eval"],
  qrels: ["Judgements", "TREC qrels"],
  bundle: ["Test set", "Topics, images and judgements for “resight compare”, or to import"],
};

/** `formats` has each one's [name, description]. */
export function exportGroup(title, formats, fetchFile, ...more) {
  const choice = ([format, [name, about]]) => {
    const onclick = action(async () => download(await fetchFile(format)));
    return h("button.choice", { onclick }, h("span.grow", {}, h("b", {}, name), " ", h("span.muted", {}, about)), icon("download"));
  };
  return h("section", { "aria-label": title }, h("h3", {}, title), Object.entries(formats).map(choice), more);
}

const group = (title, names, ...rest) => exportGroup(title, Object.fromEntries(names.map((name) => [name, FORMATS[name]])), ...rest);

function searchExport(desk, format, body) {
  const examples = ["report", "bundle"].includes(format) ? desk.usableExamples.map(markedBody) : [];
  const asked = { examples, text: desk.text, topic: desk.topic?.id, user: userName() || undefined };
  return request("POST", "/exports", { format, ...asked, ...desk.ownJudgements, ...body });
}

export function hitExports(title, desk, mode, hits) {
  return group(title, ["csv", "report", "run"], (format) => searchExport(desk, format, { mode, hits: hits.map(hitBody) }));
}

/** Of the judgements outside a topic. */
export const ownExports = (title, desk) => group(title, ["csv", "report", "qrels", "bundle"], (format) => searchExport(desk, format));

/** Of one topic, or of all if `topic` is empty. */
export function workExports(title, topic) {
  const own = h("input", { type: "checkbox" });
  const fetchFile = (format) => request("GET", withQuery("/exports", { format, topic, user: own.checked && userName() }));
  const formats = Object.keys(FORMATS).filter((format) => !topic || format !== "run");
  return group(title, formats, fetchFile, userName() && h("label.row", {}, own, `Only the judgements of ${userName()}`));
}

export const chooseExport = (groups) => new Modal("Export", "medium").show(h("div.stack.exports", {}, groups));
