// Click'n'Cut's task lists.

import { chooseFrame } from "../collection/browser.js";
import { get, post, remove, request, uploadImage, withQuery } from "../lib/api.js";
import { NOT_BLANK, button, empty, field, heading, iconButton } from "../lib/controls.js";
import { ask, report } from "../lib/dialogs.js";
import { fill, h, refill } from "../lib/dom.js";
import { IMAGES, download, pickFiles } from "../lib/files.js";
import { count, joined } from "../lib/format.js";
import { mayWrite } from "../lib/session.js";
import { requireUser } from "../lib/user.js";
import { cutout } from "../parts/pictures.js";
import { asWorker, cuttingView } from "./cutting.js";
import { copyLink, invite, revoke } from "./invitations.js";

function createList() {
  const rows = h("ol.stack");
  const tasks = new Map(); // by row

  function add(picture) {
    if (!picture) return;
    const description = h("input.grow", { ...NOT_BLANK, maxlength: 1000, placeholder: "Extract the cat from the image", "aria-label": "What to cut out" });
    const row = h("li.row.subject", {}, h("span.tile", {}, cutout(picture)), description, iconButton("Remove this task", "cross", () => row.remove()));
    tasks.set(row, () => ({ image: picture.image, name: picture.name, description: description.value }));
    rows.append(row);
    description.focus();
  }

  async function upload() {
    const problems = [];
    for (const file of await pickFiles(IMAGES)) await uploadImage(file).then(add, (error) => problems.push(error.message));
    if (problems.length) report(`${count(problems.length, "file")} left out`, problems);
  }

  async function submit({ name }) {
    if (!rows.children.length) throw new Error("Add at least one image.");
    return post("/task-lists", { user: await requireUser(), name, tasks: [...rows.children].map((row) => tasks.get(row)()) });
  }

  const adders = [button("Upload images", upload, { symbol: "upload" }), button("From the collection", async () => add(await chooseFrame()), { symbol: "grid" })];
  const name = field("Name", h("input", { name: "name", ...NOT_BLANK, maxlength: 100 }));
  return ask("New task list", [name, rows, h("div.pair", {}, adders)], "Create", submit, "medium");
}

function deleteList({ id, name }) {
  const effect = h("p", {}, `${name} and its traces will no longer be offered.`);
  return ask("Delete the task list?", effect, "Delete", async () => remove(withQuery(`/task-lists/${id}`, { user: await requireUser() })));
}

export async function cutView(root, route) {
  if (route.id) return cuttingView(root, route);
  const holder = h("div");

  function row(list) {
    const facts = joined(count(list.count, "task"), `${Object.keys(list.clicks).length} done by you`, count(Object.keys(list.done).length, "worker"));
    return h(
      "li.panel.row.wrap.subject",
      {},
      h("span.tile", {}, cutout(list.first)),
      h("div.grow", {}, mayWrite() ? h("a", { href: `#/cut/${list.id}` }, list.name) : h("b", {}, list.name), h("p.muted", {}, facts)),
      mayWrite() && button("Copy link", () => invite("cut", list.id).then(copyLink).then(load), { symbol: "link", title: "For workers, who need no token" }),
      mayWrite() && list.invited && button("Revoke link", () => revoke("cut", list.id).then(load)),
      button("Traces", async () => download(await request("GET", `/task-lists/${list.id}/traces`), "traces.json"), { symbol: "download" }),
      mayWrite() && iconButton(`Delete ${list.name}`, "bin", async () => (await deleteList(list)) && load()),
    );
  }

  async function load() {
    const { lists } = await get(...asWorker("/task-lists", route.signal));
    const none = empty("pointer", "No task lists yet", h("p", {}, "List some images, say what to cut out of each, and share the link."));
    refill(holder, lists.length ? h("ul.stack", {}, lists.map(row)) : none);
  }

  await load();
  const create = mayWrite() && button("New task list", async () => (await createList()) && load(), { symbol: "plus", class: "primary" });
  fill(root, h("div.page", {}, heading("Click’n’Cut", "Cut objects out with a few clicks. Many people’s clicks fuse into one mask.", create), holder));
}
