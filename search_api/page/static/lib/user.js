// The name under which this browser's judgements and traces are kept.

import { NOT_BLANK, field } from "./controls.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";

const KEY = "resight-user";
const nameInput = (properties) => h("input", { name: "user", maxlength: 100, autocomplete: "nickname", ...properties });

/** A tab keeps its own name, so that two people can work in one browser. A new tab starts with the last one. */
let name = sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) ?? "";

export const userName = () => name;

export const userField = nameInput({
  value: name,
  placeholder: "Your name",
  "aria-label": "Your name",
  onchange: (event) => rename(event.target.value),
});

function rename(typed) {
  userField.value = name = typed.trim();
  for (const storage of [sessionStorage, localStorage]) storage.setItem(KEY, name);
  dispatchEvent(new Event("renamed"));
}

/** Asks for the name if there is none yet. */
export async function requireUser() {
  if (!name) {
    const why = h("p.muted", {}, "Your work is kept under this name, apart from other people’s.");
    const input = nameInput(NOT_BLANK);
    await ask("Who is working?", [why, field("Name", input)], "Continue", ({ user }) => rename(user));
  }
  if (!name) throw new DOMException("No name was given", "AbortError");
  return name;
}
