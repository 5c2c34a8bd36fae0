"""A `wait_for` is a call that stays pending until a signal, or its timeout, gives it an outcome."""

import copy
from datetime import datetime, timedelta
from typing import Any

from threadkeep.calls import lifecycle
from threadkeep.calls.context import RunContext
from threadkeep.calls.direct import DirectCalls
from threadkeep.calls.executor import Executor
from threadkeep.calls.signals import give_signal
from threadkeep.database.pool import Transaction
from threadkeep.errors import UsageError
from threadkeep.seams import seam
from threadkeep.tables import call_rows, key_rows, signal_rows, thread_rows
from threadkeep.tables.call_rows import WAIT, CallRecord
from threadkeep.tools.errors import CallFailed, NoSignal


def outcome(calls: DirectCalls, name: str, key: str | None, timeout: timedelta | None) -> Any:
    """The signal's value, or else a pause. It does no I/O, so that async code can call it as it does `interrupt`."""
    if (here := calls.here()) is None:
        raise UsageError("wait_for works in a node, a @task or a tool, and not in a hook or an undo.")
    scope, args = calls.scope, {"name": name, "key": key}
    with calls.lock:
        id = here.id_for(scope.run_id, WAIT, args)
    here.go_on(reads=False)
    if (call := calls.ledger.placed.get(id)) is None:
        call = CallRecord(
            id=id,
            key=signal_rows.topic(scope.tenant, name, key),
            thread_id=scope.thread_id,
            run_id=scope.run_id,
            step=scope.step,
            tool=WAIT,
            effect="read",
            args=args,
            status="pending",
            attempts=1,
            subgraph=here.site.subgraph,
            node=here.site.node,
            place=here.place,
        )
    if is_renewed := calls.takes_up(id) and call.status == "timeout":
        call = call.but(status="pending", error=None)
    if call.status == "pending":
        calls.waits[id] = call, timeout, is_renewed or not call.version
        calls.on_loop(calls.put_on_record, here)
        here.wait()
    if call.notice_due:
        calls.on_loop(calls.ledger.told, call)
    if call.status == "timeout":
        raise NoSignal(call)
    if call.status != "succeeded":
        raise CallFailed(call)
    return copy.deepcopy(call.output)


async def settle(calls: DirectCalls, executor: Executor) -> None:
    """As a run pauses: store its new waits, end those that can be, and have it woken for the others."""
    scope, ledger = calls.scope, calls.ledger
    follows = any(call.follows and call.status == "pending" for call in ledger.open.values())
    if not (calls.waits or follows):
        return
    now = await executor.runner.now()
    waits = [
        ledger.hold(call.but(due_at=None if timeout is None else now + timeout)) if is_new else call
        for call, timeout, is_new in calls.waits.values()
    ]
    await scope.batch.flush()
    has_ended = bool(waits) and await _end(scope, waits, now)
    if has_ended or (follows and await key_rows.unblocked(scope.batch.db, thread_id=scope.thread_id)):
        scope.wake_by(now)
    for call in waits:
        if call.due_at:
            scope.wake_by(call.due_at)


@seam("signal")
async def _end(scope: RunContext, waits: list[CallRecord], now: datetime) -> bool:
    """Give an outcome to each wait that has a signal already, or whose time is over. Returns whether any had."""
    signalled = await signal_rows.signalled(scope.batch.db, [call.key for call in waits])
    over = {call.id for call in waits if call.due_at and call.due_at <= now}
    if not (ids := [call.id for call in waits if call.key in signalled or call.id in over]):
        return False

    async def end(tx: Transaction) -> bool:
        found = await call_rows.find_all(tx, ids)
        for call in sorted(found, key=lambda call: call.seq):
            if call.is_wait and not await give_signal(tx, call) and call.id in over:
                why = f"No signal {call.args['name']!r} came in time."
                await call_rows.amend(tx, lifecycle.failed(call, why, timed_out=True))
        return any(not call.is_wait for call in await call_rows.find_all(tx, ids))

    return await thread_rows.as_owner(scope.batch, end)
