"""Calls a run's graph, and passes on what it streams."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any

from langchain_core.messages import BaseMessage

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
    # LangGraph gives each message once, at the depth where it is made. Whoever hears only the root must get it there.
    below: dict[str, str] | None = {} if "messages" in wanted.modes and not wanted.subgraphs else None
    has_events = "events" in wanted.modes
    needed = {"values", "updates"} if has_events or below is not None else {"values"}
    options = options | {"stream_mode": sorted(passed - {"events", "lifecycle"} | needed), "subgraphs": True}
    config["configurable"][OWN_HANDLERS] += "messages" not in wanted.modes
    parts = (
        _with_events(graph, input, config, options) if has_events else graph.astream(input, config, **options)
    )
    async with aclosing(parts):
        async for namespace, mode, data in parts:
            for part in () if below is None else _handed_up(Part(mode, namespace, data), below):
                scope.emit(part)
            if mode in passed and (mode != "values" or wanted.takes(mode, namespace)):
                scope.emit(Part(mode, namespace, _public(mode, namespace, data)))
            if mode == "values" and not namespace:
                yield data


def _handed_up(part: Part, below: dict[str, str]) -> Iterator[Part]:
    """The messages in a root node's update that only a subgraph has streamed. `below` has the task of each, by id."""
    if part.mode == "messages" and part.namespace:
        below[part.data[0].id] = part.namespace[0]
    elif part.mode == "updates" and not part.namespace:
        for node, update in part.data.items():
            for message in _messages_in(update, 3):
                if task := below.pop(message.id or "", None):
                    yield Part(
                        "messages", (), (message, {"langgraph_node": node, "langgraph_checkpoint_ns": task})
                    )


def _messages_in(value: Any, depth: int) -> Iterator[BaseMessage]:
    if isinstance(value, BaseMessage):
        yield value
    elif depth and isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _messages_in(item, depth - 1)


async def _with_events(graph: Any, input: Any, config: Any, options: Any) -> AsyncGenerator[Any]:
    """The graph's parts, with LangChain's events as one more mode."""
    async with aclosing(graph.astream_events(input, config, version="v2", **options)) as events:
        async for event in events:
            if event["parent_ids"] or event["event"] != "on_chain_stream":
                yield (), "events", event
                continue
            namespace, mode, data = part = event["data"]["chunk"]
            if (namespace, mode) == ((), "updates"):  # what the graph streams when no mode is named
                yield (), "events", event | {"data": {"chunk": data}}
            yield part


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
