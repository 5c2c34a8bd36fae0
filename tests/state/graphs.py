"""Small graphs and checks that the state tests share."""

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from threadkeep import RunFailed


def chain(state, **nodes):
    """A graph that runs its nodes in order."""
    graph = StateGraph(state)
    last = START
    for name, node in nodes.items():
        graph.add_node(name, node)
        graph.add_edge(last, name)
        last = name
    return graph


def parallel(state, **nodes):
    graph = StateGraph(state)
    for name, node in nodes.items():
        graph.add_node(name, node)
        graph.add_edge(START, name)
    return graph


def writes(update):
    return lambda state: update


def wait(state):
    interrupt("Go on?")


def go_on(app, thread="t", answer="yes"):
    for request in app.approvals.pending(thread):
        app.approvals.answer(request.id, answer, by="ana")
    return app.resume(thread)


def cause(kind, call, *args, **kwargs):
    """The error of this kind with which a run fails."""
    with pytest.raises((RunFailed, kind)) as caught:
        call(*args, **kwargs)
    error = caught.value if isinstance(caught.value, kind) else caught.value.__cause__
    assert isinstance(error, kind), repr(error)
    return error


def typed(value):
    """The value with its types spelled out, since `==` takes 1 for 1.0 and ignores time zones."""
    if isinstance(value, dict):
        return type(value), [(typed(key), typed(item)) for key, item in value.items()]
    if isinstance(value, list):
        return list, [typed(item) for item in value]
    if isinstance(value, tuple):
        return type(value), [typed(item) for item in value]
    if isinstance(value, set | frozenset):
        return type(value), sorted(repr(typed(item)) for item in value)
    return type(value), repr(value)
