"""Counts who is working, what is waiting for them or for a person, and what has failed."""

from threadkeep.database.origin import unconfirmed
from threadkeep.database.pool import Database
from threadkeep.database.process import is_dead
from threadkeep.runs.workers import Overview, WorkerRecord
from threadkeep.tables import request_rows, run_rows, thread_rows
from threadkeep.workers.requeue import RETRYABLE

# A run that was queued or decided this recently is not stalled yet.
_PATIENCE = "interval '5 seconds'"
_LATELY = "ended_at > now() - interval '24 hours'"
_FAILED_RUNS = f"""
SELECT coalesce(json_object_agg(graph, count ORDER BY count DESC, graph), '{{}}') FROM (
    SELECT graph, count(*) FROM threadkeep_runs r JOIN threadkeep_threads t ON t.id = r.thread_id
    WHERE status = 'failed' AND {_LATELY} GROUP BY graph) counts
"""
_FAILED_CALLS = f"""
SELECT coalesce(json_object_agg(tool, count ORDER BY count DESC, tool), '{{}}') FROM (
    SELECT tool, count(*) FROM threadkeep_calls
    WHERE status IN ('failed', 'timeout') AND {_LATELY} GROUP BY tool) counts
"""


async def overview(db: Database) -> Overview:
    workers = []
    for row in await db.rows("SELECT * FROM threadkeep_workers WHERE alive_until > now() ORDER BY id", {}):
        del row["alive_until"]
        if not is_dead(process := row.pop("process")):
            workers.append(WorkerRecord(host=process.split(":")[0], pid=int(process.split(":")[-1]), **row))
    queued = await db.rows(
        """
        SELECT graph, count(*) FROM threadkeep_runs r JOIN threadkeep_threads t ON t.id = r.thread_id
        WHERE status = 'queued' AND start_at IS NULL GROUP BY graph ORDER BY graph
        """,
        {},
    )
    begun = await db.rows(
        f"""
        SELECT {thread_rows.HOLDER} AS holder FROM threadkeep_runs r JOIN threadkeep_threads t ON t.id = r.thread_id
        WHERE status = 'running' OR (status <> 'queued' AND due_at < now() - {_PATIENCE} AND {run_rows.OPEN})
        """,
        {},
    )
    running = sum(thread_rows.is_live(row["holder"]) for row in begun)
    [counts] = await db.rows(
        f"""
        SELECT (SELECT count(*) FROM threadkeep_runs WHERE start_at IS NOT NULL AND ended_at IS NULL) AS delayed,
            (SELECT count(*) FROM threadkeep_calls WHERE status = 'in_doubt') AS in_doubt,
            (SELECT count(*) FROM threadkeep_threads t, threadkeep_runs r WHERE {RETRYABLE}) AS retryable,
            ({_FAILED_RUNS}) AS failed_runs, ({_FAILED_CALLS}) AS failed_calls,
            (SELECT count(*) FROM threadkeep_requests
                WHERE status = 'pending' AND (expires_at IS NULL OR expires_at > now())) AS requests,
            (SELECT min(due_at) FROM threadkeep_runs r WHERE status = 'queued' AND due_at <= now() AND {run_rows.OPEN}
                AND NOT EXISTS (SELECT FROM threadkeep_runs WHERE thread_id = r.thread_id AND seq < r.seq
                    AND {run_rows.OPEN})) AS oldest_queued_at
        """,
        {},
    )
    return Overview(
        workers=workers,
        queued={row["graph"]: row["count"] for row in queued},
        running=running,
        stalled=len(begun) - running,
        oldest_request=next(iter(await request_rows.search(db, pending=True, limit=1)), None),
        restore=await db.run(unconfirmed),
        **counts,
    )
