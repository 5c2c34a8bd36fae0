"""Starts a run from an earlier checkpoint of its own thread. What followed that checkpoint stays, as another branch."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from threadkeep.calls import forks
from threadkeep.calls.admission import unanswered
from threadkeep.checkpointers import order
from threadkeep.database.pool import Database, Sql, Transaction
from threadkeep.database.read_only import View, viewing
from threadkeep.engine import holds, transitions
from threadkeep.engine.program import Program
from threadkeep.errors import NotFound
from threadkeep.history import editing, outside
from threadkeep.history.results import Conflict, EditRefused
from threadkeep.history.rewrite import rewrite
from threadkeep.history.trail import Trail
from threadkeep.runs.errors import ThreadBusy
from threadkeep.runs.options import HAS_CONTEXT
from threadkeep.tables import request_rows, run_rows, thread_rows
from threadkeep.tables.checkpoint_rows import IN_THREAD
from threadkeep.tables.run_record import NewRun, Status, StoredRun
from threadkeep.tables.thread_listing import Thread

_EXISTS = f"SELECT 1 FROM checkpoints WHERE {IN_THREAD} AND checkpoint_id = %(id)s"
_EDITED_SINCE = """
SELECT 1 FROM threadkeep_edits WHERE thread_id = %(thread_id)s AND kind = 'edit' AND checkpoint_id > %(id)s LIMIT 1
"""
# A subgraph that keeps its state between calls always goes on from its latest checkpoint.
_SUBGRAPH_MOVED_ON = """
SELECT 1 FROM checkpoints WHERE thread_id = %(thread_id)s
AND checkpoint_ns <> '' AND strpos(checkpoint_ns, ':') = 0 AND checkpoint_id > %(id)s LIMIT 1
"""
# The tools that the thread and its children have tried for an effect after one step of one run.
_EFFECTS_SINCE = """
SELECT DISTINCT tool FROM threadkeep_calls
WHERE thread_id = ANY (ARRAY[%(thread_id)s] || threadkeep_descendants(ARRAY[%(thread_id)s]))
AND effect <> 'read' AND attempts > 0 AND seq >= (
    SELECT min(c.seq) FROM threadkeep_calls c JOIN threadkeep_runs r ON r.id = c.run_id
    WHERE c.thread_id = %(thread_id)s AND (r.seq, c.step) > (%(run)s, %(step)s))
"""


Enqueue = Callable[[Transaction, NewRun], Awaitable[str]]
"""Stores a run and gives its id, or raises if there is no room for it."""


async def _enqueue(tx: Transaction, new: NewRun) -> str:
    return await transitions.enqueue(tx, new, 0)


async def branch(
    db: Database,
    program: Program,
    thread: Thread,
    at: str,
    new: NewRun,
    *,
    by: str,
    replays: bool,
    may_reuse_answers: bool,
    may_undo_edits: bool,
    cancel: Callable[..., Awaitable[object]],
    enqueue: Enqueue = _enqueue,
) -> StoredRun:
    """Queue `new` on a new branch from `at`. If it `replays`, it has no input, and takes the steps that were due there.

    The thread's unfinished runs are cancelled, as far as `new.on_busy` allows, unless the request is refused.
    """
    if repeated := await run_rows.same_as(db, new):
        return repeated
    await viewing(db, lambda view: _check(Trail(view, thread.id, program), at, replays, may_reuse_answers))
    if not may_undo_edits and await db.rows(_EDITED_SINCE, {"thread_id": thread.id, "id": at}):
        raise EditRefused(
            "The state was edited after that step. Only someone who may edit it can go back there."
        )
    await _make_way(db, new, cancel)
    head = await viewing(db, lambda view: Trail(view, thread.id, None).head())
    order.follow(head or at)
    # A checkpoint in a run's name tells that run that its input is in already.
    stamp = {"source": "fork", "author": by} | ({"run_id": new.id} if replays else {})
    child = await rewrite(db, program, thread, at, {}, stamp, is_head=False, beside=True)

    async def store(tx: Transaction) -> StoredRun:
        await thread_rows.lock(tx, thread.id)
        if repeated := await run_rows.same_as(tx, new):
            return repeated
        await outside.lock_quiet(tx, thread.id, shut_out=True)
        trail = Trail(await View.of(tx), thread.id, None)
        moved = await run_rows.open_runs(tx, thread.id) or (await trail.head() or "") > child.id
        if moved or not await trail.rows(_EXISTS, id=at):
            raise Conflict(f"Thread {thread.id!r} has changed meanwhile. No run was started. Try again.")
        await transitions.stop_children(tx, thread.id, "superseded")  # those of a run that failed
        options = await _guarded(tx, thread.id, child.before, replays) | new.options
        await child.draft.store(tx, thread.id)
        await editing.record(tx, thread.id, child, "fork", by, [])
        return await run_rows.get(tx, await enqueue(tx, replace(new, options=options)))

    return await db.transaction(store)


async def start_first_run(db: Database, new: NewRun, enqueue: Enqueue = _enqueue) -> StoredRun | None:
    """Queue the run that a forked or adopted thread waits for, with the settings and options of `new`."""

    async def store(tx: Transaction) -> StoredRun | None:
        thread = await thread_rows.lock(tx, new.thread_id)
        if thread.last_run or not (first := await thread_rows.first_run(tx, thread.id)):
            return await run_rows.find(tx, thread.last_run)
        run = replace(new, id=first["id"], options=_without_context(first["options"]) | new.options)
        return await run_rows.get(tx, await enqueue(tx, run))

    return await db.transaction(store)


def _without_context(options: dict[str, Any]) -> dict[str, Any]:
    """A run that goes on from another's step brings its own settings."""
    return {name: value for name, value in options.items() if name != HAS_CONTEXT}


async def _check(trail: Trail, at: str, replays: bool, may_reuse_answers: bool) -> None:
    if not await trail.rows(_EXISTS, id=at):
        raise NotFound(f"Thread {trail.thread_id!r} has no checkpoint {at!r:.60}.")
    if await trail.rows(_SUBGRAPH_MOVED_ON, id=at):
        raise EditRefused("A subgraph that keeps its own state has moved on since. Fork the thread instead.")
    if not replays:
        return
    [stored] = await trail.walk([at])
    messages = stored.values.get("messages", []) if trail.program and trail.program.has_transcript else []
    if unanswered(messages, trail.thread_id, "")[1]:
        raise EditRefused(
            "That step would make a reply's calls again, under the decisions that they had. "
            "Start from the step before that reply."
        )
    if not may_reuse_answers and stored.metadata.get("run_step"):
        run = await run_rows.find(trail.view, stored.metadata["run_id"])  # in a fork, its origin's
        if run and await was_answered(trail.view, run):
            raise EditRefused(
                "A person answered a question in that run. Only someone who may answer it can go back into it."
            )


async def was_answered(sql: Sql, run: StoredRun) -> bool:
    """Whether the run's state may hold a person's yes, on which an ordinary node would act again.

    One that a child was given counts too. One that the thread's own user gave does not.
    """
    for request in await request_rows.search(sql, thread_id=run.thread_id, children=True):
        below = (
            request.thread_id != run.thread_id and (request.created_at or run.created_at) >= run.created_at
        )
        is_yes = request.status in ("answered", "approved") and not request.call_id
        by_user = request.decided_by == run.user and f"user:{run.user}" in (request.approvers or ())
        if is_yes and not by_user and (below or request.run_id == run.id):
            return True
    return False


async def _make_way(db: Database, new: NewRun, cancel: Callable[..., Awaitable[object]]) -> None:
    while runs := [run for run in await run_rows.open_runs(db, new.thread_id) if not run.status.ended]:
        only_asks = all(run.status == Status.AWAITING_HUMAN and run.at_rest for run in runs)
        if new.on_busy == "reject" or (new.on_busy == "wait" and not only_asks):
            raise ThreadBusy(
                f"Thread {new.thread_id!r} has a run that is {runs[0].status}. Nothing was saved. Cancel it first."
            )
        for run in reversed(runs):
            await cancel(new.thread_id, run_id=run.id)


async def _guarded(tx: Transaction, thread_id: str, before: Any, replays: bool) -> dict[str, Any]:
    """The options of the branch's first run. Also has the thread remember which effects it leaves behind."""
    run = await run_rows.find(tx, before["run_id"]) if "run_step" in before else None
    own = run if run and run.thread_id == thread_id else None
    place = {"thread_id": thread_id, "run": own.seq if own else 0, "step": before.get("run_step", 0)}
    tools = {row["tool"] for row in await tx.rows(_EFFECTS_SINCE, place, prepare=False)}
    if tools:
        [row] = await tx.rows("SELECT options FROM threadkeep_threads WHERE id = %(thread_id)s", place)
        left = sorted({*tools, *row["options"].get(forks.LEFT_BEHIND, ())})
        await thread_rows.add_options(tx, thread_id, {forks.LEFT_BEHIND: left})
    # A fork's origin, or the database that this one was restored from, may have effects that have no rows here.
    unknown = run is not None and (own is None or await holds.bars_effects(tx, run))
    options = _without_context(editing.carried_over(run)) if replays else {}
    return options | ({forks.REPLAY: True} if tools or unknown else {})
