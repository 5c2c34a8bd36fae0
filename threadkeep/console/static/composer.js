// The box that sends a message, and says beforehand what sending will do.

import { post } from "./api.js";
import { controls, dialog, fill, h, query } from "./dom.js";
import { count } from "./format.js";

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

/** What a message would do to the thread as it stands. Its children's requests count as its own. */
function warning({ requests, run }) {
  const withdrawn = requests.filter((request) => request.kind !== "doubt" && request.on_message !== "keep");
  if (withdrawn.length)
    return `Sending withdraws ${withdrawn.length > 1 ? count(withdrawn.length, "open request") : "the open request"}.`;
  if (requests.some((request) => request.on_message === "keep"))
    return "The open request stays open if you send a message.";
  return (
    ["queued", "running", "awaiting_tool", "awaiting_human"].includes(run?.status) &&
    "The thread is busy, so a message waits for its turn."
  );
}

export function composer(id, sent) {
  const text = h("textarea", { rows: 2, "aria-label": "Message", placeholder: "Send a message" }, drafts.get(id));
  const [hint, button] = [h("small", { role: "status" }), h("button.primary", "Send")];
  let [idFor, problem, now] = [requestId(), null, null];

  function tell() {
    const caution = warning(now);
    fill(hint, problem ?? (caution || "Ctrl+Enter or ⌘+Enter sends.")).className = problem
      ? "problem"
      : caution
        ? "warning"
        : "";
  }

  async function send() {
    button.disabled = text.readOnly = true;
    try {
      await post(`console/thread/messages${query({ id })}`, { text: text.value, request_id: idFor(text.value) });
      [text.value, idFor, problem] = ["", requestId(), null];
      drafts.delete(id);
      await sent();
    } catch (error) {
      problem = error.message;
    }
    button.disabled = text.readOnly = false;
    tell();
  }

  function onsubmit(event) {
    event.preventDefault();
    if (!text.value.trim() || button.matches(":disabled")) return;
    // After a lost answer the id is the same, and the server itself sees that this is a repeat.
    if (problem || !now.queued.some((run) => run.input === text.value)) return void send();
    const why = h(
      "p",
      "The same message is already waiting for its turn. If you send it again, the agent gets both, and may act twice.",
    );
    dialog("Send it twice?", why, { verb: "Send it again", act: send, danger: true });
  }

  text.oninput = () => {
    drafts.set(id, text.value);
    problem = null;
  };
  text.onkeydown = (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && onsubmit(event));
  function follow(standing) {
    now = standing;
    tell();
  }
  return { element: h("form.composer", { onsubmit }, text, controls("inline", button), hint), follow };
}
