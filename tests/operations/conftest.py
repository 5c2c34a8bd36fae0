"""A real PgBouncer in transaction mode, and the command line."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.cli.conftest import cli as cli
from tests.faults.proxy import Proxy
from tests.support import until

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
SETTINGS = """
[databases]
* = host={folder} port=5432 user={user} {password}
[pgbouncer]
unix_socket_dir = {folder}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 3
min_pool_size = 3
server_round_robin = 1
"""


@pytest.fixture
def through_pgbouncer():
    """Gives the connection string that reaches a database through PgBouncer, and the proxy behind that."""
    if not PGBOUNCER:
        pytest.skip("pgbouncer is not installed")
    with ExitStack() as closing:

        def start(database):
            behind = closing.enter_context(
                Proxy(database)
            )  # PgBouncer's user cannot reach the server's socket
            with psycopg.connect(behind.url) as conn:
                user, password = conn.info.user, conn.info.password
            settings = behind.folder / "pgbouncer.ini"
            settings.write_text(
                SETTINGS.format(folder=behind.folder, user=user, password=password and f"password={password}")
            )
            account = "nobody" if os.geteuid() == 0 else None
            for path in (behind.folder, behind.socket, settings) if account else ():
                shutil.chown(path, account)
            closing.callback(
                closing.enter_context(subprocess.Popen([PGBOUNCER, "-q", settings], user=account)).kill
            )
            until((behind.folder / ".s.PGSQL.6432").exists)
            return make_conninfo(behind.url, port=6432, requirepeer=account or ""), behind

        yield start
