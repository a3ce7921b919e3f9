import { get } from "../lib/api.js";
import { NOT_BLANK, field } from "../lib/controls.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";

const CATEGORIES = ["object", "location", "person", "logo"];
const BLANK = { name: "", text: "", description: "", category: "", minutes: 15 };

function showForm(title, verb, topic, submit) {
  const category = h("input", { name: "category", value: topic.category, maxlength: 1000, list: "categories" });
  const minutes = h("input", { name: "minutes", type: "number", min: 1, max: 1440, required: true, value: topic.minutes });
  const fields = [
    field("Name", h("input", { name: "name", value: topic.name, maxlength: 100, ...NOT_BLANK })),
    field("Words to search by", h("input", { name: "text", value: topic.text, maxlength: 1000 })),
    field("Description", h("textarea", { name: "description", rows: 3, maxlength: 4000 }, topic.description)),
    h("div.pair", {}, field("Category", category), field("Minutes for each person", minutes)),
    h("datalist", { id: "categories" }, CATEGORIES.map((value) => h("option", { value }))),
  ];
  return ask(title, fields, verb, (values) => submit({ ...values, minutes: Number(values.minutes) }));
}

/** For a new topic. `submit` gets {name, text, description, category, minutes}. */
export const topicForm = (submit, given = {}) => showForm("New topic", "Create", { ...BLANK, ...given }, submit);

/** `submit` gets only the fields that the user changed, and in `was` what they started from. So nobody's newer wording
 * is undone unseen: the server refuses the first try and quotes it, and a second try replaces it.
 */
export function editForm(topic, submit) {
  const lines = (value) => String(value).replaceAll("\r\n", "\n");
  let known = topic;
  return showForm("Edit the topic", "Save", topic, async (values) => {
    const changed = Object.keys(values).filter((name) => lines(values[name]) !== lines(topic[name]));
    const part = (from) => Object.fromEntries(changed.map((name) => [name, from[name]]));
    try {
      return await submit({ ...part(values), was: part(known) });
    } catch (error) {
      const before = part(known);
      known = await get(`/topics/${topic.id}`);
      const isOvertaken = JSON.stringify(before) !== JSON.stringify(part(known));
      throw isOvertaken ? new Error(`${error.message}. Save again to replace that.`) : error;
    }
  });
}
