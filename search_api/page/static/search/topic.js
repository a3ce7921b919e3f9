// The topic in hand: choosing it, its description and timer, and its saved hits.

import { button, iconButton, select } from "../lib/controls.js";
import { fill, h, refill } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { mayWrite } from "../lib/session.js";
import { userName } from "../lib/user.js";
import { thumbnail } from "../parts/pictures.js";
import { editForm, topicForm } from "../topics/form.js";
import { searchAddress } from "./query.js";
import { openViewer } from "./viewer.js";

const TICK = 250; // milliseconds

function timer(desk) {
  const own = () => (Object.hasOwn(desk.topic.timers, userName()) ? desk.topic.timers[userName()] : { elapsed: 0, running: false });
  const time = (action) => desk.time(action).then(tick);
  const [face, words] = [h("b.clock", { role: "timer" }), h("span.muted.grow")];
  const toggle = button("", () => time(own().running ? "pause" : "start"));

  function tick() {
    const { elapsed, running } = own();
    const left = 60 * desk.topic.minutes - elapsed - (running ? (performance.now() - desk.topic.received) / 1000 : 0);
    [face.textContent, words.textContent] = [clock(Math.abs(Math.ceil(left))), left < 0 ? "over" : "left"];
    face.classList.toggle("problem", left < 0);
    const label = running ? "Pause" : elapsed ? "Resume" : "Start";
    if (toggle.textContent !== label) fill(toggle, icon(running ? "pause" : "play"), label);
  }

  const ticking = setInterval(tick, TICK);
  desk.signal.addEventListener("abort", () => clearInterval(ticking));
  tick();
  return h("div.row.timer", { role: "group", "aria-label": "Timer" }, face, words, toggle, iconButton("Reset the timer", "undo", () => time("reset")));
}

export function topicPanel(desk, topics) {
  const onchange = (event) => (location.hash = searchAddress({ topic: event.target.value, mode: desk.query.mode, top: desk.query.top }));
  const choices = [["", "No topic"], ...topics.map(({ id, name }) => [id, name])];
  const chooser = select(choices, desk.query.topic, { "aria-label": "Topic", class: "grow", onchange });
  const anew = iconButton("New search", "plus", () => (location.hash = searchAddress({})));
  if (!desk.topic) {
    const keep = button("Keep as topic", () => topicForm((about) => desk.keepAsTopic(about), { text: desk.text }), { symbol: "bookmark" });
    return h("section.stack", {}, h("div.row", {}, chooser, anew), mayWrite() && keep);
  }
  const about = h("div.about");
  async function editTopic() {
    const { text } = desk;
    await editForm(desk.topic, (change) => desk.describe(change));
    if (desk.text !== text) desk.unrefine();
  }
  const edit = mayWrite() && iconButton("Edit the topic", "pencil", editTopic);
  desk.watch(["topic"], () => {
    const { name, category, description } = desk.topic;
    chooser.querySelector(`[value="${desk.topic.id}"]`)?.replaceChildren(name);
    fill(about, category && h("span.badge", {}, category), description && h("p", {}, description));
  });
  return h("section.stack", {}, h("div.row.tight", {}, chooser, edit, anew), about, mayWrite() && timer(desk));
}

export function savedPanel(desk) {
  const [list, tally] = [h("ul.tiles"), h("span.badge")];
  const hint = h("p.muted.small", {}, "Hits that anyone saves in this topic appear here.");
  let drawn;
  desk.watch(["marks"], () => {
    const saved = desk.topic.kept.filter((kept) => kept.saved);
    if (drawn === (drawn = saved.map(({ hit }) => hit.frame).join())) return;
    const present = saved.filter(({ indexed }) => indexed).map(({ hit }) => hit);
    const tile = ({ hit, indexed }) => {
      const onclick = () => openViewer(desk, { hits: present }, present.indexOf(hit));
      const open = indexed
        ? h("button.tile", { onclick, "aria-label": `Open saved ${hit.path}`, title: hit.path }, thumbnail(hit))
        : h("span.tile.frame.missing", { title: `${hit.path} has left the collection` });
      return h("li", {}, open, mayWrite() && iconButton(`Unsave ${hit.path}`, "cross", () => desk.save(hit)));
    };
    refill(list, saved.map(tile));
    [tally.textContent, hint.hidden] = [saved.length, saved.length > 0];
  });
  return h("details", { open: true }, h("summary", {}, "Saved", tally), list, hint);
}
