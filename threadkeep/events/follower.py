"""`app.wait` and `app.events`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from datetime import timedelta

from threadkeep.database.pool import Database
from threadkeep.database.times import checked_span
from threadkeep.engine.programs import Programs
from threadkeep.engine.stored_state import with_state
from threadkeep.errors import ThreadkeepError
from threadkeep.events import durable
from threadkeep.events.changes import Changes
from threadkeep.events.event import Event
from threadkeep.runs.errors import RunFailed
from threadkeep.runs.streams import Wanted
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import Run, Status


class StillWaiting(ThreadkeepError, TimeoutError):
    """`wait` gave up. The run goes on."""


class Follower:
    """Follows runs for one App. However many there are, it sends one poll."""

    def __init__(self, db: Database, programs: Programs) -> None:
        self._db, self._programs = db, programs
        self._changes = Changes(db)

    async def close(self) -> None:
        await self._changes.close()

    async def wait(self, run_id: str, timeout: float | timedelta | None) -> Run:
        db = self._db
        seconds = None if timeout is None else checked_span("timeout", timeout).total_seconds()
        run = await run_rows.get(db, run_id)
        with self._changes.of(run.id) as watch, contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not durable.wait_is_over(run):
                    await watch.woken.wait()
                    watch.woken.clear()
                    run = await run_rows.get(db, run.id)
        if not durable.wait_is_over(run):
            hint = " Is a worker running for its graph?" if run.status == Status.QUEUED else ""
            raise StillWaiting(f"Run {run.id[:8]} is still {run.status} after {seconds:g} seconds.{hint}")
        result = await with_state(self._db, self._programs, run)
        if run.status == Status.FAILED:
            raise RunFailed(result)
        return result

    async def events(
        self, run_id: str, after: str | None, wanted: Wanted | None = None
    ) -> AsyncIterator[Event]:
        """A caller who says what is `wanted` reads the root's values itself, at each step and at the end."""
        # Imported on use, with LangGraph.
        from threadkeep.events.reading import Reading

        run = await run_rows.get(self._db, run_id)
        reading = Reading(self._db, self._programs, run, after, wanted)
        with self._changes.of(run.id) as watch:
            while not reading.is_over:
                watch.woken.clear()
                changed, streamed = watch.changed, watch.streamed
                watch.changed, watch.streamed, watch.wants_after = False, [], None
                if changed:
                    async for event in reading.catch_up():
                        yield event
                else:
                    for event in reading.live(streamed):
                        yield event
                watch.wants_after = reading.place
                if not reading.is_over:
                    await watch.woken.wait()
