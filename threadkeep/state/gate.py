"""The gate between a graph and its checkpoints."""

import copy
import uuid
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import StateGraph
from langgraph.types import Overwrite

from threadkeep.state.agent import RUN_FIELDS, AgentState
from threadkeep.state.lifecycle import lifecycles
from threadkeep.state.messages import as_messages


class Gate:
    def __init__(self, graph: Any) -> None:
        self.graph = graph.compile() if isinstance(graph, StateGraph) else graph.copy()
        self.serde = JsonPlusSerializer()
        schema = getattr(getattr(self.graph, "builder", None), "state_schema", dict)
        self.lifecycles = lifecycles(schema)
        self._defaults = dict(AgentState()) if issubclass(schema, AgentState) else {}

    def accept(self, input: Any) -> Any:
        if isinstance(input, str | BaseMessage) and hasattr(self.graph, "builder"):
            [message] = as_messages(input)
            return {"messages": [message.model_copy(update={"id": message.id or str(uuid.uuid4())})]}
        return input

    def begin(self, input: Any, stored: dict[str, Any]) -> Any:
        if not self._defaults:
            return input
        fresh = {k: self._defaults[k] for k in RUN_FIELDS if stored.get(k)}
        return {k: Overwrite(v) if k == "working" else v for k, v in fresh.items()} | input

    def values(self, values: dict[str, Any]) -> dict[str, Any]:
        return copy.deepcopy(self._defaults | values)

    def load(self, saved: CheckpointTuple) -> CheckpointTuple:
        return saved

    def commit(
        self, ns: str, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> None:
        pass
