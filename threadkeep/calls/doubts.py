"""Resolves a call whose outcome its run does not know: by a person's word, or by a late result."""

from dataclasses import replace
from typing import Unpack

from threadkeep.approvals.checks import Decider, check_decider
from threadkeep.approvals.errors import AlreadyDecided, InvalidDecision
from threadkeep.calls import lifecycle
from threadkeep.database.ids import checked_by, new_id
from threadkeep.database.pool import Database, Transaction
from threadkeep.errors import NotFound
from threadkeep.tables import call_rows, request_rows, run_rows, thread_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.run_record import Status
from threadkeep.tools.errors import NOT_APPLIED
from threadkeep.tools.outcomes import recordable


async def resolve(db: Database, id: str, result: object, by: str, **who: Unpack[Decider]) -> CallRecord:
    """Record what a person found. `id` is the call's, or that of its request in the inbox."""
    by, token, stopped = checked_by(by), new_id(), False
    try:
        seen, request_id = await call_rows.get(db, id), None
    except NotFound as missing:
        try:
            request = await request_rows.get(db, id)
        except NotFound:
            raise missing from None
        check_decider(request, by, "doubt", **who)
        seen, request_id = await call_rows.get(db, request.call_id or ""), request.id
    outcome = (
        lifecycle.not_applied(seen)
        if result is NOT_APPLIED
        else lifecycle.succeeded(seen, recordable(result))
    )

    async def once(tx: Transaction) -> CallRecord | None:
        nonlocal stopped
        await thread_rows.lock(tx, seen.thread_id)
        call = await call_rows.get(tx, seen.id)
        asked = await request_rows.search(tx, thread_id=seen.thread_id, call_id=seen.id)
        doubts = [r for r in asked if r.kind == "doubt" and request_id in (None, r.id)]
        if not doubts:
            raise InvalidDecision(f"Call {seen.id[:8]} is not in doubt: its status is {call.status}.")
        if all(doubt.token != token for doubt in doubts):
            if doubts[-1].status != "pending":
                raise AlreadyDecided(doubts[-1])
            check_decider(doubts[-1], by, "doubt", **who)
            retried = result is NOT_APPLIED and call.effect == "idempotent" and not call.undoes
            # This may be a repeat, after the answer to the commit that stopped them was lost.
            if stopped := (retried and await call_rows.stop_retries(tx, call.id)) or stopped:
                return None
            await _record(tx, outcome, call, by, token)
        return await call_rows.get(tx, seen.id)

    if (resolved := await db.transaction(once)) is None:
        raise InvalidDecision(
            f"Call {seen.id[:8]} was being retried, so it may have taken effect since you looked. Its retries have "
            "now stopped. Look again, then resolve it."
        )
    return resolved


async def learn(db: Database, outcome: CallRecord, source: str) -> CallRecord | None:
    """Record an attempt's outcome without owning the thread, unless the call has moved on since.

    The status "ready" says that the attempt had no effect. Returns the call as it then stands.
    """

    async def once(tx: Transaction) -> CallRecord | None:
        await thread_rows.lock(tx, outcome.thread_id)
        if (call := await call_rows.find(tx, outcome.id)) is None and outcome.status == "succeeded":
            await call_rows.put_back(tx, outcome.but(notice_due=True))
            await thread_rows.clear_idle(tx, outcome.thread_id)
        elif call and lifecycle.is_news(outcome, call):
            await _record(tx, outcome, call, source, None)
        return await call_rows.find(tx, outcome.id)

    return await db.transaction(once)


async def _runs_again(tx: Transaction, call: CallRecord) -> bool:
    """Whether a call that had no effect would be made again, under its key."""
    run = await run_rows.get(tx, call.run_id)
    resumable = run.status == Status.FAILED and (await thread_rows.lock(tx, run.thread_id)).last_run == run.id
    goes_on = resumable or not (run.status.ended or run.stop_reason)
    return bool(call.undoes) or (goes_on and not call.reported)


async def _record(
    tx: Transaction, outcome: CallRecord, stored: CallRecord, by: str, token: str | None
) -> None:
    await run_rows.wake(tx, outcome.run_id)
    if outcome.status == "ready" and not await _runs_again(tx, stored):
        why = "It did not take effect." if stored.reported else "The run stopped. It did not take effect."
        outcome = lifecycle.failed(outcome, why)
    await thread_rows.clear_idle(tx, outcome.thread_id)
    await call_rows.amend(tx, outcome.but(notice_due=not outcome.undoes))
    reason = "It took effect." if outcome.status == "succeeded" else "It did not take effect."
    for request in await request_rows.search(
        tx, thread_id=outcome.thread_id, call_id=outcome.id, pending=True
    ):
        closed = replace(
            request, status="resolved", decided_by=by, reason=reason, answer=outcome.output, token=token
        )
        await request_rows.store(tx, closed)
