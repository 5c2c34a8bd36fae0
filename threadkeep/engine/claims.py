"""Taking a thread: who asks for it, and the one transaction that says whether they get it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from threadkeep.database.ids import new_id
from threadkeep.database.pool import Transaction
from threadkeep.database.process import this_process
from threadkeep.engine import holds, lifecycle, transitions
from threadkeep.engine.engine import Engine
from threadkeep.engine.lifecycle import Move, Situation
from threadkeep.errors import ThreadkeepError
from threadkeep.runs.options import FOLLOW_UP
from threadkeep.runs.settings import checked_configurable
from threadkeep.tables import call_rows, key_rows, request_rows, run_rows, thread_rows
from threadkeep.tables.batch import Passenger
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import Run, Status, StoredRun

if TYPE_CHECKING:
    from threadkeep.calls.compensation import Compensation
    from threadkeep.engine.steps import StepTracker


@dataclass(kw_only=True)
class Claimant:
    """A caller or a worker that wants to carry a thread on."""

    thread_id: str
    run_id: str | None = None
    """The run that it has come for. Without one, it goes on until nothing is left to do."""
    retries: bool = False
    """Whether it also takes up a failed run, and looks into a call in doubt again."""
    is_worker: bool = False
    """A worker does not fail a run whose thread it cannot read."""
    options: dict[str, Any] = field(default_factory=dict)
    context: Any = None
    configurable: Mapping[str, Any] | None = None
    """In place of the run's own."""
    emit: Callable[[object], None] | None = None
    feed: Passenger | None = None
    """Has what was emitted, for the run's commits to take along."""
    owner: str = field(default_factory=lambda: f"{this_process()}/{new_id()[:8]}")
    leaving: bool = False
    tracker: "StepTracker | None" = None
    """Of the run that it is executing."""
    undone: "Compensation | Exception | None" = None
    """How the undoing that it asked for went."""

    def leave(self) -> None:
        """Let go of the run at the end of the step that is under way."""
        self.leaving = True
        if self.tracker:
            self.tracker.drain()


@dataclass(frozen=True)
class Claim:
    """A run whose thread this process now owns. An `idle` thread had nothing left over.

    `head`, where known, is the id of an idle thread's latest checkpoint, or "" if it has none. `requests` are the
    run's so far, and `calls` are those that `call_rows.at_hand` gives.
    """

    run: StoredRun
    idle: bool = False
    head: str | None = None
    input: Any = None
    requests: list[Request] = field(default_factory=list)
    calls: list[CallRecord] = field(default_factory=list)


@dataclass
class Ended:
    """How a claim ended. `result` gives the run with its state, if its owner saw that."""

    run: StoredRun
    result: Callable[[], Run] | None = None
    cause: BaseException | None = None
    left_idle: bool = False


async def claim(engine: Engine, claimant: Claimant, tx: Transaction) -> Claim | Move:
    """Take the thread for its first run, or say why not. The usual claim is two round trips: read, then write."""
    locked = tx.queue(thread_rows.lock(tx, claimant.thread_id))
    runs = tx.queue(run_rows.open_runs(tx, claimant.thread_id))
    requests = tx.queue(request_rows.still_open(tx, claimant.thread_id))
    calls = tx.queue(call_rows.open_calls(tx, claimant.thread_id))
    thread = await locked
    queue = await _with_runs_to_start(tx, thread, claimant, await runs)
    found = await _situation(
        tx, thread, claimant, queue, await requests, has_code=thread.graph in engine.programs.graphs
    )
    move = lifecycle.next_move(found)
    if move is Move.NEEDS_CODE:
        engine.programs.get(thread.graph)  # raises
    if move is Move.TAKE and found.first:
        return await _take(
            engine, claimant, tx, thread, found.first, is_clear=not (await requests or await calls)
        )
    if move is not Move.DONE and found.mine and found.mine.status == Status.QUEUED:
        await run_rows.reserve(tx, found.mine.id, transitions.RESERVED if move is Move.WAIT else 0)
    return move


async def _with_runs_to_start(
    tx: Transaction, thread: thread_rows.Locked, claimant: Claimant, queue: list[StoredRun]
) -> list[StoredRun]:
    """The thread's queue, with the runs that its caller's coming starts: a fork's first, or a follow-up."""
    if claimant.retries and thread.last_run is None:
        await transitions.enqueue_first_run(tx, thread, has_configurable=claimant.configurable is not None)
        queue = await run_rows.open_runs(tx, thread.id)
    if not (queue or claimant.run_id or claimant.is_worker) and await transitions.end_delays(
        tx, [thread.id], FOLLOW_UP
    ):
        queue = await run_rows.open_runs(tx, thread.id)
    return queue


async def _situation(
    tx: Transaction,
    thread: thread_rows.Locked,
    claimant: Claimant,
    queue: list[StoredRun],
    requests: list[Request],
    *,
    has_code: bool,
) -> Situation:
    mine = next((run for run in queue if run.id == claimant.run_id), None)
    if claimant.run_id and not mine:
        mine = await run_rows.find(tx, claimant.run_id)
    taken = thread.holder != claimant.owner and thread_rows.is_live(thread.holder)
    first, doubts = None, False
    if not (taken or (mine and mine.status.ended and mine.at_rest)):
        first, doubts = await _first_run(tx, thread, queue, requests, claimant.retries)
    rechecks = doubts and claimant.retries and has_code
    return Situation(first=first, mine=mine, taken=taken, has_code=has_code, rechecks=rechecks)


async def _first_run(
    tx: Transaction,
    thread: thread_rows.Locked,
    queue: list[StoredRun],
    requests: list[Request],
    retries: bool,
) -> tuple[StoredRun | None, bool]:
    """The run that goes next, after expiries and later messages. Also whether it awaits a doubt."""
    if not queue:
        last = await run_rows.find(tx, thread.last_run) if retries else None
        return last if last and lifecycle.can_be_retried(last) else None, False
    run = queue[0]
    asked = await transitions.waiting_for(tx, run, requests) if run.status.waiting else []
    # One that is running here has stalled, perhaps between an approval and its call.
    paused = run.status.waiting or run.status == Status.RUNNING
    if paused and len(queue) > 1 and await transitions.make_way(tx, run, asked):
        run = await run_rows.get(tx, run.id)
    if run.status.waiting and not run.due and retries and await key_rows.unblocked(tx, thread_id=thread.id):
        await transitions.wake(tx, run.id)
        run = await run_rows.get(tx, run.id)
    return run, any(request.kind == "doubt" for request in asked)


async def _take(
    engine: Engine,
    claimant: Claimant,
    tx: Transaction,
    thread: thread_rows.Locked,
    run: StoredRun,
    *,
    is_clear: bool,
) -> Claim:
    """`is_clear` says that the thread had no open request or call."""
    if claimant.context is None:
        engine.check_context(run)
    is_new = run.status == Status.QUEUED
    if is_new and not is_clear:
        await transitions.withdraw(tx, thread.id, "superseded")  # whatever a failed run left open
    if claimant.configurable is not None:
        given = {"configurable": checked_configurable(claimant.configurable, run.user)}
        await run_rows.set_settings(tx, run.id, run.settings | given)
    options = claimant.options | holds.after_restore(run, thread)
    await thread_rows.take(tx, thread.id, claimant.owner, engine.settings.lease)
    crashed = thread.owner not in (None, claimant.owner)
    begun = tx.queue(run_rows.begin(tx, run, crashed=crashed, options=options))
    if is_new and is_clear and claimant.is_worker:
        start = tx.queue(run_rows.clean_start(tx, run))
        await tx.commit()
        return _as_on_idle_thread(engine, await begun, await start)
    requests = tx.queue(request_rows.search(tx, thread_id=thread.id, run_id=run.id))
    calls = tx.queue(call_rows.at_hand(tx, thread.id, run.id))
    await tx.commit()
    return Claim(await begun, requests=await requests, calls=await calls)


def _as_on_idle_thread(engine: Engine, run: StoredRun, start: tuple[str, tuple[str, bytes]] | None) -> Claim:
    """A new run on a thread with nothing left over starts as it would inline, with fewer statements."""
    if start and (program := engine.programs.find(run.graph)):
        head, stored = start
        with suppress(ThreadkeepError):  # then the run fails in the usual way
            input = program.gate.serde.loads_typed(engine.db.codec.unseal(stored))
            return Claim(run, idle=True, head=head, input=input)
    return Claim(run)
