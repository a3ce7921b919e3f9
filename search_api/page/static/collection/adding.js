// Filling the collection.

import { MAX_UPLOAD, follow, formOf, post } from "../lib/api.js";
import { button, empty } from "../lib/controls.js";
import { report } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { pickFiles } from "../lib/files.js";
import { count, number } from "../lib/format.js";
import { notify } from "../lib/notices.js";
import { mayWrite } from "../lib/session.js";
import { refreshStatus } from "../lib/status.js";

const BATCH_BYTES = 90 << 20;
const BATCH_FILES = 200; // each is three parts of a form, and the server limits those

export const READ_ONLY = "Adding files needs a write token.";

const pathOf = (file) => (file.folder ?? "") + file.name;

/** Why a file cannot even be sent, if it cannot. */
async function obstacle(file) {
  if (file.size > MAX_UPLOAD) return `it is past the limit of ${MAX_UPLOAD >> 20} MB for an upload, so add its folder with “resight index”`;
  const isReadable = !file.error && (await file.slice(0, 1).arrayBuffer().then(() => true, () => false));
  return isReadable ? "" : "the browser cannot read it";
}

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

/** Gives how many of the files were added, and the {path, cause} of each problem. */
async function send(files) {
  const parts = files.flatMap((file) => [["file", file], ["folder", file.folder ?? ""], ["modified", file.lastModified]]);
  try {
    const { job } = await post("/files", formOf(parts));
    const { result, problems } = await follow(job, { onProgress: () => refreshStatus().catch(() => {}) });
    return { added: result.added, problems };
  } catch (error) {
    return { added: 0, problems: files.map((file) => ({ path: pathOf(file), cause: error.message })) };
  }
}

/** One bad file holds up no other. */
export async function addFiles(files) {
  if (!mayWrite()) throw new Error(READ_ONLY);
  if (!files.length) throw new Error("That folder holds no files.");
  notify(`Adding ${count(files.length, "file")}…`);
  const causes = await Promise.all(files.map(obstacle));
  const problems = files.map((file, place) => ({ path: pathOf(file), cause: causes[place] })).filter(({ cause }) => cause);
  let added = 0;
  for (const batch of batches(files.filter((_, place) => !causes[place]))) {
    const outcome = await send(batch);
    added += outcome.added;
    problems.push(...outcome.problems);
  }
  await refreshStatus().catch(() => {}); // the top bar says when the server is unreachable
  if (!problems.length) return notify(`Added ${count(added, "file")}.`);
  document.querySelector(".notice")?.remove();
  report(`Added ${number(added)} of ${count(files.length, "file")}`, problems.map(({ path, cause }) => [h("b", {}, path), `: ${cause}`]));
}

async function addChosen() {
  const files = await pickFiles();
  if (files.length) await addFiles(files);
}

export const addButton = () => mayWrite() && button("Add files", addChosen, { symbol: "upload", class: "primary" });

export function emptyCollection() {
  return empty(
    "grid",
    "The collection is empty",
    mayWrite() && h("p", {}, "Drop photographs, video or a folder here, and they become searchable."),
    addButton(),
    h("p", {}, "To index whole folders where they lie, run this on the server:"),
    h("code", {}, "resight index FOLDER -c COLLECTION"),
  );
}
