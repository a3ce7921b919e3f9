// Signs in if the server asks for it, and then shows the view that the address names: #/VIEW/ID?PARAMETERS.

import { showTally } from "./alerts/tally.js";
import { alertsView } from "./alerts/view.js";
import { collectionView } from "./collection/view.js";
import { cutView } from "./crowd/lists.js";
import { seekView } from "./crowd/lobby.js";
import { get } from "./lib/api.js";
import { failure, waiting } from "./lib/controls.js";
import { closeDialogs } from "./lib/dialogs.js";
import { fill, h } from "./lib/dom.js";
import { session } from "./lib/session.js";
import { refreshStatus } from "./lib/status.js";
import { userField } from "./lib/user.js";
import { searchView } from "./search/view.js";
import { signInView } from "./signin.js";
import { showTools } from "./tools.js";
import { topicsView } from "./topics/view.js";

const VIEWS = { search: searchView, collection: collectionView, topics: topicsView, alerts: alertsView, cut: cutView, seek: seekView };
const INVITING = ["cut", "seek"]; // the views whose address may hold an invitation, which stands in for a token

const main = document.querySelector("main");
const tools = document.querySelector("#tools");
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

function parseAddress() {
  const [, asked, id, parameters] = location.hash.match(/^#\/(\w+)(?:\/(\w+))?(?:\?(.*))?$/) ?? [];
  return { name: Object.hasOwn(VIEWS, asked) ? asked : "search", id, parameters: new URLSearchParams(parameters) };
}

function navigate() {
  const { name, id, parameters } = parseAddress();
  session.invitation = (INVITING.includes(name) && id && parameters.get("invitation")) || "";
  document.querySelector("nav").hidden = !session.role && Boolean(session.invitation);
  if (!session.role && !session.invitation) {
    fill(tools);
    document.title = "Sign in · Resight";
    return show((root) => signInView(root, start));
  }
  if (!session.role) fill(tools, userField);
  for (const link of links) link.ariaCurrent = link.hash.startsWith(`#/${name}`) ? "page" : null;
  document.title = `${links.find((link) => link.ariaCurrent).firstChild.textContent} · Resight`;
  return show(VIEWS[name], { id, parameters });
}

function signOut() {
  signedIn.abort();
  session.role = "";
  return navigate();
}

function start() {
  return show(async () => {
    Object.assign(session, await get("/session"));
    signedIn.abort();
    signedIn = new AbortController();
    if (session.role) {
      await refreshStatus();
      showTools(tools, signedIn.signal);
      showTally(links.find((link) => link.hash === "#/alerts"), signedIn.signal);
      addEventListener("signedout", signOut, { signal: signedIn.signal });
    }
    addEventListener("hashchange", navigate);
    return navigate();
  });
}

start();
