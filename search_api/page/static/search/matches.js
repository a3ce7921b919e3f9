// Why a hit was found: the example beside it, with a line for each pair of matching keypoints.

import { pictureUrl, post, thumbnailUrl, whyRefused } from "../lib/api.js";
import { button } from "../lib/controls.js";
import { fill, h, svg } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { exampleBody } from "./query.js";

// In the drawing's own units: its size, and where the example and the hit lie. On a phone one is above the other.
const WIDE = { size: [1500, 800], exampleArea: [20, 20, 440, 760], hitArea: [500, 20, 980, 760] };
const TALL = { size: [600, 800], exampleArea: [10, 10, 580, 250], hitArea: [10, 280, 580, 510] };
const MAX_LINES = 80; // more would hide both pictures
const MAX_TRIED = 6; // examples, in looking for one that geometry confirms
const SETTLE = 120; // milliseconds on a hit before its matches are asked for, so that skimming costs the server nothing

/** Shows the `part` of an image in an `area` of the drawing. `at` takes a pixel of the image there. */
function placed(picture, addresses, part, area) {
  const scale = Math.min(area[2] / part[2], area[3] / part[3]);
  const [width, height] = [part[2] * scale, part[3] * scale];
  const [x, y] = [area[0] + (area[2] - width) / 2, area[1] + (area[3] - height) / 2];
  const images = addresses.map((href) => svg("image", { href, width: picture.width, height: picture.height, preserveAspectRatio: "none" }));
  const at = ([across, down]) => [x + (across - part[0]) * scale, y + (down - part[1]) * scale];
  return { element: svg("svg", { x, y, width, height, viewBox: part.join(" ") }, images), at, scale };
}

function drawing(example, hit, matches) {
  const { size: [across, down], exampleArea, hitArea } = innerWidth < innerHeight ? TALL : WIDE;
  const whole = ({ width, height }) => [0, 0, width, height];
  const right = placed(hit, [thumbnailUrl(hit.frame), pictureUrl(hit.frame)], whole(hit), example ? hitArea : [20, 20, across - 40, down - 40]);
  const left = example && placed(example, [pictureUrl(example.image)], example.box ?? whole(example), exampleArea);
  const [x, y] = right.at(hit.box ?? [0, 0]);
  const box = hit.box && svg("rect", { x, y, width: hit.box[2] * right.scale, height: hit.box[3] * right.scale, class: hit.verified ? "verified" : null });
  const stride = Math.ceil(matches.length / MAX_LINES);
  const lines = matches.filter((_, place) => place % stride === 0).map((match) => {
    const [[x1, y1], [x2, y2]] = [left.at(match.example), right.at(match.frame)];
    const ends = [svg("circle", { cx: x1, cy: y1, r: 3.5 }), svg("circle", { cx: x2, cy: y2, r: 3.5 })];
    return svg("g.match", { style: { color: `hsl(${(y1 * 0.7) % 360} 95% 62%)` } }, svg("line", { x1, y1, x2, y2 }), ends);
  });
  const label = `${hit.path}${example ? ", beside the example" : ""}`;
  return svg("svg", { viewBox: `0 0 ${across} ${down}`, role: "img", "aria-label": label }, left?.element, right.element, box, lines);
}

function verdict({ matches, verified }) {
  if (!matches.length) return "No keypoints match, so this hit rests on overall appearance.";
  return `${count(matches.length, "matching keypoint")}${verified ? ", confirmed by geometry." : ": too few for geometry to confirm."}`;
}

export function matchesPanel(examples, hit, signal) {
  const [canvas, words, choices] = [h("div.matches"), h("p.muted.grow", { role: "status" }), h("div.row.wrap.tight")];
  const note = h("p.problem", { role: "status" });
  const answers = new Map();
  let chosen = examples[0];

  async function matchesOf(example) {
    if (!answers.has(example)) answers.set(example, await post("/matches", { example: exampleBody(example), frame: hit.frame }, { signal }));
    return answers.get(example);
  }

  async function explainThumbnail({ target }) {
    target.remove();
    const cause = await whyRefused(pictureUrl(hit.frame));
    note.textContent = cause && `Only the thumbnail can be shown: ${cause}`;
  }

  function draw() {
    fill(canvas, drawing(chosen, hit, answers.get(chosen)?.matches ?? []));
    canvas.querySelector(`[href="${pictureUrl(hit.frame)}"]`).addEventListener("error", explainThumbnail);
    if (chosen) words.textContent = answers.has(chosen) ? verdict(answers.get(chosen)) : "Matching keypoints…";
    [...choices.children].forEach((choice, place) => (choice.ariaPressed = examples[place] === chosen));
  }

  async function chooseBest() {
    for (const example of examples.slice(0, MAX_TRIED)) {
      const { matches, verified } = await matchesOf(example);
      if (verified || matches.length > answers.get(chosen).matches.length) chosen = example;
      if (verified) break;
    }
    draw();
  }

  const choose = (example) => matchesOf((chosen = example)).then(draw);
  if (examples.length > 1) fill(choices, examples.map((example, place) => button(`Example ${place + 1}`, () => choose(example), { class: "quiet" })));
  const lines = h("input", { type: "checkbox", checked: true, onchange: () => canvas.classList.toggle("bare", !lines.checked) });
  draw();
  setTimeout(() => signal.aborted || chooseBest().catch((error) => (words.textContent = error.message)), SETTLE);
  const legend = chosen && h("div.row.wrap", {}, words, choices, h("label.row", {}, lines, "Show matches"));
  return h("div.player", {}, canvas, legend, note);
}
