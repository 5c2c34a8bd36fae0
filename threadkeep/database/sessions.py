"""Finds the SQLAlchemy session of a "transaction" tool, and imports SQLAlchemy only if a tool asks for one."""

from typing import TYPE_CHECKING, Any

from threadkeep.errors import UsageError, needs_extra

if TYPE_CHECKING:
    from threadkeep.database.sqlalchemy import JoinedSession

_ATTRIBUTE = "threadkeep_session"


def session_on(connection: Any) -> Any:
    """The connection's one `Session`, or `AsyncSession` if it is async."""
    if connection is None:
        raise UsageError('Only a tool with effect="transaction" has a call.session.')
    if (joined := opened_on(connection)) is None:
        try:
            from threadkeep.database.sqlalchemy import JoinedSession
        except ImportError as error:
            raise UsageError(needs_extra("call.session", "sqlalchemy")) from error
        setattr(connection, _ATTRIBUTE, joined := JoinedSession(connection))
    return joined.session


def opened_on(connection: Any) -> "JoinedSession | None":
    return getattr(connection, _ATTRIBUTE, None)
