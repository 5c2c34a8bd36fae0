"""A pool of connections that opens on first use and rides out a restart or a failover of Postgres."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from functools import partial
from itertools import count
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.rows import DictRow, dict_row
from psycopg.types.string import TextLoader
from psycopg_pool import AsyncConnectionPool, PoolClosed, PoolTimeout

from threadkeep.backoff import Backoff
from threadkeep.database import origin, search_path, watchdog
from threadkeep.database.address import BACKEND_PID, Address, prepare_threshold
from threadkeep.database.codec import Codec
from threadkeep.database.errors import DatabaseDown, DatabaseError, UserErased
from threadkeep.database.forking import reset_now_and_in_children
from threadkeep.database.schema import MIGRATE_FIRST, migrate
from threadkeep.database.transaction import Connection, Params, Sql, Transaction
from threadkeep.invoke import in_thread

__all__ = ["Connection", "Database", "Params", "Sql", "Transaction"]

T = TypeVar("T")

POOL_SIZE = 10
TOOL_CONNECTIONS = 8
# Read-only, as a demoted primary or a capped volume is; out of disk, memory or connections; or another server.
_NOT_NOW = ("25006", "53000", "53100", "53200", "53300", origin.MOVED)
_RETRY = Backoff(0.02, 0.52)
_SETTINGS: dict[str, Any] = {"autocommit": True, "row_factory": dict_row, "prepare_threshold": None}


class Database:
    """Runs work on the primary, again if the connection drops or the server cannot take writes for now.

    The answer to a commit can be lost, so all work given to it must be safe to repeat. It keeps trying for
    `patience` seconds. A transaction whose process stalls for `stall` seconds loses its locks.
    """

    def __init__(
        self, address: Address, *, codec: Codec | None = None, patience: float = 30, stall: float = 2
    ) -> None:
        self.address = address
        self.codec = codec or Codec()
        self.patience = patience
        self.silence = min(watchdog.SILENCE, max(patience / 3, 2))
        self.limit_stall = f"SET LOCAL idle_in_transaction_session_timeout = {max(100, int(stall * 1000))}"
        self.conninfo = ""
        self._folder: str | None = None
        self._place: origin.Place | None = None
        reset_now_and_in_children(self)

    def reset(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        """The event loop that its connections belong to."""
        self.reserved: Connection | None = None
        """For the heartbeat. It is opened before the pool, which may use up all that the server allows."""
        self.tool_slots = asyncio.Semaphore(TOOL_CONNECTIONS)
        self._pool: AsyncConnectionPool[Connection] | None = None
        self._opening = asyncio.Lock()

    async def rows(self, query: str, params: Params, *, prepare: bool | None = None) -> list[DictRow]:
        """Run one statement. Pass `prepare=False` where the best plan depends on the values."""
        return await self.run(lambda conn: Transaction(conn, self.codec).rows(query, params, prepare=prepare))

    async def write(self, query: str, params: Params) -> None:
        await self.rows(query, params)

    async def transaction(self, work: Callable[[Transaction], Awaitable[T]], *, apart: bool = False) -> T:
        """With `apart`, it runs on a thread of its own, where no code that blocks the event loop can hold it up.

        So does the repeat of one that stalled.
        """

        async def whole(conn: Connection) -> T:
            tx = Transaction(conn, self.codec, ["BEGIN ISOLATION LEVEL READ COMMITTED", self.limit_stall])
            try:
                result = await work(tx)
                await tx.commit()
            except BaseException:
                if not conn.closed:
                    await conn.rollback()
                raise
            return result

        async def attempt(conn: Connection) -> T:
            nonlocal apart
            try:
                return await (_on_another_loop(whole, conn) if apart else whole(conn))
            except psycopg.Error:
                apart = apart or conn.broken  # the notice of a stall can be lost with the connection
                raise

        return await self.run(attempt)

    async def run(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        deadline, delays = None, map(_RETRY.delay, count())
        while True:
            pool = conn = None
            try:
                pool = self._pool if self.loop is asyncio.get_running_loop() else None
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
                deadline = deadline or time.monotonic() + self.patience
                await self._ride_out(error, pool, conn, deadline)
            await asyncio.sleep(next(delays) - _RETRY.first)  # the first retry is at once

    async def connect(self) -> Connection:
        """A connection outside the pool, for whichever event loop asks. The database must have been used."""
        conn = await Connection.connect(self.conninfo, **_SETTINGS)
        conn.silence = self.silence
        try:
            await search_path.enter(conn, self.address.schema)
        except BaseException:
            await conn.close()
            raise
        return conn

    async def check_origin(self, conn: Connection) -> None:
        self._place = await origin.check(conn, self._folder, self._place)

    def give_way(self) -> None:
        """Let go of the pool's connections, for the heartbeat's sake. The next statement opens new ones."""
        self._giving_way = asyncio.create_task(self._drop_pool())

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool and self.loop is asyncio.get_running_loop():
            await pool.close()
        reserved, self.reserved, self.conninfo = self.reserved, None, ""
        if reserved:
            await reserved.close()
        self.address.close()

    async def _ride_out(
        self, error: psycopg.Error, pool: object, conn: Connection | None, deadline: float
    ) -> None:
        """Get ready to try again, or raise if that cannot help or has gone on for long enough."""
        if error.sqlstate == UserErased.SQLSTATE:
            raise UserErased(
                "The user has been erased, so nothing was stored for them or in their thread. If they have "
                "come back, call app.threads.readmit(user, tenant=...) first, or run `threadkeep readmit`."
            ) from None
        dropped = conn.broken if conn else isinstance(error, psycopg.OperationalError)
        if not (dropped or error.sqlstate in _NOT_NOW):
            advice = f". {MIGRATE_FIRST}" if isinstance(error, errors.InsufficientPrivilege) else ""
            raise DatabaseError(f"Postgres refused a statement: {_line(error)}{advice}") from error
        if not self.conninfo or time.monotonic() > deadline:
            raise DatabaseDown(
                f"The database cannot be {'reached' if dropped else 'written to'} ({_line(error)}). No new effect "
                "starts without it. Check that it is up and that the URL is right, then try again or resume."
            ) from error
        # The other connections most likely share its fate, and the pool would find out one by one.
        if pool is self._pool and not isinstance(error, errors.IdleInTransactionSessionTimeout):
            await self._drop_pool()

    async def _drop_pool(self) -> None:
        pool, self._pool = self._pool, None
        if pool and self.loop is asyncio.get_running_loop():
            await pool.close(timeout=0.1)

    async def _open(self) -> AsyncConnectionPool[Connection]:
        if self.loop is not (loop := asyncio.get_running_loop()):
            self.loop, self._pool, self._opening = loop, None, asyncio.Lock()
            self.tool_slots = asyncio.Semaphore(TOOL_CONNECTIONS)
        async with self._opening:
            if self._pool is None:
                conninfo = await asyncio.wrap_future(in_thread(self.address.conninfo))
                await self._prepare(conninfo)
                pool = AsyncConnectionPool[Connection](
                    conninfo,
                    connection_class=Connection,
                    kwargs=_SETTINGS,
                    configure=partial(self._configure, conninfo),
                    min_size=1,
                    max_size=POOL_SIZE,
                    timeout=2,
                    open=False,
                )
                await pool.open()
                self._pool, self.conninfo = pool, conninfo
            return self._pool

    async def _prepare(self, conninfo: str) -> None:
        """Connecting directly first gives the cause of a failure at once; the pool would only time out."""
        self._folder = self.address.folder_mark()
        async with AsyncExitStack() as closing:
            conn = await closing.enter_async_context(await Connection.connect(conninfo, **_SETTINGS))
            conn.silence, conn.url = self.silence, conninfo
            await search_path.enter(conn, self.address.schema)
            await migrate(conn, create=self.address.create, schema=self.address.schema)
            await self.codec.check(conn, create=self.address.create)
            await self.check_origin(conn)
            if self.reserved is None or self.reserved.closed:
                self.reserved = conn
                closing.pop_all()

    async def _configure(self, conninfo: str, conn: Connection) -> None:
        conn.silence, conn.url = self.silence, conninfo
        conn.adapters.register_loader("uuid", TextLoader)
        await search_path.enter(conn, self.address.schema)
        if not (conn.info.parameter_status("DateStyle") or "").startswith("ISO"):
            await conn.execute("SET DateStyle = ISO")  # psycopg reads no other
        [row] = await (await conn.execute(f"{BACKEND_PID}, {origin.STARTED} AS started")).fetchall()
        if not self._place or self._place.started != row["started"]:  # not the server that was just checked
            await self.check_origin(conn)
        conn.prepare_threshold = prepare_threshold(conn, row["pid"])
        if conn.prepare_threshold is not None:  # a pooler would hand the setting to its other clients
            # Compiling takes up to 0.7 s, on queries that look costly to the planner and run in milliseconds.
            await conn.execute("SET jit = off", prepare=False)


async def _on_another_loop(work: Callable[[Connection], Coroutine[Any, Any, T]], conn: Connection) -> T:
    def run() -> T:
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            return runner.run(work(conn))

    running = in_thread(run)
    try:
        return await asyncio.shield(asyncio.wrap_future(running))
    except asyncio.CancelledError:
        watchdog.cut(conn)
        await asyncio.wait([asyncio.wrap_future(running)])  # the connection is that thread's until then
        raise


def _line(error: psycopg.Error) -> str:
    """The first line alone: the rest can quote stored content."""
    return str(error).partition("\n")[0].strip() or type(error).__name__
