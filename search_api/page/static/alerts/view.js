// The inbox: what the standing topics have found in new files, the newest first.

import { facts, present, still } from "../appearances/view.js";
import { get, post, withQuery } from "../lib/api.js";
import { action, button, empty, heading, select, switcher } from "../lib/controls.js";
import { Modal } from "../lib/dialogs.js";
import { fill, h, refill } from "../lib/dom.js";
import { count, fileName, joined } from "../lib/format.js";
import { complain } from "../lib/notices.js";
import { mayWrite } from "../lib/session.js";
import { thumbnail } from "../parts/pictures.js";
import { noteTally, unreadText, watchTally } from "./tally.js";

const PAGE = 50;

const when = (moment) => new Date(moment).toLocaleString("en", { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });
const fields = ({ metadata }) => Object.entries(metadata).map(([name, value]) => h("span.badge", {}, `${name}: ${[value].flat().join(", ")}`));

/** Where the original is offline, the stored keyframe stands in for the best moment. */
function picture(alert) {
  if (!alert.thumbnail) return h("span.frame.missing");
  const sharp = still(alert);
  sharp.querySelector("img").addEventListener("error", () => sharp.replaceWith(thumbnail({ ...alert, box: null }, alert.thumbnail)));
  return sharp;
}

function blindWarning(standing) {
  const blind = standing.filter(({ examples }) => examples.every(({ missing }) => missing)).map(({ name }) => name);
  return blind.length > 0 && h("p.problem", { role: "alert" }, `No example of ${blind.join(", ")} can be read. Add one under Topics, or new files will go unchecked.`);
}

export async function alertsView(root, { signal }) {
  const { topics } = await get("/topics", { signal });
  const standing = topics.filter((topic) => topic.standing);
  const [list, foot, summary] = [h("ol.alerts.panel", { "aria-label": "Alerts" }), h("div.more"), h("span")];
  const filter = { topic: "", unread: false };
  let alerts = []; // each with its `row`
  let [newest, hasOlder, loading] = [0, false, Promise.resolve()];

  /** One after the other, so that an answer never meets a list that another has changed. */
  const inTurn = (work) => (loading = loading.then(work).catch(complain));

  function showRead(alert, read) {
    alert.read = read;
    alert.row.classList.toggle("unread", !read);
    const toggle = button(read ? "Mark unread" : "Mark read", () => mark(alert, !read), { class: "quiet" });
    refill(alert.row.lastChild, mayWrite() ? toggle : !read && h("span.unseen", {}, "Unread"));
  }

  async function mark(alert, read) {
    noteTally(await post("/alerts/read", { numbers: [alert.number], read }));
    showRead(alert, read);
  }

  async function markAll() {
    noteTally(await post("/alerts/read", { through: newest }));
    for (const alert of alerts) showRead(alert, true);
  }

  async function open(alert) {
    const [modal, screen] = [new Modal(`${alert.topic} in ${fileName(alert.path)}`, "large"), h("div.player")];
    const jump = (other) => (modal.close(), open(other));
    modal.show(screen, h("div.grow.facts.row.wrap", {}, h("span", {}, joined(`${alert.source}/${alert.path}`, facts(alert))), fields(alert)));
    if (alert.thumbnail) present(screen, alert, alerts.filter(({ topic_id }) => topic_id === alert.topic_id), jump, modal.signal);
    else fill(screen, empty("film", "The file has left the collection"));
    if (mayWrite() && !alert.read) await mark(alert, true);
  }

  function withRow(alert) {
    const words = h(
      "span.grow",
      {},
      h("span.row.wrap", {}, h("b", {}, alert.topic), h("span.muted.small", {}, when(alert.raised))),
      h("span", {}, `${alert.source}/${alert.path}`),
      h("span.row.wrap", {}, h("span.muted", {}, joined(facts(alert), !alert.thumbnail && "the file has left the collection")), fields(alert)),
    );
    alert.row = h("li.row", {}, h("button.choice.subject", { onclick: action(() => open(alert)) }, h("span.tile", {}, picture(alert)), words), h("span"));
    showRead(alert, alert.read);
    return alert;
  }

  async function fetchPage(range) {
    const page = await get(withQuery("/alerts", { ...filter, ...range, limit: PAGE }), { signal });
    noteTally(page);
    return page;
  }

  function showFoot() {
    const hint = standing.length ? "Each new file is checked for the standing topics." : ["Press the bell of a topic under ", h("a", { href: "#/topics" }, "Topics"), ", and each new file is checked for it."];
    const nothing = filter.topic || filter.unread ? empty("bell", "No such alerts") : empty("bell", "No alerts yet", h("p", {}, hint));
    refill(foot, alerts.length ? hasOlder && button("Show older", () => inTurn(loadOlder)) : nothing);
  }

  async function loadOlder() {
    const page = await fetchPage({ before: alerts.at(-1)?.number });
    if (!alerts.length) newest = page.last;
    alerts.push(...page.alerts.map(withRow));
    list.append(...page.alerts.map(({ row }) => row));
    hasOlder = page.alerts.length === PAGE;
    showFoot();
  }

  function loadAnew() {
    alerts = [];
    fill(list);
    return loadOlder();
  }

  async function loadNewer() {
    const page = await fetchPage({});
    const fresh = page.alerts.filter(({ number }) => number > newest);
    if (fresh.length === PAGE) return loadAnew();
    newest = page.last;
    alerts.unshift(...fresh.map(withRow));
    list.prepend(...fresh.map(({ row }) => row));
    showFoot();
  }

  const narrow = (change) => inTurn(() => (Object.assign(filter, change), loadAnew()));
  const tools = h(
    "div.row.wrap",
    {},
    select([["", "All topics"], ...topics.map(({ id, name }) => [id, name])], "", { "aria-label": "Topic", onchange: ({ target }) => narrow({ topic: target.value }) }),
    switcher("Which alerts", [[false, "All"], [true, "Unread"]], false, (unread) => narrow({ unread })),
    mayWrite() && button("Mark all read", markAll, { symbol: "check", title: "Those of all topics" }),
  );

  await loadOlder();
  watchTally(signal, ({ last, unread }) => {
    summary.textContent = joined(count(standing.length, "standing topic"), `${unreadText(unread)} unread`);
    inTurn(() => last > newest && loadNewer());
  });
  fill(root, h("div.page", {}, heading("Alerts", summary, tools), blindWarning(standing), list, foot));
}
