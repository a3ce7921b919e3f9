// A topic as the server has it, kept fresh, with this user's judgements that are still on their way there.

import { every, get, patch, post } from "../lib/api.js";
import { requireUser, userName } from "../lib/user.js";
import { appearanceFinder, isAppearanceOf, strongest } from "./appearance.js";
import { hitBody } from "./query.js";

const POLL = 3000; // milliseconds between looks at what others have done

const ownVote = ({ votes }) => (Object.hasOwn(votes, userName()) ? votes[userName()] : null);

export class SharedTopic {
  state = null;
  #find = () => [];
  #pending = []; // {hit, relevant}, the latest last
  #queue = Promise.resolve();

  /** `onChange` is told what has changed: `examples`, `marks` or `topic`. */
  constructor(id, signal, onChange) {
    Object.assign(this, { path: `/topics/${encodeURIComponent(id)}`, signal, onChange });
  }

  async open() {
    await this.look();
    every(POLL, this.signal, () => this.look().catch(() => {})); // the top bar says when the server is unreachable
  }

  look() {
    return this.#inTurn(() => get(this.path, { signal: this.signal }));
  }

  get isSaving() {
    return this.#pending.length > 0;
  }

  /** `own` is this user's judgement, and `verdict` the one that counts: their own, or else the others'. */
  marksOf(hit) {
    const same = this.#find(hit);
    const sent = this.#pending.findLast((judgement) => isAppearanceOf(judgement.hit, hit));
    const own = sent ? sent.relevant : strongest(same.map(ownVote));
    const votes = same.flatMap((kept) => Object.entries(kept.votes)).filter(([user]) => user !== userName());
    const others = [...Map.groupBy(votes, ([user]) => user)].map(([user, given]) => [user, given.some(([, vote]) => vote)]);
    const verdict = own ?? (others.length ? strongest(same.map(({ relevant }) => relevant)) : null);
    return { own, verdict, others, saved: same.some(({ saved }) => saved) };
  }

  /** The hits with this verdict, one for each appearance. */
  judged(verdict) {
    const isReplaced = (hit, by) => by.some((judgement) => isAppearanceOf(hit, judgement.hit));
    const stored = this.state.kept.filter((kept) => (ownVote(kept) ?? kept.relevant) === verdict && !isReplaced(kept.hit, this.#pending));
    const sent = this.#pending.filter(({ hit, relevant }, place) => relevant === verdict && !isReplaced(hit, this.#pending.slice(place + 1)));
    return [...stored, ...sent].map(({ hit }) => hit);
  }

  /** It shows at once, and is undone if the server refuses it. */
  async judge(hit, relevant) {
    const sent = { hit, relevant };
    this.#pending.push(sent);
    this.onChange("marks");
    try {
      await this.send("/judgements", { hits: [hitBody(hit)], relevant });
    } finally {
      this.#pending = this.#pending.filter((other) => other !== sent);
      this.onChange("marks");
    }
  }

  describe(fields) {
    return this.send("", fields, patch);
  }

  async send(route, body, method = post) {
    const user = await requireUser();
    await this.#inTurn(() => method(this.path + route, { user, ...body }));
  }

  /** One request at a time, so that an older state of the topic never replaces a newer one. */
  #inTurn(call) {
    const done = this.#queue.then(call).then((topic) => this.#take(topic));
    this.#queue = done.catch(() => {});
    return done;
  }

  #take(topic) {
    const differs = (...keys) => keys.some((key) => JSON.stringify(topic[key]) !== JSON.stringify(this.state?.[key]));
    const changes = { examples: differs("examples", "text"), marks: differs("kept"), topic: differs("name", "description", "category", "minutes") };
    this.state = { ...topic, received: performance.now() };
    this.#find = appearanceFinder(topic.kept);
    this.onChange(...Object.keys(changes).filter((type) => changes[type]));
  }
}
