"""After a restore, no run that was open starts an effect until an operator confirms."""

import time
from datetime import timedelta

import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.support import until
from threadkeep import RunFailed, Schedule, ThreadLost, UsageError


@pytest.fixture
def app(shop, database):
    with shop.app(database) as app:
        yield app


def queued(app, shop):
    app.submit("flat", "pay:1", thread_id="t")


def delayed(app, shop):
    app.submit("flat", "pay:1", thread_id="t", start=timedelta(seconds=0.1))


def approved(app, shop):
    app.run("nested", "gated:1", thread_id="t")
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")


def failed(app, shop):
    with pytest.raises(RunFailed):
        app.run("flat", "pay:1", thread_id="t", max_steps=1)


def running(app, shop):
    shop.during["0"] = app.report_restore
    with pytest.raises(ThreadLost):
        app.run("flat", "look:0 pay:1", thread_id="t")


@pytest.mark.parametrize("leave", [queued, approved, failed, running])
def test_resume_starts_no_effect_until_confirmed(app, shop, leave):
    leave(app, shop)
    app.report_restore()
    assert app.resume("t", max_steps=20).status == "awaiting_human"
    assert shop.is_held(app)


@pytest.mark.parametrize("leave", [queued, delayed, approved, running])
def test_worker_starts_no_effect_until_confirmed_and_then_goes_on_by_itself(app, shop, leave):
    leave(app, shop)
    app.report_restore()
    with app.worker():
        until(lambda: [request.kind for request in app.approvals.pending()] == ["pause"])
        assert shop.paid == []
        app.confirm_restore(by="ops")
        until(lambda: app.runs.list("t")[0].status == "succeeded")
    assert shop.paid == ["1"]


def test_effect_of_a_new_message_on_an_old_thread_needs_approval_until_confirmed(app, shop):
    app.run("flat", "look:0", thread_id="t")
    app.report_restore()
    assert app.run("flat", "look:0", thread_id="t").status == "succeeded"
    assert app.run("flat", "pay:1", thread_id="t").status == "awaiting_human"
    assert ("was restored" in app.approvals.pending()[0].description, shop.paid) == (True, [])
    app.confirm_restore(by="ops")
    assert (app.run("flat", "pay:2", thread_id="t").status, shop.paid) == ("succeeded", ["2"])


def test_approval_given_after_the_restore_does_not_lift_the_hold(app, shop):
    app.run("flat", "gated:1", thread_id="t")
    app.report_restore()
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    assert shop.is_held(app)


def test_run_is_held_though_the_last_servers_clock_was_ahead(app, shop, sql):
    approved(app, shop)
    sql("UPDATE threadkeep_runs SET moves = jsonb_set(moves, '{0,1}', to_jsonb(now() + interval '1 minute'))")
    app.report_restore()
    assert shop.is_held(app)


def test_one_run_can_be_let_go_or_cancelled_and_new_runs_are_not_held(app, shop):
    for name in "ab":
        app.submit("flat", f"pay:{name}", thread_id=name)
    app.report_restore()
    assert [app.resume(name).status for name in "ab"] == ["awaiting_human"] * 2
    first, second = app.approvals.pending()
    app.approvals.approve(first.id, by="ops")
    app.approvals.reject(second.id, by="ops")
    assert [app.resume(name).status for name in "ab"] == ["succeeded", "cancelled"]
    assert (app.run("flat", "pay:c").status, shop.paid) == ("succeeded", ["a", "c"])


@pytest.mark.slow
def test_confirming_lets_go_a_run_that_is_just_being_held(shop, database):
    entered = []

    def slow_context(run):
        entered.append(run)
        time.sleep(0.3 * (len(entered) == 1))

    with shop.app(database, context=slow_context) as app:
        queued(app, shop)
        app.report_restore()
        with app.worker():
            until(lambda: entered)
            app.confirm_restore(by="ops")
            until(lambda: shop.paid, 5)


def test_undo_waits_for_the_confirmation(app, shop):
    run = app.run("flat", "pay:1", thread_id="t")
    app.report_restore()
    with pytest.raises(UsageError, match="confirm-restore"):
        app.compensate(run.id)
    app.recover()
    assert shop.refunded == []
    app.confirm_restore(by="ops")
    app.compensate(run.id)
    assert shop.refunded == ["1"]


@pytest.mark.slow
def test_worker_makes_a_due_undo_only_after_the_confirmation(app, shop):
    run = app.run("flat", "pay:1", thread_id="t")
    app.report_restore()
    with pytest.raises(UsageError):
        app.compensate(run.id)
    with app.worker():
        time.sleep(1.5)
        assert shop.refunded == []
        app.confirm_restore(by="ops")
        until(lambda: shop.refunded == ["1"])


def test_cancelling_a_held_run_undoes_nothing(app, shop):
    app.run("flat", "pay:1 gated:2", thread_id="t", compensate=True)
    app.report_restore()
    assert (app.cancel("t").status, shop.refunded) == ("cancelled", [])


def test_call_in_doubt_is_not_retried_until_confirmed(app, shop, sql):
    shop.failing.add("1")
    app.run("flat", "keyed:1", thread_id="t")
    shop.failing.clear()
    app.report_restore()
    for expected in (["1"], ["1", "1"]):
        sql("UPDATE threadkeep_calls SET due_at = now()")
        app.recover()
        app.resume("t")
        assert shop.paid == expected
        app.confirm_restore(by="ops")


@pytest.mark.slow
def test_schedule_starts_no_run_until_confirmed(shop, database, sql, caplog):
    schedules = {"rent": Schedule("0 0 1 1 *", "flat", "pay:rent")}
    with shop.app(database, schedules=schedules) as app:
        app.report_restore()
        sql("INSERT INTO threadkeep_schedules VALUES ('flat/rent', now() - interval '2 years')")
        with app.worker():
            until(lambda: "started no run" in caplog.text)
            assert app.runs.list() == []
        app.confirm_restore(by="ops")
        with app.worker():  # the first would look again only after a minute
            until(lambda: shop.paid == ["rent"])


@pytest.mark.slow
def test_commands_report_and_confirm(app, shop, cli):  # noqa: F811
    queued(app, shop)
    cli("report-restore")
    assert cli("status", "--json").json["restore"]["reason"] == "An operator has reported a restore."
    run = app.resume("t")
    refused = cli("confirm-restore", code=1)
    assert run.id[:8] in refused.out and "--yes" in refused.err
    assert (app.resume("t").status, shop.paid) == ("awaiting_human", [])
    cli("confirm-restore", "--yes", "--by", "ops")
    assert (app.resume("t").status, shop.paid) == ("succeeded", ["1"])
    assert "No restore" in cli("confirm-restore").out
