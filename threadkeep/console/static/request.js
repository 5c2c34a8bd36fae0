// One request: what is asked, why, the decision on it, and what came of that.

import { get, me } from "./api.js";
import { argsView, earlierCalls } from "./arguments.js";
import { decisionView, draftFor, dropDraft } from "./decision.js";
import { empty, facts, fill, h, patch, section } from "./dom.js";
import { schemaForm } from "./form.js";
import { ago, badge, callLink, joined, left, requestLink, threadLink, whose } from "./format.js";
import { messageView } from "./messages.js";
import { poll } from "./poll.js";
import { exact, prose, value } from "./text.js";
import { aftermath, argsOf, consequences, decisions, headline, standing, tally, wasEdited } from "./wording.js";

// A double tap on whatever opened the request must not decide it.
export const SETTLING_MS = 400;

/** `changed()` is called after a decision, and `replace(id)` when another request takes this one's place. */
export async function requestView(id, signal, { changed, replace }) {
  let review = await get(`console/requests/${encodeURIComponent(id)}`);
  const { request, call, tool } = review;
  const wasOpen = request.status === "pending";
  const draft = draftFor(review);
  let [busy, problem, remark, answered] = [true, null, null, false];

  const [top, title, args] = [h("div.top"), h("h2"), h("div.args")];
  const news = h("div.news", { role: "status" });
  const edit = h("button.small", { onclick: toggleEdit }, "Edit");
  const decision = decisionView(request, draft, decide);

  function toggleEdit() {
    draft.edit = draft.edit
      ? null
      : schemaForm({ ...request.schema, type: "object" }, request.args, { editable: request.editable });
    problem = null;
    draw();
    args.querySelector("input, textarea, select")?.focus();
  }

  async function decide(act) {
    [busy, problem] = [true, null];
    draw();
    try {
      const decided = await act();
      [draft.edit, answered] = [null, true];
      if (draft.note) draft.note.value = "";
      if (decided.replaces === request.id) replace(decided.id);
      else if (decided.id === request.id)
        review.request = wasEdited(decided) ? { ...decided, description: null } : decided;
    } catch (error) {
      if (error.data?.request) [review.request, remark] = [error.data.request, "Your click changed nothing."];
      else problem = error.message;
      if (error.data?.error === "InvalidDecision") (draft.edit ?? draft.answer)?.blame(error.message);
    }
    if (problem) draw();
    else await refresh();
    busy = false;
    draw();
    changed();
  }

  /** An edit whose answer was lost may be the very decision that closed it. */
  function close({ decided_by }) {
    if (draft.edit && decided_by !== me.name) remark = `${remark ?? ""} Your edit was not sent.`.trim();
    draft.edit = null;
    dropDraft(id);
  }

  function draw() {
    const { request: now, barred } = review;
    const closed = now.status !== "pending";
    if (closed && !busy) close(now);
    const [label, tone] = standing(now, review.call?.status);
    decision.follow({ busy, closed, barred });
    fill(edit, draft.edit ? "Discard" : "Edit").hidden = closed || !mayEdit(review);
    patch(top, label, () => [
      badge(label, tone),
      ago(now.created_at),
      !closed && now.expires_at && left(now.expires_at),
    ]);
    patch(title, [now.description, Boolean(draft.edit)], () =>
      draft.edit ? ["Edit the call of ", exact(now.tool)] : headline(now),
    );
    if (call)
      patch(args, [argsOf(now), Boolean(draft.edit)], () => (draft.edit ? editView(now, draft.edit) : argsView(now)));
    news.dataset.tone = closed ? tone : problem ? "bad" : "";
    patch(news, [review, problem, remark], () => newsView(review, problem, remark));
  }

  async function update() {
    review = await get(`console/requests/${request.id}`);
    if (answered && review.successor && !signal.aborted) replace(review.successor);
    else draw();
  }

  const conversation = h("div.messages");
  const why = request.kind === "doubt" ? request.description : call?.reasoning;
  const view = h(
    "article.review",
    h(
      "header",
      top,
      title,
      h("p.quiet", whose(review.run), " · ", threadLink(request.thread_id)),
      h("p.quiet", related(review)),
    ),
    !wasOpen && news,
    call &&
      h(
        "section.call",
        h("header", h("div", h("strong.mono", exact(call.tool)), tool && h("span.quiet", gist(tool))), edit),
        args,
      ),
    request.kind === "doubt" && section("Look for this key in the other system", h("p.mono", exact(call.key))),
    request.kind === "question" &&
      typeof request.question !== "string" &&
      h("div.call", h("div.args", value(request.question))),
    why && section(request.kind === "doubt" ? "Why it is in doubt" : "The agent's reason", h("p", prose(why))),
    earlierCalls(request),
    wasOpen && [section("What will happen", facts(consequences(request, call))), decision.element, news],
    section("The messages that led to it", conversation),
  );

  const erased = () =>
    fill(view, empty("This request is gone", "Its thread has been erased, so there is nothing to decide."));
  const refresh = poll(signal, 1000, update, erased);
  showMessages(request, conversation);
  setTimeout(() => {
    busy = false;
    draw();
    if (wasOpen && review.predecessor?.kind === "question")
      draft.answer.blame(`The last answer was refused. ${review.predecessor.reason}`);
  }, SETTLING_MS);
  draw();
  return view;
}

const gist = (tool) => prose(tool.description.split("\n\n")[0]);

function mayEdit({ request, barred }) {
  return request.kind === "approval" && request.editable?.length !== 0 && (!barred || barred === "voted");
}

function editView({ quorum }, form) {
  return [form.element, quorum > 1 && h("p.quiet", "A change starts the count again, with your vote alone.")];
}

function related({ call, parent, predecessor }) {
  return joined([
    call && callLink(call.id, "The call"),
    predecessor && requestLink(predecessor.id, "The request that this replaced"),
    parent && ["Delegated by ", threadLink(parent)],
  ]);
}

function newsView(review, problem, remark) {
  const { request, barred } = review;
  if (request.status === "pending")
    return [h("p", problem ? prose(problem) : tally(request, barred)), decisions(request)];
  const given = request.status === "answered" || request.answer !== null;
  return [
    h("p.outcome", joined([remark, aftermath(review)], " ")),
    decisions(request),
    given &&
      h(
        "div.given",
        h("h3", request.kind === "doubt" ? "The result that was given" : "The answer"),
        value(request.answer),
      ),
  ];
}

/** The request can be decided even if its thread's state cannot be read. */
async function showMessages(request, into) {
  try {
    const { messages, start, pruned } = await get(`console/requests/${request.id}/messages`);
    const none = pruned ? "That part of the thread is no longer on record." : "There were none.";
    fill(
      into,
      start > 0 && h("p.quiet", "Earlier ones are in the thread."),
      messages.length ? messages.map(messageView) : h("p.quiet", none),
    );
  } catch (error) {
    fill(into, h("p.problem", prose(error.message)));
  }
}
