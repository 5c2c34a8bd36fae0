// What agents remember, and revoking it.

import { get, may, send } from "./api.js";
import { controls, dialog, h } from "./dom.js";
import { choice, search } from "./filters.js";
import { ago, callLink, capital, count, joined, threadLink } from "./format.js";
import { listing } from "./listing.js";
import { exact, prose, value } from "./text.js";

const KINDS = { semantic: "Fact", episodic: "Event", procedural: "How-to" };

const content = (memory) => [memory.text && h("p", prose(memory.text)), memory.data && value(memory.data)];

async function load(filter, next) {
  const { rows, after, matches, read } = await get("console/memories", { ...filter, ...next });
  const found =
    matches !== null &&
    `${count(matches, "result")}${read ? ` among the newest ${read.toLocaleString()} memories` : ""}.`;
  const revoked =
    filter.forgotten &&
    "A revoked memory has no text left, so a search looks only at its user, its thread and who revoked it.";
  return { rows, next: after && { after }, note: [found, revoked].filter(Boolean).join(" ") };
}

export function memoryPage(params, signal, returning) {
  return listing({
    name: "memory",
    title: "Memory",
    params,
    signal,
    returning,
    filters: [
      search("q", "Text or user"),
      choice("kind", "Kind", "Any kind", Object.entries(KINDS)),
      choice("forgotten", "Status", "Remembered", [["true", "Revoked"]]),
    ],
    columns: ["Memory", "Whose", "Kind", "From", "Kept", ""],
    load,
    cells: (memory, reload) => [
      memory.forgotten_at
        ? h(
            "span.quiet",
            "Revoked ",
            memory.forgotten_by && ["by ", exact(memory.forgotten_by), " "],
            ago(memory.forgotten_at),
          )
        : content(memory),
      joined([
        memory.user ? exact(memory.user) : memory.scope === "shared" ? "Everyone" : "One thread",
        memory.tenant && exact(memory.tenant),
      ]),
      KINDS[memory.kind],
      [capital(memory.source), memory.thread_id && [" in ", threadLink(memory.thread_id)]],
      ago(memory.created_at),
      may("run") && !memory.forgotten_at && revokeButton(memory, reload),
    ],
    none: {
      at_all: [
        "Nothing is remembered",
        "What an agent keeps for later conversations appears here, where you can revoke it.",
      ],
      filtered: "Every word must be found, by any part and in any case.",
    },
  });
}

function revokeButton(memory, reload) {
  return controls("inline", h("button.small", { onclick: () => revoke(memory, reload), "data-row": true }, "Revoke"));
}

/** A memory that came from a thread is also in that thread's record, which only erasing the thread removes. */
function revoke(memory, reload) {
  const { id, thread_id, call_id } = memory;
  const erase = h("input", { type: "checkbox" });
  const copies = thread_id && [
    h(
      "p",
      "Its words stay in the record of the thread ",
      threadLink(thread_id),
      call_id && [", and in ", callLink(call_id, "the call that stored it")],
      ".",
    ),
    may("manage") &&
      h(
        "label.check",
        erase,
        "Erase that thread too, with all its messages, calls and memories. This cannot be undone.",
      ),
  ];
  async function act() {
    await send("DELETE", `memory/${encodeURIComponent(id)}`);
    if (erase.checked) await send("DELETE", `threads/${encodeURIComponent(thread_id)}`);
    await reload();
  }
  const text = h("p", "The memory is deleted, and no agent will recall it again.");
  dialog("Revoke this memory?", [h("blockquote", content(memory)), text, copies], {
    verb: "Revoke",
    act,
    danger: true,
  });
}
