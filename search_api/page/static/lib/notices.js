// Short messages that come and go.

import { h } from "./dom.js";

const SECONDS = { status: 4, alert: 12 };

export function notify(text, role = "status") {
  const host = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.querySelector("main"); // the rest is inert
  document.querySelector(".notice")?.remove();
  const notice = h("div.notice", { role, onclick: () => notice.remove() }, text);
  host.append(notice);
  setTimeout(() => notice.remove(), 1000 * SECONDS[role]);
}

/** Work that the user has left behind is no failure. */
export function complain(error) {
  if (error.name !== "AbortError") notify(error.message, "alert");
}
