// The registry of calls.

import { get, root } from "./api.js";
import { controls, h, query, to } from "./dom.js";
import { choice, search, statuses } from "./filters.js";
import { CALL_STATUSES, ago, callBadge, duration, threadLink } from "./format.js";
import { PAGE, listing, paged } from "./listing.js";
import { brief, exact } from "./text.js";

export function callsPage(params, signal, returning) {
  const download = (filter) =>
    h("a", { href: new URL(`console/calls.csv${query(filter)}`, root), download: true }).click();
  return listing({
    name: "calls",
    title: "Calls",
    params,
    signal,
    returning,
    filters: [
      search("q", "Tool, thread, user or key"),
      choice("status", "Status", "Any status", statuses({ ...CALL_STATUSES, pending: ["Waiting"] })),
    ],
    fixed: ["tool", "thread_id", "run_id", "step"],
    actions: (filter) => controls("inline", h("button.small", { onclick: () => download(filter()) }, "Export CSV")),
    columns: ["Tool", "Status", "Arguments", "Thread", "Took", "When"],
    load: async (filter, next) =>
      paged(await get("console/calls", { ...filter, ...next, limit: PAGE }), (last) => ({ after: last.seq })),
    cells: (call) => [
      h("a.mono.whole-row", { href: to("call", { id: call.id }), "data-row": true }, exact(call.tool)),
      callBadge(call),
      h("span.mono", brief(call.args)),
      threadLink(call.thread_id),
      duration(call.latency_ms),
      ago(call.created_at),
    ],
    none: {
      at_all: [
        "No calls yet",
        "Each time an agent uses a tool, the call is recorded here with its arguments and its outcome.",
      ],
      filtered: "Names are matched by any part, in any case. Arguments and results are not searched.",
    },
  });
}
