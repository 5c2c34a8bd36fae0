// A filtered table that loads a page at a time. Its rows follow the news where they stand, and never move by themselves.

import { empty, fill, h, onScreen, patch, to } from "./dom.js";
import { filterForm } from "./filters.js";
import { poll } from "./poll.js";
import { prose } from "./text.js";

export const PAGE = 50;

/** A page of a route that gives only rows. `cursor(lastRow)` makes the parameters of the next. */
export const paged = (rows, cursor) => ({ rows, next: rows.length === PAGE ? cursor(rows.at(-1)) : null });

// Each list as it was left, so that Back returns to the same rows and the same place.
const left = new Map();

/**
 * `load(filter, next)` gives `{ rows, next, note }`, and `cells(row, reload)` a row's cells in the order of `columns`.
 * `fixed` names parameters that a link can set, and that have no control.
 */
export async function listing({
  name,
  title,
  params,
  signal,
  returning,
  filters,
  fixed = [],
  actions,
  columns,
  load,
  cells,
  none,
}) {
  const body = h("tbody");
  const table = h(
    `table.${name}`,
    h(
      "thead",
      h(
        "tr",
        columns.map((column) => h("th", { scope: "col" }, column)),
      ),
    ),
    body,
  );
  const [note, notice] = [h("p.quiet.note", { role: "status" }), h("div")];
  const more = h("button.more", { onclick: () => show(next) }, "Show more");
  const fresh = h("button.small.news-button.absent", { onclick: () => show() }, "Show updates");
  const form = filterForm(filters, () => show());
  const narrowed = Object.fromEntries(fixed.filter((key) => params[key]).map((key) => [key, params[key]]));
  const filter = () => ({ ...narrowed, ...form.read() });
  const rows = new Map();
  let [next, firstIds, turn] = [null, null, 0];

  /** `cursor` is that of the page which the row came in. */
  function draw(row, cursor) {
    if (!rows.has(row.id)) rows.set(row.id, { element: body.appendChild(h("tr")), cursor });
    const { element } = Object.assign(rows.get(row.id), { row });
    element.classList.remove("outdated");
    patch(element, row, () => cells(row, () => show()).map((cell) => h("td", cell)));
  }

  /** Read the first page again, and those on the screen. A row that they no longer have shows no status. */
  async function update() {
    const mine = turn;
    const visible = [...rows.values()].filter(({ element }) => onScreen(element));
    const cursors = new Set([undefined, ...visible.map(({ cursor }) => cursor)]);
    const pages = await Promise.all([...cursors].map((cursor) => load(filter(), cursor)));
    if (mine !== turn) return;
    for (const { element } of visible) element.classList.add("outdated");
    for (const row of pages.flatMap((page) => page.rows)) if (rows.has(row.id)) draw(row);
    fresh.classList.toggle("absent", idsOf(pages[0]) === firstIds && !body.querySelector(".outdated"));
  }

  function add(page, cursor) {
    for (const row of page.rows) draw(row, cursor);
    next = page.next;
    more.hidden = !next;
    table.hidden = !rows.size;
    const nothing = Object.values(filter()).some(Boolean)
      ? empty("Nothing matches", none.filtered)
      : empty(...none.at_all);
    fill(notice, page.problem ? empty("This cannot be shown", prose(page.problem)) : !rows.size && nothing);
  }

  async function show(after) {
    if (signal.aborted) return;
    const mine = ++turn;
    history.replaceState(history.state, "", to(name, filter()));
    const page = await load(filter(), after).catch((error) => ({ rows: [], next: after, problem: error.message }));
    if (mine !== turn) return;
    if (!after) {
      rows.clear();
      fill(body);
      fill(note, page.note);
      firstIds = idsOf(page);
      fresh.classList.add("absent");
    }
    add(page, after);
  }

  form.write(params);
  const before = returning && left.get(to(name, filter()));
  if (before) {
    firstIds = before.firstIds;
    fill(note, before.note);
    for (const { row, cursor } of before.entries) draw(row, cursor);
    add({ rows: [], next: before.next });
  } else await show();

  const refresh = poll(signal, 3000, update);
  const main = document.querySelector("main");
  signal.addEventListener("abort", () => {
    const kept = { entries: [...rows.values()], next, firstIds, note: note.textContent };
    left.clear();
    left.set(to(name, filter()), { ...kept, scroll: main.scrollTop });
  });

  const only = Object.entries(narrowed)
    .map(([key, text]) => `${key.replace("_id", "")} ${text}`)
    .join(", ");
  const element = h(
    "div.page",
    h("header.title", h("h1", title), fresh, actions?.(filter)),
    form.element,
    only && h("p.quiet", "Only ", prose(only), ". ", h("a", { href: to(name) }, "Show all")),
    note,
    table,
    notice,
    more,
  );
  element.shown = () => before && (main.scrollTo(0, before.scroll), refresh());
  return element;
}

const idsOf = ({ rows }) => rows.map((row) => row.id).join();
