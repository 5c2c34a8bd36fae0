"""Cron schedules. They are declared in code, and workers agree through one row on who takes each tick."""

import logging
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from datetime import UTC, timedelta
from functools import partial
from typing import Any, NamedTuple, Unpack

from threadkeep.database import origin
from threadkeep.database.filters import checked_count
from threadkeep.database.ids import checked_name, derived_id
from threadkeep.database.pool import Database, Transaction
from threadkeep.database.times import checked_span
from threadkeep.engine import submit, transitions
from threadkeep.engine.programs import Programs
from threadkeep.errors import UsageError
from threadkeep.history.results import Outcome
from threadkeep.runs.options import RunOptions
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import NewRun, Status
from threadkeep.workers.cron import Cron

log = logging.getLogger("threadkeep")

_LOOK_EVERY = 60.0


class Schedule:
    """Starts a run of `graph` with `input` at each tick of `cron`. It takes the options of `submit`.

    Without a `thread_id`, each run has a new thread. A tick is skipped while the last one's run is unfinished. With
    `overlap`, that is so only while that run has yet to start.
    """

    def __init__(
        self,
        cron: str,
        graph: str,
        input: Any,
        *,
        timezone: str = "UTC",
        overlap: bool = False,
        **options: Unpack[RunOptions],
    ) -> None:
        if "request_id" in options:
            raise UsageError("A schedule takes no request_id: only its first tick would run.")
        self.cron = Cron(cron, timezone)
        self.graph, self.input, self.options = graph, input, options
        self.overlap = overlap


class Retention:
    """Has workers call `app.threads.prune(keep=keep, older_than=older_than)` at each tick of `cron`."""

    def __init__(
        self,
        *,
        keep: int | None = None,
        older_than: timedelta | None = None,
        cron: str = "17 3 * * *",
        timezone: str = "UTC",
    ) -> None:
        if checked_count("keep", keep) is None and older_than is None:
            raise UsageError("Say what Retention prunes: keep a number of steps, or give an age, or both.")
        if older_than is not None and not isinstance(older_than, timedelta):
            raise UsageError(f"older_than is a timedelta, such as timedelta(days=30); got {older_than!r}.")
        self.keep = keep
        self.older_than = None if older_than is None else checked_span("older_than", older_than)
        self.cron = Cron(cron, timezone)


class Timetable(NamedTuple):
    """What an App has its workers do by the clock."""

    schedules: Mapping[str, Schedule] | None
    retention: Retention | None
    prune: Callable[..., Awaitable[list[Outcome]]]


class Clock:
    """One worker's share in keeping an App's schedules."""

    def __init__(
        self, db: Database, programs: Programs, timetable: Timetable, graphs: Collection[str]
    ) -> None:
        self._db, self._programs, self._prune = db, programs, timetable.prune
        self._retention = timetable.retention
        if not isinstance(self._retention, Retention | None):
            raise UsageError("retention is a Retention, such as Retention(older_than=timedelta(days=30)).")
        schedules = timetable.schedules or {}
        if not isinstance(schedules, Mapping) or not all(isinstance(s, Schedule) for s in schedules.values()):
            raise UsageError(
                "An App takes its schedules by name, such as schedules={'digest': Schedule(...)}."
            )
        for name, schedule in schedules.items():
            checked_name("A schedule's name", name)
            self._new_run(schedule)
        self._schedules = {name: s for name, s in schedules.items() if s.graph in graphs}
        self._look_at: dict[str, float] = {}

    async def start_runs(self) -> None:
        for name, schedule in self._schedules.items():
            try:
                await self._tick(f"{schedule.graph}/{name}", schedule.cron, partial(self._start, name))
            except UsageError as error:
                log.error("The schedule %r started no run. %s", name, error)

    async def prune(self) -> None:
        # Apps with other graphs may share the database, and each prunes its own.
        key, policy = f"retention {derived_id(*sorted(self._programs.graphs))}", self._retention
        if policy and await self._tick(key, policy.cron, None):
            outcomes = await self._prune(keep=policy.keep, older_than=policy.older_than)
            log.info("Retention deleted %d checkpoints.", sum(outcome.checkpoints for outcome in outcomes))
            if skipped := sum(bool(outcome.problem) for outcome in outcomes):
                log.warning("Retention skipped %d threads. `threadkeep prune` says why.", skipped)

    def _new_run(self, schedule: Schedule) -> NewRun:
        return submit.accept_for_worker(
            self._programs, schedule.graph, schedule.input, schedule.options, delayed=True
        )

    async def _start(self, name: str, tx: Transaction, last_run: str | None) -> str | None:
        if await origin.unconfirmed(await tx.connection()):
            raise UsageError("The database was restored or copied, and nobody has confirmed that yet.")
        schedule, last = self._schedules[name], await run_rows.find(tx, last_run)
        if last and (last.status == Status.QUEUED or not (schedule.overlap or last.status.ended)):
            log.info("The schedule %r skips a tick: run %s is %s.", name, last.id[:8], last.status)
            return last_run
        new = self._new_run(schedule)
        return await transitions.enqueue_later(
            tx, replace(new, options=new.options | {"schedule": name}), timedelta()
        )

    async def _tick(
        self, key: str, cron: Cron, act: Callable[[Transaction, str | None], Awaitable[str | None]] | None
    ) -> bool:
        """Take the tick that is due, if any. All ticks that were missed count as one."""
        if time.monotonic() < self._look_at.get(key, 0):
            return False

        async def take(tx: Transaction) -> tuple[bool, float]:
            # The update changes nothing, but locks the row.
            [row] = await tx.rows(
                """
                INSERT INTO threadkeep_schedules VALUES (%(name)s, clock_timestamp())
                ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING *, clock_timestamp() AS now
                """,
                {"name": key},
            )
            now = row["now"].astimezone(UTC)
            if (due := cron.after(row["seen_at"]) <= now) and act:
                row["last_run"] = await act(tx, row["last_run"])
            await tx.rows(
                """
                UPDATE threadkeep_schedules SET seen_at = greatest(seen_at, %(now)s), last_run = %(last_run)s
                WHERE name = %(name)s
                """,
                row,
            )
            return due, (cron.after(now) - now).total_seconds()

        try:
            due, seconds = await self._db.transaction(take)
        except UsageError:
            self._look_at[key] = time.monotonic() + _LOOK_EVERY
            raise
        self._look_at[key] = time.monotonic() + min(seconds, _LOOK_EVERY)
        return due
