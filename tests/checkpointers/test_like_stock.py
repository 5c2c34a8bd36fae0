"""The drop-in savers do what the stock savers do: each story runs on both, and all that it saw is compared."""

import enum
import uuid
from datetime import UTC, datetime

import psycopg
import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.conformance.capabilities import DetectedCapabilities
from langgraph.types import Command

from tests.checkpointers import graphs
from tests.checkpointers.savers import OURS, STOCK, opened, thread


@pytest.fixture(scope="module")
def url(new_database):
    with opened(STOCK["sync"], url := new_database()) as saver:
        saver.setup()
    return url


def time_travel(graph, config, run):
    yield run({"log": ["x"]}, config)
    yield run({"log": ["y"]}, config)
    past = graph.get_state_history(config)[-2].config
    yield run(None, past)
    yield run(None, graph.update_state(past, {"log": ["edited"]}))
    yield run({"log": ["z"]}, config)


def two_questions(graph, config, run):
    yield run({"log": ["x"]}, config)
    yield graph.get_state(config, subgraphs=True).tasks[0].state.values
    yield run(Command(resume="one"), config)
    yield run(Command(resume="two"), config)


def fan_out(graph, config, run):
    yield run({"value": [1, "ask", b"", 3]}, config)
    yield run(Command(resume=2), config)


def failure(graph, config, run):
    with pytest.raises(ValueError, match="once"):
        run({"log": []}, config)
    yield repr(graph.get_state(config).tasks[0].error)
    yield run(None, config)


def tasks(graph, config, run):
    for numbers in ([1, 2], [3]):
        yield run(numbers, config)
        yield run(Command(resume=100), config)


STORIES = {
    "time travel": (graphs.counting, time_travel),
    "delta channel": (graphs.delta, time_travel),
    "subgraph": (graphs.nested, two_questions),
    "send": (graphs.fanning, fan_out),
    "failure": (graphs.failing_once, failure),
    "functional": (graphs.functional, tasks),
}


def history(graph, config):
    """A thread's checkpoints, with places in the list for ids."""
    states = graph.get_state_history(config)
    places = {state.config["configurable"]["checkpoint_id"]: n for n, state in enumerate(states)}
    return [
        (
            state.values,
            state.next,
            {key: value for key, value in state.metadata.items() if key in ("source", "step", "tag")},
            state.parent_config and places.get(state.parent_config["configurable"]["checkpoint_id"]),
            [(t.name, t.result, repr(t.error), [i.value for i in t.interrupts]) for t in state.tasks],
        )
        for state in states
    ]


def play(saver, story, durability):
    build, steps = story
    graph, config = saver.graph(build), thread(str(uuid.uuid4())) | {"metadata": {"tag": "t"}}

    def run(input, config):
        output = graph.invoke(input, config, durability=durability)
        if isinstance(output, dict) and "__interrupt__" in output:
            output["__interrupt__"] = [asked.value for asked in output["__interrupt__"]]
        return output

    return list(steps(graph, config, run)), history(graph, config), config


@pytest.mark.parametrize("story", STORIES)
@pytest.mark.parametrize(
    ("kind", "link", "durability"),
    [
        ("sync", "connection", "sync"),
        ("sync", "pool", "async"),
        ("sync", "pipeline", "exit"),
        ("async", "connection", "exit"),
        ("async", "pool", "sync"),
        ("async", "pipeline", "async"),
    ],
)
def test_story_ends_as_on_stock_and_each_reads_the_others_thread(url, kind, link, durability, story):
    build = STORIES[story][0]
    with opened(STOCK[kind], url, link) as stock, opened(OURS[kind], url, link) as ours:
        wanted, wanted_history, theirs = play(stock, STORIES[story], durability)
        seen, seen_history, mine = play(ours, STORIES[story], durability)
        assert seen == wanted
        assert seen_history == wanted_history != []
        assert history(stock.graph(build), mine) == wanted_history
        assert history(ours.graph(build), theirs) == wanted_history


@pytest.mark.parametrize(("kind", "width"), [("async", 2000), ("sync", 200)])
@pytest.mark.slow
def test_wide_fan_out_is_all_on_disk(url, kind, width):
    config = thread(f"wide {kind}")
    with opened(OURS[kind], url) as ours, opened(STOCK[kind], url) as stock:
        ours.graph(graphs.fanning).invoke({"value": list(range(width))}, config)
        end, middle, start = stock.list(config)
    assert [send.arg for _, channel, send in start.pending_writes if channel == "__pregel_tasks"] == [
        *range(width)
    ]
    assert sorted(value for _, _, [value] in middle.pending_writes) == [*range(width)]
    assert end.checkpoint["channel_values"]["log"] == [*range(width)]


class Colour(enum.StrEnum):
    RED = "red"


def test_values_come_back_as_on_stock(url):
    texts = ["", "'\"\\ %s %(data)b é 🧵", Colour.RED, ["a\0b"], b"", b"\0\xff" * 100_000]
    others = [
        None,
        True,
        0,
        2**63 - 1,
        0.1,
        1.0,
        1e20,
        1e-9,
        (1, 2),
        {1},
        {},
        datetime(2026, 1, 2, tzinfo=UTC),
    ]
    seen = []
    for savers in (STOCK, OURS):
        with opened(savers["sync"], url) as saver:
            graph, config = saver.graph(graphs.counting), thread(f"'%s\\ é {len(seen)}")
            for value in texts + others:
                graph.update_state(config, {"value": value}, as_node="b")
            seen.append([repr(state.values) for state in graph.get_state_history(config)])
    assert seen[0] == seen[1]
    assert len(seen[1]) == len(texts + others)


@pytest.mark.parametrize("link", ["connection", "pool", "pipeline"])
@pytest.mark.parametrize("kind", OURS)
def test_write_is_committed_when_it_returns_and_a_refused_one_raises(url, kind, link):
    config = thread(f"through {kind} {link}")
    with opened(OURS[kind], url, link) as ours, opened(STOCK["sync"], url) as other:
        graph = ours.graph(graphs.counting)
        saved = graph.update_state(config, {"value": [1]}, as_node="b")
        ours.put_writes(saved, [("value", 2)], "task")
        assert other.get_tuple(config).pending_writes == [("task", "value", 2)]
        with pytest.raises(psycopg.DataError):
            graph.update_state(config, {"value": "a\0b", "log": [1]}, as_node="b")
        assert ours.get_tuple(config).config == saved


async def test_conformance_for_every_capability_of_the_stock_saver(url):
    @checkpointer_test(name="threadkeep")
    async def ours():
        async with OURS["async"].from_conn_string(url) as saver:
            yield saver

    async with STOCK["async"].from_conn_string(url) as stock:
        capabilities = DetectedCapabilities.from_instance(stock).detected
    results = (await validate(ours)).results
    assert capabilities
    for capability in capabilities:
        result = results[capability.value]
        assert result.failures == []
        assert result.tests_passed > 0
