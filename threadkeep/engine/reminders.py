"""Acts on the times that a request's policy has set: reminders, escalation, and the expiry of one that was kept."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from threadkeep.database.pool import Database, Transaction
from threadkeep.engine import transitions
from threadkeep.errors import NotFound
from threadkeep.tables import request_rows, thread_rows
from threadkeep.tables.request_rows import Request

_AT_ONCE = 1000


async def send_due(db: Database, graphs: list[str]) -> None:
    """A worker comes back for whatever is left."""
    for request in await request_rows.due(db, graphs, _AT_ONCE):
        with suppress(NotFound):  # its thread was erased
            await db.transaction(partial(_act, request))


async def _act(seen: Request, tx: Transaction) -> None:
    await thread_rows.lock(tx, seen.thread_id)
    for request in await request_rows.still_open(tx, seen.thread_id, seen.id):
        if request.status == "expired":
            await transitions.expire(tx, request)  # a run that waits for it is due by itself
        else:
            await request_rows.remind(tx, *_advanced(request, await request_rows.now(tx)))


def _advanced(request: Request, now: datetime) -> tuple[Request, datetime | None]:
    """The request with any approvers that it has gained by now, and when it is next due."""
    assert request.created_at
    times = [request.expires_at if request.on_message == "keep" else None]
    if request.remind:
        times.append(now + timedelta(seconds=request.remind))
    if request.escalate_to and request.escalate_after:
        if now < (at := request.created_at + timedelta(seconds=request.escalate_after)):
            times.append(at)
        else:
            approvers = sorted({*(request.approvers or ()), *request.escalate_to})
            request = replace(request, approvers=approvers, escalate_to=())
    return request, min(filter(None, times), default=None)
