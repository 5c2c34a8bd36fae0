"""An owner that is paused, slow, interrupted, cancelled, or wrong about the time."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.bank import Audit, Job, audit, carry_out, work
from tests.faults import parts
from tests.support import results, until
from threadkeep.testing import kills

LEASE = 0.7


def checkpoints(sql, thread):
    return [
        sql(f"SELECT t::text FROM {table} t WHERE thread_id = %s ORDER BY 1", thread)
        for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
    ]


@pytest.mark.parametrize("kind", ["once", "reconciled", "idempotent", "transaction"])
@pytest.mark.slow
def test_owner_paused_at_any_boundary_and_replaced_does_no_harm_on_waking(bank, app, sql, kind):
    job = Job(f"{kind}:a once:b")
    boundaries = kills.kill_at(None, parts.run, bank, job, "rehearsal").boundaries
    # From the moment that the run is stored, until the second call is about to be recorded.
    last = boundaries.index(f"after calling {kind}") + 3

    def pause_replace_wake(at):
        with kills.Child(
            parts.run, bank, job, thread := f"t{at}", LEASE, at=at, signal=signal.SIGSTOP
        ) as old:
            where = old.reached()
            app.resume(thread)
            before = checkpoints(sql, thread), bank.requests(thread)
            old.send(signal.SIGCONT)
            assert old.wait().value == "ThreadLost", where
        assert checkpoints(sql, thread) == before[0], where
        # It may go on with the one call that was on record as started.
        assert bank.requests(thread) == before[1] or where == f"before calling {kind}"
        if app.runs.list(thread)[0].status == "awaiting_human":
            assert app.approvals.pending(thread) == [], where  # what it knew has settled the doubt
        carry_out(app, bank, job, thread)
        assert audit(app, bank, job, thread) == Audit(), where

    with ThreadPoolExecutor(6) as pool:  # most of the time goes in waiting for leases
        list(pool.map(pause_replace_wake, range(1, last + 1)))


@pytest.mark.slow
def test_call_of_a_paused_owner_is_not_repeated_though_reconcile_finds_no_trace(bank, app):
    job = Job("reconciled:slow once:b")
    with kills.Child(parts.run, parts.waiting(bank), job, "t", LEASE) as old:
        parts.wait_for_call(bank)
        old.send(signal.SIGSTOP)
        assert app.resume("t").status == "awaiting_human"
        [doubt] = app.approvals.pending()
        assert "may still be running" in doubt.description
        parts.let_go(bank)
        old.send(signal.SIGCONT)
        assert old.wait().value == "ThreadLost"
    assert [entry.item for entry in bank.effects("t")] == ["slow"]
    assert [run.status for run in app.recover()] == ["succeeded"]
    assert audit(app, bank, job, "t") == Audit()


@pytest.mark.slow
def test_owner_on_another_host_is_replaced_after_its_lease_and_never_presumed_dead(bank, app):
    job = Job("reconciled:slow")
    with kills.Child(parts.on_another_host, parts.run, parts.waiting(bank), job, "t", LEASE):
        parts.wait_for_call(bank)
    assert app.resume("t").status == "awaiting_human"
    assert bank.effects("t") == []
    carry_out(app, bank, job, "t")
    assert audit(app, bank, job, "t") == Audit()


@pytest.mark.slow
def test_tool_that_blocks_the_event_loop_keeps_its_thread(bank, app, make_app, sql):
    rival = make_app(parts.blocking_agent(bank.folder))
    with kills.Child(parts.run_blocking, bank, 1) as owner, ThreadPoolExecutor() as pool:
        parts.wait_for_call(bank)
        [(epoch, first_lease)] = sql("SELECT epoch, lease_until FROM threadkeep_threads")
        resumed = pool.submit(rival.resume, "t")
        until(lambda: sql("SELECT now() > %s + interval '0.3 s'", first_lease)[0][0])
        parts.let_go(bank)
        assert owner.wait().value == "succeeded"
        assert results(resumed.result()) == ["unblocked"]
    assert sql("SELECT epoch FROM threadkeep_threads") == [(epoch,)]
    assert (bank.folder / "waiting").read_text() == "ran\n"


@pytest.mark.slow
@pytest.mark.parametrize("graph", ["flat", "nested"])
@pytest.mark.parametrize("first, second", [(600, 0), (0, -600)])
def test_thread_moves_to_a_host_whose_clock_is_minutes_behind(bank, app, graph, first, second):
    job = Job("once:a reconciled:b gated_once:c", graph)
    at = parts.number_of("after calling reconciled", bank, job)
    assert kills.kill_at(at, parts.with_clock_off, first, work, bank, job, "t").killed
    kills.kill_at(None, parts.with_clock_off, second, work, bank, job, "t")
    assert audit(app, bank, job, "t") == Audit()
    assert len(results(app.run(graph, "once:d", thread_id="t"))) == 4


def test_host_whose_clock_is_ahead_takes_no_live_thread(bank, app):
    job = Job("once:slow")
    with kills.Child(parts.with_clock_off, -600, parts.run, parts.waiting(bank), job, "t") as owner:
        parts.wait_for_call(bank)
        assert kills.kill_at(None, parts.with_clock_off, 600, parts.recover, bank).value == []
        parts.let_go(bank)
        assert owner.wait().value == "succeeded"
    assert audit(app, bank, job, "t").doubts == 0


@pytest.mark.parametrize("main", [parts.run, parts.run_async])
def test_ctrl_c_records_the_call_under_way_and_leaves_a_thread_that_resumes(bank, app, main):
    job = Job("once:slow read:stay once:b")
    with kills.Child(parts.in_terminal, main, parts.waiting(bank), job, "t") as child:
        parts.wait_for_call(bank)
        child.send(signal.SIGINT)
        parts.let_go(bank)
        assert child.wait().value == "KeyboardInterrupt"
    assert [entry.item for entry in bank.effects("t")] == ["slow"]
    assert app.resume("t").status == "succeeded"
    assert audit(app, bank, job, "t") == Audit()


@pytest.mark.parametrize("after", [False, True])
def test_sigterm_in_mid_call_leaves_a_thread_that_resumes(bank, app, after):
    job = Job("reconciled:slow once:b")
    with kills.Child(parts.run, parts.waiting(bank, after), job, "t") as child:
        parts.wait_for_call(bank)
        child.send(signal.SIGTERM)
        assert child.wait().killed
    assert app.resume("t").status == "succeeded"
    assert audit(app, bank, job, "t") == Audit()


def test_cancel_from_another_process_records_the_call_under_way_and_starts_no_other(bank, app):
    with (
        kills.Child(parts.run, parts.waiting(bank, after=True), Job("once:slow once:b"), "t") as owner,
        ThreadPoolExecutor() as pool,
    ):
        parts.wait_for_call(bank)
        cancelled = pool.submit(app.cancel, "t")
        until(lambda: app.runs.list("t")[0].stop_reason)
        parts.let_go(bank)
        assert cancelled.result().status == owner.wait().value == "cancelled"
    [paid] = bank.effects("t")
    assert results(app.run("flat", "read:c", thread_id="t"))[0] == paid.receipt


def test_cancel_closes_a_doubt_that_reconcile_can_now_rule_out(bank, app):
    with kills.Child(parts.run, parts.waiting(bank), Job("reconciled:slow"), "t", 0.3) as old:
        parts.wait_for_call(bank)
        old.send(signal.SIGSTOP)
        assert app.resume("t").status == "awaiting_human"
    assert results(app.cancel("t")) == ["Error: The run stopped. It did not take effect."]
    assert [call.status for call in app.calls.list("t")] == ["failed"]
    assert app.approvals.pending() == bank.requests("t") == []


def test_cancel_of_a_dead_owners_run_puts_its_call_before_a_person(bank, app):
    parts.kill("after calling once", bank, Job("once:a once:b"))
    assert app.cancel("t").status == "cancelled"
    assert [request.kind for request in app.approvals.pending("t")] == ["doubt"]
    assert app.run("flat", "once:a", thread_id="t").status == "succeeded"
    assert [entry.item for entry in bank.effects("t")] == ["a"]
