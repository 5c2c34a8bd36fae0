// One thread: its conversation, its timeline or its graph, beside the facts about it.

import { get, graphs, may, post } from "./api.js";
import { conversationView } from "./conversation.js";
import { controls, empty, fill, h, patch, query, section, to } from "./dom.js";
import { threadBadge } from "./format.js";
import { graphView } from "./graph.js";
import { poll } from "./poll.js";
import { cancelRun, fork } from "./runs.js";
import { about, standing } from "./standing.js";
import { exact, prose } from "./text.js";
import { timelineView } from "./timeline.js";

const TABS = { conversation: "Conversation", timeline: "Timeline", graph: "Graph" };

export async function threadPage({ id, tab }, signal) {
  tab = Object.hasOwn(TABS, tab) ? tab : "conversation";
  const changed = () => refresh();
  let [now, drawings] = await Promise.all([get("console/thread", { id }), graphs()]);
  const drawing = drawings.get(now.thread.graph);
  const graph = drawing && (await graphView(drawing, { zoomable: tab === "graph" }));
  const picture = graph?.element ?? h("p.quiet", "This server does not have the graph's code.");
  const panes = {
    conversation: () => conversationView(id, changed, drawing?.talks),
    timeline: () => timelineView(id),
    graph: () => ({ element: picture, update: async () => {}, shown: graph?.shown }),
  };
  const pane = panes[tab]();
  const [status, line, details] = [h("span.status"), h("p.standing", { role: "status" }), h("div")];
  // A refused Resume is told only for as long as the run stands as it did then.
  let refusal = {};
  const moment = () => JSON.stringify([now.run?.id, now.run?.moves]);

  async function resume() {
    resumeButton.disabled = true;
    refusal = await post(`console/thread/resume${query({ id })}`).then(
      () => ({}),
      ({ message }) => ({ message, at: moment() }),
    );
    refresh();
  }

  const resumeButton = h("button.small", { onclick: resume }, "Resume");
  const forkButton = h("button.small", { onclick: () => fork(id), disabled: !drawing }, "Fork");
  const cancelButton = h("button.small", { onclick: () => cancelRun(now, changed) }, "Cancel run");

  function draw() {
    const { thread, run, snapshot } = now;
    const problem = refusal.at === moment() && refusal.message;
    const [words, tone] = problem ? [prose(problem), "bad"] : standing(now);
    resumeButton.disabled = !drawing || !now.resumable;
    cancelButton.disabled = !run || ["succeeded", "failed", "cancelled"].includes(run.status);
    patch(status, [thread.status, thread.stalled], () => threadBadge(thread));
    patch(line, [now, problem], () => words);
    line.dataset.tone = tone;
    patch(details, [run, snapshot.goal, snapshot.plan, now.children, thread.metadata], () => about(now));
    const open = snapshot.tasks.filter((task) => task.status !== "finished").map((task) => task.node);
    graph?.mark(thread.status === "succeeded" ? ["__end__"] : open, thread.status === "failed");
  }

  async function update() {
    now = await get("console/thread", { id });
    draw();
    await pane.update(now);
  }

  draw();
  await pane.update(now);
  const refresh = poll(signal, 1000, update, () => {
    document.querySelector("dialog")?.close();
    page.className = "";
    fill(page, empty("This thread has been erased", "Its messages, calls and requests are gone."));
  });

  const tabLink = ([name, label]) =>
    h("a", { href: to("thread", { id, tab: name }), "aria-current": name === tab && "page" }, label);
  const buttons = may("run") && controls("buttons", resumeButton, may("manage") && forkButton, cancelButton);
  const small =
    tab !== "graph" &&
    section("Graph", h("a", { href: to("thread", { id, tab: "graph" }), title: "Enlarge" }, picture));
  const page = h(
    `div.thread.on-${tab}`,
    h("header.title", h("h1.mono", exact(id)), status, buttons),
    h("nav.tabs", { "aria-label": "Views of the thread" }, Object.entries(TABS).map(tabLink)),
    h("div.pane", line, pane.element),
    h("aside", details, small),
  );
  page.shown = pane.shown;
  return page;
}
