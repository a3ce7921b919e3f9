// What can be done with a hit, on its card and in the viewer alike.

import { action, button } from "../lib/controls.js";
import { requireUser, userName } from "../lib/user.js";

const DEEDS = {
  r: { label: "Relevant", symbol: "check", run: (desk, hit) => desk.judge(hit, true), isOn: ({ own }) => own === true, advances: true },
  n: { label: "Not relevant", symbol: "cross", run: (desk, hit) => desk.judge(hit, false), isOn: ({ own }) => own === false, advances: true },
  e: { label: "Use as example", symbol: "target", run: (desk, hit) => desk.useAsExample(hit) },
  s: { label: "Save", symbol: "bookmark", run: (desk, hit) => desk.save(hit), isOn: ({ saved }) => saved },
};

/** The keys of the deeds that this user can do here. */
export const deedKeys = (desk) => (desk.mayChange ? Object.keys(DEEDS).filter((key) => desk.topic || key !== "s") : []);

/** `advance` goes on to the next hit. It waits for any prompt for a name, which would take the focus back. */
export function perform(desk, key, hit, advance) {
  return action(async () => {
    if (desk.topic && !userName()) await requireUser();
    const running = DEEDS[key].run(desk, hit);
    if (DEEDS[key].advances) advance?.();
    await running;
  })();
}

/** The key that was pressed, unless it belongs to a shortcut of the browser or is held down. */
export const plainKey = (event) => (event.ctrlKey || event.metaKey || event.altKey || event.repeat ? "" : event.key.toLowerCase());

/** They have no handlers: whoever holds them listens for clicks on `[data-deed]`. */
export function deedButtons(desk, labelled) {
  return deedKeys(desk).map((key) => {
    const { label, symbol } = DEEDS[key];
    const naming = labelled ? {} : { "aria-label": label, class: "quiet square", tabindex: -1 };
    return button(labelled && label, null, { symbol, "data-deed": key, title: `${label} (${key.toUpperCase()})`, ...naming });
  });
}

export function showMarks(element, marks) {
  for (const control of element.querySelectorAll("[data-deed]")) control.ariaPressed = DEEDS[control.dataset.deed].isOn?.(marks) ?? null;
  element.dataset.verdict = marks.verdict;
  const others = element.querySelector(".others");
  others.title = others.textContent = marks.others.map(([user, relevant]) => `${user} ${relevant ? "✓" : "✗"}`).join(", ");
}
