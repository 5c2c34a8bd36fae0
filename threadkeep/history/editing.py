"""Time travel: editing a thread's state, and forking a thread at any step."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from threadkeep.calls import forks, lifecycle
from threadkeep.database.ids import new_id
from threadkeep.database.pool import Database, Transaction
from threadkeep.database.read_only import View, viewing
from threadkeep.engine import holds, transitions
from threadkeep.engine.program import Program
from threadkeep.engine.programs import Programs
from threadkeep.errors import NotFound
from threadkeep.history import outside
from threadkeep.history.results import At, Conflict
from threadkeep.history.rewrite import Rewrite, rewrite
from threadkeep.history.trail import Trail
from threadkeep.runs.options import DELEGATES, FAILED_CALLS, FOLLOW_UP, FOR_USER, OUTAGE, PARENT
from threadkeep.tables import call_rows, checkpoint_rows, request_rows, run_rows, thread_rows
from threadkeep.tables.checkpoint_rows import DROP_WRITES, IN_THREAD
from threadkeep.tables.run_record import StoredRun
from threadkeep.tables.thread_listing import Thread


async def edit(
    db: Database, programs: Programs, thread: Thread, values: Mapping[str, Any], by: str, expected: str
) -> str:
    program = programs.get(thread.graph)

    async def head(tx: Transaction) -> str | None:
        return await Trail(await View.of(tx), thread.id, None).head()

    def stale(now: str | None) -> Conflict:
        return Conflict(
            f"Thread {thread.id!r} has moved on since checkpoint {expected}; it is now at {now}. "
            "Nothing was changed. Look at it again, then repeat the edit."
        )

    async def begin(tx: Transaction) -> int:
        epoch = await outside.lock_quiet(tx, thread.id, shut_out=False)
        if (now := await head(tx)) != expected:
            raise stale(now)
        return epoch

    epoch = await db.transaction(begin)
    stamp = {"source": "update", "author": by}
    new = await rewrite(db, program, thread, expected, values, stamp, is_head=True)
    new.draft.add(DROP_WRITES, "", {"ns": "", "id": expected})

    async def finish(tx: Transaction) -> None:
        await thread_rows.lock(tx, thread.id)
        params = {"thread_id": thread.id, "id": new.id}
        if await tx.rows(f"SELECT 1 FROM checkpoints WHERE {IN_THREAD} AND checkpoint_id = %(id)s", params):
            return  # it landed, and the answer to its commit was lost
        if not await thread_rows.note_edit(tx, thread.id, epoch):
            raise stale(await head(tx))
        await _follow_edit(tx, program, thread.id, expected, new, by)
        await new.draft.store(tx, thread.id)
        await record(tx, thread.id, new, "edit", by, list(values))

    await db.transaction(finish)
    return new.id


async def _follow_edit(
    tx: Transaction, program: Program, thread_id: str, old: str, new: Rewrite, by: str
) -> None:
    """Keep the requests that the edit leaves true, and withdraw the others.

    An approval is bound to its call's arguments, so it stays while the call does. A question was asked about
    the old state, so it is asked again.
    """
    run = await run_rows.find(tx, new.before["run_id"]) if "run_step" in new.before else None
    if run is None:
        return
    calls = await call_rows.search(tx, thread_id=thread_id, run_id=run.id)
    new.refuse_repeats(calls)
    why, withdrawn = f"The state was edited by {by} before it started.", set[str | None]()
    for call in calls:
        tool = program.tools.find(call)
        phased = new.moves_phase and tool and (tool.requires or tool.moves_to)
        gone = call.id in new.dropped or new.restarts_subgraph_of(call)
        if call.status in ("pending", "ready") and not call.undoes and (gone or phased):
            await call_rows.amend(tx, lifecycle.withdrawn(call, why))
            withdrawn.add(call.id)
    for request in await request_rows.search(tx, thread_id=thread_id, pending=True):
        if request.kind == "pause" and request.task == old:
            await request_rows.move_pause(tx, request.id, new.id)
        elif request.call_id is None or request.call_id in withdrawn:
            reason = f"The state was edited by {by}."
            await request_rows.store(tx, replace(request, status="withdrawn", decided_by=by, reason=reason))
            withdrawn.add(request.id)
    if withdrawn and not run.status.ended:
        await transitions.wake(tx, run.id)


async def fork(
    db: Database,
    programs: Programs,
    origin: Thread,
    at: At | None,
    values: Mapping[str, Any],
    by: str | None,
    id: str,
) -> None:
    program = programs.get(origin.graph)

    async def past(view: View) -> tuple[list[str], bool]:
        trail = Trail(view, origin.id, program)
        if not (links := await trail.links()):
            raise NotFound(f"Thread {origin.id!r} has no step to fork yet.")
        ids = [link.id for link in links]
        end = len(ids) if at is None else ids.index(str(await trail.find(at))) + 1
        return ids[:end], end == len(ids)

    ids, is_head = await viewing(db, past)
    run_id = new_id()
    stamp = {"source": "fork", "author": by, "run_id": run_id}
    new = await rewrite(db, program, origin, ids[-1], values, stamp, is_head=is_head)
    run = await run_rows.find(db, new.before["run_id"]) if "run_step" in new.before else None
    if run and is_head:
        replace(new, dropped=set()).refuse_repeats(
            await call_rows.search(db, thread_id=origin.id, run_id=run.id)
        )
    first_run = {"id": run_id, "options": carried_over(run) | {forks.REPLAY: True}, "open": new.open}

    async def create(tx: Transaction) -> None:
        # This lock holds off a prune or an erase, but not the origin's run.
        locked = await tx.rows(
            "SELECT options FROM threadkeep_threads WHERE id = %(id)s FOR KEY SHARE", {"id": origin.id}
        )
        if await tx.rows(
            "SELECT 1 FROM threadkeep_edits WHERE (thread_id, checkpoint_id) = (%(id)s, %(new)s)",
            {"id": id, "new": new.id},
        ):
            return  # it landed, and the answer to its commit was lost
        await outside.refuse_existing(tx, id)
        theirs = locked[0]["options"] if locked else {}
        options = {name: theirs[name] for name in theirs.keys() & {forks.LEFT_BEHIND}}
        options[forks.ORIGINS] = [origin.id, *theirs.get(forks.ORIGINS, ())]
        if not await thread_rows.create(
            tx,
            id,
            origin.graph,
            origin.user,
            tenant=origin.tenant,
            metadata=origin.metadata,
            first_run=first_run,
            options=options,
        ):
            raise outside.taken(id)
        if await checkpoint_rows.copy(tx, origin.id, id, ids) != len(ids):
            raise Conflict(f"Thread {origin.id!r} was pruned or erased meanwhile. No fork was made.")
        await new.draft.store(tx, id)
        await record(tx, id, new, "fork", by, list(values))

    await db.transaction(create)


def carried_over(run: StoredRun | None) -> dict[str, Any]:
    """The options that pass from a run to one that goes on from a step of it, such as its tools and limits."""
    own = (
        forks.ORIGINS,
        forks.LEFT_BEHIND,
        PARENT,
        DELEGATES,
        *holds.REASONS,
        FOLLOW_UP,
        FAILED_CALLS,
        OUTAGE,
        FOR_USER,
    )
    return {name: value for name, value in (run.options if run else {}).items() if name not in own}


async def record(
    tx: Transaction, thread_id: str, new: Rewrite, kind: str, by: str | None, fields: list[str]
) -> None:
    await tx.rows(
        """
        INSERT INTO threadkeep_edits (thread_id, checkpoint_id, run_id, kind, author, fields)
        VALUES (%(thread_id)s, %(id)s, %(run_id)s, %(kind)s, %(by)s, %(fields)s)
        """,
        {
            "thread_id": thread_id,
            "id": new.id,
            "run_id": new.before["run_id"] if kind == "edit" and "run_step" in new.before else None,
            "kind": kind,
            "by": by,
            "fields": to_json(fields).decode(),
        },
    )
