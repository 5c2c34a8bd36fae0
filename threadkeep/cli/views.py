"""How runs and requests are shown, and what to do next about each."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from threadkeep.cli import output
from threadkeep.cli.context import Cli, argument

if TYPE_CHECKING:
    from threadkeep.tables.call_rows import CallRecord
    from threadkeep.tables.request_rows import Request

T = TypeVar("T")


def page(found: Sequence[T], limit: int) -> list[T]:
    """The first `limit` of what was fetched with `limit + 1`. It says so if there is more."""
    if len(found) > limit:
        output.note(f"There are more than these {limit:,}. Raise --limit to see them.")
    return list(found[:limit])


def call_line(call: "CallRecord") -> str:
    outcome = call.error if call.error is not None else call.output
    return f"{call.tool} {call.status}" + ("" if outcome is None else f": {output.brief(outcome, 46)}")


def request(request: "Request") -> None:
    """All that a reviewer decides on. Nothing in it is cut."""
    edited = request.final_args not in (None, request.args)
    votes = ", ".join(vote.by for vote in request.votes)
    # The deciding vote's note is shown as the reason.
    decision = request.decided_by, request.reason
    notes = {
        vote.by: vote.reason for vote in request.votes if vote.reason and (vote.by, vote.reason) != decision
    }
    question = request.question
    output.detail(
        {
            "thread": request.thread_id,
            "about": request.description,
            "tool": request.tool,
            "asked for" if edited else "arguments": request.args,
            "approved": request.final_args if edited else None,
            "earlier calls": [
                {"call": call.id[:8], "status": call.status, "args": call.args, "same": call.same_args}
                for call in request.earlier
            ]
            or None,
            "question": question,
            "answer": request.answer,
            "answer type": request.schema if request.kind == "question" else None,
            "approvers": request.approvers and ", ".join(request.approvers),
            "votes": f"{len(request.votes)} of {request.quorum} {votes and f'({votes})'}".strip()
            if request.quorum > 1
            else None,
            "notes": notes or None,
            "replaces": request.replaces and request.replaces[:8],
            "opened": request.created_at,
            "expires": request.expires_at if request.status == "pending" else None,
            "decided by": request.decided_by,
            "decided": request.decided_at,
            "reason": request.reason,
        },
        title=f"Request {request.id[:8]}: {request.kind}, {request.status}",
    )


def waiting(cli: Cli, requests: Sequence["Request"]) -> None:
    """Show requests, then the commands that decide the first open one of each kind."""
    for each in requests:
        request(each)
        output.say()
    for kind, id in {r.kind: r.id[:8] for r in reversed(requests) if r.status == "pending"}.items():
        if kind == "doubt":
            cli.suggest("If the call took effect", "resolve", id, "RESULT")
            cli.suggest("If it did not", "resolve", id, "--not-applied")
        elif kind == "question":
            cli.suggest("Answer", "answer", id, "ANSWER")
        else:
            cli.suggest("Approve", "approve", id)
            cli.suggest("Or reject", "reject", id, "--reason", "WHY")


def suggest_resume(cli: Cli, thread_id: str, what: str = "Carry on") -> None:
    cli.suggest(what, "resume", *argument(thread_id), graphs=True)
