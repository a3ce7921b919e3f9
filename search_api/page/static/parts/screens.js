// The two ways in which a Player shows a video: as it is, or as the server's stills where it cannot be played.

import { frameAt, pause, pictureUrl, thumbnailUrl, videoUrl } from "../lib/api.js";
import { h } from "../lib/dom.js";

const ROUNDING = 0.001; // seconds; without it a shot's rounded start may still show the shot before
const STILL_SIZE = 1280;
const STILL_STAYS = 700; // milliseconds

/** A browser's clock is the file's own, which may start anywhere. The first frame tells by how much it is ahead of ours. */
export class Moving {
  #origin = null;
  #wanted; // the time to go to once the origin is known
  #presented = null; // the time of the frame on screen, which the clock only comes near
  #ready;

  constructor({ file, shots }, start, onChange, onUnplayable) {
    const properties = { playsinline: true, preload: "auto", src: videoUrl(file.frame), style: { opacity: 0 } };
    const video = (this.element = h("video", { ...properties, onerror: onUnplayable }));
    this.#wanted = start;
    this.#ready = new Promise((resolve) => video.addEventListener("seeked", resolve)).then(() => (video.style.opacity = 1));
    video.addEventListener("loadedmetadata", () => video.videoWidth || onUnplayable()); // only its sound is understood
    for (const type of ["timeupdate", "play", "pause"]) video.addEventListener(type, onChange);
    const note = (_, { mediaTime }) => {
      if (this.#origin === null) {
        this.#origin = mediaTime - shots[0].times[0];
        this.seek(this.#wanted);
      } else if (!video.seeking) this.#presented = mediaTime - this.#origin;
      onChange();
      video.requestVideoFrameCallback(note);
    };
    video.requestVideoFrameCallback(note);
  }

  get time() {
    return this.#origin === null ? this.#wanted : Math.max(0, this.element.currentTime - this.#origin);
  }

  get frameTime() {
    return this.#presented ?? this.time;
  }

  get playing() {
    return !this.element.paused;
  }

  seek(time) {
    [this.#wanted, this.#presented] = [time, null];
    if (this.#origin !== null) this.element.currentTime = this.#origin + time + ROUNDING;
  }

  play() {
    this.#ready.then(() => this.element.play()).catch(() => {}); // refused autoplay leaves the Play button; a codec's failure has its own event
  }

  stop() {
    this.element.pause();
  }

  release() {
    this.element.removeAttribute("src");
    this.element.load();
  }
}

export class Stills {
  #run = null;
  #loading = null;
  element = h("img", { alt: "Still from the video" });

  /** Without `hasOriginal`, only the keyframes' stored thumbnails can be shown. */
  constructor({ file, shots }, start, onChange, hasOriginal) {
    Object.assign(this, { file, onChange, hasOriginal, keyframes: shots.flatMap((shot) => shot.times) });
    this.seek(start);
  }

  get frameTime() {
    return this.time;
  }

  get playing() {
    return Boolean(this.#run);
  }

  /** Dragging the slider asks for one still at a time. */
  seek(time) {
    this.time = time;
    this.#loading ??= this.#load().finally(() => (this.#loading = null));
    queueMicrotask(this.onChange);
  }

  async #load() {
    for (let shown; shown !== this.time; ) {
      shown = this.time;
      const keyframe = this.keyframes.findLast((time) => time <= shown) ?? this.keyframes[0];
      this.element.src = this.hasOriginal ? pictureUrl(frameAt(this.file.frame, shown), STILL_SIZE) : thumbnailUrl(frameAt(this.file.frame, keyframe));
      const missing = await this.element.decode().then(() => false, () => true);
      this.element.closest(".frame")?.classList.toggle("missing", missing);
    }
  }

  async play() {
    const run = (this.#run = {});
    this.onChange();
    for (;;) {
      await Promise.all([this.#loading, pause(STILL_STAYS)]);
      if (this.#run !== run) return;
      const next = this.keyframes.find((time) => time > this.time);
      if (next === undefined) return this.stop();
      this.seek(next);
    }
  }

  stop() {
    this.#run = null;
    this.onChange();
  }

  release() {
    this.#run = null;
  }
}
