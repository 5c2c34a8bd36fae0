// A thread's steps and their calls, newest first, under the run that made them.

import { get } from "./api.js";
import { showCall } from "./calls.js";
import { empty, fill, h, to } from "./dom.js";
import { callBadge, capital, clock, count, dollars, duration, runBadge, spent } from "./format.js";
import { words } from "./messages.js";
import { brief, exact, prose } from "./text.js";

const PAGE = 40;

export function stepName({ kind, nodes }) {
  return kind === "node" ? exact(nodes.join(", ")) : capital(kind);
}

export async function timelineView(id) {
  const list = h("div.steps");
  const more = h("button.more", { onclick: () => show(last) }, "Show earlier steps");
  const fresh = h("button.small.news-button.absent", { onclick: () => show() }, "Show new steps");
  let last, position;

  async function show(after) {
    more.disabled = true;
    const steps = await get("console/thread/steps", { id, after: after?.step, limit: PAGE }).finally(() => (more.disabled = false));
    if (!after) fill(list, !steps.length && empty("No steps yet", "Each step of a run is listed here once it has finished."));
    if (!after) fresh.classList.add("absent");
    const longest = Math.max(1, ...steps.map((step) => step.ms));
    last = after;
    for (const step of steps) {
      if (!last || last.run?.id !== step.run?.id) list.append(runRow(step));
      list.append(stepRow(id, step, longest), ...step.calls.map(callRow));
      last = step;
    }
    more.hidden = steps.length < PAGE || last.step <= 0;
  }

  async function update({ snapshot }) {
    if (position !== undefined && position !== snapshot.checkpoint_id) fresh.classList.remove("absent");
    position = snapshot.checkpoint_id;
  }

  await show();
  return { element: h("div.scroller", fresh, list, more), update };
}

function runRow({ run }) {
  if (!run) return h("div.run", h("strong", "Outside this thread's runs"));
  const totals = [`${duration(run.usage.seconds * 1000)} at work`, spent(run.usage)].filter(Boolean).join(" · ");
  return h("div.run", h("strong", clock(run.moves[0][1])), runBadge(run.status), h("span.quiet.end", totals));
}

function stepRow(id, { step, trigger, messages, fields, calls, tokens, cost, ms }, longest) {
  const asked = messages[0]?.tool_calls?.map((call) => call.name).join(", ");
  const said = !calls.length && ((messages[0]?.content && words(messages[0]).slice(0, 200)) || (asked && `Asks for ${asked}`));
  const by = trigger.kind === "node" && trigger.by.length ? `Decided by ${trigger.by.join(", ")}` : null;
  const bar = h("i");
  bar.style.width = `${(100 * ms) / longest}%`;
  return h(
    "a.step",
    { href: to("step", { id, step }), "data-row": true },
    h("span.quiet", step),
    h("strong", stepName(trigger)),
    h("span.gist", prose(by || said || (calls.length ? count(calls.length, "call") : fields.length ? `Changed ${fields.join(", ")}` : "No change"))),
    h("span.quiet.tokens", tokens > 0 && [count(tokens, "token"), cost !== null && ` · ${dollars(cost)}`]),
    h("span.bar", bar),
    h("span.quiet.took", duration(ms)),
  );
}

function callRow(call) {
  return h(
    "button.step.of-call",
    { onclick: () => showCall(call), "data-row": true },
    h("span"),
    h("span.mono", "↳ ", exact(call.tool)),
    h("span.gist", callBadge(call.status), " ", h("span.mono", brief(call.args))),
    h("span.tokens"),
    h("span.bar"),
    h("span.quiet.took", duration(call.latency_ms)),
  );
}
