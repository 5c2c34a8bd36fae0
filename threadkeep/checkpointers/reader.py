"""Reads checkpoints under an App."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, DeltaChannelHistory
from psycopg import AsyncCursor
from psycopg.rows import DictRow

from threadkeep._compat.postgres import CursorSaver
from threadkeep.checkpointers.drop_in import AsyncPostgresCheckpointer
from threadkeep.database.pool import Connection, Database
from threadkeep.errors import UsageError
from threadkeep.state import logs
from threadkeep.state.gate import Gate
from threadkeep.state.logs import LOGS, Log
from threadkeep.state.messages import Transcript
from threadkeep.state.values import clone
from threadkeep.tables.checkpoint_rows import PLAIN_HISTORY

T = TypeVar("T")

_borrowed: ContextVar[Connection] = ContextVar("connection")


@dataclass
class WarmHead:
    """What a process knows of a root checkpoint. History never changes, so it cannot go stale.

    With `values`, a channel that is stored as its writes needs only those since. `saved`, if the process wrote the
    checkpoint, saves reading it.
    """

    id: str
    values: dict[str, Any]
    saved: CheckpointTuple | None = None


class Reader(AsyncPostgresCheckpointer, CursorSaver):
    """The stock saver's reads, on an App's pool, through a graph's gate."""

    def __init__(self, db: Database, gate: Gate, warm: WarmHead | None = None) -> None:
        self._warm = warm
        self.db = db
        self.gate = gate
        self.serde = db.codec.around(gate.serde)
        self.loop = asyncio.get_running_loop()
        self.pipe = None

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> Self:
        return self

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = await self._read(partial(super().aget_tuple, config))
        return saved and self.gate.load(await self._with_logs(saved))

    async def _with_logs(self, saved: CheckpointTuple) -> CheckpointTuple:
        """The checkpoint with a value for each field that was stored as its writes."""
        checkpoint, ns = saved.checkpoint, saved.config["configurable"]["checkpoint_ns"]
        metadata: Any = saved.metadata
        values, marked, found = checkpoint["channel_values"], metadata.pop(LOGS, {}), {}
        # The stock saver, when it carries a thread on, does not mark the logs that it leaves as they are.
        names = {*marked, *self.gate.log_fields(ns)} & checkpoint["channel_versions"].keys() - values.keys()
        for name, past in (
            await self.aget_delta_channel_history(config=saved.config, channels=[*names])
        ).items():
            if type(past.get("seed")) in logs.REDUCERS:
                found[name] = logs.replayed(past["seed"], [write for _, _, write in past["writes"]])
        if found:
            values.update(found)
            metadata[LOGS] = {name: marked.get(name, Log()) for name in found}
            if not (ns or (self._warm and self._warm.values.keys() - found.keys())):
                self._warm = WarmHead(checkpoint["id"], found)  # a follower reads one step after another
        return saved

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        found: dict[str, DeltaChannelHistory] = {}
        for channel in channels:
            if history := await self._plain_history(config["configurable"], channel):
                found[channel] = history
        if rest := [channel for channel in channels if channel not in found]:
            found |= await self._read(
                partial(super().aget_delta_channel_history, config=config, channels=rest)
            )
        return found

    async def _plain_history(self, place: dict[str, Any], channel: str) -> DeltaChannelHistory | None:
        """The channel's writes since the warm head, or since the start, if one statement can tell them."""
        id, ns, warm = place.get("checkpoint_id") or "", place.get("checkpoint_ns", ""), self._warm
        history: DeltaChannelHistory = {"writes": []}
        since = ""
        if warm and not ns and warm.id <= id and channel in warm.values:
            since, seed = warm.id, warm.values[channel]
            # A user's reducer may change the value that it is given.
            is_ours = type(seed) is Transcript or channel in self.gate.log_fields("")
            history["seed"] = seed if is_ours else clone(seed)
            if since == id:
                return history
        params = {"thread_id": place["thread_id"], "ns": ns, "since": since, "id": id, "channel": channel}

        async def ask(conn: Connection) -> DictRow | None:
            return await (await conn.execute(PLAIN_HISTORY, params, binary=True)).fetchone()

        if (row := await self.db.run(ask)) is None:
            return None
        load = self.serde.loads_typed
        history["writes"] = [
            (task.decode(), channel, load((kind.decode(), blob))) for task, kind, blob in row["writes"]
        ]
        return history

    async def alist(self, config: RunnableConfig | None, **filters: Any) -> AsyncIterator[CheckpointTuple]:
        listed = super().alist

        async def collect() -> list[CheckpointTuple]:
            return [saved async for saved in listed(config, **filters)]

        for saved in await self._read(collect):
            yield await self._with_logs(saved)

    async def _read(self, method: Callable[[], Awaitable[T]]) -> T:
        async def on(conn: Connection) -> T:
            token = _borrowed.set(conn)
            try:
                return await method()
            finally:
                _borrowed.reset(token)

        return await self.db.run(on)

    @asynccontextmanager
    async def cursor(self) -> AsyncIterator[AsyncCursor[DictRow]]:
        if (conn := _borrowed.get(None)) is None:
            raise UsageError("Under an App, a thread is changed only by its run, or through app.threads.")
        yield conn.cursor(binary=True)
