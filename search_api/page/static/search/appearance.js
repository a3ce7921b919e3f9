// A judgement belongs to an appearance. Each query may show that by another frame, and with other times.

import { contentOf } from "../lib/api.js";

const REACH = 10; // seconds

const holds = ({ start, end }, time) => start <= time && time < end;

/** Whether `hit` shows what was kept. It is the rule of `Sighting.is_appearance_of` on the server, which says why. */
export function isAppearanceOf(kept, hit) {
  if (kept.frame === hit.frame) return true;
  if (contentOf(kept.frame) !== contentOf(hit.frame) || kept.time === null || hit.time === null) return false;
  return holds(hit, kept.time) || (holds(kept, hit.time) && Math.abs(hit.time - kept.time) <= REACH);
}

/** Gives a function that finds, among rows that each have a `hit`, those of a hit's appearance. */
export function appearanceFinder(rows) {
  const byContent = Map.groupBy(rows, (row) => contentOf(row.hit.frame));
  return (hit) => (byContent.get(contentOf(hit.frame)) ?? []).filter((row) => isAppearanceOf(row.hit, hit));
}

/** One verdict for a hit that spans several judged appearances: relevant if any of them is. */
export const strongest = (verdicts) => (verdicts.includes(true) ? true : verdicts.includes(false) ? false : null);
