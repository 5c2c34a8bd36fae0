"""The pytest plugin. Until a test asks for one of its fixtures, it imports and starts nothing."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from threadkeep.app.app import App
    from threadkeep.testing.scratch import Scratch


@pytest.fixture(scope="session")
def threadkeep_server() -> Iterator["Scratch"]:
    """One embedded Postgres for this test process, deleted at the end."""
    from threadkeep.testing.scratch import Scratch

    with Scratch() as scratch:
        yield scratch


@pytest.fixture
def threadkeep_database(threadkeep_server: "Scratch", monkeypatch: pytest.MonkeyPatch) -> Iterator[str]:
    """The URL of an empty database, which SQLAlchemy takes too. It is $THREADKEEP_DATABASE_URL during the test."""
    import psycopg
    from psycopg.conninfo import make_conninfo

    from threadkeep.database.ids import new_id
    from threadkeep.database.urls import url_of

    # A whole one, since the code under test may name schemas of its own.
    server, name = make_conninfo(threadkeep_server.database(), options=""), f"test_{new_id()[:8]}"
    with psycopg.connect(server, autocommit=True) as conn:
        conn.execute(f"CREATE DATABASE {name}")
    url = url_of(make_conninfo(server, dbname=name))
    monkeypatch.setenv("THREADKEEP_DATABASE_URL", url)
    yield url
    with psycopg.connect(server, autocommit=True) as conn:
        conn.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def threadkeep_app(threadkeep_database: str) -> Iterator[Callable[..., "App"]]:
    """Makes Apps on this test's database, from a dict of graphs or from your own App. A second one is a restart.

    A lone graph is called "agent". Real models are forbidden, unless you pass `real_models=True`. Other options
    are the App's.
    """
    from threadkeep.models.guard import forbid_real_models
    from threadkeep.testing.scratch import twin

    with ExitStack() as closing:

        def make(agent: Any, *, real_models: bool = False, **options: Any) -> "App":
            if not real_models:
                closing.enter_context(forbid_real_models())
            if own := getattr(getattr(agent, "_inner", agent), "options", None):
                options.setdefault("schema", own.get("schema"))
            return closing.enter_context(twin(agent, threadkeep_database, **options))

        yield make
