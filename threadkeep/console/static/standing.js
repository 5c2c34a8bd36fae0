// Where a thread stands, in one line and as a list of facts.

import { facts, h, link, section } from "./dom.js";
import { WAIT, callLink, clock, duration, joined, requestLink, spent, threadLink } from "./format.js";
import { exact, prose, value } from "./text.js";

const ASKS = {
  approval: " needs approval",
  doubt: " is in doubt",
  question: "A question is open",
  pause: "It is paused",
};

/** The line, and its tone. */
export function standing(now) {
  const { thread, run, snapshot, requests } = now;
  if (thread.status === "failed") {
    return [[link("failure", { id: thread.id, run: run.id }, "The run failed"), ": ", prose(run.error)], "bad"];
  }
  if (thread.stalled && thread.status === "running") {
    return ["The run has stalled: no process is carrying it on. A worker that has its graph will take it over.", "bad"];
  }
  if (requests.length) return [asking(thread, requests), "wait"];
  if (!run) return ["No run has started here. Resume it, or send a message.", ""];
  const at = snapshot.node ? [" at ", exact(snapshot.node), "."] : ".";
  const words = {
    queued: "The run waits for a worker.",
    running: ["Running", at],
    succeeded: "The last run finished.",
    cancelled: "The last run was cancelled.",
  };
  return [
    words[thread.status] ??
      (thread.stalled ? "The run can go on, and waits for a worker." : (waiting(now) ?? ["Waiting", at])),
    "",
  ];
}

function asking(thread, [request, ...others]) {
  const where = request.thread_id !== thread.id && " in a delegated thread";
  const rest = others.length > 0 && `, and ${others.length} more`;
  return [
    request.tool && exact(request.tool),
    ASKS[request.kind],
    where,
    rest,
    ". ",
    requestLink(request.id, "Review it"),
  ];
}

function waiting({ calls, wakes_at }) {
  const until = wakes_at && ` until ${clock(wakes_at)}`;
  const wait = calls.find((call) => call.tool === WAIT);
  if (wait)
    return [
      "It waits for the signal ",
      callLink(wait.id, exact(wait.args.name)),
      wait.args.key && [" with the key ", exact(wait.args.key)],
      until,
      ".",
    ];
  const follower = calls.find((call) => call.follows);
  if (follower)
    return [exact(follower.tool), " waits for ", callLink(follower.follows, "an earlier call with the same key"), "."];
  return until
    ? ["It sleeps", until, calls[0] && [", and then tries ", callLink(calls[0].id, exact(calls[0].tool))], "."]
    : null;
}

export function about({ thread, run, snapshot, parent, children }) {
  const ofThread = facts({
    Agent: exact(thread.graph),
    User: thread.user && exact(thread.user),
    Tenant: thread.tenant && exact(thread.tenant),
    Started: clock(thread.created_at),
    "Fork of": thread.forked_from && threadLink(thread.forked_from),
    "Delegated by": parent && threadLink(parent),
    "Delegated to":
      children &&
      joined(
        children.map(({ id, graph }) => link("thread", { id }, exact(graph))),
        ", ",
      ),
    Calls: link("calls", { thread_id: thread.id }, "See them all"),
    Requests: link("inbox", { q: thread.id, decided: true }, "Those that are decided"),
  });
  const ofRun =
    run &&
    facts({
      "Sent by": run.options.by && exact(run.options.by),
      Goal: snapshot.goal && prose(snapshot.goal),
      Plan:
        snapshot.plan.length > 0 &&
        h(
          "ol",
          snapshot.plan.map((item) => h("li", prose(item))),
        ),
      Steps: run.steps,
      "At work": duration(run.usage.seconds * 1000),
      Cost: spent(run.usage),
      Error: run.error && prose(run.error),
    });
  const metadata = Object.keys(thread.metadata ?? {}).length > 0 && section("Metadata", value(thread.metadata));
  return [section("Thread", ofThread), run && section("Latest run", ofRun), metadata];
}
