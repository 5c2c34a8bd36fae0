import pytest
from pydantic import BaseModel

from tests.graphs.crew import paying
from tests.support import results, until
from threadkeep import Approval, UsageError, tool
from threadkeep.graphs import Peer, agent, peers, plan_and_execute, supervisor, workflow
from threadkeep.nodes import AskNode
from threadkeep.state import AgentState
from threadkeep.testing import ScriptedModel, calls, replay, together


@tool(approval=True)
def book(seat: str) -> str:
    """Book a seat."""
    return f"booked {seat}"


class Answer(BaseModel):
    seat: str


def test_supervisor_asks_specialists_at_once(make_app):
    model = ScriptedModel([together(calls("a", task="kim"), calls("b", task="lee")), "both paid"])
    team = {"a": paying([], False), "b": paying([], False)}
    run = make_app({"g": supervisor(model, {"a": "Pays", "b": "Pays too"}), **team}).run("g", "go")
    assert (run.output, results(run)) == ("both paid", ["paid kim", "paid lee"])
    assert [spec.description for spec in model.prompts[0].tools][:2] == ["Pays", "Pays too"]


@pytest.mark.slow
def test_replay_of_a_parent_starts_no_child(make_app):
    log = []
    graphs = {
        "g": supervisor(ScriptedModel([calls("a", task="kim"), "ok"]), {"a": "Pays"}),
        "a": paying(log, False),
    }
    app = make_app(graphs)
    assert replay(graphs, app.threads.export(app.run("g", "go").thread_id)).divergence is None
    assert len(log) == 1


def test_peer_keeps_the_conversation_that_it_was_handed(make_app):
    desk = ScriptedModel([calls("book", seat="1A"), calls("hand_to_seats")])
    seats = ScriptedModel([calls("book", seat="2B"), "Booked.", "Welcome."])
    app = make_app(peers({"desk": Peer(desk, "Anything else"), "seats": Peer(seats, "Seats", [book])}))
    run = app.run("g", "A seat", thread_id="t")
    assert "no tool 'book'" in results(run)[0]
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    assert app.resume("t").output == "Booked."
    assert app.run("g", "Thanks", thread_id="t").output == "Welcome."


def test_rejection_replaces_only_the_unfinished_steps(make_app):
    first = ['["Look", "Book 1A", "Tell"]', "Looked.", calls("book", seat="1A")]
    model = ScriptedModel([*first, '["Book 9C"]', calls("book", seat="9C"), "Booked.", '{"seat": "9C"}'])
    app = make_app(plan_and_execute(model, tools=[book], output=Answer))
    run = app.run("g", "A seat", thread_id="t")
    assert run.state["working"]["done"] == [{"step": "Look", "result": "Looked."}]
    app.approvals.reject(app.approvals.pending()[0].id, by="ana", reason="Too dear")
    assert app.resume("t").state["plan"] == ["Look", "Book 9C"]
    assert any("Too dear" in message.text for message in model.prompts[3].messages)
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    assert app.resume("t").output == Answer(seat="9C")
    assert all(prompt.messages[-1].type != "ai" for prompt in model.prompts)


def test_planning_stops_at_its_limit_and_each_run_starts_afresh(make_app):
    model = ScriptedModel(['["Book"]', calls("book", seat="1A"), "Not booked.", "[]", "Hello."])
    app = make_app(plan_and_execute(model, tools=[book], max_plans=1))
    app.run("g", "A seat", thread_id="t")
    app.approvals.reject(app.approvals.pending()[0].id, by="ana")
    assert app.resume("t").output == "Not booked."
    assert app.run("g", "Hi", thread_id="t").output == "Hello."


def test_workflow_runs_functions_nodes_and_agents_in_order(make_app):
    class Post(AgentState):
        ok: bool = False

    editor = ScriptedModel(["edited"])
    stages = {
        "prepare": lambda state: {"working": {"tone": "dry"}},
        "draft": agent(ScriptedModel(["draft"])),
        "check": AskNode("Good?", into="ok", answer=bool),
        "edit": agent(editor),
    }
    app = make_app(workflow(stages, state=Post))
    app.run("g", "Write", thread_id="t")
    app.approvals.answer(app.approvals.pending()[0].id, True, by="ana")
    run = app.resume("t")
    assert (run.output, run.state["ok"], run.state["working"]) == ("edited", True, {"tone": "dry"})
    assert [message.type for message in editor.prompts[0].messages] == ["human", "ai", "human"]


def test_mistakes_are_named():
    model = ScriptedModel([])
    for make, words in (
        (lambda: supervisor(model, {"a": agent(model)}), "names to descriptions"),
        (lambda: peers({"a": agent(model)}), "names and Peers"),
        (lambda: peers({"a": Peer(model, "")}, state=AgentState), "subclass PeerState"),
        (lambda: plan_and_execute(model, state=dict), "subclass AgentState"),
        (lambda: workflow([agent(model)]), "names and stages"),
    ):
        with pytest.raises(UsageError, match=words):
            make()


def test_expired_approval_leads_to_a_new_plan(make_app):
    hurried = tool(book.fn, approval=Approval(expires=0.1))
    model = ScriptedModel(['["Book"]', calls("book", seat="1A"), "[]", "Too late."])
    app = make_app(plan_and_execute(model, tools=[hurried]))
    app.run("g", "A seat", thread_id="t")
    assert until(lambda: app.resume("t").output) == "Too late."
