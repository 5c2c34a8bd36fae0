"""PgBouncer, and the command line."""

from contextlib import ExitStack

import pytest

from tests.cli.conftest import cli as cli
from tests.faults.pooler import PGBOUNCER, pgbouncer
from tests.faults.proxy import Proxy


@pytest.fixture
def through_pgbouncer():
    """Gives the connection string that reaches a database through PgBouncer, and the proxy behind that."""
    if not PGBOUNCER:
        pytest.skip("pgbouncer is not installed")
    with ExitStack() as closing:

        def start(database):
            behind = closing.enter_context(Proxy(database))
            return closing.enter_context(pgbouncer(behind)), behind

        yield start
