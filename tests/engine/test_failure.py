from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph

from threadkeep import RunFailed
from threadkeep.database.codec import Codec


class State(TypedDict):
    total: int


def test_failure_names_its_node_and_line_without_a_causes_message_and_outlasts_a_retry(make_app, sql):
    secrets = ["hunter" + "2"]

    def divide(state):
        try:
            if secrets:
                raise KeyError(secrets.pop())
        except KeyError as error:
            raise ValueError("No rate") from error

    inner = StateGraph(State).add_node(divide).add_edge(START, "divide").compile()
    graph = StateGraph(State).add_sequence([("first", lambda state: {"total": 1}), ("price", inner)])
    app = make_app(graph.add_edge(START, "first"))
    with pytest.raises(RunFailed):
        app.run("g", {"total": 0}, thread_id="t")
    assert app.resume("t").error is None
    [(stored,)] = sql("SELECT failure FROM threadkeep_runs")
    failure = Codec().load(stored)
    assert (failure["nodes"], failure["step"], failure["error"]) == (
        ["price", "divide"],
        2,
        "ValueError: No rate",
    )
    assert app.threads.state("t", failure["checkpoint_id"]) == {"total": 1}
    assert "raise KeyError(secrets.pop())" in failure["traceback"]
    assert "hunter2" not in stored
