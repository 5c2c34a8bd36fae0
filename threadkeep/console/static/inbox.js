// The Inbox. New requests join the end, and a decided one keeps its row, so no row moves by itself.

import { get, poll } from "./api.js";
import { empty, fill, h, patch, to } from "./dom.js";
import { ago, badge, left } from "./format.js";
import { requestView } from "./request.js";
import { brief, exact, prose } from "./text.js";
import { KINDS, headline, verdict } from "./wording.js";

const PAGE = 100;
const MOST = 1000;
const wide = matchMedia("(min-width: 800px)");

async function waiting(limit) {
  const requests = await get("approvals", { limit });
  const number = requests.length === limit ? `${limit - 1}+` : requests.length || "";
  fill(document.getElementById("count"), number);
  document.title = number ? `(${number}) Threadkeep` : "Threadkeep";
  return requests;
}

/** Keep the count in the bar true while another page shows. */
export function watchInbox() {
  poll(new AbortController().signal, 4000, async () => document.querySelector(".inbox") || waiting(PAGE))();
}

export async function inboxPage(params, signal) {
  const rows = new Map();
  let limit = PAGE;
  let open = null;
  const list = h("div.requests");
  const detail = h("div.detail", { tabindex: -1 });
  const more = h("button.small", { onclick: () => ((limit += PAGE), refresh()) }, "Load more");
  const clear = h("button.small", { onclick: clearDecided }, "Clear decided");
  const nothing = empty(
    "Nothing needs you",
    "When an agent wants approval, asks a question or loses track of a call, it appears here by itself.",
  );
  const queue = h("div.queue", h("header", h("h1", "Inbox"), more, clear), list, nothing);
  const page = h("div.inbox", queue, detail);

  function draw(request) {
    if (!rows.has(request.id)) {
      const row = h("a.request", { href: to("inbox", { id: request.id }), "data-row": true });
      rows.set(request.id, { row: list.appendChild(row) });
    }
    const { row } = Object.assign(rows.get(request.id), { request });
    row.classList.toggle("closed", request.status !== "pending");
    patch(row, [request.status, request.votes], () => rowContent(request));
  }

  async function update() {
    const requests = await waiting(limit);
    requests.forEach(draw);
    const ids = new Set(requests.map((request) => request.id));
    for (const [id, { request }] of rows) {
      if (ids.has(id) || request.status !== "pending") continue;
      const erased = (error) => (error.data?.error === "NotFound" ? { ...request, status: "withdrawn" } : request);
      draw(await get(`approvals/${id}`).catch(erased));
    }
    more.classList.toggle("absent", requests.length < limit || limit === MOST);
    tidy();
  }

  function tidy() {
    clear.classList.toggle("absent", !list.querySelector(".closed"));
    nothing.hidden = rows.size > 0;
    page.classList.toggle("bare", !rows.size && !open);
    page.classList.toggle("open", Boolean(open));
    for (const [id, { row }] of rows) row.ariaCurrent = id === open?.id ? "true" : null;
  }

  function clearDecided() {
    for (const [id, { row, request }] of rows) if (request.status !== "pending" && rows.delete(id)) row.remove();
    tidy();
  }

  const next = () => [...rows.values()].find(({ request }) => request.status === "pending" && request.id !== open?.id);

  page.show = async ({ id }) => {
    open?.leave.abort();
    const mine = (open = id ? { id, leave: new AbortController() } : null);
    fill(detail, !id && empty("Pick a request", "You will see what is asked, why, and what will happen."));
    tidy();
    if (!id) return;
    const onward = () => (location.hash = to("inbox", { id: next()?.request.id }));
    const view = await requestView(id, mine.leave.signal, { changed: refresh, onward }).catch((error) =>
      empty("This request cannot be shown", prose(error.message)),
    );
    if (open !== mine) return;
    fill(detail, h("a.back", { href: to("inbox") }, "← Inbox"), view).scrollTo(0, 0);
    detail.focus();
  };

  await update();
  const refresh = poll(signal, 2000, update);
  signal.addEventListener("abort", () => open?.leave.abort());
  const id = params.id ?? (wide.matches ? next()?.request.id : null);
  if (id && !signal.aborted) history.replaceState(null, "", to("inbox", { id }));
  await page.show({ id });
  return page;
}

function rowContent(request) {
  const { kind, status, votes, quorum, expires_at, tool } = request;
  const standing =
    status === "pending"
      ? [badge(...KINDS[kind]), quorum > 1 && h("span", `${votes.length} of ${quorum}`), expires_at && left(expires_at)]
      : h("span", verdict(request));
  return [
    h("div.top", standing, h("span.end", ago(request.created_at))),
    h("strong", headline(request)),
    h("div.mono.quiet", tool ? [exact(tool), " · ", brief(request.args)] : exact(request.thread_id)),
  ];
}
