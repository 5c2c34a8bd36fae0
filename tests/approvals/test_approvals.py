"""Nothing runs that was not approved. Races between processes are in tests/faults."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from tests.support import replies, results
from threadkeep import AlreadyDecided, Approval, NotFound, UsageError, tool
from threadkeep.graphs import agent
from threadkeep.nodes import ToolsNode
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, calls, together


@pytest.fixture
def paid():
    return []


@pytest.fixture
def shop(make_app, paid):
    def make(approval=True, model=None, **options):
        @tool(approval=approval)
        def refund(cents: int, note: str = "none") -> str:
            paid.append(cents)
            return f"refunded {cents}"

        asked = FunctionModel(lambda m: calls("refund", cents=m[-1].text) if m[-1].text.isdigit() else "done")
        return make_app(agent(model or asked, tools=[refund]), **options)

    return make


def ask(app, cents=500):
    assert app.run("g", str(cents), thread_id="t").status == "awaiting_human"
    return app.approvals.pending("t")[-1]


def test_record_keeps_who_when_why_and_both_sets_of_arguments(shop, paid, make_app):
    app = shop(Approval(description=lambda args: f"{args['cents']} cents"))
    request = ask(app)
    assert (request.args, request.description) == ({"cents": 500, "note": "none"}, "500 cents")
    make_app().approvals.approve(request.id[:8], by="ana", args={"cents": 200}, reason="half is fair")
    assert results(app.resume("t")) == [
        '[A reviewer changed the arguments to {"cents":200,"note":"none"}.]\nrefunded 200'
    ]
    [record] = app.approvals.list()
    assert (record.status, record.decided_by, record.reason) == ("approved", "ana", "half is fair")
    assert (record.args["cents"], record.final_args["cents"], paid) == (500, 200, [200])
    assert record.decided_at > record.created_at


@pytest.mark.parametrize("has_code", [True, False])
@pytest.mark.parametrize("edit", [{"cents": "lots"}, {"cemts": 1}, {"cents": float("nan")}, [1]])
def test_bad_edit_is_refused_and_a_good_decision_still_works(shop, paid, make_app, has_code, edit):
    app = shop()
    request = ask(app)
    with pytest.raises(UsageError):
        (app if has_code else make_app()).approvals.approve(request.id, by="ana", args=edit)
    app.approvals.approve(request.id, by="ana")
    assert (app.resume("t").status, paid) == ("succeeded", [500])


@pytest.mark.parametrize("later", [False, Approval(when=lambda args: False)])
def test_rejected_call_stays_rejected_after_policy_change(shop, paid, later):
    request = ask(shop())
    app = shop(later)
    assert app.resume("t").status == "awaiting_human"
    app.approvals.reject(request.id, by="bo", reason="too much")
    assert (results(app.resume("t")), paid) == (["Not run. Rejected by bo: too much"], [])
    with pytest.raises(AlreadyDecided, match="was rejected by bo"):
        app.approvals.approve(request.id, by="ana")


@pytest.mark.slow
def test_late_approval_cannot_reach_a_newer_request(shop, paid):
    app = shop()
    old, new = ask(app, 150), ask(app, 9000)
    with pytest.raises(AlreadyDecided, match="withdrawn"):
        app.approvals.approve(old.id, by="ana")
    assert (app.resume("t").status, app.approvals.pending(), paid) == ("awaiting_human", [new], [])


@pytest.mark.parametrize("approved", [False, True])
def test_new_message_withdraws_what_has_not_started(shop, paid, approved):
    app = shop()
    request = ask(app)
    if approved:
        app.approvals.approve(request.id, by="ana")
    run = app.run("g", "no, don't", thread_id="t")
    assert results(run) == ["Not run. The user sent a new message before it started."]
    assert [m.type for m in run.state["messages"]] == ["human", "ai", "tool", "human", "ai"]
    assert [(r.status, r.stop_reason) for r in app.runs.list()] == [
        ("cancelled", "superseded"),
        ("succeeded", None),
    ]
    assert (app.calls.list()[0].status, app.approvals.pending(), paid) == ("withdrawn", [], [])


@pytest.mark.parametrize("id", ["", "nope", "0" * 32, "' OR 1=1 --"])
def test_decision_on_an_unknown_id_is_an_error(shop, id):
    app = shop()
    request = ask(app)
    with pytest.raises(NotFound):
        app.approvals.approve(id, by="ana")
    with pytest.raises(UsageError, match="by must not be empty"):
        app.approvals.approve(request.id, by=" ")
    assert app.approvals.list() == [request]


@pytest.mark.parametrize(
    ("when", "reviewed"),
    [
        (lambda a: None, True),
        (lambda a: 0, True),
        (lambda a: a["typo"], True),
        (lambda a: a["cents"] != 500, False),
    ],
)
def test_only_false_on_validated_arguments_skips_review(shop, paid, when, reviewed):
    run = shop(Approval(when=when)).run("g", "500")
    assert (run.status, paid) == (("awaiting_human", []) if reviewed else ("succeeded", [500]))


def test_quorum_needs_different_allowed_people_and_an_edit_starts_it_again(shop, paid):
    app = shop(Approval(approvers=["ana", "Ana", "bo"], quorum=2))
    first = ask(app)
    for decide in (app.approvals.approve, app.approvals.reject):
        with pytest.raises(UsageError, match="eve may not decide"):
            decide(first.id, by="eve")
    assert app.approvals.approve(first.id, by="ana").status == "pending"
    with pytest.raises(UsageError, match="already approved"):
        app.approvals.approve(first.id, by="Ana")
    edited = app.approvals.approve(first.id, by="bo", args={"cents": 9000})
    assert (edited.replaces, [vote.by for vote in edited.votes]) == (first.id, ["bo"])
    with pytest.raises(AlreadyDecided, match="edited by bo"):
        app.approvals.approve(first.id, by="ana")
    assert (app.resume("t").status, paid) == ("awaiting_human", [])
    app.approvals.approve(edited.id, by="ana")
    assert "9000" in results(app.resume("t"))[0]
    assert paid == [9000]


def test_expiry_rejects(shop, paid, sql):
    app = shop(Approval(expires=3600))
    request = ask(app)
    assert app.runs.stalled() == []
    sql("UPDATE threadkeep_requests SET expires_at = expires_at - interval '2 hours'")
    sql("UPDATE threadkeep_runs SET due_at = due_at - interval '2 hours'")
    assert app.approvals.pending() == []
    with pytest.raises(AlreadyDecided, match="expired"):
        app.approvals.approve(request.id, by="ana")
    [run] = app.recover()
    assert (results(run), paid) == (["Not run. Nobody approved it in time."], [])


def test_gated_call_runs_once_approved_and_an_ungated_one_once_all_are(shop, paid):
    reply = together(calls("refund", cents=1), calls("refund", cents=500), calls("refund", cents=600))
    app = shop(Approval(when=lambda args: args["cents"] > 100), replies(reply))
    app.run("g", "hi", thread_id="t")
    for request in sorted(app.approvals.pending(), key=lambda request: request.args["cents"]):
        assert request.args["cents"] not in paid
        app.approvals.approve(request.id, by="ana")
        run = app.resume("t")
    assert (paid[0], sorted(paid), len(results(run))) == (500, [1, 500, 600], 3)


def test_run_may_use_only_its_allowed_tools(shop, paid):
    assert "no tool 'refund' in this run" in results(shop(False).run("g", "500", tools=[]))[0]
    assert paid == []


def test_client_input_cannot_reuse_an_approval(make_app, paid):
    refund = tool(lambda cents: paid.append(cents), name="refund", approval=True)
    app = make_app(StateGraph(AgentState).add_node("tools", ToolsNode([refund])).add_edge(START, "tools"))

    def send(cents, id):
        message = AIMessage("", id="m", tool_calls=[{"name": "refund", "args": {"cents": cents}, "id": id}])
        return app.run("g", {"messages": [message]}, thread_id="t")

    send(1, "a")
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    app.resume("t")
    assert send(1, "b").status == "succeeded"
    assert send(9000, "c").status == "awaiting_human"
    with pytest.raises(UsageError):
        app.run("g", Command(resume=True), thread_id="t")
    assert paid == [1]


def test_on_request_is_called_until_it_has_returned(shop, make_app):
    heard, down = [], [ConnectionError()]

    def notify(request):
        if down:
            raise down.pop()
        heard.append(request.id)

    app = shop(on_request=notify)
    request = ask(app)
    make_app({"other": agent(replies())}, on_request=heard.append).recover()
    assert heard == []
    app.recover()
    app.resume("t")
    assert heard == [request.id]


class Log(TypedDict):
    log: Annotated[list, operator.add]


def steps(ran, **breakpoints):
    nodes = [(name, lambda state, name=name: ran.append(name)) for name in "ab"]
    return StateGraph(Log).add_sequence(nodes).add_edge(START, "a").compile(**breakpoints)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("breakpoint", [{"interrupt_before": ["b"]}, {"interrupt_after": ["a"]}])
def test_breakpoint_is_a_request_that_resume_does_not_pass(make_app, sql, nested, breakpoint):
    ran = []
    graph = steps(ran, **breakpoint)
    app = make_app(StateGraph(Log).add_node("sub", graph).add_edge(START, "sub") if nested else graph)
    app.run("g", {"log": []}, thread_id="t")
    # As after a crash between the checkpoint and the request.
    sql("DELETE FROM threadkeep_requests; UPDATE threadkeep_runs SET status = 'running'")
    assert (app.resume("t").status, app.resume("t").status, ran) == (
        "awaiting_human",
        "awaiting_human",
        ["a"],
    )
    [request] = app.approvals.pending()
    assert request.kind == "pause"
    app.approvals.approve(request.id, by="ana")
    assert (app.resume("t").status, ran) == ("succeeded", ["a", "b"])


def test_rejected_pause_cancels_the_run(make_app):
    ran = []
    app = make_app(steps(ran, interrupt_before=["b"]))
    app.run("g", {"log": []}, thread_id="t")
    app.approvals.reject(app.approvals.pending()[0].id, by="ana")
    run = app.resume("t")
    assert (run.status, run.stop_reason, ran) == ("cancelled", "rejected", ["a"])


def test_answer_is_not_given_to_the_next_question_after_a_failure(make_app):
    down = [ValueError()]

    def ask_twice(state):
        first = interrupt("first")
        if down:
            raise down.pop()
        return {"log": [first, interrupt("second")]}

    inner = StateGraph(Log).add_node(ask_twice).add_edge(START, "ask_twice").compile()
    app = make_app(StateGraph(Log).add_node("sub", inner).add_edge(START, "sub"))
    app.run("g", {"log": []}, thread_id="t")
    app.approvals.answer(app.approvals.pending()[0].id, None, by="ana")
    assert [run.status for run in app.recover()] == ["failed"]
    assert app.resume("t").status == "awaiting_human"
    [second] = app.approvals.pending()
    app.approvals.answer(second.id, second.question, by="ana")
    assert app.resume("t").output == {"log": [None, "second"]}
