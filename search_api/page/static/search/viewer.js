// One hit, large: its matches, or its video.

import { tracksIn } from "../appearances/view.js";
import { contentOf } from "../lib/api.js";
import { button, failure, iconButton, switcher, waiting } from "../lib/controls.js";
import { Modal } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { clock, day, joined, number, percent } from "../lib/format.js";
import { Player, loadFilm } from "../parts/player.js";
import { addMarked } from "./examples.js";
import { matchesPanel } from "./matches.js";
import { fieldList } from "./metadata.js";
import { deedButtons, deedKeys, perform, plainKey, showMarks } from "./verdicts.js";

const AHEAD = 5; // hits before the last at which more are fetched

let tab = "video"; // for hits in video; the last choice holds

function facts(hit) {
  const when = hit.time !== null && `at ${clock(hit.time, 1)}, in ${clock(hit.start, 1)}–${clock(hit.end, 1)}`;
  return joined(hit.source, when, day(hit.date), hit.added && `added ${day(hit.added)}`, `${hit.width}×${hit.height}`, `score ${hit.score.toFixed(2)}`, hit.confidence != null && `confidence ${percent(hit.confidence)}`);
}

/** `list` has the `hits`, and `loadMore` if there may be more. Gives the place of the hit that was shown last. */
export async function openViewer(desk, list, place) {
  const { hits } = list;
  const modal = new Modal("", "large");
  const [position, about, fields] = [h("span.muted.clock"), h("p.muted"), h("dl.metadata", { tabindex: 0, "aria-label": "Metadata" })];
  const tabs = switcher("View", [["video", "Video", "play"], ["matches", "Matches", "image"]], tab, (chosen) => ((tab = chosen), go(place)));
  const [previous, next] = [iconButton("Previous hit", "left", () => go(place - 1)), iconButton("Next hit", "right", () => go(place + 1))];
  const paint = () => showMarks(modal.footer, desk.judgements.marksOf(hits[place]));
  let [showing, player] = [new AbortController(), null];

  async function showVideo(hit, signal) {
    fill(modal.body, waiting("Opening the video"));
    const film = await loadFilm(hit.frame, signal);
    const own = hits.filter((other) => contentOf(other.frame) === contentOf(hit.frame) && other.path === hit.path);
    player = new Player(film, { start: hit.start, play: true, hits: own, tracks: tracksIn(desk.finding, hit), current: hit, onHit: (other) => go(hits.indexOf(other)), signal });
    fill(modal.body, player.element);
  }

  function showPosition() {
    position.textContent = `${number(place + 1)} of ${number(hits.length)}${list.hasMore ? "+" : ""}`;
    [previous.ariaDisabled, next.ariaDisabled] = [place === 0, place === hits.length - 1];
  }

  function go(to) {
    if (!hits[to]) return;
    showing.abort();
    [showing, player, place] = [new AbortController(), null, to];
    const [hit, signal] = [hits[place], AbortSignal.any([showing.signal, modal.signal])];
    [modal.title.textContent, about.textContent] = [hit.path, facts(hit)];
    fill(fields, fieldList(hit)).hidden = !fields.hasChildNodes();
    tabs.hidden = hit.kind !== "video";
    showPosition();
    if (place >= hits.length - AHEAD) list.loadMore?.().then(showPosition);
    if (modal.body.contains(document.activeElement)) next.focus(); // or the keys would go nowhere once it is replaced
    if (hit.kind === "video" && tab === "video") showVideo(hit, signal).catch((error) => signal.aborted || fill(modal.body, failure(error)));
    else fill(modal.body, matchesPanel(desk.usableExamples, hit, signal));
    paint();
  }

  function doDeed(key, advance) {
    if (key === "e") modal.close();
    perform(desk, key, hits[place], advance);
  }

  async function markAnother() {
    const { frame, width, height } = hits[place];
    if (await addMarked(desk, player?.takeFrame() ?? { image: frame, width, height })) modal.close();
  }

  modal.footer.addEventListener("click", ({ target }) => target.closest("[data-deed]") && doDeed(target.closest("[data-deed]").dataset.deed));
  modal.element.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && event.target.type !== "range") go(place + step);
    else if (deedKeys(desk).includes(plainKey(event))) doDeed(plainKey(event), () => go(place + 1));
  });
  desk.addEventListener("marks", paint, { signal: modal.signal });
  fill(modal.tools, tabs, previous, position, next);
  const mark = button("Mark in this frame", markAnother, { symbol: "box" });
  const closed = modal.show([], [h("div.grow.facts", {}, about, fields, h("p.others.muted")), mark, deedButtons(desk, true)]);
  go(place);
  next.focus();
  await closed;
  return place;
}
