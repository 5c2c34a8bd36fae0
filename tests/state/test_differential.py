"""Ordinary graphs on stock LangGraph and under an App: the same results, and the same parts in every stream mode.

Each difference that is let through here is listed in docs/how-to/from-langgraph.md.
"""

import json
import re
from contextlib import AsyncExitStack
from itertools import groupby

import pytest
from langchain_core.messages import convert_to_messages
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic_core import to_jsonable_python

from tests.state.ordinary import GRAPHS
from threadkeep import AsyncApp

MODES = ["values", "updates", "messages", "custom", "tasks", "checkpoints", "debug", "tools"]
SIDE_BY_SIDE = ("fan_out_and_join", "map_with_send")
CALLS_A_GRAPH = ("agent_as_a_subgraph", "agent_called_by_a_node")
ANSWER = "yes"
_IDS_AND_TIMES = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.+]+")


def plain(value):
    data = to_jsonable_python(value, fallback=lambda unknown: type(unknown).__name__)
    return json.loads(_IDS_AND_TIMES.sub("*", json.dumps(data)))


async def on_langgraph(name, modes, subgraphs):
    """The parts that the graph streams, through every question, and its last state."""
    build, input, settings = GRAPHS[name]
    graph = built.compile() if isinstance(built := build(), StateGraph) else built
    graph = graph.copy({"checkpointer": InMemorySaver(), "store": InMemoryStore()})
    config = {"configurable": {"thread_id": "t", **settings.get("configurable", {})}}
    config["recursion_limit"] = (graph.config or {}).get("recursion_limit", 100)
    options, parts = {"context": settings.get("context"), "durability": "sync"}, []
    while True:
        if modes == ["events"]:
            parts += [
                plain(((), "events", event)) async for event in graph.astream_events(input, config, **options)
            ]
        else:
            async for part in graph.astream(input, config, stream_mode=modes, subgraphs=subgraphs, **options):
                parts.append(plain(part if subgraphs else ((), *part)))
        if not (state := await graph.aget_state(config)).next:
            return parts, plain(state.values)
        input = Command(resume=ANSWER)


async def under_an_app(name, modes, subgraphs, database, *, worker=False):
    build, input, settings = GRAPHS[name]
    options, parts = {"thread_id": "t", "stream_mode": modes, "subgraphs": subgraphs, **settings}, []
    async with AsyncApp({"g": build()}, database) as app, AsyncExitStack() as stack:
        if worker:
            await stack.enter_async_context(app.worker())
            events = app.events((await app.submit("g", input, **options)).id)
        else:
            events = app.stream("g", input, **options)
        while True:
            async for event in events:
                if event.type == "part":
                    parts.append(plain((event.namespace, event.mode, event.data)))
            if event.status == "succeeded":
                return parts, plain(event.run.state or event.run.output)
            [request] = await app.approvals.pending()
            await app.approvals.answer(request.id, ANSWER, by="ana")
            if worker:
                events = app.events(event.run.id, after=event.cursor)
            else:
                events = app.stream_resume("t", context=settings.get("context"))


def comparable(parts, mode, name):
    found = [(namespace, data) for namespace, kind, data in parts if kind == mode]
    if mode == "messages":
        # Of a message that a subgraph hands up, only its node and task are told.
        whole = name in CALLS_A_GRAPH and not any(namespace for namespace, _ in found)
        kept = ("langgraph_node", "langgraph_checkpoint_ns")
        found = [(at, m, {key: about[key] for key in kept} if whole else about) for at, (m, about) in found]
    elif mode == "values" and name == "hand_over":
        found = [part for part in found if not part[0]]  # A subgraph's input that changes nothing is no step.
    elif mode == "events":
        found = [
            brief(event)
            for _, event in found
            if event["event"] != "on_chain_stream" or not event["parent_ids"]
        ]
    if mode not in ("values", "messages", "custom"):
        found = as_stored(found, changes_only=name == "agent_as_a_subgraph")
    return sorted(found, key=json.dumps) if name in SIDE_BY_SIDE else found


def brief(event):
    """An event, without the inputs that the gate has converted by then."""
    data = {key: value for key, value in event["data"].items() if key != "input"}
    return (
        event["event"],
        event["name"],
        event["metadata"].get("langgraph_node"),
        len(event["parent_ids"]),
        data,
    )


def as_stored(data, changes_only):
    """A write of messages is a list of whole messages, and a checkpoint has our metadata and no settings."""
    if isinstance(data, list | tuple):
        return [as_stored(item, changes_only) for item in data]
    if not isinstance(data, dict):
        return data
    data = {key: as_stored(value, changes_only) for key, value in data.items()}
    if "messages" in data:
        written = data["messages"] if isinstance(data["messages"], list) else [data["messages"]]
        messages = [m if isinstance(m, dict) else plain(convert_to_messages([tuple(m)])[0]) for m in written]
        data["messages"] = [m | {"id": "*"} for m in messages if not (changes_only and m["type"] == "human")]
    if "source" in data and "step" in data:
        data = {key: value for key, value in data.items() if key not in ("nodes", "run_id", "run_step")}
    return {key: value for key, value in data.items() if key != "tone"}


async def compare(name, database, modes, *, subgraphs, worker=False):
    expected, state = await on_langgraph(name, modes, subgraphs)
    parts, result = await under_an_app(name, modes, subgraphs, database, worker=worker)
    assert result == state
    assert expected
    for mode in modes:
        ours, theirs = comparable(parts, mode, name), comparable(expected, mode, name)
        if worker and mode == "values":
            ours, theirs = steps_in(ours), steps_in(theirs)
        if worker and (mode, name) == ("messages", "trimmed_chat"):
            assert ours.pop()[1]["content"] == "Trimmed."  # It was written as a tuple.
        assert ours == theirs, mode


def steps_in(values):
    """From a worker, the root's values are those of its stored steps."""
    states = [part for part in values if part[1] is not None and (part[0] or "__interrupt__" not in part[1])]
    return [
        [state for state, _ in groupby(part for part in states if bool(part[0]) is nested)]
        for nested in (False, True)
    ]


@pytest.mark.parametrize("name", GRAPHS)
async def test_every_mode_at_every_depth(name, database):
    await compare(name, database, MODES, subgraphs=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", GRAPHS)
async def test_every_mode_at_the_root(name, database):
    await compare(name, database, MODES, subgraphs=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", GRAPHS)
async def test_every_mode_from_a_worker(name, database):
    await compare(name, database, MODES, subgraphs=True, worker=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", GRAPHS)
async def test_langchains_events(name, database):
    await compare(name, database, ["events"], subgraphs=False)
