import { button, iconButton } from "./controls.js";
import { fill, h } from "./dom.js";

let opened = 0;

/** A modal dialog. `closed` gives what was passed to `close`, or undefined; `signal` aborts at the same moment. */
export class Modal {
  #result;

  constructor(title, size = "small") {
    const life = new AbortController();
    this.signal = life.signal;
    this.title = h("h2", { id: `dialog-${++opened}` }, title);
    this.tools = h("div.row");
    this.body = h("div.content");
    this.footer = h("div.foot");
    const head = h("div.head", {}, this.title, this.tools, iconButton("Close", "cross", () => this.close()));
    this.element = h(`dialog.${size}`, { "aria-labelledby": this.title.id }, head, this.body, this.footer);
    this.closed = new Promise((resolve) => {
      this.element.addEventListener("close", () => {
        life.abort();
        this.element.remove();
        resolve(this.#result);
      });
    });
  }

  show(body, footer = []) {
    fill(this.body, body);
    fill(this.footer, footer);
    document.body.append(this.element);
    this.element.showModal();
    return this.closed;
  }

  close(result) {
    this.#result = result;
    this.element.close();
  }
}

/** Gives what `submit` makes of the fields. If it fails, the form stays open with the cause and all that was typed. */
export function ask(title, fields, verb, submit, size = "small") {
  const modal = new Modal(title, size);
  const cause = h("p.problem", { role: "alert" });
  const form = h("form.stack", { id: `${modal.title.id}-form` }, fields, cause);
  const confirm = button(verb, null, { type: "submit", form: form.id, class: "primary" });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    try {
      modal.close((await submit(Object.fromEntries(new FormData(form)))) ?? true);
    } catch (error) {
      cause.textContent = error.name === "AbortError" ? "" : error.message;
    }
    confirm.ariaBusy = null;
  });
  const closed = modal.show(form, [button("Cancel", () => modal.close()), confirm]);
  form.querySelector("input:not([readonly]), textarea, select")?.focus();
  return closed;
}

/** For what is too long or too important for a notice: it stays until it is read. */
export function report(title, lines) {
  const modal = new Modal(title, "medium");
  return modal.show(h("ul.stack", {}, lines.map((line) => h("li", {}, line))), button("OK", () => modal.close(), { class: "primary" }));
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
}
