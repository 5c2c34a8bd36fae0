"""Takes the calls of one reply, or one call of a node, to their outcomes, and keeps them going through a cancel."""

import asyncio
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar, cast

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel

from threadkeep.calls import keys, lifecycle, repeats
from threadkeep.calls.admission import Asked, NoApprovers, first_record, review, to_repair
from threadkeep.calls.attempt import Overtaken, namespace
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.calls.ledger import Ledger
from threadkeep.calls.runner import Runner
from threadkeep.state.declared import reached
from threadkeep.tables import call_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.request_rows import Request
from threadkeep.tools.arguments import Arguments
from threadkeep.tools.delegation import Delegation, has_child
from threadkeep.tools.tool import Tool

T = TypeVar("T")
AnyTool = Tool[..., Any]
Tools = Mapping[str, AnyTool]


EXECUTOR = "__threadkeep_executor"


class ChildRuns(Protocol):
    """What calls need from the runs that they start."""

    async def run(self, call: CallRecord, tool: AnyTool | None, site: NodeTask | None) -> CallRecord:
        """Return the call with its child's outcome, or pause until there is one."""


class Executor:
    """Runs the calls that nodes hand it. `earlier` is the run's requests so far."""

    def __init__(
        self, scope: RunContext, ledger: Ledger, children: ChildRuns, earlier: Iterable[Request]
    ) -> None:
        self._scope, self._children = scope, children
        self._tasks: dict[str, asyncio.Task[Any]] = {}
        self._reviews = {request.call_id: request for request in earlier if request.kind == "approval"}
        self._admitted: set[str] = set()
        self.ledger = ledger
        self.runner = Runner(scope, ledger)

    @staticmethod
    def of(config: RunnableConfig) -> "Executor":
        return cast(Executor, config["configurable"][EXECUTOR])

    async def perform(
        self, asked: Sequence[Asked], tools: Tools, site: NodeTask, *, new: bool
    ) -> list[CallRecord]:
        """Return each call with its outcome, or as it waits. `new` says that none has to be looked up."""
        reads = [one for one in asked if self._only_reads(one, tools.get(one.tool))]
        work = [self._perform([one], tools, site, new) for one in reads]
        if len(reads) < len(asked):
            apart = {one.id for one in reads}
            effects = [one for one in asked if one.id not in apart]
            work.append(self.protect(effects[0].id, self._perform(effects, tools, site, new)))
        done = {call.id: call for calls in await _all(work) for call in calls}
        return [self.ledger.note(done[one.id]) for one in asked]

    async def admit(
        self, asked: Sequence[Asked], tools: Tools, site: NodeTask, *, new: bool
    ) -> list[CallRecord]:
        """The calls' records. Each is stored by now, unless it is ready and needs no approval."""
        stored = {} if new else await self.ledger.find_to_run([one.id for one in asked])
        for one in asked:
            one.stored = stored.get(one.id, one.stored)
        await self._refuse_repeats([one for one in asked if not one.stored or one.again], tools, site)
        calls = []
        for one in asked:
            try:
                calls.append(await self._admit(one, tools.get(one.tool), site))
            except Overtaken:  # it was withdrawn or decided meanwhile, or the answer to a commit was lost
                calls.append(await call_rows.get(self._scope.batch.db, one.id))
        return calls

    async def protect(self, call_id: str, work: Coroutine[Any, Any, T]) -> T:
        """Run calls so that they outlive a node that is cancelled, and a retry of that node joins them."""
        if call_id in self._tasks:
            work.close()
        else:
            self._tasks[call_id] = asyncio.create_task(work)
            self._tasks[call_id].add_done_callback(partial(self._forget, call_id))
        result: T = await asyncio.shield(self._tasks[call_id])
        return result

    async def drain(self, grace: float | None) -> None:
        """Start nothing more, give calls under way `grace` seconds to end, and cancel the rest."""
        if not self._tasks:
            return
        self.runner.closing = True
        _, unfinished = await asyncio.wait(self._tasks.values(), timeout=grace)
        for task in unfinished:
            task.cancel()
        if unfinished:
            await asyncio.wait(unfinished, timeout=grace)
        self.runner.closing = bool(self._tasks)

    def _only_reads(self, asked: Asked, tool: AnyTool | None) -> bool:
        """Whether the call has no effect and no approval, so that it needs no protection and holds nothing up."""
        known = self.ledger.open.get(asked.id)
        if asked.id in self._reviews or (known and known.effect != "read"):
            return False
        return tool is None or (tool.effect == "read" and tool.approval is None)

    async def _perform(
        self, asked: Sequence[Asked], tools: Tools, site: NodeTask, new: bool
    ) -> list[CallRecord]:
        calls = await self.admit(asked, tools, site, new=new)
        others = await self.ledger.find_all(ids) if (ids := list(asked[0].gated_elsewhere)) else {}
        if len(others) < len(ids) and calls[0].status == "ready" and not asked[0].stored:
            self._scope.wake_by(await self.runner.now())  # by then, their tasks have had their turn
            return [self.ledger.hold(calls[0])]
        beside = [*calls, *others.values()] if asked[0].reply else []
        reviewed = [call for call in beside if call.id in self._reviews]
        return await _all(
            [
                self._run(call, tools.get(one.tool), site, reviewed, by_model=bool(one.reply))
                for one, call in zip(asked, calls, strict=True)
            ]
        )

    async def _run(
        self,
        call: CallRecord,
        tool: AnyTool | None,
        site: NodeTask,
        reviewed: list[CallRecord],
        *,
        by_model: bool,
    ) -> CallRecord:
        unstarted = call.status == "ready" and not call.attempts
        ungated = unstarted and call.effect != "read" and call.id not in self._reviews
        if ungated and (held := lifecycle.beside(call, reviewed)):
            return call if held is call and call.version else self.ledger.hold(held)
        if isinstance(tool, Delegation) or has_child(call):
            return await self._children.run(call, tool, site)
        return await self.runner.run(call, tool, site, by_model=by_model)

    async def _refuse_repeats(self, asked: Sequence[Asked], tools: Tools, site: NodeTask) -> None:
        """A tool with a key needs none of this: only that key is held."""
        names = {one.tool for one in asked if one.tool in tools and not tools[one.tool].key}
        found = await self.ledger.in_the_way(names, site.subgraph)
        for one in asked if found else ():
            earlier = [call for call in found if call.tool == one.tool and call.id not in one.reply]
            if one.place:
                earlier = self._doubts_for_code(one, earlier, site)
            if earlier and not one.refusal:
                one.refusal = repeats.refusal(earlier)
                for call in earlier if all(call.status == "succeeded" for call in earlier) else ():
                    self.ledger.heard(call, site.subgraph)

    def _doubts_for_code(self, asked: Asked, earlier: list[CallRecord], site: NodeTask) -> list[CallRecord]:
        """Code knows of its own run's calls, and hears no news, so only another run's doubts refuse its call.

        But a child's code, or code within a model's call, acts for someone who may be asking for the second
        time. After a late success, its call gets a warning.
        """
        scope, open_calls = self._scope, self.ledger.open.values()
        earlier = [call for call in earlier if call.run_id != scope.run_id]
        if earlier and (
            scope.family not in (None, scope.thread_id)
            or any(not call.place and namespace(call) in site.task for call in open_calls)
        ):
            asked.warning = repeats.late_success(earlier)
        return [call for call in earlier if call.status == "in_doubt"]

    async def _admit(self, asked: Asked, tool: AnyTool | None, site: NodeTask) -> CallRecord:
        stored, request = asked.stored, self._reviews.get(asked.id)
        if stored and not _is_unsettled(stored, asked, request):
            return await self._readmit(stored, tool)
        is_cleared = stored and (stored.attempts or (request and request.status == "approved"))
        if stored and is_cleared and not asked.refusal:
            return await self._readmit(lifecycle.not_applied(stored), tool, has_key=False)
        call, parsed = await first_record(asked, tool, self._scope, site)
        if stored:
            call = call.but(version=stored.version, attempts=stored.attempts)
        if parsed is None or tool is None:
            return self.ledger.hold(call)
        if kept := repeats.awaiting_review(call, self.ledger.open.values()):
            return self.ledger.hold(lifecycle.failed(call, kept))
        return await self._review(call, asked, parsed, tool, site)

    async def _review(
        self, call: CallRecord, asked: Asked, parsed: Arguments, tool: AnyTool, site: NodeTask
    ) -> CallRecord:
        scope, warning = self._scope, asked.warning
        if call.keyed:
            await scope.saver.confirm_saved(site.config, call.tool)
            call, warning = await keys.take(call, scope, self.ledger, asks=True)
            if call.follows:
                return call
        warning = warning or await repeats.warning(call, asked.args, scope, site, self._admitted)
        try:
            request = await review(call, parsed, tool, scope, site, warning)
        except NoApprovers as error:
            return self.ledger.hold(lifecycle.failed(call, str(error)))
        if request and request.on_message == "keep":
            can_detach = asked.reply and scope.outlasts_run and not site.subgraph and _stands_alone(tool)
            call = call.but(on_message="keep" if can_detach else "hold")
        if request or call.effect != "read":
            await scope.saver.confirm_saved(site.config, call.tool)
            self._admitted.add(call.id)
        return (
            await self._ask(lifecycle.sent_for_approval(call), request, tool)
            if request
            else call.but(status="ready")
        )

    async def _readmit(self, call: CallRecord, tool: AnyTool | None, *, has_key: bool = True) -> CallRecord:
        """A call that waited through a deploy must not be used up by failing to fit its tool."""
        if call.status != "ready" or call.unknown or has_child(call):
            return call
        if call.keyed:
            if not await keys.still_fits(call, tool, self._scope.tenant):
                return self.ledger.hold(lifecycle.failed(call, keys.EDITED))
            call, _ = await keys.take(call, self._scope, self.ledger, asks=not has_key)
            if call.follows:
                return call
            call = call.but(status="ready")
        if request := await to_repair(call, tool, self._scope):
            return await self._ask(lifecycle.sent_for_approval(call), request, tool)
        return call

    async def _ask(self, call: CallRecord, request: Request, tool: AnyTool | None) -> CallRecord:
        self._reviews[call.id] = request
        return await self.ledger.save(
            call, request, tool.approval.seconds if tool and tool.approval else None
        )

    def _forget(self, call_id: str, task: asyncio.Task[Any]) -> None:
        del self._tasks[call_id]
        if not task.cancelled():
            task.exception()  # its node may be gone, and with it anyone to hear of an error


def _stands_alone(tool: AnyTool) -> bool:
    """Whether it can run outside a step: it has no child, no phase to check, and calls no tool or graph."""
    calls_others = any(isinstance(found, Tool | Pregel) and found is not tool for found in reached(tool.fn))
    return not (isinstance(tool, Delegation) or tool.requires or tool.moves_to or calls_others)


def _is_unsettled(stored: CallRecord, asked: Asked, request: Request | None) -> bool:
    """Whether a stored call has yet to be let through: it is to be tried again, or has only asked for its key."""
    if stored.status == "pending":
        return stored.keyed and (request is None or request.status != "pending")
    return asked.again and (
        stored.status in ("failed", "timeout") or (stored.effect, stored.status) == ("read", "succeeded")
    )


async def _all(work: Sequence[Coroutine[Any, Any, T]]) -> list[T]:
    """The results, once each has had its turn. An error counts for more than a pause."""
    if len(work) == 1:
        return [await work[0]]
    outcomes = await asyncio.gather(*work, return_exceptions=True)
    if errors := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
        raise min(errors, key=lambda error: isinstance(error, GraphInterrupt))
    return [outcome for outcome in outcomes if not isinstance(outcome, BaseException)]
