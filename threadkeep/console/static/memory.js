// What agents remember, and revoking it.

import { get, may, me, send } from "./api.js";
import { dialog, h } from "./dom.js";
import { ago, capital, threadLink } from "./format.js";
import { PAGE, choice, listing, search } from "./listing.js";
import { exact, prose, value } from "./text.js";

const KINDS = { semantic: "Fact", episodic: "Event", procedural: "How-to" };

const content = (memory) => [memory.text && h("p", prose(memory.text)), memory.data && value(memory.data)];

function load({ query, forgotten, ...filter }, last) {
  if (query && !forgotten) return last ? Promise.resolve([]) : get("memory/recall", { ...filter, query, limit: 20 });
  return get("memory", { ...filter, forgotten, newest_first: true, after: last?.seq, limit: PAGE });
}

export function memoryPage(params, signal) {
  return listing({
    name: "memory",
    title: "Memory",
    params,
    signal,
    filters: [
      search("query", "Search"),
      !me.confined && search("user", "User"),
      choice("kind", "Any kind", Object.entries(KINDS)),
      choice("forgotten", "Remembered", [["true", "Revoked"]]),
    ],
    columns: ["Memory", "Whose", "Kind", "From", "Kept", ""],
    load,
    cells: (memory, reload) => [
      memory.forgotten_at
        ? h("span.quiet", "Revoked ", memory.forgotten_by && ["by ", exact(memory.forgotten_by), " "], ago(memory.forgotten_at))
        : content(memory),
      memory.user ? exact(memory.user) : memory.scope === "shared" ? "Everyone" : "One thread",
      KINDS[memory.kind],
      [capital(memory.source), memory.thread_id && [" in ", threadLink(memory.thread_id)]],
      ago(memory.created_at),
      may("run") && !memory.forgotten_at && h("button.small", { onclick: () => revoke(memory, reload), "data-row": true }, "Revoke"),
    ],
    none: {
      at_all: ["Nothing is remembered", "What an agent keeps for later conversations appears here, where you can revoke it."],
      filtered: "A search looks where an agent would: in shared memories, and in those of the user whom you name.",
    },
  });
}

function revoke(memory, reload) {
  const warning = h("p", "What it says is deleted for good, and no agent will recall it again.");
  const act = () => send("DELETE", `memory/${encodeURIComponent(memory.id)}`).then(reload);
  dialog("Revoke this memory?", [h("blockquote", content(memory)), warning], { verb: "Revoke", act, danger: true });
}
