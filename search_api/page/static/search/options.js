// The mode and the filters. Each change searches at once.

import { KINDS, sourceChoices } from "../collection/browser.js";
import { field, select } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { number, percent } from "../lib/format.js";
import { watchStatus } from "../lib/status.js";
import { DAYS, metadataFilters } from "./metadata.js";
import { FILTERS, MODES } from "./query.js";

const TOPS = [20, 100, 300, 1000].map((top) => [top, number(top)]);
const CONFIDENCES = [[0, "Any"], ...[0.1, 0.5, 0.9].map((least) => [least, `${percent(least)} or more`])];
const FEEDBACK = [["auto", "Automatic"], ["expansion", "Query expansion"], ["linear-svm", "Linear SVM"], ["rbf-svm", "RBF SVM"]];

export const modeChoices = Object.entries(MODES).map(([mode, [label]]) => [mode, label]);

export function optionsPanel(desk) {
  const { query } = desk;
  const choice = (label, name, choices) => field(label, select(choices, query[name], { name }));
  const input = (label, name, properties) => field(label, h("input", { name, value: query[name], ...properties }));
  const [about, active, source] = [h("p.muted.small"), h("span.badge"), h("div")];
  const activeFilters = () => [...FILTERS, "verified", "min_confidence"].filter((name) => desk.query[name]).length;

  /** A date that is partly erased or partly typed filters nothing. */
  function onchange({ target }) {
    const before = desk.query[target.name];
    const typed = target.checkValidity() ? target.value : "";
    const value = target.type === "checkbox" ? target.checked : before.constructor(typed);
    if (value !== before) desk.change({ [target.name]: value });
  }

  desk.watch(["query"], () => {
    about.textContent = MODES[desk.query.mode]?.[1] ?? desk.query.mode;
    [active.textContent, active.hidden] = [activeFilters(), !activeFilters()];
  });
  const metadata = metadataFilters(query.where, desk.signal, (where) => desk.change({ where }));
  desk.addEventListener("search", metadata.refresh);
  let known;
  watchStatus(desk.signal, () => {
    metadata.refresh();
    if (known !== (known = JSON.stringify(sourceChoices()))) fill(source, field("Source", select(sourceChoices(), desk.query.source, { name: "source" })));
  });

  const group = (title, open, ...fields) => h("details", { open, onchange }, h("summary", {}, title), h("div.stack", {}, fields));
  return [
    group(
      "Method",
      true,
      choice("Mode", "mode", modeChoices),
      about,
      choice("Side by side with", "versus", [["", "Nothing"], ...modeChoices]),
      h("div.pair", {}, choice("Refine by", "feedback", FEEDBACK), choice("Hits at a time", "top", TOPS)),
    ),
    group(
      ["Filters", active],
      activeFilters() > 0,
      source,
      choice("Kind", "kind", KINDS),
      input("Path starts with", "path_prefix", { placeholder: "2024/holiday/" }),
      h("div.pair", {}, input("From", "since", DAYS), input("Until", "until", DAYS)),
      h("div.pair", {}, input("Added since", "added_since", DAYS), input("Added up to", "added_until", DAYS)),
      choice("Confidence", "min_confidence", CONFIDENCES),
      h("label.row", {}, h("input", { type: "checkbox", name: "verified", checked: query.verified }), "Verified hits only"),
    ),
    metadata.element,
  ];
}
