"""How runs and requests are shown, and what to do next about each."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from threadkeep.cli import output
from threadkeep.cli.context import Cli, argument

if TYPE_CHECKING:
    from threadkeep.app.app import App
    from threadkeep.tables.call_rows import CallRecord
    from threadkeep.tables.request_rows import EarlierCall, Request

T = TypeVar("T")

_WAITS_SHOWN = 10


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
            "before the edit" if edited else "about": request.description,
            "tool": request.tool,
            "asked for" if edited else "arguments": request.args,
            "approved": request.final_args if edited else None,
            "earlier calls": "\n".join(map(_earlier_line, request.earlier)) or None,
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


def _earlier_line(call: "EarlierCall") -> str:
    """Its status is the one that it had when the request was opened."""
    same = " (the same arguments)" if call.same_args else ""
    return f"{call.id[:8]}, then {call.status}{same}: {output.data(call.args)}"


def unfinished_calls(app: "App", thread_id: str) -> None:
    """Say what a thread that is `awaiting_tool` waits for, as far as its calls tell."""
    found = [
        call
        for status in ("started", "ready", "pending")
        for call in app.calls.list(thread_id, status=status, limit=_WAITS_SHOWN + 1)
    ]
    if found:
        more = f" (the first {_WAITS_SHOWN})" if len(found) > _WAITS_SHOWN else ""
        lines = [(call.id[:8], _wait_line(call)) for call in found[:_WAITS_SHOWN]]
        output.detail(lines, title=f"Waiting for{more}")


def _wait_line(call: "CallRecord") -> str:
    from threadkeep.tables.call_rows import WAIT

    due = call.due_at and output.brief(call.due_at)
    if call.tool == WAIT:
        key = "" if call.args.get("key") is None else f" with the key {output.data(call.args['key'])}"
        return f"the signal {output.data(call.args['name'])}{key}" + (f", until {due}" if due else "")
    what = f"{call.tool} {output.brief(call.args)}"
    if call.follows:
        return f"{what}, behind call {call.follows[:8]}, which has the same key"
    return f"{what}, to be tried at {due}" if due else what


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
