// The list of threads.

import { get, graphs, may, me, post } from "./api.js";
import { dialog, h, to } from "./dom.js";
import { RUN_STATUSES, ago, badge, runBadge } from "./format.js";
import { PAGE, choice, listing, search, statuses } from "./listing.js";
import { exact } from "./text.js";
import { requestId } from "./conversation.js";

export async function threadsPage(params, signal) {
  const names = [...(await graphs()).keys()];
  const canStart = may("run") && names.length > 0;
  return listing({
    name: "threads",
    title: "Threads",
    params,
    signal,
    filters: [
      search("prefix", "Id starts with"),
      !me.confined && search("user", "User"),
      choice("status", "Any status", statuses(RUN_STATUSES)),
      choice("graph", "Any graph", names.map((name) => [name, name])),
    ],
    actions: () => canStart && h("button.small.primary", { onclick: () => start(names) }, "New thread"),
    columns: ["Thread", "Status", "User", "Graph", "Last active"],
    load: (filter, last) => get("console/threads", { ...filter, after_id: last?.id, after_time: last?.updated_at, limit: PAGE }),
    cells: (thread) => [
      [
        h("a.mono.whole-row", { href: to("thread", { id: thread.id }), "data-row": true }, exact(thread.id)),
        thread.forked_from && [" ", badge("Fork", "plain")],
      ],
      runBadge(thread.status),
      thread.user && exact(thread.user),
      exact(thread.graph),
      ago(thread.updated_at),
    ],
    none: {
      at_all: ["No threads yet", "A thread is one conversation with an agent. ", canStart ? "Start one with New thread." : "Each one will be listed here."],
      filtered: "An id is matched from its start, and a user's name in full.",
    },
  });
}

function start(names) {
  const graph = h("select", names.map((name) => h("option", name)));
  const text = h("textarea", { rows: 4, required: true, autofocus: true });
  const idFor = requestId();
  async function act() {
    const body = { graph: graph.value, text: text.value, request_id: idFor(text.value) };
    location.hash = to("thread", { id: (await post("console/messages", body)).thread_id });
  }
  const fields = h("div.fields", h("label.field", "Graph", graph), h("label.field", "First message", text));
  dialog("New thread", fields, { verb: "Start", act });
}
