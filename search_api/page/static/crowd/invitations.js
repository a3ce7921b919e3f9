// Links that let someone without a token work on one task list or game.

import { post, remove, withQuery } from "../lib/api.js";
import { action, button, field } from "../lib/controls.js";
import { report } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { notify } from "../lib/notices.js";
import { requireUser } from "../lib/user.js";

const ROUTES = { cut: "task-lists", seek: "games" }; // by view

const linkField = (label, link) => field(label, h("input", { readonly: true, value: link, onfocus: ({ target }) => target.select() }));

/** Gives the link. It stays the same until it is revoked. */
export async function invite(view, id) {
  const { invitation } = await post(`/${ROUTES[view]}/${id}/invitation`, { user: await requireUser() });
  return new URL(withQuery(`#/${view}/${id}`, { invitation }), location.href).href;
}

export async function revoke(view, id) {
  await remove(withQuery(`/${ROUTES[view]}/${id}/invitation`, { user: await requireUser() }));
  notify("The link is revoked.");
}

/** A page that is served without TLS has no clipboard, so there the link is shown for copying by hand. */
export async function copyLink(link) {
  try {
    await navigator.clipboard.writeText(link);
    notify("The link is copied.");
  } catch {
    report("Copy the link", [linkField("Link", link)]);
    document.querySelector("dialog[open] input[readonly]").focus();
  }
}

/** The link with its buttons, for a master who waits. */
export function linkPanel(view, id) {
  const panel = h("div.stack");
  const withdraw = () => revoke(view, id).then(() => fill(panel, button("Make a new link", show, { symbol: "link" })));

  async function show() {
    const link = await invite(view, id);
    const buttons = [button("Copy link", () => copyLink(link), { symbol: "link" }), button("Revoke link", withdraw)];
    fill(panel, linkField("Send them this link", link), h("div.pair", {}, buttons));
  }

  action(show)();
  return panel;
}
