// A thread's messages, the last page first, then those that wait their turn.

import { get, may } from "./api.js";
import { composer } from "./composer.js";
import { controls, empty, fill, h, patch, section } from "./dom.js";
import { badge, clock } from "./format.js";
import { messageView } from "./messages.js";
import { touching } from "./poll.js";
import { cancelWaiting, inputView } from "./runs.js";
import { value } from "./text.js";

const PAGE = 50;

export function conversationView(id, changed, talks) {
  const load = (params) => get("console/thread/messages", { id, limit: PAGE, ...params });
  const [list, rest, queued] = [h("div.messages"), h("div"), h("div.messages.queued")];
  const earlier = h("button.more", { onclick: showEarlier }, "Show earlier messages");
  const scroller = h(
    "div.scroller",
    { tabindex: 0, role: "log", "aria-label": "Conversation" },
    earlier,
    list,
    rest,
    queued,
  );
  const toEnd = () => scroller.scrollTo(0, scroller.scrollHeight);
  const box = may("run") && talks && composer(id, () => changed().then(toEnd));
  let start = null;
  let position;

  function draw(page) {
    if (start === null || page.start < start || page.start > start + list.children.length) {
      fill(list);
      start = page.start;
    }
    page.messages.forEach((message, at) => {
      const slot = list.children[page.start + at - start] ?? list.appendChild(h("div"));
      patch(slot, message, () => messageView(message));
    });
    while (start + list.children.length > page.start + page.messages.length) list.lastChild.remove();
    earlier.hidden = start === 0;
    patch(rest, list.firstChild ? null : page.fields, () => {
      if (list.firstChild) return null;
      return Object.keys(page.fields).length
        ? section("State", value(page.fields))
        : empty("No messages yet", "They appear here as the run goes.");
    });
  }

  async function showEarlier() {
    earlier.disabled = true;
    const page = await load({ before: start }).finally(() => (earlier.disabled = false));
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    list.prepend(...page.messages.map((message) => h("div", messageView(message))));
    start = page.start;
    earlier.hidden = start === 0;
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }

  function waitingView(run) {
    const cancel =
      may("run") && controls("end", h("button.small", { onclick: () => cancelWaiting(id, run, changed) }, "Cancel"));
    const label = run.start_at ? `Starts ${clock(run.start_at)}` : "Waiting for its turn";
    return h("div.message.human.waiting", h("div.top", badge(label, "wait"), cancel), inputView(run.input));
  }

  /** A message leaves the queue and joins the conversation in one drawing, so it is never out of sight. */
  async function update(now) {
    if (box) box.follow(now);
    const moment = JSON.stringify([now.snapshot.checkpoint_id, now.calls.map((call) => call.status), now.queued]);
    if (position === moment) return;
    const page = await load();
    if (position && touching()) return;
    const following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    position = moment;
    draw(page);
    patch(queued, now.queued, () => now.queued.map(waitingView));
    if (following && !scroller.querySelector("summary:hover")) toEnd();
  }

  return { element: [scroller, box?.element], update, shown: toEnd };
}
