// The state of the search view. It tells its parts of changes by events: `query`, `examples`, `marks`, `topic`, `search`.

import { every, get, patch, post } from "../lib/api.js";
import { requireUser, userName } from "../lib/user.js";
import { exampleBody, hitBody, searchAddress } from "./query.js";

const POLL = 3000; // milliseconds between looks at what others have done in the topic
const MAX_EXAMPLES = 32;
const MAX_JUDGED = 1000; // of each kind in one search; the latest count
const UNREFINED = { relevant: [], not_relevant: [] };

const isSame = (a, b) => JSON.stringify(exampleBody(a)) === JSON.stringify(exampleBody(b));

export class Desk extends EventTarget {
  topic = null;
  #kept = new Map(); // the topic's, by frame
  #pending = new Map(); // judgements that are on their way to the server, by frame
  #seen = new Map(); // the hits that were judged outside a topic, by frame
  #queue = Promise.resolve();

  constructor(query, signal) {
    super();
    Object.assign(this, { query, signal });
    addEventListener("renamed", () => this.#emit("marks", "topic"), { signal });
  }

  async open() {
    this.#remember("replaceState");
    if (!this.query.topic) return;
    const look = () => this.#inTurn(() => get(this.#path(), { signal: this.signal }));
    await look();
    every(POLL, this.signal, () => look().catch(() => {})); // the top bar says when the server is unreachable
  }

  /** Calls `listener` now and at each of these events. */
  watch(types, listener) {
    for (const type of types) this.addEventListener(type, listener);
    listener();
  }

  get examples() {
    return this.topic?.examples ?? this.query.examples;
  }

  /** Searches anew, as a step that Back undoes. */
  change(values) {
    this.query = { ...this.query, ...values };
    this.#remember(searchAddress(this.query) === location.hash ? "replaceState" : "pushState");
    this.#emit("query", "examples", "marks", "search");
  }

  async changeExamples(add, remove = []) {
    if (this.topic) {
      await this.#send("/examples", { add: add.map(exampleBody), remove: remove.map(({ key }) => key) });
      return this.change({});
    }
    const staying = this.examples.filter((example) => ![...add, ...remove].some((other) => isSame(example, other)));
    const examples = [...staying, ...add];
    if (examples.length > MAX_EXAMPLES) throw new Error(`A search takes at most ${MAX_EXAMPLES} examples.`);
    this.change({ examples, ...(examples.length ? {} : { ...UNREFINED, marks: {} }) });
  }

  useAsExample({ frame, width, height, box }) {
    return this.changeExamples([{ image: frame, width, height, box, mask: null }]);
  }

  /** `own` is this user's judgement, and `verdict` the one that counts: their own, or else the others'. */
  marksOf(frame) {
    const { votes = {}, relevant = null, saved = false } = this.#kept.get(frame) ?? {};
    const others = Object.entries(votes).filter(([user]) => user !== userName());
    const kept = Object.hasOwn(votes, userName()) ? votes[userName()] : null;
    const own = this.#pending.has(frame) ? this.#pending.get(frame).relevant : this.topic ? kept : (this.query.marks[frame] ?? null);
    return { own, verdict: own ?? (others.length ? relevant : null), others, saved };
  }

  /** The frames with this verdict. */
  judged(verdict) {
    const frames = this.topic ? new Set([...this.#kept.keys(), ...this.#pending.keys()]) : Object.keys(this.query.marks);
    return [...frames].filter((frame) => this.marksOf(frame).verdict === verdict);
  }

  /** The same judgement again takes it back. It shows at once, and is undone if the server refuses it. */
  async judge(hit, judgement) {
    if (this.topic && !userName()) await requireUser();
    const relevant = this.marksOf(hit.frame).own === judgement ? null : judgement;
    if (!this.topic) return this.#mark(hit, relevant);
    const sent = { relevant };
    this.#pending.set(hit.frame, sent);
    this.#emit("marks");
    try {
      await this.#send("/judgements", { hits: [hitBody(hit)], relevant });
    } finally {
      if (this.#pending.get(hit.frame) === sent) this.#pending.delete(hit.frame);
      this.#emit("marks");
    }
  }

  get isSaving() {
    return this.#pending.size > 0;
  }

  async save(hit) {
    if (!this.topic) throw new Error("Hits are saved in a topic: choose “Keep as topic” first.");
    await this.#send("/saved", { hits: [hitBody(hit)], saved: !this.marksOf(hit.frame).saved });
  }

  refine() {
    this.change({ relevant: this.judged(true).slice(-MAX_JUDGED), not_relevant: this.judged(false).slice(-MAX_JUDGED) });
  }

  unrefine() {
    this.change(UNREFINED);
  }

  time(action) {
    return this.#send("/timer", { action });
  }

  describe(about) {
    return this.#send("", about, patch);
  }

  /** Makes a topic of the examples and judgements so far, and goes to it. */
  async keepAsTopic(about) {
    const user = await requireUser();
    const { id } = await post("/topics", { user, ...about, examples: this.examples.map(exampleBody) });
    for (const relevant of [true, false]) {
      const hits = this.judged(relevant).map((frame) => hitBody(this.#seen.get(frame) ?? { frame }));
      if (hits.length) await post(`/topics/${id}/judgements`, { user, hits, relevant });
    }
    location.hash = searchAddress({ ...this.query, topic: id, examples: [], marks: {} });
  }

  #mark(hit, relevant) {
    const { [hit.frame]: _, ...others } = this.query.marks;
    this.query = { ...this.query, marks: relevant === null ? others : { ...others, [hit.frame]: relevant } };
    this.#seen.set(hit.frame, hit);
    this.#remember("replaceState");
    this.#emit("marks");
  }

  #remember(how) {
    if (this.signal.aborted) return;
    history[how](null, "", searchAddress(this.query));
    document.querySelector("nav a").hash = location.hash;
  }

  #path() {
    return `/topics/${encodeURIComponent(this.query.topic)}`;
  }

  async #send(route, body, method = post) {
    const user = await requireUser();
    await this.#inTurn(() => method(this.#path() + route, { user, ...body }));
  }

  /** One request at a time, so that an older state of the topic never replaces a newer one. */
  #inTurn(call) {
    const done = this.#queue.then(call).then((topic) => this.#take(topic));
    this.#queue = done.catch(() => {});
    return done;
  }

  #take(topic) {
    const differs = (...keys) => keys.some((key) => JSON.stringify(topic[key]) !== JSON.stringify(this.topic?.[key]));
    const changes = { examples: differs("examples"), marks: differs("kept"), topic: differs("description", "category", "minutes") };
    this.topic = { ...topic, received: performance.now() };
    this.#kept = new Map(topic.kept.map((kept) => [kept.hit.frame, kept]));
    this.#emit(...Object.keys(changes).filter((type) => changes[type]));
  }

  #emit(...types) {
    for (const type of types) this.dispatchEvent(new Event(type));
  }
}
