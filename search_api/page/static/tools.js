// The right end of the top bar: what the server is doing, who is working, and help.

import { remove } from "./lib/api.js";
import { button, iconButton, progress } from "./lib/controls.js";
import { Modal } from "./lib/dialogs.js";
import { fill, h } from "./lib/dom.js";
import { count } from "./lib/format.js";
import { session } from "./lib/session.js";
import { pollStatus, watchStatus } from "./lib/status.js";
import { userField } from "./lib/user.js";

const KEYS = {
  "On a hit": [
    ["← → ↑ ↓", "Go to another hit"],
    ["Enter", "Open it"],
    ["R", "Relevant, and go on"],
    ["N", "Not relevant, and go on"],
    ["E", "Use it as an example"],
    ["S", "Save it in the topic"],
    ["F", "Refine by the judgements"],
    ["Space", "Pause or play its video"],
  ],
  "On an image that is being marked": [
    ["← → ↑ ↓", "Move the cross; finely with Shift"],
    ["Enter", "Click, or set a corner of the box"],
    ["Shift Enter", "Click on the background"],
    ["Ctrl Z", "Undo a click"],
  ],
};

function showKeys() {
  const list = (keys) => keys.map(([key, effect]) => [h("dt", {}, key.split(" ").map((cap) => h("kbd", {}, cap))), h("dd", {}, effect)]);
  const groups = Object.entries(KEYS).map(([where, keys]) => [h("h3", {}, where), h("dl.keys", {}, list(keys))]);
  new Modal("Keyboard").show(h("div.stack", {}, groups));
}

async function signOut() {
  await remove("/session");
  dispatchEvent(new Event("signedout"));
}

export function showTools(root, signal) {
  const activity = h("div.row");
  const offline = h("span.badge.bad", { hidden: true, role: "status" }, "Server unreachable");
  watchStatus(signal, ({ indexing, skipped }) => {
    const link = (content) => h("a.plain", { href: "#/collection" }, content);
    const skips = skipped.length && link(h("span.badge.warning", {}, `${count(skipped.length, "file")} skipped`));
    fill(activity, indexing.length ? link(progress(indexing[0])) : skips);
  });
  pollStatus(signal, (reachable) => (offline.hidden = reachable));
  fill(
    root,
    offline,
    activity,
    session.role === "read" && h("span.badge", {}, "Read only"),
    userField,
    iconButton("Keyboard", "keys", showKeys),
    session.tokens && button("Sign out", signOut, { class: "quiet" }),
  );
}
