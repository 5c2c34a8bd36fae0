"""Behind a real PgBouncer in transaction mode, with no setting."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.checkpointers import graphs
from tests.checkpointers.savers import OURS, opened, thread
from tests.support import replies, until
from threadkeep import App, tool
from threadkeep.database.embedded.account import choose_account
from threadkeep.database.embedded.cluster import binaries
from threadkeep.graphs import agent
from threadkeep.testing import calls

PGBOUNCER = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")
pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="pgbouncer is not installed")

# The reset makes each transaction meet a session that remembers nothing, as it may under load.
SETTINGS = """
[databases]
pooled = host='{info.host}' port={info.port} dbname='{info.dbname}' user='{info.user}' {password}
[pgbouncer]
unix_socket_dir = {folder}
auth_type = any
pool_mode = transaction
default_pool_size = 3
query_wait_timeout = 20
server_reset_query_always = 1
"""


@pytest.fixture(scope="module")
def pooled(new_database):
    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory() as folder, psycopg.connect(new_database(whole=True)) as conn:
        password = f"password='{conn.info.password}'" if conn.info.password else ""
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(SETTINGS.format(info=conn.info, folder=folder, password=password))
        # PgBouncer refuses to run as root, and the embedded server's socket is private to this user.
        account = choose_account(Path(folder), binaries())
        account.own(Path(folder))
        with subprocess.Popen([PGBOUNCER, "-q", settings], preexec_fn=account.enter) as bouncer:
            try:
                until(lambda: listening(f"{folder}/.s.PGSQL.6432"))
                yield make_conninfo(host=folder, port=6432, dbname="pooled", user=conn.info.user)
            finally:
                bouncer.kill()


def listening(path):
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(path) == 0


@pytest.mark.parametrize("kind", OURS)
def test_drop_in_saver_works(pooled, kind):
    with opened(OURS[kind], pooled) as saver:
        saver.setup()
        graph = saver.graph(graphs.delta)
        for _ in range(4):
            graph.invoke({"log": ["turn"]}, thread(kind))
        assert graph.get_state(thread(kind)).values["log"] == [n if n % 3 else "turn" for n in range(12)]


def test_app_pauses_and_resumes(pooled):
    @tool(approval=True)
    def pay(cents: int) -> str:
        return "paid"

    with App({"g": agent(replies(calls("pay", cents=5)), tools=[pay])}, pooled) as app:
        for _ in range(3):
            app.run("g", "hi", thread_id="app")
            [request] = app.approvals.pending()
            app.approvals.approve(request.id, by="ana")
            assert app.resume("app").output == "done"
        assert [call.output for call in app.calls.list()] == ["paid"] * 3
