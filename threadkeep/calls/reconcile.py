"""Finds out what became of a call whose outcome nobody recorded."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from langgraph.errors import GraphBubbleUp

from threadkeep import telemetry
from threadkeep.calls import doubts, lifecycle
from threadkeep.calls.attempt import Attempt, Caller, call_for
from threadkeep.calls.context import NodeTask
from threadkeep.calls.pacing import Pacer
from threadkeep.database.errors import DatabaseDown
from threadkeep.database.pool import Database, Transaction
from threadkeep.database.process import is_dead, this_process
from threadkeep.errors import NotFound
from threadkeep.invoke import hook
from threadkeep.seams import seam
from threadkeep.tables import call_rows, thread_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.errors import NOT_APPLIED
from threadkeep.tools.outcomes import recordable
from threadkeep.tools.secrets import described
from threadkeep.tools.tool import Tool

log = logging.getLogger("threadkeep")

_under_way: dict[object, str] = {}


@contextmanager
def under_way(call: CallRecord) -> Iterator[None]:
    """Mark the time during which this process may be acting on the call."""
    mark = object()
    _under_way[mark] = call.id
    try:
        yield
    finally:
        del _under_way[mark]


@seam("look_up")
async def look_up(call: CallRecord, tool: Tool[..., Any] | None, caller: Caller, undone: Any) -> CallRecord:
    """The call as "succeeded", as "ready" if it provably did not happen, and otherwise as "in_doubt"."""
    if tool is None or tool.reconciler is None:
        return lifecycle.in_doubt(call, "The tool has no reconcile function to look it up.")
    seen = call_for(call, caller, None, undone)
    try:
        if (found := await hook(tool.reconciler, seen)) is NOT_APPLIED:
            if tool.settle is None:
                return lifecycle.in_doubt(
                    call, "Reconcile found no trace of it, but the tool sets no settle, so it may yet land."
                )
            # The order matters: only an answer given after the attempt was over, and had time to land, is final.
            if not _is_over(call):
                return lifecycle.in_doubt(
                    call, "Reconcile found no trace of it, but the attempt may still be running."
                )
            await asyncio.sleep(tool.settle)
            found = await hook(tool.reconciler, seen)
    except Exception as error:
        return lifecycle.in_doubt(call, f"Reconcile failed: {described(error, caller.context)}")
    if found is NOT_APPLIED:
        return lifecycle.not_applied(call)
    if found is None or found is False:
        return lifecycle.in_doubt(
            call, f"Reconcile returned {found}, which is neither a result nor NOT_APPLIED."
        )
    return lifecycle.succeeded(call, recordable(found))


async def recheck(
    db: Database, call: CallRecord, tool: Tool[..., Any] | None, caller: Caller, undone: Any = None
) -> CallRecord:
    """Ask `reconcile` again about a call in doubt: the other system may be back, or the old attempt over."""
    if call.status == "in_doubt" and tool and tool.reconciler:
        found = await look_up(call.but(error=None), tool, caller, undone)
        if found.status != "in_doubt":
            return await doubts.learn(db, found, "reconcile") or call
    return call


@seam("retry")
async def retry(
    db: Database,
    call: CallRecord,
    tool: Tool[..., Any] | None,
    caller: Caller,
    site: NodeTask | None,
    undone: Any,
) -> CallRecord:
    """Make one more attempt at a call in doubt, if its effect allows that. It stays in the inbox meanwhile.

    Only a success resolves it: a refusal of this attempt says nothing of the earlier ones.
    """
    if tool is None or not lifecycle.may_retry_in_doubt(call, tool):
        return call

    async def count(tx: Transaction) -> CallRecord | None:
        await thread_rows.lock(tx, call.thread_id)
        return await call_rows.count_retry(tx, call.id, this_process())

    await Pacer(db).turn(tool, can_sleep=False)
    if (counted := await db.transaction(count)) is None:
        return call
    try:
        with under_way(counted), telemetry.call(counted) as ended:
            ended(done := await Attempt(counted, tool, caller, site, undone).run(None))
    except Exception as error:
        if site and isinstance(error, GraphBubbleUp):
            raise
        return counted
    return await record(db, done) or counted


async def record(db: Database, outcome: CallRecord) -> CallRecord | None:
    """Store an attempt's outcome without owning the thread, however long the database is away."""
    with suppress(NotFound):  # the thread was erased
        while True:
            try:
                return await doubts.learn(db, outcome, "its own attempt")
            except DatabaseDown:
                log.warning("Call %s has ended, but cannot be recorded yet. Still trying.", outcome.id)
                await asyncio.sleep(1)
    return None


def _is_over(call: CallRecord) -> bool:
    if call.process == this_process():
        return call.id not in list(_under_way.values())
    return call.process is not None and is_dead(call.process)
