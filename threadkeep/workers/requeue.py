"""Hands failed runs back to the workers, many at a time."""

from collections.abc import Collection
from functools import partial
from typing import Any

from threadkeep.database.filters import checked_count
from threadkeep.database.ids import checked_name
from threadkeep.database.pool import Database, Transaction
from threadkeep.errors import UsageError
from threadkeep.runs.options import PARENT
from threadkeep.tables import run_rows
from threadkeep.tables.run_filter import RunFilter, conditions
from threadkeep.tables.run_record import StoredRun

_PAGE = 1000
_AT_ONCE = 50

# As for `resume`: the last run of its thread, and not compensated. A child is retried by its parent, which would
# otherwise never hear of the result.
RETRYABLE = f"""t.standing = 'failed' AND r.id = t.last_run AND r.status = 'failed' AND r.undoing IS NULL
    AND NOT r.options ? '{PARENT}'"""


async def find(
    db: Database,
    only: RunFilter,
    *,
    ids: Collection[str] | None,
    error: str | None,
    stop_reason: str | None,
    limit: int | None,
) -> list[StoredRun]:
    """The failed runs that could be tried again and that match, oldest first."""
    where, params = conditions(db.codec, only, "r.ended_at")
    if ids is not None:
        if isinstance(ids, str):
            raise UsageError(f"ids is a list of runs' ids: write [{ids!r}].")
        where.append("r.id = ANY (%(ids)s::uuid[])")
        params["ids"] = [(await run_rows.get(db, id)).id for id in ids]
    if stop_reason is not None:
        where.append("r.stop_reason = %(stop_reason)s")
        params["stop_reason"] = checked_name("stop_reason", stop_reason)
    if error is not None and not (isinstance(error, str) and error):
        raise UsageError(f"error is a text to look for in the runs' errors; got {error!r}.")
    rest = f"WHERE {' AND '.join([RETRYABLE, *where])} AND r.seq > %(after)s ORDER BY r.seq LIMIT {_PAGE}"
    found, after, limit = list[StoredRun](), 0, checked_count("limit", limit)
    while (limit is None or len(found) < limit) and (
        page := await run_rows.select(db, rest, params | {"after": after}, prepare=False)
    ):
        # Errors may be encrypted, so Postgres cannot search them.
        found += [run for run in page if (error or "").casefold() in (run.error or "").casefold()]
        after = page[-1].seq
    return found[:limit]


async def requeue(db: Database, runs: list[StoredRun], limits: dict[str, Any]) -> list[StoredRun]:
    """Make each run due, unless it has moved since it was found. Returns those that were, as they then stood."""
    moved: list[StoredRun] = []
    for start in range(0, len(runs), _AT_ONCE):
        moved += await db.transaction(partial(_requeue, runs[start : start + _AT_ONCE], limits, set()))
    return moved


async def _requeue(
    runs: list[StoredRun], limits: dict[str, Any], tried: set[str], tx: Transaction
) -> list[StoredRun]:
    """`tried` outlives the transaction, which is repeated if the answer to its commit is lost."""
    await tx.rows("SELECT threadkeep_lock_all(%(ids)s)", {"ids": [run.thread_id for run in runs]})
    moves = {run.id: run.moves for run in runs}
    among = "WHERE r.id = ANY (%(ids)s::uuid[])"
    for run in await run_rows.select(tx, f"{among} AND {RETRYABLE}", {"ids": list(moves)}, prepare=False):
        if run.moves == moves[run.id]:
            await run_rows.retry(tx, run.id, limits)
            tried.add(run.id)
    now = await run_rows.select(tx, f"{among} ORDER BY r.seq", {"ids": list(tried)}, prepare=False)
    return [run for run in now if run.moves != moves[run.id]]
