// What can be done to a thread's runs, each after a dialog that says what will happen.

import { post } from "./api.js";
import { dialog, h, query, to } from "./dom.js";
import { count } from "./format.js";
import { messageView } from "./messages.js";
import { prose, value } from "./text.js";

/** What a run was started with: a message's text, several messages, or any state. */
export function inputView(input) {
  if (typeof input === "string") return h("p", prose(input));
  return Object.keys(input ?? {}).join() === "messages" && Array.isArray(input.messages)
    ? input.messages.map(messageView)
    : value(input);
}

const cancel = (id, run_id) => post(`console/thread/cancel${query({ id })}`, { run_id });

export function cancelWaiting(id, run, changed) {
  const act = () => cancel(id, run.id).finally(changed);
  const text = h("p", "The agent will not get it. If its turn has come meanwhile, its run is stopped where it is.");
  dialog("Cancel this message?", [h("blockquote", inputView(run.input)), text], {
    verb: "Cancel the message",
    act,
    danger: true,
  });
}

/** The messages that wait go first, or the first of them would start as soon as the run has stopped. */
export function cancelRun({ thread, queued }, changed) {
  const waiting = queued.filter((run) => run.id !== thread.run_id && !run.start_at);
  const too = h("input", { type: "checkbox", checked: true });
  async function act() {
    for (const run of too.checked ? waiting.toReversed() : []) await cancel(thread.id, run.id);
    await cancel(thread.id, thread.run_id);
    await changed();
  }
  const content = [
    h("p", "No more calls will start, and what waits for a decision is withdrawn. What has been done stays done."),
    waiting.length > 0 &&
      h("label.check", too, `Also cancel ${count(waiting.length, "waiting message")}, which would start next`),
    waiting.map((run) => h("blockquote", inputView(run.input))),
  ];
  dialog("Cancel this run?", content, { verb: "Cancel the run", act, danger: true });
}

export function fork(id, step) {
  const from = step === undefined ? "all of this one's past" : `this one's past up to step ${step}`;
  const text = `A new thread gets ${from}, and waits for you to resume it. Every effect in that run needs approval.`;
  async function act() {
    location.hash = to("thread", { id: (await post(`console/thread/fork${query({ id })}`, { step })).id });
  }
  dialog("Fork this thread?", h("p", text), { verb: "Fork", act });
}
