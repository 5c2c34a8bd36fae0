"""An approver's changes to a call's arguments."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from threadkeep.approvals.checks import check_editable, checked_data, checked_edit
from threadkeep.approvals.errors import InvalidDecision
from threadkeep.database.pool import Database
from threadkeep.engine.programs import Programs
from threadkeep.tables import call_rows, run_rows
from threadkeep.tables.request_rows import Request

if TYPE_CHECKING:
    from threadkeep.tools.arguments import Arguments
    from threadkeep.tools.tool import Tool

_STILL_OPEN = "The request is still open."


async def applied(
    db: Database,
    programs: Programs,
    request: Request,
    tool: "Tool[..., Any] | None",
    args: dict[str, Any] | None,
    *,
    as_user: bool | None,
) -> Request:
    """The request with the arguments to approve, and a description and terms that are true of them.

    They must fit `tool`, which is today's, if this App has it.
    """
    if request.status != "pending" or (args is None and request.args is None):
        return request
    if request.args is None or not isinstance(args, dict | None):
        raise InvalidDecision("args is a dict of the arguments to change, and only a call has arguments.")
    problem = tool and tool.misfit(request.args)
    if args is None:
        if problem:
            raise InvalidDecision(
                f"The call no longer fits {request.tool}: {problem}. Approve it with args= that do, or reject it. "
                + _STILL_OPEN
            )
        return request
    schema, given = tool.signature.schema if tool else request.schema, checked_data("The edit", args, None)
    merged = _still_taken(request.args, schema) | given
    parsed = tool and _parsed(tool, merged)
    final = parsed.data if parsed else checked_edit(merged, schema)
    if as_user or not problem:  # staff may change whatever it takes to repair a call
        check_editable(request, final, given, as_user=as_user)
    if final == request.args:
        return request
    if tool and parsed:
        return await _asked_again(db, programs, replace(request, args=final), tool, parsed)
    return _without_code(replace(request, args=final))


def _parsed(tool: "Tool[..., Any]", args: dict[str, Any]) -> "Arguments":
    try:
        return tool.signature.parse(args)
    except ValueError as error:
        raise InvalidDecision(f"The edit does not fit: {error}. {_STILL_OPEN}") from None


def _without_code(edited: Request) -> Request:
    if edited.varies:
        raise InvalidDecision(
            f"Who must approve {edited.tool} depends on its arguments, so an edit needs the App that has its policy. "
            + _STILL_OPEN
        )
    return replace(edited, description=None)


async def _asked_again(
    db: Database, programs: Programs, edited: Request, tool: "Tool[..., Any]", parsed: "Arguments"
) -> Request:
    """An edit can raise the quorum and change the approvers. It never lowers the quorum."""
    # Imported on use, with LangGraph.
    from threadkeep.calls import keys
    from threadkeep.calls.attempt import StandIn, call_for
    from threadkeep.engine.stored_state import state_at_call

    run, call = await run_rows.get(db, edited.run_id), await call_rows.get(db, edited.call_id or "")
    call = call.but(args=parsed.data, note="edited")
    if call.keyed and not await keys.still_fits(call, tool, run.tenant):
        raise InvalidDecision(
            f"The edit changes what the call is for, and so its key. Reject it instead. {_STILL_OPEN}"
        )
    if (policy := tool.approval) is None:
        return replace(_without_code(edited), description=parsed.explained(None))
    seen = call_for(
        call,
        StandIn(run.user, run.tenant, None, await state_at_call(db, programs.get(run.graph), call)),
        None,
    )
    edited = replace(edited, description=parsed.explained(await policy.describe(parsed.values, seen)))
    if not edited.varies:
        return edited
    try:
        terms = await policy.terms(parsed.values, seen, run.sent_by)
    except Exception as error:
        raise InvalidDecision(
            f"The policy of {tool.name} cannot say who must approve this edit ({type(error).__name__}). {_STILL_OPEN}"
        ) from error
    was_escalated = edited.escalate_after and not edited.escalate_to
    later = terms["escalate_to"]
    return replace(
        edited,
        approvers=sorted({*terms["approvers"], *later}) if was_escalated and later else terms["approvers"],
        escalate_to=() if was_escalated else later,
        quorum=max(edited.quorum, terms["quorum"]),
    )


def _still_taken(args: dict[str, Any], schema: dict[str, Any] | None) -> dict[str, Any]:
    """Without the arguments that a deploy has taken from the tool, which no edit could otherwise remove."""
    if not schema or "properties" not in schema or schema.get("additionalProperties"):
        return args
    if schema.keys() & {"anyOf", "oneOf", "allOf", "$ref", "patternProperties"}:
        return args
    return {name: value for name, value in args.items() if name in schema["properties"]}
