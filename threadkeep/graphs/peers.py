"""Peers: agents that share one conversation, and hand it to each other."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from langgraph.graph import END, START, StateGraph

from threadkeep.errors import UsageError
from threadkeep.models import ModelLike
from threadkeep.nodes import ModelNode, ToolsNode, read_long_result
from threadkeep.nodes.model import Instructions
from threadkeep.state import AgentState
from threadkeep.tools.decorator import by_name, tool
from threadkeep.tools.tool import Tool


@dataclass(frozen=True)
class Peer:
    """One agent of `peers`. Its `description` tells the others when to hand over to it."""

    model: ModelLike
    description: str
    tools: Collection[object] = ()
    instructions: Instructions = None


class PeerState(AgentState):
    """`speaker` is the peer that has the conversation. It also gets the user's next message."""

    speaker: str | None = None


def peers(team: Mapping[str, Peer], *, state: type[PeerState] = PeerState) -> StateGraph[Any]:
    """A graph of agents that share one conversation.

    The first peer starts. Each has its own tools, and a `hand_to_NAME` tool for each of the others.
    """
    if not (isinstance(team, Mapping) and team and all(isinstance(peer, Peer) for peer in team.values())):
        raise UsageError(
            "peers takes a dict of names and Peers, such as {'sales': Peer(model, 'New orders')}."
        )
    if not issubclass(state, PeerState):
        raise UsageError(f"The state of peers must subclass PeerState, and {state.__name__} does not.")
    hand_offs = {name: _hand_off(name, peer) for name, peer in team.items()}

    def speaker(state: Any) -> str:
        return str(state.speaker) if state.speaker in team else next(iter(team))

    graph = StateGraph(state)
    graph.add_conditional_edges(START, speaker, list(team))
    for name, peer in team.items():
        others = [hand_off for other, hand_off in hand_offs.items() if other != name]
        tools, acts = [*by_name(peer.tools).values(), *others, read_long_result], f"{name}_tools"
        think = ModelNode(peer.model, tools=tools, instructions=peer.instructions, on_calls=acts)
        graph.add_node(name, think, destinations=(acts, END))
        graph.add_node(acts, ToolsNode(tools))
        graph.add_conditional_edges(acts, speaker, list(team))
    return graph


def _hand_off(name: str, peer: Peer) -> Tool[[], str]:
    @tool(
        name=f"hand_to_{name}",
        description=f"Hand the conversation to {name}: {peer.description}",
        effect="read",
    )
    def hand_off() -> str:
        return f"{name} has the conversation now."

    hand_off.updates(lambda call: {"speaker": name})
    return hand_off
