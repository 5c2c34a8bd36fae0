// The list of threads.

import { get, graphs, may, post } from "./api.js";
import { requestId } from "./composer.js";
import { controls, dialog, h, to } from "./dom.js";
import { choice, search, statuses } from "./filters.js";
import { RUN_STATUSES, ago, badge, joined, threadBadge } from "./format.js";
import { PAGE, listing, paged } from "./listing.js";
import { exact } from "./text.js";

export async function threadsPage(params, signal, returning) {
  const drawings = await graphs();
  const names = [...drawings.keys()];
  const talkers = names.filter((name) => drawings.get(name).talks);
  const canStart = may("run") && talkers.length > 0;
  return listing({
    name: "threads",
    title: "Threads",
    params,
    signal,
    returning,
    filters: [
      search("q", "Id, user or tenant"),
      choice("status", "Status", "Any status", statuses(RUN_STATUSES)),
      choice("graph", "Agent", "Any agent", names),
    ],
    actions: () =>
      canStart && controls("inline", h("button.small.primary", { onclick: () => start(talkers) }, "New thread")),
    columns: ["Thread", "Status", "User", "Agent", "Last active"],
    load: async (filter, next) =>
      paged(await get("console/threads", { ...filter, ...next, limit: PAGE }), (last) => ({
        after_id: last.id,
        after_time: last.updated_at,
      })),
    cells: (thread) => [
      [
        h("a.mono.whole-row", { href: to("thread", { id: thread.id }), "data-row": true }, exact(thread.id)),
        thread.forked_from && [" ", badge("Fork", "plain")],
      ],
      threadBadge(thread),
      joined([thread.user, thread.tenant].map((name) => name && exact(name))),
      exact(thread.graph),
      ago(thread.updated_at),
    ],
    none: {
      at_all: [
        "No threads yet",
        "A thread is one conversation with an agent. ",
        canStart ? "Start one with New thread." : "Each one will be listed here.",
      ],
      filtered: "Names are matched by any part, in any case. Messages are not searched.",
    },
  });
}

function start(names) {
  const graph = h(
    "select",
    names.map((name) => h("option", name)),
  );
  const text = h("textarea", { rows: 4, required: true, autofocus: true });
  const idFor = requestId();
  async function act() {
    const body = { graph: graph.value, text: text.value, request_id: idFor(text.value) };
    location.hash = to("thread", { id: (await post("console/messages", body)).thread_id });
  }
  const fields = h("div.fields", h("label.field", "Agent", graph), h("label.field", "First message", text));
  dialog("New thread", fields, { verb: "Start", act });
}
