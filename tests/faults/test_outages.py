"""Postgres restarts, crashes, drops its clients, or goes away for good."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from benchmarks.bank import Audit, Bank, Job, audit, carry_out
from tests.faults import parts
from tests.faults.proxy import Proxy
from tests.support import until
from threadkeep import DatabaseDown
from threadkeep.database.embedded import EmbeddedServer


class Server:
    """A Postgres of this file's own. Its socket moves at each start, so a proxy gives it one address."""

    def __init__(self, folder):
        self.embedded = EmbeddedServer(folder)
        self.proxy = Proxy(self.embedded.start())
        self.url = self.proxy.url

    def stop(self):
        self.embedded.stop()

    def start(self):
        self.proxy.point_at(self.embedded.start())

    def restart(self):
        self.stop()
        self.start()

    def crash(self):
        """When one backend is killed, Postgres ends all the others and recovers from its log."""
        with psycopg.connect(self.url, autocommit=True) as victim, psycopg.connect(self.url) as witness:
            os.kill(victim.info.backend_pid, signal.SIGKILL)
            with pytest.raises(psycopg.OperationalError):
                witness.execute("SELECT pg_sleep(20)")

    def drop_clients(self):
        with psycopg.connect(self.url, autocommit=True) as conn:
            conn.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
            )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("outages"))
    Bank(None, server.url).open()
    with server.proxy:
        yield server
    server.stop()


@pytest.fixture
def bank(server, tmp_path):
    return parts.Waiting(tmp_path, server.url, after=True)


@pytest.fixture
def thread(tmp_path):
    return tmp_path.name


@pytest.mark.slow
@pytest.mark.parametrize("fault", [Server.restart, Server.crash, Server.drop_clients])
def test_app_carries_on_after_a_fault_while_idle_and_another_in_mid_call(server, bank, app, thread, fault):
    job = Job("gated_once:a once:slow+transaction:b+idempotent:c transaction:d")
    assert app.run("flat", job.plan, thread_id=thread).status == "awaiting_human"
    fault(server)
    with ThreadPoolExecutor() as pool:
        done = pool.submit(carry_out, app, bank, job, thread)
        parts.wait_for_call(bank)
        fault(server)
        parts.let_go(bank)
        done.result()
    found = audit(app, bank, job, thread)
    assert (found, found.doubts) == (Audit(), 0)


def test_transaction_tool_cut_off_by_a_restart_commits_once(server, bank, app, thread):
    job = Job("transaction:slow")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(app.run, "flat", job.plan, thread_id=thread)
        parts.wait_for_call(bank)
        server.stop()
        parts.let_go(bank)
        server.start()
        assert run.result().status == "succeeded"
    assert audit(app, bank, job, thread) == Audit()


@pytest.mark.slow
def test_with_the_database_gone_no_effect_starts_and_the_last_result_is_kept(server, bank, app, thread):
    job = Job("once:slow once:b")
    with bank.app(reconnect=0.3, lease=1) as impatient, ThreadPoolExecutor() as pool:
        run = pool.submit(impatient.run, "flat", job.plan, thread_id=thread)
        parts.wait_for_call(bank)
        server.stop()
        try:
            parts.let_go(bank)
            with pytest.raises(DatabaseDown, match="No new effect starts"):
                run.result()
            with pytest.raises(DatabaseDown, match="No new effect starts"):
                impatient.run("flat", "once:c", thread_id=thread)
            assert [entry.item for entry in bank.requests(thread)] == ["slow"]
        finally:
            server.start()
        until(lambda: app.calls.list(thread, status="succeeded"))
    assert app.resume(thread).status == "succeeded"
    assert audit(app, bank, job, thread) == Audit()
