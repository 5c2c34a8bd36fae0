"""One attempt at a call: the tool's function, under its timeout, with its own place for questions."""

import asyncio
import copy
import dataclasses
import inspect
import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt

from threadkeep.state._langgraph import (
    CONFIG_KEY_CHECKPOINT_NS,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_SEND,
    NS_SEP,
)
from threadkeep.tools import registry
from threadkeep.tools.call import Call
from threadkeep.tools.errors import Stopped, ToolError
from threadkeep.tools.invoke import invoke
from threadkeep.tools.outcomes import describe, recordable
from threadkeep.tools.registry import CallRecord
from threadkeep.tools.scope import Scope, Site
from threadkeep.tools.tool import Tool
from threadkeep.tools.transaction import ToolTransaction


class Overtaken(Exception):
    """Someone else has written the call's row since it was read."""


def call_for(
    record: CallRecord, scope: Scope, site: Site | None, output: Any = None, connection: Any = None
) -> Call:
    """The call as a user's function sees it."""
    return Call(
        key=record.key,
        tool=record.tool,
        args=copy.deepcopy(record.args),
        output=copy.deepcopy(output),
        attempt=record.attempts,
        thread_id=record.thread_id,
        run_id=record.run_id,
        user=scope.user,
        context=scope.context,
        connection=connection,
        read_state=lambda: scope.gate.values(dict(site.state)) if site else {},
    )


class Attempt:
    """`undone` is the output of the call that an undo takes back."""

    def __init__(
        self, call: CallRecord, tool: Tool[..., Any], scope: Scope, site: Site | None, undone: Any
    ) -> None:
        self.call = call
        self._tool = tool
        self._scope = scope
        self._site = site
        self._undone = undone
        self._began = time.perf_counter()

    async def run(self, abandoned: Callable[[Future[Any]], None]) -> CallRecord:
        """Return the call as it succeeded, or raise what the tool raised."""
        async with asyncio.timeout(self._tool.timeout):
            with self._own_questions():
                if self.call.effect == "transaction":
                    return await self._in_transaction()
                return self.succeeded(await invoke(self._bound(), abandoned))

    def succeeded(self, result: object) -> CallRecord:
        return self._ended(status="succeeded", output=recordable(result), error=None, unknown=False)

    def failed(self, error: BaseException) -> CallRecord:
        if isinstance(error, TimeoutError) and not error.args and self._tool.timeout is not None:
            return self._ended(status="timeout", error=f"No answer within {self._tool.timeout:g} seconds.")
        return self._ended(
            status="timeout" if isinstance(error, TimeoutError) else "failed", error=describe(error)
        )

    def _ended(self, **changes: Any) -> CallRecord:
        return self.call.but(
            latency_ms=round((time.perf_counter() - self._began) * 1000, 3), process=None, **changes
        )

    def _bound(self, connection: Any = None) -> Callable[[], Any]:
        call = call_for(self.call, self._scope, self._site, self._undone, connection)
        try:
            return partial(self._tool.fn, **self._tool.signature.bind(self.call.args, call))
        except ValueError as error:
            raise ToolError(f"Invalid arguments: {error}") from None

    async def _in_transaction(self) -> CallRecord:
        journal = self._scope.journal
        transaction = ToolTransaction(journal, asynchronous=inspect.iscoroutinefunction(self._tool.fn))
        try:
            await transaction.begin(self._tool.timeout)
            done = self.succeeded(await transaction.run(self._bound(transaction.connection)))
            done = done.but(version=done.version + 1)
            result = await transaction.record(
                {registry.SAVE: {done.id: registry.row(done, journal.db.codec)}}
            )
            if result["stopping"]:
                journal.stopping = True
                raise Stopped("The run was asked to stop.")
            if not registry.was_saved(done, result):
                raise Overtaken
            await transaction.commit()
            return done
        finally:
            await transaction.close()

    @contextmanager
    def _own_questions(self) -> Iterator[None]:
        """Parallel calls share a task, whose `interrupt()`s are told apart only by their order."""
        if self._site is None:
            yield
            return
        questions, shared = self._scope.questions, self._site.config["configurable"]
        answers = questions.answers(self.call.id)
        own = {
            CONFIG_KEY_CHECKPOINT_NS: f"{self._site.task}{NS_SEP}call:{self.call.id}",
            CONFIG_KEY_SEND: lambda writes: None,
            CONFIG_KEY_SCRATCHPAD: dataclasses.replace(
                shared[CONFIG_KEY_SCRATCHPAD],
                resume=answers,
                interrupt_counter=itertools.count().__next__,
                subgraph_counter=itertools.count().__next__,
            ),
        }
        token = var_child_runnable_config.set({**self._site.config, "configurable": shared | own})
        try:
            yield
        except GraphInterrupt as interrupt:
            if self.call.effect != "once":
                questions.ask(self.call.id, len(answers), interrupt.args[0])
            raise
        except Exception as error:
            questions.failed(self.call.id, error)
            raise
        finally:
            var_child_runnable_config.reset(token)
