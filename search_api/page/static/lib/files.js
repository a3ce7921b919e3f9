// Files into and out of the browser.

import { action } from "./controls.js";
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

/** Takes the files that are dropped or pasted anywhere on the page, until `signal` aborts. */
export function receiveFiles(hint, signal, handler) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const isFree = () => !document.querySelector("dialog[open]");
  const hide = () => delete document.body.dataset.drop;
  const take = (event, { files }) => {
    hide();
    if (!files.length) return;
    event.preventDefault();
    if (isFree()) action(() => handler([...files]))();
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
export async function download(response, name = response.headers.get("Content-Disposition").split("=")[1]) {
  const address = URL.createObjectURL(await response.blob());
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
