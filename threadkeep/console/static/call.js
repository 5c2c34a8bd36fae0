// One call: its page, and its row under a step.

import { get } from "./api.js";
import { empty, facts, fill, h, link, patch, section, to } from "./dom.js";
import { WAIT, callBadge, callLink, clock, duration, joined, requestLink, threadLink } from "./format.js";
import { poll } from "./poll.js";
import { brief, exact, prose, value } from "./text.js";
import { KINDS, deciders, decisions } from "./wording.js";

export async function callPage({ id }, signal) {
  const page = h("div.page.narrow");
  async function update() {
    const [call] = await get("console/calls", { id });
    if (!call) throw Object.assign(new Error("No call has this id."), { gone: true });
    patch(page, call, () => callView(call));
  }
  await update();
  poll(signal, 2000, update, () => fill(page, empty("This call is gone", "Its thread has been erased.")));
  return page;
}

function callView(call) {
  const open = ["pending", "ready", "started", "in_doubt"].includes(call.status);
  const due = call.tool === WAIT ? "Times out" : call.status === "in_doubt" ? "Looked into again" : "Next attempt";
  const about = facts({
    Thread: [threadLink(call.thread_id), " · ", link("thread", { id: call.thread_id, tab: "timeline" }, "Timeline")],
    "Made by": [call.place ? "Code" : "The model", call.node && [", in ", exact(call.node)]],
    "Delegated to": call.child && threadLink(call.child),
    Follows: call.follows && callLink(call.follows, "The call that had its key first"),
    Undoes: call.undoes && callLink(call.undoes, "An earlier call"),
    Asked: clock(call.created_at),
    [due]: open && clock(call.due_at),
    Took: duration(call.latency_ms),
    Effect: call.effect,
    Attempts: call.attempts,
    Key: h("span.mono", exact(call.key)),
  });
  return [
    h("header.title", h("h1.mono", exact(call.tool)), callBadge(call)),
    h(
      "div.column",
      about,
      section("Arguments", value(call.args)),
      call.requests.length > 0 && section("Requests", call.requests.map(requestView)),
      call.reasoning && section("The agent's reason", prose(call.reasoning)),
      call.note && section("Note", prose(call.note)),
      call.output !== null && section("Result", value(call.output)),
      call.error && section("Error", prose(call.error)),
    ),
  ];
}

function requestView(request) {
  return h(
    "div",
    requestLink(request.id, KINDS[request.kind][0]),
    request.status === "pending" && " · Still open",
    decisions(request),
  );
}

export function callRow(call) {
  const people = joined(
    call.requests.map(deciders).filter((names) => names.length),
    "; ",
  );
  return h(
    "a.step.of-call",
    { href: to("call", { id: call.id }), "data-row": true },
    h("span"),
    h("span.mono", call.undoes ? "↶ " : "↳ ", exact(call.tool)),
    h("span.gist", callBadge(call), " ", h("span.mono", brief(call.args))),
    h("span.tokens"),
    h("span.bar"),
    h("span.quiet.took", duration(call.latency_ms)),
    people.length > 0 && h("span.people", people),
  );
}
