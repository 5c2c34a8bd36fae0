// A thread's messages, the last page first, and the box that sends another.

import { get, may, post, touching } from "./api.js";
import { empty, fill, h, patch, query, section } from "./dom.js";
import { messageView } from "./messages.js";
import { value } from "./text.js";

const PAGE = 50;
// What was typed and not sent, by thread, so that a look at another page does not lose it.
const drafts = new Map();

/** Gives the same id while the text stays the same, so that sending again after a lost answer starts one run. */
export function requestId() {
  let last = {};
  return (text) => {
    if (last.text !== text) last = { text, id: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    return last.id;
  };
}

export async function conversationView(id, changed) {
  const load = (params) => get("console/thread/messages", { id, limit: PAGE, ...params });
  const [list, rest] = [h("div.messages"), h("div")];
  const earlier = h("button.more", { onclick: showEarlier }, "Show earlier messages");
  const scroller = h("div.scroller", { tabindex: 0, role: "log", "aria-label": "Conversation" }, earlier, list, rest);
  const toEnd = () => scroller.scrollTo(0, scroller.scrollHeight);
  const box = may("run") && composer(id, () => changed().then(toEnd));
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
      return Object.keys(page.fields).length ? section("State", value(page.fields)) : empty("No messages yet", "They appear here as the run goes.");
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

  async function update({ snapshot }) {
    if (box) box.warn(snapshot.pending_decisions.some((request) => request.kind !== "doubt"));
    if (position === snapshot.checkpoint_id) return;
    // The first page was fetched beside the first snapshot, so it may be the older: the next poll asks again.
    if (position === undefined) return void (position = "");
    const page = await load();
    if (touching()) return;
    const following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    position = snapshot.checkpoint_id;
    draw(page);
    if (following && !scroller.querySelector("summary:hover")) toEnd();
  }

  draw(await load());
  return { element: [scroller, box?.element], update, shown: toEnd };
}

function composer(id, sent) {
  const text = h("textarea", { rows: 2, "aria-label": "Message", placeholder: "Send a message" }, drafts.get(id));
  const [hint, button] = [h("small"), h("button.primary", "Send")];
  let [idFor, problem, waiting] = [requestId(), null, false];

  function tell() {
    const usual = waiting ? "Sending withdraws the open request." : "Ctrl+Enter or ⌘+Enter sends.";
    fill(hint, problem ?? usual).className = problem ? "problem" : "";
  }

  async function onsubmit(event) {
    event.preventDefault();
    const message = text.value;
    if (!message.trim() || button.disabled) return;
    button.disabled = text.readOnly = true;
    try {
      await post(`console/thread/messages${query({ id })}`, { text: message, request_id: idFor(message) });
      [text.value, idFor, problem] = ["", requestId(), null];
      drafts.delete(id);
      sent();
    } catch (error) {
      problem = error.message;
    }
    button.disabled = text.readOnly = false;
    tell();
  }

  text.oninput = () => drafts.set(id, text.value);
  text.onkeydown = (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && onsubmit(event));
  return { element: h("form.composer", { onsubmit }, text, button, hint), warn: (now) => ((waiting = now), tell()) };
}
