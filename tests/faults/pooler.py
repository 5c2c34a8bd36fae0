"""A real PgBouncer in transaction mode."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import make_conninfo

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


@contextmanager
def pgbouncer(behind):
    """Gives its connection string. `behind` is a `Proxy`, since PgBouncer's user cannot reach the server's socket."""
    with psycopg.connect(behind.url) as conn:
        user, password = conn.info.user, conn.info.password
    settings = behind.folder / "pgbouncer.ini"
    settings.write_text(
        SETTINGS.format(folder=behind.folder, user=user, password=password and f"password={password}")
    )
    account = "nobody" if os.geteuid() == 0 else None
    if account:
        for path in (behind.folder, behind.socket, settings):
            shutil.chown(path, account)
    with subprocess.Popen([PGBOUNCER, "-q", settings], user=account) as process:
        try:
            until((behind.folder / ".s.PGSQL.6432").exists)
            yield make_conninfo(behind.url, port=6432, requirepeer=account or "")
        finally:
            process.kill()
