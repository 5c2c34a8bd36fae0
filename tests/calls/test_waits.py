"""Waits that hold nothing: for a signal, a rate, another system's 429 and a provider's outage."""

import asyncio
import contextlib
import itertools
import operator
import time
from typing import Annotated, TypedDict

import httpx
import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt

from tests.support import replies, results, until
from threadkeep import AsyncApp, CallFailed, RetryLater, RunFailed, UsageError, tool
from threadkeep.calls.ledger import Ledger
from threadkeep.graphs import agent
from threadkeep.models import ModelUnavailable
from threadkeep.nodes import outages, wait_for
from threadkeep.testing import FunctionModel, calls, replay
from threadkeep.tools.rates import gap_of


class State(TypedDict, total=False):
    items: list
    done: Annotated[list, operator.add]


def each(work):
    graph = StateGraph(State).add_node("work", lambda item: {"done": [work(item)]})
    return graph.add_conditional_edges(START, lambda state: [Send("work", item) for item in state["items"]])


def listening(timeout=None):
    def work(key):
        try:
            return wait_for("settled", key=key, timeout=timeout)
        except TimeoutError:
            return "late"

    return each(work)


def test_a_signal_may_come_first_or_later_and_goes_to_one_waiter_once(make_app):
    app = make_app(listening())
    assert [app.signal("settled", "early", key=1, request_id="w") for _ in range(2)] == [False, False]
    run = app.run("g", {"items": [1, 1, 2]})
    assert (run.status, app.approvals.pending()) == ("awaiting_tool", [])
    assert not app.signal("settled", "theirs", key=2, tenant="other")
    assert app.signal("settled", {"fee": 12}, key="2")
    assert app.resume(run.thread_id).status == "awaiting_tool"
    with app.worker():
        assert app.signal("settled", key=1)
        done = app.wait(run.id).output["done"]
    assert (set(done[:2]), done[2]) == ({"early", None}, {"fee": 12})


def test_a_wait_times_out_and_a_late_signal_is_kept(make_app):
    async def work(state):
        try:
            return {"done": [wait_for("settled", timeout=0.3)]}
        except TimeoutError:
            return {"done": ["timed out", wait_for("settled")]}

    app = make_app(StateGraph(State).add_node(work).add_edge(START, "work"))
    run = app.run("g", {})
    time.sleep(0.35)
    assert not app.signal("settled", "late")
    assert app.resume(run.thread_id).output["done"] == ["timed out", "late"]


@pytest.mark.slow
def test_a_message_withdraws_approvals_but_not_a_wait(make_app):
    @tool(approval=True)
    def pay() -> None: ...

    def work(item):
        try:
            return pay() if item == "pay" else wait_for(item)
        except CallFailed as failed:
            return failed.call.status

    app = make_app(each(work))
    first = app.run("g", {"items": ["pay", "settled"]}, thread_id="t")
    second = app.run("g", {"items": []}, thread_id="t")
    assert (second.status, app.runs.get(first.id).status) == ("queued", "awaiting_tool")
    assert app.signal("settled", 1)
    assert app.resume("t").state["done"] == ["withdrawn", 1]


def test_a_cancelled_run_takes_no_signal(make_app):
    app = make_app(listening())
    app.cancel(app.run("g", {"items": [1]}).thread_id)
    assert not app.signal("settled", "kept", key=1)
    assert app.run("g", {"items": [1]}).output["done"] == ["kept"]


def test_an_unclaimed_signal_is_kept_for_a_week_and_encrypted(make_app, sql):
    app = make_app(listening(0), encryption_key="k" * 32)
    for key, days in (2, 2), (1, 6):
        app.signal("settled", "secret", key=key)
        sql(f"UPDATE threadkeep_signals SET created_at = created_at - interval '{days} days'")
    assert "secret" not in str(sql("SELECT * FROM threadkeep_signals"))
    assert app.run("g", {"items": [1, 2]}).output["done"] == ["secret", "late"]


@pytest.mark.slow
def test_a_replay_has_the_recorded_signals(make_app):
    app = make_app(listening(0))
    app.signal("settled", 12, key=1)
    replay(app, app.run("g", {"items": [1, 2]}).thread_id, run_nodes=True).check()


def test_bad_signals_are_refused(make_app):
    for given, why in ({"value": object()}, "JSON"), ({"key": 1.5}, "key must be"), ({"tenant": ""}, "empty"):
        with pytest.raises(UsageError, match=why):
            make_app().signal("settled", **given)
    with pytest.raises(UsageError, match="needs a run"):
        wait_for("settled")


@pytest.mark.slow
async def test_signals_that_race_their_waiters_are_never_lost(database):
    async with AsyncApp({"g": listening()}, database) as app, AsyncApp({}, database) as hook, app.worker():

        async def one(n):
            run = await app.submit("g", {"items": [n]})
            await asyncio.sleep(n / 200)
            await hook.signal("settled", n, key=n)
            return (await app.wait(run.id, timeout=30)).output["done"]

        assert await asyncio.gather(*map(one, range(40))) == [[n] for n in range(40)]


async def test_calls_whose_starts_were_held_up_do_not_go_in_a_burst(database, monkeypatch):
    times, start, resumed = [], Ledger.start, asyncio.Event()

    @tool(rate="50/s")
    async def pay(n: int) -> None:
        times.append(time.monotonic())

    async def held_up(ledger, call):
        asyncio.get_running_loop().call_later(0.3, resumed.set)
        await resumed.wait()
        return await start(ledger, call)

    async def work(state):
        await asyncio.gather(*map(pay.acall, range(10)))

    monkeypatch.setattr(Ledger, "start", held_up)
    async with AsyncApp({"g": StateGraph(State).add_node(work).add_edge(START, "work")}, database) as app:
        await app.run("g", {"items": []})
    assert times[-1] - times[0] > 6 / 50


@pytest.mark.slow
async def test_a_rate_holds_across_apps(database):
    times = []

    @tool(effect="read", rate="50/s")
    def look(n: int) -> None:
        times.append(time.monotonic())

    async with AsyncApp({"g": each(look)}, database) as one, AsyncApp({"g": each(look)}, database) as other:
        await one.status(), await other.status()
        began = time.monotonic()
        await asyncio.gather(*(app.run("g", {"items": list(range(10))}) for app in (one, other)))
    assert len(times) == 20
    assert all(at - began >= place / 50 for place, at in enumerate(times))


def test_a_run_sleeps_for_a_slow_rate_and_a_second_batch_waits_behind_it(make_app, sql):
    sent = []

    @tool(rate="1/h")
    def send(n: int) -> None:
        sent.append(n)

    app = make_app(each(send))
    assert (app.run("g", {"items": [1, 2]}, thread_id="t").status, len(sent)) == ("awaiting_tool", 1)
    assert sql(
        "SELECT due_at > now() + interval '59 minutes', owner FROM threadkeep_runs, threadkeep_threads"
    ) == [(True, None)]
    assert app.run("g", {"items": []}, thread_id="t").status == "queued"
    sql("UPDATE threadkeep_rates SET last_at = '2000-01-01'")
    for table in "runs", "calls":
        sql(f"UPDATE threadkeep_{table} SET due_at = now() WHERE due_at IS NOT NULL")
    app.resume("t")
    assert ([run.status for run in app.runs.list()], sorted(sent)) == (["succeeded"] * 2, [1, 2])


@pytest.mark.parametrize(("rate", "seconds"), [("20/s", 0.05), (" 100 / 15min", 9), ("2/hours", 1800)])
def test_rates_as_people_write_them(rate, seconds):
    assert gap_of(rate).total_seconds() == seconds


@pytest.mark.parametrize("rate", ["20", "0/s", "5/ms", "1/0s", "fast", 20])
def test_a_rate_that_is_unclear_is_refused(rate):
    with pytest.raises(UsageError, match="such as"):
        tool(rate=rate, name="t")(lambda: None)


def throttled(effect, *waits):
    answers = [
        *(httpx.Response(429, headers={"Retry-After": str(wait)}) for wait in waits),
        httpx.Response(200),
    ]
    bank = httpx.Client(transport=httpx.MockTransport(lambda request: answers.pop(0)))

    @tool(effect=effect)
    def pay() -> str:
        bank.post("http://bank.test/pay").raise_for_status()
        return "paid"

    return agent(replies(calls("pay")), tools=[pay])


@pytest.mark.parametrize("effect", ["read", "idempotent"])
def test_a_429_is_tried_again_when_it_says(make_app, effect):
    app = make_app(throttled(effect, 0.01, 0.01, 0.3, 0.01))
    run = app.run("g", "Pay.")
    assert (run.status, app.calls.list()[0].attempts, app.approvals.list()) == ("awaiting_tool", 3, [])
    with app.worker():
        assert results(app.wait(run.id)) == ["paid"]


def test_a_429_does_not_say_that_nothing_happened(make_app):
    app = make_app({"once": throttled("once", 0.01), "idempotent": throttled("idempotent", 600)})
    app.run("once", "Pay.")
    app.cancel(app.run("idempotent", "Pay.").thread_id)
    assert [(call.status, call.attempts) for call in app.calls.list()] == [("in_doubt", 1)] * 2


def test_a_read_that_is_told_to_wait_for_a_day_fails(make_app):
    assert "429" in results(make_app(throttled("read", 86_400)).run("g", "Pay."))[0]


def failing(times):
    count = itertools.count()

    def reply(messages):
        if next(count) < times:
            raise ModelUnavailable("Overloaded.", status=503)
        return "Hello."

    return agent(FunctionModel(reply))


@pytest.mark.slow
def test_a_workers_run_sleeps_through_an_outage_up_to_its_limit(make_app, monkeypatch):
    monkeypatch.setattr(outages, "_SHORTEST", 0.05)
    app = make_app({"short": failing(2), "long": failing(10**6)}, outage=1.5)
    with pytest.raises(RunFailed):
        app.run("long", "Hi")
    with app.worker():
        short, long = app.submit("short", "Hi"), app.submit("long", "Hi")
        assert app.wait(short.id).output == "Hello."
        with pytest.raises(RunFailed, match="Overloaded") as failed:
            app.wait(long.id)
        assert (failed.value.run.ended_at - long.created_at).total_seconds() > 1.4
        app.runs.retry(graph="long")
        until(lambda: app.runs.get(long.id).status == "awaiting_tool")


def test_a_message_does_not_lose_a_signal_that_the_run_has_yet_to_see(make_app):
    app = make_app(each(lambda item: interrupt("Well?") if item == "ask" else wait_for(item)))
    app.run("g", {"items": ["ask", "settled"]}, thread_id="t")
    assert app.signal("settled", 12)
    assert app.run("g", {"items": []}, thread_id="t").state["done"] == [12]


def test_a_wait_whose_timeout_ended_the_run_waits_again_on_resume(make_app):
    app = make_app(each(lambda item: wait_for(item, timeout=0)))
    with pytest.raises(RunFailed, match="No signal 'settled'"):
        app.run("g", {"items": ["settled"]}, thread_id="t")
    app.signal("settled", 12)
    assert app.resume("t").output["done"] == [12]


@pytest.mark.parametrize("retries", [None, 3])
@pytest.mark.parametrize(("effect", "outcome"), [("read", "timeout"), ("idempotent", "in_doubt")])
def test_a_tool_whose_wait_times_out_does_not_wait_for_ever(make_app, effect, outcome, retries):
    @tool(effect=effect, retries=retries, backoff=0)
    def settlement() -> str:
        return wait_for("settled", timeout=0.1)

    app = make_app(agent(replies(calls("settlement")), tools=[settlement]))
    app.run("g", "Wait.", thread_id="t")
    time.sleep(0.1)
    app.resume("t")
    assert [call.status for call in app.calls.list()] == [outcome, "timeout"]


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("soon", None), ("", None), ("Sat, 01 Jan 2000 00:00:00 GMT", None)]
)
def test_retry_later_takes_the_text_of_a_header(header, seconds):
    after = RetryLater(header).after
    assert (after and after.total_seconds()) == seconds


def test_a_tool_that_keeps_asking_for_no_wait_does_not_spin(make_app):
    @tool
    def poll(n: int) -> None:
        raise RetryLater(0)

    app = make_app(each(poll))
    assert (app.run("g", {"items": [1]}).status, app.calls.list()[0].attempts) == ("awaiting_tool", 4)


def test_a_failed_run_takes_a_signal_only_once_it_is_resumed(make_app):
    errors = [OSError()]

    def work(state):
        with contextlib.suppress(TimeoutError):
            wait_for("first", timeout=0.2)
        if errors:
            raise errors.pop()

    graph = StateGraph(State).add_node(work).add_node("wait", lambda state: {"done": [wait_for("settled")]})
    app = make_app(graph.add_edge(START, "work").add_edge(START, "wait"))
    app.run("g", {}, thread_id="t")
    time.sleep(0.2)
    with pytest.raises(RunFailed):
        app.resume("t")
    assert not app.signal("settled", 12)
    assert app.resume("t").output["done"] == [12]


def test_an_outage_does_not_start_a_users_own_code_again(make_app):
    mails, inner = [], failing(1).compile()

    async def work(state):
        mails.append("sent")
        await inner.ainvoke({"messages": "Hi"})

    app = make_app(StateGraph(State).add_node(work).add_edge(START, "work"))
    with app.worker(), pytest.raises(RunFailed, match="Overloaded"):
        app.wait(app.submit("g", {}).id)
    assert mails == ["sent"]
