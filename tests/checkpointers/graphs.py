"""Plain LangGraph graphs. Each function takes a saver."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt


def extend(current, writes):
    return [*current, *(item for write in writes for item in write)]


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    value: Any


class DeltaLog(TypedDict):
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=4)]


def _chain(state, *nodes):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0][0])


def _count(state):
    return {"log": [len(state["log"])]}


def counting(saver):
    return _chain(Log, ("a", _count), ("b", _count)).compile(saver)


def delta(saver):
    return _chain(DeltaLog, ("a", _count), ("b", _count)).compile(saver)


def nested(saver):
    ask = ("ask", lambda _: {"log": [interrupt("first?"), interrupt("second?")]})
    return _chain(Log, ("inner", _chain(Log, ("a", _count), ask).compile()), ("b", _count)).compile(saver)


def fanning(saver):
    """Sends each of `value`'s items to a task of its own. A task given "ask" waits for an answer."""
    graph = StateGraph(Log).add_node(
        "each", lambda item: {"log": [interrupt("?") if item == "ask" else item]}
    )
    graph.add_conditional_edges(START, lambda state: [Send("each", item) for item in state["value"]])
    return graph.compile(saver)


def failing_once(saver):
    failures = [ValueError("once")]

    def flaky(state):
        if failures:
            raise failures.pop()
        return _count(state)

    return _chain(Log, ("a", _count), ("flaky", flaky)).compile(saver)


def functional(saver):
    ran = []

    @task
    def square(n):
        ran.append(n)
        return n * n

    @entrypoint(checkpointer=saver)
    def total(numbers, *, previous=None):
        squares = [square(n).result() for n in numbers]
        return [(previous or [0])[0] + sum(squares) + interrupt("add?"), list(ran)]

    return total
