"""Where the database is, and how each connection to it is set up."""

import os
import re
from pathlib import Path
from typing import Any, Protocol

from psycopg import AsyncConnection, Connection, ProgrammingError
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from threadkeep.database import urls
from threadkeep.database.embedded import EmbeddedServer
from threadkeep.database.embedded.cluster import Cluster
from threadkeep.database.search_path import checked_schema
from threadkeep.errors import UsageError

ENVIRONMENT = "THREADKEEP_DATABASE_URL"
BACKEND_PID = "SELECT pg_backend_pid() AS pid"

# Without these, a connection to a host that has vanished waits for a quarter of an hour.
_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
    "fallback_application_name": "threadkeep",
    "client_encoding": "UTF8",
    "target_session_attrs": "primary",
}
_KEYWORDS = re.compile(r"\w+\s*=")


class SqlAlchemyUrl(Protocol):
    def render_as_string(self, hide_password: bool = ...) -> str: ...


Location = str | os.PathLike[str] | SqlAlchemyUrl | None


class Address:
    """A Postgres URL, or the folder of an embedded server. Without a `schema`, the search path's first is used."""

    def __init__(self, database: Location, *, create: bool = True, schema: str | None = None) -> None:
        if database is None:
            database = os.environ.get(ENVIRONMENT, ".threadkeep")
            if not database.strip():
                # Most likely a secret that was not filled in. Each machine would get a database of its own.
                raise UsageError(
                    f"${ENVIRONMENT} is set, but empty. Give it a Postgres URL, or unset it to use the embedded "
                    "database in .threadkeep/."
                )
        self.create = create
        self.server: EmbeddedServer | None = None
        self.schema = None if schema is None else checked_schema(schema)
        given = urls.text_of(database)
        if not isinstance(given, str | os.PathLike):
            raise UsageError(f"The database is a URL or a folder, not {type(given).__name__}.")
        self._url = text = os.fspath(given).strip()
        if isinstance(given, str) and (url := urls.for_libpq(text)):
            self._url, named = url
            if named is not None:
                if schema not in (None, named):
                    raise UsageError(f"The database URL names the schema {named!r}, and the App {schema!r}.")
                self.schema = checked_schema(named)
            return
        if isinstance(given, str) and _KEYWORDS.match(text):
            return
        if not text or re.search(r":/|:.*@", text):
            raise UsageError("The database must be a URL that starts with postgresql://, or a folder.")
        self.server = EmbeddedServer(Path(given).expanduser().absolute())

    def conninfo(self) -> str:
        """The connection string. Blocks while an embedded server starts."""
        url = self.server.start(self.create) if self.server else self._url
        try:
            parts: dict[str, Any] = conninfo_to_dict(url)
            # A bare "@" or "/" in a password puts some of it in the host or the port, which errors quote.
            if re.match("[^/@].*@", parts.get("host", "")) or re.search(r"[^\d,]", parts.get("port", "")):
                raise ProgrammingError
            return make_conninfo(**{**_DEFAULTS, **parts})
        except ProgrammingError:
            # libpq's own message can quote the password.
            raise UsageError(
                "The database URL is not valid. Write it as postgresql://user:password@host:port/name, with "
                "special characters percent-encoded."
            ) from None

    def location(self) -> str:
        """What another App can be given as its `database`, to use the same tables."""
        return urls.url_of(self.conninfo(), self.schema)

    def folder_mark(self) -> str | None:
        """What tells an embedded server's files from a copy of them. It stays the same if they are moved."""
        return (
            str((Cluster(self.server.folder).data / "PG_VERSION").stat().st_ctime_ns) if self.server else None
        )

    def close(self) -> None:
        if self.server:
            self.server.close()


def prepare_threshold(conn: Connection[Any] | AsyncConnection[Any], backend_pid: int) -> int | None:
    """Prepare statements only on a direct connection. A pooler gives itself away by making up a pid."""
    return 0 if conn.info.backend_pid == backend_pid else None
