// Working through one Click'n'Cut task list.

import { get, post } from "../lib/api.js";
import { button, empty } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { requireUser, userName } from "../lib/user.js";
import { Cutter } from "../parts/cutter.js";
import { Stage } from "../parts/stage.js";

const RULES = [["on", "Left click on the object"], ["off", "Right click on the background"], ["again", "Click a point again to remove it"]];

/** The tasks of a list that this user has done. */
export const doneBy = ({ done }) => (Object.hasOwn(done, userName()) ? done[userName()] : []);

export async function cuttingView(root, { id, signal }) {
  let list = await get(`/task-lists/${id}`, { signal });
  let [working, current] = [new AbortController(), -1];
  const [title, tasks, work] = [h("h1"), h("ol.tasks", { "aria-label": "Tasks" }), h("div.work.padded")];

  function showList() {
    const done = new Set(doneBy(list));
    const entry = ({ description }, place) => {
      const state = done.has(place) ? [icon("check"), h("span.unseen", {}, "Done:")] : String(place + 1);
      return h("li", {}, h("button.choice", { onclick: () => open(place), "aria-current": place === current }, h("span.state", {}, state), description));
    };
    title.textContent = `Click’n’Cut (${done.size}/${list.count})`;
    fill(tasks, list.tasks.map(entry));
  }

  function openNext() {
    const done = new Set(doneBy(list));
    const left = [...list.tasks.keys()].filter((place) => !done.has(place));
    open(left.find((place) => place > current) ?? left[0] ?? -1);
  }

  function open(place) {
    working.abort();
    [working, current] = [new AbortController(), place];
    showList();
    if (place < 0) return fill(work, empty("check", "All tasks are done", h("p", {}, "Your clicks are saved."), h("a", { href: "#/cut" }, "All task lists")));
    const stage = new Stage(list.tasks[place]);
    const done = button("Done", finish, { symbol: "check", class: "primary" });
    const cutter = new Cutter(stage, AbortSignal.any([working.signal, signal]), () => (done.disabled = !cutter.hasObject));

    async function finish() {
      list = await post(`/task-lists/${id}/traces`, { user: await requireUser(), task: place, clicks: cutter.clicks });
      openNext();
    }

    const hadFocus = root.contains(document.activeElement);
    fill(work, h("h2.prompt", {}, list.tasks[place].description), stage.element, h("div.row.wrap", {}, h("div.grow", {}, cutter.controls), done));
    cutter.start();
    if (hadFocus) stage.surface.focus();
  }

  addEventListener("renamed", showList, { signal });
  const rules = h("ul.stack.rules", {}, RULES.map(([kind, rule]) => h("li.row", {}, h(`span.dot.${kind}`), rule)));
  const side = h("div.side", {}, h("section", {}, title, h("p.muted", {}, list.name)), h("section", {}, rules), h("section", {}, tasks));
  openNext();
  fill(root, h("div.split", {}, side, work));
}
