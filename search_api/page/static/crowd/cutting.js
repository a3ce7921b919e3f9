// Working through one Click'n'Cut task list.

import { get, post, withQuery } from "../lib/api.js";
import { action, button, empty } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { mayTakePart, session } from "../lib/session.js";
import { Shelf, randomId } from "../lib/stored.js";
import { requireUser, userName } from "../lib/user.js";
import { Cutter } from "../parts/cutter.js";
import { Stage } from "../parts/stage.js";

const RULES = [["on", "Click on the object"], ["off", "Right click on the background, or choose Background first"], ["again", "Click a point again to remove it"]];

const keys = new Shelf("worker", 1);
const drafts = new Shelf("clicks", 200); // those that are not handed in yet, by list and task

/** The secret that tells this browser's worker from a namesake. */
function workerHeaders() {
  if (!keys.get("key")) keys.set("key", randomId(16));
  return { "X-Worker-Key": keys.get("key") };
}

/** The arguments of a `get` whose answer is to hold this worker's clicks. */
export const asWorker = (path, signal) => [withQuery(path, { user: userName() }), { signal, headers: workerHeaders() }];

export async function cuttingView(root, { id, signal }) {
  if (!mayTakePart()) {
    const how = h("p", {}, "To work on this task list, ask its organiser for the link.");
    return fill(root, h("h1.unseen", {}, "Click’n’Cut"), empty("pointer", "This list needs an invitation", how));
  }
  const load = () => get(...asWorker(`/task-lists/${id}`, signal));
  let list = await load();
  let [working, current] = [new AbortController(), -1];
  const [title, tasks, work] = [h("h1"), h("ol.tasks", { "aria-label": "Tasks" }), h("div.work.padded")];
  const isDone = (place) => place in list.clicks;
  const draftName = (place) => `${id}-${place}`;
  const possible = () => [...list.tasks.keys()].filter((place) => !list.tasks[place].missing);

  function entry({ description, missing }, place) {
    const state = isDone(place) ? [icon("check"), h("span.unseen", {}, "Done:")] : String(place + 1);
    const words = h("span", {}, description, missing && h("span.muted", {}, " (its image is gone)"));
    return h("li", {}, h("button.choice", { onclick: () => open(place), "aria-current": place === current, disabled: Boolean(missing) }, h("span.state", {}, state), words));
  }

  function showList() {
    title.textContent = `Click’n’Cut (${possible().filter(isDone).length}/${possible().length})`;
    fill(tasks, list.tasks.map(entry));
  }

  function openNext() {
    const left = possible().filter((place) => !isDone(place));
    open(left.find((place) => place > current) ?? left[0] ?? -1);
  }

  function open(place) {
    working.abort();
    [working, current] = [new AbortController(), place];
    showList();
    if (place >= 0) return showTask(place, AbortSignal.any([working.signal, signal]));
    fill(work, empty("check", "All tasks are done", h("p", {}, "Your clicks are saved."), session.role && h("a", { href: "#/cut" }, "All task lists")));
  }

  function showTask(place, shown) {
    const stage = new Stage(list.tasks[place]);
    const done = button("Done", finish, { symbol: "check", class: "primary" });
    const handedIn = list.clicks[place] ?? [];
    const cutter = new Cutter(stage, shown, { clicks: drafts.get(draftName(place)) ?? handedIn, onChange });

    function onChange() {
      done.disabled = !cutter.hasObject;
      if (JSON.stringify(cutter.clicks) === JSON.stringify(handedIn)) drafts.delete(draftName(place));
      else drafts.set(draftName(place), cutter.clicks);
    }

    async function finish() {
      const trace = { user: await requireUser(), task: place, clicks: cutter.clicks };
      list = await post(`/task-lists/${id}/traces`, trace, { headers: workerHeaders() });
      drafts.delete(draftName(place));
      openNext();
    }

    const hadFocus = root.contains(document.activeElement);
    fill(work, h("h2.prompt", {}, list.tasks[place].description), stage.element, h("div.row.wrap", {}, h("div.grow", {}, cutter.controls), done));
    cutter.start();
    if (hadFocus) stage.surface.focus();
  }

  async function followName() {
    const before = list;
    const latest = await load();
    if (list === before) list = latest; // or else a task was handed in meanwhile, and that answer is newer
    showList();
  }

  addEventListener("renamed", action(followName), { signal });
  const rules = h("ul.stack.rules", {}, RULES.map(([kind, rule]) => h("li.row", {}, h(`span.dot.${kind}`), rule)));
  const side = h("div.side", {}, h("section", {}, title, h("p.muted", {}, list.name)), h("section", {}, rules), h("section", {}, tasks));
  const [, interrupted] = drafts.names().find((name) => name.startsWith(`${id}-`))?.split("-") ?? [];
  if (possible().includes(Number(interrupted))) open(Number(interrupted));
  else openNext();
  fill(root, h("div.split.picture-first", {}, side, work));
}
