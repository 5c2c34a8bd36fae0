"""A SQLAlchemy session inside a transaction that is not its own to end."""

from collections.abc import Callable
from typing import Any

import psycopg
from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

_URL = "postgresql+psycopg://"
# Without this, SQLAlchemy would ask psycopg about hstore, which takes only a real connection.
_ENGINE: dict[str, Any] = {"poolclass": NullPool, "use_native_hstore": False}
# Its commit() and rollback() then act on a savepoint. What a tool returns is read after its last commit().
_SESSION: dict[str, Any] = {"join_transaction_mode": "create_savepoint", "expire_on_commit": False}


class _Borrowed:
    """The connection as SQLAlchemy gets it. SQLAlchemy rolls a new connection back, and closes an old one."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self.in_use = False

    def __getattr__(self, name: str) -> Any:
        if name == "close" or (name == "rollback" and not self.in_use):
            return _nothing_async if isinstance(self._connection, psycopg.AsyncConnection) else _nothing
        return getattr(self._connection, name)  # psycopg refuses to commit or roll back


class _LazySession(Session):
    """It joins the transaction on first use, which for an `AsyncSession` is the first chance to await."""

    def __init__(self, join: Callable[[], Connection], **options: Any) -> None:
        super().__init__(**options)
        self._join = join

    def get_bind(self, *_: Any, **__: Any) -> Connection:
        return self._join()


class JoinedSession:
    """Each has an engine of its own, so that nothing a tool does to one can reach another call."""

    def __init__(self, connection: Any) -> None:
        self._borrowed = _Borrowed(connection)
        self._joined: Connection | None = None
        self._engine: Engine
        self.session: Any
        if isinstance(connection, psycopg.AsyncConnection):
            self._engine = create_async_engine(_URL, async_creator=self._borrow, **_ENGINE).sync_engine
            self.session = AsyncSession(sync_session_class=_LazySession, join=self._join, **_SESSION)
        else:
            self._engine = create_engine(_URL, creator=lambda: self._borrowed, **_ENGINE)
            self.session = _LazySession(self._join, **_SESSION)

    def flush(self) -> None:
        _flush(self.session)

    async def flush_async(self) -> None:
        await self.session.run_sync(_flush)

    def release(self) -> None:
        """Let go of the connection, with no statement sent. Its owner commits or closes it."""
        self._borrowed.in_use = False
        if self._joined is not None and not self._joined.closed and not self._joined.invalidated:
            self._joined.detach()

    @staticmethod
    def cause_of(error: BaseException) -> BaseException | None:
        """psycopg's own error, if this is SQLAlchemy's wrapping of one."""
        return error.orig if isinstance(error, DBAPIError) else None

    async def _borrow(self) -> _Borrowed:
        return self._borrowed

    def _join(self) -> Connection:
        if self._joined is None:
            self._joined = self._engine.connect()
            self._joined.begin()
            self._borrowed.in_use = True
        return self._joined


def _flush(session: Session) -> None:
    if not session.is_active:
        # A flush failed and undid earlier writes, and the tool went on. SQLAlchemy's error says so.
        session.connection()
    session.flush()


def _nothing() -> None:
    return None


async def _nothing_async() -> None:
    return None
