import { standingButton } from "../alerts/standing.js";
import { formOf, get, patch, post, remove, withQuery } from "../lib/api.js";
import { button, empty, field, heading, iconButton } from "../lib/controls.js";
import { ask, report } from "../lib/dialogs.js";
import { fill, h, refill } from "../lib/dom.js";
import { IMAGES } from "../lib/files.js";
import { count, number } from "../lib/format.js";
import { notify } from "../lib/notices.js";
import { mayWrite } from "../lib/session.js";
import { requireUser } from "../lib/user.js";
import { cutout } from "../parts/pictures.js";
import { searchAddress } from "../search/query.js";
import { chooseExport, workExports } from "./exports.js";
import { editForm, topicForm } from "./form.js";

const COLUMNS = ["Topic", "Category", "Relevant", "Not relevant", "Saved", "Judged by"];

function createTopic() {
  return topicForm(async (about) => {
    const { id } = await post("/topics", { user: await requireUser(), ...about });
    location.hash = searchAddress({ topic: id });
  });
}

function importTopics() {
  const table = h("input", { type: "file", accept: ".csv,.tsv,.txt,.zip", required: true });
  const images = h("input", { type: "file", accept: IMAGES, multiple: true });
  const replace = h("input", { type: "checkbox" });
  const fields = [
    h("p.muted", {}, "A test set that Resight exported, or a table with a row for each example. A table has the columns topic, and image or text. It may have x, y, width, height, mask, category and description."),
    field("Table or test set", table),
    field("The images and masks that a table names", images),
    h("label.row", {}, replace, "Replace the wording of topics that exist"),
  ];
  return ask("Import topics", fields, "Import", async () => {
    const files = [...images.files].map((file) => ["file", file]);
    return post("/topic-imports", formOf([["user", await requireUser()], ["topics", table.files[0]], ["replace", replace.checked], ...files]));
  });
}

const editTopic = (topic) => editForm(topic, async (change) => patch(`/topics/${topic.id}`, { user: await requireUser(), ...change }));

function deleteTopic({ id, name }) {
  const effect = h("p", {}, `${name} and everyone’s judgements on it will leave all lists and exports.`);
  return ask("Delete the topic?", effect, "Delete", async () => remove(withQuery(`/topics/${id}`, { user: await requireUser() })));
}

export async function topicsView(root, { signal }) {
  const [list, tally] = [h("div"), h("span")];

  function row(topic) {
    const example = topic.examples.find(({ missing }) => !missing);
    const picture = h("span.tile", {}, example ? cutout(example) : h("span.frame"));
    const words = h("div.grow", {}, h("a", { href: searchAddress({ topic: topic.id }) }, topic.name), topic.standing && h("span.badge.good.standing", {}, "Standing"), h("p.muted.clamped", {}, topic.description));
    const edit = iconButton(`Edit ${topic.name}`, "pencil", async () => (await editTopic(topic)) && load());
    const drop = iconButton(`Delete ${topic.name}`, "bin", async () => (await deleteTopic(topic)) && load());
    const cells = [topic.category && h("span.badge", {}, topic.category), ...[topic.relevant, topic.not_relevant, topic.saved].map(number)];
    return h("tr", {}, [h("div.row.subject", {}, picture, words), ...cells, topic.users.join(", "), mayWrite() && h("div.row.tight", {}, standingButton(topic, load), edit, drop)].map((cell) => h("td", {}, cell)));
  }

  async function load() {
    const { topics } = await get("/topics", { signal });
    const head = h("tr", {}, [...COLUMNS, h("span.unseen", {}, "Actions")].map((title) => h("th", {}, title)));
    const none = empty("bookmark", "No topics yet", h("p", {}, "A topic keeps what you look for: its examples, everyone’s judgements, and the saved hits."));
    refill(list, topics.length ? h("div.panel", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, topics.map(row)))) : none);
    tally.textContent = count(topics.length, "topic");
  }

  async function importAndLoad() {
    const imported = await importTopics();
    if (!imported) return;
    await load();
    const done = `Imported ${count(imported.topics.length, "topic")}`;
    if (imported.notes.length) report(done, imported.notes);
    else notify(`${done}.`);
  }

  await load();
  const tools = [
    mayWrite() && button("Import", importAndLoad, { symbol: "upload" }),
    button("Export", () => chooseExport([workExports("All topics")]), { symbol: "download" }),
    mayWrite() && button("New topic", createTopic, { symbol: "plus", class: "primary" }),
  ];
  fill(root, h("div.page", {}, heading("Topics", tally, tools), list));
}
