"""An effect happens once for each value of its tool's `key`."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from pydantic import BaseModel

from tests.support import replies, results
from threadkeep import (
    NOT_APPLIED,
    App,
    Approval,
    AsyncApp,
    Call,
    CallFailed,
    RunFailed,
    ToolError,
    UsageError,
    tool,
)
from threadkeep.calls import direct, keys
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls


class State(TypedDict, total=False):
    items: list
    done: Annotated[list, operator.add]


class Bank:
    def __init__(self, **options):
        self.paid, self.keys, self.errors = [], [], []

        @tool(
            key=lambda args: args["invoice"],
            approval=Approval(when=lambda args: args["cents"] > 100),
            **options,
        )
        def pay(invoice: str, cents: int, call: Call) -> int:
            if self.errors:
                raise self.errors.pop()
            self.paid.append((invoice, cents))
            self.keys.append(call.key)
            return len(self.paid)

        def settle(item):
            try:
                return {"done": [pay(*item)]}
            except CallFailed as failed:
                return {"done": [failed.call.error]}

        pay.compensate(lambda call: self.paid.append("undone"))
        self.pay, self.graph = pay, StateGraph(State).add_node(settle)
        self.graph.add_conditional_edges(
            START, lambda state: [Send("settle", item) for item in state["items"]]
        )


def batch(*items):
    return {"items": [list(item) for item in items]}


def done(app, *items, **options):
    return app.run("g", batch(*items), **options).output["done"]


@pytest.mark.parametrize("effect", ["once", "idempotent", "transaction"])
def test_a_later_call_gets_the_first_ones_outcome(make_app, effect):
    app = make_app((bank := Bank(effect=effect)).graph)
    assert done(app, ("a", 5), ("a", 5), user="kim") == [1, 1] == done(app, ("a", 5), ("a", 5), user="kim")
    assert done(app, ("a", 6), user="kim") == done(app, ("a", 5), user="bo") == ["This was already done."]
    assert done(app, ("a", 5), user="kim", tenant="acme") == [2]
    assert (bank.paid, len(set(bank.keys))) == ([("a", 5)] * 2, 2)


@pytest.mark.slow
@pytest.mark.parametrize(("decision", "asked"), [("approve", 1), ("reject", 2)])
def test_it_waits_for_the_first_and_acts_only_if_that_did_not(make_app, decision, asked):
    app = make_app((bank := Bank()).graph)
    first, second = (app.run("g", batch(("a", 500))) for _ in range(2))
    assert (first.status, second.status) == ("awaiting_human", "awaiting_tool")
    [request] = app.approvals.pending()
    getattr(app.approvals, decision)(request.id, by="ana")
    with app.worker():
        if app.wait(second.id).status == "awaiting_human":
            app.approvals.approve(app.approvals.pending()[0].id, by="ana")
        assert app.wait(second.id).output["done"] == [1]
    assert (bank.paid, len(app.approvals.list())) == ([("a", 500)], asked)


def test_a_failed_or_undone_call_frees_its_key(make_app):
    app = make_app((bank := Bank()).graph)
    bank.errors.append(ToolError("Declined."))
    assert done(app, ("a", 5)) == ["Declined."]
    first, second = (app.run("g", batch(("a", 5))) for _ in range(2))
    assert app.compensate(second.id).undone == []
    assert len(app.compensate(first.id).undone) == 1
    done(app, ("a", 5))
    assert bank.paid == [("a", 5), "undone", ("a", 5)]


@pytest.mark.parametrize("cents", [5, 500])
def test_a_call_after_an_undo_sends_a_key_that_the_other_system_has_not_seen(make_app, cents):
    app = make_app((bank := Bank(effect="idempotent")).graph)
    for _ in range(3):
        run = app.run("g", batch(("a", cents)))
        for request in app.approvals.pending():
            app.approvals.approve(request.id, by="ana")
            app.resume(run.thread_id)
        assert app.calls.list(run.thread_id)[0].key == bank.keys[-1]
        assert done(app, ("a", cents)) == [len(bank.paid)]
        app.compensate(run.id)
        app.threads.erase(run.thread_id)
    assert len(set(bank.keys)) == 3


def test_a_doubt_holds_only_its_own_key(make_app):
    bank = Bank()
    script = [calls("pay", invoice=name, cents=5) for name in "aab"]
    app = make_app({"chat": agent(replies(*script), tools=[bank.pay]), "g": bank.graph})
    bank.errors.append(KeyError("id"))
    said = results(app.run("chat", "Pay."))
    assert ("may or may not" in said[0], "A person must settle" in said[1], said[2]) == (True, True, "1")
    waiting = app.run("g", batch(("a", 5)))
    assert waiting.status == "awaiting_tool"
    app.calls.resolve(app.approvals.pending()[0].id, NOT_APPLIED, by="ana")
    assert app.resume(waiting.thread_id).output["done"] == [2]


@pytest.mark.slow
def test_a_key_outlasts_its_thread_and_travels_with_it(make_app, new_database):
    app = make_app((bank := Bank()).graph)
    done(app, ("a", 5), thread_id="paid")
    app.run("g", batch(("b", 500)), thread_id="unpaid")
    exported = app.threads.export("paid")
    for thread in "paid", "unpaid":
        app.threads.erase(thread)
    assert done(app, ("a", 5), ("b", 5)) == ["This was already done.", 2]
    with App({"g": bank.graph}, new_database()) as other:
        other.threads.import_(exported)
        assert done(other, ("a", 5)) == [1]
    app.copy_to(copy := new_database(), encryption_key="k" * 32)
    with App({"g": bank.graph}, copy, encryption_key="k" * 32) as other:
        assert done(other, ("a", 5), ("b", 5)) == ["This was already done.", 2]


def test_after_a_restore_an_unknown_key_needs_approval(make_app):
    app = make_app((bank := Bank()).graph)
    done(app, ("a", 5))
    app.report_restore()
    assert done(app, ("a", 5)) == [1]
    assert app.run("g", batch(("b", 5))).status == "awaiting_human"
    assert ("restored" in app.approvals.pending()[0].description, len(bank.paid)) == (True, 1)


def test_an_edit_cannot_move_a_call_to_another_key(make_app):
    app = make_app((bank := Bank()).graph)
    done(app, ("a", 5))
    run = app.run("g", batch(("b", 500), ("c", 500)))
    for request in app.approvals.pending():
        edit = {"invoice": "a"} if request.args["invoice"] == "b" else {"cents": 400}
        make_app().approvals.approve(request.id, by="ana", args=edit)
    assert "changed what it is for" in app.resume(run.thread_id).output["done"][0]
    assert bank.paid == [("a", 5), ("c", 400)]


def test_a_key_must_say_something(make_app):
    assert "gave ''" in done(make_app(Bank().graph), ("", 5))[0]
    with pytest.raises(UsageError, match="only reads"):
        Bank(effect="read")


@pytest.mark.slow
async def test_racing_apps_pay_each_invoice_once(database):
    bank, items = Bank(), [(str(n), 5) for n in range(15)]
    apps = [AsyncApp({"g": bank.graph}, database) for _ in range(3)]
    runs = await asyncio.gather(*(app.run("g", batch(*items[:: (-1) ** n])) for n, app in enumerate(apps)))
    async with apps[0].worker():
        ended = [await apps[0].wait(run.id) for run in runs]
    for app in apps:
        await app.close()
    assert sorted(bank.paid) == sorted(items)
    assert [sorted(run.output["done"]) for run in ended] == [sorted(ended[0].output["done"])] * 3


@pytest.mark.slow
def test_a_failed_run_gives_up_the_keys_of_calls_that_it_never_started(make_app):
    bank = Bank(rate="20/s")
    strict = StateGraph(State).add_node("settle", lambda item: {"done": [bank.pay(*item)]})
    strict.add_conditional_edges(START, lambda state: [Send("settle", item) for item in state["items"]])
    app, items = make_app(strict), [(name, 5) for name in "abcdef"]
    bank.errors.append(ToolError("Declined."))
    with pytest.raises(RunFailed):
        app.run("g", batch(*items), thread_id="failed")
    assert sorted(done(app, *items)) == sorted(app.resume("failed").output["done"]) == [1, 2, 3, 4, 5, 6]
    assert sorted(bank.paid) == items


def test_a_node_that_starts_again_may_skip_a_key_but_not_change_its_arguments(make_app, monkeypatch):
    monkeypatch.setattr(direct, "PATIENCE", 0.05)
    bank, lists = Bank(), [[("a", 5), ("b", 500)], [("c", 5), ("b", 600)]]
    graph = StateGraph(State).add_node(
        "all", lambda state: {"done": [bank.pay(*item) for item in lists.pop(0)]}
    )
    app = make_app(graph.add_edge(START, "all"))
    app.run("g", {}, thread_id="t")
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    with pytest.raises(RunFailed, match="differ in cents"):
        app.resume("t")
    assert bank.paid == [("a", 5), ("c", 5)]


async def test_a_key_does_not_depend_on_the_order_of_a_set():
    class Lot(BaseModel):
        numbers: set[int]

    pay = tool(lambda: None, name="pay", key=lambda args: args["lot"])
    one, other = (Lot(numbers=numbers) for numbers in ([0, 8], [8, 0]))
    assert list(one.numbers) != list(other.numbers)
    assert await keys.key_for(pay, {"lot": one}, None) == await keys.key_for(pay, {"lot": other}, None)


def test_a_message_withdraws_a_models_call_that_waits_for_a_key(make_app):
    bank = Bank()
    app = make_app(
        {"g": bank.graph, "chat": agent(replies(calls("pay", invoice="a", cents=500)), tools=[bank.pay])}
    )
    app.run("g", batch(("a", 500)))
    first = app.run("chat", "Pay.", thread_id="t")
    app.run("chat", "No, don't.", thread_id="t")
    assert (app.runs.get(first.id).status, app.calls.list("t")[0].status) == ("cancelled", "withdrawn")


def test_a_model_is_not_promised_what_another_user_waits_for(make_app):
    @tool(key=lambda args: args["slot"], approval=Approval(on_message="keep"))
    def book(slot: str) -> str:
        return "booked"

    model = FunctionModel(lambda said: calls("book", slot="9") if said[-1].text == "Book." else said[-1].text)
    app = make_app(agent(model, tools=[book]))
    app.run("g", "Book.", thread_id="first", user="kim")
    app.run("g", "Any news?", thread_id="first", user="kim")
    assert "will run by itself" in app.run("g", "Book.", user="kim").output
    assert "will not run" in app.run("g", "Book.", user="lee").output
