// Picks the page for the address, and looks after the bar above it.

import { checkSession, may, me, root, send } from "./api.js";
import { callPage } from "./call.js";
import { callsPage } from "./calls.js";
import { dialog, empty, facts, fill, h } from "./dom.js";
import { failurePage } from "./failure.js";
import { countWaiting, inboxPage } from "./inbox.js";
import { memoryPage } from "./memory.js";
import { overviewPage } from "./overview.js";
import { poll } from "./poll.js";
import { stepPage } from "./step.js";
import { exact, prose } from "./text.js";
import { threadPage } from "./thread.js";
import { threadsPage } from "./threads.js";

// A page is an async function of the address's parameters, a signal that aborts when it is left, and whether
// Back or Forward led to it. It returns its element. If that has a `show` method, it takes later parameters itself.
const PAGES = new Map([
  ["overview", [overviewPage, "overview"]],
  ["inbox", [inboxPage, "inbox"]],
  ["threads", [threadsPage, "threads"]],
  ["thread", [threadPage, "threads"]],
  ["step", [stepPage, "threads"]],
  ["failure", [failurePage, "threads"]],
  ["call", [callPage, "calls"]],
  ["calls", [callsPage, "calls"]],
  ["memory", [memoryPage, "memory"]],
]);
const HOME = may("decide") && !may("manage") ? "inbox" : "overview";
const KEYS = { o: "overview", i: "inbox", t: "threads", c: "calls", m: "memory" };

const main = document.querySelector("main");
let current = {};

async function route() {
  const [, name, search] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const [page, tab] = PAGES.get(name) ?? PAGES.get(HOME);
  const params = Object.fromEntries(new URLSearchParams(search));
  const returning = Boolean(history.state?.seen);
  history.replaceState({ seen: true }, "");
  document.querySelector("dialog")?.close();
  if (current.page === page && current.element?.show) return current.element.show(params);
  current.leave?.abort();
  const mine = (current = { page, leave: new AbortController() });
  for (const link of document.querySelectorAll("#top nav a"))
    link.ariaCurrent = link.hash === `#/${tab}` ? "page" : null;
  main.inert = true;
  mine.element = await page(params, mine.leave.signal, returning).catch((error) => {
    mine.leave.abort();
    if (error.gone) return empty("This is not here", prose(error.message), " It may have been erased.");
    return empty("This page cannot be shown", prose(error.message), h("button", { onclick: route }, "Try again"));
  });
  if (current !== mine) return;
  fill(main, mine.element).inert = false;
  main.scrollTo(0, 0);
  main.focus();
  mine.element.shown?.();
}

function setTheme(theme) {
  document.documentElement.dataset.theme = localStorage["threadkeep-theme"] = theme;
}

function account() {
  const options = ["system", "light", "dark"].map((theme) =>
    h("option", { selected: theme === document.documentElement.dataset.theme }, theme),
  );
  const keys = (...names) => names.map((name) => [h("kbd", name), " "]);
  const content = facts({
    "Signed in as": exact(me.name),
    Role: me.role + (me.confined ? ", on your own threads" : ""),
    Tenant: me.tenant && exact(me.tenant),
    Groups: me.groups.length > 0 && exact(me.groups.join(", ")),
    Theme: h("select", { "aria-label": "Theme", onchange: (event) => setTheme(event.target.value) }, options),
    "Go to a page": [keys("g"), "then ", keys(...Object.keys(KEYS))],
    "Next, previous row": keys("j", "k"),
    Search: keys("/"),
  });
  const act = () => send("DELETE", "session").then(() => location.assign(root));
  dialog("Account", content, { verb: "Sign out", act });
}

let lastKey;
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  const { key } = event;
  if (lastKey === "g" && Object.hasOwn(KEYS, key)) location.hash = `#/${KEYS[key]}`;
  else if (key === "?") account();
  else if (key === "/") {
    event.preventDefault();
    main.querySelector("input[type=search]")?.focus();
  } else if (key === "j" || key === "k") {
    const rows = [...main.querySelectorAll("[data-row]")];
    const from = rows.includes(event.target) ? rows.indexOf(event.target) : rows.findIndex((row) => row.ariaCurrent);
    rows[Math.max(from + (key === "j" ? 1 : -1), 0)]?.focus();
  }
  lastKey = key;
});

setTheme(localStorage["threadkeep-theme"] ?? "system");
fill(document.getElementById("account"), [...me.name][0].toUpperCase()).onclick = account;
document.getElementById("skip").onclick = () => main.focus();
addEventListener("hashchange", route);
poll(new AbortController().signal, 2000, () => checkSession().then(countWaiting))();
route();
