// The collection's files, a page at a time, and the way from a file to one of its frames.

import { get, withQuery } from "../lib/api.js";
import { action, button, empty, failure, iconButton, select, waiting } from "../lib/controls.js";
import { Modal } from "../lib/dialogs.js";
import { fill, h, refill } from "../lib/dom.js";
import { clock, count, day, fileName, joined, number } from "../lib/format.js";
import { status } from "../lib/status.js";
import { thumbnail } from "../parts/pictures.js";
import { Player, loadFilm } from "../parts/player.js";
import { DAYS, fieldValues, metadataFilters } from "../search/metadata.js";

const PAGE = 120;
export const KINDS = [["", "Photos and video"], ["photo", "Photos"], ["video", "Video"]];
export const sourceChoices = () => [["", "All sources"], ...status.sources.map(({ name }) => [name, name])];

/** Gives {image, width, height}: the photograph, or the frame on which the user stops the video; or undefined. */
async function frameOf(file, signal) {
  if (file.kind === "photo") return { image: file.frame, width: file.width, height: file.height };
  const film = await loadFilm(file.frame, signal);
  const modal = new Modal(file.path, "large");
  const player = new Player(film, { signal: modal.signal });
  const shots = film.shots.map((shot) => {
    const picture = thumbnail({ ...file, frame: shot.frame });
    return h("button.tile", { onclick: () => player.seek(shot.start), "aria-label": `Shot at ${clock(shot.start, 1)}` }, picture);
  });
  const hint = h("p.muted.grow", {}, `${count(shots.length, "shot")}. Stop on any frame that shows the object.`);
  const use = button("Use this frame", () => modal.close(player.takeFrame()), { symbol: "target", class: "primary" });
  return modal.show([player.element, h("div.strip", {}, shots)], [hint, use]);
}

/** An address that was cut short has none. The server then says what is wrong with it. */
function whereOf(filter) {
  try {
    return JSON.parse(filter.where) ?? {};
  } catch {
    return {};
  }
}

/** `onFrame` gets what the user chose. `tools(file)` may give buttons for a file's card. */
export function fileBrowser({ signal, onFrame, tools, filter = {}, onFilter }) {
  const [list, pager] = [h("div"), h("div.row")];
  const metadata = metadataFilters(whereOf(filter), signal, (where) => change({ where: Object.keys(where).length ? JSON.stringify(where) : "" }));
  metadata.element.classList.add("panel");
  metadata.element.open = Boolean(filter.where);
  let latest;

  function card(file) {
    const choose = action(async () => {
      const frame = await frameOf(file, signal);
      if (frame) await onFrame(frame);
    });
    const length = file.kind === "video" && h("span.tag.time", {}, clock(file.duration));
    const facts = joined(day(file.date), file.kind === "video" ? count(file.shots, "shot") : `${file.width}×${file.height}`);
    const caption = h("div.caption", { title: `${file.source}/${file.path}` }, h("b", {}, fileName(file.path)), h("span.muted", {}, facts), fieldValues(file));
    const open = h("button.open", { onclick: choose, "aria-label": `Open ${file.path}` }, thumbnail(file), length);
    return h("li.card", {}, open, h("div.row.tight", {}, caption, tools?.(file)));
  }

  function show({ total, files }, offset) {
    if (offset && offset >= total) return change({ offset: 0 });
    const none = empty("grid", "No files", h("p", {}, "Nothing in the collection fits these filters."));
    fill(list, total ? h("ul.cards", { "aria-label": "Files" }, files.map(card)) : none);
    refill(
      pager,
      h("span.muted", { role: "status" }, total > 0 && `${number(offset + 1)}–${number(offset + files.length)} of ${number(total)}`),
      iconButton("Previous page", "left", () => change({ offset: Math.max(0, offset - PAGE) }), { disabled: !offset }),
      iconButton("Next page", "right", () => change({ offset: offset + PAGE }), { disabled: offset + PAGE >= total }),
    );
  }

  async function reload() {
    const asked = (latest = filter);
    metadata.refresh();
    try {
      const page = await get(withQuery("/files", { ...asked, limit: PAGE }), { signal });
      if (asked === latest) show(page, Number(asked.offset ?? 0));
    } catch (error) {
      if (asked === latest) fill(list, failure(error, reload));
    }
  }

  function change(values) {
    filter = { ...filter, offset: 0, ...values };
    onFilter?.(filter);
    reload();
  }

  const filters = h(
    "div.row.wrap.grow",
    { oninput: ({ target }) => change({ [target.name]: target.checkValidity() ? target.value : "" }) },
    h("input", { type: "search", name: "contains", value: filter.contains, placeholder: "Find by name", "aria-label": "Find by name" }),
    select(sourceChoices(), filter.source, { name: "source", "aria-label": "Source" }),
    select(KINDS, filter.kind, { name: "kind", "aria-label": "Kind" }),
    h("label.row", {}, h("span.muted", {}, "Added since"), h("input", { ...DAYS, name: "added_since", value: filter.added_since })),
  );
  fill(list, waiting("Loading files"));
  reload();
  return { element: h("div.stack", {}, h("div.row.wrap", {}, filters, pager), metadata.element, list), reload };
}

/** The same in a dialog. Gives {image, width, height}, or undefined. */
export function chooseFrame() {
  const modal = new Modal("Choose from the collection", "large");
  return modal.show(fileBrowser({ signal: modal.signal, onFrame: (frame) => modal.close(frame) }).element);
}
