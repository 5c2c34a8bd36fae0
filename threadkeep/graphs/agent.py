"""The agent: a model that calls tools until it has an answer."""

from collections.abc import Collection
from typing import Any

from langgraph.graph import END, START, StateGraph

from threadkeep.errors import UsageError
from threadkeep.models import ModelLike, Summarize
from threadkeep.nodes import ModelNode, ToolsNode, read_long_result
from threadkeep.nodes.model import Instructions, Show
from threadkeep.state import AgentState
from threadkeep.tools.decorator import by_name


def agent(
    model: ModelLike,
    *,
    tools: Collection[object] = (),
    instructions: Instructions = None,
    state: type[Any] = AgentState,
    output: Any = None,
    summarize: Summarize | bool = True,
    show: Show = (),
) -> StateGraph[Any]:
    """A graph in which a model calls tools until it has an answer.

    Its nodes are "model" and "tools". It is not compiled, so you can add to it.

    With `output`, the run's output is a value of that type. `show` names the fields that the model sees.
    """
    if not isinstance(state, type):
        raise UsageError(f"state is a class, not an instance: write state={type(state).__name__}.")
    graph = StateGraph(state)
    tools = list(by_name(tools).values())
    if summarize and tools:
        tools.append(read_long_result)
    think = ModelNode(
        model,
        tools=tools,
        instructions=instructions,
        show=show,
        output=output,
        summarize=summarize,
        on_calls="tools",
    )
    graph.add_node("model", think, destinations=("tools", END))
    graph.add_node("tools", ToolsNode(tools))
    graph.add_edge(START, "model")
    graph.add_edge("tools", "model")
    return graph
