"""Failed runs go back to the workers in bulk, and `status` shows them until then."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph

from tests.faults.proxy import Proxy
from tests.support import replies
from threadkeep import App, NotFound, RunFailed, ToolError, UsageError, delegate, tool
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls
from threadkeep.workers import requeue


class Batch(TypedDict):
    paid: list[int]


class Shop:
    """Each run pays, and then fails with its own message as the error, until `broken` is cleared."""

    def __init__(self):
        self.broken, self.paid = True, []

        @tool
        def pay(order: str) -> str:
            """Pay."""
            self.paid.append(order)
            return "paid"

        def reply(messages):
            order = next(m.text for m in reversed(messages) if m.type == "human")
            if messages[-1].type == "human":
                return calls("pay", order=order)
            if self.broken and order != "fine":
                raise ValueError(order)
            return "done"

        self.graphs = {name: agent(FunctionModel(reply), tools=[pay]) for name in ("g", "h")}
        self.graphs["boss"] = agent(replies(calls("g", task="child")), tools=[delegate("g")])


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def app(make_app, shop):
    return make_app(shop.graphs)


def fail(app, text, graph="g", **options):
    with pytest.raises(RunFailed) as failed:
        app.run(graph, text, **options)
    return failed.value.run


def ids(runs):
    return [run.id for run in runs]


@pytest.mark.slow
def test_workers_finish_them_without_repeating_an_effect(app, shop, make_app, monkeypatch):
    monkeypatch.setattr(requeue, "_PAGE", 4)
    monkeypatch.setattr(requeue, "_AT_ONCE", 3)
    failed = [fail(app, f"order {n}") for n in range(10)]
    shop.broken = False
    assert ids(make_app().runs.retry()) == ids(failed)  # with no code
    with app.worker():
        assert {app.wait(run.id, timeout=20).output for run in failed} == {"done"}
    assert shop.paid == [f"order {n}" for n in range(10)]
    assert app.runs.retry() == []


@pytest.mark.slow
def test_filters(make_app, shop, sql):
    app = make_app(shop.graphs, encryption_key="k" * 32)
    old, kims, other = fail(app, "HTTP 503"), fail(app, "http 503", user="kim"), fail(app, "100%", "h")
    spent = fail(app, "fine", max_steps=1)
    sql("UPDATE threadkeep_runs SET ended_at = now() - interval '2 days' WHERE id = %s", old.id)

    def found(*args, **only):
        return ids(app.runs.retry(*args, dry_run=True, **only))

    assert found() == ids([old, kims, other, spent])
    assert found(graph="h") == found(error="0%") == found([other.id[:8]]) == [other.id]
    assert found(user="kim") == found(error="Http 503", since=timedelta(days=1)) == [kims.id]
    assert found(until=86_400) == found(limit=1) == [old.id]
    assert found(stop_reason="max_steps") == [spent.id]
    assert found([]) == found(limit=0) == found(since=datetime.now(UTC) + timedelta(hours=1)) == []
    assert {run.status for run in app.runs.list()} == {"failed"}


@pytest.mark.slow
def test_one_tenants_runs(cli, app):
    _, acmes, _ = (fail(app, "broken", tenant=tenant) for tenant in ("bolt", "acme", None))
    assert [run["id"] for run in cli("retry", "--tenant", "acme", "--json").json] == [acmes.id]
    assert app.status().retryable == 2


def test_nodes_call_whose_failure_ended_the_run_is_made_again(make_app):
    made = []

    @tool
    def pay(invoice: int) -> int:
        """Pay."""
        made.append(invoice)
        if made == [1, 2]:
            raise ToolError("The bank is closed.")
        return invoice

    def pay_all(state):
        return {"paid": [pay(1), pay(2)]}

    app = make_app(StateGraph(Batch).add_node(pay_all).add_edge(START, "pay_all"))
    run = fail(app, {"paid": []})
    app.runs.retry()
    with app.worker():
        assert (app.wait(run.id, timeout=20).state, made) == ({"paid": [1, 2]}, [1, 2, 2])


@pytest.mark.slow
def test_limit_can_be_raised(app):
    run = fail(app, "fine", max_steps=1)
    app.runs.retry(max_steps=10)
    with app.worker():
        assert app.wait(run.id, timeout=20).output == "done"


@pytest.mark.slow
def test_run_that_resume_would_not_retry_is_left_alone(app):
    app.run("g", "fine", thread_id=fail(app, "moved on").thread_id)
    app.submit("g", "fine", thread_id=fail(app, "about to move on").thread_id)
    app.compensate(fail(app, "undone").id)
    assert (app.runs.retry(), app.status().retryable) == ([], 0)


@pytest.mark.slow
def test_child_is_retried_by_its_parent(app, shop):
    parent = fail(app, "go", "boss")
    assert app.runs.retry(graph="g") == []
    shop.broken = False
    assert ids(app.runs.retry()) == [parent.id]
    with app.worker():
        assert app.wait(parent.id, timeout=20).status == "succeeded"
    assert shop.paid == ["child"]


@pytest.mark.slow
def test_of_two_operators_one_hands_each_run_back(app, make_app):
    failed = [fail(app, str(n)) for n in range(6)]
    with ThreadPoolExecutor(3) as pool:
        handed = list(pool.map(lambda other: ids(other.runs.retry()), [make_app() for _ in range(3)]))
    assert sorted(id for some in handed for id in some) == sorted(ids(failed))


@pytest.mark.slow
def test_lost_answer_does_not_retry_a_run_twice(app, database):
    run = fail(app, "broken")

    def fails_again(_, deliver):
        deliver()
        with suppress(RunFailed):
            app.resume(run.thread_id)

    with Proxy(database) as proxy, App({}, proxy.url) as operator:
        operator.status()
        proxy.break_commit(0, fails_again)
        assert ids(operator.runs.retry()) == [run.id]
    assert [status for status, _ in app.runs.get(run.id).moves] == ["running", "failed"] * 2


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"usr": "kim"}, UsageError, "usr"),
        ({"ids": "abcdef12"}, UsageError, "a list"),
        ({"ids": ["abcdef12"]}, NotFound, "abcdef12"),
        ({"since": datetime(2027, 1, 1)}, UsageError, "time zone"),
        ({"error": ""}, UsageError, "a text"),
        ({"max_cost": -1}, UsageError, "max_cost"),
    ],
)
def test_bad_filter_changes_nothing(app, options, kind, message):
    fail(app, "broken")
    with pytest.raises(kind, match=message):
        app.runs.retry(**options)
    assert app.status().retryable == 1


@pytest.mark.slow
def test_status_shows_recent_failures(make_app, shop, sql):
    @tool
    def refuse() -> str:
        """Refuse."""
        raise ToolError("No.")

    app = make_app(shop.graphs | {"r": agent(replies(calls("refuse"), AIMessage("ok")), tools=[refuse])})
    old = [fail(app, "a"), app.run("r", "go")]
    for table, column in (("runs", "id"), ("calls", "run_id")):
        sql(
            f"UPDATE threadkeep_{table} SET ended_at = now() - interval '25 hours' WHERE {column} = ANY (%s)",
            ids(old),
        )
    fail(app, "b"), fail(app, "c"), fail(app, "d", "h"), app.run("r", "go")
    now = app.status()
    assert (now.failed_runs, now.failed_calls, now.retryable) == ({"g": 2, "h": 1}, {"refuse": 1}, 4)
    app.runs.retry(graph="g")
    assert (app.status().failed_runs, app.status().retryable) == ({"h": 1}, 1)


@pytest.mark.slow
def test_command(cli, app):
    fail(app, "503\x1b[2J"), fail(app, "503\x1b[2J"), fail(app, "other", "h")
    shown = cli("status")
    assert "3 (g 2, h 1)" in shown.out and "threadkeep retry --dry-run" in shown.err
    assert "--all" in cli("retry", code=1).err
    assert "--since takes an age" in cli("retry", "--since", "yesterday", code=1).err
    lines = cli("retry", "--dry-run").out.splitlines()
    assert lines[1].split()[:2] == ["2", "g"] and "503\\u001b[2J" in lines[1] and "Would hand 3" in lines[3]
    done = cli("retry", "--since", "1h", "--error", "503")
    assert "Handed 2 failed runs" in done.out and "No worker takes g" in done.err
    assert [(run["graph"], run["status"]) for run in cli("retry", "--all", "--json").json] == [
        ("h", "running")
    ]
