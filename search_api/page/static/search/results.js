// Runs the search, and shows its hits: one column for each mode.

import { postAndWait } from "../lib/api.js";
import { button, empty, failure, progress } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { count, joined, number } from "../lib/format.js";
import { chooseExport, hitExports, workExports } from "../topics/exports.js";
import { Grid } from "./grid.js";
import { MODES, searchBody } from "./query.js";

const PLACEHOLDERS = 12;

class Column {
  hits = [];
  #facts = h("span.muted", { role: "status" });
  #body = h("div.scroll");

  constructor(desk, mode) {
    Object.assign(this, { desk, mode, label: MODES[mode]?.[0] ?? mode });
    this.element = h("section.column", {}, h("div.row.title", {}, h("h2", {}, this.label), this.#facts), this.#body);
  }

  async search(signal) {
    const began = performance.now();
    const hadFocus = () => this.#body.contains(document.activeElement);
    const onProgress = (job) => fill(this.#body, empty("search", job.title, h("p", {}, "This mode has to go through the whole collection first."), progress(job)));
    [this.element.ariaBusy, this.#facts.textContent] = ["true", "Searching…"];
    if (!this.hits.length) fill(this.#body, h("div.cards", {}, Array.from({ length: PLACEHOLDERS }, () => h("div.placeholder"))));
    try {
      const body = searchBody(this.desk.query, this.desk.examples, this.mode);
      ({ hits: this.hits } = await postAndWait("/search", body, { signal, onProgress }));
      this.#show(hadFocus(), (performance.now() - began) / 1000, signal);
    } catch (error) {
      if (signal.aborted) return;
      [this.hits, this.#facts.textContent] = [[], ""];
      fill(this.#body, failure(error, () => this.desk.change({})));
    }
    this.element.ariaBusy = null;
  }

  #show(focus, seconds, signal) {
    const { hits, desk } = this;
    const verified = hits.filter((hit) => hit.verified).length;
    this.#facts.textContent = joined(count(hits.length, "hit"), `${number(verified)} verified`, `${seconds.toFixed(2)} s`);
    const grid = hits.length && new Grid(desk, hits, `Hits by ${this.label}`, signal);
    fill(this.#body, grid ? grid.element : empty("search", "No hits", h("p", {}, "Try fewer filters, another mode, or a larger part of the object.")));
    this.#body.scrollTop = 0;
    if (grid && focus) grid.focus(Math.max(0, hits.findIndex((hit) => desk.marksOf(hit.frame).verdict === null)));
  }
}

export function resultsPanel(desk) {
  const [tally, holder] = [h("span.grow.muted"), h("div.columns")];
  const refine = button("Refine", () => desk.refine(), { symbol: "refine", class: "primary", title: "Search again, learning from the judgements (F)" });
  const unrefine = button("Show unrefined", () => desk.unrefine(), { class: "quiet" });
  let [columns, running] = [[], new AbortController()];

  function exportHits() {
    const groups = columns.map(({ label, mode, hits }) => hitExports(`These hits, by ${label}`, desk, mode, hits));
    return chooseExport([...groups, ...(desk.topic ? [workExports("The topic’s judged and saved hits", desk.topic.id)] : [])]);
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
    const [relevant, rejected] = [desk.judged(true).length, desk.judged(false).length];
    const judged = [h("span.badge.good", {}, `${number(relevant)} relevant`), " ", h("span.badge.bad", {}, `${number(rejected)} not relevant`)];
    fill(tally, relevant + rejected ? judged : "Judge a few hits, then refine.", desk.isSaving && " Saving…");
    refine.disabled = !(relevant + rejected);
    unrefine.hidden = !(desk.query.relevant.length + desk.query.not_relevant.length);
  });
  const again = button("Search again", () => desk.change({}), { symbol: "search" });
  const toolbar = h("div.toolbar.row.wrap", {}, tally, unrefine, again, button("Export", exportHits, { symbol: "download" }), refine);
  return { element: h("div.results", {}, toolbar, holder), search };
}
