"""The agent: a model that calls tools until it has an answer."""

from collections.abc import Callable, Collection
from typing import Any

from langgraph.graph import END, START, StateGraph

from threadkeep.models import ModelLike
from threadkeep.nodes import ModelNode, ToolsNode
from threadkeep.state import AgentState


def agent(
    model: ModelLike,
    *,
    tools: Collection[object] = (),
    instructions: str | Callable[[dict[str, Any]], str] | None = None,
    state: type[Any] = AgentState,
) -> StateGraph[Any]:
    """A graph with the nodes "model" and "tools". It is not compiled, so it can be added to."""
    graph = StateGraph(state)
    think = ModelNode(model, tools=tools, instructions=instructions, on_calls="tools")
    graph.add_node("model", think, destinations=("tools", END))
    graph.add_node("tools", ToolsNode(tools))
    graph.add_edge(START, "model")
    graph.add_edge("tools", "model")
    return graph
