// The registry of calls.

import { get, root } from "./api.js";
import { dialog, facts, h, query, section } from "./dom.js";
import { CALL_STATUSES, ago, callBadge, clock, duration, threadLink } from "./format.js";
import { PAGE, choice, listing, search, statuses } from "./listing.js";
import { brief, exact, prose, value } from "./text.js";

export function callsPage(params, signal) {
  const download = (filter) => h("a", { href: new URL(`console/calls.csv${query(filter)}`, root), download: true }).click();
  return listing({
    name: "calls",
    title: "Calls",
    params,
    signal,
    filters: [search("tool", "Tool"), search("thread_id", "Thread"), choice("status", "Any status", statuses(CALL_STATUSES))],
    actions: (filter) => h("button.small", { onclick: () => download(filter()) }, "Export CSV"),
    columns: ["Tool", "Status", "Arguments", "Thread", "Took", "When"],
    load: (filter, last) => get("calls", { ...filter, newest_first: true, after: last?.seq, limit: PAGE }),
    cells: (call) => [
      h("button.link.mono.whole-row", { onclick: () => showCall(call), "data-row": true }, exact(call.tool)),
      callBadge(call.status),
      h("span.mono", brief(call.args)),
      threadLink(call.thread_id),
      duration(call.latency_ms),
      ago(call.created_at),
    ],
    none: {
      at_all: ["No calls yet", "Each time an agent uses a tool, the call is recorded here with its arguments and its outcome."],
      filtered: "A tool's name and a thread's id are matched in full.",
    },
  });
}

export function showCall(call) {
  dialog("Call", [
    facts({
      Tool: h("strong.mono", exact(call.tool)),
      Status: callBadge(call.status),
      Thread: threadLink(call.thread_id),
      Asked: clock(call.created_at),
      Took: duration(call.latency_ms),
      Effect: call.effect,
      Attempts: call.attempts,
      Key: h("span.mono", exact(call.key)),
    }),
    section("Arguments", value(call.args)),
    call.reasoning && section("The agent's reason", prose(call.reasoning)),
    call.note && section("Note", prose(call.note)),
    call.output !== null && section("Result", value(call.output)),
    call.error && section("Error", prose(call.error)),
  ]).scrollTo(0, 0);
}
