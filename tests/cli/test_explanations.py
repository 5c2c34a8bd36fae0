"""The commands say why a thread waits, who spoke in it, and why a listing may be empty."""

from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from threadkeep import Approval, RetryLater, tool
from threadkeep.graphs import agent
from threadkeep.nodes import wait_for
from threadkeep.testing import FunctionModel, calls


class Batch(TypedDict):
    names: list[str]


def batch(work):
    def one(name):
        work(name)

    graph = StateGraph(Batch).add_node(one)
    return graph.add_conditional_edges(START, lambda state: [Send("one", name) for name in state["names"]])


def test_a_thread_that_waits_for_a_signal_names_it(cli):
    graph = batch(lambda name: wait_for("renewed", key=name, timeout=3600))
    ran = cli("run", "--input", '{"names": ["a.test"]}', "--thread", "t", app=graph)
    for result in (ran, cli("show", "t")):
        assert 'the signal "renewed" with the key "a.test", until 20' in result.out


def test_only_the_first_waits_of_a_batch_are_shown(cli, make_app):
    make_app({"g": batch(wait_for)}).run("g", {"names": list("abcdefghijkl")}, thread_id="t")
    shown = cli("show", "t").out
    assert "Waiting for (the first 10)" in shown and shown.count("the signal") == 10


@pytest.mark.slow
def test_a_thread_that_waits_for_a_retry_or_a_key_says_so(cli, make_app):
    @tool(key=lambda args: args["name"])
    def renew(name: str) -> str:
        raise RetryLater(3600)

    app = make_app({"g": batch(renew)})
    for thread in ("first", "second"):
        app.run("g", {"names": ["a.test"]}, thread_id=thread)
    [first] = app.calls.list("first")
    assert 'renew {"name": "a.test"}, to be tried at 20' in cli("show", "first").out
    assert f"behind call {first.id[:8]}, which has the same key" in cli("show", "second").out


@pytest.fixture
def desk(make_app):
    @tool(approval=Approval(on_message="keep"))
    def book(slot: str) -> str:
        return "booked"

    def reply(messages):
        return calls("book", slot="09:00") if messages[-1].text == "Book" else "Noted."

    app = make_app({"desk": agent(FunctionModel(reply), tools=[book])})
    app.run("desk", "Book", thread_id="t", tenant="north", user="kim")
    return app


def test_a_notice_is_not_shown_as_the_users_words(cli, desk):
    desk.run("desk", "Any news?", thread_id="t")
    desk.approvals.approve(desk.approvals.pending()[0].id, by="ana")
    desk.resume("t")
    shown = cli("show", "t").out
    assert "  notice  These earlier calls" in shown and shown.count("\n  user    ") == 3  # one names her


def test_an_earlier_call_has_a_line_of_its_own(cli, desk):
    desk.approvals.approve(desk.approvals.pending()[0].id, by="ana")
    desk.resume("t")
    desk.run("desk", "Book", thread_id="t")
    first = desk.calls.list("t")[0]
    assert (
        f'{first.id[:8]}, then succeeded (the same arguments): {{"slot": "09:00"}}\n' in cli("approvals").out
    )


@pytest.mark.parametrize("command", ["threads", "approvals"])
def test_an_empty_listing_for_a_user_points_to_the_tenant(cli, desk, command):
    assert "add --tenant" in cli(command, "--user", "kim").err
    assert "add --tenant" not in cli(command, "--user", "lee", "--tenant", "north").err
