// The state of the search view. It tells its parts of changes by events: `query`, `examples`, `marks`, `topic`, `search`.

import { Finding } from "../appearances/finding.js";
import { post } from "../lib/api.js";
import { count } from "../lib/format.js";
import { notify } from "../lib/notices.js";
import { mayWrite } from "../lib/session.js";
import { randomId } from "../lib/stored.js";
import { requireUser } from "../lib/user.js";
import { Notebook } from "./notebook.js";
import { exampleBody, findBody, hitBody, markedBody, searchAddress } from "./query.js";
import { SharedTopic } from "./shared.js";

const MAX_EXAMPLES = 32;
const MAX_JUDGED = 1000; // of each kind in one search; the latest count
const UNREFINED = { relevant: [], not_relevant: [] };

const isSame = (a, b) => JSON.stringify(exampleBody(a)) === JSON.stringify(exampleBody(b));

export class Desk extends EventTarget {
  finding = null; // of every appearance, while the words and examples stay as they were
  #finds = new AbortController();
  #shared = null;
  #notebook = null; // outside a topic

  constructor(query, signal) {
    super();
    Object.assign(this, { query, signal });
    if (query.topic) this.#shared = new SharedTopic(query.topic, signal, this.#emit);
    else this.#openNotebook();
    let asked;
    this.addEventListener("examples", () => asked !== (asked = JSON.stringify([this.examples, this.text])) && this.#dropFinding());
    addEventListener("renamed", () => this.#emit("marks", "topic"), { signal });
    addEventListener("storage", () => (this.#notebook?.reread(), this.#emit("marks")), { signal });
  }

  async open() {
    this.#remember("replaceState");
    await this.#shared?.open();
    this.#emit("examples");
  }

  /** Calls `listener` now and at each of these events. */
  watch(types, listener) {
    for (const type of types) this.addEventListener(type, listener);
    listener();
  }

  get topic() {
    return this.#shared?.state ?? null;
  }

  /** The one place where the judgements are kept. */
  get judgements() {
    return this.#shared ?? this.#notebook;
  }

  /** A reader may do anything with a search of their own, and nothing to a topic. */
  get mayChange() {
    return !this.#shared || mayWrite();
  }

  get examples() {
    return (this.topic ?? this.query).examples;
  }

  /** Without those of a topic whose files have gone. */
  get usableExamples() {
    return this.examples.filter((example) => !example.missing);
  }

  get text() {
    return (this.topic ?? this.query).text;
  }

  get canSearch() {
    return this.usableExamples.length > 0 || this.text !== "";
  }

  /** Searches anew, as a step that Back undoes. */
  change(values) {
    this.query = { ...this.query, ...values };
    if (this.#notebook && ("examples" in values || "text" in values)) this.#followObject();
    this.#remember(searchAddress(this.query) === location.hash ? "replaceState" : "pushState");
    this.#emit("query", "examples", "marks", "search");
  }

  async changeText(text) {
    if (!this.#shared) return this.change({ text, ...UNREFINED });
    await this.#shared.describe({ text });
    this.change(UNREFINED);
  }

  /** A picture that the user marks may show anything, so no hits stay pinned above what it finds. */
  addMarked(example, replaced) {
    return this.#changeExamples([example], replaced, UNREFINED);
  }

  useAsExample({ frame, width, height, box }) {
    return this.#changeExamples([{ image: frame, width, height, box, mask: null }], []);
  }

  removeExample(example) {
    return this.#changeExamples([], [example]);
  }

  /** The same judgement again takes it back. */
  judge(hit, judgement) {
    return this.judgements.judge(hit, this.judgements.marksOf(hit).own === judgement ? null : judgement, this.query);
  }

  save(hit) {
    return this.#shared.send("/saved", { hits: [hitBody(hit)], saved: !this.#shared.marksOf(hit).saved });
  }

  get judgedFrames() {
    const frames = (verdict) => this.judgements.judged(verdict).slice(-MAX_JUDGED).map(({ frame }) => frame);
    return { relevant: frames(true), not_relevant: frames(false) };
  }

  refine() {
    this.change(this.judgedFrames);
  }

  /** Finds every appearance, unless the same question is under way or answered. */
  find() {
    const body = findBody(this);
    if (this.finding?.asked !== JSON.stringify(body) || this.finding.error) {
      this.#dropFinding();
      this.finding = new Finding(body, AbortSignal.any([this.#finds.signal, this.signal]));
    }
    return this.finding;
  }

  unrefine() {
    this.change(UNREFINED);
  }

  time(action) {
    return this.#shared.send("/timer", { action });
  }

  describe(fields) {
    return this.#shared.describe(fields);
  }

  /** The judgements outside a topic, as the API takes them. */
  get ownJudgements() {
    const hits = (verdict) => this.#notebook?.judged(verdict).map(hitBody) ?? [];
    return { relevant: hits(true), not_relevant: hits(false) };
  }

  /** Makes a topic of the examples and judgements so far, all or nothing, and goes to it. */
  async keepAsTopic(about) {
    const judged = this.ownJudgements;
    const topic = await post("/topics", { user: await requireUser(), ...about, examples: this.examples.map(markedBody), ...judged });
    location.hash = searchAddress({ ...this.query, topic: topic.id, examples: [], text: "", notebook: "" });
    const gone = judged.relevant.length + judged.not_relevant.length - topic.kept.length;
    const tell = () => notify(`The topic lacks ${count(gone, "judged hit")} from files that have left the collection.`, "alert");
    if (gone > 0) addEventListener("hashchange", tell, { once: true });
  }

  async #changeExamples(add, remove, more = {}) {
    if (this.#shared) {
      await this.#shared.send("/examples", { add: add.map(markedBody), remove: remove.map(({ key }) => key) });
      return this.change(more);
    }
    const staying = this.examples.filter((example) => ![...add, ...remove].some((other) => isSame(example, other)));
    const examples = [...staying, ...add];
    if (examples.length > MAX_EXAMPLES) throw new Error(`A search takes at most ${MAX_EXAMPLES} examples.`);
    this.change({ examples, ...more });
  }

  /** A search that asks nothing has no notebook, so that each object that starts from there gets its own. */
  #openNotebook(id = this.query.notebook) {
    this.query = { ...this.query, notebook: this.canSearch ? id || randomId(6) : "" };
    this.#notebook = new Notebook(this.query, this.#emit);
  }

  /** Judgements stay for as long as the search is for the same object. */
  #followObject() {
    if (this.query.notebook && this.#notebook.isAbout(this.query)) return;
    this.query = { ...this.query, ...UNREFINED };
    this.#openNotebook("");
  }

  #dropFinding() {
    this.#finds.abort();
    [this.finding, this.#finds] = [null, new AbortController()];
  }

  #remember(how) {
    if (this.signal.aborted) return;
    history[how](null, "", searchAddress(this.query));
    document.querySelector("nav a").hash = location.hash;
  }

  #emit = (...types) => {
    for (const type of types) this.dispatchEvent(new Event(type));
  };
}
