"""Takes one run's graph through its steps, until it finishes, pauses or has used them up."""

import enum
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphDrained, GraphRecursionError

from threadkeep._compat.langgraph import CONFIG_KEY_CHECKPOINTER, INTERRUPT
from threadkeep.calls.context import RunContext
from threadkeep.calls.executor import EXECUTOR, Executor
from threadkeep.engine import breakpoints, streaming
from threadkeep.engine.program import Program
from threadkeep.engine.steps import StepTracker
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.run import KEY
from threadkeep.state.steps import SPARE_STEPS
from threadkeep.tables.checkpoint_rows import DROP_WRITES
from threadkeep.tables.request_rows import Request


class Halt(enum.Enum):
    FINISHED = enum.auto()
    PAUSED = enum.auto()
    OUT_OF_STEPS = enum.auto()
    DRAINED = enum.auto()


class Stepper:
    """Calls the graph. `values` is its latest state, once it has run."""

    def __init__(
        self,
        program: Program,
        scope: RunContext,
        executor: Executor,
        tracker: StepTracker,
        earlier: Sequence[Request],
        configurable: Mapping[str, Any],
    ) -> None:
        self.values: Any = None
        self.scope, self.tracker, self._program = scope, tracker, program
        self._pauses = {request.task: request.status for request in earlier if request.kind == "pause"}
        self._pauses_seen = sum(request.kind == "pause" for request in earlier)
        self._configurable = {
            **configurable,
            CONFIG_KEY_CHECKPOINTER: scope.saver,
            KEY: scope,
            EXECUTOR: executor,
        }

    @property
    def config(self) -> RunnableConfig:
        return {"configurable": dict(self._configurable)}

    @property
    def has_begun(self) -> bool:
        """Whether the run's input is in the thread's checkpoints."""
        head = self.scope.saver.head
        return head is not None and head.metadata.get("run_id") == self.scope.run_id

    async def load(self, head_id: str | None = None) -> None:
        await self.scope.saver.preload(self.config, head_id)
        head: Any = self.scope.saver.head
        self.tracker.progress.step = 1 + (head.metadata.get("run_step", 0) if self.has_begun else 0)

    async def advance(self, input: Any, *, stop_at: int | None = None) -> Halt:
        """Give the graph its input, or carry it on if it has had it."""
        scope, tracker, head = self.scope, self.tracker, self.scope.saver.head
        tracker.begin(tracker.limit if stop_at is None else stop_at)
        if not self.has_begun:
            input = scope.gate.begin(input, head.checkpoint["channel_values"] if head else {})
        elif "pending" in self._pauses.values() or await self._at_breakpoint():
            return Halt.PAUSED
        else:
            input = None
            if tracker.steps >= tracker.stop_at or scope.budget.after_step():
                tracker.drain()
        try:
            await self._stream(input)
        except GraphDrained:
            overran = tracker.subgraph_overran or tracker.steps >= tracker.stop_at
            return Halt.OUT_OF_STEPS if overran else Halt.DRAINED
        except GraphRecursionError:
            return Halt.OUT_OF_STEPS
        return await self._why_it_returned()

    async def _stream(self, input: Any) -> None:
        # Our own count decides for the root graph. This bounds each call of a subgraph.
        config: RunnableConfig = {**self.config, "recursion_limit": self.tracker.stop_at + SPARE_STEPS}
        options = {"context": self.scope.context, "durability": "sync", "control": self.tracker.control}
        async with aclosing(
            streaming.values(self._program.graph, self.scope, input, config, options)
        ) as states:
            async for values in states:
                if not (isinstance(values, dict) and INTERRUPT in values):
                    self.values = values

    async def _why_it_returned(self) -> Halt:
        has_next, interrupted = self.tracker.has_next, self.tracker.interrupted
        if has_next is None and not interrupted:
            has_next = bool((await self._program.graph.aget_state(self.config)).next)
        if not (has_next or interrupted):
            return Halt.FINISHED
        if not await self._at_breakpoint() and not interrupted:
            # A breakpoint in a graph that is called from inside a function, where we cannot look.
            task = head.checkpoint["id"] if (head := self.scope.saver.head) else ""
            why = "Paused at a breakpoint in a subgraph."
            self.scope.questions.open("pause", task, self._pauses_seen, description=why)
        return Halt.PAUSED

    async def drop_unfit_writes(self) -> bool:
        """After an error: drop the open step's writes if a channel that the gate does not guard rejects them.

        Kept, they would fail every later run and read. Returns whether they were dropped.
        """
        if head := self.scope.saver.head:
            try:
                await self._program.graph.aget_state(self.config)
            except ThreadkeepError:
                return False
            except Exception:
                self.scope.batch.add(DROP_WRITES, "", {"ns": "", "id": head.checkpoint["id"]})
                return True
        return False

    async def _at_breakpoint(self) -> bool:
        """Whether a breakpoint that nobody has approved is in the way. If so, it is put in the inbox."""
        if not self._program.has_breakpoints:
            return False
        found = await breakpoints.standing_at(self._program.graph, self.config)
        await self.load()
        unapproved = {task: text for task, text in found.items() if self._pauses.get(task) != "approved"}
        for task, text in unapproved.items():
            self.scope.questions.open("pause", task, 0, description=text)
        return bool(unapproved)
