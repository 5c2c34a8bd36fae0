// Why a run failed: the node, the error and its traceback, the state before the step, and what the model saw.

import { get } from "./api.js";
import { callRow } from "./call.js";
import { h, link, section, to } from "./dom.js";
import { clock, joined, runBadge, threadLink, whose } from "./format.js";
import { ALL, FEW, column, promptsColumn, stateView } from "./states.js";
import { exact, prose } from "./text.js";

export async function failurePage({ id, run: runId, limit = FEW }) {
  const { run, nodes, error, traceback, before, prompts, calls } = await get("console/thread/failure", {
    id,
    run: runId,
    limit,
  });
  const whole = to("failure", { id, run: runId, limit: ALL });
  const failedAt = run.moves.findLast(([status]) => status === "failed")?.[1];
  const since =
    run.status !== "failed" && h("p", "The run has been tried again since. It is now: ", runBadge(run.status));
  const frames = h("pre.traceback", { tabindex: 0 }, traceback);
  const page = h(
    "div.page.wide",
    link("thread", { id, tab: "timeline" }, "← Timeline"),
    h("header.title", h("h1", nodes.length ? ["Failed in ", exact(nodes.join(" › "))] : "The run failed")),
    h("p.quiet", joined([threadLink(id), whose(run), clock(failedAt)])),
    since,
    column("Error", h("p.problem.mono", prose(error)), traceback && section("Traceback, the latest call last", frames)),
    calls.length > 0 && column("Calls of this step", h("div", calls.map(callRow))),
    h(
      "div.columns.two",
      column("State before", before ? stateView(before, whole) : h("p.quiet", "That step has been pruned.")),
      promptsColumn(prompts, whole),
    ),
  );
  page.shown = () => frames.scrollTo(0, frames.scrollHeight);
  return page;
}
