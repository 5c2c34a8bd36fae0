// The inbox's list. New requests join the end, and a decided one keeps its row, so no row moves by itself.

import { get } from "./api.js";
import { MOST } from "./batch.js";
import { h, onScreen, patch } from "./dom.js";
import { ago, badge, left, whose } from "./format.js";
import { brief, exact } from "./text.js";
import { argsOf, deciders, headline, standing } from "./wording.js";

const PAGE = 50;

/** The requests that fit one filter. `href(id)` is a row's address. `onchange` is called when anything here changes. */
export class Queue {
  element = h("div.requests");
  total = 0;
  /** How many requests had their content searched, if not all did. */
  partly = null;
  /** Whether every match has a row. */
  complete = false;
  /** Whether a fresh list would differ. */
  stale = false;
  scroll = 0;
  onchange = () => {};
  #rows = new Map();
  #after = {};
  #filter;
  #href;

  constructor(filter, href) {
    [this.#filter, this.#href] = [filter, href];
  }

  get size() {
    return this.#rows.size;
  }

  get chosen() {
    return [...this.#rows].filter(([, { box }]) => box.checked).map(([id]) => id);
  }

  async more(watch = []) {
    const page = await this.#load({ ...this.#after, limit: PAGE, watch });
    page.rows.forEach((row) => this.#draw(row));
    const last = page.rows.at(-1);
    if (last) this.#after = { after_key: last.key, after_seq: last.request.seq };
    this.complete = page.rows.length < PAGE;
    this.onchange();
  }

  /** Asks only about the rows on the screen, so a long list costs no more than a short one. */
  async update(openId) {
    const wanted = [...this.#rows].filter(
      ([id, { element, box }]) => id === openId || box.checked || onScreen(element),
    );
    const watch = wanted.map(([id]) => id).slice(0, 100);
    // The history can be long, so it is searched again only on request.
    if (this.#filter.decided) await this.#load({ limit: 0, watch });
    else if (this.complete && this.#filter.sort === "oldest") await this.more(watch);
    else {
      const [first] = (await this.#load({ limit: 1, watch })).rows;
      this.stale ||= Boolean(first) && !this.#rows.has(first.request.id);
    }
    this.stale ||= this.complete && this.total > this.size;
    this.onchange();
  }

  /** The first one below `id` that is worth opening, or else the first above it. */
  async next(id) {
    for (;;) {
      const ids = [...this.#rows.keys()];
      const wanted = (other) => other !== id && this.#isWorthOpening(other);
      const below = ids.slice(ids.indexOf(id) + 1).find(wanted);
      if (below || this.complete) return below ?? ids.find(wanted);
      await this.more();
    }
  }

  get first() {
    return [...this.#rows.keys()].find((id) => this.#isWorthOpening(id));
  }

  mark(openId) {
    for (const [id, { anchor }] of this.#rows) anchor.ariaCurrent = id === openId ? "true" : null;
  }

  /** Tick the first rows that can be decided together, or none. */
  choose(all) {
    const boxes = [...this.#rows.values()].map(({ box }) => box).filter((box) => !box.disabled);
    boxes.forEach((box, at) => (box.checked = all && at < MOST));
    this.onchange();
  }

  /** A viewer can decide nothing, and reads them all. */
  #isWorthOpening(id) {
    const { row } = this.#rows.get(id);
    return Boolean(this.#filter.decided) || canDecide({ ...row, barred: row.barred !== "role" && row.barred });
  }

  async #load(params) {
    const page = await get("console/inbox", { ...this.#filter, ...params });
    if (params.limit) [this.total, this.partly] = [page.total, page.partly];
    for (const [id, row] of Object.entries(page.watched))
      this.#draw(row ?? { ...this.#rows.get(id).row, erased: true });
    return page;
  }

  #draw(row) {
    const { id, kind, status } = row.request;
    if (!this.#rows.has(id)) {
      const anchor = h("a.request", { href: this.#href(id), "data-row": true });
      const box = h("input", {
        type: "checkbox",
        "aria-label": "Select this request",
        onchange: () => this.onchange(),
      });
      const element = this.element.appendChild(h("div.entry", !this.#filter.decided && h("label", box), anchor));
      this.#rows.set(id, { element, anchor, box });
    }
    const { anchor, box } = Object.assign(this.#rows.get(id), { row });
    const closed = !this.#filter.decided && (status !== "pending" || Boolean(row.erased));
    box.disabled = kind !== "approval" || !canDecide(row);
    box.checked &&= !box.disabled;
    anchor.classList.toggle("closed", closed);
    this.stale ||= closed;
    patch(anchor, { ...row, key: null }, () => rowContent(row));
  }
}

const canDecide = ({ request, barred, erased }) => request.status === "pending" && !barred && !erased;

function rowContent(row) {
  const { request, call_status, erased } = row;
  const { status, votes, quorum, expires_at, tool } = request;
  if (erased) return [h("div.top", badge("Erased", "plain")), h("strong", "Its thread has been erased")];
  const about =
    status === "pending"
      ? [quorum > 1 && h("span", `${votes.length} of ${quorum}`), expires_at && left(expires_at)]
      : h("span.gist", deciders(request));
  return [
    h(
      "div.top",
      badge(...standing(request, call_status)),
      about,
      h("span.end", ago(request.decided_at ?? request.created_at)),
    ),
    h("strong", headline(request)),
    h("div.quiet.whose", whose(row)),
    h("div.mono.quiet", tool ? [exact(tool), " · ", brief(argsOf(request))] : exact(request.thread_id)),
  ];
}
