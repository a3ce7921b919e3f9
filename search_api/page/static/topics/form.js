import { field } from "../lib/controls.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";

const CATEGORIES = ["object", "location", "person", "logo"];

/** For a new topic if `topic` is null. `submit` gets {name, category, description, minutes}. */
export function topicForm(topic, submit) {
  const category = h("input", { name: "category", value: topic?.category, maxlength: 1000, list: "categories" });
  const minutes = h("input", { name: "minutes", type: "number", min: 1, max: 1440, required: true, value: topic?.minutes ?? 15 });
  const fields = [
    field("Name", h("input", { name: "name", value: topic?.name, readonly: Boolean(topic), required: true, maxlength: 100 })),
    field("Description", h("textarea", { name: "description", rows: 3, maxlength: 4000 }, topic?.description)),
    h("div.pair", {}, field("Category", category), field("Minutes for each person", minutes)),
    h("datalist", { id: "categories" }, CATEGORIES.map((value) => h("option", { value }))),
  ];
  const [title, verb] = topic ? ["Edit the topic", "Save"] : ["New topic", "Create"];
  return ask(title, fields, verb, (values) => submit({ ...values, minutes: Number(values.minutes) }));
}
