"""Requests as LangGraph's interrupts, and resume values as recorded decisions."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic_core import from_json

from threadkeep.access.principal import Principal
from threadkeep.access.views import StaffView, view_for
from threadkeep.app.app import AsyncApp
from threadkeep.approvals.checks import check_decider, check_editable, checked_data, checked_reason
from threadkeep.approvals.errors import AlreadyDecided, InvalidDecision
from threadkeep.database.ids import derived_id
from threadkeep.history.results import Conflict
from threadkeep.server.errors import Forbidden
from threadkeep.server.protocol import agent_inbox
from threadkeep.server.routing import allowed
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import RunRecord

Act = Callable[[], Awaitable[object]]
HasSeen = Callable[[str], Awaitable[bool]]
"""Whether the sender of an answer has seen the interrupt with this id."""

WAITING = {"status": "Waiting for a review."}

# LangGraph tells a map of answers from a single answer by keys of this form.
_ID = re.compile("[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def grouped(pending: Sequence[Request]) -> dict[str, list[Request]]:
    """By interrupt id. The approvals make one interrupt, whose id follows from exactly which they are."""
    approvals = [request for request in pending if request.kind == "approval"]
    groups = [*([approvals] if approvals else []), *([r] for r in pending if r.kind != "approval")]
    return {
        (derived_id(*(r.id for r in group)) if group[1:] else group[0].id).replace("-", ""): group
        for group in groups
    }


def shown(view: StaffView, pending: Sequence[Request]) -> list[dict[str, Any]]:
    """One who may read none of the requests is told only that something waits."""
    if groups := grouped(_to_answer(view, pending)):
        return [{"id": id, **_value(view.caller, group)} for id, group in groups.items()]
    return [{"id": id, "value": WAITING} for id in grouped(pending)]


def _to_answer(view: StaffView, requests: Sequence[Request]) -> list[Request]:
    """A customer who has confirmed a call that needs more votes now waits for staff."""
    caller = view.caller
    own = [request for request in requests if view.reads(request)]
    return [r for r in own if not (caller.is_customer and r.status == "pending" and caller.has_voted(r))]


def _value(caller: Principal, group: list[Request]) -> dict[str, Any]:
    first = group[0]
    if first.kind == "question":
        return {"value": first.question} | ({"response_schema": first.schema} if first.schema else {})
    if first.kind == "pause":
        return {"value": {"pause": first.description}}
    if first.kind == "doubt":
        return {"value": {"in_doubt": {"call_id": first.call_id, "name": first.tool, "args": first.args}}}
    # Agent Inbox reads `arguments`, and would otherwise offer a call for approval without showing them.
    actions = [
        {
            "name": r.tool,
            "args": r.args,
            "arguments": r.args,
            "description": r.description or f"Run {r.tool}?",
        }
        for r in group
    ]
    configs = [
        {"action_name": r.tool, "allowed_decisions": _choices(caller, r), "args_schema": r.schema}
        for r in group
    ]
    return {"value": {"action_requests": actions, "review_configs": configs}}


def _choices(caller: Principal, request: Request) -> list[str]:
    edits = not caller.is_customer if request.editable is None else request.editable
    return ["approve", "edit", "reject"] if edits else ["approve", "reject"]


async def resume(
    app: AsyncApp, caller: Principal, run: RunRecord, value: Any, has_seen: HasSeen | None = None
) -> None:
    """Record the decisions in a resume value. All are checked before the first is recorded.

    A value without ids answers the thread's first interrupt, or a later one of which `has_seen` says so.
    """
    if not (caller.answers or caller.is_customer):
        allowed(caller, "decide")
    every = await app.approvals.list(run.thread_id)
    asked = _to_answer(view_for(app.engine.programs, caller), every)
    pending = [request for request in asked if request.status == "pending"]
    if not pending and any(request.status == "pending" for request in every):
        raise Forbidden("This waits for staff to decide.")
    groups = grouped(pending)
    if isinstance(value, dict) and value and all(map(_ID.fullmatch, value)):
        known = {request.id.replace("-", ""): [request] for request in asked} | groups
        answers = [(known.get(id.replace("-", "")), answer) for id, answer in value.items()]
    elif not groups:
        raise AlreadyDecided(asked[-1]) if asked else Conflict("This thread waits for no answer.")
    elif await _is_meant(groups, len(pending) == len(asked), has_seen) and run.at_rest:
        answers = [(pending, value)]
    else:
        # A repeated click, or one in a stale tab, was meant for an earlier request.
        raise Conflict(
            "This answer may be meant for another of the thread's interrupts. Nothing was decided. Look at what "
            f'waits and answer again, or send {{"resume": {{ID: answer}}}}. Waiting now: {", ".join(groups)}.'
        )
    for act in [act for group, answer in answers for act in _checked(app, caller, group, answer)]:
        await act()


async def _is_meant(groups: dict[str, list[Request]], is_first: bool, has_seen: HasSeen | None) -> bool:
    return len(groups) == 1 and (is_first or (has_seen is not None and await has_seen(*groups)))


def _checked(app: AsyncApp, caller: Principal, group: list[Request] | None, answer: Any) -> list[Act]:
    if group is None:
        raise Conflict("No interrupt of this thread has that id now. Nothing was decided. Look again.")
    if (first := group[0]).status != "pending":
        raise AlreadyDecided(first)
    if first.kind != "question" and not caller.is_customer:
        allowed(caller, "decide")
    if decision := agent_inbox.decision(_value(caller, group)["value"], answer):
        # It shows the first action alone. The other approvals wait on, but a question is answered whole.
        if first.kind == "question" and first.question["action_requests"][1:]:
            raise InvalidDecision(
                'This interrupt has several actions. Answer them together, as {"decisions": [...]}.'
            )
        group, answer = [first], {"decisions": [decision]}
    return _acts(app, caller, group, answer)


def _acts(app: AsyncApp, caller: Principal, group: list[Request], answer: Any) -> list[Act]:
    first, who = group[0], caller.deciding(group[0])
    for request in group:
        standing = caller.deciding(request)
        check_decider(request, standing.pop("by").strip(), "approval", "question", "pause", **standing)
    if first.kind == "question":
        checked_data("The answer", answer, first.schema)
        return [partial(app.approvals.answer, first.id, answer, **who)]
    if first.kind == "pause":
        if not isinstance(answer, bool):
            raise InvalidDecision("Answer a pause with true to go on, or with false to cancel the run.")
        return [partial(app.approvals.approve if answer else app.approvals.reject, first.id, **who)]
    decisions = answer.get("decisions") if isinstance(answer, dict) else None
    if not isinstance(decisions, list) or len(decisions) != len(group):
        raise InvalidDecision(
            f'The answer is {{"decisions": [...]}}, with {len(group)}: one for each action request, in order.'
        )
    return [_decision(app, who, *pair) for pair in zip(group, decisions, strict=True)]


def _decision(app: AsyncApp, who: dict[str, Any], request: Request, decision: Any) -> Act:
    match decision:
        case {"type": "approve", **rest} if not rest.keys() & {"args", "edited_action"}:
            return partial(app.approvals.approve, request.id, **who)
        case {"type": "reject"}:
            return partial(
                app.approvals.reject, request.id, **who, reason=checked_reason(decision.get("message"))
            )
        case {"type": "edit", "edited_action": {"name": request.tool, "args": dict(args)}}:
            # LangChain's edit replaces all the arguments, where ours keeps those that are not named.
            fields = (request.schema or {}).get("properties", {})
            for name in (request.args or {}).keys() - args.keys():
                if "default" not in fields.get(name, {}):
                    raise InvalidDecision(f"An edit gives all the arguments, and {name!r} is missing.")
                args = args | {name: fields[name]["default"]}
            args = {name: _typed(value, (request.args or {}).get(name, "")) for name, value in args.items()}
            checked_data("The edit", args, request.schema)
            check_editable(request, args, args, as_user=who["as_user"])
            return partial(app.approvals.approve, request.id, **who, args=args)
    raise InvalidDecision(
        'A decision is {"type": "approve"}, {"type": "reject", "message": ...} or '
        f'{{"type": "edit", "edited_action": {{"name": "{request.tool}", "args": {{...}}}}}}.'
    )


def _typed(edited: Any, original: Any) -> Any:
    """Front ends edit each argument in a text box, and send the text. A number or a list is read back as JSON."""
    if isinstance(edited, str) and not isinstance(original, str | None):
        with suppress(ValueError):
            return from_json(edited, allow_inf_nan=False)
    return edited
