// One request, and the decision on it. It is drawn once: later news only fills the fixed box under the buttons.

import { get, may, me, poll, post } from "./api.js";
import { facts, fill, h, patch, section, to } from "./dom.js";
import { schemaForm } from "./form.js";
import { ago, badge, callBadge, left, threadLink } from "./format.js";
import { messageView } from "./messages.js";
import { exact, prose, value } from "./text.js";
import { KINDS, aftermath, consequences, headline, tally, verdict } from "./wording.js";

// A double tap on whatever opened the request must not decide it.
const SETTLING_MS = 400;

export async function requestView(id, signal, { changed, onward }) {
  let review = await get(`console/requests/${encodeURIComponent(id)}`);
  const { request, call, tool, run } = review;
  let [busy, problem, late, form] = [true, null, false, null];

  const args = h("div.args", call && argsView(request), asChanged(request));
  const edit = h("button.small", { type: "button", onclick: toggleEdit }, "Edit");
  const note = h("input", { "aria-label": "Note", placeholder: "Add a note or a reason (optional)" });
  const news = h("div.news", { role: "status", tabindex: 0 });
  const conversation = h("div.messages");
  const reply = { question: [request.schema ?? {}, "Your answer"], doubt: [{}, "Its result, if it took effect"] }[request.kind];
  const answer = reply && schemaForm(reply[0], undefined, reply[1]);

  const path = (verb) => `approvals/${request.id}/${verb}`;
  const reason = () => note.value.trim() || null;
  const approve = () => post(path("approve"), { reason: reason(), args: form?.read() });
  const reject = () => post(path("reject"), { reason: reason() });
  const resolve = (body) => post(`calls/${request.id}/resolve`, body);
  const button = (kind, label, act) => h(`button.${kind}`, { type: "button", onclick: () => decide(act) }, label);
  const buttons = {
    doubt: () => [
      button("plain", "It did not", () => resolve({ applied: false })),
      button("primary", "It took effect", () => resolve({ applied: true, result: answer.read() })),
    ],
    question: () => [
      button("danger", "Reject", reject),
      button("primary", "Answer", () => post(path("answer"), { value: answer.read({ required: true }) })),
    ],
  }[request.kind]?.() ?? [button("danger", "Reject", reject), button("primary", "Approve", approve)];

  function barred() {
    if (!may("decide")) return `Your role, ${me.role}, can read this but not decide it.`;
    return request.approvers && !request.approvers.includes(me.name) && "You are not one of its approvers.";
  }

  function toggleEdit() {
    form = form ? null : schemaForm({ ...request.schema, type: "object" }, request.args);
    const restart = form && request.quorum > 1 && h("p.quiet", "A change starts the count again, with your vote alone.");
    const stale = form && request.description && h("p.quiet", "The heading above describes the arguments before your edit.");
    fill(args, form?.element ?? argsView(request), stale, restart);
    fill(edit, form ? "Discard" : "Edit");
    fill(buttons[1], form ? "Approve as edited" : "Approve");
    args.querySelector("input, textarea, select")?.focus();
  }

  async function decide(act) {
    if (busy || barred()) return;
    [busy, problem] = [true, null];
    draw();
    try {
      const decided = await act();
      if (decided.replaces === request.id) location.hash = to("inbox", { id: decided.id });
      else if (decided.id === request.id) review.request = decided;
    } catch (error) {
      if (error.data?.request) [review.request, late] = [error.data.request, true];
      else problem = error.message;
    }
    await refresh();
    busy = false;
    draw();
    changed();
  }

  function draw() {
    const now = review.request;
    const closed = now.status !== "pending";
    for (const each of buttons) each.ariaDisabled = Boolean(busy || closed || barred());
    news.dataset.tone = problem || late ? "bad" : closed ? "done" : "";
    view.classList.toggle("closed", closed);
    patch(news, [now, review.run.status, review.call?.status, review.waiting, problem, late], () => {
      if (!closed) return problem ? prose(problem) : [tally(now), " ", barred()];
      const successor = review.successor && h("a", { href: to("inbox", { id: review.successor }) }, "Review the new arguments");
      return [
        h("strong", verdict(now), wasEdited(now) && now.status === "approved" && ", with changes", "."),
        late && " Your click changed nothing.",
        now.reason && [" “", prose(now.reason), "”"],
        " ",
        successor || aftermath(review),
      ];
    });
  }

  let position = run.checkpoint_id;
  async function update() {
    review = await get(`console/requests/${request.id}`);
    draw();
    if (request.status === "pending") patch(outcome, review.request.final_args, () => asChanged(review.request));
    if (position === (position = review.run.checkpoint_id)) return;
    await converse();
  }

  const seen = new Set();
  async function converse() {
    const { messages } = await get("console/thread/messages", { id: request.thread_id, limit: 8 });
    const fresh = messages.filter((message) => !seen.has(JSON.stringify(message)));
    for (const message of fresh) seen.add(JSON.stringify(message));
    conversation.append(...fresh.map(messageView));
  }

  const outcome = h("div");
  const why = request.kind === "doubt" ? request.description : call?.reasoning;
  const view = h(
    "article.review",
    h(
      "header",
      h("div.top", badge(...KINDS[request.kind]), ago(request.created_at), request.expires_at && left(request.expires_at)),
      h("h2", headline(request)),
      h("p.quiet", run.user && ["For ", exact(run.user), " · "], exact(run.graph), " · ", threadLink(request.thread_id)),
    ),
    call &&
      h(
        "section.call",
        h(
          "header",
          h("div", h("strong.mono", exact(call.tool)), tool && h("span.quiet", prose(tool.description.split("\n\n")[0]))),
          request.kind === "approval" && request.status === "pending" && !barred() && edit,
        ),
        args,
      ),
    request.kind === "doubt" && section("Look for this key in the other system", h("p.mono", exact(call.key))),
    request.kind === "question" && typeof request.question !== "string" && h("div.call", h("div.args", value(request.question))),
    call && section(request.kind === "doubt" ? "Why it is in doubt" : "The agent's reason", h("p", why ? prose(why) : "It gave none.")),
    request.earlier.length > 0 && section("Earlier calls of this tool in the thread", request.earlier.map(earlierView)),
    section("What will happen", facts(consequences(request, call))),
    h("div.decision", answer ? answer.element : note, h("div.buttons", buttons), news),
    h("div.onward", h("button.small", { onclick: onward }, "Next request →")),
    section("Conversation", conversation),
    outcome,
  );

  // The request can be decided even if its thread's state cannot be read.
  await converse().catch((error) => fill(conversation, h("p.problem", prose(error.message))));
  const refresh = poll(signal, 1000, update);
  setTimeout(() => ((busy = false), draw()), SETTLING_MS);
  draw();
  return view;
}

const wasEdited = ({ args, final_args }) => final_args && JSON.stringify(final_args) !== JSON.stringify(args);
const asChanged = (request) => wasEdited(request) && section("Arguments as changed", value(request.final_args));

function earlierView(call) {
  const top = h("p.quiet", callBadge(call.status), " ", ago(call.at), call.same_args && h("strong", " · The same arguments"));
  return h("div.earlier", top, value(call.args));
}

function argsView({ args }) {
  if (!Object.keys(args).length) return h("p.quiet", "It takes no arguments.");
  const shown = value(args);
  const hidden = shown.querySelector(".unseen");
  return [shown, hidden && h("p.caution", "Invisible characters are shown by their code, such as ", hidden.cloneNode(true), ".")];
}
