"""SIGKILL at the boundaries between writes and effects, and at random moments."""

import random
from dataclasses import replace

import psycopg
import pytest

from benchmarks.bank import Audit, Job, work
from benchmarks.crashes import JOBS, Stock, Threadkeep, at_boundaries, at_random, ten_calls
from tests.faults import parts
from tests.support import until
from threadkeep import ThreadkeepError
from threadkeep.testing import kills


def a_slice(seed):
    """The boundaries on each side of an effect, and a sample of the rest. The benchmark tries them all."""
    chance = random.Random(seed)
    closest = ("after writing threadkeep_calls", "before a tool's commit")
    return lambda name: name in closest or name.startswith("after calling") or chance.random() < 0.08


def faults(trials):
    return {where: found for where, found in trials if found != Audit()}


QUICK = ("once", "gated once", "transaction")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in JOBS]
)
def test_kill_at_a_boundary_repeats_nothing_and_loses_nothing(stack, name):
    trials = list(at_boundaries(stack, JOBS[name], a_slice(name)))
    assert faults(trials) == {}
    assert any("after calling" in where for where, _ in trials)
    asked_a_person = any(found.doubts for _, found in trials)
    assert asked_a_person == ("once" in JOBS[name].plan)


@pytest.mark.slow
def test_kill_at_random_moments_repeats_nothing_and_loses_nothing(bank):
    bank = replace(bank, pause=0.01)
    job = Job("once:a reconciled:b+idempotent:c+transaction:d gated_once:e once:f+once:g fail")
    with bank.app() as app:
        app.runs.list()
        assert faults(at_random(Threadkeep(bank, app), job, 6, seed=1)) == {}


@pytest.mark.slow
def test_harness_catches_stock_langgraph(bank, app):
    trials = at_random(Stock(replace(bank, pause=0.02)), ten_calls("once"), 100, seed=1)
    assert any(found.repeated and found.lost for _, found in trials)


def test_harness_catches_an_executor_that_repeats_blindly(bank, stack):
    parts.kill("after calling once", bank, job := Job("once:a"))
    kills.kill_at(None, parts.careless_work, bank, job, "t")
    assert stack.finish(job, "t") == Audit(repeated=["a"], lost=["a"])


def test_harness_reports_a_child_that_raises():
    with pytest.raises(kills.ChildFailed, match="ValueError: invalid literal"):
        kills.kill_at(None, int, "x")


@pytest.mark.slow
def test_finished_step_is_on_disk_before_the_next_starts(make_app, database, tmp_path):
    boundaries = kills.kill_at(None, parts.run_counting, database, tmp_path / "rehearsal").boundaries
    repeats = []
    for at in [at for at, name in enumerate(boundaries) if "writing" in name]:
        log = tmp_path / str(at)
        assert kills.kill_at(at, parts.run_counting, database, log).killed
        assert parts.run_counting(database, log) == {"count": 4}
        seen = [int(line.split()[0]) for line in log.read_text().splitlines()]
        assert seen == sorted(seen)
        repeats.append(len(seen) - 4)
        assert repeats[-1] == 0 or boundaries[at].startswith("before")
    assert max(repeats) == 1


@pytest.mark.slow
def test_recovery_that_is_itself_killed_repeats_nothing(bank, stack):
    job = Job("reconciled:a+once:b+idempotent:c transaction:d")
    for at in range(1, 14, 4):
        parts.kill("after calling reconciled", bank, job, thread := f"t{at}")
        assert kills.kill_at(at, work, bank, job, thread).killed
        assert stack.finish(job, thread) == Audit()


def test_killed_run_is_listed_as_stalled_and_recover_finishes_it(bank, app, stack):
    parts.kill("after calling reconciled", bank, job := Job("reconciled:a once:b"), "dead")
    with kills.Child(parts.run, parts.waiting(bank), Job("once:slow"), "alive") as alive:
        parts.wait_for_call(bank)
        assert [run.thread_id for run in app.runs.stalled()] == ["dead"]
        assert [(run.thread_id, run.status) for run in app.recover()] == [("dead", "succeeded")]
        parts.let_go(bank)
        assert alive.wait().value == "succeeded"
    assert app.recover() == []
    assert stack.finish(job, "dead") == Audit()


def test_recover_finishes_an_undo_that_was_cut_off(bank, app):
    parts.kill("after calling reconciled.undo", bank, Job("idempotent:a reconciled:b fail"))
    assert [run.status for run in app.recover()] == ["failed"]
    assert [entry.item for entry in bank.effects("t")] == ["a", "b", "undo-b", "undo-a"]


@pytest.mark.slow
def test_run_that_keeps_killing_its_process_fails_and_can_be_resumed(bank, app):
    deadly, job = parts.Deadly(bank.folder, bank.database), Job("idempotent:a")
    for _ in range(5):
        assert kills.kill_at(None, parts.run, deadly, job, "t").killed
    assert kills.kill_at(None, parts.run, deadly, job, "t").value == "RunFailed"
    [run] = app.runs.list("t")
    assert (run.stop_reason, len(bank.requests("t"))) == ("crashes", 5)
    assert "died 5 times" in run.error
    assert app.recover() == []
    assert app.resume("t").status == "succeeded"
    assert len({entry.key for entry in bank.requests("t")}) == 1


@pytest.mark.slow
def test_undo_that_keeps_killing_its_process_is_given_up_and_can_be_tried_again(bank, app):
    deadly, run = parts.Deadly(bank.folder, bank.database), app.run("flat", "idempotent:a", thread_id="t")
    for _ in range(5):
        assert kills.kill_at(None, parts.act, deadly, "compensate", (run.id,), {}).killed
    with pytest.raises(ThreadkeepError, match=r"died 5 times.*compensate"):
        app.compensate(run.id)
    assert app.compensate(run.id).complete


@pytest.mark.slow
@pytest.mark.parametrize("graph", ["flat", "code"])
def test_deaths_at_different_steps_or_calls_do_not_add_up(bank, app, graph):
    deadly = parts.Deadly(bank.folder, bank.database)
    job = Job(" ".join(f"reconciled:{n}" for n in range(6)), graph)
    ends = [kills.kill_at(None, parts.run, deadly, job, "t").value for _ in range(7)]
    assert ends == [None] * 6 + ["succeeded"]
    assert [entry.item for entry in bank.effects("t")] == job.items


def test_signals_keep_their_order_when_a_run_dies_before_it_looks_for_them(bank, app):
    app.signal("news", "first", key="t")
    parts.kill("before a commit", bank, Job("wait:a wait:b", "code"))  # the one that hands over the signal
    assert [call.status for call in app.calls.list("t", tool="threadkeep.wait")] == ["pending"]
    app.signal("news", "second", key="t")
    assert app.resume("t").output == "first second"


@pytest.mark.slow
def test_harness_does_not_send_again_an_input_that_is_about_to_land(bank, stack):
    with psycopg.connect(bank.database, autocommit=True) as conn:
        conn.execute("""
            CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                PERFORM pg_sleep(0.5); RETURN NEW;
            END $$;
            CREATE TRIGGER linger AFTER INSERT ON threadkeep_runs FOR EACH ROW
                WHEN (NEW.thread_id = 'late') EXECUTE FUNCTION linger()
        """)
        with kills.Child(*stack.task(job := Job("once:a"), "late")):
            asleep = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            until(lambda: conn.execute(asleep).fetchone())
    assert stack.finish(job, "late") == Audit()
