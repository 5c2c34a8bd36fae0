"""Points a connection at the App's own schema, without leaving a setting behind in a pooler."""

from functools import partial
from typing import Any

from psycopg import AsyncConnection, sql

from threadkeep._compat.psycopg import LocalPathCursor
from threadkeep.errors import UsageError

_LONGEST_NAME = 63
# Only pgvector's schema follows ours. A pooler gives itself away by making up a pid, and gets no lasting setting.
_ENTER = """
SELECT path, CASE WHEN pg_backend_pid() = %(pid)s THEN set_config('search_path', path, false) END AS lasting
FROM concat_ws(', ', quote_ident(%(schema)s), (
    SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector')) path
"""


def checked_schema(name: object) -> str:
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name.encode()) <= _LONGEST_NAME):
        raise UsageError(f"schema is a name of 1 to {_LONGEST_NAME} bytes; got {name!r}.")
    if name.startswith(("pg_", "$")) or name != name.strip() or "," in name:
        raise UsageError(f"schema is the name of one schema of your own, such as 'threadkeep'; got {name!r}.")
    return name


async def enter(conn: AsyncConnection[Any], schema: str | None) -> None:
    """Have each later statement look for its tables in `schema`. The connection must give rows as dicts."""
    if schema is not None:
        cursor = await conn.execute(_ENTER, {"schema": schema, "pid": conn.info.backend_pid})
        [row] = await cursor.fetchall()
        if row["lasting"] is None:
            factory: Any = partial(LocalPathCursor, search_path=row["path"])
            conn.cursor_factory = factory


def set_local(schema: str | None) -> str:
    """The statement that finds our tables for the rest of a transaction, on any connection."""
    return f"SET LOCAL search_path TO {'DEFAULT' if schema is None else sql.Identifier(schema).as_string()}"
