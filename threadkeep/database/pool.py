"""A pool of connections that opens on first use and rides out a restart of Postgres."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, TypeVar

import psycopg
from psycopg import AsyncConnection, errors
from psycopg.rows import DictRow, dict_row
from psycopg.types.string import TextLoader
from psycopg_pool import AsyncConnectionPool, PoolClosed, PoolTimeout

from threadkeep.database.address import BACKEND_PID, Address, prepare_threshold
from threadkeep.database.codec import Codec
from threadkeep.database.errors import DatabaseDown, DatabaseError
from threadkeep.database.schema import migrate

T = TypeVar("T")
Connection = AsyncConnection[DictRow]
Params = Mapping[str, Any]

POOL_SIZE = 10
_SETTINGS: dict[str, Any] = {"autocommit": True, "row_factory": dict_row, "prepare_threshold": None}


class Sql(Protocol):
    """Somewhere to run a statement: the database, or a transaction in it."""

    codec: Codec

    async def rows(self, query: str, params: Params, *, prepare: bool | None = None) -> list[DictRow]: ...


class Transaction:
    def __init__(self, conn: Connection, codec: Codec) -> None:
        self.conn = conn
        self.codec = codec

    async def rows(self, query: str, params: Params, *, prepare: bool | None = None) -> list[DictRow]:
        cursor = await self.conn.execute(query, params, prepare=prepare)
        return await cursor.fetchall() if cursor.rownumber is not None else []


class Database:
    """Runs work on Postgres, again if the connection drops.

    The answer to a commit can be lost, so all work given to it must be safe to repeat. It keeps trying for
    `patience` seconds. A transaction whose process stalls for `stall` seconds loses its locks.
    """

    def __init__(
        self, address: Address, *, codec: Codec | None = None, patience: float = 30, stall: float = 2
    ) -> None:
        self.address = address
        self.codec = codec or Codec()
        self.patience = patience
        self.limit_stall = f"SET LOCAL idle_in_transaction_session_timeout = {max(100, int(stall * 1000))}"
        self.conninfo = ""
        self._pool: AsyncConnectionPool[Connection] | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._opening = asyncio.Lock()

    @property
    def loop(self) -> asyncio.AbstractEventLoop | None:
        """The event loop that its connections belong to."""
        return self._loop

    async def rows(self, query: str, params: Params, *, prepare: bool | None = None) -> list[DictRow]:
        """Run one statement. Pass `prepare=False` where the best plan depends on the values."""
        return await self.run(lambda conn: Transaction(conn, self.codec).rows(query, params, prepare=prepare))

    async def transaction(self, work: Callable[[Transaction], Awaitable[T]]) -> T:
        async def attempt(conn: Connection) -> T:
            try:
                await conn.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; {self.limit_stall}", prepare=False)
                result = await work(Transaction(conn, self.codec))
            except BaseException:
                if not conn.closed:
                    await conn.rollback()
                raise
            await conn.commit()
            return result

        return await self.run(attempt)

    async def run(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        deadline, delay = None, 0.0
        while True:
            pool = conn = None
            try:
                pool = self._pool if self._loop is asyncio.get_running_loop() else None
                pool = pool or await self._open()
                conn = await pool.getconn()
                try:
                    return await work(conn)
                finally:
                    await pool.putconn(conn)
            except (errors.SerializationFailure, errors.DeadlockDetected, PoolClosed):
                pass
            except psycopg.Error as error:
                if isinstance(error, PoolTimeout) and pool and not pool.pop_stats().get("connections_errors"):
                    continue  # only busy
                dropped = conn.broken if conn else isinstance(error, psycopg.OperationalError)
                if not dropped:
                    raise DatabaseError(f"Postgres refused a statement: {_line(error)}") from error
                deadline = deadline or time.monotonic() + self.patience
                if not self.conninfo or time.monotonic() > deadline:
                    raise DatabaseDown(
                        f"The database cannot be reached ({_line(error)}). No new effect starts without it. "
                        "Check that it is up and that the URL is right, then try again or resume."
                    ) from error
                # The other connections are most likely dead too, and the pool would find out one by one.
                if pool is not None and pool is self._pool:
                    self._pool = None
                    await pool.close(timeout=0.1)
            await asyncio.sleep(delay)
            delay = min(delay * 2 + 0.02, 0.5)

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool and self._loop is asyncio.get_running_loop():
            await pool.close()
        self.conninfo = ""
        self.address.close()

    async def _open(self) -> AsyncConnectionPool[Connection]:
        if self._loop is not (loop := asyncio.get_running_loop()):
            self._loop, self._pool, self._opening = loop, None, asyncio.Lock()
        async with self._opening:
            if self._pool is None:
                conninfo = await asyncio.to_thread(self.address.conninfo)
                # Connecting directly first gives the cause of a failure at once; the pool would only time out.
                async with await Connection.connect(conninfo, **_SETTINGS) as conn:
                    await migrate(conn, create=self.address.create)
                    await self.codec.check(conn, create=self.address.create)
                pool = AsyncConnectionPool[Connection](
                    conninfo,
                    kwargs=_SETTINGS,
                    configure=_configure,
                    min_size=1,
                    max_size=POOL_SIZE,
                    timeout=2,
                    open=False,
                )
                await pool.open()
                self._pool, self.conninfo = pool, conninfo
            return self._pool


async def _configure(conn: Connection) -> None:
    conn.adapters.register_loader("uuid", TextLoader)
    if not (conn.info.parameter_status("DateStyle") or "").startswith("ISO"):
        await conn.execute("SET DateStyle = ISO")  # psycopg reads no other
    [row] = await (await conn.execute(BACKEND_PID)).fetchall()
    conn.prepare_threshold = prepare_threshold(conn, row["pid"])


def _line(error: psycopg.Error) -> str:
    """The first line alone: the rest can quote stored content."""
    return str(error).partition("\n")[0].strip() or type(error).__name__
