// Files into and out of the browser.

import { action } from "./controls.js";
import { report } from "./dialogs.js";
import { h } from "./dom.js";

export const IMAGES = "image/*,.heic,.heif,.avif,.tif,.tiff";

/** Gives no files if the user cancels. */
export function pickFiles(accept) {
  return new Promise((resolve) => {
    const done = () => resolve([...input.files]);
    const input = h("input", { type: "file", multiple: true, accept, onchange: done, oncancel: done });
    input.click();
  });
}

/** The files at or below a dropped entry, each with its `folder`. One that cannot be read has an `error` instead. */
async function filesBelow(entry, folder) {
  const promised = (call) => new Promise((resolve, reject) => call(resolve, reject));
  try {
    if (entry.isFile) return [Object.assign(await promised(entry.file.bind(entry)), { folder })];
    const [reader, files] = [entry.createReader(), []];
    for (let entries; (entries = await promised(reader.readEntries.bind(reader))).length; ) {
      const shown = entries.filter(({ name }) => !name.startsWith("."));
      for (const below of shown) files.push(await filesBelow(below, `${folder}${entry.name}/`));
    }
    return files.flat();
  } catch (error) {
    return [{ name: entry.name, folder, error }];
  }
}

/** A transfer is emptied when its event ends, so all is taken out of it before the first wait. */
async function filesOf(transfer) {
  const items = [...transfer.items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  return (await Promise.all(items.map(([entry, file]) => (entry?.isDirectory ? filesBelow(entry, "") : file)))).flat();
}

/** Takes the files and folders that are dropped or pasted anywhere on the page, until `signal` aborts. */
export function receiveFiles(hint, signal, handler) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const isFree = () => !document.querySelector("dialog[open]");
  const hide = () => delete document.body.dataset.drop;
  const take = (event, transfer) => {
    hide();
    if (!transfer.files.length) return;
    event.preventDefault();
    if (isFree()) action(async () => handler(await filesOf(transfer)))();
  };
  const hover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    if (isFree()) document.body.dataset.drop = hint;
  };
  addEventListener("dragover", hover, { signal });
  addEventListener("dragleave", (event) => event.relatedTarget || hide(), { signal });
  addEventListener("drop", (event) => take(event, event.dataTransfer), { signal });
  addEventListener("paste", (event) => take(event, event.clipboardData), { signal });
}

/** Under the name that the server gave it, unless there is another. */
export async function download(response, name = response.headers.get("Content-Disposition").match(/filename="?([^";]+)/)[1]) {
  const address = URL.createObjectURL(await response.blob());
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
  const notes = JSON.parse(response.headers.get("X-Notes")) ?? [];
  if (notes.length) report("The file is not complete", notes);
}
