// A job that finds every appearance, followed as its result grows.

import { get, pause, post, remove } from "../lib/api.js";

const POLL = 700; // milliseconds

export class Finding extends EventTarget {
  appearances = [];
  job = null;
  error = "";

  /** It tells of each change by a `change` event. When `signal` aborts, the job is stopped. */
  constructor(body, signal) {
    super();
    this.asked = JSON.stringify(body);
    this.#run(body, signal);
  }

  get isRunning() {
    return !this.error && !this.isDone;
  }

  get isDone() {
    return this.job?.state === "done";
  }

  /** What was found so far stays. */
  stop() {
    return remove(`/appearances/${this.job.id}`, { keepalive: true });
  }

  async #run(body, signal) {
    const abandon = () => this.job && this.isRunning && this.stop().catch(() => {}); // nobody is left to tell
    addEventListener("pagehide", abandon, { signal });
    try {
      ({ job: this.job } = await post("/appearances", body));
      do {
        this.dispatchEvent(new Event("change"));
        await pause(POLL, signal);
        this.job = await get(`/jobs/${this.job.id}?after=${this.appearances.length}`, { signal });
        for (const appearance of this.job.result.appearances) this.appearances.push(appearance);
        if (this.job.state === "failed") this.error = this.job.error;
      } while (this.isRunning);
    } catch (error) {
      abandon();
      this.error = error.message;
    }
    this.dispatchEvent(new Event("change"));
  }
}
