// Cutting an object out by clicks, on a Stage.

import { post, request, uploadImage } from "../lib/api.js";
import { button, switcher } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { complain } from "../lib/notices.js";
import { drawMask } from "./mask.js";

const REACH = 9; // screen pixels within which a click takes an earlier one away
const MAX_CLICKS = 100;

export class Cutter {
  #states; // the clicks after each step, for undoing
  #marksObject = true; // what a plain click or a touch does
  #shown = null; // the answer for the clicks on screen
  #running = null;
  #began;
  #canvas = h("canvas", { hidden: true, style: { opacity: 0.5 } });
  #note = h("span.muted", { role: "status" });

  /** It goes on from `clicks`, which can be undone one by one. */
  constructor(stage, signal, { clicks = [], onChange = () => {} } = {}) {
    this.#states = [[], ...clicks.map((_, last) => clicks.slice(0, last + 1))];
    this.#began = performance.now() - 1000 * (clicks.at(-1)?.time ?? 0);
    Object.assign(this, { stage, signal, onChange });
    this.undo = button("Undo", () => this.#undo(), { symbol: "undo" });
    this.clear = button("Clear", () => this.#step([]), { symbol: "cross" });
    const fade = (event) => (this.#canvas.style.opacity = event.target.value / 100);
    const overlay = h("label.row", {}, "Overlay", h("input", { type: "range", value: 50, oninput: fade }));
    const side = switcher("A click marks", [[true, "Object"], [false, "Background"]], true, (chosen) => (this.#marksObject = chosen));
    this.controls = h("div.row.wrap", {}, side, this.undo, this.clear, overlay, this.#note);
    addEventListener("keydown", (event) => this.#press(event), { signal });
  }

  get clicks() {
    return this.#states.at(-1);
  }

  get hasObject() {
    return this.clicks.some((click) => click.foreground);
  }

  start() {
    this.stage.use({ onPoint: (point, primary) => this.#click(point, primary && this.#marksObject) });
    this.stage.showBox(null);
    this.#changed();
    this.prepared ??= post("/segment/prepare", { image: this.stage.size.image }, { signal: this.signal }).catch(complain);
  }

  /** The mask as an upload, with its box and its clicks. */
  async keep() {
    await this.#running;
    const answer = this.#shown ?? (await post("/segment", this.#question()));
    const png = await request("POST", "/segment", this.#question(), { headers: { Accept: "image/png" } });
    return { box: answer.box, mask: (await uploadImage(await png.blob())).image, clicks: this.clicks };
  }

  #question() {
    return { image: this.stage.size.image, clicks: this.clicks.map(({ x, y, foreground }) => ({ x, y, foreground })) };
  }

  #press(event) {
    if (event.key !== "z" || !(event.ctrlKey || event.metaKey) || !this.controls.checkVisibility()) return;
    if (event.target.matches("input:not([type=range])")) return;
    event.preventDefault(); // or the browser would also undo the last typing, wherever that was
    this.#undo();
  }

  #click(point, foreground) {
    const distance = (click) => Math.hypot(click.x - point.x, click.y - point.y);
    const [nearest] = this.clicks.toSorted((a, b) => distance(a) - distance(b));
    if (nearest && distance(nearest) <= REACH * this.stage.scale) return this.#step(this.clicks.filter((click) => click !== nearest));
    if (this.clicks.length === MAX_CLICKS) return complain(new Error(`An object takes at most ${MAX_CLICKS} clicks.`));
    this.#step([...this.clicks, { ...point, foreground, time: Math.round(performance.now() - this.#began) / 1000 }]);
  }

  #step(clicks) {
    this.#states.push(clicks);
    this.#changed();
  }

  #undo() {
    if (this.#states.length > 1) this.#states.pop();
    this.#changed();
  }

  #changed() {
    fill(this.stage.layer, this.#canvas, this.clicks.map((click) => this.stage.dot(click, click.foreground ? "on" : "off")));
    [this.undo.disabled, this.clear.disabled, this.#shown] = [this.#states.length === 1, !this.clicks.length, null];
    this.#running ??= this.#catchUp().finally(() => (this.#running = null));
    this.onChange();
  }

  /** One request at a time, always for the latest clicks: the server would finish an abandoned one anyway. */
  async #catchUp() {
    let [clicks, answer] = [null, null];
    this.stage.element.ariaBusy = "true";
    while (clicks !== this.clicks) {
      clicks = this.clicks;
      this.#note.textContent = "Cutting…";
      answer = await (this.hasObject ? post("/segment", this.#question(), { signal: this.signal }).catch(complain) : null);
      this.#canvas.hidden = !answer;
      if (answer) drawMask(this.#canvas, answer.mask);
    }
    [this.#shown, this.stage.element.ariaBusy] = [answer, null];
    this.#note.textContent = this.hasObject ? count(clicks.length, "click") : "Click on the object";
  }
}
