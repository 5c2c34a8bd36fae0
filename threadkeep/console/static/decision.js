// The buttons and the fields with which a request is decided.

import { post } from "./api.js";
import { controls, fill, h } from "./dom.js";
import { schemaForm } from "./form.js";

// What was typed and not sent, by request, so that a look at another page does not lose it.
const drafts = new Map();

/** `note`, `answer` and `edit` are the request's fields. The last is there only while its arguments are being edited. */
export function draftFor({ request, predecessor }) {
  if (!drafts.has(request.id)) {
    const answers = {
      question: () => schemaForm(request.schema ?? {}, predecessor?.answer ?? undefined, { label: "Your answer" }),
      doubt: () => schemaForm({}, undefined, { label: "Its result, if it took effect", required: false }),
    };
    const note =
      request.kind !== "doubt" && h("input", { "aria-label": "Note", placeholder: notePlaceholder(request) });
    drafts.set(request.id, { note, answer: answers[request.kind]?.(), edit: null });
  }
  return drafts.get(request.id);
}

export const dropDraft = (id) => drafts.delete(id);

const notePlaceholder = ({ kind }) => (kind === "question" ? "If you reject it, say why" : "Note or reason (optional)");

/** `decide(act)` is called with the function that sends the choice. */
export function decisionView(request, draft, decide) {
  const send = (verb, body) => post(`approvals/${request.id}/${verb}`, body);
  const reason = () => draft.note.value.trim() || null;
  const approve = () => send("approve", { reason: reason(), args: draft.edit?.changes() });
  const reject = () => send("reject", { reason: reason() });
  const resolve = (body) => post(`calls/${request.id}/resolve`, body);
  const stop = ["danger", "Reject and cancel the run", reject];
  const choices = {
    approval: [
      ["danger", "Reject", reject],
      ["primary", "Approve", approve],
    ],
    pause: [stop, ["primary", "Approve", approve]],
    question: [stop, ["primary", "Answer", () => send("answer", { value: draft.answer.read() })]],
    doubt: [
      ["plain", "It did not", () => resolve({ applied: false })],
      ["primary", "It took effect", () => resolve({ applied: true, result: draft.answer.read() })],
    ],
  };
  const buttons = choices[request.kind].map(([tone, label, act]) =>
    h(`button.${tone}`, { onclick: () => decide(act) }, label),
  );
  const fields = h("fieldset.fields", draft.answer?.element, draft.note);
  /** Someone who has voted can still reject, or approve other arguments. */
  function follow({ busy, closed, barred }) {
    const [no, yes] = buttons;
    fields.disabled = closed || (Boolean(barred) && barred !== "voted");
    fields.classList.toggle("absent", closed);
    no.disabled = busy || fields.disabled;
    yes.disabled = no.disabled || (barred === "voted" && !draft.edit);
    if (request.kind === "approval") fill(yes, draft.edit ? "Approve as edited" : "Approve");
  }
  return { element: h("div.decision", fields, controls("buttons", buttons)), follow };
}
