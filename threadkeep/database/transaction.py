"""A transaction whose statements can share a round trip."""

from collections.abc import Coroutine, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from psycopg import AsyncCursor
from psycopg.rows import DictRow

from threadkeep._compat.psycopg import execute_all
from threadkeep.database import watchdog
from threadkeep.database.codec import Codec

T = TypeVar("T")
Connection = watchdog.AsyncConnection[DictRow]
Params = Mapping[str, Any]


class Sql(Protocol):
    """Somewhere to run a statement: the database, or a transaction in it."""

    codec: Codec

    async def rows(self, query: str, params: Params, *, prepare: bool | None = None) -> list[DictRow]: ...

    async def write(self, query: str, params: Params) -> None:
        """Run a statement whose result nobody needs. A transaction keeps it until its next round trip."""


@dataclass
class _Statement:
    query: str
    params: Params | None = None
    prepare: bool | None = None
    asker: "Queued[Any] | None" = None

    def __await__(self) -> Generator["_Statement", list[DictRow], list[DictRow]]:
        """Stops its coroutine until `Transaction` has the rows."""
        return (yield self)


class Queued(Generic[T]):
    """The result of `Transaction.queue`. Awaiting it sends what is queued, unless that has been sent."""

    def __init__(self, tx: "Transaction", work: Coroutine[Any, Any, T]) -> None:
        self._tx, self._work = tx, work
        self._result: list[T] = []

    def __await__(self) -> Generator[Any, Any, T]:
        if not self._result:
            yield from self._tx.flush().__await__()
        return self._result[0]

    def finish(self, rows: list[DictRow]) -> None:
        try:
            self._work.send(rows)
        except StopIteration as end:
            self._result.append(end.value)
        else:
            raise AssertionError("Only a function that makes one statement can be queued.")


class Transaction:
    """Runs statements on one connection, in order. `begin` has the commands that go with the first."""

    def __init__(self, conn: Connection, codec: Codec, begin: Sequence[str] = ()) -> None:
        self.codec = codec
        self._conn = conn
        self._unsent = list(map(_Statement, begin))
        self._will_commit = bool(begin)
        self._is_queueing = self.has_committed = False

    async def rows(self, query: str, params: Params, *, prepare: bool | None = None) -> list[DictRow]:
        assert not self.has_committed
        if self._is_queueing:
            return await _Statement(query, params, prepare)
        if not self._unsent:
            return await _rows(await self._conn.execute(query, params, prepare=prepare))
        self._unsent.append(_Statement(query, params, prepare))
        return await self.flush()

    async def write(self, query: str, params: Params) -> None:
        assert not self.has_committed
        self._unsent.append(_Statement(query, params))
        if not self._will_commit:
            await self.flush()

    def queue(self, work: Coroutine[Any, Any, T]) -> Queued[T]:
        """Have the one statement that `work` makes go in the next round trip, which raises its errors."""
        self._is_queueing = True
        try:
            statement: _Statement = work.send(None)
        finally:
            self._is_queueing = False
        statement.asker = queued = Queued(self, work)
        self._unsent.append(statement)
        return queued

    async def connection(self) -> Connection:
        """For code that runs its own statements."""
        await self.flush()
        return self._conn

    async def commit(self) -> None:
        """Commit now, to get the results of what is queued in the same round trip."""
        if not self.has_committed:
            self.has_committed = True
            self._unsent.append(_Statement("COMMIT"))
            await self.flush()

    async def flush(self) -> list[DictRow]:
        """Send what is queued, and return the rows of the last of it."""
        statements, self._unsent, rows = self._unsent, [], []
        if statements:
            cursors = await execute_all(self._conn, [(s.query, s.params, s.prepare) for s in statements])
            for statement, cursor in zip(statements, cursors, strict=True):
                rows = await _rows(cursor)
                if statement.asker:
                    statement.asker.finish(rows)
        return rows


async def _rows(cursor: AsyncCursor[DictRow] | None) -> list[DictRow]:
    return await cursor.fetchall() if cursor and cursor.rownumber is not None else []
