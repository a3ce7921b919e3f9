// One game of Ask'nSeek, as the master or the seeker sees it.

import { every, get, post } from "../lib/api.js";
import { NOT_BLANK, action, button, empty, field } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { mayTakePart, session } from "../lib/session.js";
import { Stage } from "../parts/stage.js";
import { linkPanel } from "./invitations.js";
import { forgetSeat, joinGame, keyOf, seatsIn, takeSeat } from "./seats.js";

const POLL = 700; // milliseconds
const NOTICED = 5; // seconds of the other player's absence after which it is shown
const RELATIONS = { above: "above", below: "below", left: "to the left of", right: "to the right of", on: "on", "partially-on": "partially on" };
const ENDINGS = { found: "Found!", lost: "Not found", left: "A player has left" };

function clue({ object, relation }) {
  if (!relation) return `Where is it in relation to “${object}”?`;
  return relation === "none" ? `No clue fits “${object}”.` : `It is ${RELATIONS[relation]} “${object}”.`;
}

/** What a player sees in the phase in which it is their turn: [prompt, controls]. */
const TURNS = {
  master: {
    hide({ stage, play }) {
      let region;
      const hide = button("Hide it here", () => play({ kind: "hide", region }), { class: "primary", disabled: true });
      stage.use({ onBox: (box) => ([region, hide.disabled] = [box, false]) });
      return ["Drag a small box to hide a region.", hide];
    },
    answer({ game, play }) {
      const choices = Object.entries({ ...RELATIONS, none: "none of these" });
      const buttons = choices.map(([relation, words]) => button(words, () => play({ kind: "answer", relation })));
      return [`Where is your region in relation to “${game.rounds.at(-1).object}”?`, h("div.pair", { role: "group", "aria-label": "Clues" }, buttons)];
    },
  },
  seeker: {
    ask({ play }) {
      const object = h("input", { ...NOT_BLANK, maxlength: 100, placeholder: "cup" });
      const send = action(() => play({ kind: "ask", object: object.value }));
      const onsubmit = (event) => (event.preventDefault(), send(event));
      return ["Name an object that you see.", h("form.stack", { onsubmit }, field("Object", object), button("Ask", null, { type: "submit", class: "primary" }))];
    },
    guess({ game, stage, play }) {
      stage.use({ onPoint: (point, primary) => primary && action(() => play({ kind: "guess", ...point }))() });
      stage.surface.focus();
      return [`${clue(game.rounds.at(-1))} Click where you think it is.`];
    },
  },
};

function idle({ id, phase, master, seeker, rounds }) {
  if (phase in ENDINGS) {
    const detail = phase === "found" ? ` ${seeker} clicked inside the region in round ${rounds.length}.` : ".";
    return [ENDINGS[phase] + detail, session.role && h("a.button.primary", { href: "#/seek" }, "Play again")];
  }
  if (phase === "join") return ["Waiting for a seeker.", linkPanel("seek", id)];
  const doing = { hide: `${master} is hiding a region`, answer: `${master} is choosing a clue`, ask: `${seeker} is naming an object`, guess: `${seeker} is about to click` };
  return [`${doing[phase]}…`];
}

/** For a tab that has no seat yet. */
function doorway(root, route) {
  const { id } = route;
  const enter = () => gameView(root, route);
  const seats = seatsIn(id);
  const returns = seats.map((seat) => button(`Return as the ${seat.role}`, () => (takeSeat(seat), enter()), { class: "primary" }));
  const join = button("Join as the seeker", () => joinGame(id).then(enter), { class: seats.length ? null : "primary" });
  const words = mayTakePart() ? "Find the region that the master hides." : "To play, ask the game’s master for its link.";
  const title = mayTakePart() ? "You are invited to Ask’nSeek" : "This game needs an invitation";
  fill(root, h("h1.unseen", {}, "Ask’nSeek"), empty("people", title, h("p", {}, words), mayTakePart() && h("div.row.wrap", {}, returns, join)));
}

/** A new tab takes the browser's seat, unless someone at the same browser may want the other one. */
async function resumeSeat(id, signal) {
  const seats = seatsIn(id);
  if (seats.length !== 1) return;
  const game = await get(`/games/${id}`, { signal, headers: { "X-Player-Key": seats[0].key } });
  if (game.seeker) takeSeat(seats[0]);
}

export async function gameView(root, { id, signal }) {
  if (!keyOf(id)) await resumeSeat(id, signal);
  if (!keyOf(id)) return doorway(root, { id, signal });
  const options = { signal, headers: { "X-Player-Key": keyOf(id) } };
  let game = await get(`/games/${id}`, options);
  let moves = 0; // begun or ended; a look at the game that overlaps one may be out of date
  const stage = new Stage(game);
  const [players, prompt, controls, log] = [h("p.muted"), h("h2.prompt", { "aria-live": "polite" }), h("div.stack"), h("ol.stack.log", { "aria-label": "Rounds" })];
  const absence = h("p.problem", { role: "status" });
  const leave = button("Leave the game", () => play({ kind: "leave" }), { class: "quiet" });

  async function play(move) {
    if (moves % 2) return;
    moves++;
    try {
      take(await post(`/games/${id}/moves`, { move }, options));
    } finally {
      moves++;
    }
  }

  function take(latest) {
    const turned = latest.phase !== game.phase || latest.rounds.length !== game.rounds.length;
    game = latest;
    showPlayers();
    if (turned) showTurn();
  }

  function showPlayers() {
    const other = game.role === "master" ? game.seeker : game.master;
    players.textContent = `You are the ${game.role}${other ? `, with ${other}` : ""}. The seeker has ${game.max_rounds} clicks.`;
    const isAway = game.away > NOTICED && !(game.phase in ENDINGS);
    absence.textContent = isAway ? `${other} is away. The game ends in ${clock(Math.max(0, game.patience - game.away))} unless they return.` : "";
    if (game.phase in ENDINGS) forgetSeat(id, game.role);
  }

  function showTurn() {
    stage.use({});
    stage.showBox(game.region);
    const isFinal = (place) => game.phase === "found" && place === game.rounds.length - 1;
    fill(stage.layer, game.rounds.map((round, place) => round.x !== null && stage.dot(round, `numbered.${isFinal(place) ? "on" : "off"}`, String(place + 1))));
    fill(log, game.rounds.map((round, place) => h("li.row", {}, h("span.state", {}, String(place + 1)), clue(round))));
    const [words, tools] = TURNS[game.role][game.phase]?.({ game, stage, play }) ?? idle(game);
    [prompt.textContent, leave.hidden] = [words, game.phase in ENDINGS];
    fill(controls, tools).querySelector("input, button, a")?.focus();
  }

  const side = h("div.side", {}, h("section", {}, h("h1", {}, "Ask’nSeek"), players), h("section.stack", {}, absence, controls, log, leave));
  fill(root, h("div.split.picture-first", {}, side, h("div.work.padded", {}, prompt, stage.element)));
  showPlayers();
  showTurn();

  async function look() {
    const before = moves;
    if (game.phase in ENDINGS) return;
    try {
      const latest = await get(`/games/${id}`, options);
      if (before === moves && !(moves % 2)) take(latest);
    } catch (error) {
      absence.textContent = error.message;
    }
  }
  every(POLL, signal, look, { always: true }); // looking is how the server knows that this player is still there
}
