"""Calls a run's graph, and passes on what it streams."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from threadkeep.calls.context import RunContext
from threadkeep.nodes.callbacks import Meter
from threadkeep.runs.streams import OWN_HANDLERS, Part, Wanted
from threadkeep.state.nesting import WRITE_LOG

_PLACE = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")


def values(graph: Any, scope: RunContext, input: Any, config: Any, options: Any) -> AsyncGenerator[Any, None]:
    """The graph's state after each step."""
    config = {**config, "callbacks": [Meter(scope.budget)]}
    config["configurable"][OWN_HANDLERS] = 1
    if scope.emit:
        return _emitting(graph, scope, input, config, options)
    states: AsyncGenerator[Any, None] = graph.astream(input, config, stream_mode="values", **options)
    return states


async def _emitting(
    graph: Any, scope: RunContext, input: Any, config: Any, options: Any
) -> AsyncGenerator[Any]:
    assert scope.emit
    wanted = Wanted.by(scope.options)
    # Text comes from `messages`, at any depth, whatever is wanted. A subgraph's life is told by its tasks.
    passed = wanted.modes | {"messages", "custom"} | ({"tasks"} if "lifecycle" in wanted.modes else set())
    modes = sorted(passed - {"events", "lifecycle"} | {"values"})
    options = options | {"stream_mode": modes, "subgraphs": True}
    config["configurable"][OWN_HANDLERS] += "messages" not in wanted.modes
    has_events = "events" in wanted.modes
    parts = (
        _with_events(graph, input, config, options) if has_events else graph.astream(input, config, **options)
    )
    async with aclosing(parts):
        async for namespace, mode, data in parts:
            if mode in passed and (mode != "values" or wanted.takes(mode, namespace)):
                scope.emit(Part(mode, namespace, _public(mode, namespace, data)))
            if mode == "values" and not namespace:
                yield data


async def _with_events(graph: Any, input: Any, config: Any, options: Any) -> AsyncGenerator[Any]:
    """The graph's parts, with LangChain's events as one more mode."""
    async with aclosing(graph.astream_events(input, config, version="v2", **options)) as events:
        async for event in events:
            if event["event"] == "on_chain_stream" and not event["parent_ids"]:
                yield event["data"]["chunk"]
            else:
                yield (), "events", event


def _public(mode: str, namespace: tuple[str, ...], data: Any) -> Any:
    """The part without the run's settings and workings, which LangGraph copies into a checkpoint's configs."""
    if mode == "debug":
        kind = "checkpoints" if data["type"] == "checkpoint" else "tasks"
        return data | {"payload": _public(kind, namespace, data["payload"])}
    if mode == "checkpoints":
        data = data | {key: _place(data[key]) for key in ("config", "parent_config") if data.get(key)}
    return _without_log(data, 3) if namespace and mode != "custom" else data


def _place(config: Any) -> Any:
    conf = config["configurable"]
    return {"configurable": {key: conf[key] for key in _PLACE if key in conf}}


def _without_log(data: Any, depth: int) -> Any:
    """A subgraph has a channel in which the gate notes its writes. No mode holds state any deeper."""
    if type(data) is not dict or not depth:
        return data
    return {key: _without_log(value, depth - 1) for key, value in data.items() if key != WRITE_LOG}
