"""Decides, once, what becomes of a call: refused, sent for approval, or ready."""

import json
import logging
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from threadkeep.approvals.approvers import OF_USER
from threadkeep.approvals.earlier import with_earlier_calls
from threadkeep.calls import keys, lifecycle
from threadkeep.calls.attempt import call_for
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.database.codec import printable
from threadkeep.database.ids import derived_id, new_id
from threadkeep.models import calls_of
from threadkeep.runs.options import SENDER
from threadkeep.tables import request_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.request_rows import Request
from threadkeep.tools.arguments import Arguments
from threadkeep.tools.outcomes import MAX_ERROR, recordable, shortened
from threadkeep.tools.tool import Tool

log = logging.getLogger("threadkeep")
_SORTED = json.JSONEncoder(sort_keys=True, default=str)


class NoApprovers(Exception):
    """A policy's function has raised, or given what no request could be decided under."""


@dataclass
class Asked:
    """A call as a model or a node wrote it. `refusal`, if set, is why it cannot run.

    `reply` has the ids of all the calls that the model made with it. It is empty for a node's own call.
    """

    id: str
    provider_id: str
    tool: str
    args: dict[str, Any]
    reasoning: str | None
    refusal: str | None = None
    reply: Collection[str] = ()
    place: str | None = None
    """Where code made it, if that was not one of our nodes."""
    stored: CallRecord | None = None
    """Its record, where the caller has that."""
    again: bool = False
    """Whether it is to be tried again if it has failed."""
    warning: str | None = None
    """Why it needs approval, whatever its tool's policy is."""
    gated_elsewhere: Sequence[str] = ()
    """The ids of its reply's calls that have a policy, where each call is a task of its own."""


def unanswered(messages: Sequence[BaseMessage], thread_id: str, place: str) -> tuple[str | None, list[Asked]]:
    """The id of the model's last reply, and those of its calls that have no result yet.

    A call's id follows from the stored reply alone. A provider's call ids repeat and LangGraph's task ids
    change, so neither is used. `place` helps to stand in for the id of a reply that has none.
    """
    answered = set()
    for position in range(len(messages) - 1, -1, -1):
        message = messages[position]
        if isinstance(message, AIMessage):
            calls = _asked_in(message, thread_id, message.id or f"{place} {position}")
            return message.id, [call for call in calls if call.provider_id not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return None, []


def _asked_in(message: AIMessage, thread_id: str, reply: str) -> list[Asked]:
    reasoning, seen, ids, asked = _reasoning(message), Counter[str](), set[str](), []
    for call in calls_of(message):
        name, args, refusal = str(call["name"]), call["args"], None
        if not isinstance(args, dict):
            args, refusal = (
                {"unreadable": args},
                str(call.get("error") or "The arguments are not valid JSON."),
            )
        what = _SORTED.encode([name, args])
        seen[what] += 1
        ids.add(call_id := derived_id(thread_id, reply, what, seen[what]))
        asked.append(Asked(call_id, call["id"] or call_id, name, args, reasoning, refusal, ids))
    return asked


async def first_record(
    asked: Asked, tool: Tool[..., Any] | None, scope: RunContext, site: NodeTask
) -> tuple[CallRecord, Arguments | None]:
    """The call, not yet stored, as refused or as ready. In the second case, also its validated arguments."""
    call = CallRecord(
        id=asked.id,
        key=asked.id,
        thread_id=scope.thread_id,
        run_id=scope.run_id,
        step=scope.step,
        tool=tool.name if tool else _made_up(asked.tool, scope),
        effect=tool.effect if tool else "read",
        args=asked.args,
        status="ready",
        reasoning=asked.reasoning,
        subgraph=site.subgraph,
        node=site.node,
        place=asked.place,
    )
    if asked.refusal or tool is None:
        return _refused(call, asked.refusal or "There is no such tool."), None
    try:
        parsed = tool.signature.parse(asked.args)
        key = await keys.key_for(tool, parsed.values, scope.tenant) if tool.key else None
    except Exception as error:  # a user's validator can raise anything
        return _refused(call, f"Invalid arguments: {error}"), None
    return call.but(args=parsed.data, key=key or call.id, business_key=key), parsed


async def review(
    call: CallRecord,
    parsed: Arguments,
    tool: Tool[..., Any],
    scope: RunContext,
    site: NodeTask,
    warning: str | None,
) -> Request | None:
    """The call's request, if it needs approval. With a `warning` it does, whatever the tool's policy is.

    Raises `NoApprovers`.
    """
    policy, description = tool.approval, None
    if policy:
        await scope.batch.landed()
        seen = call_for(call, scope, site)
        if not (warning or await policy.applies(parsed.values, seen)):
            return None
        description = await policy.describe(parsed.values, seen)
    elif not warning:
        return None
    description = parsed.explained(description)
    description = f"{warning} {description or ''}".rstrip() if warning else description
    terms = await terms_for(call, parsed.values, tool, scope, site)
    request = request_for(call, "approval", tool, description and printable(description), terms)
    return await with_earlier_calls(scope.batch.db, request)


async def terms_for(
    call: CallRecord,
    args: dict[str, Any],
    tool: Tool[..., Any] | None,
    scope: RunContext,
    site: NodeTask | None,
) -> dict[str, Any]:
    """What the tool's policy says of the call. Raises `NoApprovers`."""
    if tool is None or tool.approval is None:
        return {}
    try:
        return await tool.approval.terms(args, call_for(call, scope, site), scope.options.get(SENDER))
    except Exception as error:
        log.exception(
            "The approval policy of %s names nobody who could decide call %s.", tool.name, call.id[:8]
        )
        raise NoApprovers("It needs approval, and its policy names nobody who could give that.") from error


async def earlier_terms(call: CallRecord, tool: Tool[..., Any] | None, scope: RunContext) -> dict[str, Any]:
    """The terms of a stored call's last request, or else its tool's. Without either, any of the staff decides."""
    asked = await request_rows.search(scope.batch.db, thread_id=call.thread_id, call_id=call.id)
    if asked := [request for request in asked if request.kind == "approval"]:
        return {name: getattr(asked[-1], name) for name in ("approvers", "quorum", *request_rows.TERMS)}
    with suppress(NoApprovers, ValueError):
        if tool and tool.approval:
            args = tool.signature.parse(call.args).values if tool.approval.asks_code else call.args
            return await terms_for(call, args, tool, scope, None)
    return {}


async def to_repair(call: CallRecord, tool: Tool[..., Any] | None, scope: RunContext) -> Request | None:
    """A new request for a stored call that a deploy has left unable to run. It keeps the policy of its last."""
    if tool is None:
        problem = f"The tool {call.tool} no longer exists. Approve this once it is back, or reject it."
    elif misfit := tool.misfit(call.args):
        problem = f"The call no longer fits {call.tool}: {misfit}. Approve it with an edit, or reject it."
    else:
        return None
    return request_for(
        call, "approval", tool, shortened(problem, MAX_ERROR), await earlier_terms(call, tool, scope)
    )


async def doubt_for(
    call: CallRecord, tool: Tool[..., Any] | None, scope: RunContext, why: str | None
) -> Request:
    """Any one of the staff who may approve a call may resolve its doubt. A customer cannot know."""
    terms = await earlier_terms(call, tool, scope) if tool is None or tool.approval else {}
    named = [*(terms.get("approvers") or ()), *(terms.get("escalate_to") or ())]
    staff = sorted({name for name in named if not name.startswith(OF_USER)})
    return request_for(
        call, "doubt", tool, why, {"approvers": staff or None, "barred": terms.get("barred", ())}
    )


def request_for(
    call: CallRecord, kind: Any, tool: Tool[..., Any] | None, description: str | None, terms: dict[str, Any]
) -> Request:
    return Request(
        id=new_id(),
        thread_id=call.thread_id,
        run_id=call.run_id,
        kind=kind,
        call_id=call.id,
        tool=call.tool,
        args=call.args,
        description=description,
        schema=tool.signature.schema if tool else None,
        **terms,
    )


def _made_up(name: str, scope: RunContext) -> str:
    """A name that is no tool's is the model's own text, and its column is not encrypted. The error has it."""
    return "unknown" if scope.batch.db.codec.cipher and name not in scope.tools else ascii(name[:64])[1:-1]


def _refused(call: CallRecord, why: str) -> CallRecord:
    args = recordable(call.args)
    call = call.but(args=args if isinstance(args, dict) else {"unreadable": args})
    return lifecycle.failed(call, shortened(why, MAX_ERROR))


def _reasoning(message: AIMessage) -> str | None:
    """What the model said, or let us see it think, as it made its calls."""
    if isinstance(message.content, str) and not message.additional_kwargs:
        text = message.content
    else:
        blocks: list[Any] = message.content_blocks
        text = "\n".join(filter(None, (block.get("reasoning") or block.get("text") for block in blocks)))
    return shortened(text, MAX_ERROR) if text else None
