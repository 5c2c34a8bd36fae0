"""Counts who is working, what is waiting for them or for a person, and what has failed."""

from typing import Unpack

from threadkeep.database.filters import Whose, in_threads, of_threads
from threadkeep.database.ids import check_options
from threadkeep.database.origin import unconfirmed
from threadkeep.database.pool import Database
from threadkeep.database.process import is_dead
from threadkeep.runs.workers import Overview, WorkerRecord
from threadkeep.tables import request_rows, run_rows, thread_rows
from threadkeep.workers.requeue import RETRYABLE

# A run that was queued or decided this recently is not stalled yet.
_PATIENCE = "interval '5 seconds'"
_LATELY = "ended_at > now() - interval '24 hours'"
_RUNS = "threadkeep_runs r JOIN threadkeep_threads t ON t.id = r.thread_id"


async def overview(db: Database, **whose: Unpack[Whose]) -> Overview:
    check_options("A status", whose, Whose)
    tests, params = of_threads(db.codec, whose)
    joined, theirs = " AND ".join(tests) or "true", in_threads(db.codec, whose)[0]
    workers = []
    for row in await db.rows("SELECT * FROM threadkeep_workers WHERE alive_until > now() ORDER BY id", {}):
        del row["alive_until"]
        if not is_dead(process := row.pop("process")):
            workers.append(WorkerRecord(host=process.split(":")[0], pid=int(process.split(":")[-1]), **row))
    begun = await db.rows(
        f"""
        SELECT {thread_rows.HOLDER} AS holder FROM {_RUNS} WHERE {joined}
        AND (status = 'running' OR (status <> 'queued' AND due_at < now() - {_PATIENCE} AND {run_rows.OPEN}))
        """,
        params,
        prepare=False,
    )
    running = sum(thread_rows.is_live(row["holder"]) for row in begun)
    queued = _counted("graph", f"{_RUNS} WHERE status = 'queued' AND start_at IS NULL AND {joined}", "graph")
    failed_runs = _counted("graph", f"{_RUNS} WHERE status = 'failed' AND {_LATELY} AND {joined}")
    failed_calls = _counted(
        "tool", f"threadkeep_calls WHERE status IN ('failed', 'timeout') AND {_LATELY} AND {theirs}"
    )
    [counts] = await db.rows(
        f"""
        SELECT ({queued}) AS queued, ({failed_runs}) AS failed_runs, ({failed_calls}) AS failed_calls,
            (SELECT count(*) FROM threadkeep_runs
                WHERE start_at IS NOT NULL AND ended_at IS NULL AND {theirs}) AS delayed,
            (SELECT count(*) FROM threadkeep_calls WHERE status = 'in_doubt' AND {theirs}) AS in_doubt,
            (SELECT count(*) FROM threadkeep_threads t, threadkeep_runs r WHERE {RETRYABLE} AND {joined}) AS retryable,
            (SELECT count(*) FROM threadkeep_requests
                WHERE status = 'pending' AND (expires_at IS NULL OR expires_at > now()) AND {theirs}) AS requests,
            (SELECT min(due_at) FROM threadkeep_runs r WHERE status = 'queued' AND due_at <= now() AND {run_rows.OPEN}
                AND {theirs} AND NOT EXISTS (SELECT FROM threadkeep_runs WHERE thread_id = r.thread_id AND seq < r.seq
                    AND {run_rows.OPEN})) AS oldest_queued_at
        """,
        params,
        prepare=False,
    )
    return Overview(
        workers=workers,
        running=running,
        stalled=len(begun) - running,
        oldest_request=next(iter(await request_rows.search(db, pending=True, limit=1, **whose)), None),
        restore=await db.run(unconfirmed),
        **counts,
    )


def _counted(name: str, rows: str, order: str = "count DESC") -> str:
    """A query for a JSON object with the number of these rows for each value of a column."""
    return f"""
        SELECT coalesce(json_object_agg({name}, count ORDER BY {order}, {name}), '{{}}')
        FROM (SELECT {name}, count(*) FROM {rows} GROUP BY {name}) counts
        """
