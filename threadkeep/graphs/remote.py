"""A remote agent, as a graph that can be run or delegated to like any other."""

from collections.abc import Mapping
from typing import Any

from langgraph.graph import END, START, StateGraph

from threadkeep.nodes.remote import RemoteNode
from threadkeep.state import AgentState


def remote_agent(url: str, *, headers: Mapping[str, str] | None = None) -> StateGraph[Any]:
    """The A2A agent whose card is under `url`. `headers` go with each request, and are never stored."""
    graph = StateGraph(AgentState).add_node("remote", RemoteNode(url, headers=headers))
    return graph.add_edge(START, "remote").add_edge("remote", END)
