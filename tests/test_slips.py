"""A first-time user's slips get an error that says what to write instead."""

import pytest

from threadkeep import Approval, InvalidDecision, NotAllowed, UsageError, tool
from threadkeep.graphs import agent
from threadkeep.state import AgentState
from threadkeep.testing import ScriptedModel, calls


@tool(approval=Approval(approvers=["ana"]))
def water(litres: int) -> str:
    return "watered"


def test_expiry_given_as_text():
    with pytest.raises(UsageError, match="in seconds or as a timedelta"):
        Approval(expires="1d")


def test_state_given_as_an_instance():
    with pytest.raises(UsageError, match="write state=AgentState"):
        agent(ScriptedModel([]), state=AgentState())


def test_tool_given_in_place_of_its_name():
    with pytest.raises(UsageError, match="name of a tool"):
        calls(water, litres=5)


def test_slips_in_a_decision_leave_the_request_open(make_app):
    app = make_app({"garden": agent(ScriptedModel([calls("water", litres=5)]), tools=[water])})
    app.run("garden", "Water the roses")
    [request] = app.approvals.pending()
    with pytest.raises(UsageError, match="Give the request's id, not a whole Request"):
        app.approvals.approve(request, by="ana")
    with pytest.raises(InvalidDecision):
        app.approvals.approve(request.id, by="ana", args={"liters": 3})
    with pytest.raises(NotAllowed):
        app.approvals.approve(request.id, by="bo")
    assert app.approvals.pending() == [request]
