// Hits as cards. The grid is one stop for Tab; arrow keys move within it.

import { h } from "../lib/dom.js";
import { clock, day, fileName, percent } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { thumbnail } from "../parts/pictures.js";
import { fieldValues } from "./metadata.js";
import { deedButtons, deedKeys, perform, plainKey, showMarks } from "./verdicts.js";
import { openViewer } from "./viewer.js";

const BATCH = 50; // cards made at a time, so that the first show at once and input is never kept waiting

const LIKELY = 0.5; // the confidence from which a hit is more probably the object than not

export const isLikely = (hit) => hit.confidence >= LIKELY;

function card(hit, place, buttons) {
  const when = hit.time === null ? "" : clock(hit.time, 1);
  const sureness = hit.confidence == null ? "" : percent(hit.confidence);
  const label = `${place + 1}. ${hit.path}${when && ` at ${when}`}${hit.verified ? ", verified" : ""}${sureness && `, confidence ${sureness}`}`;
  const tags = [
    h("span.tag.rank", {}, String(place + 1)),
    hit.verified && h("span.tag.verified", {}, icon("shield"), "Verified"),
    sureness && h("span.tag.confidence", { class: isLikely(hit) ? "likely" : null, title: "The chance that this shows the object" }, sureness),
    when && h("span.tag.time", {}, icon("play"), when),
  ];
  return h(
    "li.card",
    { "data-place": place },
    h("button.open", { "aria-label": label, tabindex: -1 }, thumbnail(hit), tags),
    h("div.caption", { title: `${hit.source}/${hit.path}` }, h("b", {}, fileName(hit.path)), h("span.muted", {}, day(hit.date))),
    fieldValues(hit),
    h("div.deeds", {}, buttons.map((each) => each.cloneNode(true)), h("span.others.muted")),
  );
}

export class Grid {
  #cards = [];
  #painted = [];
  #current = 0;
  #divider = h("li.divider", {}, "The likely hits end here");

  /** `list.hits` may grow, after which `grow` shows the new ones. */
  constructor(desk, list, label, signal) {
    Object.assign(this, { desk, list, hits: list.hits, signal, buttons: deedButtons(desk, false) });
    this.element = h("ol.cards.hits", { "aria-label": label });
    this.element.addEventListener("click", (event) => this.#click(event));
    this.element.addEventListener("keydown", (event) => this.#press(event));
    this.element.addEventListener("focusin", (event) => this.#enter(this.#placeOf(event)));
    desk.addEventListener("marks", () => this.#cards.forEach((_, place) => this.#paint(place)), { signal });
    this.grow();
    this.#enter(0);
  }

  focus(place) {
    this.#make(place + 1);
    this.#cards[Math.max(0, Math.min(place, this.hits.length - 1))].firstChild.focus();
  }

  #make(count) {
    for (let place = this.#cards.length; place < Math.min(count, this.hits.length); place++) {
      this.#cards.push(card(this.hits[place], place, this.buttons));
      this.#paint(place);
      this.element.append(this.#cards[place]);
    }
    const lastLikely = this.hits.findLastIndex(isLikely);
    if (lastLikely >= 0 && this.#cards[lastLikely + 1]) this.#cards[lastLikely].after(this.#divider);
    else this.#divider.remove();
  }

  grow() {
    this.#make(this.#cards.length + BATCH);
    if (this.#cards.length < this.hits.length && !this.signal.aborted) requestAnimationFrame(() => this.grow());
  }

  #paint(place) {
    const marks = this.desk.judgements.marksOf(this.hits[place]);
    if (this.#painted[place] !== (this.#painted[place] = JSON.stringify(marks))) showMarks(this.#cards[place], marks);
  }

  #enter(place) {
    for (const [at, index] of [[this.#current, -1], [place, 0]]) {
      for (const control of this.#cards[at].querySelectorAll("button")) control.tabIndex = index;
    }
    this.#current = place;
  }

  #placeOf(event) {
    return Number(event.target.closest(".card").dataset.place);
  }

  async #click(event) {
    const control = event.target.closest("button");
    if (control?.dataset.deed) perform(this.desk, control.dataset.deed, this.hits[this.#placeOf(event)]);
    else if (control) this.focus(await openViewer(this.desk, this.list, this.#placeOf(event)));
  }

  #press(event) {
    const [place, key] = [this.#placeOf(event), plainKey(event)];
    const columns = getComputedStyle(this.element).gridTemplateColumns.split(" ").length;
    const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -place, End: this.hits.length };
    if (event.key in moves && !event.altKey && !event.metaKey) this.focus(place + moves[event.key]);
    else if (key === "f") this.desk.refine();
    else if (deedKeys(this.desk).includes(key)) perform(this.desk, key, this.hits[place], () => this.focus(place + 1));
    else return;
    event.preventDefault();
  }
}
