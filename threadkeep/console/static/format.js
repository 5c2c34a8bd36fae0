// Times, amounts and statuses in words.

import { h, link, to } from "./dom.js";
import { exact } from "./text.js";

export const RUN_STATUSES = {
  queued: ["Queued", "plain"],
  running: ["Running", "busy"],
  awaiting_tool: ["Waiting", "busy"],
  awaiting_human: ["Needs a person", "wait"],
  succeeded: ["Finished", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "plain"],
};
export const CALL_STATUSES = {
  pending: ["Needs approval", "wait"],
  ready: ["Ready", "busy"],
  started: ["Started", "busy"],
  succeeded: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
  timeout: ["Timed out", "bad"],
  rejected: ["Rejected", "bad"],
  withdrawn: ["Withdrawn", "plain"],
  in_doubt: ["In doubt", "wait"],
  compensated: ["Undone", "plain"],
};

/** The tool of a call that is a wait for a signal. */
export const WAIT = "threadkeep.wait";

/** Not every pending call waits for a person, and not every started one is at work. */
function callStatus({ status, tool, follows, due_at }) {
  if (status === "pending" && tool === WAIT) return ["Waits for a signal", "busy"];
  if (status === "pending" && follows) return ["Waits for its key", "busy"];
  if (status === "succeeded" && follows) return ["Done before", "good"];
  if (["ready", "started"].includes(status) && Date.parse(due_at) > Date.now()) return ["Sleeping", "busy"];
  return CALL_STATUSES[status];
}

/** A thread that no process is carrying on is not running, whatever its run last recorded. */
export function threadBadge({ status, stalled }) {
  if (stalled && status === "running") return badge("Stalled", "bad");
  return stalled && status.startsWith("awaiting") ? badge("Ready to go on", "busy") : runBadge(status);
}

export const badge = (label, tone) => h(`span.badge.${tone}`, label);
export const runBadge = (status) => badge(...(RUN_STATUSES[status] ?? ["Not started", "plain"]));
export const callBadge = (call) => badge(...callStatus(call));
export const callLink = (id, label) => link("call", { id }, label);
export const requestLink = (id, label) => link("inbox", { id }, label);
export const joined = (items, between = " · ") => items.filter(Boolean).map((item, at) => [at ? between : "", item]);
export const threadLink = (id) => h("a.mono", { href: to("thread", { id }) }, exact(id));
export const whose = ({ user, tenant, graph }) => joined([user, tenant, graph].map((name) => name && exact(name)));
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

export function duration(ms) {
  if (ms == null) return "";
  if (ms < 1000) return ms < 1 ? "<1 ms" : `${Math.round(ms)} ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : roughly(ms);
}

function roughly(ms) {
  const [size, unit] = [
    [864e5 * 2, "d"],
    [36e5, "h"],
    [6e4, "min"],
  ].find(([least]) => ms >= least) ?? [1000, "s"];
  return `${Math.floor(ms / Math.min(size, 864e5))} ${unit}`;
}

export function dollars(cost) {
  return cost > 0 && cost < 0.0001 ? "<$0.0001" : `$${cost.toFixed(cost > 0 && cost < 1 ? 4 : 2)}`;
}

/** What a run's model calls cost, or nothing if it made none that were counted. */
export function spent({ input_tokens, output_tokens, cost, unpriced_tokens }) {
  const tokens = input_tokens + output_tokens;
  const price = unpriced_tokens === tokens ? "price unknown" : `${unpriced_tokens ? "over " : ""}${dollars(cost)}`;
  return tokens ? `${count(tokens, "token")} · ${price}` : "";
}

function tick(element) {
  const ms = Date.parse(element.dateTime) - Date.now();
  if (element.matches(".left")) element.textContent = ms > 0 ? `${roughly(ms)} left` : "Time is up";
  else element.textContent = ms > -60_000 ? "just now" : `${roughly(-ms)} ago`;
  return element;
}

export const clock = (time) => time && new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const ago = (time) => tick(h("time", { datetime: time, title: clock(time) }));
export const left = (time) => tick(h("time.left", { datetime: time, title: clock(time) }));

setInterval(() => document.querySelectorAll("time").forEach(tick), 1000);
