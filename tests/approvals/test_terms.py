"""Policies that depend on the call: who decides, how many of them, and what they may change."""

import time
from typing import Literal
from urllib.parse import quote_plus, urlsplit

import pytest
from langgraph.graph import START, StateGraph

from tests.support import replies, results, until
from threadkeep import USER, Approval, InvalidDecision, NotAllowed, RunFailed, ToolError, UsageError, tool
from threadkeep.graphs import agent
from threadkeep.nodes import AskNode
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, calls
from threadkeep.tools.secrets import described


@pytest.fixture
def paid():
    return []


@pytest.fixture
def shop(make_app, paid):
    def make(cents=500, error=None, app=(), **policy):
        @tool(approval=Approval(**policy))
        def pay(to: str, cents: int) -> str:
            if error:
                raise error
            paid.append((to, cents))
            return "paid"

        return make_app(agent(replies(calls("pay", to="kim", cents=cents)), tools=[pay]), **dict(app))

    return make


def asked(app, **options):
    app.run("g", "Pay.", **{"thread_id": "t", "user": "kim"} | options)
    return app.approvals.pending(options.get("thread_id", "t"))[0]


def test_approvers_follow_from_the_call_and_may_be_groups(shop, paid):
    app = shop(approvers=lambda args, call: [f"group:{call.tenant}-finance"])
    ours, theirs = asked(app, tenant="acme"), asked(app, tenant="globex", thread_id="u")
    assert app.approvals.pending(approver="ana", groups=["acme-finance"]) == [ours]
    for by, groups in ("ana", ["acme-finance"]), ("group:globex-finance", []):
        with pytest.raises(NotAllowed):
            app.approvals.approve(theirs.id, by=by, groups=groups)
    app.approvals.approve(ours.id, by="ana", groups=["acme-finance"])
    app.resume("t")
    assert paid == [("kim", 500)]


def test_a_functions_own_default_is_left_alone(shop, paid):
    shop(when=lambda args, limit=1000: args["cents"] > limit).run("g", "Pay.")
    assert paid == [("kim", 500)]


@pytest.mark.parametrize(
    "policy",
    [
        {"approvers": lambda args: 1 / 0},
        {"approvers": lambda args: []},
        {"approvers": lambda args: None},
        {"quorum": lambda args: 0},
        {"approvers": ["kim"], "allow_self": False},
        {"approvers": ["ana"], "quorum": lambda args: 2},
    ],
)
def test_a_call_that_nobody_could_approve_does_not_run(shop, paid, policy):
    run = shop(**policy).run("g", "Pay.", user="kim")
    assert ("names nobody" in results(run)[0], paid) == (True, [])


def test_an_edit_is_held_to_the_policy_of_its_new_arguments(shop, make_app, paid):
    async def who(args):
        return ["cfo", "ceo"] if args["cents"] > 1000 else ["ana"]

    app = shop(approvers=who, quorum=lambda args: 2 if args["cents"] > 1000 else 1)
    request = asked(app)
    with pytest.raises(InvalidDecision, match="needs the App"):
        make_app().approvals.approve(request.id, by="ana", args={"cents": 9000})
    raised = app.approvals.approve(request.id, by="ana", args={"cents": 9000})
    assert (raised.status, raised.approvers, raised.quorum, raised.votes) == (
        "pending",
        ["ceo", "cfo"],
        2,
        (),
    )
    for by in "cfo", "ceo":
        assert (app.resume("t").status, paid) == ("awaiting_human", [])
        app.approvals.approve(raised.id, by=by)
    app.resume("t")
    assert paid == [("kim", 9000)]


@pytest.mark.parametrize("has_code", [True, False])
def test_only_editable_arguments_can_change(shop, make_app, paid, has_code):
    request = asked(app := shop(editable=["cents"]))
    inbox = (app if has_code else make_app()).approvals
    with pytest.raises(NotAllowed, match="'to' may not be changed"):
        inbox.approve(request.id, by="ana", args={"to": "ana", "cents": 5})
    inbox.approve(request.id, by="ana", args={"to": "kim", "cents": 5})
    app.resume("t")
    assert paid == [("kim", 5)]
    with pytest.raises(UsageError, match="editable names 'amount'"):
        shop(editable=["amount"])


def test_nobody_decides_their_own_request_or_its_doubt(shop):
    app = shop(allow_self=False, error=TimeoutError())
    request = asked(app, by="Op")
    assert (
        app.runs.list()[0].sent_by
        == app.threads.state("t")["messages"][0].response_metadata["sent_by"]
        == "Op"
    )
    for by in "KIM", "op":
        assert app.approvals.pending(approver=by) == []
        with pytest.raises(NotAllowed, match="their own"):
            app.approvals.approve(request.id, by=by)
    app.approvals.approve(request.id, by="ana")
    app.resume("t")
    with pytest.raises(NotAllowed):
        app.calls.resolve(request.call_id, "paid", by="kim")


@pytest.mark.parametrize(
    ("approvers", "customer", "staff"),
    [
        (None, False, True),
        (["kim"], False, True),
        ([USER], True, False),
        (lambda _, call: [call.user], True, False),
    ],
)
def test_a_customer_decides_only_what_is_addressed_to_them(shop, approvers, customer, staff):
    app = shop(approvers=approvers)
    request = asked(app)
    for as_user, may in (True, customer), (False, staff):
        assert app.approvals.pending(approver="kim", as_user=as_user) == [request] * may
    with pytest.raises(NotAllowed):
        app.approvals.approve(request.id, by="kim", as_user=True, args={"cents": 9000})
    with pytest.raises(NotAllowed):
        app.approvals.approve(request.id, by="kim", as_user=staff)
    assert app.approvals.approve(request.id, by="kim", as_user=customer).status == "approved"


def test_a_question_can_be_addressed_to_the_user(make_app):
    class Booking(AgentState):
        seat: str | None = None

    ask = AskNode("Where?", into="seat", answer=Literal["window"], approvers=[USER])
    inner = StateGraph(Booking).add_node("ask", ask).add_edge(START, "ask").compile()
    app = make_app(StateGraph(Booking).add_node("inner", inner).add_edge(START, "inner"))
    request = asked(app)
    assert request.approvers == ["user:kim"]
    app.approvals.answer(request.id, "window", by="kim", as_user=True)
    assert app.resume("t").state["seat"] == "window"


@pytest.mark.slow
def test_a_request_is_reminded_and_escalated(shop):
    events = []
    app = shop(
        approvers=["ana"],
        remind=0.2,
        escalate_after=0.5,
        escalate_to=["boss"],
        app={"on_event": events.append},
    )
    request = asked(app)
    with pytest.raises(NotAllowed):
        app.approvals.approve(request.id, by="boss")
    time.sleep(0.25)
    app.recover()
    assert [event.type for event in events] == ["request.opened", "request.reminded"]
    with app.worker():
        until(lambda: events[-1].request.approvers == ["ana", "boss"])
    app.approvals.approve(request.id, by="boss")


def test_an_approval_says_so_when_a_message_withdraws_its_call(shop, paid):
    request = asked(app := shop())
    app.approvals.approve(request.id, by="ana", reason="Fine")
    app.run("g", "No, wait.", thread_id="t")
    closed = app.approvals.get(request.id)
    assert (closed.status, closed.votes[0].reason, paid) == ("withdrawn", "Fine", [])
    assert "new message" in closed.reason


def test_an_apps_budgets_hold_for_each_run_that_gives_none(make_app):
    @tool(effect="read")
    def look() -> None: ...

    app = make_app(agent(FunctionModel(lambda messages: calls("look")), tools=[look]), max_steps=4)
    for options, steps in ({}, 4), ({"max_steps": 6}, 6):
        with pytest.raises(RunFailed) as failed:
            app.run("g", "Go.", **options)
        assert failed.value.run.steps == steps


def test_a_user_does_not_take_over_a_thread_with_history_unasked(make_app):
    app = make_app(agent(replies()))
    app.run("g", "Carol's complaint", thread_id="t")
    for start in app.run, app.submit:
        with pytest.raises(UsageError, match="take_over=True"):
            start("g", "Hi", thread_id="t", user="bo")
    assert app.run("g", "Hi", thread_id="t", user="bo", take_over=True).user == "bo"


@pytest.mark.parametrize("kind", [KeyError, ToolError])
def test_no_stored_error_has_a_value_of_the_context(make_app, sql, kind):
    @tool(effect="read")
    def look(call) -> None:
        raise kind(f"Bad key {call.context['keys'][0]!r}")

    def fail(state, runtime):
        raise kind(f"Wrong password {urlsplit(runtime.context['url']).password} for db")

    graph = (
        StateGraph(AgentState)
        .add_node("chat", agent(replies(calls("look")), tools=[look]).compile())
        .add_node(fail)
    )
    app = make_app(graph.add_edge(START, "chat").add_edge("chat", "fail"))
    with pytest.raises(RunFailed, match=r"Wrong password \[from the context\] for db") as failed:
        app.run(
            "g", "Go.", thread_id="t", context={"keys": ["sk-SECRET"], "url": "postgres://me:hunter2x@db/x"}
        )
    assert failed.value.run.options.get("error_is_for_user", False) == (kind is ToolError)
    stored = str(sql("SELECT blob FROM checkpoint_writes")) + str(app.threads.export("t"))
    assert ("SECRET" in stored, "hunter2x" in stored, "Bad key" in stored) == (False, False, True)


def test_a_secret_is_masked_in_a_url_and_before_an_error_is_cut():
    key = "AKIA/abc+def=="
    assert (
        described(OSError(f"GET /?key={quote_plus(key)}"), {"key": key})
        == "OSError: GET /?key=[from the context]"
    )
    assert "AKIA" not in described(OSError("." * 9985 + key), {"key": key})
