// Hits as cards. The grid is one stop for Tab; arrow keys move within it.

import { action } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import { clock, day, fileName } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { thumbnail } from "../parts/pictures.js";
import { DEEDS, deedButtons, plainKey, showMarks } from "./verdicts.js";
import { openViewer } from "./viewer.js";

const BATCH = 50; // cards made at a time, so that the first show at once and input is never kept waiting

function card(hit, place, buttons) {
  const when = hit.time === null ? "" : clock(hit.time, 1);
  const label = `${place + 1}. ${hit.path}${when && ` at ${when}`}${hit.verified ? ", verified" : ""}`;
  const tags = [
    h("span.tag.rank", {}, String(place + 1)),
    hit.verified && h("span.tag.verified", {}, icon("shield"), "Verified"),
    when && h("span.tag.time", {}, icon("play"), when),
  ];
  return h(
    "li.card",
    { "data-place": place },
    h("button.open", { "aria-label": label, tabindex: -1 }, thumbnail(hit), tags),
    h("div.caption", { title: `${hit.source}/${hit.path}` }, h("b", {}, fileName(hit.path)), h("span.muted", {}, day(hit.date))),
    h("div.deeds", {}, buttons.map((each) => each.cloneNode(true)), h("span.others.muted")),
  );
}

export class Grid {
  #cards = [];
  #painted = [];
  #current = 0;

  constructor(desk, hits, label, signal) {
    Object.assign(this, { desk, hits, signal, buttons: deedButtons(desk, false) });
    this.element = h("ol.cards.hits", { "aria-label": label });
    this.element.addEventListener("click", (event) => this.#click(event));
    this.element.addEventListener("keydown", (event) => this.#press(event));
    this.element.addEventListener("focusin", (event) => this.#enter(this.#placeOf(event)));
    desk.addEventListener("marks", () => this.#cards.forEach((_, place) => this.#paint(place)), { signal });
    this.#grow();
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
  }

  #grow() {
    this.#make(this.#cards.length + BATCH);
    if (this.#cards.length < this.hits.length && !this.signal.aborted) requestAnimationFrame(() => this.#grow());
  }

  #paint(place) {
    const marks = this.desk.marksOf(this.hits[place].frame);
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

  #do(deed, place) {
    action(() => deed.run(this.desk, this.hits[place]))();
  }

  async #click(event) {
    const control = event.target.closest("button");
    if (control?.dataset.deed) this.#do(DEEDS[control.dataset.deed], this.#placeOf(event));
    else if (control) this.focus(await openViewer(this.desk, this.hits, this.#placeOf(event)));
  }

  #press(event) {
    const [place, key] = [this.#placeOf(event), plainKey(event)];
    const columns = getComputedStyle(this.element).gridTemplateColumns.split(" ").length;
    const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -place, End: this.hits.length };
    if (event.key in moves && !event.altKey && !event.metaKey) this.focus(place + moves[event.key]);
    else if (key === "f") this.desk.refine();
    else if (key in DEEDS) {
      this.#do(DEEDS[key], place);
      if (DEEDS[key].advances) this.focus(place + 1);
    } else return;
    event.preventDefault();
  }
}
