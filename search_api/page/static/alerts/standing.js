// Making a topic standing, and ending that.

import { put, remove, withQuery } from "../lib/api.js";
import { field, iconButton, select } from "../lib/controls.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { requireUser } from "../lib/user.js";

const LIKELY = 0.5;
const CONFIDENCES = [0.3, LIKELY, 0.7, 0.9];

function askTerms({ id, name, standing }) {
  const least = standing?.min_confidence ?? LIKELY;
  const levels = [...new Set([...CONFIDENCES, least])].sort().map((value) => [value, `At least ${percent(value)} sure`]);
  const fields = [
    h("p", {}, `Each file that is added from now on is checked for ${name}, and its appearances go to the inbox under Alerts.`),
    field("Raise an alert for what is", select(standing ? [...levels, ["", "Nothing: stop checking"]] : levels, least, { name: "least" })),
    h("label.row", {}, h("input", { type: "checkbox", name: "thorough", checked: standing?.thorough }), "Follow long appearances frame by frame too, which is slow"),
  ];
  return ask("Standing topic", fields, standing ? "Save" : "Start", async (values) => {
    const [address, user] = [`/topics/${id}/standing`, await requireUser()];
    return values.least ? put(address, { user, min_confidence: Number(values.least), thorough: Boolean(values.thorough) }) : remove(withQuery(address, { user }));
  });
}

export function standingButton(topic, onChange) {
  return iconButton(`Alerts for ${topic.name}`, "bell", async () => (await askTerms(topic)) && onChange(), { "aria-pressed": Boolean(topic.standing) });
}
