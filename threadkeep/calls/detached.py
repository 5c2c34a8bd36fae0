"""Calls whose request was kept open through a new message, so that their run went on without them."""

from threadkeep.calls import lifecycle
from threadkeep.calls.context import RunContext
from threadkeep.calls.ledger import Ledger
from threadkeep.calls.results import result_text
from threadkeep.database.pool import Transaction
from threadkeep.tables import call_rows, request_rows, thread_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.errors import ToolError

_WHY = "The agent took it back."


async def withdraw(scope: RunContext, ledger: Ledger, id: str) -> str:
    """The model takes back one of its thread's. Returns what it is told."""
    kept = [call for call in ledger.open.values() if call.on_message == "detached" and call.id[:8] == id[:8]]
    if not kept:
        raise ToolError("No call with this id awaits review.")

    async def close(tx: Transaction) -> CallRecord:
        if (call := await call_rows.get(tx, kept[0].id)).status in ("pending", "ready"):
            await call_rows.amend(tx, lifecycle.withdrawn(call, _WHY).but(notice_due=False))
            await request_rows.withdraw_for(tx, call.id, _WHY)
        return await call_rows.get(tx, call.id)

    call = ledger.saved(await thread_rows.as_owner(scope.batch, close))
    if call.status != "withdrawn":
        ledger.told(call)
        raise ToolError(f"It is too late to take it back. {result_text(call)}")
    return "It is withdrawn, and will not run."
