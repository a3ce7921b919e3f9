// Own metadata: the fields as filters, and a file's values.

import { get } from "../lib/api.js";
import { field, select } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { joined } from "../lib/format.js";
import { icon } from "../lib/icons.js";

export const DAYS = { type: "date", min: "1000-01-01", max: "9999-12-31" }; // a year is out of range until all of it is typed
const INPUTS = { date: DAYS, number: { type: "number", step: "any" } };
const SIGNS = { gte: "≥", gt: ">", lte: "≤", lt: "<" };

const isRange = (wanted) => typeof wanted === "object";
const inWords = (wanted) => (isRange(wanted) ? Object.entries(wanted).map(([bound, end]) => `${SIGNS[bound]} ${end}`).join(", ") : String(wanted));

export const fieldLines = ({ metadata = {} }) => Object.entries(metadata).map(([name, value]) => `${name}: ${value}`);

/** One line for a card, which has room only for the values. */
export function fieldValues(file) {
  const lines = fieldLines(file);
  return lines.length > 0 && h("p.values.muted", { title: lines.join("\n") }, joined(...Object.values(file.metadata).map(String)));
}

/** All fields with their names. */
export function fieldList({ metadata = {} }) {
  return Object.entries(metadata).map(([name, value]) => h("div", {}, h("dt.muted", {}, name), h("dd", {}, String(value))));
}

/** A menu of the values, or a text field where they are too many. Each choice joins those before it, as "any of". */
function choices({ name, values, distinct }, wanted, onChange) {
  let chosen = wanted;
  const chips = h("div.chips");
  const draw = () => fill(chips, chosen.map(chip));

  function choose(changed) {
    onChange((chosen = changed));
    draw();
  }

  function chip(value) {
    const onclick = () => (choose(chosen.filter((other) => other !== value)), control.focus());
    return h("button.badge", { type: "button", onclick, "aria-label": `Remove ${name}: ${inWords(value)}` }, h("span", {}, inWords(value)), icon("cross"));
  }

  function onchange() {
    const value = control.value.trim();
    control.value = "";
    if (value && !chosen.includes(value)) choose([...chosen, value]);
  }

  const suggestions = distinct > values.length && h("datalist", { id: `values-${crypto.getRandomValues(new Uint32Array(1))}` }, values.map((value) => h("option", { value })));
  const control = suggestions
    ? h("input", { onchange, list: suggestions.id, placeholder: "Type a value", enterkeyhint: "done" })
    : select([["", "Choose a value"], ...values.map((value) => [value, value])], "", { onchange });
  draw();
  return h("div.field", {}, field(name, control), suggestions, chips);
}

/** Both ends are included. One that is partly typed filters nothing. */
function range({ name, kind }, bounds, onChange) {
  const end = (bound, label) => h("input", { ...INPUTS[kind], value: bounds[bound], placeholder: label, "aria-label": `${name} ${label.toLowerCase()}` });
  const ends = { gte: end("gte", "From"), lte: end("lte", "To") };

  function onchange() {
    const given = Object.entries(ends).filter(([, input]) => input.value && input.checkValidity());
    onChange(given.length ? [Object.fromEntries(given.map(([bound, input]) => [bound, input.value]))] : []);
  }

  return h("div.field", {}, h("span", {}, name), h("div.pair", { onchange }, Object.values(ends)));
}

/** An address may hold any condition. One that two ends cannot show is shown as choices. */
function filterFor(summary, wanted, onChange) {
  const isPlainRange = wanted.length === 1 && isRange(wanted[0]) && !("gt" in wanted[0] || "lt" in wanted[0]);
  const asRange = summary.kind !== "text" && (isPlainRange || !wanted.length);
  return asRange ? range(summary, wanted[0] ?? {}, onChange) : choices(summary, wanted, onChange);
}

/** A filter for each field. `where` is as the API takes it. `refresh` looks whether the collection's fields have changed. */
export function metadataFilters(where, signal, onChange) {
  const conditions = new Map(Object.entries(where).map(([name, wanted]) => [name, [wanted].flat().filter((each) => each !== null)]));
  const [badge, filters] = [h("span.badge"), h("div.fields")];
  const element = h("details", { hidden: true, open: true, onchange: (event) => event.stopPropagation() }, h("summary", {}, "Metadata", badge), filters);
  const showCount = () => ([badge.textContent, badge.hidden] = [conditions.size, !conditions.size]);
  let known;

  function change(name, wanted) {
    if (JSON.stringify(wanted) === JSON.stringify(conditions.get(name) ?? [])) return;
    if (wanted.length) conditions.set(name, wanted);
    else conditions.delete(name);
    showCount();
    onChange(Object.fromEntries(conditions));
  }

  async function refresh() {
    const { fields } = await get("/metadata", { signal }).catch(() => ({})); // the top bar says when the server is unreachable
    const isInUse = filters.contains(document.activeElement);
    if (!fields || isInUse || known === (known = JSON.stringify(fields))) return;
    const unknown = [...conditions.keys()].filter((name) => !fields.some((own) => own.name === name));
    const all = [...fields, ...unknown.map((name) => ({ name, kind: "text", values: [], distinct: 0 }))]; // so that they can be removed
    fill(filters, all.map((summary) => filterFor(summary, conditions.get(summary.name) ?? [], (wanted) => change(summary.name, wanted))));
    element.hidden = !all.length;
  }

  showCount();
  return { element, refresh };
}
