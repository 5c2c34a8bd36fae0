"""Runs Procrastinate's worker, which fetches, listens, limits and shuts down, on an App's own pool."""

import asyncio
import logging
import math
import random
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from typing import Any

from procrastinate import BaseConnector, JobContext, jobs
from procrastinate.manager import JobManager
from psycopg.types.json import Jsonb

from threadkeep._compat.procrastinate import JOB_INSERTED, BareApp
from threadkeep.database.listener import Listener
from threadkeep.database.pool import Connection, Database
from threadkeep.database.process import this_process
from threadkeep.database.queue import renamed
from threadkeep.errors import ThreadkeepError
from threadkeep.workers.slots import Slots, Taken

log = logging.getLogger("threadkeep")

_POLL, _POLL_BEHIND_POOLER = 0.25, 0.05
# How long a silent worker keeps its rows. Its runs are taken over much sooner, when their leases end.
_FORGET_AFTER = 600
# How long a stopping worker waits for each of the queue's statements.
_STOPPING_PATIENCE = 2
# A job holds no truth, so taking one need not wait for the disk.
_TAKE = """
WITH RECURSIVE taken AS (
    SELECT 1 AS number, * FROM threadkeep_take_job(%(stretches)s, %(worker)s)
    UNION ALL
    SELECT number + 1, job.* FROM taken, threadkeep_take_job(%(stretches)s, taken.worker_id) job
    WHERE number < %(most)s)
SELECT *, set_config('synchronous_commit', 'off', true) FROM taken
"""


class _Connector(BaseConnector):
    """Sends Procrastinate's statements to our copy of its tables, and wakes its worker."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._patience: float | None = None
        self._timeouts: set[asyncio.Timeout] = set()
        self.wake, self.fetching = asyncio.Event(), asyncio.Lock()

    def hurry(self) -> None:
        """Stop riding out an outage, which would hold up the shutdown."""
        self._patience = _STOPPING_PATIENCE
        for timeout in self._timeouts:
            timeout.reschedule(asyncio.get_running_loop().time() + _STOPPING_PATIENCE)

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[dict[str, Any]]:
        async with asyncio.timeout(self._patience) as timeout:
            self._timeouts.add(timeout)
            try:
                return await self._db.rows(renamed(query), arguments)
            finally:
                self._timeouts.remove(timeout)

    async def execute_query_one_async(self, query: str, **arguments: Any) -> dict[str, Any]:
        return (await self.execute_query_all_async(query, **arguments))[0]

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        """A heartbeat, or the end of a job or worker. An error would stop the worker, and `tidy` makes up for it."""
        with suppress(ThreadkeepError, TimeoutError):
            await self.execute_query_all_async(query, **arguments)

    async def listen_notify(
        self, on_notification: Callable[..., Awaitable[None]], channels: Iterable[str]
    ) -> None:
        listener = Listener(self._db)
        try:
            with ExitStack() as listening:
                for channel in channels:
                    listening.enter_context(listener.on(renamed(channel), lambda _: self.wake.set()))
                while await self.wake.wait():
                    async with self.fetching:  # the worker forgets what it hears during a fetch
                        self.wake.clear()
                        await on_notification(channel="", payload=JOB_INSERTED)
        finally:
            await listener.close()


class Delivery(JobManager):
    """One worker's end of the queue. It adds fair shares of the slots, and a registration that outlives an outage."""

    connector: _Connector

    def __init__(self, db: Database, limits: Mapping[str, int], concurrency: int, lease: float) -> None:
        super().__init__(_Connector(db))
        self._db, self._limits, self._concurrency, self._lease = db, limits, concurrency, lease
        self._graphs: dict[str, str] = {}
        """The graph of each queue."""
        self._slots = Slots({}, concurrency)
        self._fetched: dict[int | None, list[jobs.Job]] = {}
        """The jobs that one statement took, by the id of the first, which is the one that Procrastinate is given."""
        self._id, self._failing = 0, False

    async def open(self) -> None:
        rows = await self._db.rows(
            "SELECT graph, threadkeep_queue_of(graph) AS queue FROM unnest(%(graphs)s::text[]) graph",
            {"graphs": list(self._limits)},
        )
        self._graphs = {row["queue"]: row["graph"] for row in rows}
        self._slots = Slots({row["queue"]: self._limits[row["graph"]] for row in rows}, self._concurrency)
        await self.beat()

    async def run(self, carry_on: Callable[[str, str], Awaitable[None]], grace: float) -> None:
        """Call `carry_on(graph, thread_id)` for each job. Once cancelled, give those under way `grace` seconds."""
        app = BareApp(connector=self.connector)
        app.job_manager = self

        async def do(job: jobs.Job) -> None:
            try:
                await carry_on(self._graphs[job.queue], str(job.queueing_lock))
            finally:
                await self.end(job)

        @app.task(name="carry_on", pass_context=True)
        async def deliver(context: JobContext) -> None:
            await asyncio.gather(*map(do, self._fetched.pop(context.job.id)), return_exceptions=True)

        poll = _POLL_BEHIND_POOLER if await self._db.run(_is_pooled) else _POLL
        await app.run_worker_async(
            name="threadkeep",
            queues=list(self._graphs),
            concurrency=self._concurrency,
            # Workers must not poll in step, or the same one would always be first.
            fetch_job_polling_interval=poll * random.uniform(0.8, 1.2),
            abort_job_polling_interval=math.inf,  # a run is cancelled through its own row
            stalled_worker_timeout=_FORGET_AFTER,
            shutdown_graceful_timeout=grace,
            delete_jobs="always",
            install_signal_handlers=False,
        )

    def announce_stop(self) -> None:
        self._concurrency = 0
        self.connector.hurry()

    async def close(self) -> None:
        await super().unregister_worker(self._id)

    async def register_worker(self) -> int:
        return self._id  # `beat` has done it

    async def unregister_worker(self, worker_id: int) -> None:
        """Left to `close`: the worker is listed until its last work has ended."""

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> jobs.Job | None:
        if not (taken := await self.take()):
            return None
        self._fetched[taken[0].id] = taken
        return taken[0]

    async def finish_job(self, job: jobs.Job, status: jobs.Status, delete_job: bool) -> None:
        """Left to `end`, since the jobs of one fetch end apart."""

    async def take(self) -> list[jobs.Job]:
        """The next jobs, each of which holds a slot until it is given to `end`."""
        try:
            async with self.connector.fetching:
                rows = await self.connector.execute_query_all_async(
                    _TAKE,
                    stretches=Jsonb(self._slots.stretches()),
                    worker=self._id,
                    most=self._slots.at_once(),
                )
        except (ThreadkeepError, TimeoutError) as error:  # it would stop the worker, and abort its jobs
            if not self._failing and self._concurrency:
                log.warning("A worker will try again: %s", error)
            self._failing = True
            return []
        self._failing = False
        for row in rows:
            self._slots.take(row["id"], Taken(row["queue_name"], row["tenant"], row["sender"]))
        return list(map(jobs.Job.from_row, rows))

    async def end(self, job: jobs.Job) -> None:
        if job.id is not None and self._slots.free(job.id):
            self.connector.wake.set()
        await super().finish_job(job, jobs.Status.SUCCEEDED, delete_job=True)

    async def beat(self) -> None:
        """Say that the worker is alive. One that was away for long enough to be forgotten registers again."""
        while not await self._db.rows(
            """
            WITH alive AS (UPDATE threadkeep_queue_workers SET last_heartbeat = now() WHERE id = %(id)s RETURNING id)
            INSERT INTO threadkeep_workers (id, process, graphs, concurrency, busy, alive_until)
            SELECT id, %(process)s, %(graphs)s, %(concurrency)s, %(busy)s,
                now() + greatest(%(lease)s, 5) * interval '1 second' FROM alive
            ON CONFLICT (id) DO UPDATE
            SET (concurrency, busy, alive_until) = (excluded.concurrency, excluded.busy, excluded.alive_until)
            RETURNING id
            """,
            {
                "id": self._id,
                "process": this_process(),
                "graphs": list(self._limits),
                "concurrency": self._concurrency,
                "busy": len(self._slots),
                "lease": self._lease,
            },
        ):
            self._id = await super().register_worker()

    async def tidy(self) -> None:
        """Forget the workers that have died."""
        await self.prune_stalled_workers(_FORGET_AFTER)


async def _is_pooled(conn: Connection) -> bool:
    return conn.prepare_threshold is None
