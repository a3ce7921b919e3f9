// The hits of a search, in one column for each mode, under a toolbar.

import { showFinding } from "../appearances/view.js";
import { button } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { chooseExport, hitExports, ownExports, workExports } from "../topics/exports.js";
import { Column } from "./column.js";

export function resultsPanel(desk) {
  const [tally, holder] = [h("span.grow.muted"), h("div.columns")];
  const refine = button("Refine", () => desk.refine(), { symbol: "refine", class: "primary", title: "Search again, learning from the judgements (F)" });
  const unrefine = button("Show unrefined", () => desk.unrefine(), { class: "quiet" });
  let [columns, running] = [[], new AbortController()];

  /** The hits that are on their way are the ones to export, so it waits for them. */
  async function exportHits() {
    while (columns.some((column) => column.searching)) await Promise.all(columns.map((column) => column.searching));
    const groups = columns.map(({ label, mode, list }) => hitExports(`These hits, by ${label}`, desk, mode, list.hits));
    const work = desk.topic ? workExports("The topic’s judged and saved hits", desk.topic.id) : !refine.disabled && ownExports("Your judged hits", desk);
    if (!desk.signal.aborted) chooseExport([...groups, work]);
  }

  function search() {
    running.abort();
    running = new AbortController();
    const modes = [...new Set([desk.query.mode, desk.query.versus])].filter(Boolean);
    if (modes.join() !== columns.map(({ mode }) => mode).join()) {
      columns = modes.map((mode) => new Column(desk, mode));
      fill(holder, columns.map(({ element }) => element));
    }
    for (const column of columns) column.search(AbortSignal.any([running.signal, desk.signal]));
  }

  desk.watch(["marks"], () => {
    const [relevant, rejected] = [desk.judgements.judged(true).length, desk.judgements.judged(false).length];
    const judged = [h("span.badge.good", {}, `${number(relevant)} relevant`), " ", h("span.badge.bad", {}, `${number(rejected)} not relevant`)];
    fill(tally, relevant + rejected ? judged : "Judge a few hits, then refine.", desk.judgements.isSaving && " Saving…");
    refine.disabled = !(relevant + rejected);
    unrefine.hidden = !(desk.query.relevant.length + desk.query.not_relevant.length);
  });
  const again = button("Search again", () => desk.change({}), { symbol: "search" });
  const find = button("Find every appearance", () => showFinding(desk.find()), { symbol: "film" });
  desk.watch(["examples"], () => {
    find.disabled = !desk.usableExamples.length;
    find.title = find.disabled ? "This needs a picture: use a hit as an example" : "Follow the object through the footage";
  });
  const toolbar = h("div.toolbar.row.wrap", {}, tally, unrefine, again, find, button("Export", exportHits, { symbol: "download" }), refine);
  return { element: h("div.results", {}, toolbar, holder), search };
}
