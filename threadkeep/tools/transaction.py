"""The connection of a "transaction" tool, whose writes commit with its registry row or not at all."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from psycopg import AsyncConnection, Connection
from psycopg.rows import DictRow, dict_row

from threadkeep.database.journal import Journal, Rows, statement
from threadkeep.tools.invoke import invoke

MAX_IDLE = 300


class ToolTransaction:
    """A connection of its own, so that nothing a tool does to it can reach the pool."""

    def __init__(self, journal: Journal, *, asynchronous: bool) -> None:
        self._journal = journal
        self._asynchronous = asynchronous
        self._busy: Future[Any] | None = None
        self.connection: Any = None

    async def begin(self, timeout: float | None) -> None:
        kind: Any = AsyncConnection if self._asynchronous else Connection
        self.connection = await invoke(
            partial(kind.connect, self._journal.db.conninfo, autocommit=True, prepare_threshold=None)
        )
        # Inside this block, psycopg refuses the tool's own commit().
        self._block = self.connection.transaction()
        await self.run(self._block.__aenter__ if self._asynchronous else self._block.__enter__)
        # A process that is paused here must not keep its locks from the next owner for good.
        await self._execute(
            f"SET LOCAL idle_in_transaction_session_timeout = {int(1000 * (timeout or MAX_IDLE)) + 1}"
        )

    async def record(self, rows: Rows) -> DictRow:
        """Check the epoch and write the rows. It comes last, since its lock holds up heartbeat and takeover."""
        await self._execute(self._journal.db.limit_stall)
        text, params = statement(self._journal.fence, rows)
        cursor = self.connection.cursor(row_factory=dict_row)
        await self.run(partial(cursor.execute, text, {**params, **self._journal.params}))
        result: DictRow | None = await self.run(cursor.fetchone)
        if result is None:
            raise self._journal.lost()
        return result

    async def commit(self) -> None:
        await self.run(
            partial(self._block.__aexit__ if self._asynchronous else self._block.__exit__, None, None, None)
        )

    async def close(self) -> None:
        """Roll back whatever was not committed."""
        if self._busy:
            self._busy.add_done_callback(lambda _: self.connection.close())
        elif self.connection:
            await invoke(self.connection.close)

    def run(self, fn: Callable[[], Any]) -> Awaitable[Any]:
        return invoke(fn, abandoned=partial(setattr, self, "_busy"))

    async def _execute(self, text: str) -> None:
        await self.run(partial(self.connection.execute, text))
