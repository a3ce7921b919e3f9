// Filling the collection.

import { follow, formOf, post } from "../lib/api.js";
import { button, empty } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import { pickFiles } from "../lib/files.js";
import { count } from "../lib/format.js";
import { notify } from "../lib/notices.js";
import { refreshStatus } from "../lib/status.js";

const BATCH_BYTES = 90 << 20;
const BATCH_FILES = 200;

/** As few uploads as the server's limits allow, since each ends in an update of the index. */
function batches(files) {
  const all = [];
  for (const file of files) {
    const last = all.at(-1);
    if (last && last.length < BATCH_FILES && last.reduce((sum, each) => sum + each.size, file.size) < BATCH_BYTES) last.push(file);
    else all.push([file]);
  }
  return all;
}

export async function addFiles(files) {
  if (!files.length) return;
  const forms = batches(files).map((batch) => {
    try {
      return formOf(batch.map((file) => ["file", file]));
    } catch (error) {
      throw new Error(`${batch[0].name}: ${error.message} Add its folder with “resight index”.`);
    }
  });
  const problems = [];
  notify(`Adding ${count(files.length, "file")}…`);
  for (const form of forms) {
    problems.push(...(await follow((await post("/files", form)).job, { onProgress: () => refreshStatus().catch(() => {}) })).problems);
  }
  await refreshStatus();
  if (problems.length) notify(`${count(problems.length, "file")} skipped. ${problems[0].path}: ${problems[0].cause}`, "alert");
  else notify(`Added ${count(files.length, "file")}.`);
}

export const addButton = () => button("Add files", async () => addFiles(await pickFiles()), { symbol: "upload", class: "primary" });

export function emptyCollection() {
  return empty(
    "grid",
    "The collection is empty",
    h("p", {}, "Drop photographs or video here, and they become searchable."),
    addButton(),
    h("p", {}, "To index whole folders where they lie, run this on the server:"),
    h("code", {}, "resight index FOLDER -c COLLECTION"),
  );
}
