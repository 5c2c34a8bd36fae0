"""Old and new code at work on one database."""

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from tests.support import until
from threadkeep import RunFailed
from threadkeep.state import AgentState, versioned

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


def test_old_worker_leaves_a_run_that_new_code_submitted(make_app, caplog):
    old, new = make_app(shop(Old, [])), make_app(shop(New, []))
    run = new.submit("g", {"cents": 7})

    def queued():
        assert new.runs.get(run.id).status == "queued"

    assert old_then_new(old, new, run, caplog, queued).state["cents"] == 7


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


def test_message_that_old_code_took_inline_is_kept_for_the_new(make_app):
    old, new = (
        make_app(StateGraph(s).add_node("a", lambda _: None).add_edge(START, "a")) for s in (Old, New)
    )
    before = new.run("g", {"cents": 7}, thread_id="t").state
    with pytest.raises(RunFailed, match="version 2"):
        old.run("g", "hello", thread_id="t")
    assert new.threads.state("t") == before
    assert new.resume("t").state["messages"][-1].text == "hello"
