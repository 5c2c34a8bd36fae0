// A filtered table that loads a page at a time. Its rows never change by themselves: a button says that they could.

import { poll } from "./api.js";
import { empty, fill, h, to } from "./dom.js";
import { prose } from "./text.js";

export const PAGE = 50;

export const search = (name, label) => h("input", { name, type: "search", placeholder: label, "aria-label": label });

/** `options` are pairs of a value and its label. */
export function choice(name, any, options) {
  const all = [["", any], ...options].map(([value, label]) => h("option", { value }, label));
  return h("select", { name, "aria-label": any }, all);
}

export const statuses = (table) => Object.entries(table).map(([status, [label]]) => [status, label]);

/** `load(filter, lastRow)` fetches a page, and `cells(row, reload)` gives a row's cells in the order of `columns`. */
export async function listing({ name, title, params, signal, filters, actions, columns, load, cells, none }) {
  const body = h("tbody");
  const table = h(`table.${name}`, h("thead", h("tr", columns.map((column) => h("th", { scope: "col" }, column)))), body);
  const notice = h("div");
  const more = h("button.more", { onclick: () => show(last) }, "Show more");
  const fresh = h("button.small.news-button.absent", { onclick: () => show() }, "Show updates");
  let timer;
  const oninput = () => (clearTimeout(timer), (timer = setTimeout(show, 200)));
  const form = h("form.filters", { role: "search", oninput, onsubmit: (event) => event.preventDefault() }, filters);
  for (const control of form.elements) control.value = params[control.name] ?? "";
  const filter = () => Object.fromEntries([...new FormData(form)].map(([key, text]) => [key, text.trim()]));
  let [last, first, turn] = [null, null, 0];

  async function show(after) {
    if (signal.aborted) return;
    const mine = ++turn;
    const given = filter();
    history.replaceState(null, "", to(name, given));
    let rows = [];
    let problem;
    await load(given, after).then((found) => (rows = found), (error) => (problem = error.message));
    if (mine !== turn) return;
    if (!after) {
      fill(body);
      first = problem ? null : JSON.stringify(rows);
      fresh.classList.add("absent");
    }
    body.append(...rows.map((row) => h("tr", cells(row, () => show()).map((cell) => h("td", cell)))));
    last = rows.at(-1) ?? after;
    more.hidden = rows.length < PAGE && !(problem && after);
    table.hidden = !body.firstChild;
    const nothing = Object.values(given).some(Boolean) ? empty("Nothing matches", none.filtered) : empty(...none.at_all);
    fill(notice, problem ? empty("This cannot be shown", prose(problem)) : table.hidden && nothing);
  }

  await show();
  poll(signal, 5000, async () => {
    const mine = turn;
    if (first === null) return;
    const now = JSON.stringify(await load(filter()));
    if (mine === turn) fresh.classList.toggle("absent", now === first);
  });
  return h("div.page", h("header.title", h("h1", title), fresh, actions?.(filter)), form, table, notice, more);
}
