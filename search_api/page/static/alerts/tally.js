// How many alerts are unread, kept fresh for the top bar and the inbox.

import { every, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";

const BEAT = 4000; // milliseconds
const COUNTED = 100; // where the server stops counting

const changes = new EventTarget();
let tally = { last: 0, unread: 0 };

/** Takes any answer that has `last` and `unread`. */
export function noteTally({ last, unread }) {
  if (last === tally.last && unread === tally.unread) return;
  tally = { last, unread };
  changes.dispatchEvent(new Event("change"));
}

/** Calls `listener` now and at each change. */
export function watchTally(signal, listener) {
  changes.addEventListener("change", () => listener(tally), { signal });
  listener(tally);
}

export const unreadText = (unread) => (unread < COUNTED ? `${unread}` : `${COUNTED - 1}+`);

/** Puts the count behind the link to the inbox. */
export function showTally(link, signal) {
  const label = link.firstChild;
  watchTally(signal, ({ unread }) => fill(link, label, unread > 0 && [" ", h("span.tally", {}, unreadText(unread), h("span.unseen", {}, " unread"))]));
  signal.addEventListener("abort", () => fill(link, label));
  every(BEAT, signal, () => get("/alerts?limit=0").then(noteTally, () => {})); // the top bar says when the server is away
}
