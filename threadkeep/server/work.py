"""Hands a caller's runs to the workers, within what a customer may cost. No route carries a run on itself."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.database.filters import of_threads
from threadkeep.database.pool import Transaction
from threadkeep.database.times import checked_moment
from threadkeep.engine import transitions
from threadkeep.server.errors import TooManyRuns
from threadkeep.tables import run_rows, thread_rows
from threadkeep.tables.run_record import NewRun, StoredRun
from threadkeep.tables.thread_listing import Thread
from threadkeep.workers.requeue import RETRYABLE

MAX_STEPS = 100
MAX_OPEN_RUNS = 20
# Among the options of a run that a customer has started or retried.
BY_CUSTOMER = "by_customer"

# A new run takes the place of one that waits for a person in its own thread, or is being stopped there.
_OPEN = f"""
SELECT count(*) AS runs FROM threadkeep_threads t JOIN threadkeep_runs r ON r.thread_id = t.id
WHERE {{}} AND t.ancestors IS NULL AND r.ended_at IS NULL AND r.options ? '{BY_CUSTOMER}'
AND NOT (t.id = %(thread_id)s AND (r.status = 'awaiting_human' OR r.stop_reason IS NOT NULL AND r.status <> 'queued'))
"""


def max_steps(app: AsyncApp, caller: Principal, graph: str, asked: int | None) -> int | None:
    """A client can lower the limit, and never raise it."""
    own = app.engine.programs.get(graph).max_steps
    limit = app.engine.settings.limits.get("max_steps") or (
        min(own, MAX_STEPS) if caller.is_customer else own
    )
    return min(asked or limit, limit) if asked or caller.is_customer else None


async def enqueue(
    caller: Principal, tx: Transaction, new: NewRun, start: timedelta | datetime | None = None
) -> str:
    """Store the run, or find the one that it repeats."""
    options = {name: value for name, value in new.options.items() if name != BY_CUSTOMER} | _marks(caller)
    new = replace(new, options=options)
    id = await (transitions.enqueue_later(tx, new, start) if start else transitions.enqueue(tx, new, 0))
    if id == new.id:
        await _check_room(tx, caller, new.thread_id)
    return id


async def submit(app: AsyncApp, caller: Principal, new: NewRun, after: float | None) -> StoredRun:
    start = checked_moment("after_seconds", after) if after else None

    async def store(tx: Transaction) -> StoredRun:
        return await run_rows.get(tx, await enqueue(caller, tx, new, start))

    return await app.engine.db.transaction(store)


async def retry(app: AsyncApp, caller: Principal, thread: Thread, **options: Any) -> None:
    """Queue the thread's last run again, if it has failed. Any other that could go on is the workers' already."""

    async def store(tx: Transaction) -> None:
        await thread_rows.lock(tx, thread.id)
        for run in await run_rows.select(tx, f"WHERE t.id = %(id)s AND {RETRYABLE}", {"id": thread.id}):
            await run_rows.retry(tx, run.id, options | _marks(caller))
            await _check_room(tx, caller, thread.id)

    await app.engine.db.transaction(store)


def _marks(caller: Principal) -> dict[str, Any]:
    return {BY_CUSTOMER: True} if caller.is_customer else {}


async def _check_room(tx: Transaction, caller: Principal, thread_id: str) -> None:
    """Comes last in the transaction that has queued a run, and undoes it if the customer now has too many.

    Whoever holds this lock takes no other, and counts all that the holders before have committed.
    """
    if not caller.is_customer or (limit := caller.max_open_runs) is None:
        return
    await tx.rows("SELECT pg_advisory_xact_lock(1953196904, hashtext(%(who)s))", {"who": repr(caller.scope)})
    where, params = of_threads(tx.codec, {"user": caller.name, "tenant": caller.tenant})
    [row] = await tx.rows(_OPEN.format(" AND ".join(where)), params | {"thread_id": thread_id}, prepare=False)
    if row["runs"] > limit:
        raise TooManyRuns(f"You may have {limit} unfinished runs. Wait for one to end, or cancel it.")
