"""The crash test passes a sound agent, and catches an unsound one."""

from contextlib import suppress

import httpx
import pytest
from langchain.agents import create_agent
from langchain_core import tools as lc
from langgraph.graph import START, StateGraph

from tests.tools.chat import Chat
from threadkeep import ToolError, UsageError, tool
from threadkeep.graphs import agent
from threadkeep.nodes import wait_for
from threadkeep.nodes.middleware import ThreadkeepMiddleware
from threadkeep.state import AgentState
from threadkeep.testing import ScriptedModel, calls, crash_test, effect, happened, kills, together

kills.preload(__name__)


def sound():
    @lc.tool
    def pay(cents: int) -> str:
        """Pay."""
        effect(f"pay {cents}")
        return "paid"

    middleware = ThreadkeepMiddleware([tool(pay, approval=True)])
    return create_agent(Chat(script=[calls("pay", cents=5)]), [pay], middleware=[middleware])


def unsound():
    @tool(effect="read")
    def look():
        effect("pay in a read tool")

    @tool(effect="idempotent")
    def keyed(call):
        if not happened(call.key):
            effect("pay under a key", key=call.key)

    graph = agent(ScriptedModel([together(calls("look"), calls("keyed")), "done"]), tools=[look, keyed])
    # The node runs by itself. Beside another, that one's write could be the boundary that follows its effect.
    graph.edges.remove((START, "model"))
    graph.add_node("plain", lambda state: effect("pay in a node"))
    return graph.add_edge(START, "plain").add_edge("plain", "model")


def overconfident():
    @tool(fails_on=httpx.HTTPError)
    def wide():
        effect("pay with a wide fails_on", errors=[httpx.ReadTimeout("No answer.")])

    @tool
    def catching():
        try:
            effect("pay and catch everything")
        except Exception as error:
            raise ToolError("It failed.") from error

    return agent(ScriptedModel([together(calls("wide"), calls("catching")), "done"]), tools=[wide, catching])


def harmless():
    return agent(ScriptedModel(["done"]))


@pytest.mark.slow
def test_an_existing_agent_with_the_middleware_pays_once_wherever_it_is_killed():
    report = crash_test(sound, "go")
    report.check()
    assert (report.effects, report.bad_answers) == ({"pay 5": 1}, 3)
    assert {"after writing threadkeep_calls", "after the effect 'pay 5'"} <= {
        d.partition(" (")[0] for d in report.doubts
    }


@pytest.mark.slow
def test_effects_outside_the_registry_are_caught():
    report = crash_test(unsound, "go")
    assert not report
    assert {(p.effect, p.times) for p in report.problems} == {("pay in a node", 2), ("pay in a read tool", 2)}
    assert {p.effect for p in report.problems if p.error} == {"pay in a node", "pay in a read tool"}
    with pytest.raises(
        AssertionError, match=r"Killed after the effect 'pay in a node' .* 2 times instead of 1"
    ):
        report.check()


@pytest.mark.slow
def test_a_tool_that_takes_a_lost_answer_for_a_refusal_is_caught():
    report = crash_test(overconfident, "go")
    assert {(problem.hidden, problem.error) for problem in report.problems} == {
        ("wide", "ReadTimeout"),
        ("catching", "TimeoutError"),
        ("catching", "ConnectionResetError"),
        ("catching", "JSONDecodeError"),
    }
    with pytest.raises(AssertionError, match=r"With ReadTimeout after .* wide is on record as failed"):
        report.check()


def test_a_test_that_could_not_fail_is_refused():
    with pytest.raises(UsageError, match="no effect to watch"):
        crash_test(harmless, "go")
    with pytest.raises(UsageError, match="top level of a module"):
        crash_test(lambda: harmless(), "go")


def paying_node():
    @tool(key=lambda args: args["invoice"], approval=True)
    def pay(invoice: str) -> int:
        effect(f"pay {invoice}")
        return 77

    @tool
    def thank(news: str) -> None:
        effect(f"thank for {news}")

    def settle(state):
        thank(wait_for("settled", key=pay("a") + 1))
        with suppress(TimeoutError):
            wait_for("complaint", timeout=0.01)

    return StateGraph(AgentState).add_node(settle).add_edge(START, "settle")


def node_that_acts_before_its_wait():
    def settle(state):
        effect("mail")
        wait_for("settled")

    return StateGraph(AgentState).add_node(settle).add_edge(START, "settle")


def news_of(key):
    return f"payment {key}"


@pytest.mark.slow
def test_a_node_that_calls_tools_and_waits_acts_once_wherever_it_is_killed():
    report = crash_test(paying_node, "go", signals={"settled": news_of}, tenant="acme")
    report.check()
    assert report.effects == {"pay a": 1, "thank for payment 78": 1}
    assert any(doubt.startswith("after the effect 'pay a'") for doubt in report.doubts)


@pytest.mark.slow
def test_an_effect_that_a_waiting_node_has_outside_a_tool_is_caught():
    report = crash_test(node_that_acts_before_its_wait, "go", signals={"settled": None})
    assert {problem.effect for problem in report.problems} == {"mail"}


def test_a_wait_that_nothing_would_end_is_refused():
    with pytest.raises(kills.ChildFailed, match=r"waits for 'settled'\. Give crash_test signals="):
        crash_test(node_that_acts_before_its_wait, "go")
