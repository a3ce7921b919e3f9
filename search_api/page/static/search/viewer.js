// One hit, large: its matches, or its video.

import { contentOf } from "../lib/api.js";
import { action, button, failure, iconButton, switcher, waiting } from "../lib/controls.js";
import { Modal } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { clock, day, joined, number } from "../lib/format.js";
import { Player, loadFilm } from "../parts/player.js";
import { addMarked } from "./examples.js";
import { matchesPanel } from "./matches.js";
import { DEEDS, deedButtons, plainKey, showMarks } from "./verdicts.js";

let tab = "video"; // for hits in video; the last choice holds

function facts(hit) {
  const when = hit.time !== null && `at ${clock(hit.time, 1)}, in ${clock(hit.start, 1)}–${clock(hit.end, 1)}`;
  return joined(hit.source, when, day(hit.date), `${hit.width}×${hit.height}`, `score ${hit.score.toFixed(2)}`);
}

/** Gives the place of the hit that was shown last. */
export async function openViewer(desk, hits, place) {
  const modal = new Modal("", "large");
  const [position, about] = [h("span.muted.clock"), h("p.muted")];
  const tabs = switcher("View", [["video", "Video", "play"], ["matches", "Matches", "image"]], tab, (chosen) => ((tab = chosen), go(place)));
  const [previous, next] = [iconButton("Previous hit", "left", () => go(place - 1)), iconButton("Next hit", "right", () => go(place + 1))];
  const paint = () => showMarks(modal.footer, desk.marksOf(hits[place].frame));
  let [showing, player] = [new AbortController(), null];

  async function showVideo(hit, signal) {
    fill(modal.body, waiting("Opening the video"));
    const film = await loadFilm(hit.frame, signal);
    const own = hits.filter((other) => contentOf(other.frame) === contentOf(hit.frame) && other.path === hit.path);
    player = new Player(film, { start: hit.start, play: true, hits: own, current: hit, onHit: (other) => go(hits.indexOf(other)), signal });
    fill(modal.body, player.element);
  }

  function go(to) {
    if (!hits[to]) return;
    showing.abort();
    [showing, player, place] = [new AbortController(), null, to];
    const [hit, signal] = [hits[place], AbortSignal.any([showing.signal, modal.signal])];
    [modal.title.textContent, about.textContent] = [hit.path, facts(hit)];
    [position.textContent, tabs.hidden] = [`${number(place + 1)} of ${number(hits.length)}`, hit.kind !== "video"];
    [previous.ariaDisabled, next.ariaDisabled] = [place === 0, place === hits.length - 1];
    if (modal.body.contains(document.activeElement)) next.focus(); // or the keys would go nowhere once it is replaced
    if (hit.kind === "video" && tab === "video") showVideo(hit, signal).catch((error) => signal.aborted || fill(modal.body, failure(error)));
    else fill(modal.body, matchesPanel(desk.examples, hit, signal));
    paint();
  }

  function perform(key, advance) {
    const hit = hits[place];
    if (key === "e") modal.close();
    action(() => DEEDS[key].run(desk, hit))();
    if (advance && DEEDS[key].advances) go(place + 1);
  }

  async function markAnother() {
    const { frame, width, height } = hits[place];
    if (await addMarked(desk, player?.takeFrame() ?? { image: frame, width, height })) modal.close();
  }

  modal.footer.addEventListener("click", ({ target }) => target.closest("[data-deed]") && perform(target.closest("[data-deed]").dataset.deed));
  modal.element.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && event.target.type !== "range") go(place + step);
    else if (plainKey(event) in DEEDS) perform(plainKey(event), true);
  });
  desk.addEventListener("marks", paint, { signal: modal.signal });
  fill(modal.tools, tabs, previous, position, next);
  const mark = button("Mark in this frame", markAnother, { symbol: "box" });
  const closed = modal.show([], [h("div.grow", {}, about, h("p.others.muted")), mark, deedButtons(desk, true)]);
  go(place);
  next.focus();
  await closed;
  return place;
}
