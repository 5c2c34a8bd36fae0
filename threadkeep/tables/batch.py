"""Gathers rows for several tables and writes them in one statement, behind a fence."""

import asyncio
import enum
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import chain
from typing import Any, Protocol

from psycopg.rows import DictRow
from pydantic_core import to_json

from threadkeep.database.errors import ThreadLost
from threadkeep.database.pool import Database, Params
from threadkeep.errors import ThreadkeepError

Row = dict[str, Any]

# LangGraph hands over a step's checkpoint within this many turns of the event loop after its last task's
# writes. Counting turns rather than time keeps the two in one statement however busy the process is.
_TURNS = 10


@dataclass(frozen=True, eq=False)
class Write:
    """One table's part of a statement. It must be safe to repeat.

    `sql` reads its rows, as JSON, from the parameter `name`, and joins `fence`, which has one row only while
    writing is allowed. A row's "blob" reaches it as a place in the parameter `data`: `at` and `size`.
    `returns` is an expression for the statement's result. Parts can read those whose names sort earlier.
    """

    name: str
    sql: str
    returns: str | None = None
    soon: bool = False
    """Whether its rows are sent in a moment even if no checkpoint follows. Others wait for the next statement."""


class When(enum.Enum):
    """When a step's checkpoint is committed."""

    NOW = "before the saver returns"
    AHEAD = "while LangGraph prepares the next step, whose nodes await `landed`"
    SOON = "with the next commit if that comes at once, and otherwise in a moment"
    LAST = "with the run's new status, which is certain to follow"
    LATER = "with whatever is sent next"


Rows = dict[Write, dict[Hashable, Row]]

BEFORE_EFFECT = Write(
    "durable", "SELECT threadkeep_before_effect() AS ok FROM fence", returns="TABLE durable"
)
"""Makes the statement's commit synchronous, and refuses it on a server that has not been checked."""


def statement(fence: str, rows: Rows) -> tuple[str, dict[str, Any]]:
    """The text and parameters that write `rows`. The text depends only on which tables take part."""
    params: dict[str, Any] = {}
    blobs, at = [], 1
    for write, keyed in rows.items():
        plain = []
        for row in keyed.values():
            if (blob := row.get("blob")) is not None:
                row = {**row, "blob": None, "at": at, "size": len(blob)}
                blobs.append(blob)
                at += len(blob)
            plain.append(row)
        if plain:
            params[write.name] = to_json(plain).decode()
    text = _text(fence, frozenset(write for write in rows if write.name in params))
    return text, {**params, "data": b"".join(blobs)}


@lru_cache(maxsize=256)
def _text(fence: str, writes: Iterable[Write]) -> str:
    ordered = sorted(writes, key=lambda write: write.name)
    parts = "".join(f", {write.name} AS ({write.sql})" for write in ordered)
    results = "".join(f", ({write.returns}) AS {write.name}" for write in ordered if write.returns)
    # psycopg remembers how it parsed a query only if the query is short.
    return " ".join(f"WITH fence AS ({fence}){parts} SELECT fence.*{results} FROM fence".split())


@dataclass(eq=False)
class _Share:
    rows: Rows
    result: DictRow | None = None


class Passenger(Protocol):
    """Has rows that go along with any statement, but are no reason to send one."""

    def unsent(self) -> Rows: ...

    def sent(self, rows: Rows) -> None: ...


class WriteBatch:
    """What a thread's owner has yet to write. Rows reach the disk in the order in which they were added.

    `refused` is awaited when the fence turns a statement away.
    """

    def __init__(
        self,
        db: Database,
        fence: str,
        params: Params,
        refused: Callable[[Params], Awaitable[None]] | None = None,
    ) -> None:
        self.db = db
        self.fence = fence
        self.params = dict(params)
        self.next_params: dict[str, Any] = {}
        """What changes in `params` once the rows that are held have landed."""
        self._refused = refused
        self.codec = db.codec
        self.held: Rows = {}
        self.passenger: Passenger | None = None
        self.stopping = False
        self.failure: ThreadkeepError | None = None
        self._lock = asyncio.Lock()
        self._together: list[_Share] = []
        self._flushes = 0
        self._waiting = self._ahead = False
        self._background: set[asyncio.Task[None]] = set()

    @property
    def busy(self) -> bool:
        """Whether a statement is on its way."""
        return self._lock.locked()

    def add(self, write: Write, key: Hashable, row: Row) -> None:
        self.held.setdefault(write, {})[key] = row
        if write.soon:
            self._send_soon()

    def emptied(self) -> "WriteBatch":
        """A batch for the same owner, without the rows that Postgres has refused."""
        return WriteBatch(self.db, self.fence, self.params, self._refused)

    def drop(self, write: Write, key: Hashable) -> None:
        self.held.get(write, {}).pop(key, None)

    async def end_step(self, when: When) -> None:
        """Commit the step whose rows have just been added."""
        if when is When.LATER:
            return  # other tasks' rows may be waiting to be sent
        self._call_off()
        if when is When.NOW:
            await self.flush()
        elif when is When.AHEAD:
            self._ahead = True
            self._send_in_background()
        elif when is When.SOON:
            self._send_soon()

    async def landed(self) -> None:
        """Return once a step that was sent ahead is on disk."""
        if self._ahead:
            await self.flush()
            self._ahead = False

    async def flush(self) -> None:
        """Return once everything added so far is on disk."""
        async with self._lock:
            if self.failure or any(self.held.values()):
                await self._send({})

    async def rows(self, query: str, params: Params, *, prepare: bool | None = None) -> list[DictRow]:
        """Run a query that sees everything added so far."""
        await self.flush()
        return await self.db.rows(query, params, prepare=prepare)

    async def write(self, query: str, params: Params) -> None:
        await self.rows(query, params)

    async def commit(self, rows: Rows) -> DictRow:
        """Write `rows` with whatever is held, and return the statement's result."""
        async with self._lock:
            return await self._send_apart(rows)

    async def commit_together(self, rows: Rows) -> DictRow:
        """As `commit`, but in one statement with whatever other tasks commit at about the same time."""
        self._together.append(mine := _Share(rows))
        try:
            await asyncio.sleep(0)
            async with self._lock:
                if mine.result is None:
                    shares = [share for share in self._together if share.result is None]
                    result = await self._send_apart(reduce(_merged, (share.rows for share in shares)))
                    for share in shares:
                        share.result = result
        finally:
            self._together.remove(mine)
        assert mine.result is not None
        return mine.result

    async def _send_apart(self, rows: Rows) -> DictRow:
        if any(key in held for key in chain(*rows.values()) if key for held in self.held.values()):
            await self._send({})  # one statement cannot change a row twice
        return await self._send(rows)

    async def _send(self, extra: Rows) -> DictRow:
        if self.failure:
            raise self.failure
        held, self.held, then = self.held, {}, dict(self.next_params)
        self._call_off()
        along = self.passenger.unsent() if self.passenger else {}
        try:
            text, params = statement(self.fence, _merged(held, extra | along) if extra or along else held)
            result = await self.db.rows(text, {**params, **self.params})
            if not result:
                if self._refused:
                    await self._refused(self.params)
                raise self.lost()
        except BaseException as error:
            self.held = _merged(held, self.held)
            if isinstance(error, ThreadkeepError):
                self.failure = error
            raise
        self.params |= then
        if self.passenger:
            self.passenger.sent(along)
        self.stopping |= result[0]["stopping"]
        return result[0]

    def lost(self) -> ThreadLost:
        """Note that the thread is no longer this owner's, whoever found that out. Returns the error to raise."""
        error = ThreadLost(
            f"Thread {self.params['thread_id']!r} was taken over by another process or erased, or the database "
            "has lost its last steps. This process wrote nothing more to it. Call resume to follow the run."
        )
        self.failure = self.failure or error
        return error

    def _send_soon(self) -> None:
        if not self._waiting:
            self._waiting = True
            self._count_down(_TURNS, self._flushes)

    def _call_off(self) -> None:
        """Stop the count that `_send_soon` began."""
        self._flushes += 1
        self._waiting = False

    def _count_down(self, turns: int, flushes: int) -> None:
        if flushes != self._flushes:
            return
        if turns:
            asyncio.get_running_loop().call_soon(self._count_down, turns - 1, flushes)
        else:
            self._send_in_background()

    def _send_in_background(self) -> None:
        self._call_off()
        task = asyncio.create_task(self._flush_quietly())
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def _flush_quietly(self) -> None:
        try:
            await self.flush()
        except ThreadkeepError:
            return  # it is kept in `failure`, for the next caller


def _merged(older: Rows, newer: Rows) -> Rows:
    return {write: {**older.get(write, {}), **newer.get(write, {})} for write in older.keys() | newer.keys()}
