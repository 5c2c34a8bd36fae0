"""A "transaction" tool works under any settings of its own, and is still fenced."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.support import replies, results, until
from threadkeep import App, Call, ThreadLost, tool
from threadkeep.graphs import agent
from threadkeep.testing import calls, together

LEVELS = ["read committed", "repeatable read", "serializable"]


@pytest.fixture(autouse=True)
def booked(sql):
    sql("CREATE TABLE ledger (entry int)")
    return lambda: sql("SELECT count(*) FROM ledger")[0][0]


def booking(first="SELECT 1", then=lambda conn: None, at_once=1):
    @tool(effect="transaction", backoff=0.01)
    def book(entry: int, call: Call) -> str:
        call.connection.execute(first)
        call.connection.execute("INSERT INTO ledger VALUES (%s)", [entry])
        then(call.connection)
        return "booked"

    return agent(replies(together(*(calls("book", entry=n) for n in range(at_once)))), tools=[book])


def by_default(database, level):
    setting = "-cdefault_transaction_isolation=" + level.replace(" ", r"\ ")
    return make_conninfo(database, options=f"{conninfo_to_dict(database)['options']} {setting}")


@pytest.mark.parametrize("level", LEVELS)
def test_heartbeats_do_not_disturb_any_isolation_level(make_app, booked, level):
    graph = booking(f"SET TRANSACTION ISOLATION LEVEL {level}", lambda conn: time.sleep(0.3))
    app = make_app(graph, lease=0.5)
    assert (results(app.run("g", "go", thread_id="t")), booked()) == (["booked"], 1)
    assert app.calls.list("t")[0].attempts == 1


@pytest.mark.slow
@pytest.mark.parametrize("level", LEVELS[1:])
def test_parallel_calls_work_with_any_level_as_the_default(database, booked, level):
    graph = booking(then=lambda conn: time.sleep(0.15), at_once=5)
    with App({"g": graph}, by_default(database, level), lease=0.5) as app:
        assert (results(app.run("g", "go")), booked()) == (["booked"] * 5, 5)


@pytest.mark.parametrize(
    "setting",
    [
        "SET LOCAL search_path = pg_catalog",
        "SET search_path = pg_catalog",
        "SET LOCAL ROLE pg_monitor",
        "SET LOCAL SESSION AUTHORIZATION pg_monitor",
    ],
)
@pytest.mark.slow
def test_tool_may_change_its_search_path_or_role(make_app, booked, setting):
    app = make_app(booking(then=lambda conn: conn.execute(setting)))
    assert (results(app.run("g", "go")), booked()) == (["booked"], 1)


def test_at_most_eight_calls_hold_a_connection(make_app, booked):
    inside, most = set(), []

    def count(conn):
        inside.add(conn)
        until(lambda: len(inside) >= 8 or most)
        time.sleep(0.05)
        most.append(len(inside))
        inside.remove(conn)

    make_app(booking(then=count, at_once=20)).run("g", "go")
    assert (max(most), booked()) == (8, 20)


@pytest.mark.parametrize("level", LEVELS)
def test_cancel_rolls_back_a_call_under_way(make_app, sql, booked, level):
    inside = threading.Event()

    def wait_for_the_cancel(conn):
        inside.set()
        until(lambda: sql("SELECT 1 FROM threadkeep_runs WHERE stop_reason IS NOT NULL"))

    graph = booking(f"SET TRANSACTION ISOLATION LEVEL {level}", wait_for_the_cancel)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(make_app(graph).run, "g", "go", thread_id="t")
        assert inside.wait(20)
        make_app(graph).cancel("t")
        assert (run.result().status, booked()) == ("cancelled", 0)


@pytest.mark.parametrize("level", LEVELS)
def test_call_of_an_owner_that_was_taken_over_does_not_commit(make_app, database, booked, level):
    first, taken = f"SET TRANSACTION ISOLATION LEVEL {level}", []

    def be_taken_over(conn):
        if not taken:
            with psycopg.connect(database, autocommit=True) as other:
                other.execute("UPDATE threadkeep_threads SET owner = NULL, lease_until = NULL")
            taken.append(make_app(booking(first)).resume("t").status)

    with pytest.raises(ThreadLost):
        make_app(booking(first, be_taken_over)).run("g", "go", thread_id="t")
    assert (taken, booked()) == (["succeeded"], 1)


def test_call_that_finds_its_server_unchecked_commits_once_it_is_checked(make_app, sql, booked):
    stale = ["""UPDATE threadkeep_origin SET place = place || '{"started": "1"}'"""]
    app = make_app(booking(then=lambda conn: stale and sql(stale.pop())))
    assert (results(app.run("g", "go")), booked(), app.status().restore) == (["booked"], 1, None)
