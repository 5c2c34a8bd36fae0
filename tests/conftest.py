"""Every test that needs a database gets its own, on one real Postgres for each test process."""

import itertools
import os
import time

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import make_conninfo

from threadkeep import App
from threadkeep.database.embedded import EmbeddedServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_numbers = itertools.count()


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """The connection string of a server that tests share. Set THREADKEEP_TEST_POSTGRES to use your own."""
    if url := os.environ.get("THREADKEEP_TEST_POSTGRES"):
        yield url
        return
    server = EmbeddedServer(tmp_path_factory.mktemp("postgres"))
    with psycopg.connect(url := server.start(), autocommit=True) as conn:
        # Nothing kills this server, and tests that kill theirs start their own, so this only saves time.
        conn.execute("ALTER SYSTEM SET fsync = off")
        conn.execute("ALTER SYSTEM SET autovacuum = off")  # it would visit every finished test's tables
        conn.execute("SELECT pg_reload_conf()")
    yield url
    server.stop()


def _connect(url):
    """Wait for the server, so that a test which crashes it fails alone."""
    deadline = time.monotonic() + 20
    while True:
        try:
            return psycopg.connect(url, autocommit=True)
        except psycopg.OperationalError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


@pytest.fixture(scope="session")
def new_database(postgres):
    """Makes an empty place for Threadkeep's tables, and returns its connection string.

    It is a schema, which is much quicker to make than a database. Pass `whole=True` for a database.
    """

    def make(whole=False):
        name = f"test_{os.getpid()}_{next(_numbers)}"
        with _connect(postgres) as conn:
            conn.execute(f"CREATE {'DATABASE' if whole else 'SCHEMA'} {name}")
        return make_conninfo(
            postgres, **({"dbname": name} if whole else {"options": f"-csearch_path={name}"})
        )

    return make


@pytest.fixture
def database(new_database):
    return new_database()


@pytest.fixture
def sql(database):
    """Runs a statement on the test's database, and returns its rows."""
    with psycopg.connect(database, autocommit=True) as conn:
        yield (
            lambda query, *params: (
                c.fetchall() if (c := conn.execute(query, params or None)).description else None
            )
        )


@pytest.fixture
def make_app(database):
    """`make_app(graph)` is a new App on the test's database, with the graph called "g". It also takes a dict."""
    apps = []

    def make(graphs=None, **options):
        named = graphs if isinstance(graphs, dict) else {} if graphs is None else {"g": graphs}
        apps.append(App(named, database, **options))
        return apps[-1]

    yield make
    for app in apps:
        app.close()


@pytest.fixture(autouse=True)
def _no_default_database(monkeypatch):
    monkeypatch.delenv("THREADKEEP_DATABASE_URL", raising=False)
