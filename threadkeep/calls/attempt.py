"""One attempt at a call: the tool's function, under its timeout, with its own place for questions and graphs."""

import asyncio
import copy
import dataclasses
import inspect
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt

from threadkeep._compat.langgraph import (
    CONFIG_KEY_CHECKPOINT_NS,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_SEND,
    NS_SEP,
    own_scratchpad,
)
from threadkeep._compat.nodes import var_child_runnable_config
from threadkeep.approvals.approvers import UserName
from threadkeep.calls import lifecycle
from threadkeep.calls.context import IN_CALL, NodeTask, RunContext
from threadkeep.calls.transaction import ToolTransaction, tool_transaction
from threadkeep.calls.unrecorded import Unrecorded
from threadkeep.invoke import invoke
from threadkeep.state import subgraphs
from threadkeep.state.visit import VISIT, Visit
from threadkeep.tables import call_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools import direct
from threadkeep.tools.call import Call
from threadkeep.tools.errors import OutcomeUnknown, Stopped, TimedOut, ToolError
from threadkeep.tools.lazy import to_the_end
from threadkeep.tools.outcomes import recordable
from threadkeep.tools.secrets import described
from threadkeep.tools.tool import Tool


class Overtaken(Exception):
    """Someone else has written the call's row since it was read."""


@dataclasses.dataclass(frozen=True)
class StandIn:
    """Takes the place of a run that has gone on without its call. `state` is the step's, if it is still stored."""

    user: str | None
    tenant: str | None
    context: Any
    state: dict[str, Any] | None

    def read_state(self) -> dict[str, Any]:
        if self.state is None:
            raise ToolError("The step that made this call is over, and its state is no longer stored.")
        return copy.deepcopy(self.state)


Caller = RunContext | StandIn


def call_for(
    record: CallRecord, caller: Caller, site: NodeTask | None, output: Any = None, connection: Any = None
) -> Call:
    """The call as a user's function sees it."""

    def read_state() -> dict[str, Any]:
        if isinstance(caller, StandIn):
            return caller.read_state()
        return caller.gate.values(dict(site.state)) if site else {}

    return Call(
        key=record.key,
        tool=record.tool,
        args=copy.deepcopy(record.args),
        output=copy.deepcopy(output),
        attempt=record.attempts,
        thread_id=record.thread_id,
        run_id=record.run_id,
        user=caller.user and UserName(caller.user),
        tenant=caller.tenant,
        context=caller.context,
        connection=connection,
        read_state=read_state,
    )


def namespace(call: CallRecord) -> str:
    """The part of a checkpoint namespace under which the graphs that a call runs are saved."""
    return IN_CALL + call.id


class Attempt:
    """`undone` is the output of the call that an undo takes back."""

    def __init__(
        self, call: CallRecord, tool: Tool[..., Any], caller: Caller, site: NodeTask | None, undone: Any
    ) -> None:
        self.call = call
        self.tool = tool
        self._caller = caller
        self._site = site
        self._undone = undone
        self.in_transaction: Call | None = None
        """What a "transaction" tool was given."""
        self._began = time.perf_counter()
        may_repeat = call.effect != "once" or tool.only_runs_a_graph
        self._visit = Visit(
            site and site.state, can_pause=bool(site and site.can_pause) and may_repeat, attempt=self
        )

        self._visit.is_under_code = not tool.only_runs_a_graph or bool(
            site and Visit.restarts_code(site.config)
        )

    async def run(self, abandoned: Callable[[Future[Any]], None] | None) -> CallRecord:
        """Return the call as it succeeded, or raise what the tool raised."""
        scope = self._caller
        async with AsyncExitStack() as stack:
            stack.callback(setattr, self._visit, "is_over", True)
            if self._site and self._site.task and isinstance(scope, RunContext):
                config = await self._own_config(scope, self._site)
                stack.callback(var_child_runnable_config.reset, var_child_runnable_config.set(config))
                stack.push(partial(self._note_questions, scope))
            else:
                stack.enter_context(direct.inside(Unrecorded(effects=bool(self.call.undoes))))
            if self.call.effect != "transaction" or isinstance(scope, StandIn):
                bound = self._bound(self._call(None))
                return self.succeeded(await self._timed(partial(invoke, bound, abandoned)))
            asynchronous = inspect.iscoroutinefunction(self.tool.fn)
            transaction = await stack.enter_async_context(
                tool_transaction(scope.batch, self.tool.timeout, asynchronous=asynchronous)
            )
            self.in_transaction = self._call(transaction.connection)
            bound = self._bound(self.in_transaction)
            done = self.succeeded(await self._timed(partial(transaction.run, bound)))
            return await _commit(done, transaction, scope)
        raise AssertionError("nothing on the stack swallows an exception")

    def put_on_record(self, hold: Callable[[CallRecord], CallRecord]) -> None:
        """Before this call acts through another. A node's read has no row until it ends, and must be found again."""
        if self.call.place and not self.call.version:
            self.call = hold(self.call.but(status="ready")).but(status="started")
        if self._site and (outer := self._site.config["configurable"].get(VISIT)) and outer.attempt:
            outer.attempt.put_on_record(hold)

    def succeeded(self, result: object) -> CallRecord:
        if inspect.iscoroutine(result):  # from a thread that outlasted its attempt, so nobody awaits it
            result.close()
            raise OutcomeUnknown("It returned work that was never run.")
        return lifecycle.succeeded(self._timed_call(), recordable(result))

    def failed(self, error: BaseException) -> CallRecord:
        return lifecycle.failed(
            self._timed_call(),
            described(error, self._caller.context),
            timed_out=isinstance(error, TimeoutError),
        )

    def _timed_call(self) -> CallRecord:
        return self.call.but(latency_ms=round((time.perf_counter() - self._began) * 1000, 3))

    def _call(self, connection: Any) -> Call:
        return call_for(self.call, self._caller, self._site, self._undone, connection)

    def _bound(self, call: Call) -> Callable[[], Any]:
        try:
            return to_the_end(partial(self.tool.fn, **self.tool.signature.bind(self.call.args, call)))
        except Exception as error:  # a user's validator can raise anything
            raise ToolError(f"Invalid arguments: {error}") from None

    async def _timed(self, work: Callable[[], Any]) -> Any:
        """What the tool returns. If it has caught the pause of a call that it made, it pauses all the same."""
        try:
            result = await self._within_timeout(work)
        except Exception:
            self._insist()
            raise
        self._insist()
        return result

    def _insist(self) -> None:
        for made in self._visit.notes.values():
            if made.pause:
                raise made.pause

    async def _within_timeout(self, work: Callable[[], Any]) -> Any:
        if self.tool.timeout is None:
            return await work()
        limit = asyncio.timeout(self.tool.timeout)
        try:
            async with limit:
                return await work()
        except Exception:
            if limit.expired():  # whatever the tool made of being cut off
                raise TimedOut(f"No answer within {self.tool.timeout:g} seconds.") from None
            raise

    async def _own_config(self, scope: RunContext, site: NodeTask) -> RunnableConfig:
        """Parallel calls share a task, whose `interrupt()`s and subgraphs are told apart only by their order."""
        call, shared = self.call, site.config["configurable"]
        own: dict[str, Any] = {
            CONFIG_KEY_CHECKPOINT_NS: f"{site.task}{NS_SEP}{namespace(call)}",
            VISIT: self._visit,
            CONFIG_KEY_SEND: lambda writes: None,
            CONFIG_KEY_SCRATCHPAD: own_scratchpad(shared, scope.questions.answers(call.id)),
        }
        if call.attempts > 1:
            own[CONFIG_KEY_RESUMING] = True  # it carries a sub-agent on, and never starts it again
        config: RunnableConfig = {**site.config, "configurable": shared | own}
        if not inspect.iscoroutinefunction(self.tool.fn):  # a blocking call cannot run our nodes
            return config
        unrecorded = call.effect in ("read", "transaction") and scope.saver.is_resumed(site.config)
        return await subgraphs.told_apart(config, again=call.attempts > 1 or unrecorded)

    def _note_questions(self, scope: RunContext, _: object, error: BaseException | None, __: object) -> None:
        questions = scope.questions
        if isinstance(error, GraphInterrupt):
            if self.call.effect != "once":
                questions.ask(self.call.id, len(questions.answers(self.call.id)), error.args[0])
        elif isinstance(error, Exception):
            questions.failed(self.call.id, error)
            self._visit.ended_in(error)


async def _commit(done: CallRecord, transaction: ToolTransaction, scope: RunContext) -> CallRecord:
    done, batch = done.but(version=done.version + 1), scope.batch
    result = await transaction.record({call_rows.SAVE: {done.id: call_rows.row(done, batch.db.codec)}})
    if result["stopping"]:
        batch.stopping = True
        raise Stopped("The run was asked to stop.")
    if not call_rows.was_saved(done, result):
        raise Overtaken
    await transaction.commit()
    return done
