"""A process's caches stay within their budget of bytes, and a step measures only what it added."""

import gc
import os
import sys
import threading
import tracemalloc
from dataclasses import dataclass

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from tests.support import replies
from threadkeep import lru, sizes, tool
from threadkeep.graphs import agent
from threadkeep.lru import LRUCache
from threadkeep.models import window
from threadkeep.testing import calls

MB = 1 << 20


@pytest.fixture
def budget(monkeypatch):
    monkeypatch.setenv(lru.ENVIRONMENT, "1")
    monkeypatch.setattr(lru, "BUDGET", fresh := type(lru.BUDGET)())
    return fresh


def allocated(make):
    """What `make()` returns, and the bytes that are still allocated after it."""
    tracemalloc.start()
    try:
        made = make()
        gc.collect()
        return made, tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@dataclass(slots=True)
class Page:
    text: str


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda n: HumanMessage(f"Hello {n}", id=str(n)),
        lambda n: AIMessage("", tool_calls=[{"name": "pay", "args": {"n": n}, "id": str(n)}]),
        lambda n: ToolMessage("ok", tool_call_id="1", artifact=Page(os.urandom(9000).hex())),
        lambda n: {os.urandom(2000).hex(): None},
        lambda n: numpy.frombuffer(os.urandom(9000), dtype="u1"),
    ],
)
def test_estimate_is_near_what_python_allocated(make):
    make(0)
    values, real = allocated(lambda: [make(n) for n in range(200)])
    assert 0.8 < sizes.measure(values).bytes / real < 1.6


def test_replaced_item_is_noticed_in_time():
    items = [str(n) for n in range(80)]
    known = sizes.measure(items)
    items = ["x" * MB, *items[1:]]
    for _ in range(41):
        known = sizes.measure(items, known)
    assert known.bytes > MB


@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from("abcdef"), st.integers(-1, 12))))
def test_caches_share_one_budget_and_keep_the_newest(budget, moves):
    caches = [LRUCache(4), LRUCache(4)]
    for which, key, tenths in moves:
        if tenths < 0:
            caches[which].pop(key)
            continue
        text = "x" * (tenths * MB // 10)
        assert caches[which].put(key, [text], {"text": text}) is caches[which].get(key)
        kept = [(k, found[0]) for cache in caches for k in "abcdef" if (found := cache.get(k))]
        assert sum(len(text) for _, text in kept) <= MB or {k for k, _ in kept} == {key}
    for cache in caches:
        cache.clear()
    assert (budget.total, len(budget.sizes)) == (0, 0)


def test_threads_can_share_a_cache(budget):
    cache, interval = LRUCache(8), sys.getswitchinterval()

    def fill():
        for n in range(2000):
            cache.put(str(n % 11), n, {"text": "x" * 150_000})

    sys.setswitchinterval(1e-5)
    try:
        threads = [threading.Thread(target=fill) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    finally:
        sys.setswitchinterval(interval)
    assert 0 < budget.total == sum(budget.sizes.values()) <= MB


def test_bad_budget_is_named(monkeypatch):
    monkeypatch.setenv(lru.ENVIRONMENT, "1GB")
    with pytest.raises(Exception, match="THREADKEEP_CACHE_MB is a whole number"):
        type(lru.BUDGET)()


@tool(effect="read")
def fetch(size: int) -> str:
    """Fetch a document."""
    return os.urandom(size // 2).hex()


@pytest.mark.slow
def test_finished_threads_stay_within_the_budget(budget, make_app):
    app = make_app(agent(replies(calls("fetch", size=400_000)), tools=[fetch]))
    app.run("g", "go")
    _, kept = allocated(lambda: [app.run("g", "go").id for _ in range(12)])
    assert kept < 2.5 * MB  # of 4.8


@pytest.mark.slow
def test_process_that_only_reads_histories_stays_within_the_budget(budget, make_app):
    graph = agent(replies(calls("fetch", size=400_000)), tools=[fetch])
    with make_app(graph) as writer:
        first, *threads = [writer.run("g", "go").thread_id for _ in range(13)]
    reader = make_app(graph)
    reader.threads.state(first, 3, json=True)
    counts, kept = allocated(
        lambda: {len(reader.threads.state(id, 3, json=True)["messages"]) for id in threads}
    )
    assert min(counts) >= 3 and kept < 2.5 * MB


def watch_sizes(monkeypatch):
    """The values that are measured from now on."""
    measured, size_of = [], sizes.size_of
    monkeypatch.setattr(sizes, "size_of", lambda values: (measured.extend(values), size_of(values))[1])
    return measured


def test_turn_of_a_long_thread_measures_only_what_it_adds(budget, make_app, monkeypatch):
    app = make_app(agent(replies(calls("fetch", size=10)), tools=[fetch], summarize=False))
    app.run("g", {"messages": [HumanMessage(str(n)) for n in range(2000)]}, thread_id="t")
    measured = watch_sizes(monkeypatch)
    app.run("g", "again", thread_id="t")
    assert budget.total > MB
    assert 4 <= len(measured) < 60


@pytest.mark.slow
def test_first_turn_in_a_process_measures_each_message_once(budget, make_app, monkeypatch):
    def make():
        return make_app(agent(replies(calls("fetch", size=10)), tools=[fetch], summarize=False))

    make().run("g", {"messages": [HumanMessage(str(n)) for n in range(2000)]}, thread_id="t")
    measured = watch_sizes(monkeypatch)
    make().run("g", "again", thread_id="t")
    assert 2000 < len(measured) < 2100


def test_run_under_way_keeps_its_view_when_others_fill_the_cache(budget, make_app, monkeypatch):
    others = LRUCache()

    @tool(effect="read")
    def crowd() -> None:
        """Fill the cache."""
        others.put("other", None, {"text": "x" * 2 * MB})

    read, extended = [], window.Window.extended
    monkeypatch.setattr(
        window.Window, "extended", lambda w, new, *a: (read.extend(new), extended(w, new, *a))[1]
    )
    make_app(agent(replies(*[calls("crowd") for _ in range(4)]), tools=[crowd])).run("g", "go")
    assert len(read) == 9
