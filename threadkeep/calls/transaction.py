"""The connection of a "transaction" tool, whose writes commit with its registry row or not at all."""

from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import psycopg
from psycopg.errors import SerializationFailure
from psycopg.rows import DictRow, dict_row

from threadkeep.database import origin, search_path, sessions, watchdog
from threadkeep.invoke import invoke
from threadkeep.tables.batch import BEFORE_EFFECT, Rows, WriteBatch, statement

MAX_IDLE = 300

# The tool's deferred triggers run under its own settings. Ours then need the session's.
_OURS_AGAIN = (
    "SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL SESSION AUTHORIZATION DEFAULT; SET LOCAL role TO DEFAULT"
)


@asynccontextmanager
async def tool_transaction(
    batch: WriteBatch, timeout: float | None, *, asynchronous: bool
) -> AsyncIterator["ToolTransaction"]:
    """Waits for one of the App's few connections for tools. Whatever was not committed is rolled back."""
    async with batch.db.tool_slots:
        transaction = ToolTransaction(batch, asynchronous=asynchronous)
        try:
            await transaction.begin(timeout)
            yield transaction
        finally:
            await transaction.close()


class ToolTransaction:
    """A new connection each time, so that nothing a tool does to it can reach another call.

    It has the URL's own search path, and so finds the app's tables whatever schema ours are in.
    """

    def __init__(self, batch: WriteBatch, *, asynchronous: bool) -> None:
        self._batch = batch
        self._asynchronous = asynchronous
        self._busy: Future[Any] | None = None
        # As they are now, since the tool's snapshot may not see a checkpoint that is written meanwhile.
        self._params = batch.params | ({"last_id": ""} if batch.params["last_ns"] else {})
        self.connection: Any = None

    async def begin(self, timeout: float | None) -> None:
        db = self._batch.db
        kind: Any = watchdog.AsyncConnection if self._asynchronous else watchdog.Connection
        self.connection = await invoke(
            partial(kind.connect, db.conninfo, autocommit=True, prepare_threshold=None)
        )
        self.connection.silence, self.connection.url = db.silence, db.conninfo
        # Inside this block, psycopg refuses the tool's own commit().
        self._block = self.connection.transaction()
        await self._invoke(self._block.__aenter__ if self._asynchronous else self._block.__enter__)
        # A process that is paused here must not keep its locks from the next owner for good.
        await self._execute(
            f"SET LOCAL idle_in_transaction_session_timeout = {int(1000 * (timeout or MAX_IDLE)) + 1}"
        )

    async def record(self, rows: Rows) -> DictRow:
        """Check the epoch and write the rows. It comes last, since its lock holds up a takeover."""
        db = self._batch.db
        await self._execute(f"{_OURS_AGAIN}; {search_path.set_local(db.address.schema)}; {db.limit_stall}")
        # This lock does not conflict with the heartbeat's updates, which a repeatable read would fail on. A takeover
        # and a cancel take the row FOR UPDATE, and still do.
        fence = self._batch.fence.replace("FOR SHARE", "FOR KEY SHARE")
        text, params = statement(fence, {**rows, BEFORE_EFFECT: {None: {}}})
        cursor = self.connection.cursor(row_factory=dict_row)
        try:
            await self._invoke(partial(cursor.execute, text, params | self._params))
        except psycopg.Error as error:
            if error.sqlstate != origin.MOVED:
                raise
            await db.run(db.check_origin)
            raise SerializationFailure(str(error)) from error  # the call is then tried again, or fenced
        result: DictRow | None = await self._invoke(cursor.fetchone)
        if result is None:
            raise self._batch.lost()
        return result

    async def commit(self) -> None:
        await self._invoke(
            partial(self._block.__aexit__ if self._asynchronous else self._block.__exit__, None, None, None)
        )

    async def close(self) -> None:
        if joined := sessions.opened_on(self.connection):
            joined.release()
        if self._busy:
            # A thread that outlasted its timeout must keep neither its locks nor the connection's place.
            watchdog.cut(self.connection)
            self._busy.add_done_callback(lambda _: self.connection.close())
        elif self.connection:
            await invoke(self.connection.close)

    async def run(self, tool: Callable[[], Any]) -> Any:
        """Call the tool, and send what it has left pending in its SQLAlchemy session."""
        try:
            result = await self._invoke(tool)
            if joined := sessions.opened_on(self.connection):
                await self._invoke(joined.flush_async if self._asynchronous else joined.flush)
        except Exception as error:
            joined = sessions.opened_on(self.connection)
            # A conflict is retried by its type. SQLAlchemy's message would also quote the statement's values.
            if cause := joined and joined.cause_of(error):
                raise cause from None
            raise
        return result

    def _invoke(self, fn: Callable[[], Any]) -> Awaitable[Any]:
        return invoke(fn, abandoned=partial(setattr, self, "_busy"))

    async def _execute(self, text: str) -> None:
        await self._invoke(partial(self.connection.execute, text))
