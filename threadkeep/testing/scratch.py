"""Databases that are thrown away, and copies of an App that use them."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg.conninfo import make_conninfo

from threadkeep.app.app import App, AsyncApp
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


def twin(agent: Any, database: str, name: str = "agent", **options: Any) -> App:
    """An App on another database, for a dict of graphs, another App's graphs and options, or a graph `name`."""
    if not isinstance(agent, App | AsyncApp):
        return App(agent if isinstance(agent, Mapping) else {name: agent}, database, **options)
    own = agent._inner if isinstance(agent, App) else agent
    # The hooks would tell real people about a test's requests. A scratch place is a schema already.
    kept = {
        key: value
        for key, value in own.options.items()
        if key not in ("on_request", "on_event", "create", "schema")
    }
    return App(
        own.engine.programs.graphs, database, **{"lease": own.engine.settings.lease, **kept, **options}
    )
