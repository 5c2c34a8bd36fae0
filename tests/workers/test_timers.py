"""Expiry, sleep, delayed runs, schedules and retention."""

import time
from datetime import UTC, datetime, timedelta
from typing import TypedDict
from zoneinfo import ZoneInfo

import pytest
from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.graph import START, StateGraph

from tests.support import results, until
from tests.workers.test_worker import JOBS, echo, gated
from threadkeep import Retention, Schedule, UsageError
from threadkeep.nodes import SleepNode
from threadkeep.workers import schedules
from threadkeep.workers.cron import Cron


class Nap(TypedDict, total=False):
    seconds: float
    woke: float


def napping():
    steps = [("sleep", SleepNode(lambda s: s["seconds"])), ("wake", lambda s: {"woke": time.time()})]
    return StateGraph(Nap).add_sequence(steps).add_edge(START, "sleep")


@pytest.mark.slow
def test_worker_expires_an_approval_and_tells_the_model(make_app):
    paid = []
    app = make_app(gated(paid, expires=0.2))
    run = app.run("g", "pay")
    with app.worker():
        until(lambda: app.runs.get(run.id).status == "succeeded")
    assert (paid, app.approvals.list()[0].status) == ([], "expired")
    assert "in time" in results(app.runs.get(run.id))[0]


@pytest.mark.slow
def test_sleep_holds_nothing_and_keeps_its_time_through_wakings(make_app, sql):
    app = make_app(napping())
    run = app.run("g", {"seconds": 3600}, thread_id="t")
    [(due,)] = sql("SELECT due_at FROM threadkeep_runs")
    assert timedelta(0) <= due - run.created_at - timedelta(hours=1) < timedelta(seconds=20)
    assert (run.status, sql(JOBS), app.approvals.pending()) == ("awaiting_tool", [(0,)], [])
    sql("UPDATE threadkeep_runs SET due_at = now()")
    assert make_app(napping()).resume("t").status == "awaiting_tool"
    assert sql("SELECT due_at FROM threadkeep_runs") == [(due,)]
    assert app.cancel("t").status == "cancelled"


def test_sleep_follows_the_databases_clock_after_a_checkpoint_from_the_future(make_app, sql, monkeypatch):
    monkeypatch.setattr(checkpoint_ids, "_last_v6_timestamp", checkpoint_ids.uuid6().time + 3600 * 10**7)
    make_app(napping()).run("g", {"seconds": 60})
    assert sql("SELECT due_at - now() < interval '61 seconds' FROM threadkeep_runs") == [(True,)]


@pytest.mark.slow
def test_worker_wakes_a_sleep_in_a_subgraph_and_wait_sees_it_through(make_app):
    app, began = (
        make_app(StateGraph(Nap).add_node("inner", napping().compile()).add_edge(START, "inner")),
        time.time(),
    )
    with app.worker():
        run = app.wait(app.submit("g", {"seconds": 0.4}).id)
    assert run.state["woke"] >= began + 0.4


def test_sleep_refuses_a_time_that_is_not_one():
    for bad in (-1, "soon", datetime(2030, 1, 1), float("inf")):
        with pytest.raises(UsageError):
            SleepNode(bad)


@pytest.mark.slow
def test_delayed_run_lets_later_messages_pass(make_app, sql):
    app = make_app(echo())
    later = app.submit("g", "later", thread_id="t", user="ana", start=timedelta(hours=1))
    dropped = app.submit("g", "never", thread_id="t", start=datetime.now(UTC) + timedelta(hours=1))
    assert (sql(JOBS), app.runs.stalled(), app.status().delayed, later.user) == ([(0,)], [], 2, "ana")
    assert app.run("g", "now", thread_id="t", on_busy="reject").output == "re: now"
    assert (app.threads.get("t").status, app.threads.list(status="queued")) == ("succeeded", [])
    assert app.cancel("t", run_id=dropped.id).status == "cancelled"
    with app.worker():
        app.wait(app.submit("g", "next", thread_id="t").id)
        assert app.runs.get(later.id).status == "queued"
        sql("UPDATE threadkeep_runs SET start_at = now() WHERE start_at IS NOT NULL")
        said = app.wait(later.id).state["messages"][::2]
    assert [message.text for message in said] == ["now", "next", "later"]
    assert [event.step for event in app.events(later.id) if event.type == "step"] == [0, 1]


@pytest.mark.slow
def test_delayed_run_waits_for_a_pending_approval(make_app):
    paid = []
    app = make_app({"g": gated(paid), "echo": echo()})
    first = app.run("g", "pay", thread_id="t")
    timed = app.submit("g", "reminder", thread_id="t", start=0)
    with app.worker():
        app.wait(app.submit("echo", "a later timer", start=0).id)
        [request] = app.approvals.pending()
        assert (request.run_id, app.runs.get(timed.id).status) == (first.id, "queued")
        app.approvals.approve(request.id, by="ana")
        assert app.wait(timed.id).status == "awaiting_human"
    assert (app.runs.get(first.id).status, paid) == ("succeeded", [5])


@pytest.fixture
def tick(sql, monkeypatch):
    """Makes nine years' ticks due, and waits until a worker has taken them."""
    monkeypatch.setattr(schedules, "_LOOK_EVERY", 0)

    def tick():
        until(lambda: sql("UPDATE threadkeep_schedules SET seen_at = now() - interval '9 years' RETURNING 1"))
        until(lambda: sql("SELECT 1 FROM threadkeep_schedules WHERE seen_at > now() - interval '1 day'"))

    return tick


@pytest.mark.slow
def test_missed_ticks_start_one_run_among_many_workers(make_app, tick):
    yearly = {"digest": Schedule("0 0 29 2 *", "g", "sum up", user="ana")}
    app, other = (make_app(echo(), schedules=yearly) for _ in range(2))
    with app.worker(), other.worker():
        assert app.runs.list() == []
        for count in (1, 2):
            tick()
            assert app.wait(app.runs.list()[-1].id).output == "re: sum up"
            assert len(app.threads.list(user="ana")) == count
    assert [run.options["schedule"] for run in app.runs.list()] == ["digest"] * 2


@pytest.mark.slow
def test_ticks_neither_withdraw_an_approval_nor_pile_up_behind_it(make_app, tick):
    app = make_app(gated([]), schedules={"nag": Schedule("0 0 29 2 *", "g", "again", thread_id="t")})
    app.run("g", "pay", thread_id="t")
    with app.worker():
        for _ in range(3):
            tick()
    assert [run.status for run in app.runs.list()] == ["awaiting_human", "queued"]
    assert len(app.approvals.pending()) == 1


@pytest.mark.slow
def test_retention_prunes_at_its_tick(make_app, sql, tick):
    app = make_app(echo(), retention=Retention(keep=1, cron="0 0 29 2 *"))
    runs = [app.run("g", "hi", thread_id="t") for _ in range(3)]
    with app.worker():
        assert len(app.threads.history("t")) > 1
        tick()
        until(lambda: sql("SELECT count(*) FROM checkpoints") == [(1,)])
    assert app.threads.state("t") == runs[-1].state
    assert [event.status for event in app.events(runs[0].id)] == ["running", "succeeded"]
    for bad in ({}, {"keep": -1}, {"older_than": 30}, {"older_than": timedelta(-1)}):
        with pytest.raises(UsageError):
            Retention(**bad)


@pytest.mark.parametrize(
    ("rule", "day", "ticks"),
    [
        ("30 2 * * *", (10, 25), 1),
        ("30 2 * * *", (3, 29), 1),
        ("30 * * * *", (10, 25), 25),
        ("0 */2 * * *", (6, 1), 12),
    ],
)
def test_changes_of_the_clock_neither_repeat_nor_skip_a_daily_tick(rule, day, ticks):
    paris = ZoneInfo("Europe/Paris")
    cron, start = Cron(rule, paris.key), datetime(2026, *day, tzinfo=paris)
    found = [cron.after(start - timedelta(seconds=1))]
    while (following := cron.after(found[-1])) < start + timedelta(days=1):
        found.append(following)
    assert len(found) == ticks


def test_bad_schedules_are_refused_before_any_tick(make_app):
    for rule in ("often", "0 0 31 2 *", "61 * * * *", "", None, 5):
        with pytest.raises(UsageError, match="cron rule"):
            Schedule(rule, "g", "hi")
    for zone in ("Paris", "", "../x"):
        with pytest.raises(UsageError, match="time zone"):
            Schedule("* * * * *", "g", "hi", timezone=zone)
    for bad in ({"s": Schedule("@daily", "x", "hi")}, {"s": Schedule("@daily", "g", {"no": 1})}, ["s"]):
        with pytest.raises(UsageError), make_app(echo(), schedules=bad).worker():
            pass
