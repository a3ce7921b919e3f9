// The export dialog, and its two kinds of groups: a search's hits, and the work on topics.

import { request, withQuery } from "../lib/api.js";
import { action } from "../lib/controls.js";
import { Modal } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { download } from "../lib/files.js";
import { icon } from "../lib/icons.js";
import { userName } from "../lib/user.js";
import { exampleBody, hitBody } from "../search/query.js";

const FORMATS = {
  csv: ["CSV", "A row for each hit, for a spreadsheet"],
  report: ["HTML report", "One file with the pictures, to pass on"],
  run: ["TREC run", "The ranking, for trec_eval"],
  qrels: ["Judgements", "TREC qrels"],
  bundle: ["Test set", "Topics, images and judgements for “resight compare”"],
};

function group(title, formats, fetchFile, ...more) {
  const choice = (format) => {
    const [name, about] = FORMATS[format];
    const onclick = action(async () => download(await fetchFile(format)));
    return h("button.choice", { onclick }, h("span.grow", {}, h("b", {}, name), " ", h("span.muted", {}, about)), icon("download"));
  };
  return h("section", { "aria-label": title }, h("h3", {}, title), formats.map(choice), more);
}

export function hitExports(title, desk, mode, hits) {
  const body = { mode, hits: hits.map(hitBody), topic: desk.topic?.id };
  const examples = (format) => (format === "report" ? desk.examples.map(exampleBody) : []);
  return group(title, ["csv", "report", "run"], (format) => request("POST", "/exports", { format, examples: examples(format), ...body }));
}

/** Of one topic, or of all if `topic` is empty. */
export function workExports(title, topic) {
  const own = h("input", { type: "checkbox" });
  const fetchFile = (format) => request("GET", withQuery("/exports", { format, topic, user: own.checked && userName() }));
  const formats = Object.keys(FORMATS).filter((format) => !topic || format !== "run");
  return group(title, formats, fetchFile, userName() && h("label.row", {}, own, `Only the judgements of ${userName()}`));
}

export const chooseExport = (groups) => new Modal("Export", "medium").show(h("div.stack.exports", {}, groups));
