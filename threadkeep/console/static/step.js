// One step: the state before it, the state after it, and what the model saw, side by side.

import { get, may } from "./api.js";
import { callRow } from "./call.js";
import { controls, h, link, to } from "./dom.js";
import { clock, threadLink } from "./format.js";
import { fork } from "./runs.js";
import { ALL, FEW, column, promptsColumn, stateView } from "./states.js";
import { exact } from "./text.js";
import { stepName } from "./timeline.js";

export async function stepPage({ id, step, limit = FEW }) {
  const found = await get("console/thread/step", { id, step, limit });
  const { before, after, prompts, trigger, calls } = found;
  const whole = to("step", { id, step, limit: ALL });
  const go = (label, target) =>
    h(
      "button.small",
      { disabled: target === null, onclick: () => (location.hash = to("step", { id, step: target })) },
      label,
    );
  const forkButton =
    may("manage") && controls("inline", h("button.small", { onclick: () => fork(id, found.step) }, "Fork from here"));
  return h(
    "div.page.wide",
    link("thread", { id, tab: "timeline" }, "← Timeline"),
    h(
      "header.title",
      h("h1", `Step ${found.step} · `, stepName(trigger)),
      h("div.buttons", go("Previous", found.previous), go("Next", found.next), forkButton),
    ),
    h(
      "p.quiet",
      threadLink(id),
      " · ",
      clock(found.time),
      !calls.length && trigger.by.length > 0 && [" · by ", exact(trigger.by.join(", "))],
    ),
    calls.length > 0 && column("Calls", h("div", calls.map(callRow))),
    h(
      "div.columns",
      column("State before", stateView(before, whole, after, "removed")),
      column("State after", stateView(after, whole, before, "added")),
      promptsColumn(prompts, whole),
    ),
  );
}
