// The box of an appearance, which moves with the object.

/** It moves linearly between two points of the track, and rests before the first and after the last. */
export function boxAt({ track }, time) {
  const later = track.findIndex((point) => point.time > time);
  if (later <= 0) return track.at(later).box;
  const [before, after] = [track[later - 1], track[later]];
  const share = (time - before.time) / (after.time - before.time);
  return before.box.map((value, place) => value + share * (after.box[place] - value));
}

/** The appearances that are on screen at a time, each with its `box`. */
export function onScreen(appearances, time) {
  return appearances.filter(({ start, end }) => start <= time && time < end).map((each) => ({ ...each, box: boxAt(each, time) }));
}
