"""Savers for any LangGraph graph, with or without an App. Each write is one statement, sent at once."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_serializable_checkpoint_metadata,
)
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from psycopg import AsyncConnection, Connection, errors
from psycopg.rows import dict_row

from threadkeep._compat.postgres import BasePostgresSaver, saver_cursor
from threadkeep.checkpointers import order
from threadkeep.database.address import BACKEND_PID, prepare_threshold
from threadkeep.database.schema import checkpoint_script
from threadkeep.tables.batch import Rows, statement
from threadkeep.tables.checkpoint_rows import WRITES, checkpoint_rows, write_rows

Statement = tuple[str, dict[str, Any]]
Writes = Sequence[tuple[str, Any]]

# Above READ COMMITTED, a setup that waited for another does not see its work until it starts again.
_OVERTAKEN = (errors.SerializationFailure, errors.UniqueViolation)


class _Statements(BasePostgresSaver):
    """All that the blocking and the async saver do, short of sending it."""

    def get_next_version(self, current: str | None, channel: None) -> str:
        return order.next_version(current)

    def _put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new: ChannelVersions,
    ) -> Statement:
        metadata = get_serializable_checkpoint_metadata(config, metadata)
        return _unfenced(
            config, checkpoint_rows(self.serde, config["configurable"], checkpoint, metadata, new)
        )

    def _put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str) -> Statement:
        rows = write_rows(self.serde, config["configurable"], writes, task_id, task_path)
        return _unfenced(config, {WRITES: dict(rows)})


def _unfenced(config: RunnableConfig, rows: Rows) -> Statement:
    text, params = statement("SELECT %(thread_id)s::text AS thread_id", rows)
    return text, {**params, "thread_id": str(config["configurable"]["thread_id"])}


def _followed(saved: CheckpointTuple | None) -> CheckpointTuple | None:
    if saved:
        order.follow(saved.checkpoint["id"])
    return saved


def config_of(config: RunnableConfig, checkpoint: Checkpoint) -> RunnableConfig:
    """The config that names a checkpoint which was just saved."""
    thread_id, ns = config["configurable"]["thread_id"], config["configurable"]["checkpoint_ns"]
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": ns, "checkpoint_id": checkpoint["id"]}}


class PostgresCheckpointer(_Statements, PostgresSaver):
    """A drop-in for `PostgresSaver`."""

    @classmethod
    @contextmanager
    def from_conn_string(
        cls, conn_string: str, *, pipeline: bool = False, serde: SerializerProtocol | None = None
    ) -> Iterator[Self]:
        """Connect, directly or through a pooler. `pipeline` is ignored: a write is one round trip anyway."""
        with Connection.connect(conn_string, autocommit=True, row_factory=dict_row) as conn:
            [row] = conn.execute(BACKEND_PID).fetchall()
            conn.prepare_threshold = prepare_threshold(conn, row["pid"])
            yield cls(conn, serde=serde)

    def setup(self) -> None:
        """Create or upgrade the tables. Safe from many processes at once."""
        try:
            self._send(checkpoint_script(), None)
        except _OVERTAKEN:
            self._send(checkpoint_script(), None)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return _followed(super().get_tuple(config))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self._send(*self._put(config, checkpoint, metadata, new_versions))
        return config_of(config, checkpoint)

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        self._send(*self._put_writes(config, writes, task_id, task_path))

    def _send(self, text: str | bytes, params: dict[str, Any] | None) -> None:
        with saver_cursor(self) as cursor:
            cursor.execute(text, params)


class AsyncPostgresCheckpointer(_Statements, AsyncPostgresSaver):
    """A drop-in for `AsyncPostgresSaver`."""

    @classmethod
    @asynccontextmanager
    async def from_conn_string(
        cls, conn_string: str, *, pipeline: bool = False, serde: SerializerProtocol | None = None
    ) -> AsyncIterator[Self]:
        """Connect, directly or through a pooler. `pipeline` is ignored: a write is one round trip anyway."""
        async with await AsyncConnection.connect(conn_string, autocommit=True, row_factory=dict_row) as conn:
            [row] = await (await conn.execute(BACKEND_PID)).fetchall()
            conn.prepare_threshold = prepare_threshold(conn, row["pid"])
            yield cls(conn, serde=serde)

    async def setup(self) -> None:
        """Create or upgrade the tables. Safe from many processes at once."""
        try:
            await self._send(checkpoint_script(), None)
        except _OVERTAKEN:
            await self._send(checkpoint_script(), None)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return _followed(await super().aget_tuple(config))

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        await self._send(*self._put(config, checkpoint, metadata, new_versions))
        return config_of(config, checkpoint)

    async def aput_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        await self._send(*self._put_writes(config, writes, task_id, task_path))

    async def _send(self, text: str | bytes, params: dict[str, Any] | None) -> None:
        async with saver_cursor(self) as cursor:
            await cursor.execute(text, params)
