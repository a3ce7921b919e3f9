// Signs in if the server asks for it, and then shows the view that the address names: #/VIEW/ID?PARAMETERS.

import { collectionView } from "./collection/view.js";
import { cutView } from "./crowd/lists.js";
import { seekView } from "./crowd/lobby.js";
import { get } from "./lib/api.js";
import { failure, waiting } from "./lib/controls.js";
import { closeDialogs } from "./lib/dialogs.js";
import { fill, h } from "./lib/dom.js";
import { refreshStatus } from "./lib/status.js";
import { searchView } from "./search/view.js";
import { signInView } from "./signin.js";
import { showTools } from "./tools.js";
import { topicsView } from "./topics/view.js";

const VIEWS = { search: searchView, collection: collectionView, topics: topicsView, cut: cutView, seek: seekView };

const main = document.querySelector("main");
const links = [...document.querySelectorAll("nav a")];
let visit = new AbortController();
let signedIn = new AbortController();

/** A view fills `root`, and stops all that it does when `signal` aborts. */
async function show(view, route = {}) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const root = h("div.view", {}, waiting("Loading"));
  closeDialogs();
  fill(main, root);
  try {
    await view(root, { ...route, signal });
  } catch (error) {
    fill(root, h("h1.unseen", {}, "Error"), failure(error, start));
  }
}

function navigate() {
  const [, asked, id, parameters] = location.hash.match(/^#\/(\w+)(?:\/(\w+))?(?:\?(.*))?$/) ?? [];
  const name = Object.hasOwn(VIEWS, asked) ? asked : "search";
  for (const link of links) link.ariaCurrent = link.hash.startsWith(`#/${name}`) ? "page" : null;
  document.title = `${links.find((link) => link.ariaCurrent).textContent} · Resight`;
  return show(VIEWS[name], { id, parameters: new URLSearchParams(parameters) });
}

function signOut() {
  signedIn.abort();
  fill(document.querySelector("#tools"));
  return show((root) => signInView(root, start));
}

function start() {
  return show(async () => {
    const session = await get("/session");
    if (!session.role) return signOut();
    await refreshStatus();
    signedIn.abort();
    const { signal } = (signedIn = new AbortController());
    showTools(document.querySelector("#tools"), session, signal);
    addEventListener("hashchange", navigate, { signal });
    addEventListener("signedout", signOut, { signal });
    return navigate();
  });
}

start();
