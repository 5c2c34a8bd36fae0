// Times, amounts and statuses in words.

import { h, to } from "./dom.js";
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

export const badge = (label, tone) => h(`span.badge.${tone}`, label);
export const runBadge = (status) => badge(...(RUN_STATUSES[status] ?? ["Not started", "plain"]));
export const callBadge = (status) => badge(...CALL_STATUSES[status]);
export const threadLink = (id) => h("a.mono", { href: to("thread", { id }) }, exact(id));
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

export function duration(ms) {
  if (ms == null) return "";
  if (ms < 1000) return ms < 1 ? "<1 ms" : `${Math.round(ms)} ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : roughly(ms);
}

function roughly(ms) {
  const [size, unit] = [[864e5 * 2, "d"], [36e5, "h"], [6e4, "min"]].find(([least]) => ms >= least) ?? [1000, "s"];
  return `${Math.floor(ms / Math.min(size, 864e5))} ${unit}`;
}

export const dollars = (cost) => (cost > 0 && cost < 0.0001 ? "<$0.0001" : `$${cost.toFixed(cost < 1 ? 4 : 2)}`);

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
