"""Two processes act on one thread at once. `python -m benchmarks.races` runs more trials."""

import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.bank import Audit, Job, audit
from benchmarks.races import RACES, Wrong, two_processes
from tests.faults import parts
from tests.support import until
from threadkeep import AlreadyDecided
from threadkeep.testing import kills


@pytest.mark.slow
@pytest.mark.parametrize("name", RACES)
def test_race_has_one_winner_and_both_sides_learn_which(bank, app, name):
    with two_processes(bank) as race:
        for number in range(0, 24, 3):
            RACES[name](app, bank, race, number)


def test_trial_catches_two_decisions_that_both_count(bank, app):
    def both_win(first, second):
        return [first[0](app, *first[1:])] * 2

    with pytest.raises(Wrong, match="Found 2"):
        RACES["approve against approve"](app, bank, both_win, 0)


def test_approval_that_waits_for_the_lock_past_its_expiry_is_refused(bank, app, sql):
    app.run("flat", "gated_once:a", thread_id="t")
    [request] = app.approvals.pending()
    with ThreadPoolExecutor() as pool:
        sql("BEGIN; SELECT FROM threadkeep_threads FOR UPDATE")
        approval = pool.submit(app.approvals.approve, request.id, by="ana")
        until(lambda: sql("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))"))
        sql("UPDATE threadkeep_requests SET expires_at = clock_timestamp()")
        sql("UPDATE threadkeep_runs SET due_at = clock_timestamp(); COMMIT")
        with pytest.raises(AlreadyDecided, match="expired"):
            approval.result()
    assert app.resume("t").status == "succeeded"
    assert bank.requests("t") == []


def test_approver_paused_before_its_commit_holds_nobody_up_and_learns_that_it_lost(bank, app):
    app.run("flat", "gated_once:a", thread_id="t")
    [request] = app.approvals.pending()
    with kills.Child(parts.approve, bank, request.id, at=0, signal=signal.SIGSTOP) as approver:
        assert approver.reached() == "before a commit"
        assert app.approvals.reject(request.id, by="bo").status == "rejected"
        approver.send(signal.SIGCONT)
        assert approver.wait().value == "rejected"
    assert app.resume("t").status == "succeeded"
    assert bank.requests("t") == []


@pytest.mark.slow
def test_two_processes_that_resume_a_killed_run_finish_it_once(bank, app):
    job = Job("reconciled:a once:b")
    with two_processes(bank) as race:
        for thread in "xyz":
            parts.kill("before calling reconciled", bank, job, thread)
            assert race((parts.resume, thread), (parts.resume, thread)) == ["succeeded"] * 2
            assert audit(app, bank, job, thread) == Audit()


@pytest.mark.slow
def test_two_processes_set_up_a_new_database_at_once(new_database):
    for _ in range(2):
        arguments = new_database(), multiprocessing.get_context("forkserver").Barrier(2)
        with kills.Child(parts.set_up, *arguments) as one, kills.Child(parts.set_up, *arguments) as other:
            assert one.wait().value == other.wait().value == []
