"""A worker: it carries on the threads that the queue delivers, and keeps the timers."""

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from threadkeep.backoff import Backoff
from threadkeep.database.ids import check_options
from threadkeep.database.times import checked_span
from threadkeep.engine import reminders, transitions
from threadkeep.engine.engine import Engine
from threadkeep.errors import ThreadkeepError, UsageError
from threadkeep.events.relay import Relay
from threadkeep.tables import event_rows, run_rows, signal_rows, stream_rows
from threadkeep.workers.doubts import Doubts
from threadkeep.workers.queue import Queue
from threadkeep.workers.schedules import Clock, Timetable

if TYPE_CHECKING:
    from threadkeep.workers.job import Job

log = logging.getLogger("threadkeep")

CONCURRENCY = 16
GRACE = 25.0
TICK = 0.25
_LONGEST_PAUSE = 30.0
_LEAVE_ALONE = Backoff(TICK, _LONGEST_PAUSE, factor=1.3)
_STARTS_AT_ONCE = 200
_RECENT = timedelta(seconds=3)


class WorkerOptions(TypedDict, total=False):
    concurrency: int
    """How many runs it carries on at once. 16 by default."""
    limits: Mapping[str, int]
    """For some graphs, a lower number than that."""
    graphs: Collection[str]
    """The graphs whose runs it takes. By default, all of the App's."""
    grace: float | timedelta
    """On stopping, how long steps under way have to end before they are interrupted. 25 seconds by default."""


class AsyncWorker:
    """Works from the start of an `async with` block to its end, where it hands its runs over."""

    def __init__(self, engine: Engine, timetable: Timetable, **options: Unpack[WorkerOptions]) -> None:
        check_options("A worker", options, WorkerOptions)
        self._engine, self._timetable = engine, timetable
        if isinstance(graphs := options.get("graphs", engine.programs.graphs), str):
            raise UsageError(f"graphs is a list of names: write [{graphs!r}].")
        if not graphs:
            raise UsageError("A worker needs a graph to run, and it was given none.")
        self.concurrency = _checked_slots("concurrency", options.get("concurrency", CONCURRENCY))
        self._limits = dict.fromkeys(graphs, self.concurrency)
        for graph, limit in options.get("limits", {}).items():
            if graph not in self._limits:
                raise UsageError(
                    f"limits names {graph!r}. The worker's graphs are: {', '.join(self._limits)}."
                )
            self._limits[graph] = _checked_slots(f"The limit for {graph!r}", limit)
        self._grace = checked_span("grace", options.get("grace", GRACE)).total_seconds()
        self._jobs: dict[Job, asyncio.Task[Any]] = {}
        self._left: dict[str, tuple[float, int]] = {}
        """Threads that this worker could not carry on: until when it leaves each alone, and how often it has."""
        self._loops: list[asyncio.Task[None]] = []
        self._stopping = False
        self._queue = Queue(engine.db, self.graphs, engine.settings.lease)
        self._relay = Relay(engine.db)
        self._doubts = Doubts(engine, self.graphs)

    @property
    def graphs(self) -> list[str]:
        return list(self._limits)

    async def __aenter__(self) -> Self:
        # Imported on use: submitting and deciding need neither procrastinate nor LangGraph.
        from threadkeep.workers.delivery import Delivery

        if self._loops:
            raise UsageError("This worker is running already.")
        engine, self._stopping = self._engine, False
        for graph in self._limits:
            engine.programs.get(graph)
        clock = Clock(engine.db, engine.programs, self._timetable, self.graphs)
        self._delivery = Delivery(engine.db, self._limits, self.concurrency, engine.settings.lease)
        await self._delivery.open()
        await engine.hooks.subscribe()
        chores: list[tuple[Callable[[], Awaitable[None]], float]] = [
            (self._delivery.beat, 1),
            (partial(self._delivery.run, self._carry_on, self._grace), TICK),
            (self._queue.offer_abandoned, TICK),
            (partial(self._queue.offer_due, _RECENT), TICK),
            (self._sweep_backlog, 2),
            (self._end_delays, TICK),
            (self._wake_followers, TICK),
            (partial(reminders.send_due, engine.db, self.graphs), 2 * TICK),
            (engine.hooks.deliver, TICK),
            (self._doubts.look_into_due, 1),
            (clock.start_runs, TICK),
            (clock.prune, TICK),
            (self._tidy, 30),
        ]
        # Runs must not inherit the span, or anything else, of the code that happened to start the worker.
        self._loops = [asyncio.create_task(_repeat(*c), context=contextvars.Context()) for c in chores]
        return self

    async def __aexit__(self, *_: object) -> None:
        (beat, delivering, *chores), self._loops, self._stopping = self._loops, [], True
        self._delivery.announce_stop()
        for job in self._jobs:
            job.hand_over()
        for loop in (delivering, *chores):
            loop.cancel()
        try:
            await asyncio.wait([delivering, *self._doubts.looking], timeout=self._grace)
        except asyncio.CancelledError:
            # A second signal. Cancelled again, Procrastinate's worker would return and leave these running.
            for task in self._jobs.values():
                task.cancel()
            raise
        finally:
            for task in (tasks := [beat, *self._doubts.looking]):
                task.cancel()
            await asyncio.gather(delivering, *chores, *tasks, return_exceptions=True)
        await self._delivery.close()

    async def _carry_on(self, graph: str, thread_id: str) -> None:
        from threadkeep.workers.job import Job

        until, times = self._left.get(thread_id, (0, 0))
        if self._stopping or not (task := asyncio.current_task()):
            return  # a sweep queues the thread again
        if time.monotonic() >= until:
            self._jobs[job := Job(self._engine, self._relay, graph, thread_id)] = task
            try:
                await job.do()
                self._left.pop(thread_id, None)
                return
            except Exception as error:
                if not times:
                    log.warning(
                        "Thread %r is left for another worker, or for later. %s",
                        thread_id,
                        error,
                        exc_info=not isinstance(error, ThreadkeepError),
                        extra={"thread_id": thread_id},
                    )
                until, times = time.monotonic() + _LEAVE_ALONE.delay(times), times + 1
                self._left[thread_id] = until, times
            finally:
                del self._jobs[job]
        with contextlib.suppress(ThreadkeepError):  # a sweep does this otherwise
            await self._queue.postpone(thread_id, _LEAVE_ALONE.delay(times - 1))

    async def _end_delays(self) -> None:
        db = self._engine.db
        while threads := await run_rows.threads_with_a_start_due(db, self.graphs, _STARTS_AT_ONCE):
            started = await db.transaction(partial(transitions.end_delays, thread_ids=threads))
            if not started or len(threads) < _STARTS_AT_ONCE:
                return

    async def _sweep_backlog(self) -> None:
        """It reads every due run, so the longer that takes, the less often it is done."""
        began = time.monotonic()
        await self._queue.offer_due()
        await asyncio.sleep(min((time.monotonic() - began) * 30, _LONGEST_PAUSE))

    async def _wake_followers(self) -> None:
        """It reads every call that waits for a key, and so is spaced out as `_sweep_backlog` is."""
        began = time.monotonic()
        await transitions.wake_followers(self._engine.db, self.graphs)
        await asyncio.sleep(min((time.monotonic() - began) * 30, _LONGEST_PAUSE))

    async def _tidy(self) -> None:
        recent = time.monotonic() - _LONGEST_PAUSE
        self._left = {thread: left for thread, left in self._left.items() if left[0] > recent}
        await self._delivery.tidy()
        await self._queue.drop_orphans()
        await stream_rows.drop_old(self._engine.db)
        await signal_rows.drop_old(self._engine.db)
        await event_rows.drop_lapsed(self._engine.db)
        for thread_id in await self._queue.unannounced() if self._engine.settings.on_request else ():
            await self._engine.hooks.announce(thread_id)


async def _repeat(chore: Callable[[], Awaitable[None]], interval: float) -> None:
    task, failing = asyncio.current_task(), False
    while task and not task.cancelling():
        try:
            await chore()
        except Exception as error:
            if not failing:
                log.warning(
                    "A worker will try again: %s", error, exc_info=not isinstance(error, ThreadkeepError)
                )
            failing = True
            await asyncio.sleep(TICK)
        else:
            failing = False
            await asyncio.sleep(interval)


def _checked_slots(what: str, value: Any) -> int:
    if type(value) is not int or not 1 <= value <= 10_000:
        raise UsageError(f"{what} is a whole number from 1 to 10,000; got {value!r}.")
    return value
