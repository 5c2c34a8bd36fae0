"""Calls whose request was kept open through a new message, so that their run went on without them."""

from threadkeep.calls import lifecycle
from threadkeep.calls.context import RunContext
from threadkeep.calls.ledger import Ledger
from threadkeep.calls.results import result_text
from threadkeep.database.pool import Transaction
from threadkeep.tables import call_rows, request_rows, thread_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.errors import ToolError


async def withdraw(scope: RunContext, ledger: Ledger, id: str) -> str:
    """The model takes back one of its thread's. Returns what it is told."""
    kept = [call for call in ledger.open.values() if call.on_message == "detached" and call.id[:8] == id[:8]]
    if not kept:
        raise ToolError("No call with this id awaits review.")
    call = await _close(scope, ledger, kept[0], "The agent took it back.")
    if call.status == "withdrawn":
        ledger.told(call)
        return "It is withdrawn, and will not run."
    raise ToolError(f"It is too late to take it back. {result_text(call)}")


async def withdraw_all(scope: RunContext, ledger: Ledger) -> None:
    """Those of a run that is being undone."""
    for call in list(ledger.open.values()):
        if call.on_message == "detached" and call.run_id == scope.run_id:
            await _close(scope, ledger, call, "Its run was undone before it started.")


async def _close(scope: RunContext, ledger: Ledger, seen: CallRecord, why: str) -> CallRecord:
    async def close(tx: Transaction) -> CallRecord:
        if (call := await call_rows.get(tx, seen.id)).status in ("pending", "ready"):
            await call_rows.amend(tx, lifecycle.withdrawn(call, why))
            await request_rows.withdraw_for(tx, call.id, why)
        return await call_rows.get(tx, call.id)

    return ledger.saved(await thread_rows.as_owner(scope.batch, close))
