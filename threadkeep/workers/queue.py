"""The SQL that keeps the queue's jobs in step with the runs, where no trigger can."""

import asyncio
import time
from collections.abc import Collection
from datetime import timedelta

from threadkeep.database.pool import Database
from threadkeep.tables import run_rows, thread_rows

# Subqueries that give a value are looked up row by row. As joins, with stale statistics, they can be quadratic.
_NO_JOB = "(SELECT id FROM threadkeep_queue_jobs WHERE queueing_lock = t.id AND status = 'todo') IS NULL"


class Queue:
    """The jobs of one worker's graphs. A job's `queueing_lock` is its thread's id, and it holds nothing else."""

    def __init__(self, db: Database, graphs: Collection[str], lease: float) -> None:
        self._db, self._lease, self._params = db, lease, {"graphs": list(graphs)}

    async def postpone(self, thread_id: str, seconds: float) -> None:
        """Offer the thread to workers again later, and not before."""
        await self._db.rows(
            """
            INSERT INTO threadkeep_queue_jobs (queue_name, task_name, queueing_lock, scheduled_at)
            SELECT threadkeep_queue_of(graph), 'carry_on', id, now() + %(seconds)s * interval '1 second'
            FROM threadkeep_threads WHERE id = %(id)s
            ON CONFLICT (queueing_lock) WHERE status = 'todo' DO UPDATE SET scheduled_at = excluded.scheduled_at
            """,
            {"id": thread_id, "seconds": seconds},
        )

    async def offer_abandoned(self) -> None:
        """Queue each thread whose owner has died or gone silent, ahead of all other work."""
        began = time.monotonic()
        running = f"""
            SELECT split_part({thread_rows.HOLDER}, '/', 1) AS process, array_agg(t.id) AS ids FROM threadkeep_threads t
            WHERE t.id = ANY (ARRAY(SELECT thread_id FROM threadkeep_runs WHERE status = 'running'))
            AND graph = ANY (%(graphs)s) AND {_NO_JOB} GROUP BY 1
            """
        rows = await self._db.rows(running, self._params, prepare=False)
        if time.monotonic() - began > self._lease / 2:
            # The database was away, so no lease could be renewed. Live owners get a moment to do that.
            await asyncio.sleep(1)
            rows = await self._db.rows(running, self._params, prepare=False)
        if ids := [id for row in rows if not thread_rows.is_live(row["process"]) for id in row["ids"]]:
            await self._db.rows(
                """
                SELECT threadkeep_enqueue(id, graph, 2) FROM threadkeep_threads WHERE id = ANY (%(ids)s) ORDER BY id
                """,
                {"ids": ids},
            )

    async def offer_due(self, within: timedelta | None = None) -> None:
        """Queue each thread whose timer has run out, or whose job was lost. `within` skips an older backlog."""
        await self._db.rows(
            f"""
            SELECT threadkeep_enqueue(thread_id, graph, (status <> 'queued')::integer) FROM (
                SELECT thread_id, status, (
                    SELECT graph FROM threadkeep_threads t
                    WHERE t.id = r.thread_id AND {thread_rows.HOLDER} IS NULL AND {_NO_JOB} AND r.seq = (
                        SELECT seq FROM threadkeep_runs WHERE thread_id = t.id AND {run_rows.OPEN}
                        ORDER BY seq LIMIT 1))
                FROM threadkeep_runs r
                WHERE due_at <= now() {"AND due_at > now() - %(within)s" if within else ""} AND {run_rows.OPEN}
                ORDER BY due_at OFFSET 0) due
            WHERE graph = ANY (%(graphs)s)
            """,
            self._params | {"within": within},
            prepare=False,
        )

    async def drop_orphans(self) -> None:
        """Delete the jobs that forgotten workers had taken."""
        query = "DELETE FROM threadkeep_queue_jobs WHERE status = 'doing' AND worker_id IS NULL"
        await self._db.rows(query, {})

    async def unannounced(self) -> list[str]:
        """Threads with a request whose `on_request` call failed, or died with its process."""
        rows = await self._db.rows(
            """
            SELECT DISTINCT thread_id FROM threadkeep_requests r JOIN threadkeep_threads t ON t.id = r.thread_id
            WHERE status = 'pending' AND notified_at IS NULL AND r.created_at < now() - interval '30 seconds'
            AND graph = ANY (%(graphs)s)
            """,
            self._params,
            prepare=False,
        )
        return [row["thread_id"] for row in rows]
