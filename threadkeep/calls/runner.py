"""Carries one call from its registry row to an outcome, repeating only what its effect allows."""

import asyncio
import contextlib
import logging
import time
from concurrent.futures import Future
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume

from threadkeep import telemetry
from threadkeep.backoff import Backoff
from threadkeep.calls import lifecycle, reconcile
from threadkeep.calls.admission import doubt_for
from threadkeep.calls.attempt import Attempt, Overtaken, namespace
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.calls.ledger import Ledger
from threadkeep.calls.lifecycle import Next, Verdict
from threadkeep.calls.pacing import Pacer
from threadkeep.calls.results import listed
from threadkeep.database.errors import ThreadLost
from threadkeep.errors import UsageError
from threadkeep.seams import seam
from threadkeep.tables import call_rows, request_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.errors import Stopped
from threadkeep.tools.failures import had_no_effect, looks_cut_off
from threadkeep.tools.tool import Tool

log = logging.getLogger("threadkeep")

AnyTool = Tool[..., Any]

MAX_BACKOFF = 30
# For a tool that keeps asking for no wait at all.
_SHORTEST_SLEEP = 0.25
_ADVICE = (
    "If this error means that nothing happened, raise ToolError in its place or name its type in the tool's "
    'fails_on. If the tool only reads, give it effect="read".'
)


class Runner:
    """The only code that starts an effect in a run. It acts on the call's row, never on what the graph says."""

    def __init__(self, scope: RunContext, ledger: Ledger) -> None:
        self._scope, self._db = scope, scope.batch.db
        self.ledger = ledger
        self.closing = False
        self._pacer = Pacer(self._db)
        self._clock: tuple[datetime, float] | None = None

    async def run(
        self,
        call: CallRecord,
        tool: AnyTool | None,
        site: NodeTask | None,
        undone: Any = None,
        *,
        by_model: bool,
    ) -> CallRecord:
        """Return the call with its outcome, or as it waits. Only a model can be given a doubt, and go on."""
        tries = 0
        if call.status == "in_doubt":
            call = await reconcile.recheck(self._db, call, tool, self._scope, undone)
            call = await reconcile.retry(self._db, call, tool, self._scope, site, undone)
        if tool and lifecycle.is_paused(call):
            call = lifecycle.carried_on(call)
        while call.status in ("started", "ready") and await self._is_due(call):
            try:
                if call.status == "started" and lifecycle.survives_a_crash(call, tool):
                    call = lifecycle.to_repeat(call, unknown=call.effect == "idempotent")
                elif call.status == "started":
                    call = await self._look_up(call, tool, undone)
                elif tool is None:
                    call = await self.ledger.save(lifecycle.failed(call, "This tool no longer exists."))
                else:
                    call = await self._try(call, tool, site, undone, tries, by_model)
                    tries += 1
            except Overtaken:
                call = await self.ledger.find(call.id) or call
        return call

    async def now(self) -> datetime:
        """The database's time. It is asked once, since a step can have thousands of calls that wait."""
        if self._clock is None:
            self._clock = await request_rows.now(self._db), time.monotonic()
        return self._clock[0] + timedelta(seconds=time.monotonic() - self._clock[1])

    async def give_up(self, call: CallRecord, tool: AnyTool | None) -> None:
        """Close a call that was started, in a run that will not go on."""
        with contextlib.suppress(Overtaken):
            if call.status == "in_doubt":
                found = await reconcile.recheck(self._db, call, tool, self._scope)
            else:
                found = await self._look_up(call, tool, None)
            if found.status == "ready":
                await self.ledger.save(lifecycle.failed(found, "The run stopped. It did not take effect."))

    async def leave_in_doubt(self, call: CallRecord, tool: AnyTool | None, why: str) -> CallRecord:
        """Put a started call in the inbox."""
        return await self._ask_a_person(lifecycle.in_doubt(call, why), tool, "")

    async def _is_due(self, call: CallRecord) -> bool:
        if call.due_at is None or call.due_at <= await self.now():
            return True
        self._scope.wake_by(call.due_at)
        return False

    async def _look_up(
        self, call: CallRecord, tool: AnyTool | None, undone: Any, advice: str = ""
    ) -> CallRecord:
        found = await reconcile.look_up(call, tool, self._scope, undone)
        if found.status == "in_doubt":
            return await self._ask_a_person(found, tool, advice)
        return found if found.status == "ready" else self.ledger.hold(found)

    async def _ask_a_person(self, call: CallRecord, tool: AnyTool | None, advice: str) -> CallRecord:
        saved = await self.ledger.save(
            call, await doubt_for(call, tool, self._scope, f"{call.error} {advice}".rstrip())
        )
        # Not the error's text, which can quote what a user wrote.
        log.warning(
            f"Call %s of %s may have taken effect, and is in the inbox. {advice}".rstrip(),
            call.id[:8],
            call.tool,
        )
        return saved

    @seam("attempt")
    async def _try(
        self, call: CallRecord, tool: AnyTool, site: NodeTask | None, undone: Any, tries: int, by_model: bool
    ) -> CallRecord:
        """Make one attempt. "ready" means that another should follow."""
        can_sleep = site is not None and site.can_pause
        with reconcile.under_way(call):
            if (started := await self._start(call, tool, can_sleep=can_sleep)).due_at:
                return started
            attempt = Attempt(started, tool, self._scope, site, undone)
            try:
                with telemetry.call(attempt.call) as ended:
                    ended(done := await attempt.run(partial(self._abandoned, attempt)))
            except (Overtaken, Stopped, ThreadLost):
                raise
            except GraphBubbleUp as signal:
                return await self._paused(attempt, signal)
            except Exception as raised:
                if is_invalid_resume(raised):
                    raise
                error = raised
            else:
                return self.ledger.saved(done) if call.effect == "transaction" else self.ledger.hold(done)
        stored = await self.ledger.find(call.id) if call.effect == "transaction" else None
        if stored and stored.version > call.version:  # it committed, and the answer was lost
            return self.ledger.saved(stored)
        verdict = lifecycle.after_error(attempt.call, tool, error, tries, can_sleep=can_sleep)
        if verdict.next is Next.PUT_OFF:
            wait = _backoff(1, call.attempts) if verdict.wait is None else verdict.wait
            wait = max(wait, _SHORTEST_SLEEP) if call.attempts >= 3 else wait
            failed = attempt.failed(error).but(
                unknown=verdict.unknown, started_at=call.started_at or await self.now()
            )
            return await self.ledger.save(
                lifecycle.put_off(failed, await self.now() + timedelta(seconds=wait))
            )
        call = await self._after_error(attempt, error, verdict, undone, by_model)
        if call.status == "ready":
            await asyncio.sleep(verdict.wait or _backoff(tool.backoff, tries))
        return call

    async def _start(self, call: CallRecord, tool: AnyTool, *, can_sleep: bool) -> CallRecord:
        """The call as started, or with a `due_at` if its turn is far off."""
        async with self._pacer.queue(tool):
            if tool.rate and not self.closing and (wait := await self._pacer.turn(tool, can_sleep=can_sleep)):
                later = lifecycle.put_off(call, await self.now() + timedelta(seconds=wait))
                # One that is stored as put off stays so, or each turn of a batch would write all its rows.
                return later if call.due_at else self.ledger.hold(later)
            if self.closing:
                raise Stopped("The run is stopping.")
            return await self.ledger.start(lifecycle.started(call))

    async def _after_error(
        self, attempt: Attempt, error: Exception, verdict: Verdict, undone: Any, by_model: bool
    ) -> CallRecord:
        call, tool, failed = attempt.call, attempt.tool, attempt.failed(error)
        if verdict.next is Next.REPEAT:
            return lifecycle.to_repeat(failed, unknown=verdict.unknown)
        doubtful = failed.but(process=call.process, reported=by_model and not verdict.waited_for)
        # A model that was told of a plain failure would ask again, and start another sub-agent.
        if inside := await call_rows.effects_below(self._scope.batch, call.run_id, namespace(call)):
            return await self.leave_in_doubt(doubtful, tool, f"{_whose(inside)} acted:\n{listed(inside)}")
        if verdict.next is Next.LOOK_UP:
            found = await self._look_up(doubtful, tool, undone, "" if looks_cut_off(error) else _ADVICE)
            if found.status != "ready" or verdict.retries_left:
                return found
            failed = failed.but(error=f"{failed.error} It did not take effect.")
        return await self.ledger.save(failed) if call.effect == "transaction" else self.ledger.hold(failed)

    async def _paused(self, attempt: Attempt, signal: GraphBubbleUp) -> CallRecord:
        """The tool called `interrupt()`, or a graph inside it did. It will run again from the top."""
        call = attempt.call
        if call.effect == "once" and attempt.tool.only_runs_a_graph:
            await self.ledger.save(lifecycle.paused(call))
        elif call.effect == "once" and isinstance(signal, GraphInterrupt):
            problem = UsageError(
                f"The 'once' tool {call.tool!r} paused for an answer, but it may not be run a second time. Ask "
                "in a 'read' tool, an ask node or an approval, before the effect. If it acts only through other tools "
                'that it calls, give it effect="read".'
            )
            stopped = attempt.failed(problem).but(reported=True)
            await self.leave_in_doubt(stopped, attempt.tool, "It may have acted before it paused.")
            raise problem
        raise signal

    def _abandoned(self, attempt: Attempt, thread: Future[Any]) -> None:
        """A sync tool goes on after its timeout or a cancel. What it then reports still counts."""
        if attempt.call.effect == "read":
            return
        running = contextlib.ExitStack()
        running.enter_context(reconcile.under_way(attempt.call))

        async def follow() -> None:
            with running:
                try:
                    self.ledger.record_late(attempt.succeeded(await asyncio.wrap_future(thread)))
                except Exception as error:
                    if had_no_effect(error, attempt.tool.fails_on) and not attempt.call.unknown:
                        self.ledger.record_late(attempt.failed(error))

        self.ledger.background(follow())


def _whose(inside: list[CallRecord]) -> str:
    return "The tools that it called have" if all(call.place for call in inside) else "Its sub-agent has"


def _backoff(first: float, tries: int) -> float:
    return Backoff(first, MAX_BACKOFF, jitter=(1, 1.25)).delay(tries)
