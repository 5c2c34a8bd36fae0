"""Runs one node of a gated graph: private input, checked output, and a subgraph that resumes."""

import asyncio
from collections.abc import Callable
from dataclasses import fields
from functools import partial, wraps
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.runtime import Runtime
from langgraph.types import Command

from threadkeep import telemetry
from threadkeep._compat.langgraph import (
    CONF,
    CONFIG_KEY_CALL,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_READ,
    CONFIG_KEY_READ_STATE,
    CONFIG_KEY_RUNTIME,
    rewind_counters,
)
from threadkeep._compat.nodes import (
    DEFAULT_BOUND,
    PregelNode,
    RunnableCallable,
    RunnableSeq,
    is_blocking,
    mapped_class,
    untraced,
    var_child_runnable_config,
)
from threadkeep.errors import UsageError
from threadkeep.invoke import invoke
from threadkeep.runs.streams import OWN_HANDLERS
from threadkeep.state import subgraphs
from threadkeep.state.errors import Violation
from threadkeep.state.nesting import WRITE_LOG, changes
from threadkeep.state.node import Node, as_mapping, threaded
from threadkeep.state.schema import Schema
from threadkeep.state.signals import SIGNALS, Signals
from threadkeep.state.values import normalize, private, same
from threadkeep.state.visit import VISIT, Visit


class Channels(dict[str, Any]):
    """A task's input when it is the channels' own values, rather than a `Send`'s argument."""


class Retried(Runtime[Any]):
    """The runtime of a later attempt. A subgraph inherits it as a first attempt, because it resumes."""

    def merge(self, other: Runtime[Any]) -> Runtime[Any]:
        return super().merge(other).patch_execution_info(node_attempt=1)


class Wrapper(Runnable[Any, Any]):
    """What LangGraph calls in place of a node and its writers.

    `calls` is what the node runs. `child` is its schema if that is a graph.
    """

    def __init__(
        self,
        name: str,
        stock: PregelNode,
        schema: Schema,
        writers: list[Any],
        calls: Any,
        child: Schema | None,
    ) -> None:
        self.name: str = name
        self._stock = stock
        self._cls = mapped_class(stock.mapper)
        self._schema = schema
        self._calls = (isinstance(calls, RunnableLambda) and threaded(calls)) or calls
        self._child = child
        self._own = isinstance(calls, Node)
        self._waits = not (self._own and calls.waits_itself)
        self._direct = self._own or calls is DEFAULT_BOUND
        run = self._nested if child else self._run if self._own else self._plain
        first = threaded(calls) if isinstance(calls, RunnableCallable) and is_blocking(calls) else None
        first = first or RunnableCallable(None, run, trace=False, recurse=False)
        steps = writers if calls is DEFAULT_BOUND else [first, *writers]
        self._steps = [untraced(step) for step in steps]
        self._sequence = RunnableSeq(*steps, trace_policy=stock.trace_policy) if steps[1:] else steps[0]

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        raise UsageError("An App runs its graphs asynchronously. Use ainvoke or astream on this one.")

    async def ainvoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        outer, signals = config[CONF].get(SIGNALS), Signals()
        visit = Visit(input, code=None if self._direct or self._child else config[CONF]["checkpoint_ns"])
        if above := config[CONF].get(VISIT):
            visit.can_pause, visit.is_under_code = above.can_pause, Visit.restarts_code(config)
        try:
            try:
                heard = self._is_heard(config)
                return await self._invoke(input, self._configured(config, signals, visit), heard=heard)
            except ParentCommand as hand_over:
                raise signals.settled(hand_over, self._schema) from None
        except GraphBubbleUp as signal:
            if outer:
                outer.on_chain_error(signal)
            raise
        except Exception as error:
            visit.ended_in(error)
            raise
        finally:
            visit.is_over = True

    def _is_heard(self, config: Any) -> bool:
        """Whether a callback must be told of the node's start and end. Telling costs more than most nodes do."""
        handlers = getattr(config.get("callbacks"), "handlers", ())
        if self._direct:
            return len(handlers) > int(config[CONF].get(OWN_HANDLERS, 0))
        return not all(handler.ignore_chain for handler in handlers)

    async def _invoke(self, input: Any, config: Any, *, heard: bool) -> Any:
        if self._waits and (landed := getattr(config[CONF].get(CONFIG_KEY_CHECKPOINTER), "landed", None)):
            await landed()
        with telemetry.node(self.name):
            input = self.given(input)
            if heard:
                return await self._sequence.ainvoke(input, config)
            config.pop("run_name", None)  # or whatever the node calls would take it for its own
            # As in LangGraph, a user's code has a task of its own, so its context variables end with it.
            steps = self._unheard(input, config)
            return await (steps if self._direct else asyncio.create_task(steps))

    async def _unheard(self, value: Any, config: Any) -> Any:
        token = var_child_runnable_config.set(config)
        try:
            for step in self._steps:
                value = await step.ainvoke(value, config)
            return value
        finally:
            var_child_runnable_config.reset(token)

    def given(self, input: Any) -> Any:
        """The input as the node gets it."""
        if self._calls is DEFAULT_BOUND:
            return input
        if type(input) is not Channels:
            return as_mapping(input) if self._own or self._child else self._schema.view(input, None)
        try:
            if not self._own and not self._child:
                state = self._schema.view(input, self._cls)
                return self._stock.mapper(state) if self._stock.mapper and not self._cls else state
            if self._own and self._schema.validated and (state := self._schema.validate(input)):
                return dict(state)
            if self._cls is self._schema.cls or self._own:
                return self._schema.defaults | input
            return dict(input)
        except Violation as violation:
            raise violation.by(self.name) from violation.__cause__

    def _configured(self, config: Any, signals: Signals, visit: Visit) -> Any:
        conf = config[CONF]
        runtime = conf[CONFIG_KEY_RUNTIME]
        patch: dict[str, Any] = {SIGNALS: signals, VISIT: visit}
        if runtime.execution_info.node_attempt > 1:
            # With the counters where they were, subgraphs and tasks would start again under new ids.
            rewind_counters(conf)
            runtime = Retried(**{field.name: getattr(runtime, field.name) for field in fields(runtime)})
            patch[CONFIG_KEY_RUNTIME] = runtime
        if runtime.previous is not None and not self._schema.builder:
            patch[CONFIG_KEY_RUNTIME] = runtime.override(previous=private(runtime.previous))
        if not self._direct and (call := conf.get(CONFIG_KEY_CALL)):
            patch[CONFIG_KEY_CALL] = lambda task, *args, **options: call(self._task(task), *args, **options)
        if read := conf.get(CONFIG_KEY_READ_STATE):
            patch[CONFIG_KEY_READ_STATE] = lambda: self.given(read())
        config = {**config, CONF: conf | patch}
        if not self._direct and not self._child:
            config["callbacks"] = signals.added_to(config.get("callbacks"))
        return config

    def _task(self, task: Any) -> Any:
        """A `@task` that returns what a restart would replay."""

        def normalized(result: Any) -> Any:
            try:
                return normalize(result, self._schema.serde)
            except Violation as violation:
                raise violation.by(getattr(task, "__name__", self.name)) from None

        @wraps(task)
        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return normalized(await invoke(partial(task, *args, **kwargs)))

        return awaited

    async def _plain(self, input: Any, config: RunnableConfig) -> Any:
        """A user's async code, which may call graphs of its own."""
        saver = config["configurable"].get(CONFIG_KEY_CHECKPOINTER)
        if saver is not None and hasattr(saver, "is_resumed"):
            config = await subgraphs.told_apart(config, again=saver.is_resumed(config))
        token = var_child_runnable_config.set(config)
        try:
            return await invoke(partial(self._calls.ainvoke, input, config))
        finally:
            var_child_runnable_config.reset(token)

    async def _run(self, input: Any, config: RunnableConfig) -> Any:
        return await self._calls.run(input, config)

    async def _nested(self, input: Any, config: RunnableConfig) -> Any:
        child, graph = self._child, self._calls
        if not (child and child.keyed and self._schema.keyed and isinstance(input, dict)):
            return await graph.ainvoke(input, config)
        taken = child.builder.schemas[child.builder.input_schema]
        given = {name: value for name, value in input.items() if name in taken and name not in child.managed}
        # What the child would have anyway is not worth storing.
        stored = {n: v for n, v in given.items() if child.resumes or not same(v, child.defaults.get(n, ...))}
        keys = [*graph.output_channels, *([WRITE_LOG] if WRITE_LOG in graph.channels else [])]
        output = await graph.ainvoke(stored, config, output_keys=keys) or {}
        read: Callable[..., Any] = config[CONF][CONFIG_KEY_READ]
        current = read([name for name in output if name in self._schema.fields])
        writes = changes(self._schema, child, current, given, output)
        return dict(writes) if len(dict(writes)) == len(writes) else Command(update=writes)
