"""The workflow: stages in a fixed order, some of which are agents."""

from collections.abc import Mapping
from typing import Any

from langgraph.graph import END, START, StateGraph

from threadkeep.database.ids import new_id
from threadkeep.errors import UsageError
from threadkeep.models.window import notice
from threadkeep.state import AgentState
from threadkeep.state.node import as_mapping


def workflow(stages: Mapping[str, Any], *, state: type[Any] = AgentState) -> StateGraph[Any]:
    """Runs each stage once, in order. A stage is a function, a node or a graph, and they share the state."""
    if not (isinstance(stages, Mapping) and stages):
        raise UsageError("workflow takes a dict of names and stages, such as {'draft': agent(model)}.")
    graph, before = StateGraph(state), START
    for name, stage in stages.items():
        stage = stage.compile() if isinstance(stage, StateGraph) else stage
        if before != START and "messages" in getattr(stage, "channels", ()):
            graph.add_node(f"before_{name}", _take_turn).add_edge(before, f"before_{name}")
            before = f"before_{name}"
        graph.add_node(name, stage).add_edge(before, name)
        before = name
    return graph.add_edge(before, END)


def _take_turn(state: Any) -> dict[str, Any]:
    """A model that is shown another's reply last would take it for the start of its own."""
    messages = as_mapping(state).get("messages")
    if messages and messages[-1].type == "ai":
        return {"messages": [notice("The next stage begins. Follow your instructions.", new_id())]}
    return {}
