// The collection's status, kept fresh for all who show it.

import { every, get } from "./api.js";

const BEAT = 1500; // milliseconds between looks while something is being indexed
const IDLE_BEATS = 4;

const changes = new EventTarget();
export let status = null;

export async function refreshStatus() {
  const { collection } = await get("/status");
  if (JSON.stringify(collection) === JSON.stringify(status)) return;
  status = collection;
  changes.dispatchEvent(new Event("change"));
}

/** Calls `listener` now and at each change. */
export function watchStatus(signal, listener) {
  changes.addEventListener("change", () => listener(status), { signal });
  listener(status);
}

export function pollStatus(signal, onReachable) {
  let beats = 0;
  every(BEAT, signal, async () => {
    if (++beats % IDLE_BEATS && !status.indexing.length) return;
    await refreshStatus().then(() => onReachable(true), () => onReachable(false));
  });
}
