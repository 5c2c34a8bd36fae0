"""Edits and forks."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt

from tests.history.shop import Log, Shop, edit, parallel, shop
from tests.support import results
from threadkeep import AlreadyDecided, NotFound, RunFailed, ThreadBusy
from threadkeep.history.results import Conflict, EditRefused
from threadkeep.state import StateRefused
from threadkeep.testing import calls, together

LARGE = calls("pay", cents=5000)


def with_cents(reply, *amounts):
    changed = [
        call | {"args": {"cents": cents}} for call, cents in zip(reply.tool_calls, amounts, strict=True)
    ]
    return AIMessage("", id=reply.id, tool_calls=changed)


def approve_all(app, thread_id):
    for request in app.approvals.pending(thread_id):
        app.approvals.approve(request.id, by="bo")
    return app.resume(thread_id)


def test_an_edit_lasts_and_the_stock_saver_reads_it(make_app, database):
    app = make_app(graph := shop([]))
    app.run("g", "hi", thread_id="t")
    edit(app, "t", {"note": "vip", "messages": ["psst"]})
    state = app.run("g", "again", thread_id="t").state
    assert (state["note"], [m.text for m in state["messages"][4:6]]) == ("vip", ["psst", "again"])
    with PostgresSaver.from_conn_string(database) as saver:
        stock = graph.compile(saver).get_state({"configurable": {"thread_id": "t"}})
    assert stock.values["messages"] == state["messages"]


@pytest.mark.parametrize(
    ("values", "path"),
    [
        ({"nope": 1}, "nope"),
        ({"note": 5}, "note"),
        ({"phase": "open"}, "phase"),
        ({"step": 0}, "step"),
        ({"memories": ["made-up"]}, "memories"),
    ],
)
def test_edits_and_forks_pass_the_gate(make_app, values, path):
    app = make_app(shop([]))
    app.run("g", "hi", thread_id="t")
    head = edit(app, "t", {"phase": "closed"})
    for attempt in (lambda: edit(app, "t", values), lambda: app.threads.fork("t", None, values, by="ana")):
        with pytest.raises(StateRefused) as refused:
            attempt()
        assert (refused.value.node, refused.value.path) == ("ana", path)
    assert (app.threads.snapshot("t")["checkpoint_id"], len(app.threads.list())) == (head, 1)


def test_of_edits_at_once_one_lands_and_the_others_conflict(make_app):
    app = make_app(shop([]))
    seen = app.run("g", "hi", thread_id="t").checkpoint_id

    def attempt(name):
        try:
            return app.threads.edit("t", {"note": name}, by=name, expected=seen) and name
        except Conflict:
            return None

    with ThreadPoolExecutor(4) as pool:
        [winner] = filter(None, pool.map(attempt, "abcd"))
    assert app.threads.state("t")["note"] == winner
    assert attempt("late") is None


def test_a_running_thread_is_not_edited(make_app):
    inside, go = threading.Event(), threading.Event()
    app = make_app(
        StateGraph(Log)
        .add_node("slow", lambda _: inside.set() or (go.wait(20) and None))
        .add_edge(START, "slow")
    )
    with ThreadPoolExecutor() as pool:
        running = pool.submit(app.run, "g", {"amount": 1}, thread_id="t")
        inside.wait(20)
        with pytest.raises(ThreadBusy):
            edit(app, "t", {"amount": 2})
        assert [thread.id for thread in app.threads.list(status="running")] == ["t"]
        go.set()
        assert running.result().state["amount"] == 1


def test_an_edit_mends_a_failed_run(make_app):
    app = make_app(
        StateGraph(Log).add_node("split", lambda s: {"log": [6 // s["amount"]]}).add_edge(START, "split")
    )
    with pytest.raises(RunFailed):
        app.run("g", {"amount": 0}, thread_id="t")
    edit(app, "t", {"amount": 2})
    assert app.resume("t").state["log"] == [3]


def test_an_edit_beside_a_waiting_approval_keeps_it(make_app):
    app = make_app(shop(paid := [], together(calls("pay", cents=5), LARGE)))
    app.run("g", "hi", thread_id="t")
    [request] = app.approvals.pending()
    edit(app, "t", {"note": "checked"})
    assert (app.resume("t").status, app.approvals.pending(), paid) == ("awaiting_human", [request], [])
    assert (results(approve_all(app, "t")), sorted(paid)) == (["paid 5", "paid 5000"], [5, 5000])


@pytest.mark.parametrize("approved", [False, True])
def test_an_edit_of_the_arguments_needs_a_new_approval(make_app, approved):
    app = make_app(shop(paid := [], LARGE))
    reply = app.run("g", "hi", thread_id="t").state["messages"][-1]
    [request] = app.approvals.pending()
    if approved:
        app.approvals.approve(request.id, by="bo")
    edit(app, "t", {"messages": [with_cents(reply, 9000)]})
    with pytest.raises(AlreadyDecided):
        app.approvals.approve(request.id, by="cy")
    assert (app.resume("t").status, paid) == ("awaiting_human", [])
    assert [(c.args["cents"], c.status) for c in app.calls.list()] == [(5000, "withdrawn"), (9000, "pending")]
    edit(app, "t", {"messages": [reply]})  # going back does not revive the first approval
    assert (results(app.resume("t")), paid) == (
        ["Not run. The state was edited by ana before it started."],
        [],
    )


def test_an_edit_that_answers_a_call_withdraws_it_on_record(make_app):
    app = make_app(shop(paid := [], LARGE))
    reply = app.run("g", "hi", thread_id="t").state["messages"][-1]
    edit(app, "t", {"messages": [ToolMessage("paid by hand", tool_call_id=reply.tool_calls[0]["id"])]})
    assert [(r.status, r.decided_by) for r in app.approvals.list()] == [("withdrawn", "ana")]
    assert (results(app.resume("t")), paid) == (["paid by hand"], [])


def test_an_edit_of_the_phase_withdraws_a_call_that_depends_on_it(make_app):
    app = make_app(shop(paid := [], LARGE, requires=["open"]))
    app.run("g", "hi", thread_id="t")
    edit(app, "t", {"phase": "closed"})
    assert (app.approvals.pending(), app.resume("t").status, paid) == ([], "succeeded", [])


def test_an_edit_cannot_hide_an_effect_from_the_model(make_app):
    app = make_app(shop([], together(calls("pay", cents=2000), LARGE)))
    reply = app.run("g", "hi", thread_id="t").state["messages"][-1]
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    app.resume("t")
    with pytest.raises(EditRefused, match="before the model has seen"):
        edit(app, "t", {"messages": [with_cents(reply, 6, 5000)]})
    assert len(app.approvals.pending()) == 1


def test_an_edit_keeps_finished_tasks_and_asks_its_question_again(make_app):
    app = make_app(parallel(ran := []))
    app.run("g", {"amount": 1}, thread_id="t")
    app.approvals.answer(app.approvals.pending()[0].id, "yes", by="bo")
    edit(app, "t", {"amount": 2})
    app.resume("t")
    edit(app, "t", {"amount": 3})
    fork = app.threads.fork("t")
    for id in ("t", fork.id):
        app.resume(id)
        app.approvals.answer(app.approvals.pending(id)[0].id, "no", by="bo")
        assert app.resume(id).state["log"] == ["no to 3", "quick"]
    assert [(r.question, r.status) for r in app.approvals.list("t")] == [
        (1, "answered"),
        (2, "withdrawn"),
        (3, "answered"),
    ]
    assert ran == ["quick"]


@pytest.mark.slow
def test_messages_of_a_finished_sent_task_land_once_after_an_edit(make_app):
    def work(n):
        return {"messages": [AIMessage(interrupt("?") if n else "quick")]}

    graph = (
        StateGraph(Shop)
        .add_node(work)
        .add_conditional_edges(START, lambda _: [Send("work", 0), Send("work", 1)])
    )
    app = make_app(graph)
    app.run("g", "hi", thread_id="t")
    assert [each["status"] for each in app.threads.snapshot("t")["tasks"]] == ["finished", "waiting"]
    edit(app, "t", {"messages": ["edit"]})
    assert [m.text for m in make_app().threads.state("t")["messages"]] == ["hi", "edit"]
    app.resume("t")
    app.approvals.answer(app.approvals.pending()[0].id, "slow", by="bo")
    app.resume("t")
    assert [m.text for m in make_app(graph).threads.state("t")["messages"]] == ["hi", "edit", "quick", "slow"]


@pytest.mark.parametrize("breakpoint", [{"interrupt_before": ["b"]}, {"interrupt_after": ["a"]}])
def test_a_pause_outlasts_an_edit(make_app, breakpoint):
    graph = StateGraph(Log).add_sequence([("a", lambda _: None), ("b", lambda s: {"log": [s["amount"]]})])
    app = make_app(graph.add_edge(START, "a").compile(**breakpoint))
    app.run("g", {"amount": 1}, thread_id="t")
    edit(app, "t", {"amount": 2})
    assert app.resume("t").status == "awaiting_human"
    assert approve_all(app, "t").state["log"] == [2]


def nested(paid, *script):
    return StateGraph(Shop).add_node("child", shop(paid, *script).compile()).add_edge(START, "child")


def test_a_subgraph_that_has_made_an_effect_is_not_restarted(make_app):
    app = make_app(nested(paid := [], calls("pay", cents=5), LARGE))
    app.run("g", "hi", thread_id="t")
    for attempt in (lambda: edit(app, "t", {"note": "x"}), lambda: app.threads.fork("t")):
        with pytest.raises(EditRefused, match="a subgraph again"):
            attempt()
    assert (approve_all(app, "t").status, paid) == ("succeeded", [5, 5000])


def test_a_subgraph_with_no_effect_yet_restarts_and_asks_again(make_app):
    app = make_app(nested(paid := [], LARGE))
    app.run("g", "hi", thread_id="t")
    edit(app, "t", {"note": "x"})
    app.resume("t")
    assert [request.status for request in app.approvals.list()] == ["withdrawn", "pending"]
    assert (approve_all(app, "t").status, paid) == ("succeeded", [5000])


def test_a_finished_task_inside_a_node_is_not_run_again(make_app):
    once = task(lambda: "done", name="once")
    graph = StateGraph(Log).add_node("n", lambda _: {"log": [once().result(), interrupt("?")]})
    app = make_app(graph.add_edge(START, "n"))
    app.run("g", {"amount": 1}, thread_id="t")
    with pytest.raises(EditRefused, match="@task"):
        edit(app, "t", {"amount": 2})


@pytest.mark.slow
def test_a_fork_at_any_step_has_that_past_and_repeats_no_effect(make_app):
    app = make_app(shop(paid := []))
    origin = app.run("g", "hi", thread_id="t", user="kim")
    statuses = []
    for each in app.threads.history("t"):
        fork = app.threads.fork("t", each.step, {"note": "what if"}, by="ana")
        assert (fork.forked_from, fork.user, fork.status) == ("t", "kim", None)
        assert app.threads.state(fork.id) == app.threads.state("t", each.step) | {"note": "what if"}
        assert str(app.threads.history(fork.id)[-1].trigger) == "fork by ana"
        assert app.recover() == []
        statuses.append(app.resume(fork.id).status)
    assert (statuses, paid) == (["awaiting_human", "awaiting_human", "succeeded", "succeeded"], [500])
    assert app.threads.state("t") == origin.state
    request = app.approvals.pending()[0]
    assert "Thread 't' has already made this call" in request.description
    assert (approve_all(app, request.thread_id).output, paid) == ("done", [500, 500])


def test_a_fork_inherits_no_approval(make_app):
    app = make_app(shop(paid := [], LARGE))
    app.run("g", "hi", thread_id="t")
    app.approvals.approve(app.approvals.pending()[0].id, by="bo")
    fork = app.threads.fork("t")
    assert (app.resume(fork.id).status, paid) == ("awaiting_human", [])
    assert (app.resume("t").status, paid) == ("succeeded", [5000])


@pytest.mark.slow
def test_a_later_turn_of_a_fork_asks_only_about_a_repeat(make_app):
    paid = []
    make_app(shop(paid)).run("g", "hi", thread_id="t")
    same, other = make_app(shop(paid)), make_app(shop(paid, calls("pay", cents=7)))
    same.threads.fork(same.threads.fork("t", 1).id, thread_id="f")
    assert other.run("g", "something else", thread_id="f").status == "succeeded"
    assert (same.run("g", "hi", thread_id="f").status, paid) == ("awaiting_human", [500, 7])


def test_a_fork_keeps_the_limits_of_the_run_that_it_replays(make_app):
    app = make_app(shop([]))
    app.run("g", "hi", thread_id="t", tools=[])
    assert "There is no tool 'pay'" in results(app.resume(app.threads.fork("t", 0).id))[0]


def test_a_fork_needs_a_free_id_and_a_real_step(make_app):
    app = make_app(shop([]))
    app.run("g", "hi", thread_id="t")
    with pytest.raises(Conflict, match="exists already"):
        app.threads.fork("t", thread_id="t")
    with pytest.raises(NotFound):
        app.threads.fork("t", 40)


def test_a_fork_has_a_lasting_subgraph_as_it_was_at_that_step(make_app):
    class Count(Log):
        seen: int

    def count(state):
        return {"seen": state.get("seen", 0) + 1, "amount": state.get("seen", 0) + 1}

    child = StateGraph(Count).add_node("count", count, input_schema=Count).add_edge(START, "count")
    app = make_app(
        StateGraph(Log).add_node("child", child.compile(checkpointer=True)).add_edge(START, "child")
    )
    assert [app.run("g", {"amount": 0}, thread_id="t").state["amount"] for _ in range(3)] == [1, 2, 3]
    assert app.run("g", {"amount": 0}, thread_id=app.threads.fork("t", 1).id).state["amount"] == 2


def test_an_edit_or_fork_whose_commit_is_repeated_lands_once(make_app, monkeypatch):
    app = make_app(shop([]))
    app.run("g", "hi", thread_id="t")
    db = app._inner.engine.db
    once = db.transaction

    async def twice(work):
        await once(work)
        return await once(work)

    monkeypatch.setattr(db, "transaction", twice)
    edit(app, "t", {"messages": ["psst"]})
    fork = app.threads.fork("t")
    assert [each.trigger.kind for each in app.threads.history(fork.id)[3:]] == ["node", "edit", "fork"]
    document = app.threads.export("t")
    app.threads.erase("t")
    assert len(app.threads.state(app.threads.import_(document).id)["messages"]) == 5
