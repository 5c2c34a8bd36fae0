"""Reads what a step changed from its checkpoint and the one before it."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import CheckpointTuple

from threadkeep.checkpointers.reader import Reader
from threadkeep.database.pool import Database
from threadkeep.engine.programs import Programs
from threadkeep.events.durable import Step
from threadkeep.events.event import StepEvent
from threadkeep.state.messages import as_messages
from threadkeep.state.values import clone, same
from threadkeep.tables.run_record import StoredRun


class Steps:
    """One run's steps. An App that lacks the graph cannot load its state, and gives only their numbers."""

    def __init__(self, db: Database, programs: Programs, run: StoredRun) -> None:
        self._thread_id = run.thread_id
        self._program = programs.find(run.graph)
        self._reader = self._program and Reader(db, self._program.gate)

    async def event(self, step: Step, cursor: str) -> StepEvent:
        update: dict[str, Any] = {}
        before, now = await self._load(step.parent), await self._load(step.id)
        if self._program and now and isinstance(fields := self._program.graph.stream_channels_asis, list):
            for name in fields:
                update |= _change(name, self._program.graph.channels[name], before, now)
        metadata: Any = now.metadata if now else {}
        return StepEvent(step.number, tuple(metadata.get("nodes", ())), update, step.id, cursor=cursor)

    async def _load(self, checkpoint_id: str | None) -> CheckpointTuple | None:
        """As it was stored: a step's past is not migrated."""
        if not self._reader or not checkpoint_id:
            return None
        config: RunnableConfig = {
            "configurable": {
                "thread_id": self._thread_id,
                "checkpoint_ns": "",
                "checkpoint_id": checkpoint_id,
            }
        }
        return next(iter([saved async for saved in self._reader.alist(config)]), None)


def _change(name: str, channel: Any, before: CheckpointTuple | None, now: CheckpointTuple) -> dict[str, Any]:
    if now.checkpoint["channel_versions"].get(name) == (
        before and before.checkpoint["channel_versions"].get(name)
    ):
        return {}
    if isinstance(channel, DeltaChannel):
        writes = [value for _, key, value in (before and before.pending_writes) or () if key == name]
        added = [item for write in writes for item in (write if isinstance(write, list) else [write])]
        return {name: as_messages(added) if name == "messages" else added} if added else {}
    if name not in (values := now.checkpoint["channel_values"]):
        return {}
    value, old = values[name], before.checkpoint["channel_values"].get(name) if before else None
    is_transcript = name == "messages" and isinstance(value, list)
    return {
        name: clone(_written(value, old or []) if is_transcript else value)
    }  # the next step may build on it


def _written(messages: list[Any], old: list[Any]) -> list[Any]:
    """The messages that are new, or that differ from the old one with their id."""
    if same(messages[: len(old)], old):
        return messages[len(old) :]
    known = {getattr(message, "id", None): message for message in old}
    return [m for m in messages if not same(m, known.get(getattr(m, "id", None)))]
