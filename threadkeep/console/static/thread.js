// One thread: its conversation or its timeline, beside its graph.

import { get, graphs, may, poll, post } from "./api.js";
import { conversationView } from "./conversation.js";
import { dialog, facts, h, patch, query, section, to } from "./dom.js";
import { clock, duration, runBadge, spent, threadLink } from "./format.js";
import { graphView } from "./graph.js";
import { exact, prose } from "./text.js";
import { timelineView } from "./timeline.js";

const TABS = { conversation: "Conversation", timeline: "Timeline", graph: "Graph" };

export async function threadPage({ id, tab }, signal) {
  tab = Object.hasOwn(TABS, tab) ? tab : "conversation";
  const changed = () => refresh();
  let [now, drawings, pane] = await Promise.all([
    get("console/thread", { id }),
    graphs(),
    tab === "timeline" ? timelineView(id) : conversationView(id, changed),
  ]);
  const drawing = drawings.get(now.thread.graph);
  const graph = drawing && graphView(drawing);
  const [status, line, details] = [h("span.status"), h("p.standing", { role: "status" }), h("div")];
  let problem = null;

  async function resume() {
    problem = null;
    resumeButton.disabled = true;
    await post(`console/thread/resume${query({ id })}`).catch((error) => (problem = error.message));
    refresh();
  }

  function cancel() {
    const { run_id } = now.thread;
    const act = () => post(`console/thread/cancel${query({ id })}`, { run_id }).then(refresh);
    const text = "No more calls will start, and what waits for a decision is withdrawn. What has been done stays done.";
    dialog("Cancel this run?", h("p", text), { verb: "Cancel the run", act, danger: true });
  }

  const resumeButton = h("button.small", { onclick: resume }, "Resume");
  const forkButton = h("button.small", { onclick: () => fork(id), disabled: !drawing }, "Fork");
  const cancelButton = h("button.small", { onclick: cancel }, "Cancel run");

  function draw() {
    const { thread, run, snapshot } = now;
    resumeButton.disabled = !drawing || !(thread.stalled || thread.status === "failed" || !run);
    cancelButton.disabled = !run || ["succeeded", "failed", "cancelled"].includes(run.status);
    patch(status, thread.status, () => runBadge(thread.status));
    patch(line, [thread.status, snapshot.pending_decisions, snapshot.node, problem], () => (problem ? prose(problem) : standing(now)));
    line.dataset.tone = problem || thread.status === "failed" ? "bad" : snapshot.pending_decisions.length ? "wait" : "";
    patch(details, [run, snapshot.goal, snapshot.plan], () => about(now));
    const open = snapshot.tasks.filter((task) => task.status !== "finished").map((task) => task.node);
    graph?.mark(thread.status === "succeeded" ? ["__end__"] : open);
  }

  const refresh = poll(signal, 1000, async () => {
    now = await get("console/thread", { id });
    draw();
    await pane.update(now);
  });
  draw();
  await pane.update(now);

  const link = ([name, label]) => h(`a.${name}-tab`, { href: to("thread", { id, tab: name }), "aria-current": name === tab && "page" }, label);
  const page = h(
    `div.thread.on-${tab}`,
    h(
      "header.title",
      h("h1.mono", exact(id)),
      status,
      may("run") && h("div.buttons", resumeButton, may("manage") && forkButton, cancelButton),
    ),
    h("nav.tabs", { "aria-label": "Views of the thread" }, Object.entries(TABS).map(link)),
    h("div.pane", line, pane.element),
    h("aside", section("Graph", graph?.element ?? h("p.quiet", "This server does not have the graph's code.")), details),
  );
  page.shown = pane.shown;
  return page;
}

export function fork(id, step) {
  const from = step === undefined ? "all of this one's past" : `this one's past up to step ${step}`;
  const text = `A new thread gets ${from}, and waits for you to resume it. Every effect in that run needs approval.`;
  async function act() {
    location.hash = to("thread", { id: (await post(`console/thread/fork${query({ id })}`, { step })).id });
  }
  dialog("Fork this thread?", h("p", text), { verb: "Fork", act });
}

function standing({ thread, run, snapshot }) {
  const [request] = snapshot.pending_decisions;
  if (request) {
    const what = { approval: " needs approval. ", doubt: " is in doubt. ", question: "A question is open. ", pause: "It is paused. " };
    return [request.tool && exact(request.tool), what[request.kind], h("a", { href: to("inbox", { id: request.id }) }, "Review it")];
  }
  const at = snapshot.node ? [" at ", exact(snapshot.node), "."] : ".";
  const words = {
    queued: "The run waits for a worker.",
    running: ["Running", at],
    succeeded: "The last run finished.",
    failed: ["The run failed: ", prose(run?.error)],
    cancelled: "The last run was cancelled.",
  };
  return run ? (words[thread.status] ?? ["Waiting", at]) : "No run has started here. Resume it, or send a message.";
}

function about({ thread, run, snapshot }) {
  return [
    section(
      "Thread",
      facts({
        Graph: exact(thread.graph),
        User: thread.user && exact(thread.user),
        Started: clock(thread.created_at),
        "Fork of": thread.forked_from && threadLink(thread.forked_from),
        Calls: h("a", { href: to("calls", { thread_id: thread.id }) }, "See them all"),
      }),
    ),
    run &&
      section(
        "Latest run",
        facts({
          Goal: snapshot.goal && prose(snapshot.goal),
          Plan: snapshot.plan.length > 0 && h("ol", snapshot.plan.map((item) => h("li", prose(item)))),
          Steps: run.steps,
          "At work": duration(run.usage.seconds * 1000),
          Cost: spent(run.usage),
          Error: run.error && prose(run.error),
        }),
      ),
  ];
}
