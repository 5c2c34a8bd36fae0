"""The supervisor: an agent that gives tasks to specialists, and answers from what they report."""

from collections.abc import Collection, Mapping
from typing import Any

from langgraph.graph import StateGraph

from threadkeep.errors import UsageError
from threadkeep.graphs.agent import agent
from threadkeep.models import ModelLike
from threadkeep.nodes.model import Instructions
from threadkeep.state import AgentState
from threadkeep.tools.delegation import delegate

LEAD = (
    "You lead a team. Give each part of the work to the specialist that it suits, several at once if the parts "
    "do not depend on each other. Then answer from what they report."
)


def supervisor(
    model: ModelLike,
    specialists: Mapping[str, str],
    *,
    tools: Collection[object] = (),
    instructions: Instructions = LEAD,
    state: type[Any] = AgentState,
    output: Any = None,
) -> StateGraph[Any]:
    """A graph in which a model delegates tasks to specialists.

    `specialists` maps the names of other graphs of the App to what each is good for.

    Each task is a run of its own, which sees only what the supervisor wrote to it.
    """
    if not (
        isinstance(specialists, Mapping) and specialists and {type(v) for v in specialists.values()} == {str}
    ):
        raise UsageError(
            "specialists maps names to descriptions, such as {'billing': 'Refunds and invoices'}. "
            "Give the graphs themselves to the App, under those names."
        )
    team = [delegate(name, description) for name, description in specialists.items()]
    return agent(model, tools=[*team, *tools], instructions=instructions, state=state, output=output)
