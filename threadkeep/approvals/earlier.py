"""Shows whoever approves a call what its tool has already done in the thread."""

from dataclasses import replace

from threadkeep.database.pool import Sql
from threadkeep.tables import call_rows
from threadkeep.tables.request_rows import EarlierCall, Request

SHOWN = 10


async def with_earlier_calls(sql: Sql, request: Request) -> Request:
    """The request with `earlier`. Its description says so if one of those had the same arguments."""
    calls = [
        EarlierCall(**call, same_args=call["args"] == request.args)
        for call in await call_rows.of_tool(sql, request.thread_id, request.tool)
        if call["id"] != request.call_id
    ]
    if not (twins := [call for call in calls if call.same_args]):
        return replace(request, earlier=tuple(calls[-SHOWN:]))
    # One that took effect matters more than a later one that was refused.
    twin = max(reversed(twins), key=lambda call: call.status == "succeeded")
    shown = calls[-SHOWN:] if twin in calls[-SHOWN:] else [twin, *calls[1 - SHOWN :]]
    warning = f"An earlier call in this thread had the same arguments ({twin.id[:8]}, {twin.status})."
    return replace(
        request, earlier=tuple(shown), description=f"{request.description or ''} {warning}".lstrip()
    )
