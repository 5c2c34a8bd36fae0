// A thread's steps, failures and calls, newest first, under the run that made them.

import { get } from "./api.js";
import { callRow } from "./call.js";
import { empty, fill, h, link, to } from "./dom.js";
import { badge, capital, clock, count, dollars, duration, joined, spent, threadBadge } from "./format.js";
import { words } from "./messages.js";
import { touching } from "./poll.js";
import { exact, prose } from "./text.js";

const PAGE = 40;

/** Branches that run the same node are counted. */
export function stepName({ kind, nodes }) {
  if (kind !== "node") return capital(kind);
  const groups = [...Map.groupBy(nodes, (name) => name)];
  return exact(groups.map(([name, all]) => (all.length > 1 ? `${name} ×${all.length}` : name)).join(", "));
}

export function timelineView(id) {
  const list = h("div.steps");
  const more = h("button.more", { onclick: showEarlier }, "Show earlier steps");
  const load = (params) => get("console/thread/steps", { id, limit: PAGE, ...params });
  let [rows, drawn, position, thread] = [[], new Map(), null, null];
  const finished = (some) => some.filter((row) => row.step !== null);

  /** A row that has not changed keeps its element, so that the focus and the scroll position stay. */
  function draw() {
    const longest = Math.max(1, ...rows.map((row) => row.ms ?? 0));
    const before = drawn;
    drawn = new Map();
    rows.forEach((row, at) => {
      const heads = !at || rows[at - 1].run?.id !== row.run?.id;
      const key = JSON.stringify([
        heads && [thread.run_id, thread.stalled],
        longest,
        row.run?.id,
        row.run?.status,
        heads ? row : { ...row, run: null },
      ]);
      drawn.set(key, before.get(key) ?? h("div", heads && runRow(row.run, thread), rowsOf(id, row, longest)));
    });
    if (!before.size || !rows.length)
      fill(list, !rows.length && empty("No steps yet", "Each step of a run is listed here."));
    for (const [key, element] of before) if (!drawn.has(key)) element.remove();
    [...drawn.values()].forEach(
      (element, at) => list.children[at] === element || list.insertBefore(element, list.children[at] ?? null),
    );
  }

  function took(page, limit) {
    more.hidden = finished(page).length < limit || finished(page).at(-1).step <= 0;
    draw();
  }

  async function showEarlier() {
    more.disabled = true;
    const page = await load({ after: finished(rows).at(-1).step }).finally(() => (more.disabled = false));
    rows = [...rows, ...page];
    took(page, PAGE);
  }

  async function update(now) {
    const moment = JSON.stringify(now);
    if (position === moment || (position && touching())) return;
    const limit = Math.min(Math.max(finished(rows).length, PAGE), 1000);
    rows = await load({ limit });
    [position, thread] = [moment, now.thread];
    took(rows, limit);
  }

  return { element: h("div.scroller", list, more), update };
}

function runRow(run, thread) {
  if (!run) return h("div.run", h("strong", "Outside this thread's runs"));
  const totals = joined([
    run.options.by && ["Sent by ", exact(run.options.by)],
    run.options.follow_up && "Follows up a decision",
    `${duration(run.usage.seconds * 1000)} at work`,
    spent(run.usage),
  ]);
  return h(
    "div.run",
    h("strong", clock(run.moves[0][1])),
    threadBadge({ status: run.status, stalled: thread.stalled && thread.run_id === run.id }),
    h("span.quiet.end", totals),
  );
}

function rowsOf(id, row, longest) {
  const { step, run, run_step, failure, calls, all_calls } = row;
  const all = { thread_id: id, run_id: run?.id, step: run_step };
  return [
    step !== null ? stepRow(id, row, longest) : !failure && absentRow(row),
    failure && failureRow(id, row),
    calls.map(callRow),
    all_calls > calls.length && h("p.rest", link("calls", all, `All ${count(all_calls, "call")} of this step`)),
  ];
}

function failureRow(id, { run, step, failure }) {
  const past = step !== null || run.status !== "failed";
  return h(
    "a.step.failure",
    { href: to("failure", { id, run: run.id }), "data-row": true },
    h("span"),
    h("strong", failure.nodes.length ? exact(failure.nodes.join(" › ")) : "Run"),
    h("span.gist", past ? badge("Failed before a retry", "plain") : badge("Failed", "bad"), " ", prose(failure.error)),
  );
}

/** A step that is not in the thread's history: it has not finished, never did, or is on another branch. */
function absentRow({ run, run_step, input, left }) {
  const said = input != null && prose(typeof input === "string" ? input : JSON.stringify(input));
  const row = (name, ...text) => h("div.step", h("span"), h("strong", name), h("span.gist", text));
  if (left) return row("Earlier branch", badge("Left", "plain"), " ", said);
  if (said) return row("Input", said);
  if (run_step > 0 && run_step <= run.steps) return row("Step", "It is not on the present branch");
  return row("Step", ["cancelled", "failed"].includes(run.status) ? "It never finished" : "It has not finished");
}

function gist({ trigger, messages: [message], fields, all_calls }) {
  if (trigger.kind === "prune") return "Earlier steps were pruned. Their calls are under Calls.";
  if (all_calls) return count(all_calls, "call");
  const asked = message?.tool_calls?.map((call) => call.name).join(", ");
  const said = (message?.content && words(message).slice(0, 200)) || (asked && `Asks for ${asked}`);
  return said || (fields.length ? `Changed ${fields.join(", ")}` : "No change");
}

function stepRow(id, row, longest) {
  const { step, trigger, tokens, cost, ms, calls } = row;
  const by = trigger.kind !== "input" &&
    !calls.length &&
    trigger.by.length > 0 && ["By ", exact(trigger.by.join(", ")), ". "];
  const bar = h("i");
  bar.style.width = `${(100 * ms) / longest}%`;
  return h(
    "a.step",
    { href: to("step", { id, step }), "data-row": true },
    h("span.quiet", step),
    h("strong", stepName(trigger)),
    h("span.gist", by, prose(gist(row))),
    h("span.quiet.tokens", tokens > 0 && [count(tokens, "token"), cost !== null && ` · ${dollars(cost)}`]),
    h("span.bar", bar),
    h("span.quiet.took", duration(ms)),
  );
}
