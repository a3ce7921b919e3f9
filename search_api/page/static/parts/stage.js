// A large image on which one clicks or draws a box, by pointer or by keyboard.

import { pictureUrl, whyRefused } from "../lib/api.js";
import { h, style } from "../lib/dom.js";
import { boxStyle, fit, pointStyle } from "./pictures.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 0.025; // of the longer side, for one press of an arrow key
const SLIP = 4; // screen pixels; a smaller box is a slip of the hand

const clamp = (value, limit) => Math.min(Math.max(Math.floor(value), 0), limit - 1);
const spanning = (a, b) => [Math.min(a.x, b.x), Math.min(a.y, b.y), Math.abs(a.x - b.x) + 1, Math.abs(a.y - b.y) + 1];

export class Stage {
  #tool = {};
  #corner = null; // of the box that is being drawn
  #box = null;
  #cursor;
  #cross = h("span.cross");
  #outline = h("span.selection", { hidden: true });

  constructor(picture) {
    this.size = picture;
    this.layer = h("span.layer");
    const onerror = async () => {
      this.element.classList.add("missing");
      this.element.append(h("p.cause", { role: "alert" }, await whyRefused(pictureUrl(picture.image))));
    };
    const image = h("img", { src: pictureUrl(picture.image), alt: "", draggable: "false", onerror });
    this.surface = fit(picture, image, this.layer, this.#outline, this.#cross);
    this.element = h("div.frame.stage", {}, this.surface);
    Object.assign(this.surface, { tabIndex: 0, role: "application", ariaLabel: "Image. Arrow keys move the cross, Enter clicks" });
    this.#move({ x: picture.width / 2, y: picture.height / 2 });
    this.#listen();
  }

  /** `tool` has `onBox(box)`, or `onPoint(point, primary)`, or neither. */
  use(tool) {
    [this.#tool, this.#corner] = [tool, null];
    this.surface.classList.toggle("active", Boolean(tool.onBox ?? tool.onPoint));
  }

  showBox(box) {
    this.#draw((this.#box = box));
  }

  /** How many pixels of the original one screen pixel covers. */
  get scale() {
    return this.size.width / this.surface.clientWidth;
  }

  dot(point, kind, text) {
    return h(`span.dot.${kind}`, { style: pointStyle(point, this.size) }, text);
  }

  #draw(box) {
    this.#outline.hidden = !box;
    if (box) style(this.#outline, boxStyle(box, this.size));
  }

  #move({ x, y }) {
    this.#cursor = { x: clamp(x, this.size.width), y: clamp(y, this.size.height) };
    style(this.#cross, pointStyle(this.#cursor, this.size));
    if (this.#corner) this.#draw(spanning(this.#corner, this.#cursor));
    return this.#cursor;
  }

  #follow({ clientX, clientY }) {
    const { left, top, width, height } = this.surface.getBoundingClientRect();
    return this.#move({ x: ((clientX - left) / width) * this.size.width, y: ((clientY - top) / height) * this.size.height });
  }

  #finishBox() {
    const box = spanning(this.#corner, this.#cursor);
    this.#corner = null;
    if (Math.min(box[2], box[3]) <= Math.max(1, SLIP * this.scale)) return this.#draw(this.#box);
    this.showBox(box);
    this.#tool.onBox(box);
  }

  #listen() {
    const on = (type, handler) => this.surface.addEventListener(type, handler);
    on("pointerdown", (event) => {
      if (!this.#tool.onBox || event.button !== 0) return;
      this.surface.setPointerCapture(event.pointerId);
      this.#corner = this.#follow(event);
    });
    on("pointermove", (event) => event.buttons && this.#corner && this.#follow(event));
    on("pointerup", () => this.#corner && this.#finishBox());
    on("click", (event) => this.#tool.onPoint?.(this.#follow(event), !event.shiftKey));
    on("contextmenu", (event) => {
      event.preventDefault();
      this.#tool.onPoint?.(this.#follow(event), false);
    });
    on("keydown", (event) => this.#press(event));
  }

  #press(event) {
    if (event.key in ARROWS) {
      const step = Math.ceil(Math.max(this.size.width, this.size.height) * STEP * (event.shiftKey ? 0.1 : 1));
      const [across, down] = ARROWS[event.key];
      this.#move({ x: this.#cursor.x + step * across, y: this.#cursor.y + step * down });
    } else if (event.key !== "Enter" && event.key !== " ") return;
    else if (!this.#tool.onBox) this.#tool.onPoint?.(this.#cursor, !event.shiftKey);
    else if (this.#corner) this.#finishBox();
    else this.#corner = this.#cursor;
    event.preventDefault();
  }
}
