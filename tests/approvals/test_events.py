"""`on_event` is called at least once, from stored rows."""

import time

import pytest

from tests.support import replies, until
from threadkeep import Approval, tool
from threadkeep.graphs import agent
from threadkeep.testing import calls


def paying(**policy):
    @tool(approval=Approval(**policy))
    def pay(cents: int) -> None: ...

    return agent(replies(calls("pay", cents=5)), tools=[pay])


@pytest.mark.slow
def test_each_change_is_an_event_whichever_process_made_it(make_app, sql):
    events = []
    graphs = {"g": paying(), "brief": paying(expires=0.1)}
    watcher, other = make_app(graphs, on_event=events.append), make_app(graphs)
    other.run("g", "Pay.", thread_id="a", tenant="acme")
    with watcher.worker():
        other.approvals.approve(other.approvals.pending()[0].id, by="ana")
        other.run("brief", "Pay.", thread_id="b")
        other.cancel(other.run("g", "Pay.", thread_id="c").thread_id)
        until(lambda: len(events) == 9)
        until(lambda: sql("SELECT count(*) FROM threadkeep_events") == [(0,)])
    assert {thread: [e.type for e in events if e.thread_id == thread] for thread in "abc"} == {
        "a": ["request.opened", "request.decided", "run.ended"],
        "b": ["request.opened", "request.expired", "run.ended"],
        "c": ["request.opened", "request.withdrawn", "run.ended"],
    }
    assert (events[0].tenant, events[0].request.args) == ("acme", {"cents": 5})


def test_an_event_whose_hook_raised_comes_again_with_its_id(make_app):
    seen = []

    async def flaky(event):
        seen.append(event.id)
        if len(seen) < 3:
            raise OSError

    app = make_app(paying(), on_event=flaky)
    app.run("g", "Pay.", thread_id="t")
    for _ in range(3):
        app.resume("t")
    assert seen == [seen[0]] * 3


@pytest.mark.slow
def test_a_worker_backs_off_from_a_hook_that_keeps_raising(make_app):
    seen = []
    app = make_app(paying(), on_event=lambda event: seen.append(event) or 1 / 0)
    with app.worker():
        app.submit("g", "Pay.")
        until(lambda: seen)
        time.sleep(0.6)
    assert len(seen) == 1


def test_nothing_is_stored_for_a_graph_that_no_app_listens_to(make_app, sql):
    make_app({"other": paying()}, on_event=print).recover()
    make_app(paying()).run("g", "Pay.")
    assert sql("SELECT count(*) FROM threadkeep_events") == [(0,)]


@pytest.mark.slow
def test_a_threads_events_keep_their_order_across_workers(make_app):
    seen = []

    def slow(event):
        if event.type == "request.opened":
            inbox.approve(event.request.id, by="ana")
            time.sleep(0.8)
        seen.append(event.type)

    one, other = (make_app(paying(), on_event=slow) for _ in range(2))
    inbox = make_app().approvals
    with one.worker(), other.worker():
        one.submit("g", "Pay.")
        until(lambda: len(seen) == 3)
    assert seen == ["request.opened", "request.decided", "run.ended"]
