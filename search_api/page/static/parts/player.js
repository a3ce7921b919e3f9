// A video with a timeline.

import { frameAt, get, videoUrl, whyRefused } from "../lib/api.js";
import { iconButton } from "../lib/controls.js";
import { fill, h, style } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { fit, outline } from "./pictures.js";
import { Moving, Stills } from "./screens.js";
import { onScreen } from "./track.js";

const SHOTS_PAGE = 1000;
const BOX_STAYS = 0.5; // seconds around a hit's frame in which its box is shown

let muted = false; // the last choice holds

/** Gives {file, shots}. */
export async function loadFilm(frame, signal) {
  const film = { shots: [] };
  do {
    const page = await get(`/frames/${frame}/shots?offset=${film.shots.length}&limit=${SHOTS_PAGE}`, { signal });
    film.file = page.file;
    film.shots.push(...page.shots);
  } while (film.shots.length < film.file.shots);
  return film;
}

export class Player {
  #screen;
  #shots;

  /** `hits` are marked on the timeline, and `onHit` is told when one is chosen. The boxes of `tracks` move. */
  constructor(film, { start = 0, play = false, hits = [], tracks = [], current, onHit, signal }) {
    [this.file, this.#shots] = [film.file, film.shots];
    const { duration } = this.file;
    const [surface, boxes, clockFace, note] = [fit(film.file), h("span.layer"), h("span.clock"), h("p.muted", { role: "status" })];
    const toggle = iconButton("Play", "play", () => this.#toggle());
    const slider = h("input", { type: "range", max: duration, step: "any", "aria-label": "Time", oninput: () => this.seek(+slider.value) });

    const mute = iconButton("Mute", "silent", () => (mute.ariaPressed = this.#screen.element.muted = muted = !muted), { "aria-pressed": muted });

    const update = () => {
      const { time, playing } = this.#screen;
      const label = playing ? "Pause" : "Play";
      [slider.value, slider.ariaValueText, clockFace.textContent] = [time, clock(time, 1), `${clock(time, 1)} / ${clock(duration, 1)}`];
      if (toggle.ariaLabel !== label) fill(Object.assign(toggle, { ariaLabel: label, title: label }), icon(label.toLowerCase()));
      const { width, height } = this.#sizeAt(time);
      style(surface, { "--ratio": width / height });
      const moving = onScreen(tracks, this.#screen.frameTime);
      fill(boxes, (moving.length ? moving : hits.filter((hit) => Math.abs(hit.time - time) < BOX_STAYS)).map(outline));
    };
    const mount = (screen) => {
      this.#screen = screen;
      [screen.element.muted, mute.hidden] = [muted, screen instanceof Stills];
      fill(surface, screen.element, boxes);
      if (play) screen.play();
      update();
    };
    const fallBack = async () => {
      if (signal.aborted) return;
      const refusal = await whyRefused(videoUrl(film.file.frame));
      if (signal.aborted || this.#screen instanceof Stills) return;
      const { time } = this.#screen;
      this.#screen.release();
      note.textContent = refusal ? `Only thumbnails can be shown: ${refusal}` : "This browser cannot play this video, so it is shown as stills.";
      mount(new Stills(film, time, update, !refusal));
    };
    const span = (from, to) => ({ left: `${(100 * from) / duration}%`, width: `${(100 * (to - from)) / duration}%` });
    const mark = (hit) => {
      const label = `Hit at ${clock(hit.time ?? hit.start, 1)}`;
      const properties = { "aria-label": label, title: label, "aria-current": hit === current, onclick: () => onHit(hit) };
      return h("button.mark", { ...properties, class: hit.verified ? "verified" : null, style: span(hit.start, hit.end) });
    };

    const marks = hits.length > 0 && h("div.marks", { role: "group", "aria-label": "Hits in this video" }, hits.map(mark));
    const timeline = h("div.row", {}, toggle, h("div.timeline", {}, marks, slider), clockFace, mute);
    this.element = h("div.player", {}, h("div.frame.stage", {}, surface), timeline, note);
    mount(new Moving(film, start, update, fallBack));
    signal.addEventListener("abort", () => this.#screen.release());
    for (const type of ["keydown", "keyup"]) addEventListener(type, (event) => this.#press(event), { signal });
  }

  seek(time) {
    this.#screen.seek(time);
  }

  /** Stops, and gives the frame on screen as {image, width, height}. */
  takeFrame() {
    this.#screen.stop();
    const time = Math.min(Math.max(this.#screen.frameTime, 0), this.file.duration);
    return { image: frameAt(this.file.frame, time), ...this.#sizeAt(time) };
  }

  /** The size can change within a video. The last keyframe tells it. */
  #sizeAt(time) {
    const shot = this.#shots.findLast(({ start }) => start <= time) ?? this.#shots[0];
    const [width, height] = shot.sizes[Math.max(0, shot.times.findLastIndex((kept) => kept <= time))];
    return { width, height };
  }

  #toggle() {
    if (this.#screen.playing) this.#screen.stop();
    else this.#screen.play();
  }

  /** Space plays and pauses anywhere in the player's dialog. Enter still presses the button that has the focus. */
  #press(event) {
    if (event.key !== " " || !event.target.closest("dialog")?.contains(this.element)) return;
    event.preventDefault();
    if (event.type === "keydown" && !event.repeat) this.#toggle();
  }
}
