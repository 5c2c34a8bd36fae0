"""Carries a call from its registry row to an outcome, repeating only what its effect allows."""

import asyncio
import contextlib
import random
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume

from threadkeep import telemetry
from threadkeep.approvals import doubts
from threadkeep.database.errors import ThreadLost
from threadkeep.database.process import this_process
from threadkeep.errors import ThreadkeepError, UsageError
from threadkeep.tools import reconcile, registry
from threadkeep.tools.admission import Asked, admit, request_for
from threadkeep.tools.attempt import Attempt, Overtaken
from threadkeep.tools.delegation import Delegation, has_child
from threadkeep.tools.errors import Stopped, ToolError
from threadkeep.tools.ledger import Ledger
from threadkeep.tools.outcomes import leaves_doubt
from threadkeep.tools.registry import CallRecord
from threadkeep.tools.scope import Scope, Site
from threadkeep.tools.tool import Tool

AnyTool = Tool[..., Any]

DEFAULT_RETRIES = 2
MAX_BACKOFF = 30
_STALL = 0.5


class Executor:
    """The only code that starts an effect. It acts on the call's row, never on what the graph says."""

    def __init__(self, scope: Scope, loose: list[CallRecord]) -> None:
        self._scope = scope
        self._tasks: dict[str, asyncio.Task[CallRecord]] = {}
        self._closing = False
        self.ledger = Ledger(scope, loose)

    async def admit(self, asked: Asked, tool: AnyTool | None, site: Site, *, new: bool) -> CallRecord:
        """The call's record. It is stored by now, unless it is ready and needs no approval."""
        if not new and (stored := await self.ledger.find_to_run(asked.id)):
            return stored
        call, request = await admit(asked, tool, self._scope, site, list(self.ledger.unsettled.values()))
        if call.status == "failed":
            return self.ledger.hold(call)
        if request or call.effect != "read":
            await self._scope.saver.confirm_saved(site.config, call.tool)
        if request and tool:
            try:
                return await self.ledger.save(call, request, tool.approval.seconds if tool.approval else None)
            except Overtaken:  # the answer to the commit was lost, and someone has decided since
                return await registry.get(self._scope.journal.db, call.id)
        return call

    async def perform(self, asked: Asked, tool: AnyTool | None, site: Site, *, new: bool) -> CallRecord:
        """Return the call with its outcome, or as pending or in doubt."""

        async def whole() -> CallRecord:
            return await self.carry(await self.admit(asked, tool, site, new=new), tool, site)

        if tool is None or (tool.effect == "read" and tool.approval is None):
            return await whole()
        return await self.protect(asked.id, whole())

    async def protect(self, call_id: str, work: Coroutine[Any, Any, CallRecord]) -> CallRecord:
        """Run a call so that it outlives a node that is cancelled, and a retry of that node joins it."""
        if call_id in self._tasks:
            work.close()
        else:
            self._tasks[call_id] = asyncio.create_task(work)
            self._tasks[call_id].add_done_callback(partial(self._forget, call_id))
        return await asyncio.shield(self._tasks[call_id])

    async def drain(self, grace: float | None) -> None:
        """Start nothing more, give calls under way `grace` seconds to end, and cancel the rest."""
        if not self._tasks:
            return
        self._closing = True
        _, unfinished = await asyncio.wait(self._tasks.values(), timeout=grace)
        for task in unfinished:
            task.cancel()
        if unfinished:
            await asyncio.wait(unfinished, timeout=grace)
        self._closing = bool(self._tasks)

    async def carry(
        self, call: CallRecord, tool: AnyTool | None, site: Site | None, undone: Any = None
    ) -> CallRecord:
        if isinstance(tool, Delegation) or has_child(call):
            return await self._scope.children.carry(call, tool, site)
        call, tries = await self.recheck(call, tool, undone), 0
        while call.status in ("ready", "started"):
            try:
                if call.status == "started":
                    call = await self._recover(call, tool, undone)
                elif tool is None:
                    call = await self.ledger.save(
                        call.but(status="failed", error="This tool no longer exists.")
                    )
                else:
                    call = await self._try(call, tool, site, undone, tries)
                    tries += 1
            except Overtaken:
                call = await self.ledger.find(call.id) or call
        return call

    async def recheck(self, call: CallRecord, tool: AnyTool | None, undone: Any = None) -> CallRecord:
        """Ask `reconcile` again about a call in doubt: the other system may be back, or the old attempt over."""
        if call.status == "in_doubt" and tool and tool.reconciler:
            found = await reconcile.look_up(call.but(error=None), tool, self._scope, undone)
            if found.status != "in_doubt":
                self.ledger.unsettled.pop(call.id, None)
                return await doubts.learn(self._scope.runs, found, "reconcile") or call
        return call

    async def give_up(self, call: CallRecord, tool: AnyTool | None) -> None:
        """Close a call that was started, in a run that will not go on."""
        with contextlib.suppress(Overtaken):
            if call.status == "in_doubt":
                found = await self.recheck(call, tool)
            elif call.effect == "once":
                found = await self._recover(call, tool, None)
            else:
                found = await self.ledger.save(
                    call.but(status="failed", error="The run stopped in mid-call.", unknown=True)
                )
            if found.status == "ready":
                await self.ledger.save(
                    found.but(status="failed", error="The run stopped. It did not take effect.")
                )

    async def _recover(self, call: CallRecord, tool: AnyTool | None, undone: Any) -> CallRecord:
        """An attempt began, and its outcome is not known. "ready", which is not stored, allows another."""
        if call.effect != "once" and (tool is None or tool.effect != "once"):
            return call.but(status="ready", unknown=call.effect == "idempotent")
        found = await reconcile.look_up(call, tool, self._scope, undone)
        if found.status == "in_doubt":
            return await self.ledger.save(found, request_for(found, "doubt", tool, found.error))
        return found if found.status == "ready" else await self.ledger.save(found)

    async def _try(
        self, call: CallRecord, tool: AnyTool, site: Site | None, undone: Any, tries: int
    ) -> CallRecord:
        """Make one attempt. "ready" means that another should follow."""
        if self._closing:
            raise Stopped("The run is stopping.")
        call = call.but(status="started", attempts=call.attempts + 1, process=this_process(), latency_ms=None)
        with reconcile.under_way(call):
            call = await self._start(call)
            attempt = Attempt(call, tool, self._scope, site, undone)
            try:
                with telemetry.call(call) as ended:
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
                return self._succeeded(done)
        failed, doubtful = attempt.failed(error), leaves_doubt(error)
        retries = DEFAULT_RETRIES if tool.retries is None and doubtful else tool.retries or 0
        if call.effect == "once":
            if not doubtful:
                return self.ledger.hold(failed)
            found = await self._recover(failed.but(status="started", process=call.process), tool, undone)
            if found.status != "ready":
                return found
            failed = failed.but(error=f"{failed.error} It did not take effect.")
        elif call.effect == "transaction" and (stored := await self.ledger.find(call.id)):
            if stored.version > call.version:  # it committed, and the answer was lost
                return self.ledger.saved(stored)
        elif call.effect == "idempotent":
            failed = failed.but(unknown=call.unknown or doubtful)
        if tries >= retries or isinstance(error, ToolError):
            return self.ledger.hold(failed) if call.effect == "read" else await self.ledger.save(failed)
        await asyncio.sleep(min(tool.backoff * 2 ** min(tries, 20), MAX_BACKOFF) * random.uniform(1, 1.25))
        return failed.but(status="ready")

    async def _start(self, call: CallRecord) -> CallRecord:
        """Put on disk whatever must be there before the tool's code runs."""
        if call.effect == "read":
            await self._scope.journal.landed()
            return self.ledger.saved(call)
        if call.effect == "transaction":
            await self._scope.journal.flush()
            return self.ledger.saved(call)
        asked_at = time.monotonic()
        call = await self.ledger.save(call)
        try:
            # A process that was paused here may have lost the thread since the database said yes.
            if time.monotonic() - asked_at > _STALL:
                await self._scope.journal.commit({})
        except ThreadkeepError:
            self.ledger.record_late(call.but(status="ready"))
            raise
        return call

    def _succeeded(self, call: CallRecord) -> CallRecord:
        for earlier in [e for e in self.ledger.unsettled.values() if e.key == call.key]:
            del self.ledger.unsettled[earlier.id]
            self.ledger.hold(earlier.but(unknown=False))
        return self.ledger.saved(call) if call.effect == "transaction" else self.ledger.hold(call)

    async def _paused(self, attempt: Attempt, signal: GraphBubbleUp) -> CallRecord:
        """The tool called `interrupt()`, or a graph inside it did. It will run again from the top."""
        call = attempt.call
        if call.effect == "once" and isinstance(signal, GraphInterrupt):
            problem = UsageError(
                f"The 'once' tool {call.tool!r} paused for an answer, but it may not be run a second time. Ask "
                "in a 'read' tool, an ask node or an approval, before the effect."
            )
            await self.ledger.save(attempt.failed(problem))
            raise problem
        raise signal

    def _abandoned(self, attempt: Attempt, thread: Future[Any]) -> None:
        """A sync tool goes on after its timeout or a cancel. What it then reports still counts."""
        if attempt.call.effect != "once":
            return
        running = contextlib.ExitStack()
        running.enter_context(reconcile.under_way(attempt.call))

        async def follow() -> None:
            with running:
                try:
                    self.ledger.record_late(attempt.succeeded(await asyncio.wrap_future(thread)))
                except Exception as error:
                    if not leaves_doubt(error):
                        self.ledger.record_late(attempt.failed(error))

        self._scope.background(follow())

    def _forget(self, call_id: str, task: asyncio.Task[CallRecord]) -> None:
        del self._tasks[call_id]
        if not task.cancelled():
            task.exception()  # its node may be gone, and with it anyone to hear of an error
