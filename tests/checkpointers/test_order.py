"""The newest checkpoint is the head, whatever the clock says, and versions sort beside the stock ones."""

import time
from types import SimpleNamespace

import langgraph.checkpoint.base.id as ids
import pytest

from tests.checkpointers import graphs
from tests.checkpointers.savers import OURS, STOCK, opened, thread
from threadkeep.checkpointers import order

T = thread("t")


@pytest.fixture
def move_to_slow_host(monkeypatch):
    def move():
        monkeypatch.setattr(ids, "time", SimpleNamespace(time_ns=lambda: time.time_ns() - 3600 * 10**9))
        monkeypatch.setattr(ids, "_last_v6_timestamp", None)

    return move


@pytest.mark.parametrize("kind", OURS)
@pytest.mark.parametrize(("savers", "kept"), [(STOCK, False), (OURS, True)], ids=["stock", "ours"])
def test_turn_on_a_slow_clock_becomes_the_head(database, move_to_slow_host, kind, savers, kept):
    with opened(savers[kind], database) as saver:
        saver.setup()
        graph = saver.graph(graphs.counting)
        graph.invoke({"log": ["early"]}, T)
        move_to_slow_host()
        graph.invoke({"log": ["late"]}, T)
        assert ("late" in graph.get_state(T).values["log"]) is kept


FORKS = {
    "input": lambda graph, past: graph.invoke({"log": ["fork"]}, past),
    "edit": lambda graph, past: graph.update_state(past, {"log": ["fork"]}),
    "replay": lambda graph, past: graph.invoke(None, past),
}


@pytest.mark.parametrize("fork", FORKS)
@pytest.mark.parametrize("kind", OURS)
def test_fork_on_a_slow_clock_becomes_the_head(database, move_to_slow_host, kind, fork):
    with opened(OURS[kind], database) as saver:
        saver.setup()
        graph = saver.graph(graphs.counting)
        graph.invoke({"log": ["early"]}, T)
        before = [state.config for state in graph.get_state_history(T)]
        move_to_slow_host()
        FORKS[fork](graph, before[-2])
        head, *_ = after = [state.config for state in graph.get_state_history(T)]
        assert head not in before
        assert after[-len(before) :] == before


@pytest.mark.parametrize(
    "id", ["", "head", "zzzzzzzz-zzzz-6zzz-zzzz-zzzzzzzzzzzz", "f" * 12 + "4" + "f" * 19]
)
def test_id_that_holds_no_time_moves_nothing(id):
    before = ids._last_v6_timestamp
    order.follow(id)
    assert ids._last_v6_timestamp == before


@pytest.mark.parametrize("current", [None, 9, f"{99:032}.0.9999999999999999", f"{9:032}.9999999999"])
def test_versions_have_the_stock_counter_and_tell_forks_apart(current):
    one, other = order.next_version(current), order.next_version(current)
    stock = STOCK["sync"].get_next_version(None, current, None)
    assert one.partition(".")[0] == stock.partition(".")[0]
    assert one != other
