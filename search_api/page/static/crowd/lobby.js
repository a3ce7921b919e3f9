// Where games of Ask'nSeek are opened and joined.

import { chooseFrame } from "../collection/browser.js";
import { every, get, request, uploadImage } from "../lib/api.js";
import { button, heading } from "../lib/controls.js";
import { fill, h, refill } from "../lib/dom.js";
import { IMAGES, download, pickFiles } from "../lib/files.js";
import { mayWrite } from "../lib/session.js";
import { gameView } from "./game.js";
import { joinGame, keyOf, openGame, unfinishedGames } from "./seats.js";

const POLL = 1500; // milliseconds

const enter = (id) => (location.hash = `#/seek/${id}`);

async function openOn(picture) {
  if (picture) enter(await openGame(picture));
}

async function openOnUpload() {
  const [file] = await pickFiles(IMAGES);
  await openOn(file && (await uploadImage(file)));
}

function offer({ id, master }) {
  const join = keyOf(id) ? button("Return", () => enter(id)) : mayWrite() && button("Join", async () => enter(await joinGame(id)), { class: "primary" });
  return h("li.row", {}, h("span.grow", {}, `${master}’s game`), join);
}

export function seekView(root, route) {
  if (route.id) return gameView(root, route);
  const games = h("ul.stack", { "aria-label": "Open games" });
  let drawn;
  every(POLL, route.signal, async () => {
    const lobby = await get("/games", route).catch(() => null); // the top bar says when the server is unreachable
    if (!lobby || drawn === (drawn = JSON.stringify(lobby))) return;
    refill(games, lobby.games.length ? lobby.games.map(offer) : h("li.muted", {}, "Nobody is waiting just now."));
  });
  const openers = [
    button("Random image", async () => enter(await openGame()), { symbol: "play", class: "primary" }),
    button("From the collection", async () => openOn(await chooseFrame()), { symbol: "grid" }),
    button("Upload", openOnUpload, { symbol: "upload" }),
  ];
  const own = unfinishedGames().map(({ address, role, master }) => h("li", {}, h("a", { href: address }, `${master}’s game, as the ${role}`)));
  const part = (title, words, content) => h("section.panel.stack", {}, h("h2", {}, title), h("p.muted", {}, words), content);
  const traces = button("Traces", async () => download(await request("GET", "/game-traces"), "traces.json"), { symbol: "download" });
  fill(
    root,
    h(
      "div.page",
      {},
      heading("Ask’nSeek", "A game for two. Each clue and click also says where an object lies in the image.", traces),
      h(
        "div.halves",
        {},
        own.length > 0 && part("Go on playing", "You have left these games unfinished.", h("ul.stack", {}, own)),
        mayWrite() && part("Be the master", "Hide a region in an image, and say where it lies in relation to the objects that the seeker names.", h("div.row.wrap", {}, openers)),
        part("Be the seeker", mayWrite() ? "Name objects that you see, follow the master’s clues, and click inside the hidden region." : "To play, ask a game’s master for its link.", games),
      ),
    ),
  );
}
