"""`AsyncApp`, and `App`, which is the same with blocking methods."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from threadkeep.access import links
from threadkeep.app.audit import AsyncAudit, Audit
from threadkeep.app.blocking import Entered, Facade, Portal, blocking, iterating
from threadkeep.app.listings import Approvals, AsyncCalls, AsyncRuns, Calls, Runs
from threadkeep.app.memory import AsyncMemories, Memories
from threadkeep.app.threads import AsyncThreads, Threads
from threadkeep.calls import signals
from threadkeep.calls.signals import Key
from threadkeep.database import origin
from threadkeep.database.address import Address, Location
from threadkeep.database.codec import Codec
from threadkeep.database.filters import Whose
from threadkeep.database.ids import check_options, checked_by, checked_name
from threadkeep.database.pool import Database
from threadkeep.database.times import checked_span
from threadkeep.engine.claims import Claimant
from threadkeep.engine.driver import Driver
from threadkeep.engine.engine import Engine, Settings
from threadkeep.engine.hooks import AppEvent
from threadkeep.engine.inbox import AsyncApprovals, confirm_restore
from threadkeep.engine.programs import Programs
from threadkeep.engine.submit import SubmitOptions, submit
from threadkeep.errors import UsageError
from threadkeep.events.event import Event
from threadkeep.events.follower import Follower
from threadkeep.events.inline import events_of
from threadkeep.exports import lists_options
from threadkeep.history.trails import Trails
from threadkeep.memory.bank import Bank
from threadkeep.runs.options import Limits, ResumeOptions, RunOptions, limits, resume_options
from threadkeep.runs.workers import Overview
from threadkeep.tables import run_rows
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import Run, RunRecord
from threadkeep.workers.doubts import Doubts
from threadkeep.workers.gauges import AsyncGauges
from threadkeep.workers.schedules import Retention, Schedule, Timetable
from threadkeep.workers.status import overview
from threadkeep.workers.worker import AsyncWorker, WorkerOptions

if TYPE_CHECKING:
    from threadkeep.calls.compensation import Compensation


class AppOptions(Limits, total=False):
    """An App's options. Its limits apply to each run that sets none of its own."""

    on_event: Callable[[AppEvent], Any] | None
    """Called, at least once, as a request opens, is closed or is due a reminder, and as a run ends. Sync or async."""
    on_request: Callable[[Request], Any] | None
    """Called, at least once, for each request that waits for a person. Sync or async."""
    context: Callable[[RunRecord], Any] | None
    """Makes the context of a run whose caller gave none. A context manager is left when the run pauses or ends."""
    max_crashes: int
    """A run fails once this many processes have died at the same step of it. 5 by default."""
    outage: float | timedelta
    """How long a run on a worker sleeps through its model provider's outage before it fails. An hour by default."""
    reconnect: float
    """Seconds to keep trying when the database goes away. 30 by default."""
    schedules: Mapping[str, Schedule]
    """Runs that this App's workers start by the clock, by name."""
    retention: Retention | None
    """What this App's workers prune, and when. By default, nothing."""
    create: bool
    """With `False`, a database that Threadkeep has not used yet is an error, and is left untouched."""
    schema: str | None
    """The Postgres schema for all of Threadkeep's tables. By default the URL's `schema`, or else the search path's."""
    embedder: Any
    """Lets memory recall by meaning: a LangChain `Embeddings`, or a function from texts to their vectors."""
    encryption_key: str | bytes | None
    """Encrypts all that users and models write. By default `$THREADKEEP_ENCRYPTION_KEY`, if that is set."""


class AsyncApp:
    """Runs graphs on Postgres. Nothing connects before it is used.

    `graphs` maps names to LangGraph graphs, compiled or not, or to functions that make them.
    `database` is a Postgres URL, or a folder for the embedded server;
    by default `$THREADKEEP_DATABASE_URL`, or else `.threadkeep/`. `lease` is how many seconds
    a thread stays with an owner that has gone silent.
    """

    @lists_options
    def __init__(
        self,
        graphs: Mapping[str, Any],
        database: Location = None,
        lease: float = 15,
        **options: Unpack[AppOptions],
    ) -> None:
        check_options("An App", options, AppOptions)
        if not isinstance(lease, int | float) or not 0.1 <= lease <= 86_400:
            raise UsageError(f"lease is a number of seconds, from 0.1 to a day; got {lease!r}.")
        settings = Settings(
            lease=lease,
            max_crashes=max(1, options.get("max_crashes", 5)),
            outage=checked_span("outage", options.get("outage", 3600)).total_seconds(),
            limits=limits({name: value for name, value in options.items() if name in Limits.__annotations__}),
            on_event=options.get("on_event"),
            on_request=options.get("on_request"),
            context=options.get("context"),
        )
        address = Address(database, create=options.get("create", True), schema=options.get("schema"))
        codec = Codec.configured(options.get("encryption_key"))
        db = Database(address, codec=codec, patience=options.get("reconnect", 30), stall=min(lease / 3, 2))
        programs, bank = Programs(graphs), Bank(db, options.get("embedder"))
        self.engine, self.trails, self.options = (
            Engine(db, programs, bank, settings),
            Trails(programs),
            options,
        )
        self._driver, self.follower = Driver(self.engine), Follower(db, programs)
        self.approvals = AsyncApprovals(db, programs)
        self.calls = AsyncCalls(db)
        self.memory = AsyncMemories(bank)
        self.audit = AsyncAudit(bank.db)
        self.runs = AsyncRuns(db, programs)
        self.threads = AsyncThreads(self.engine, self.trails)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Let go of the database. The App can be used again afterwards."""
        await self.follower.close()
        await self.engine.close()
        self.trails.reset()

    @lists_options
    async def run(self, graph: str, input: Any, **options: Unpack[RunOptions]) -> Run:
        """Run in this process until the run ends or waits. `input` is a user's message, or a dict of state.

        Raises `RunFailed` if it fails; `resume` then tries the failed step again.
        """
        return await self._driver.run(graph, input, options)

    @lists_options
    def stream(self, graph: str, input: Any, **options: Unpack[RunOptions]) -> AsyncIterator[Event]:
        """`run`, as events. The last is a `StatusEvent` with the `Run`."""
        return events_of(self.engine.db, lambda emit: self._driver.run(graph, input, options, emit))

    @lists_options
    async def submit(self, graph: str, input: Any, **options: Unpack[SubmitOptions]) -> Run:
        """Queue the run for a worker, and return it at once. With `start`, it begins no sooner than that."""
        await self.engine.hooks.subscribe()
        return await submit(self.engine.db, self.engine.programs, graph, input, options)

    async def wait(self, run_id: str, *, timeout: float | timedelta | None = None) -> Run:
        """Return the run once it has ended or waits for a person, in whichever process it is.

        Raises `RunFailed` if it failed, and a `TimeoutError` after `timeout`.
        """
        return await self.follower.wait(run_id, timeout)

    def events(self, run_id: str, *, after: str | None = None) -> AsyncIterator[Event]:
        """The run's events, from its start or from an event's `cursor`, up to where `wait` would return."""
        return self.follower.events(run_id, after)

    @lists_options
    def worker(self, **options: Unpack[WorkerOptions]) -> AsyncWorker:
        """A worker in this process, for the length of an `async with` block."""
        schedules, retention = self.options.get("schedules"), self.options.get("retention")
        return AsyncWorker(self.engine, Timetable(schedules, retention, self.threads.prune), **options)

    async def migrate(self) -> None:
        """Make or upgrade every table now, so that a role which may not do so is enough from then on."""
        memory = self.engine.memory
        await memory.make_tables()
        if memory.embedder:
            await memory.model(memory.embedder)

    @lists_options
    async def status(self, **whose: Unpack[Whose]) -> Overview:
        """The workers, what waits for them or for a person, and what has failed. Filters narrow all but workers."""
        return await overview(self.engine.db, **whose)

    def metrics(self, *, every: float | timedelta = 10) -> AsyncGauges:
        """Report `status` as OpenTelemetry gauges, read `every` so many seconds, within an `async with` block."""
        return AsyncGauges(self.engine.db, self.engine.programs.graphs, every)

    @lists_options
    async def resume(
        self,
        thread_id: str,
        *,
        context: Any = None,
        configurable: Mapping[str, Any] | None = None,
        **options: Unpack[ResumeOptions],
    ) -> Run:
        """Carry the thread on from wherever it stopped: a decision, a crash or a failure.

        Safe at any time and from several processes. It waits for a live owner, and with nothing to do returns
        the latest run. A limit or a `configurable` that is given replaces the run's own.
        """
        return await self._driver.resume(_resuming(thread_id, context, configurable, options))

    @lists_options
    def stream_resume(
        self,
        thread_id: str,
        *,
        context: Any = None,
        configurable: Mapping[str, Any] | None = None,
        **options: Unpack[ResumeOptions],
    ) -> AsyncIterator[Event]:
        """`resume`, as events."""
        return events_of(
            self.engine.db,
            lambda emit: self._driver.resume(_resuming(thread_id, context, configurable, options, emit)),
        )

    async def cancel(self, thread_id: str, *, run_id: str | None = None) -> Run:
        """Stop the thread's current run, or the one named, in whichever process it is, and wait for that.

        No call starts after this. A run that has already ended is returned as it is.
        """
        return await self._driver.cancel(checked_name("thread_id", thread_id), run_id)

    async def signal(
        self,
        name: str,
        value: Any = None,
        *,
        key: Key = None,
        tenant: str | None = None,
        request_id: str | None = None,
    ) -> bool:
        """Give JSON data to one `wait_for` with this name and key. Returns whether one has had it.

        Otherwise it is kept for a week, for the first that comes. One that is sent again with the same `request_id`
        counts once. A worker, or `resume`, then carries the run on.
        """
        return await signals.send(self.engine.db, name, value, key, tenant, request_id)

    async def link(
        self,
        request_id: str,
        *,
        by: str,
        url: str,
        groups: Collection[str] = (),
        expires: float | timedelta = 86_400,
    ) -> str:
        """A link with which `by` decides this one request, on a page of the server that browsers find at `url`.

        Opening it decides nothing. Whoever has it can decide under that name, until it `expires`.
        """
        return await links.create(self.engine.db, request_id, by, groups, url, expires)

    async def compensate(self, run_id: str, *, context: Any = None) -> "Compensation":
        """Undo the effects of a run that has ended, newest first. Call it again to retry an undo that failed."""
        return await self._driver.compensate(await run_rows.get(self.engine.db, run_id), context)

    @lists_options
    async def recover(self, **whose: Unpack[Whose]) -> list[Run]:
        """Carry on every stalled run of this App's graphs, and return them. One that fails does not raise.

        With no filter, it first looks into the calls in doubt that are due.
        """
        if not any(whose.values()):
            doubts = Doubts(self.engine, self.engine.programs.graphs)
            await doubts.look_into_due()
            await asyncio.gather(*doubts.looking)
        return await self._driver.recover(whose)

    async def confirm_restore(self, *, by: str) -> None:
        """Let the runs go on that have been held since the database was found restored, copied or behind."""
        await confirm_restore(self.engine.db, self.approvals, checked_by(by))

    async def report_restore(self) -> None:
        """Hold the open runs after a restore that cannot be told from a crash, as that of a disk's snapshot."""
        await self.engine.db.transaction(partial(origin.report, "An operator has reported a restore."))

    async def copy_to(self, database: Location, *, encryption_key: str | bytes) -> None:
        """Copy everything into an empty database, encrypted with this key. Stop all other processes first."""
        from threadkeep.maintenance.copying import copy

        await copy(self.engine.db, self.engine.memory, database, encryption_key, self.options.get("schema"))


class Worker(Entered[AsyncWorker]):
    """Works in the App's background thread from the start of a `with` block to its end."""


class Gauges(Entered[AsyncGauges]):
    """Reports from the start of a `with` block to its end."""


class App(Facade[AsyncApp]):
    """Runs graphs on Postgres, with blocking methods. It works from many threads at once, and inside a notebook.

    It takes the same arguments as `AsyncApp`.
    """

    @lists_options
    def __init__(
        self,
        graphs: Mapping[str, Any],
        database: Location = None,
        lease: float = 15,
        **options: Unpack[AppOptions],
    ) -> None:
        super().__init__(inner := AsyncApp(graphs, database, lease, **options), portal := Portal())
        self.approvals = Approvals(inner.approvals, portal)
        self.calls = Calls(inner.calls, portal)
        self.memory = Memories(inner.memory, portal)
        self.audit = Audit(inner.audit, portal)
        self.runs = Runs(inner.runs, portal)
        self.threads = Threads(inner.threads, portal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the database. The App can be used again afterwards."""
        if self._portal.started:
            self._portal.call(self._inner.close)
        self._portal.close()

    @lists_options
    def worker(self, **options: Unpack[WorkerOptions]) -> Worker:
        """A worker in this process, for the length of a `with` block."""
        return Worker(self._inner.worker(**options), self._portal)

    def metrics(self, *, every: float | timedelta = 10) -> Gauges:
        """Report `status` as OpenTelemetry gauges, read `every` so many seconds, within a `with` block."""
        return Gauges(self._inner.metrics(every=every), self._portal)

    run = blocking(AsyncApp.run)
    submit = blocking(AsyncApp.submit)
    wait = blocking(AsyncApp.wait)
    events = iterating(AsyncApp.events)
    migrate = blocking(AsyncApp.migrate)
    status = blocking(AsyncApp.status)
    stream = iterating(AsyncApp.stream)
    resume = blocking(AsyncApp.resume)
    stream_resume = iterating(AsyncApp.stream_resume)
    cancel = blocking(AsyncApp.cancel)
    signal = blocking(AsyncApp.signal)
    link = blocking(AsyncApp.link)
    compensate = blocking(AsyncApp.compensate)
    recover = blocking(AsyncApp.recover)
    confirm_restore = blocking(AsyncApp.confirm_restore)
    report_restore = blocking(AsyncApp.report_restore)
    copy_to = blocking(AsyncApp.copy_to)


def _resuming(
    thread_id: str, context: Any, configurable: Any, options: ResumeOptions, emit: Any = None
) -> Claimant:
    thread_id = checked_name("thread_id", thread_id)
    return Claimant(
        thread_id=thread_id,
        retries=True,
        options=resume_options(options),
        context=context,
        configurable=configurable,
        emit=emit,
    )
