// One mode's hits. It searches, and loads on as the user scrolls.

import { postAndWait } from "../lib/api.js";
import { button, empty, failure, progress } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { count, joined, number } from "../lib/format.js";
import { Grid, isLikely } from "./grid.js";
import { MODES, searchBody } from "./query.js";

const PLACEHOLDERS = 12;
const MAX_HITS = 10_000; // how deep the server goes
const LOOK_AHEAD = "600px"; // below the screen, where the end of the list starts the next page

/** The hits of one question, a page at a time. */
class HitList {
  hits = [];
  hasMore = true;
  #offset = 0;
  #listed = new Set();

  constructor(body, options) {
    Object.assign(this, { body, options });
  }

  async fetchPage() {
    const top = Math.min(this.body.top, MAX_HITS - this.#offset);
    const { hits } = await postAndWait("/search", { ...this.body, top, offset: this.#offset }, this.options);
    this.#offset += hits.length;
    this.hasMore = hits.length === top && this.#offset < MAX_HITS;
    for (const hit of hits) {
      const name = `${hit.frame} ${hit.source}/${hit.path}`; // pages can overlap if the collection changes between them
      if (!this.#listed.has(name) && (hit.verified || !this.body.verified)) this.hits.push(hit);
      this.#listed.add(name);
    }
  }

  get isCutOff() {
    return this.#offset === MAX_HITS;
  }
}

export class Column {
  list = { hits: [] };
  searching = null; // until the first page is shown
  #facts = h("span.muted", { role: "status" });
  #absent = h("p.absent", { role: "status" });
  #body = h("div.scroll");

  constructor(desk, mode) {
    Object.assign(this, { desk, mode, label: MODES[mode]?.[0] ?? mode });
    this.element = h("section.column", {}, h("div.row.title", {}, h("h2", {}, this.label), this.#facts), this.#absent, this.#body);
  }

  search(signal) {
    this.element.ariaBusy = "true";
    const searching = (this.searching = this.#search(signal).finally(() => {
      if (this.searching === searching) this.searching = this.element.ariaBusy = null;
    }));
  }

  async #search(signal) {
    const began = performance.now();
    const why = h("p", {}, "This has to be prepared first.");
    const onProgress = (job) => list.hits.length || fill(this.#body, empty("search", job.title, why, progress(job)));
    const list = new HitList(searchBody(this.desk, this.mode), { signal, onProgress });
    [this.#facts.textContent, this.#absent.textContent] = ["Searching…", ""];
    if (!this.list.hits.length) fill(this.#body, h("div.cards", {}, Array.from({ length: PLACEHOLDERS }, () => h("div.placeholder"))));
    try {
      do await list.fetchPage();
      while (!list.hits.length && list.hasMore);
      this.#show(list, (performance.now() - began) / 1000, signal);
    } catch (error) {
      if (signal.aborted) return;
      [this.list, this.#facts.textContent] = [{ hits: [] }, ""];
      fill(this.#body, failure(error, () => this.desk.change({})));
    }
  }

  #show(list, seconds, signal) {
    const hadFocus = this.#body.contains(document.activeElement);
    const { hits } = (this.list = list);
    this.#describe(seconds);
    if (!hits.length) return fill(this.#body, empty("search", "No hits", h("p", {}, "Try fewer filters, another mode, or a larger part of the object.")));
    const grid = new Grid(this.desk, list, `Hits by ${this.label}`, signal);
    const onGrown = () => (grid.grow(), this.#describe(seconds));
    fill(this.#body, grid.element, this.#footer(list, onGrown, signal));
    this.#body.scrollTop = 0;
    if (hadFocus) grid.focus(Math.max(0, hits.findIndex((hit) => this.desk.judgements.marksOf(hit).verdict === null)));
  }

  #describe(seconds) {
    const { hits, hasMore, body } = this.list;
    const isCalibrated = hits.some((hit) => hit.confidence != null);
    const [likely, verified] = [hits.filter(isLikely).length, hits.filter((hit) => hit.verified).length];
    const listed = `${hasMore ? "The first " : ""}${count(hits.length, "hit")}`;
    this.#facts.textContent = joined(listed, isCalibrated && `${number(likely)} likely`, `${number(verified)} verified`, `${seconds.toFixed(2)} s`, this.desk.text && !body.text && "without the words");
    const seemsAbsent = isCalibrated && !likely && !body.relevant.length;
    this.#absent.textContent = seemsAbsent ? "The object is probably absent. These are only the nearest guesses." : "";
  }

  /** The end of the list, which fetches the next page when it comes near. It gives the list its `loadMore`. */
  #footer(list, onGrown, signal) {
    const footer = h("div.more");
    const watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && list.loadMore(), { root: this.#body, rootMargin: LOOK_AHEAD });
    let loading = null;

    function rest() {
      const end = list.isCutOff ? `A search goes no deeper than ${number(MAX_HITS)} hits.` : "There are no more hits.";
      fill(footer, list.hasMore ? button("More hits", list.loadMore) : h("p.muted", {}, end));
      if (list.hasMore) watcher.observe(footer);
    }

    async function load() {
      watcher.disconnect();
      fill(footer, h("div.spinner", { role: "status", "aria-label": "Loading more hits" }));
      try {
        await list.fetchPage();
        onGrown();
        rest();
      } catch (error) {
        if (!signal.aborted) fill(footer, h("p.problem", { role: "alert" }, error.message), button("Try again", list.loadMore));
      }
    }

    list.loadMore = async () => list.hasMore && (loading ??= load().finally(() => (loading = null)));
    signal.addEventListener("abort", () => watcher.disconnect());
    rest();
    return footer;
  }
}
