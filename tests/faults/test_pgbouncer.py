"""The promises behind a real PgBouncer in transaction mode, with no setting for it."""

import signal

import psycopg
import pytest

from benchmarks.bank import Audit, Bank, Job, audit, carry_out
from benchmarks.crashes import at_boundaries
from benchmarks.races import RACES, two_processes
from tests.faults import parts
from tests.faults.pooler import PGBOUNCER, pgbouncer
from tests.faults.proxy import Proxy
from threadkeep.testing import kills

pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="pgbouncer is not installed")


@pytest.fixture(scope="module")
def behind(new_database):
    """What PgBouncer connects to. It will not run as root, and no other user can reach the server's socket."""
    with Proxy(new_database(whole=True)) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def pooled(behind):
    with pgbouncer(behind) as url:
        Bank(None, url).open()
        yield url


@pytest.fixture
def bank(pooled, tmp_path):
    return Bank(tmp_path, pooled)


def test_pooler_really_shares_its_connections(pooled):
    with psycopg.connect(pooled, autocommit=True) as conn:
        with psycopg.connect(pooled) as other:
            held = other.execute("SELECT pg_backend_pid()").fetchone()
            assert conn.execute("SELECT pg_backend_pid()").fetchone() != held
        assert held in {conn.execute("SELECT pg_backend_pid()", prepare=False).fetchone() for _ in range(6)}


@pytest.mark.slow
def test_kills_repeat_nothing(stack):
    job = Job("gated_once:a+transaction:b+idempotent:c fail")
    trials = dict(at_boundaries(stack, job, lambda name: name.startswith("after calling")))
    assert list(trials.values()) == [Audit()] * 6


@pytest.mark.slow
def test_races_have_one_winner(bank, app):
    with two_processes(bank) as race:
        for trial in RACES.values():
            for number in range(3):
                trial(app, bank, race, number)


def test_paused_owner_is_shut_out(bank, app):
    job = Job("once:slow once:b")
    with kills.Child(parts.run, parts.waiting(bank), job, "paused", 0.5) as old:
        parts.wait_for_call(bank)
        old.send(signal.SIGSTOP)
        assert app.resume("paused").status == "awaiting_human"
        parts.let_go(bank)
        old.send(signal.SIGCONT)
        assert old.wait().value == "ThreadLost"
    assert app.resume("paused").status == "succeeded"
    assert audit(app, bank, job, "paused") == Audit()


@pytest.mark.parametrize("commit", ["threadkeep_calls", "COMMIT of books"])
def test_run_rides_out_the_poolers_loss_of_its_server(bank, app, behind, commit, tmp_path):
    broken = []
    behind.break_commit(commit, lambda name, deliver: (deliver(), behind.cut(), broken.append(name)))
    carry_out(app, bank, job := Job("once:a transaction:b"), tmp_path.name)
    found = audit(app, bank, job, tmp_path.name)
    assert (found, found.doubts, len(broken)) == (Audit(), 0, 1)
