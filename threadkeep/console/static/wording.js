// What the console says about a request: what is asked, what will happen, and what did.

import { CALL_STATUSES, capital, count } from "./format.js";
import { exact, prose } from "./text.js";

export const KINDS = {
  approval: ["Approval", "busy"],
  doubt: ["In doubt", "wait"],
  question: ["Question", "ask"],
  pause: ["Paused", "plain"],
};

export function headline({ kind, tool, description, question }) {
  if (kind === "doubt") return ["Did ", exact(tool), " take effect?"];
  if (kind === "question") return typeof question === "string" ? prose(question) : "The agent has a question";
  return description ? prose(description) : tool ? ["Run ", exact(tool)] : "The run is paused";
}

/** Pairs of a choice and what comes of it. */
export function consequences({ kind, tool, quorum, expires_at }, call) {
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
  return { ...choices[kind](), "No decision": expires_at && "It is rejected when its time is up." };
}

export function verdict({ status, decided_by }) {
  return [capital(status), decided_by && [" by ", exact(decided_by)]];
}

export function tally({ votes, quorum, approvers }) {
  const voters = votes.map(({ by, reason }, at) => [at ? ", " : ": ", exact(by), reason && [" (", prose(reason), ")"]]);
  const who = approvers && [" Only ", exact(approvers.join(", ")), " may decide."];
  return [quorum > 1 ? [`${votes.length} of ${count(quorum, "approval")}`, voters, "."] : "Nobody has decided yet.", who];
}

export function aftermath({ request, run, call, waiting }) {
  const ran = ["approved", "resolved"].includes(request.status) && call && !["ready", "started"].includes(call.status);
  const runs = {
    succeeded: "The run finished.",
    failed: ["The run failed: ", prose(run.error)],
    cancelled: "The run was cancelled.",
    awaiting_human: waiting && "The run needs another decision.",
    running: "The run is going on…",
  };
  return [
    ran && `The call: ${CALL_STATUSES[call.status][0].toLowerCase()}. `,
    runs[run.status] || "The run will go on shortly…",
  ];
}
