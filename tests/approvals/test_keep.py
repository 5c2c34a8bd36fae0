"""With `on_message="keep"`, the user goes on talking while staff decide."""

import operator
import re
import time
from typing import Annotated

import pytest
from langchain_core.messages import HumanMessage
from langgraph.graph import START, MessagesState, StateGraph

from tests.support import until
from threadkeep import App, Approval, Call, RetryLater, RunFailed, tool
from threadkeep.graphs import agent
from threadkeep.nodes import ModelNode, ToolsNode
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, calls, together


def reply(messages):
    last = messages[-1]
    if isinstance(last, HumanMessage) and last.name:
        return f"News: {last.text}"
    if last.text == "Take it back.":
        return calls("withdraw_call", id=re.findall(r'id="(\w+)"', " ".join(m.text for m in messages))[0])
    asked = {"Refund.": calls("refund", cents=5), "Delete.": calls("delete")}
    asked["Both."] = together(calls("refund", cents=5), calls("delete"))
    return asked.get(last.text, f"Heard: {last.text}")


class Desk:
    def __init__(self, make_app, **policy):
        self.paid, self.errors = [], []

        @tool(approval=Approval(on_message="keep", **policy))
        def refund(cents: int, call: Call) -> str:
            if self.errors:
                raise self.errors.pop()
            self.paid.append((cents, call.context))
            return "Refunded."

        @tool(approval=True)
        def delete() -> None: ...

        self.refund, self.graph = refund, agent(FunctionModel(reply), tools=[refund, delete])
        self.app = make_app(self.graph)

    def say(self, text):
        return self.app.run("g", text, thread_id="t")

    def kept(self):
        self.say("Refund.")
        assert self.say("Any news?").output == "Heard: Any news?"
        [request] = self.app.approvals.pending()
        return request

    def last_words(self):
        return self.app.threads.state("t")["messages"][-1].text


@pytest.fixture
def desk(make_app):
    return Desk(make_app)


@pytest.mark.parametrize(("decision", "news"), [("approve", "Refunded."), ("reject", "Rejected by ana")])
@pytest.mark.parametrize("carrier", ["resume", "recover", "worker"])
def test_a_decision_runs_the_call_by_itself_and_the_model_hears(desk, decision, news, carrier):
    request, app = desk.kept(), desk.app
    assert "awaits review" in app.threads.state("t")["messages"][2].text
    assert desk.say("Hello?").status == "succeeded"
    getattr(app.approvals, decision)(request.id, by="ana")
    if carrier == "worker":
        with app.worker():
            until(lambda: "News" in desk.last_words())
    else:
        app.resume("t") if carrier == "resume" else app.recover()
    assert (news in desk.last_words(), len(desk.paid)) == (True, decision == "approve")
    assert (
        str(desk.say("Thanks.").state["messages"]).count("These earlier calls") == 2
    )  # told, and repeated back


def test_a_message_that_comes_after_the_decision_has_the_call_made_first(desk):
    desk.app.approvals.approve(desk.kept().id, by="ana")
    said = desk.say("Well?").state["messages"]
    assert ("Refunded." in said[-3].text, len(desk.paid)) == (True, 1)
    assert desk.app.resume("t").state["messages"] == said


def test_an_approved_call_is_not_withdrawn_by_a_message(desk):
    desk.say("Refund.")
    desk.app.approvals.approve(desk.app.approvals.pending()[0].id, by="ana")
    assert (desk.say("Well?").output, len(desk.paid)) == ("Heard: Well?", 1)


def test_the_call_runs_while_a_later_run_waits_for_something_else(desk):
    request = desk.kept()
    assert desk.say("Delete.").status == "awaiting_human"
    desk.app.approvals.approve(request.id, by="ana")
    assert (desk.app.resume("t").status, len(desk.paid)) == ("awaiting_human", 1)


def test_only_the_requests_that_are_to_be_kept_stay(desk):
    desk.say("Both.")
    desk.say("Any news?")
    assert [(r.tool, r.status) for r in desk.app.approvals.list()] == [
        ("refund", "pending"),
        ("delete", "withdrawn"),
    ]


def test_the_model_cannot_ask_twice_and_can_take_it_back(desk):
    request = desk.kept()
    assert "still awaits review" in desk.say("Refund.").output
    assert "It is withdrawn" in desk.say("Take it back.").output
    assert (desk.app.approvals.get(request.id).status, desk.paid) == ("withdrawn", [])
    assert desk.say("Refund.").status == "awaiting_human"


def test_cancelling_a_later_run_leaves_it_and_cancelling_the_idle_thread_does_not(desk):
    request = desk.kept()
    desk.say("Delete.")
    desk.app.cancel("t")
    assert desk.app.approvals.pending() == [request]
    desk.app.cancel("t")
    assert desk.app.approvals.pending() == []
    assert "Not run" in desk.say("Well?").state["messages"][-3].text


@pytest.mark.slow
def test_a_kept_request_expires_on_an_idle_thread(make_app):
    desk = Desk(make_app, expires=0.7)
    desk.kept()
    with desk.app.worker():
        until(lambda: "Nobody approved it in time" in desk.last_words())


def test_the_call_gets_its_own_runs_settings_which_then_go(desk, sql):
    with desk.app.worker():
        desk.app.wait(desk.app.submit("g", "Refund.", thread_id="t", context={"plan": "gold"}).id)
        desk.app.wait(desk.app.submit("g", "Any news?", thread_id="t").id)
        desk.app.approvals.approve(desk.app.approvals.pending()[0].id, by="ana")
        until(lambda: "News" in desk.last_words())
        desk.app.wait(desk.app.submit("g", "Thanks.", thread_id="t").id)
    assert desk.paid == [(5, {"plan": "gold"})]
    assert sql("SELECT count(settings) FROM threadkeep_runs") == [(0,)]


@pytest.mark.slow
def test_a_call_that_is_put_off_holds_no_message_back(desk):
    desk.errors.append(RetryLater(0.6))
    desk.app.approvals.approve(desk.kept().id, by="ana")
    desk.app.resume("t")
    assert (desk.say("Well?").output, desk.paid) == ("Heard: Well?", [])
    time.sleep(0.6)
    desk.app.resume("t")
    assert ("Refunded." in desk.last_words(), len(desk.paid)) == (True, 1)


def test_a_doubt_goes_to_the_inbox_and_the_model_is_told(desk):
    desk.errors.append(TimeoutError())
    desk.app.approvals.approve(desk.kept().id, by="ana")
    assert "may or may not" in desk.app.resume("t").output
    assert [request.kind for request in desk.app.approvals.pending()] == ["doubt"]


def test_a_copy_or_a_restore_does_not_make_the_approved_call_unasked(desk, new_database):
    desk.app.approvals.approve(desk.kept().id, by="ana")
    with App({"g": desk.graph}, new_database()) as other:
        other.threads.import_(desk.app.threads.export("t"))
        other.run("g", "Well?", thread_id="t")
        assert "imported" in other.approvals.pending()[0].description
    desk.app.report_restore()
    desk.say("Well?")
    assert desk.paid == []


def test_a_nodes_call_keeps_its_request_by_holding_the_message_back(desk, make_app):
    def work(state):
        if state["messages"][-1].text == "Refund.":
            desk.refund(5)

    app = make_app(StateGraph(MessagesState).add_node(work).add_edge(START, "work"))
    app.run("g", "Refund.", thread_id="t")
    assert app.run("g", "Any news?", thread_id="t").status == "queued"
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    assert (app.resume("t").status, len(desk.paid)) == ("succeeded", 1)


def test_a_detached_calls_update_reaches_the_state_once(desk, make_app):
    class State(AgentState):
        refunded: Annotated[int, operator.add] = 0

    desk.refund.updates(lambda call: {"refunded": call.args["cents"]})
    desk.app = make_app(agent(FunctionModel(reply), tools=[desk.refund], state=State))
    desk.app.approvals.approve(desk.kept().id, by="ana")
    assert desk.app.resume("t").state["refunded"] == desk.say("Thanks.").state["refunded"] == 5


def test_a_follow_up_does_not_run_a_graphs_own_nodes_again(desk, make_app):
    mails = []
    graph = StateGraph(MessagesState).add_node("mail", lambda state: mails.append(state["messages"][-1].text))
    graph.add_node("model", ModelNode(FunctionModel(reply), tools=[desk.refund], on_calls="tools"))
    graph.add_node("tools", ToolsNode([desk.refund], then="model"))
    desk.app = make_app(graph.add_edge(START, "mail").add_edge("mail", "model"))
    desk.app.approvals.approve(desk.kept().id, by="ana")
    desk.app.resume("t")
    assert (mails, len(desk.paid), "Refunded." in desk.last_words()) == (["Refund.", "Any news?"], 1, True)


def test_a_follow_up_with_nothing_to_do_does_not_bury_a_failed_run(desk, make_app):
    errors = [OSError()]

    def flaky(messages):
        if messages[-1].text == "Parcel?" and errors:
            raise errors.pop()
        return reply(messages)

    desk.app = make_app(agent(FunctionModel(flaky), tools=[desk.refund]))
    desk.app.approvals.approve(desk.kept().id, by="ana")
    with pytest.raises(RunFailed):
        desk.say("Parcel?")
    assert (desk.app.resume("t").output, len(desk.paid)) == ("Heard: Parcel?", 1)


def test_a_detached_call_never_gets_another_runs_context(desk):
    with desk.app.worker():
        desk.app.wait(desk.app.submit("g", "Refund.", thread_id="t", context={"account": "A"}).id)
    desk.say("Any news?")
    desk.app.approvals.approve(desk.app.approvals.pending()[0].id, by="ana")
    desk.app.run("g", "Well?", thread_id="t", context={"account": "B"})
    desk.app.resume("t")
    assert desk.paid == [(5, {"account": "A"})]


@pytest.mark.parametrize("options", [{"context": {"db": "client"}}, {"compensate": True}])
def test_a_call_that_a_later_run_could_not_make_holds_the_message_back(desk, options):
    desk.app.run("g", "Refund.", thread_id="t", **options)
    assert (desk.say("Any news?").status, len(desk.app.approvals.pending())) == ("queued", 1)


def test_undoing_its_run_withdraws_a_detached_call(desk):
    assert desk.app.compensate(desk.kept().run_id).complete
    assert desk.app.approvals.pending() == []
