"""Each change to a run from outside its owner, by name. All are made in a transaction, under the thread's lock.

An owner changes its run in two ways: `claims.claim` starts its work, and `run_rows.STOP` stores the outcome.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import chain
from typing import Any

from threadkeep.calls import lifecycle as calls
from threadkeep.database.ids import derived_id
from threadkeep.database.pool import Database, Transaction
from threadkeep.engine import family, holds, lifecycle
from threadkeep.engine.lifecycle import Arrival, Way
from threadkeep.errors import NotFound, UsageError
from threadkeep.runs.errors import ThreadBusy
from threadkeep.runs.options import DELEGATES, FOLLOW_UP, HAS_CONTEXT, PARENT, SENDER, Limits, thread_for
from threadkeep.runs.settings import HAS_CONFIGURABLE
from threadkeep.tables import call_rows, key_rows, request_rows, run_rows, thread_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import NewRun, Status, StoredRun

# Seconds for which a caller that waits for its queued run keeps it, so that the run gets its context and stream.
RESERVED = 2.0

_FOLLOWS_UP_WITH = (*Limits.__annotations__, "tools", HAS_CONTEXT, SENDER)
_NEVER_STARTED = {
    "superseded": "The user sent a new message before it started.",
    "cancelled": "The run was cancelled before it started.",
}


async def enqueue(tx: Transaction, new: NewRun, reserved: float) -> str:
    """Put a run at the end of its thread's queue, and return its id, or that of the run that it repeats."""
    if earlier := await _enter(tx, new):
        return earlier.id
    ahead = next((run for run in await run_rows.open_runs(tx, new.thread_id) if not run.status.ended), None)
    arrival = lifecycle.on_arrival(ahead, new.on_busy)
    if ahead and arrival is Arrival.REFUSE:
        raise ThreadBusy(
            f"Thread {new.thread_id!r} has a run that is {ahead.status}. Nothing was saved. Try again later."
        )
    if arrival is Arrival.SUPERSEDE:
        await run_rows.supersede_queued(tx, new.thread_id)
    await run_rows.enqueue(tx, new, reserved)
    await thread_rows.note_runs(tx, {new.thread_id: new.id}, new.user)
    if ahead and arrival is Arrival.SUPERSEDE and ahead.status != Status.QUEUED:
        await stop(tx, new.thread_id, ahead.id, "superseded")
    elif ahead and arrival is Arrival.MAKE_WAY:
        await make_way(tx, ahead, await waiting_for(tx, ahead))
    return new.id


async def enqueue_later(tx: Transaction, new: NewRun, start: timedelta | datetime) -> str:
    """Store a run that waits outside its thread's queue, in nobody's way. Returns its id, as `enqueue` does."""
    if earlier := await _enter(tx, new):
        return earlier.id
    await run_rows.enqueue(tx, new, RESERVED)
    await run_rows.delay(tx, new.id, start)
    if new.user:
        await thread_rows.fill_in(tx, new.thread_id, user=new.user)
    return new.id


async def end_delays(tx: Transaction, thread_ids: list[str], option: str | None = None) -> bool:
    """Queue the delayed runs of these threads whose time has come. Returns whether there were any."""
    if started := await run_rows.end_delays(tx, await thread_rows.lock_free(tx, thread_ids), option):
        await thread_rows.note_runs(tx, started)
    return bool(started)


async def enqueue_first_run(tx: Transaction, thread: thread_rows.Locked, *, has_configurable: bool) -> None:
    """Queue the run that goes on from the head of a forked or adopted thread."""
    if first := await thread_rows.first_run(tx, thread.id):
        if HAS_CONFIGURABLE in first["options"] and not has_configurable:
            raise UsageError(
                f"Thread {thread.id!r} is a fork of a run that had settings, which a fork does not copy. Resume it "
                "with configurable=, or with configurable={} for none."
            )
        run = NewRun(
            id=first["id"],
            thread_id=thread.id,
            graph=thread.graph,
            user=thread.user,
            tenant=thread.tenant,
            options=first["options"],
        )
        await run_rows.enqueue(tx, run, 0)
        await thread_rows.note_runs(tx, {thread.id: run.id})


async def enqueue_child(tx: Transaction, new: NewRun, reserved: float) -> None:
    """Store a child's thread and run, unless this repeats a commit that landed."""
    above = new.options[PARENT]["threads"]
    if await thread_rows.create(
        tx, new.thread_id, new.graph, new.user, tenant=new.tenant, last_run=new.id, ancestors=above
    ):
        await run_rows.enqueue(tx, new, reserved)


async def retry_child(tx: Transaction, child: StoredRun, limits: dict[str, Any]) -> None:
    """Make a failed child due again, for anyone to carry on from the step that failed."""
    await thread_rows.lock(tx, child.thread_id)
    await run_rows.retry(tx, child.id, limits)


async def wake(tx: Transaction, run_id: str, *, undo: bool = False) -> None:
    """Mark the run as having work to do. With `undo`, that work is to compensate it."""
    await run_rows.wake(tx, run_id, undo=undo)


async def wake_followers(db: Database, graphs: list[str]) -> None:
    """Wake each run with a call that has waited for another's key, if that other has ended."""

    async def one(thread_id: str, run_id: str, tx: Transaction) -> None:
        await thread_rows.lock(tx, thread_id)
        if run_id in await key_rows.unblocked(tx, thread_id=thread_id):
            await wake(tx, run_id)

    for run_id, thread_id in (await key_rows.unblocked(db, graphs=graphs)).items():
        with suppress(NotFound):
            await db.transaction(partial(one, thread_id, run_id))


async def stop(tx: Transaction, thread_id: str, run_id: str, reason: str) -> None:
    """Have the run and its children cancelled. From this commit on, they start no call."""
    status = await run_rows.ask_to_stop(tx, run_id, reason)
    if status and not status.ended:
        await thread_rows.clear_idle(tx, thread_id, stopping=True)
        await withdraw(tx, thread_id, reason)
        await stop_children(tx, thread_id, reason)


async def stop_children(tx: Transaction, thread_id: str, reason: str) -> None:
    for run in await family.lock_below(tx, thread_id):
        await run_rows.ask_to_stop(tx, run.id, reason)
        await thread_rows.clear_idle(tx, run.thread_id, stopping=True)
        await withdraw(tx, run.thread_id, reason)


async def withdraw(tx: Transaction, thread_id: str, reason: str, spared: str = call_rows.DETACHED) -> None:
    """Close the thread's requests, and its calls that have not started, approved or not, but for those `spared`."""
    why = _NEVER_STARTED.get(reason, "The run stopped before it started.")
    if reason == "superseded" and spared == call_rows.DETACHED:
        for call in await call_rows.detach(tx, thread_id):
            if call.status == "ready":
                await follow_up(tx, call)
    await call_rows.withdraw(tx, thread_id, why, spared)
    await request_rows.withdraw(tx, thread_id, why)


async def after_closing(tx: Transaction, request: Request) -> None:
    """Have a run act on a request that has just been decided, or has expired."""
    call = (
        await call_rows.get(tx, request.call_id) if request.on_message == "keep" and request.call_id else None
    )
    if call is None or call.on_message != "detached":
        return await wake(tx, request.run_id)
    await follow_up(tx, call)
    for run in (await run_rows.open_runs(tx, call.thread_id))[:1] if call.status == "ready" else ():
        await wake(tx, run.id)  # it may wait for long, and whoever owns the thread next makes the call


async def follow_up(tx: Transaction, call: CallRecord, start: datetime | timedelta = timedelta()) -> None:
    """Store the run that, once the thread is free, makes a detached call if it is approved, and tells the model."""
    made_it = await run_rows.get(tx, call.run_id)
    new = NewRun(
        id=derived_id(call.id, call.version, start, "follow-up"),
        thread_id=call.thread_id,
        options={k: v for k, v in made_it.options.items() if k in _FOLLOWS_UP_WITH} | {FOLLOW_UP: True},
        settings=made_it.settings,
        **made_it.of_thread,
    )
    await enqueue_later(tx, new, start)
    await thread_rows.clear_idle(tx, call.thread_id)


async def waiting_for(tx: Transaction, run: StoredRun, found: list[Request] | None = None) -> list[Request]:
    """Close the thread's requests that have expired, and return those that still hold the run up.

    `found` is its open requests, if the caller has read them.
    """
    if found is None:
        found = await request_rows.still_open(tx, run.thread_id)
    for request in found:
        if request.status == "expired":
            await expire(tx, request)
    found = [request for request in found if request.status == "pending"]
    if not any(request.kind == "doubt" or request.on_message == "keep" for request in found):
        return found
    awaited = {
        c.id for c in await call_rows.open_calls(tx, run.thread_id) if c.awaited and c.run_id == run.id
    }
    return [request for request in found if request.call_id is None or request.call_id in awaited]


async def expire(tx: Transaction, request: Request) -> None:
    await request_rows.store(tx, request)
    if request.call_id:
        call = calls.rejected(await call_rows.get(tx, request.call_id), "Nobody approved it in time.")
        await call_rows.amend(tx, call)
        if call.on_message == "detached":
            await follow_up(tx, call)


async def make_way(tx: Transaction, run: StoredRun, its_requests: list[Request]) -> bool:
    """Deal with a run that has a new message behind it. Returns whether it was stopped."""
    below = await family.lock_below(tx, run.thread_id) if DELEGATES in run.options else []
    theirs = {child.id: await waiting_for(tx, child) for child in below}
    asked = [*its_requests, *chain(*theirs.values())]
    left = [call for one in (run, *below) for call in await call_rows.open_calls(tx, one.thread_id)]
    way = lifecycle.make_way(
        restored=await holds.bars_effects(tx, run, imports=False),
        must_wait=any(r.kind == "doubt" for r in asked)
        or any(calls.holds_messages(call) for call in left if call.run_id in theirs or call.run_id == run.id),
        has_unstarted=bool(asked) or any(map(calls.is_about_to_start, left)),
    )
    if way is Way.STOP:
        await stop(tx, run.thread_id, run.id, "superseded")
    for one in (run, *below) if way is Way.WITHDRAW else ():
        await withdraw(tx, one.thread_id, "superseded", call_rows.WAITING)
        # A question that the root's node asked again would be withdrawn again, for as long as the message waits.
        wakes = ("approval",) if one is run else ("approval", "question", "pause")
        closed = [r for r in (its_requests if one is run else theirs[one.id]) if r.on_message != "keep"]
        if any(request.kind in wakes for request in closed):
            await wake(tx, one.id)
    return way is Way.STOP


async def _enter(tx: Transaction, new: NewRun) -> StoredRun | None:
    """Create or lock a new run's thread, and check that it may be used. Returns the run that it repeats."""
    await thread_rows.create(tx, new.thread_id, new.graph, new.user, tenant=new.tenant)
    thread = await thread_rows.lock(tx, new.thread_id)
    # A name alone is not the user of that name in some tenant.
    if (new.tenant or new.user) and new.tenant != thread.tenant:
        raise UsageError(
            f"Thread {thread.id!r} does not belong to this tenant. Check tenant=, or use another thread_id."
        )
    if thread.graph != new.graph:
        raise UsageError(
            f"Thread {thread.id!r} belongs to the graph {thread.graph!r}. Use another thread_id."
        )
    if new.user is not None and thread.user not in (None, new.user):
        raise UsageError(f"Thread {thread.id!r} belongs to another user. Use another thread_id.")
    if (
        new.user is not None
        and thread.user is None
        and not new.take_over
        and await run_rows.has_history(tx, thread.id)
    ):
        raise UsageError(
            f"Thread {thread.id!r} has history and no owner, and {new.user} would see all of it. Use another "
            "thread_id, or pass take_over=True."
        )
    await _check_meant(tx, thread, new)
    is_derived = thread.id == thread_for(new.graph, new.user, new.tenant, new.request_id)
    if is_derived and (thread.user, thread.tenant) != (new.user, new.tenant):
        # The caller named no thread, and anyone can work this id out and take it first.
        raise UsageError("The thread for this request_id has another owner. Use another request_id.")
    if not (earlier := await run_rows.same_as(tx, new)):
        await thread_rows.add_metadata(tx, thread.id, new.metadata)
    return earlier


async def _check_meant(tx: Transaction, thread: thread_rows.Locked, new: NewRun) -> None:
    """A client may have chosen this id first, to read what someone who takes it for a new thread puts there."""
    if (new.user, new.tenant) == (thread.user, thread.tenant):
        return
    claimed = await thread_rows.claimed_by(tx, thread.id)
    if claimed == "user" or (claimed and new.tenant is None):
        raise UsageError(
            f"A client of the server chose the id {thread.id!r}, and reads that thread. If it is the one you "
            "mean, give its user= and any tenant=."
        )
