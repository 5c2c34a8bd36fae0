"""A graph that is run by LangGraph's own rules for hints and keys."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.managed import RemainingSteps
from pydantic import BaseModel

from tests.state.graphs import cause, chain, go_on, typed, wait, writes
from threadkeep import UsageError
from threadkeep.state import InvalidInput, StateRefused, lenient, strict


class Loose(TypedDict):
    count: int
    names: Annotated[list[str], operator.add]
    left: RemainingSteps


def sloppy():
    return chain(
        Loose, a=writes({"count": "7", "names": [1], "extra": 1}), b=writes({"count": None, "extra": 2})
    )


def test_it_ends_as_on_langgraph_and_warns_once_for_each_field(make_app, caplog):
    given, app = {"names": [0], "stray": "secret"}, make_app(lenient(sloppy()))
    for _ in range(2):
        assert typed(app.run("g", given).state) == typed(sloppy().compile().invoke(given))
    warnings = [record.getMessage() for record in caplog.records if "does not fit" in record.getMessage()]
    assert sorted(text.split("'")[1] for text in warnings) == ["count", "extra", "names", "stray"]
    assert "secret" not in caplog.text


def test_its_values_are_not_converted_by_a_restart(make_app):
    graph = lenient(chain(Loose, a=writes({"count": "7", "names": [1]}), wait=wait).compile())
    make_app(graph).run("g", {}, thread_id="t")
    assert go_on(make_app(graph)).state == {"count": "7", "names": [1]}


@pytest.mark.parametrize("update", [{"count": None}, {"names": [1]}, {"extra": 1}])
def test_a_refusal_names_the_switch(make_app, update):
    app = make_app(chain(Loose, a=writes(update)))
    assert "threadkeep.state.lenient" in str(cause(StateRefused, app.run, "g", {}))
    assert "threadkeep.state.lenient" in str(
        cause((InvalidInput if "names" not in update else StateRefused), app.run, "g", update)
    )


def test_what_langgraph_could_not_run_either_is_still_refused_without_that_advice(make_app):
    class Model(BaseModel):
        count: int = 0

    for graph in (chain(Model, a=writes({"count": "x"})), chain(Loose, a=writes({"count": object()}))):
        assert "lenient" not in str(cause(StateRefused, make_app(lenient(graph)).run, "g", {}))


def test_a_subgraph_follows_its_parent_unless_it_is_marked(make_app):
    def called(child):
        return lambda state: child.invoke({})

    for node in (sloppy().compile(), called(sloppy().compile())):
        assert make_app(lenient(chain(Loose, child=node))).run("g", {}).state["count"] is None
    cause(StateRefused, make_app(lenient(chain(Loose, child=strict(sloppy().compile())))).run, "g", {})


def test_a_managed_value_in_an_input_or_an_edit_is_left_out(make_app):
    app = make_app(chain(Loose, a=writes({})))
    assert app.run("g", {"count": 1, "left": 3}, thread_id="t").state == {"count": 1, "names": []}
    app.threads.edit(
        "t", {"count": 2, "left": 3}, by="ana", expected=app.threads.snapshot("t")["checkpoint_id"]
    )
    assert app.threads.state("t") == {"count": 2, "names": []}


def test_only_a_graph_can_be_marked():
    with pytest.raises(UsageError, match="take a graph"):
        lenient(sloppy)
