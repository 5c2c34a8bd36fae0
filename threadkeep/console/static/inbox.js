// The Inbox: filters and a list, beside the request, or the several, that are open.

import { get, graphs, may, me } from "./api.js";
import { MOST, batchView } from "./batch.js";
import { empty, fill, h, patch, to } from "./dom.js";
import { choice, filterForm, offer, search, statuses } from "./filters.js";
import { poll } from "./poll.js";
import { Queue } from "./queue.js";
import { requestView } from "./request.js";
import { prose } from "./text.js";
import { KINDS } from "./wording.js";

const AGES = [
  ["newer:1", "Under an hour old"],
  ["older:1", "Over an hour old"],
  ["older:24", "Over a day old"],
  ["older:168", "Over a week old"],
];
const wide = matchMedia("(min-width: 800px)");

// The list as it was left, so that coming back finds the same rows and the same place.
let kept = {};

/** Keep the count in the bar true. Returns it, with the tools and tenants of what waits. */
export async function countWaiting() {
  const waiting = await get("console/waiting");
  const number = waiting.count ? waiting.count.toLocaleString() : "";
  fill(document.getElementById("count"), number);
  document.title = number ? `(${number}) Threadkeep` : "Threadkeep";
  return waiting;
}

async function filterControls() {
  const [{ tools, tenants }, drawings] = await Promise.all([countWaiting(), graphs()]);
  const gated = [...drawings.values()]
    .flatMap(({ nodes }) => nodes.flatMap((node) => node.tools))
    .filter((tool) => tool.approval);
  const tool = choice("tool", "Tool", "Any tool", tools ?? []);
  offer(tool, [...new Set(gated.map(({ name }) => name))]);
  return [
    may("decide") && choice("mine", "Whose", "Anyone's", [["true", "Mine to decide"]]),
    choice("kind", "Kind", "Any kind", statuses(KINDS)),
    tool,
    choice("graph", "Agent", "Any agent", [...drawings.keys()]),
    !me.tenant && choice("tenant", "Tenant", "Any tenant", tenants ?? []),
    choice("age", "Age", "Any age", AGES),
    choice("sort", "Order", "Default order", [
      ["oldest", "Oldest first"],
      ["newest", "Newest first"],
      ["expiring", "Expiring first"],
    ]),
  ].filter(Boolean);
}

/** The address's parameters as the server takes them. */
function serverFilter({ age, sort, ...rest }) {
  const [bound, hours] = age.split(":");
  return { ...rest, ...(hours && { [bound]: hours }), sort: sort || (rest.decided ? "decided" : "oldest") };
}

export async function inboxPage(params, signal, returning) {
  const selects = await filterControls();
  const summary = h("summary");
  const form = filterForm(
    [search("q", "Customer, amount or any word"), h("details", summary, h("div", selects))],
    filtered,
  );
  const tabs = h("nav.tabs", { "aria-label": "Requests" });
  const [counted, list, notice] = [h("p", { role: "status" }), h("div"), h("div")];
  const all = h("input", {
    type: "checkbox",
    "aria-label": "Select several",
    onchange: () => queue.choose(all.checked),
  });
  const together = h("button.small.primary", { onclick: () => go({ batch: queue.chosen.join() }) });
  const fresh = h("button.small.news-button", { onclick: () => load(true) }, "Refresh");
  const more = h("button.more", { onclick: () => queue.more().catch(fail) }, "Show more");
  const bar = h("div.list-bar", h("label", all), counted, together, fresh);
  const side = h("div.queue", { onscroll }, h("header", h("h1", "Inbox"), tabs), form.element, bar, list, notice, more);
  const detail = h("div.detail", { tabindex: -1 });
  const page = h("div.inbox", side, detail);
  let [queue, decided, open, problem, turn] = [null, "", null, null, 0];

  const filter = () => ({ decided, ...form.read() });
  const address = (rest) => to("inbox", { ...filter(), ...rest });
  const go = (rest) => (location.hash = address(rest));

  function onscroll() {
    if (side.offsetParent) queue.scroll = side.scrollTop;
  }

  function fail(error) {
    problem = error.message;
    draw();
  }

  function filtered() {
    if (signal.aborted) return;
    history.replaceState(history.state, "", address(open?.params));
    load();
  }

  async function load(anew) {
    const [given, key] = [filter(), address()];
    if (kept.key !== key || anew) {
      const made = new Queue(serverFilter(given), (id) => to("inbox", { ...given, id }));
      kept = {
        key,
        queue: made,
        loading: made.more().then(
          () => null,
          (error) => error.message,
        ),
      };
    }
    const mine = kept;
    const failed = await mine.loading;
    if (kept !== mine) return;
    [queue, problem] = [mine.queue, failed];
    if (failed) kept = {};
    queue.onchange = draw;
    if (list.firstChild !== queue.element) fill(list, queue.element);
    draw();
    side.scrollTop = queue.scroll;
  }

  function draw() {
    const { q, ...others } = form.read();
    const active = Object.values(others).filter(Boolean).length;
    const narrowed = Boolean(q || active);
    const tab = (label, value) =>
      h("a", { href: address({ decided: value }), "aria-current": value === decided && "page" }, label);
    patch(tabs, filter(), () => [tab("Waiting", ""), tab("Decided", "true")]);
    fill(summary, "Filter and sort", active > 0 && ` (${active})`);
    drawBar(narrowed);
    more.hidden = queue.complete || !queue.size;
    fill(notice, problem ? empty("This cannot be shown", prose(problem)) : !queue.size && nothing(narrowed, decided));
    page.classList.toggle("open", Boolean(open));
    queue.mark(open?.params.id);
  }

  function drawBar(narrowed) {
    const { chosen, total, partly } = queue;
    const amount = `${total.toLocaleString()} ${decided ? "decided" : "waiting"}${narrowed ? " with this filter" : ""}`;
    const caveat = partly && `. Past the first ${partly.toLocaleString()}, only names were searched.`;
    patch(counted, [amount, caveat], () => [amount, caveat]);
    fill(together, chosen.length > MOST ? `${MOST} at most` : `Review ${chosen.length}`).hidden = !chosen.length;
    together.disabled = chosen.length > MOST;
    all.checked = chosen.length > 0;
    all.parentNode.hidden = Boolean(decided) || !may("decide");
    fresh.classList.toggle("absent", !queue.stale && !problem && !decided);
  }

  async function onward() {
    const id = await queue.next(open.params.id).catch(fail);
    if (id || !wide.matches || !queue.first) go({ id });
  }

  async function show({ id, batch }) {
    open?.leave.abort();
    const mine = (open = id || batch ? { params: { id, batch }, leave: new AbortController() } : null);
    fill(
      detail,
      !mine && queue.size > 0 && empty("Pick a request", "You will see what is asked, why, and what will happen."),
    );
    draw();
    if (!mine) return void (side.scrollTop = queue.scroll);
    const hooks = {
      changed: () => refresh().then(countWaiting).catch(fail),
      replace: (other) => location.replace(address({ id: other })),
    };
    const loading = id
      ? requestView(id, mine.leave.signal, hooks)
      : batchView(batch.split(","), mine.leave.signal, hooks);
    const view = await loading.catch((error) => empty("This request cannot be shown", prose(error.message)));
    if (open !== mine) return;
    const next = h("button.small.end", { onclick: onward }, "Next request →");
    fill(detail, h("div.detail-bar", h("a.back", { href: address() }, "← Inbox"), next), view).scrollTo(0, 0);
    detail.focus();
    if (wide.matches) side.querySelector(".request[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  page.show = async (given) => {
    const mine = ++turn;
    decided = given.decided ? "true" : "";
    form.write(given);
    await load();
    if (signal.aborted || mine !== turn) return;
    const id = given.id ?? (wide.matches && !given.batch ? queue.first : null);
    if (id !== given.id) history.replaceState(history.state, "", address({ id, batch: given.batch }));
    await show({ ...given, id });
  };
  page.shown = () => (side.scrollTop = queue.scroll);

  const refresh = poll(signal, 2000, async () => {
    await queue?.update(open?.params.id);
    if (problem) await load();
  });
  signal.addEventListener("abort", () => open?.leave.abort());
  // Only Back returns to the list as it was. A link gives a fresh one.
  if (!returning) kept = {};
  await page.show(params);
  return page;
}

function nothing(filtered, decided) {
  if (filtered)
    return empty("Nothing matches", "Every word must be found, in a name, the description or the arguments.");
  if (decided) return empty("Nothing has been decided", "Requests are listed here once they are closed.");
  return empty(
    "Nothing needs you",
    "When an agent wants approval, asks a question or loses track of a call, it appears here by itself.",
  );
}
