"""A webhook's signal reaches the wait that it names, within its sender's tenant."""

from typing import Any, TypedDict

import pytest
from langgraph.graph import START, StateGraph

from threadkeep.nodes import wait_for
from threadkeep.server import Principal

CALLERS = {
    "staff": Principal("ana", "admin"),
    "acme": Principal("bo", "admin", tenant="acme"),
    "confined": Principal("cy", "admin", confined=True),
    **{role: Principal("di", role) for role in ("viewer", "approver", "user")},
}
PATH = "/signals/order%2Fshipped"


class Order(TypedDict):
    news: Any


def listen(order):
    return {"news": wait_for("order/shipped", key=7)}


@pytest.fixture
def served(serve):
    graph = StateGraph(Order).add_node(listen).add_edge(START, "listen")
    return serve(graph, authenticate=lambda request: CALLERS[request.headers["x-caller"]])


@pytest.fixture
def send(served):
    client = served.client(role=None)

    def post(caller, body=None, **query):
        return client.post(PATH, params={"key": 7, **query}, headers={"x-caller": caller}, **body or {})

    return post


def waiting(served, tenant=None):
    return served.call(served.app.run("g", {"news": "none yet"}, tenant=tenant))


def heard(served, run):
    return served.call(served.app.wait(run.id, timeout=20)).output["news"]


@pytest.mark.parametrize("value", [None, "by air", {"value": 1, "key": [2.5]}])
def test_body_is_the_value(served, send, value):
    run = waiting(served)
    assert send("staff", {"json": value}).json() == {"delivered": True}
    assert heard(served, run) == value


def test_webhook_that_comes_early_and_twice_counts_once(served, send):
    for _ in range(2):
        assert send("staff", {"json": 1}, request_id="event-1").json() == {"delivered": False}
    assert heard(served, waiting(served)) == 1
    assert waiting(served).status == "awaiting_tool"


def test_caller_with_a_tenant_signals_only_in_it(served, send):
    runs = {tenant: waiting(served, tenant) for tenant in (None, "other", "acme")}
    assert send("acme", {"json": "wrong"}, tenant="other").status_code == 403
    assert send("acme", {"json": "acme"}).json() == {"delivered": True}
    send("staff", {"json": "other"}, tenant="other")
    send("staff", {"json": None})
    assert {tenant: heard(served, run) for tenant, run in runs.items()} == {tenant: tenant for tenant in runs}


def test_refused_signal_is_not_kept(served, send):
    for caller in ("viewer", "approver", "user", "confined"):
        assert send(caller).status_code == 403
    refused = [
        send("staff", kye=8),
        send("staff", key=""),
        send("staff", tenant=""),
        send("staff", {"data": {"a": "form"}}),
        send("staff", {"content": b'{"kg": '}),
    ]
    assert {response.status_code for response in refused} <= {400, 422}
    assert waiting(served).status == "awaiting_tool"
