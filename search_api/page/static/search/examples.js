// The examples of a search, and the ways to get one.

import { chooseFrame } from "../collection/browser.js";
import { uploadImage } from "../lib/api.js";
import { action, button, iconButton } from "../lib/controls.js";
import { h, refill } from "../lib/dom.js";
import { IMAGES, pickFiles } from "../lib/files.js";
import { markExample } from "../parts/marker.js";
import { cutout } from "../parts/pictures.js";

/** Lets the user mark the object, and searches. Says whether they went through with it. */
export async function addMarked(desk, picture, replaced = []) {
  const example = picture && (await markExample(picture));
  if (example) await desk.changeExamples([example], replaced);
  return Boolean(example);
}

export async function addUploads(desk, files) {
  for (const file of files) {
    const picture = await uploadImage(file).catch((error) => {
      throw new Error(`${file.name}: ${error.message}`);
    });
    if (!(await addMarked(desk, picture))) break;
  }
}

export function exampleButtons(desk, [upload, browse], kind) {
  return [
    button(upload, async () => addUploads(desk, await pickFiles(IMAGES)), { symbol: "upload", class: kind }),
    button(browse, async () => addMarked(desk, await chooseFrame()), { symbol: "grid" }),
  ];
}

export function examplesPanel(desk) {
  const [list, tally] = [h("ul.tiles"), h("span.badge")];
  const tile = (example, place) => {
    const onclick = action(() => addMarked(desk, example, [example]));
    const edit = h("button.tile", { onclick, "aria-label": `Mark example ${place + 1} again`, title: "Mark again" }, cutout(example));
    return h("li", {}, edit, iconButton(`Remove example ${place + 1}`, "cross", () => desk.changeExamples([], [example])));
  };
  let drawn;
  desk.watch(["examples"], () => {
    if (drawn === (drawn = JSON.stringify(desk.examples))) return;
    refill(list, desk.examples.map(tile));
    tally.textContent = desk.examples.length;
  });
  const buttons = h("div.pair", {}, exampleButtons(desk, ["Upload", "Browse"]));
  return h("details", { open: true }, h("summary", {}, "Examples", tally), h("div.stack", {}, list, buttons));
}
