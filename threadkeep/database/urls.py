"""Turns SQLAlchemy's URLs into libpq's, and takes our own `schema` parameter out of either."""

import re
from typing import Any
from urllib.parse import quote, unquote, urlencode

from psycopg.conninfo import conninfo_to_dict

from threadkeep.errors import UsageError

_URL = re.compile(
    r"postgres(?:ql)?(?P<driver>\+\w+)?://(?P<user>[^/@]*@)?(?P<place>[^?]*)(?:\?(?P<query>.*))?", re.S
)
_ASYNCPG_NAMES = {"ssl": "sslmode", "timeout": "connect_timeout"}
_DRIVER_OPTIONS = {
    "prepared_statement_cache_size",
    "statement_cache_size",
    "prepare_threshold",
    "async_fallback",
}


def text_of(database: Any) -> Any:
    """A SQLAlchemy `URL` as text that names a driver. Anything else is returned as it is."""
    if not hasattr(database, "render_as_string"):
        return database
    return re.sub("^postgresql:", "postgresql+psycopg:", database.render_as_string(hide_password=False))


def for_libpq(text: str) -> tuple[str, str | None] | None:
    """The URL as libpq takes it, and the schema that it names. `None` if it is no Postgres URL."""
    if not (url := _URL.fullmatch(text)):
        return None
    if url["driver"] and (url["user"] or "").endswith(":***@"):
        raise UsageError(
            "The database URL has *** for its password, as str(url) gives it. Pass the URL itself."
        )
    pairs = [pair.partition("=") for pair in (url["query"] or "").split("&") if pair]
    schemas = [unquote(value) for name, _, value in pairs if name == "schema"]
    if len(schemas) > 1:
        raise UsageError("The database URL names more than one schema.")
    query = ["".join(pair) for pair in pairs if pair[0] != "schema"]
    start = f"postgresql://{url['user'] or ''}{url['place']}"
    if url["driver"]:
        start, query = start.replace(" ", "%20"), _from_sqlalchemy(query)
    return start + (f"?{'&'.join(query)}" if query else ""), next(iter(schemas), None)


def url_of(conninfo: str, schema: str | None = None) -> str:
    """A URL for the same database, which SQLAlchemy takes too if it names no schema."""
    parts: dict[str, Any] = conninfo_to_dict(conninfo) | ({} if schema is None else {"schema": schema})
    parts = {name: value for name, value in parts.items() if value != ""}
    name = quote(parts.pop("dbname", ""), safe="")
    return f"postgresql:///{name}?{urlencode(parts, quote_via=quote, safe='/')}"


def _from_sqlalchemy(query: list[str]) -> list[str]:
    """It writes a space as "+", and several servers as host=a:5432&host=b:5433."""
    kept, servers = [], []
    for name, equals, value in (pair.replace("+", "%20").partition("=") for pair in query):
        if name == "host":
            servers.append(unquote(value))
        elif name not in _DRIVER_OPTIONS:
            kept.append(_ASYNCPG_NAMES.get(name, name) + equals + value)
    split = [re.fullmatch(r"([\w.-]*):(\d+)", server) or (server, server, "") for server in servers]
    if servers:
        kept.append(f"host={quote(','.join(server[1] for server in split), safe='')}")
    if any(server[2] for server in split):
        kept.append(f"port={','.join(server[2] for server in split)}")
    return kept
