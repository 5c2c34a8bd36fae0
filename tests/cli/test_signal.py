"""`threadkeep signal` ends the wait that it names, and no other."""

from typing import Any, TypedDict

import pytest
from langgraph.graph import START, StateGraph

from threadkeep import App
from threadkeep.nodes import wait_for


class Order(TypedDict):
    news: Any


def listen(order):
    return {"news": wait_for("shipped", key=7)}


@pytest.fixture
def app(database):
    with App({"g": StateGraph(Order).add_node(listen).add_edge(START, "listen")}, database) as app:
        yield app


@pytest.mark.parametrize(("typed", "value"), [([], None), (["by air"], "by air"), (['{"kg": 2}'], {"kg": 2})])
def test_value_reaches_the_run_that_waits(cli, app, typed, value):
    run = app.run("g", {"news": "none yet"})
    assert "Delivered" in cli("signal", "shipped", *typed, "--key", 7).out
    assert app.resume(run.thread_id).output == {"news": value}


def test_signal_stays_in_its_tenant_and_counts_once(cli, app):
    runs = [app.run("g", {"news": 0}, tenant="acme") for _ in range(2)]
    assert "kept for 7 days" in cli("signal", "shipped", 1, "--key", 7).out
    for _ in range(2):
        sent = cli("signal", "shipped", 2, "--key", 7, "--tenant", "acme", "--request-id", "r", "--json")
        assert sent.json == {"delivered": True}
    assert [app.resume(run.thread_id).state["news"] for run in runs] == [2, 0]
    assert app.run("g", {"news": 0}).output == {"news": 1}


def test_broken_json_sends_nothing(cli, app):
    run = app.run("g", {"news": 0})
    assert "not valid JSON" in cli("signal", "shipped", '{"kg": ', "--key", 7, code=1).err
    assert app.resume(run.thread_id).status == "awaiting_tool"
