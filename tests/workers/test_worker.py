"""Submitting runs, and a worker in the same process."""

import asyncio
import threading
from datetime import datetime

import pytest
from langchain_core.messages import HumanMessage

from tests.support import replies, results, until
from threadkeep import Approval, AsyncApp, Call, NotFound, RunFailed, ThreadBusy, UsageError, tool
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls

JOBS = "SELECT count(*) FROM threadkeep_queue_jobs"


def echo():
    return agent(FunctionModel(lambda messages: f"re: {messages[-1].text}"))


def gated(paid, **policy):
    @tool(approval=Approval(**policy))
    def pay(cents: int) -> str:
        paid.append(cents)
        return "paid"

    return agent(replies(calls("pay", cents=5)), tools=[pay])


def held(entered, release, after=()):
    """An agent whose first call stays open until `release` is set."""

    @tool
    def hold(call: Call) -> str:
        entered.append(call.thread_id)
        assert release.wait(20)
        return "held"

    return agent(replies(calls("hold"), *after), tools=[hold])


def test_submitted_run_is_queued_until_a_worker_takes_it(make_app, sql):
    app = make_app(echo())
    queued = app.submit("g", "hi", user="ana")
    assert (queued.status, queued.user) == ("queued", "ana")
    with pytest.raises(TimeoutError, match=r"still queued.*Is a worker running"):
        app.wait(queued.id, timeout=0.05)
    with make_app(echo()).worker():
        run = app.wait(queued.id[:8])
    assert (run.status, run.output) == ("succeeded", "re: hi")
    assert sql(JOBS) == sql("SELECT count(*) FROM threadkeep_queue_events") == [(0,)]


@pytest.mark.slow
async def test_async_worker_keeps_each_threads_order(database):
    async with AsyncApp({"g": echo()}, database) as app, app.worker(), app.worker():
        runs = [await app.submit("g", f"{n}", thread_id=f"t{n % 3}") for n in range(18)]
        done = await asyncio.gather(*(app.wait(run.id) for run in runs))
        assert [run.output for run in done] == [f"re: {n}" for n in range(18)]
        said = [m.text for m in (await app.threads.state("t1"))["messages"] if isinstance(m, HumanMessage)]
        assert said == ["1", "4", "7", "10", "13", "16"]


@pytest.mark.slow
def test_decision_enqueues_in_its_own_transaction_and_a_worker_goes_on(make_app, sql):
    paid, asked = [], []
    app = make_app(gated(paid), on_request=asked.append)
    with app.worker():
        run = app.wait(app.submit("g", "secret words").id)
        [request] = until(lambda: asked)
    assert (run.status, sql(JOBS)) == ("awaiting_human", [(0,)])
    make_app().approvals.approve(request.id, by="ana")
    [(job, job_tx)] = sql("SELECT j::text, xmin::text FROM threadkeep_queue_jobs j")
    assert sql("SELECT xmin::text FROM threadkeep_requests") == [(job_tx,)]
    assert "secret" not in job
    with app.worker():
        assert (app.wait(run.id).status, paid) == ("succeeded", [5])


@pytest.mark.slow
def test_jobs_do_not_pile_up_without_a_worker(make_app, sql):
    app = make_app({"g": gated([]), "echo": echo()})
    for _ in range(3):
        app.run("g", "pay", thread_id="t")
        app.approvals.approve(app.approvals.pending()[0].id, by="ana")
        assert sql(JOBS) == [(1,)]
        app.resume("t")
    runs = [app.submit("echo", "hi", thread_id="u") for _ in range(3)]
    assert sql(JOBS) == [(1,)]
    for run in runs:
        app.cancel("u", run_id=run.id)
    assert sql(JOBS) == [(0,)]
    app.submit("echo", "hi", thread_id="u")
    sql("DELETE FROM threadkeep_threads WHERE id = 'u'")
    assert sql(JOBS) == [(0,)]


@pytest.mark.slow
def test_run_behind_an_inline_one_takes_no_slot_and_starts_when_that_ends(make_app):
    entered, release = [], threading.Event()
    app = make_app({"g": held(entered, release), "echo": echo()})
    inline = threading.Thread(target=app.run, args=("g", "first"), kwargs={"thread_id": "t"})
    inline.start()
    until(lambda: entered)
    with app.worker(concurrency=1):
        behind = app.submit("g", "second", thread_id="t")
        assert app.wait(app.submit("echo", "other").id).output == "re: other"
        assert app.runs.get(behind.id).status == "queued"
        release.set()
        assert app.wait(behind.id).status == "succeeded"
    inline.join()


@pytest.mark.slow
def test_submitted_message_withdraws_a_pending_approval(make_app):
    paid = []
    app = make_app(gated(paid))
    with app.worker():
        first, second = (app.submit("g", text, thread_id="t") for text in ("pay", "no, pay later"))
        assert app.wait(second.id).status == "awaiting_human"
    assert (app.runs.get(first.id).stop_reason, paid) == ("superseded", [])


@pytest.mark.slow
def test_limits_bound_a_graph_and_the_worker(make_app):
    entered, release = [], threading.Event()
    app = make_app({"slow": held(entered, release), "other": held(entered, release)})
    runs = [app.submit(graph, "go", thread_id=f"{graph}{n}") for graph in ("slow", "other") for n in range(3)]
    with app.worker(concurrency=3, limits={"slow": 1}):
        until(lambda: len(entered) == 3 and app.status().workers[0].busy == 3)
        assert sorted(entered) == ["other0", "other1", "slow0"]
        assert (app.status().queued, app.status().running) == ({"other": 1, "slow": 2}, 3)
        release.set()
        assert {app.wait(run.id).status for run in runs} == {"succeeded"}
    assert app.status().workers == []


@pytest.mark.slow
def test_worker_takes_only_its_own_graphs(make_app):
    long = "é" * 256
    app = make_app({"a": echo(), long: echo()})
    other, mine = app.submit("a", "hi"), app.submit(long, "hi")
    with make_app({long: echo()}).worker(), app.worker(graphs=[long]):
        assert app.wait(mine.id).status == "succeeded"
    assert app.runs.get(other.id).status == "queued"


@pytest.mark.slow
def test_stopping_worker_ends_the_step_and_hands_the_run_over(make_app):
    entered, release = [], threading.Event()
    app = make_app(held(entered, release))
    with (worker := app.worker()):
        run = app.submit("g", "go")
        until(lambda: entered)
        leaving = lambda: all(job._claimant.leaving for job in worker._inner._jobs)  # noqa: E731
        threading.Thread(target=lambda: until(leaving) and release.set()).start()
    left = app.runs.get(run.id)
    assert (left.status, left.steps, results(left)) == ("running", 2, ["held"])
    assert app.status().stalled == 1
    with make_app(held(entered, release)).worker():
        assert (app.wait(run.id).output, len(entered)) == ("done", 1)


def test_step_that_outlasts_the_grace_is_interrupted_and_run_again(make_app):
    tries = []

    async def slow_at_first(messages):
        tries.append(1)
        await asyncio.sleep(60 if len(tries) == 1 else 0)
        return "done"

    app = make_app(agent(FunctionModel(slow_at_first)))
    with app.worker(grace=0.05):
        run = app.submit("g", "go")
        until(lambda: tries)
    with app.worker():
        assert app.wait(run.id).output == "done"


def test_failed_run_raises_from_wait_and_is_not_retried(make_app, caplog):
    tries = []

    def broken(messages):
        tries.append(1)
        raise ValueError("private words")

    app = make_app(agent(FunctionModel(broken)))
    with app.worker(), pytest.raises(RunFailed, match="private words") as failure:
        app.wait(app.submit("g", "hi").id)
    [logged] = [record for record in caplog.records if record.levelname == "ERROR"]
    assert (logged.run_id, tries) == (failure.value.run.id, [1])
    assert "private" not in caplog.text


def test_worker_makes_the_context(make_app):
    @tool(effect="read")
    def who(call: Call) -> str:
        return call.context

    app = make_app(agent(replies(calls("who")), tools=[who]), context=lambda run: f"for {run.user}")
    with app.worker():
        assert results(app.wait(app.submit("g", "hi", user="ana").id)) == ["for ana"]


def test_worker_undoes_a_failed_run_that_asked_for_it(make_app):
    undone = []

    @tool
    def book() -> str:
        return "booked"

    book.compensate(lambda call: undone.append(call.output))
    model = FunctionModel(lambda messages: calls("book") if len(messages) == 1 else 1 / 0)
    app = make_app(agent(model, tools=[book]))
    with app.worker(), pytest.raises(RunFailed):
        app.wait(app.submit("g", "hi", compensate=True).id)
    assert undone == ["booked"]


def test_run_after_an_undone_one_tells_the_model(make_app):
    @tool
    def book() -> str:
        return "booked"

    book.compensate(lambda call: None)
    app = make_app(agent(FunctionModel(lambda m: calls("book") if len(m) == 1 else "ok"), tools=[book]))
    app.compensate(app.run("g", "hi", thread_id="t").id)
    with app.worker():
        run = app.wait(app.submit("g", "and now?", thread_id="t").id)
    assert [m.name for m in run.state["messages"][-3:-1]] == ["threadkeep", None]


def test_worker_repeats_an_announcement_that_failed_for_its_own_graphs(make_app, sql):
    asked, app = [], make_app({"g": gated([]), "other": gated([])})
    mine = [app.run(graph, "pay") for graph in ("other", "g")][1]
    sql("UPDATE threadkeep_requests SET created_at = now() - interval '1 hour'")
    with make_app(gated([]), on_request=asked.append).worker():
        until(lambda: sql("SELECT 1 FROM threadkeep_requests WHERE notified_at IS NOT NULL"))
    assert [request.run_id for request in asked] == [mine.id]


@pytest.mark.slow
def test_lost_job_is_queued_again(make_app, sql):
    app = make_app(echo())
    run = app.submit("g", "hi")
    sql("UPDATE threadkeep_queue_jobs SET status = 'doing'")
    with app.worker():
        assert app.wait(run.id).status == "succeeded"
        sql("DELETE FROM threadkeep_queue_workers")  # as after a very long pause
        assert app.wait(app.submit("g", "again").id).status == "succeeded"
    assert sql(JOBS) == [(0,)]


def test_repeated_request_gets_its_first_run(make_app):
    app = make_app(echo())
    first = app.submit("g", "hi", request_id="r")
    assert app.submit("g", "hi", request_id="r").id == first.id
    with pytest.raises(ThreadBusy):
        app.submit("g", "hi", thread_id=first.thread_id, on_busy="reject")
    with app.worker():
        app.wait(first.id)
    assert app.submit("g", "hi", request_id="r").output == "re: hi"


def test_bad_options_are_refused_and_nothing_is_saved(make_app):
    app = make_app(echo())
    for options, words in [
        ({"context": {"client": object()}}, "cannot reach another process"),
        ({"start": datetime(2030, 1, 1)}, "time zone"),
        ({"start": -1}, "between 0"),
        ({"start": float("nan")}, "between 0"),
        ({"start": "soon"}, "seconds or a timedelta"),
        ({"start": 5, "on_busy": "supersede"}, "Leave out on_busy"),
        ({"delay": 5}, "no option 'delay'"),
    ]:
        with pytest.raises(UsageError, match=words):
            app.submit("g", "hi", **options)
    assert app.runs.list() == []
    for options in [
        {"concurrency": 0},
        {"limits": {"x": 1}},
        {"graphs": "g"},
        {"graphs": ["x"]},
        {"slots": 1},
    ]:
        with pytest.raises(UsageError), app.worker(**options):
            pass
    with pytest.raises(NotFound):
        app.wait("0" * 8)
