"""Old and new code at work on one database."""

from contextlib import nullcontext

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from tests.support import until
from threadkeep import RunFailed
from threadkeep.state import AgentState, UnreadableThread, versioned

EVERYTHING = """
SELECT (SELECT array_agg(r::text) FROM threadkeep_runs r), (SELECT array_agg(t::text) FROM threadkeep_threads t),
    (SELECT count(*) FROM checkpoints)
"""


class Old(AgentState):
    euros: int = 0


@versioned(2, migrations={1: lambda values: {"cents": values.get("euros", 0) * 100}})
class New(AgentState):
    cents: int = 0


def shop(state, ran):
    def charge(_):
        interrupt("Charge?")
        ran.append(state.__name__)

    return StateGraph(state).add_node("charge", charge).add_edge(START, "charge")


def old_then_new(old, new, run, caplog, check):
    with old.worker():
        until(lambda: "left for another worker" in caplog.text)
        check()
        with new.worker():
            return new.wait(run.id)


@pytest.mark.slow
def test_old_worker_leaves_a_migrated_thread_as_it_is(make_app, sql, caplog):
    ran = []
    old, new = make_app(shop(Old, ran)), make_app(shop(New, ran))
    old.run("g", {"euros": 5}, thread_id="t")
    run = new.run("g", {}, thread_id="t")
    new.approvals.answer(new.approvals.pending()[0].id, "yes", by="ana")
    before = sql(EVERYTHING)

    def unchanged():
        assert sql(EVERYTHING) == before

    assert (old_then_new(old, new, run, caplog, unchanged).state["cents"], ran) == (500, ["New"])


@pytest.mark.slow
def test_old_worker_leaves_a_run_that_new_code_submitted(make_app, caplog):
    old, new = make_app(shop(Old, [])), make_app(shop(New, []))
    run = new.submit("g", {"cents": 7})

    def queued():
        assert new.runs.get(run.id).status == "queued"

    assert old_then_new(old, new, run, caplog, queued).state["cents"] == 7


@pytest.mark.slow
def test_old_worker_does_not_fail_a_run_whose_subgraph_is_newer(make_app, caplog):
    ran = []
    old, new = (
        make_app(
            StateGraph(AgentState).add_node("inner", shop(state, ran).compile()).add_edge(START, "inner")
        )
        for state in (Old, New)
    )
    run = new.run("g", "hi")
    new.approvals.answer(new.approvals.pending()[0].id, "yes", by="ana")
    done = old_then_new(old, new, run, caplog, lambda: None)
    assert (done.status, ran) == ("succeeded", ["New"])
    assert "failed" not in dict(done.moves)


@pytest.mark.parametrize("waits", [False, True])
def test_old_code_refuses_a_message_for_a_migrated_thread_and_leaves_no_trace(make_app, waits):
    old, new = make_app(shop(Old, [])), make_app(shop(New, []))
    run = new.run("g", {"cents": 7}, thread_id="t")
    if not waits:
        new.approvals.answer(new.approvals.pending()[0].id, "yes", by="ana")
        run = new.resume("t")
    before = new.runs.list(), new.approvals.list()
    with pytest.raises(UnreadableThread, match="version 2"):
        old.run("g", "hello", thread_id="t")
    assert ((new.runs.list(), new.approvals.list()), new.threads.get("t").run_id) == (before, run.id)
    assert [message.text for message in new.run("g", "again", thread_id="t").state["messages"]] == ["again"]


@pytest.mark.parametrize("begun", [False, True])
def test_old_code_that_resumes_leaves_the_run_for_the_new(make_app, begun):
    old, new = make_app(shop(Old, [])), make_app(shop(New, []))
    (new.run if begun else new.submit)("g", {"cents": 7}, thread_id="t")
    for request in new.approvals.pending():
        new.approvals.answer(request.id, "yes", by="ana")
    with pytest.raises(UnreadableThread, match="version 2"):
        old.resume("t")
    [run] = new.recover()
    assert (run.state["cents"], "failed" in dict(run.moves)) == (7, False)


def test_code_that_cannot_read_a_thread_can_cancel_its_run(make_app):
    make_app(shop(New, [])).run("g", {"cents": 7}, thread_id="t")
    assert make_app(shop(Old, [])).cancel("t").status == "cancelled"


class InEuros(AgentState):
    amount: int = 0
    payee: str = ""


@versioned(2, migrations={1: lambda values: values | {"amount": values.get("amount", 0) * 100}})
class InCents(InEuros):
    pass


@pytest.mark.parametrize("on_a_worker", [False, True])
def test_queued_input_is_not_given_a_new_meaning(make_app, on_a_worker):
    old, new = make_app(shop(InEuros, [])), make_app(shop(InCents, []))
    changed = old.submit("g", {"amount": 5}, thread_id="changed")
    same = old.submit("g", {"payee": "kim", "messages": ["Pay"]}, thread_id="same")
    with new.worker() if on_a_worker else nullcontext():
        if not on_a_worker:
            new.recover()
        with pytest.raises(RunFailed, match=r"'amount'.*state version 1"):
            new.wait(changed.id)
        assert new.wait(same.id).state["payee"] == "kim"
    assert new.run("g", {"amount": 500}, thread_id="changed").state["amount"] == 500
