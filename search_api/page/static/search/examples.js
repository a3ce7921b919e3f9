// The words and examples of a search, and the ways to get an example.

import { chooseFrame } from "../collection/browser.js";
import { uploadImage } from "../lib/api.js";
import { action, button, iconButton } from "../lib/controls.js";
import { fill, h, refill } from "../lib/dom.js";
import { IMAGES, pickFiles } from "../lib/files.js";
import { markExample } from "../parts/marker.js";
import { cutout } from "../parts/pictures.js";
import { searchAddress } from "./query.js";

/** Lets the user mark the object, and searches. Says whether they went through with it. */
export async function addMarked(desk, picture, replaced = []) {
  const mayJoin = desk.mayChange && (desk.canSearch || desk.topic);
  const marked = picture && (await markExample(picture, { offersNew: mayJoin && !replaced.length }));
  if (!marked) return false;
  if (desk.mayChange && !marked.isNew) await desk.addMarked(marked.example, replaced);
  else location.hash = searchAddress({ examples: [marked.example] });
  return true;
}

export async function addUploads(desk, files) {
  for (const file of files) {
    if (!(await addMarked(desk, await uploadImage(file))) || desk.signal.aborted) break;
  }
}

export function exampleButtons(desk, [upload, browse], kind) {
  return [
    button(upload, async () => addUploads(desk, await pickFiles(IMAGES)), { symbol: "upload", class: kind }),
    button(browse, async () => addMarked(desk, await chooseFrame()), { symbol: "grid" }),
  ];
}

/** Enter searches. In a topic the words are shared, like its examples. */
function wordsForm(desk) {
  const words = h("input.grow", { type: "search", maxlength: 1000, placeholder: "Describe it in words", "aria-label": "Words", readonly: !desk.mayChange });
  const search = action(() => words.value.trim() !== desk.text && desk.changeText(words.value.trim()));
  words.addEventListener("input", () => words.value || search());
  let shown;
  desk.watch(["examples"], () => {
    if (shown !== desk.text) words.value = shown = desk.text;
  });
  const submit = desk.mayChange && iconButton("Search by these words", "search", null, { type: "submit", class: "square" });
  return h("form.row", { role: "search", onsubmit: (event) => (event.preventDefault(), search()) }, words, submit);
}

function exampleTile(desk, example, place) {
  const remove = desk.mayChange && iconButton(`Remove example ${place + 1}`, "cross", () => desk.removeExample(example));
  if (example.missing) return h("li", {}, h("span.tile.frame.missing"), remove);
  if (!desk.mayChange) return h("li", {}, h("span.tile", {}, cutout(example)));
  const onclick = action(() => addMarked(desk, example, [example]));
  const edit = h("button.tile", { onclick, "aria-label": `Mark example ${place + 1} again`, title: "Mark again" }, cutout(example));
  return h("li", {}, edit, remove);
}

export function examplesPanel(desk) {
  const [list, tally, losses] = [h("ul.tiles"), h("span.badge"), h("div.stack")];
  const loss = ({ missing }, place) => missing && h("p.problem.small", {}, `Example ${place + 1} is left out: ${missing}.`);
  let drawn;
  desk.watch(["examples"], () => {
    if (drawn === (drawn = JSON.stringify(desk.examples))) return;
    refill(list, desk.examples.map((example, place) => exampleTile(desk, example, place)));
    fill(losses, desk.examples.map(loss));
    tally.textContent = desk.examples.length;
  });
  const buttons = desk.mayChange && h("div.pair", {}, exampleButtons(desk, ["Upload", "Browse"]));
  return h("details", { open: true }, h("summary", {}, "Words and examples", tally), h("div.stack", {}, wordsForm(desk), list, losses, buttons));
}
