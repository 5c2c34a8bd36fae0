// What the console says about a request: what is asked, what will happen, and what did.

import { me } from "./api.js";
import { h, link } from "./dom.js";
import { ago, capital, count, joined, requestLink } from "./format.js";
import { exact, prose } from "./text.js";

export const KINDS = {
  approval: ["Approval", "busy"],
  doubt: ["In doubt", "wait"],
  question: ["Question", "ask"],
  pause: ["Paused", "plain"],
};

// An approval says nothing of the effect, so an approved call is named for what became of it.
const APPROVED = {
  succeeded: ["Done", "good"],
  failed: ["Approved, but failed", "bad"],
  timeout: ["Approved, but timed out", "bad"],
  rejected: ["Approved, but not run", "bad"],
  withdrawn: ["Approved, but not run", "bad"],
  in_doubt: ["Approved, outcome unknown", "wait"],
  compensated: ["Done, then undone", "wait"],
};
const CLOSED = {
  rejected: ["Rejected", "bad"],
  expired: ["Expired", "bad"],
  withdrawn: ["Withdrawn", "bad"],
  edited: ["Replaced by an edit", "plain"],
  answered: ["Answered", "good"],
  resolved: ["Settled", "plain"],
};

/** The label and the tone of a request's badge. */
export function standing({ kind, status }, callStatus) {
  if (status === "pending") return KINDS[kind];
  if (status !== "approved") return CLOSED[status];
  return kind === "pause" ? ["Approved", "good"] : (APPROVED[callStatus] ?? ["Approved, not done yet", "busy"]);
}

export function headline({ kind, tool, description, question }) {
  if (kind === "doubt") return ["Did ", exact(tool), " take effect?"];
  if (kind === "question") return typeof question === "string" ? prose(question) : "The agent has a question";
  return description ? prose(description) : tool ? ["Run ", exact(tool)] : "The run is paused";
}

/** The arguments that count: those that were approved, if they were changed. */
export const argsOf = ({ status, args, final_args }) => (status === "approved" && final_args) || args;
export const wasEdited = (request) => JSON.stringify(argsOf(request)) !== JSON.stringify(request.args);

/** Pairs of a choice and what comes of it. */
export function consequences({ kind, tool, quorum, expires_at, on_message }, call) {
  const stop = "The run is cancelled.";
  const when = quorum > 1 ? `Once ${quorum} people approve, ` : "";
  const times = call?.effect === "once" || call?.effect === "transaction" ? " runs once" : " runs";
  const choices = {
    approval: () => ({
      Approve: [when, exact(tool), times, " with these arguments."],
      Reject: "It does not run, and the agent is told why.",
    }),
    doubt: () => ({
      "It took effect": "It is not run again. The agent is given the result that you enter.",
      "It did not": "It may run again, so look in the other system first.",
    }),
    question: () => ({ Answer: "The run goes on with your answer.", Reject: stop }),
    pause: () => ({ Approve: "The run goes on.", Reject: stop }),
  };
  return {
    ...choices[kind](),
    "No decision": expires_at && "It is rejected when its time is up.",
    "A new message": on_message === "keep" && "The conversation goes on, and this request stays open.",
  };
}

/** Everyone who has voted on a request or closed it, each with their note. */
export function decisions({ status, votes, decided_by, reason, decided_at }) {
  const lines = votes.map((vote) => ["Approved", vote.by, vote.reason, vote.at]);
  if (!["pending", "approved"].includes(status)) lines.push([capital(status), decided_by, reason, decided_at]);
  const line = ([what, by, note, at]) =>
    h("li", h("strong", what, by && [" by ", exact(by)]), note && [": “", prose(note), "”"], " ", h("small", ago(at)));
  return lines.length > 0 && h("ul.decisions", lines.map(line));
}

/** The same on one line, without the times. */
export function deciders({ status, votes, decided_by, reason }) {
  const named = (by, note) => [exact(by), note && [" (", prose(note), ")"]];
  const voters = votes.length > 0 && [
    "Approved by ",
    joined(
      votes.map((vote) => named(vote.by, vote.reason)),
      ", ",
    ),
  ];
  const closer = decided_by && status !== "approved" && [capital(status), " by ", named(decided_by, reason)];
  return joined([voters, closer], "; ");
}

function approver(entry) {
  const [, kind, name] = entry.match(/^(?:(group|user):)?(.*)$/s);
  return [{ group: "the group ", user: "the customer " }[kind], exact(name)];
}

export function tally({ votes, quorum, approvers }, barred) {
  const why = {
    role: `Your role, ${me.role}, can read this but not decide it.`,
    policy: "Its policy does not let you decide it.",
    voted: "You have approved it, so it needs someone else.",
  };
  const soFar = quorum > 1 ? `${votes.length} of ${count(quorum, "approval")}.` : "Nobody has decided yet.";
  return joined(
    [soFar, approvers && ["Only ", joined(approvers.map(approver), " or "), " may decide."], why[barred]],
    " ",
  );
}

/** What came of a closed request, the effect first. */
export function aftermath({ request, run, call, waiting, successor }) {
  if (successor)
    return requestLink(successor, request.kind === "question" ? "It was asked again" : "Review the new arguments");
  const runs = {
    failed: ["The run failed. ", link("failure", { id: run.thread_id, run: run.id }, "See why")],
    cancelled: "The run was cancelled.",
    awaiting_human: waiting && waiting !== request.id && requestLink(waiting, "The run needs another decision"),
    succeeded: ["good", "plain"].includes(standing(request, call?.status)[1]) && "The run finished.",
  };
  return joined([effect(request, call), runs[run.status]], " ");
}

function effect({ kind, status }, call) {
  if (status === "expired")
    return kind === "approval" ? "Nobody approved it in time. It did not happen." : "Nobody decided in time.";
  if (!call) return null;
  if (kind === "approval" && status !== "approved") return "It did not happen.";
  const why = call.error && [" ", prose(call.error)];
  const words = {
    succeeded: "The call went through.",
    in_doubt: "Nobody knows yet whether it took effect.",
    compensated: "The call went through, and was undone later.",
  };
  const stopped = ["failed", "timeout", "rejected", "withdrawn"].includes(call.status);
  return stopped ? ["It did not happen.", why] : (words[call.status] ?? "The call has not finished yet.");
}
