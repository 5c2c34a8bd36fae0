"""Databases that are thrown away."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import psycopg
from psycopg.conninfo import make_conninfo

from threadkeep.database.embedded import EmbeddedServer
from threadkeep.database.ids import new_id


class Scratch:
    """An embedded Postgres in a temporary folder. It starts on first use, and `close` deletes it."""

    def __init__(self) -> None:
        self._closing = ExitStack()
        self._url: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def database(self) -> str:
        """The connection string of a new, empty place for an App. It is a schema, which is quick to make."""
        if self._url is None:
            folder = self._closing.enter_context(tempfile.TemporaryDirectory(prefix="threadkeep-"))
            server = EmbeddedServer(Path(folder))
            self._url = server.start()
            self._closing.callback(server.stop)
        name = f"scratch_{new_id()[:8]}"
        with psycopg.connect(self._url, autocommit=True) as conn:
            conn.execute(f"CREATE SCHEMA {name}")
        return make_conninfo(self._url, options=f"-csearch_path={name}")

    def close(self) -> None:
        self._url = None
        self._closing.close()
