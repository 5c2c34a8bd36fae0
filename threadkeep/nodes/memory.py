"""Nodes that remember, recall and forget where the graph says so, rather than when a model chooses."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.database.ids import derived_id
from threadkeep.errors import UsageError
from threadkeep.memory.bank import check_recall
from threadkeep.memory.item import Draft, Kind, Owner, Source, owned, readable
from threadkeep.memory.terms import MAX_QUERY_CHARACTERS
from threadkeep.models.window import AUTHOR
from threadkeep.nodes.common import messages_of, of_state, update
from threadkeep.seams import seam
from threadkeep.state.node import Node

OfState = Callable[[dict[str, Any]], Any]


class RecallNode(Node):
    """Cites the memories that best match the user's latest message, or the text that `query(state)` returns."""

    def __init__(self, query: OfState | None = None, *, kind: Kind | None = None, limit: int = 5) -> None:
        check_recall(kind, limit)
        self.name = "recall"
        self.query = None if query is None else _function(query, "RecallNode")
        self.kind, self.limit = kind, limit

    @seam("skipped_node")
    async def run(self, state: Mapping[str, Any], config: RunnableConfig) -> Command[Any]:
        scope = RunContext.of(config, "RecallNode")
        if self.query:
            query = await of_state(self.query, scope, state) or ""
        else:
            said = (m for m in reversed(messages_of(state, "RecallNode")) if isinstance(m, HumanMessage))
            query = next((str(message.text) for message in said if message.name != AUTHOR), "")
        if isinstance(query, str) and len(query) > MAX_QUERY_CHARACTERS:
            # Around a pasted document, the question comes first or last.
            half = MAX_QUERY_CHARACTERS // 2
            query = f"{query[: half - 1]} {query[-half:]}"
        found = await scope.memory.recall(readable(scope), query, self.kind, self.limit)
        return _citing([memory.id for memory in reversed(found)], scope, NodeTask(config, state))


class RememberNode(Node):
    """Remembers and cites what `what(state)` returns: a text, a dict of data, a list of those, or `None`."""

    def __init__(self, what: OfState, *, kind: Kind = "semantic", source: Source = "model") -> None:
        self.name = "remember"
        self.what = _function(what, "RememberNode")
        self._like = Draft(text="-", kind=kind, source=source)

    async def run(self, state: Mapping[str, Any], config: RunnableConfig) -> Command[Any]:
        scope, site = RunContext.of(config, "RememberNode"), NodeTask(config, state)
        # The ids follow from the task, so a resume stores nothing twice even if `what` words it anew.
        drafts = [
            dataclasses.replace(
                self._like,
                id=derived_id(scope.run_id, site.task, place),
                text=None if isinstance(content, dict) else content,
                data=content if isinstance(content, dict) else None,
                thread_id=scope.thread_id,
            )
            for place, content in enumerate(_listed(await of_state(self.what, scope, state)))
        ]
        await scope.batch.flush()  # a restart must come back to this task
        stored = await scope.memory.remember(Owner.of(scope), drafts, scope.batch)
        return _citing([memory.id for memory in stored], scope, site)


class ForgetNode(Node):
    """Forgets the run's own memories whose ids `which(state)` returns: one id, a list, or `None`."""

    def __init__(self, which: OfState) -> None:
        self.name = "forget"
        self.which = _function(which, "ForgetNode")

    @seam("skipped_node")
    async def run(self, state: Mapping[str, Any], config: RunnableConfig) -> Command[Any]:
        scope = RunContext.of(config, "ForgetNode")
        own = owned(scope, scope.origins)
        for id in _listed(await of_state(self.which, scope, state)):
            await scope.memory.forget(id, own, "graph", scope.batch)
        return _citing([], scope, NodeTask(config, state))


def _function(given: OfState, node: str) -> OfState:
    if not callable(given):
        raise UsageError(f"{node} takes a function of the state; got {type(given).__name__}.")
    return given


def _listed(answer: Any) -> list[Any]:
    return list(answer) if isinstance(answer, list | tuple) else [answer] if answer else []


def _citing(ids: list[str], scope: RunContext, site: NodeTask) -> Command[Any]:
    return update(scope, site, [("memories", ids)] if ids else [], None)
