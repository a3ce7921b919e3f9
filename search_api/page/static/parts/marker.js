import { button, switcher } from "../lib/controls.js";
import { Modal } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { Cutter } from "./cutter.js";
import { Stage } from "./stage.js";

const HINTS = {
  box: "Drag a box around the object, or search with the whole image.",
  clicks: "Click on the object. For the background, right click, or choose Background. Click a point again to remove it.",
};

/** Lets the user mark the object in {image, width, height}, or in an example again. Gives {example, isNew}, or undefined.
 *
 * With `offersNew` the user says by `isNew` whether it starts a search of its own, or joins the one in hand.
 */
export function markExample({ image, width, height, box = null, mask = null, clicks = [] }, { offersNew = false } = {}) {
  const modal = new Modal("Mark the object", "large");
  const stage = new Stage({ image, width, height });
  const cutter = new Cutter(stage, modal.signal, { clicks });
  const [hint, controls] = [h("p.muted"), h("div.row.grow.tools")];
  let tool = clicks.length ? "clicks" : "box";

  function setBox(drawn) {
    [box, mask, clicks] = [drawn, null, []];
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

  async function finish(isNew) {
    if (tool === "clicks" && !cutter.hasObject) throw new Error("Click on the object first.");
    const marked = tool === "clicks" ? await cutter.keep() : { box, mask, clicks };
    modal.close({ example: { image, width, height, ...marked }, isNew });
  }

  fill(modal.tools, switcher("Tool", [["box", "Box", "box"], ["clicks", "Clicks", "pointer"]], tool, choose));
  choose(tool);
  const anew = offersNew && button("New search with it", () => finish(true), { symbol: "plus", title: "For another object" });
  const search = button("Search", () => finish(false), { symbol: "search", class: "primary", title: offersNew && "Together with what the search has" });
  return modal.show([stage.element, hint], [controls, anew, search]);
}
