// The judgements of a search outside any topic. They lie in this browser, and the address only names them.

import { timeOf } from "../lib/api.js";
import { Shelf } from "../lib/stored.js";
import { appearanceFinder, isAppearanceOf, strongest } from "./appearance.js";
import { hitBody } from "./query.js";

const shelf = new Shelf("notebook", 50);

const overlap = (a, b) => [0, 1].every((axis) => a[axis] < b[axis] + b[axis + 2] && b[axis] < a[axis] + a[axis + 2]);
const showSameObject = (a, b) => a.image === b.image && (!a.box || !b.box || overlap(a.box, b.box));

/** It answers as a `SharedTopic` does. */
export class Notebook {
  isSaving = false;
  #rows; // {hit, relevant}
  #about; // the examples and the words under which the last hit was judged
  #find;

  constructor(query, onChange) {
    Object.assign(this, { id: query.notebook, onChange });
    const adopted = (relevant) => (frame) => ({ hit: { frame, time: timeOf(frame) }, relevant });
    const rows = [...query.relevant.map(adopted(true)), ...query.not_relevant.map(adopted(false))];
    this.#take({ rows, about: { examples: query.examples, text: query.text } }); // all that a link from elsewhere tells
    this.reread();
  }

  /** Another tab may have written. */
  reread() {
    const stored = shelf.get(this.id);
    if (stored) this.#take(stored);
  }

  /** Whether a search still asks with anything under which it was judged, or with a hit that was relevant. */
  isAbout({ examples, text }) {
    const found = this.judged(true).map(({ frame, box }) => ({ image: frame, box }));
    const known = [...this.#about.examples, ...found];
    const sharesExample = examples.some((example) => known.some((other) => showSameObject(example, other)));
    return sharesExample || (text !== "" && text === this.#about.text);
  }

  marksOf(hit) {
    const own = strongest(this.#find(hit).map(({ relevant }) => relevant));
    return { own, verdict: own, others: [], saved: false };
  }

  judged(verdict) {
    return this.#rows.filter(({ relevant }) => relevant === verdict).map(({ hit }) => hit);
  }

  judge(hit, relevant, { examples, text }) {
    this.reread();
    const rows = this.#rows.filter((row) => !isAppearanceOf(row.hit, hit));
    if (relevant !== null) rows.push({ hit: { ...hitBody(hit), time: hit.time }, relevant });
    const content = { rows, about: { examples: examples.map(({ image, box }) => ({ image, box })), text } };
    shelf.set(this.id, content);
    this.#take(content);
    this.onChange("marks");
  }

  #take({ rows, about }) {
    [this.#rows, this.#about, this.#find] = [rows, about, appearanceFinder(rows)];
  }
}
