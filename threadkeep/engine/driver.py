"""Drives a thread for one caller: claims and executes its runs, and its children's, until it is at rest."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from threadkeep.backoff import Backoff
from threadkeep.database.errors import DatabaseDown
from threadkeep.database.filters import Whose
from threadkeep.database.pool import Transaction
from threadkeep.engine import claims, family, reminders, submit, transitions
from threadkeep.engine.claims import Claim, Claimant, Ended
from threadkeep.engine.engine import Engine
from threadkeep.engine.lifecycle import Move
from threadkeep.engine.stored_state import with_state
from threadkeep.errors import NotFound, ThreadkeepError, UsageError
from threadkeep.runs.errors import RunFailed, UnknownGraph
from threadkeep.runs.options import DELEGATES, FOLLOW_UP, RunOptions
from threadkeep.tables import call_rows, run_rows, thread_rows
from threadkeep.tables.run_record import Run, Status, StoredRun

if TYPE_CHECKING:
    from threadkeep.calls.compensation import Compensation

log = logging.getLogger("threadkeep")

_POLL = Backoff(0.004, 0.05, factor=1.5)
_CHILDREN_AT_ONCE = 32
_RECOVER_AT_ONCE = 8


class Driver:
    """`run`, `resume`, `cancel`, `compensate` and `recover` each come down to `drive`, which repeats `execute`."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._db = engine, engine.db

    async def run(
        self, graph: str, input: Any, options: RunOptions, emit: Callable[[object], None] | None = None
    ) -> Run:
        engine = self._engine
        new = submit.accept(engine.programs, graph, input, options)
        claimant = Claimant(thread_id=new.thread_id, run_id=new.id, context=options.get("context"), emit=emit)
        await engine.hooks.subscribe()
        if new.request_id is None and (
            started := await run_rows.start_on_idle_thread(
                self._db, new, claimant.owner, engine.settings.lease
            )
        ):
            return await self.resume(
                claimant, Claim(started[0], idle=True, head=started[1], input=new.accepted)
            )
        # Imported on use, with LangGraph.
        from threadkeep.engine import readable

        # Queueing could withdraw what the thread waits for.
        await readable.check(engine, graph, new.thread_id)
        claimant.run_id = await self._db.transaction(
            lambda tx: transitions.enqueue(tx, new, transitions.RESERVED)
        )
        return await self.resume(claimant)

    async def resume(self, claimant: Claimant, claim: Claim | None = None) -> Run:
        """Return the claimant's run, or the thread's current one, once it is at rest. Raises if it has just failed."""
        end = await self.drive(claimant, claim)
        run = await self._with_state(end)
        if run.status == Status.FAILED and (end.cause or claimant.run_id):
            raise RunFailed(run) from end.cause
        return run

    async def cancel(self, thread_id: str, run_id: str | None) -> Run:
        async def ask(tx: Transaction) -> tuple[str | None, bool]:
            nonlocal run_id
            thread = await thread_rows.lock(tx, thread_id)
            if run_id:
                run: StoredRun | None = await run_rows.get(tx, run_id)
            else:
                run = next(
                    (run for run in await run_rows.open_runs(tx, thread_id) if not run.status.ended), None
                )
            if run is None or (run.status == Status.FAILED and run.id == thread.last_run):
                await transitions.stop_children(tx, thread_id, "cancelled")  # a failed run's children
                if thread.last_run:  # and its requests. With no run named, those that were kept open go too.
                    spared = call_rows.DETACHED if run_id else call_rows.NOTHING
                    await transitions.withdraw(tx, thread_id, "cancelled", spared)
                return thread.last_run, False
            if run.thread_id != thread_id:
                raise UsageError(f"Run {run.id[:8]} does not belong to thread {thread_id!r}.")
            run_id = run.id  # a repeat, after a lost commit, must not move on to the next run
            await transitions.stop(tx, thread_id, run.id, "cancelled")
            return run.id, run.status == Status.RUNNING

        target, running = await self._db.transaction(ask, apart=True)
        if running and target:
            self._engine.heartbeat.stop_now(target)
        return await self._with_state(await self.drive(Claimant(thread_id=thread_id, run_id=target)))

    async def compensate(self, run: StoredRun, context: Any) -> "Compensation":
        self._engine.programs.get(run.graph)
        if context is None and run.status.ended:
            self._engine.check_context(run)

        async def ask(tx: Transaction) -> None:
            await thread_rows.lock(tx, run.thread_id)
            if not (status := (await run_rows.get(tx, run.id)).status).ended:
                raise UsageError(f"Run {run.id[:8]} is {status}. Cancel it before undoing it.")
            await transitions.wake(tx, run.id, undo=True)

        claimant = Claimant(thread_id=run.thread_id, run_id=run.id, context=context)
        while claimant.undone is None:  # another process may have done the work, and then has the report
            await self._db.transaction(ask)
            await self.drive(claimant)
        if isinstance(claimant.undone, Exception):
            raise claimant.undone
        return claimant.undone

    async def recover(self, whose: Whose) -> list[Run]:
        runs, slots = list[Run](), asyncio.Semaphore(_RECOVER_AT_ONCE)

        async def one(thread_id: str) -> None:
            async with slots:
                try:
                    runs.append(await self._with_state(await self.drive(Claimant(thread_id=thread_id))))
                except DatabaseDown:
                    raise
                except ThreadkeepError as error:
                    log.warning("Thread %r was not recovered: %s", thread_id, error)

        graphs = self._engine.programs.graphs
        await transitions.wake_followers(self._db, list(graphs))
        await reminders.send_due(self._db, list(graphs))
        if threads := await run_rows.threads_with_a_start_due(self._db, list(graphs), 10_000):
            await self._db.transaction(partial(transitions.end_delays, thread_ids=threads, option=FOLLOW_UP))
        await asyncio.gather(
            *(one(r.thread_id) for r in await run_rows.stalled(self._db, **whose) if r.graph in graphs)
        )
        await self._engine.hooks.catch_up()
        return sorted(runs, key=lambda run: run.seq)

    async def drive(self, claimant: Claimant, claim: Claim | None = None) -> Ended:
        """Bring the claimant's run to rest, with the children that it waits for and the parents that wait for it."""
        retries = claimant.retries
        await self._engine.hooks.subscribe()
        end = await self._drive_thread(claimant, claim)
        while not (run := end.run).status.ended and (DELEGATES in run.options or run.status == Status.QUEUED):
            below = await family.unfinished(self._db, run.thread_id)
            children = [child for child in below if family.ancestors(child)[-1] == run.thread_id]
            await self.drive_all(children, claimant.context, retries=retries)
            retries, ahead = False, await run_rows.open_runs(self._db, run.thread_id)
            if (
                all(r.at_rest for r in ahead[:1])
                and (await run_rows.get(self._db, run.id)).moves == run.moves
            ):
                break
            end = await self._drive_thread(claimant, None)
        if claimant.run_id is None and (above := family.ancestors(end.run)):
            with contextlib.suppress(NotFound, UnknownGraph):  # then the parent is left for another process
                await self.drive(Claimant(thread_id=above[0], context=claimant.context))
        return end

    async def drive_all(self, runs: list[StoredRun], context: Any, *, retries: bool = False) -> None:
        """Bring each run to rest. An error is raised once all have been tried."""
        slots = asyncio.Semaphore(_CHILDREN_AT_ONCE)

        async def one(run: StoredRun) -> None:
            async with slots:
                with contextlib.suppress(NotFound):  # it was erased
                    await self.drive(
                        Claimant(thread_id=run.thread_id, run_id=run.id, context=context, retries=retries)
                    )

        for error in await asyncio.gather(*map(one, runs), return_exceptions=True):
            if error:
                raise error

    async def execute(self, claimant: Claimant, claim: Claim) -> Ended:
        """Work on one claimed run until its owner lets go."""
        # Imported on use, with LangGraph.
        from threadkeep.engine.execution import execute

        return await execute(self._engine, self, claimant, claim)

    async def _drive_thread(self, claimant: Claimant, claim: Claim | None) -> Ended:
        end, causes = None, dict[str, BaseException | None]()
        while claim := claim or await self._next_claim(claimant):
            end = await self.execute(claimant, claim)
            claim, claimant.options, claimant.configurable = None, {}, None
            causes[end.run.id] = end.cause or causes.get(end.run.id)
            if end.run.at_rest and (end.run.id == claimant.run_id if claimant.run_id else end.left_idle):
                break
        else:
            run = await self._current(claimant)
            if end is None or (end.run.id, end.run.moves) != (run.id, run.moves):
                end = Ended(run)
        await self._engine.hooks.after(end.run)
        end.cause = causes.get(end.run.id)
        return end

    async def _next_claim(self, claimant: Claimant) -> Claim | None:
        delays = map(_POLL.delay, count())
        while True:
            found = await self._db.transaction(partial(claims.claim, self._engine, claimant))
            claimant.retries = False
            if found is not Move.WAIT:
                return found if isinstance(found, Claim) else None
            # Looking takes no lock, so it does not slow the owner down.
            until = time.monotonic() + transitions.RESERVED / 4
            while True:
                await asyncio.sleep(next(delays))
                if time.monotonic() > until or not await thread_rows.is_held(self._db, claimant.thread_id):
                    break

    async def _current(self, claimant: Claimant) -> StoredRun:
        if claimant.run_id:
            return await run_rows.get(self._db, claimant.run_id)
        thread_id = claimant.thread_id
        found = await run_rows.open_runs(self._db, thread_id)
        found = found or await run_rows.search(self._db, thread_id=thread_id, limit=1, newest_first=True)
        if not found:
            raise NotFound(f"Thread {thread_id!r} has no run yet. Start one with run.")
        return found[0]

    async def _with_state(self, end: Ended) -> Run:
        return end.result() if end.result else await with_state(self._db, self._engine.programs, end.run)
