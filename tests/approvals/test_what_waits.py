"""What waits for a person is held back whole, shown with its past, and left as it is by a deploy."""

import asyncio

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel

from tests.support import replies, results
from threadkeep import Approval, InvalidDecision, tool
from threadkeep.graphs import agent
from threadkeep.state import UnreadableThread, versioned
from threadkeep.testing import calls, together


@pytest.fixture
def done():
    return []


@pytest.fixture
def desk(done):
    @tool(approval=True)
    def refund(cents: int):
        done.append(cents)

    mail = tool(lambda: done.append("mail"), name="mail")
    look = tool(lambda: done.append("look"), name="look", effect="read")
    reply = together(calls("mail"), calls("refund", cents=500), calls("look"))
    return agent(replies(reply), tools=[refund, mail, look])


@pytest.mark.parametrize(
    ("decide", "effects", "told"),
    [
        (lambda inbox, id: inbox.approve(id, by="ana"), {500, "mail"}, "null"),
        (lambda inbox, id: inbox.approve(id, by="ana", args={"cents": 500}), {500, "mail"}, "null"),
        (lambda inbox, id: inbox.approve(id, by="ana", args={"cents": 5}), {5}, "changed by its reviewer"),
        (
            lambda inbox, id: inbox.reject(id, by="ana"),
            set(),
            "refund in the same reply, which was not approved",
        ),
    ],
    ids=["approved", "edited to the same", "edited", "rejected"],
)
def test_a_replys_effects_wait_for_its_approvals_and_its_reads_do_not(
    make_app, desk, done, decide, effects, told
):
    app = make_app(desk)
    assert (app.run("g", "hi", thread_id="t").status, done) == ("awaiting_human", ["look"])
    decide(app.approvals, app.approvals.pending()[0].id)
    assert told in results(make_app(desk).resume("t"))[0]
    assert (set(done[1:]), len(done)) == (effects, 1 + len(effects))


def test_a_new_message_withdraws_the_effects_that_waited(make_app, desk, done):
    app = make_app(desk)
    first = app.run("g", "hi", thread_id="t")
    app.run("g", "no, don't", thread_id="t")
    made = {call.tool: call.status for call in app.calls.list() if call.run_id == first.id}
    assert (made, set(done)) == ({"mail": "withdrawn", "refund": "withdrawn", "look": "succeeded"}, {"look"})


def test_a_request_shows_earlier_calls_and_says_if_one_was_the_same(make_app):
    pay = tool(
        lambda cents: "paid", name="pay", approval=Approval(when=lambda args: args["cents"] > 100, quorum=2)
    )
    amounts = [500, *range(12), 500, 600]
    app = make_app(agent(replies(*(calls("pay", cents=cents) for cents in amounts)), tools=[pay]))
    app.run("g", "hi", thread_id="t")

    def next_request():
        for by in ("ana", "bo"):
            app.approvals.approve(app.approvals.pending()[0].id, by=by)
        app.resume("t")
        return app.approvals.pending()[0]

    assert (app.approvals.pending()[0].earlier, app.approvals.pending()[0].description) == ((), None)
    repeat = next_request()
    assert [(call.args["cents"], call.same_args) for call in repeat.earlier] == [
        (500, True),
        *((cents, False) for cents in range(3, 12)),
    ]
    assert f"had the same arguments ({repeat.earlier[0].id[:8]}, succeeded)" in repeat.description
    assert (other := next_request()).description is None
    assert (
        "had the same arguments" in app.approvals.approve(other.id, by="ana", args={"cents": 500}).description
    )


def test_policy_functions_may_be_async(make_app):
    async def later(args):
        await asyncio.sleep(0)
        return f"Pay {args['cents']}"

    pay = tool(lambda cents: cents, name="pay", approval=Approval(when=later, description=later, quorum=2))
    app = make_app(agent(replies(calls("pay", cents=5)), tools=[pay]))
    app.run("g", "hi")
    [request] = app.approvals.pending()
    edited = app.approvals.approve(request.id, by="ana", args={"cents": 6})
    assert (request.description, edited.description) == ("Pay 5", "Pay 6")


def paying(fn):
    tools = (
        [tool(fn, name="pay", approval=Approval(approvers=["ana"]))]
        if fn
        else [tool(lambda: 1, name="other")]
    )
    return agent(replies(calls("pay", cents=500)), tools=tools)


def test_a_call_that_no_longer_fits_is_not_approved_until_an_edit_repairs_it(make_app, done):
    make_app(paying(lambda cents: 1)).run("g", "hi", thread_id="t")
    app = make_app(paying(lambda amount: done.append(amount)))
    [request] = app.approvals.pending()
    with pytest.raises(InvalidDecision, match="no longer fits pay"):
        app.approvals.approve(request.id, by="ana")
    assert app.approvals.approve(request.id, by="ana", args={"amount": 500}).final_args == {"amount": 500}
    assert (app.resume("t").status, done) == ("succeeded", [500])


@pytest.mark.slow
@pytest.mark.parametrize("gone", [False, True])
def test_an_approved_call_that_a_deploy_breaks_is_asked_about_again(make_app, done, gone):
    old, inbox = make_app(paying(lambda cents: 1)), make_app().approvals
    old.run("g", "hi", thread_id="t")
    inbox.approve(inbox.pending()[0].id, by="ana")
    new = paying(lambda amount: done.append(amount))
    assert make_app(paying(None) if gone else new).resume("t").status == "awaiting_human"
    [request] = inbox.pending()
    assert ("no longer" in request.description, request.approvers) == (True, ["ana"])
    (make_app(new).approvals if gone else inbox).approve(request.id, by="ana", args={"amount": 500})
    assert (make_app(new).resume("t").status, done) == ("succeeded", [500])


def batch(paid, payload, **migrations):
    class Batch(BaseModel):
        amounts: list[int] = []
        note: str = ""

    def pay(item):
        interrupt("Pay?")
        paid.append(item)

    if migrations:
        to_cents = {1: lambda values: values | {"amounts": [100 * amount for amount in values["amounts"]]}}
        versioned(2, to_cents, **migrations)(Batch)
    graph = StateGraph(Batch).add_node("pay", pay)
    return graph.add_conditional_edges(START, lambda state: [Send("pay", payload(a)) for a in state.amounts])


@pytest.mark.parametrize("payload", [int, lambda a: {"amount": a}, lambda a: [a], lambda a: {"amounts": [a]}])
def test_a_send_that_waits_is_refused_by_a_new_version_that_does_not_migrate_it(make_app, payload):
    make_app(batch([], payload)).run("g", {"amounts": [50]}, thread_id="t")
    app = make_app(batch(paid := [], payload, sends=None))
    assert all(outcome.problem for outcome in app.threads.check())
    app.approvals.answer(app.approvals.pending()[0].id, True, by="ana")
    with pytest.raises(UnreadableThread):
        app.resume("t")
    assert paid == []


@pytest.mark.parametrize("edited", [False, True])
def test_a_sends_payload_is_migrated_once(make_app, edited):
    make_app(batch([], int)).run("g", {"amounts": [50, 7]}, thread_id="t")
    graph = batch(paid := [], int, sends={1: lambda node, euros: euros * 100})
    app = make_app(graph)
    if edited:
        app.threads.edit("t", {"note": "x"}, by="bo", expected=app.threads.snapshot("t")["checkpoint_id"])
    while make_app(graph).resume("t").status == "awaiting_human":
        app.approvals.answer(app.approvals.pending()[0].id, True, by="ana")
    assert sorted(paid) == [700, 5000]
