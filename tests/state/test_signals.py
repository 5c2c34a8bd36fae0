"""Hand-overs from a subgraph, however its parent runs it."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.errors import InvalidUpdateError
from langgraph.managed import RemainingSteps
from langgraph.types import Command, interrupt

from tests.state.graphs import cause, chain, go_on, parallel, writes
from threadkeep.state import StateRefused


class Team(TypedDict):
    log: Annotated[list[str], operator.add]
    lead: str


class Member(Team):
    left: RemainingSteps


def as_a_node(child):
    return child


def in_a_function(child):
    return lambda state: child.invoke(state)


def looked_up_in_an_async_function(child):
    members = {"only": child}

    async def call(state):
        return await members["only"].ainvoke(state)

    return call


def led(child):
    graph = chain(Team, child=child)
    return graph.add_node("x", writes({"log": ["x"]})).add_node("y", writes({"log": ["y"]}))


@pytest.fixture(params=[as_a_node, in_a_function, looked_up_in_an_async_function])
def team(request, make_app):
    return lambda child: make_app(led(request.param(child.compile())))


@pytest.fixture(params=[as_a_node, in_a_function, looked_up_in_an_async_function])
def called_team(request, make_app):
    """The parent is itself called by a function, so no gate stands between it and its child."""

    def build(child):
        parent = led(request.param(child.compile())).compile()
        return make_app(chain(Team, parent=looked_up_in_an_async_function(parent)))

    return build


def to(node, **update):
    return Command(graph=Command.PARENT, goto=node, update={"log": [f"to {node}"], **update})


def test_its_managed_values_are_left_out_and_a_slip_is_not(team):
    app = team(chain(Member, a=lambda state: to("x", left=state["left"])))
    assert app.run("g", {}).state == {"log": ["to x", "x"]}
    assert cause(StateRefused, team(chain(Member, a=writes(to("x", lfet=1)))).run, "g", {}).path == "lfet"


def test_parallel_hand_overs_all_arrive(team):
    first, second = to("x", lead="kim"), to("y", lead="kim")
    for child in (parallel(Team, a=writes(first), b=writes(second)), chain(Team, a=writes([first, second]))):
        state = team(child).run("g", {}).state
        assert (sorted(state["log"]), state["lead"]) == (["to x", "to y", "x", "y"], "kim")


def test_hand_overs_that_disagree_are_refused(team):
    app = team(parallel(Team, a=writes(to("x", lead="kim")), b=writes(to("y", lead="bo"))))
    refusal = cause(StateRefused, app.run, "g", {})
    assert refusal.path == "lead" and "one value per step" in refusal.rule


def test_a_hand_over_waits_for_a_pause_beside_it(team):
    app = team(parallel(Team, a=writes(to("x")), b=lambda state: to("y", lead=interrupt("Who?"))))
    assert app.run("g", {}, thread_id="t").status == "awaiting_human"
    state = go_on(app, answer="bo").state
    assert (sorted(state["log"]), state["lead"]) == (["to x", "to y", "x", "y"], "bo")


def test_parallel_hand_overs_all_arrive_at_a_parent_that_a_function_calls(called_team):
    first, second = to("x", lead="kim"), to("y")
    for child in (parallel(Team, a=writes(first), b=writes(second)), chain(Team, a=writes([first, second]))):
        state = called_team(child).run("g", {}).state
        assert (sorted(state["log"]), state["lead"]) == (["to x", "to y", "x", "y"], "kim")


@pytest.mark.parametrize("second", ["bo", "kim"])
def test_such_a_parent_fails_on_two_values_for_one_field(called_team, second):
    app = called_team(parallel(Team, a=writes(to("x", lead="kim")), b=writes(to("y", lead=second))))
    assert "'lead'" in str(cause(InvalidUpdateError, app.run, "g", {}))


def test_such_a_parent_waits_for_a_pause_beside_a_hand_over(called_team):
    app = called_team(parallel(Team, a=writes(to("x")), b=lambda state: to("y", lead=interrupt("Who?"))))
    assert app.run("g", {}, thread_id="t").status == "awaiting_human"
    state = go_on(app, answer="bo").state
    assert (sorted(state["log"]), state["lead"]) == (["to x", "to y", "x", "y"], "bo")
