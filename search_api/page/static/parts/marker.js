import { button, switcher } from "../lib/controls.js";
import { Modal } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { Cutter } from "./cutter.js";
import { Stage } from "./stage.js";

const HINTS = {
  box: "Drag a box around the object, or search with the whole image.",
  clicks: "Left click on the object, right click on the background. Click a point again to remove it.",
};

/** Lets the user mark the object in {image, width, height}. Gives an example, or undefined. */
export function markExample({ image, width, height, box = null, mask = null }) {
  const modal = new Modal("Mark the object", "large");
  const stage = new Stage({ image, width, height });
  const cutter = new Cutter(stage, modal.signal);
  const [hint, controls] = [h("p.muted"), h("div.row.grow")];
  let tool;

  function setBox(drawn) {
    [box, mask] = [drawn, null];
    stage.showBox(box);
  }

  function choose(chosen) {
    hint.textContent = HINTS[(tool = chosen)];
    fill(controls, tool === "clicks" ? cutter.controls : button("Clear", () => setBox(null), { symbol: "cross" }));
    if (tool === "clicks") return cutter.start();
    fill(stage.layer);
    stage.use({ onBox: setBox });
    stage.showBox(box);
  }

  async function finish() {
    if (tool === "clicks" && !cutter.hasObject) throw new Error("Click on the object first.");
    modal.close({ image, width, height, ...(tool === "clicks" ? await cutter.keep() : { box, mask }) });
  }

  fill(modal.tools, switcher("Tool", [["box", "Box", "box"], ["clicks", "Clicks", "pointer"]], "box", choose));
  choose("box");
  return modal.show([stage.element, hint], [controls, button("Search", finish, { symbol: "search", class: "primary" })]);
}
