// The page's buttons, fields and standing messages.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { complain } from "./notices.js";

/** A handler whose failure is shown to the user. While it runs, its button is marked busy and does not fire again. */
export function action(handler) {
  return async (event) => {
    const control = event?.currentTarget instanceof Element ? event.currentTarget : null;
    if (control?.ariaBusy) return;
    try {
      const running = handler(event);
      if (control && running instanceof Promise) control.ariaBusy = "true";
      await running;
    } catch (error) {
      complain(error);
    } finally {
      if (control) control.ariaBusy = null;
    }
  };
}

export function button(label, handler, { symbol, ...properties } = {}) {
  return h("button.button", { type: "button", onclick: handler && action(handler), ...properties }, symbol && icon(symbol), label);
}

export function iconButton(label, symbol, handler, properties = {}) {
  return button("", handler, { symbol, class: "quiet square", "aria-label": label, title: label, ...properties });
}

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

/** For a text field that spaces alone do not fill. */
export const NOT_BLANK = { required: true, pattern: ".*\\S.*", title: "More than spaces" };

/** `choices` are [value, label] pairs. */
export function select(choices, chosen, properties = {}) {
  return h("select", properties, choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

/** A row of buttons of which one is pressed. `choices` are [value, label, symbol]. */
export function switcher(label, choices, chosen, onChoice) {
  const buttons = choices.map(([value, text, symbol]) => {
    const choose = () => {
      buttons.forEach((each, place) => (each.ariaPressed = choices[place][0] === value));
      onChoice(value);
    };
    return button(text, choose, { symbol, "aria-pressed": value === chosen });
  });
  return h("div.switcher", { role: "group", "aria-label": label }, buttons);
}

export function empty(symbol, title, ...rest) {
  return h("div.empty", {}, h("div.emblem", {}, icon(symbol)), h("h2", {}, title), rest);
}

export function failure(error, retry) {
  return empty("alert", "That did not work", h("p", { role: "alert" }, error.message), retry && button("Try again", retry));
}

export const waiting = (text) => h("div.empty", { role: "status" }, h("div.spinner"), h("p", {}, text));

/** Of a job, or of a writer that is indexing. */
export function progress({ step, title, done, total }) {
  const label = step || title || "Waiting";
  const bar = h("progress", { "aria-label": label, max: total || null, value: total ? done : null });
  return h("div.progress", {}, h("span", {}, label), bar, total > 0 && h("span.muted", {}, `${Math.floor((100 * done) / total)} %`));
}

export function heading(title, subtitle, ...tools) {
  return h("div.heading", {}, h("div", {}, h("h1", {}, title), h("p.muted", {}, subtitle)), h("div.row", {}, tools));
}
