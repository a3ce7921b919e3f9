// Elements from plain values. Strings only ever become text nodes or attribute values, never markup.

function dress(element, classes, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (value == null || (value === false && !name.startsWith("aria-"))) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") style(element, value);
    else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  return fill(element, children);
}

/** `h("p.muted", {title}, "text")`. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return dress(document.createElement(tag), classes, properties, children);
}

export function svg(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, properties, children);
}

/** Replaces the children. Lists are flattened, and what is falsy is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** `fill`, for a part that is redrawn under the keyboard: focus returns to the control of the same name. */
export function refill(element, ...children) {
  const name = (control) => control.getAttribute("aria-label") ?? control.name;
  const controls = () => [...element.querySelectorAll("button, select, input, summary, a")];
  const [focused, before] = [document.activeElement, controls()];
  fill(element, children);
  if (!before.includes(focused)) return;
  const after = controls();
  (after.find((control) => name(control) && name(control) === name(focused)) ?? after[before.indexOf(focused)])?.focus();
}

export function style(element, values) {
  for (const [name, value] of Object.entries(values)) element.style.setProperty(name, value);
}
