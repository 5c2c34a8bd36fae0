"""Following a run from another App."""

import asyncio
import operator
import threading
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph

from tests.support import replies
from threadkeep import Approval, AsyncApp, RunFailed, UsageError, tool
from threadkeep.events import durable
from threadkeep.graphs import agent
from threadkeep.models.base import Model
from threadkeep.testing import FunctionModel, calls, together


@tool(effect="read")
def look(n: int) -> int:
    return n


@tool(approval=Approval())
def pay(cents: int) -> str:
    return "paid"


def paying():
    script = together("Looking.", calls("look", n=1), calls("look", n=2)), calls("pay", cents=5)
    return agent(replies(*script), tools=[look, pay])


def brief(event):
    match event.type:
        case "status":
            return event.status.value
        case "step":
            return f"step {event.step}"
        case "call":
            return f"{event.call.tool} {event.call.status}"
        case "request":
            return f"ask {event.request.tool}"


def kept(events):
    return [brief(event) for event in events if event.cursor]


class Dictation(Model):
    """Streams each piece when the test says so."""

    name = "test:dictation"

    def __init__(self):
        self.pieces = asyncio.Queue()

    async def reply(self, prompt):
        said = []
        while (piece := await self.pieces.get()) is not None:
            prompt.on_text(piece)
            said.append(piece)
        return AIMessage("".join(said))


@pytest.mark.slow
def test_events_tell_the_whole_run_and_pick_up_from_any_cursor(make_app):
    app, follower = make_app(paying()), make_app(paying())
    app.run("g", "an earlier run", thread_id="t")
    app.cancel("t")
    with app.worker():
        run = app.submit("g", "hi", thread_id="t")
        first = list(follower.events(run.id))
        app.approvals.approve(app.approvals.pending()[0].id, by="ana")
        second = list(follower.events(run.id, after=first[-1].cursor))
    assert kept(first) == [
        *("queued", "running", "step 0", "step 1", "look succeeded", "look succeeded", "step 2", "step 3"),
        *("ask pay", "awaiting_human"),
    ]
    assert kept(second) == ["running", "pay succeeded", "step 4", "step 5", "succeeded"]
    assert second[-1].run.output == "done"
    assert "".join(e.text for e in first + second if e.type == "text") == "Looking.done"
    steps = [event for event in first + second if event.type == "step"]
    assert [m for step in steps for m in step.messages] == second[-1].run.state["messages"][-7:]
    assert (steps[2].nodes, steps[2].update["step"]) == (("tools",), 2)
    whole = [event for event in follower.events(run.id) if event.cursor]
    assert kept(whole) == kept(first + second)
    for place, event in enumerate(whole, 1):
        assert kept(follower.events(run.id, after=event.cursor)) == kept(whole[place:])


@pytest.mark.slow
def test_follower_that_reconnects_after_every_event_misses_none(make_app, monkeypatch):
    monkeypatch.setattr(durable, "PAGE", 4)
    app = make_app(agent(replies(*(calls("look", n=n) for n in range(8))), tools=[look]))
    seen, cursor = [], None
    with app.worker():
        run = app.submit("g", "hi")
        while event := next((e for e in app.events(run.id, after=cursor) if e.cursor), None):
            seen.append(event)
            cursor = event.cursor
    assert [e.step for e in seen if e.type == "step"] == list(range(18))
    assert [e.call.output for e in seen if e.type == "call"] == list(range(8))
    assert kept(seen) == kept(app.events(run.id))


def test_inline_run_is_followed_live_even_without_its_graph(make_app):
    started, release = threading.Event(), threading.Event()

    @tool
    def hold() -> str:
        started.set()
        return str(release.wait(20))

    app, follower = make_app(agent(replies(calls("hold")), tools=[hold])), make_app()
    inline = threading.Thread(target=app.run, args=("g", "hi"))
    inline.start()
    assert started.wait(20)
    seen = []
    for event in follower.events(follower.runs.list()[0].id):
        seen.append(brief(event))
        if seen[-1] == "hold started":
            release.set()
    inline.join()
    assert seen == [
        *("running", "step 0", "step 1", "hold started", "hold succeeded", "step 2", "step 3", "succeeded")
    ]


async def test_text_arrives_while_the_model_writes_and_a_latecomer_gets_it_all(database, sql, monkeypatch):
    monkeypatch.setenv("THREADKEEP_ENCRYPTION_KEY", "k" * 32)
    model, long = Dictation(), '"é😀\0' * 5000
    app, other = (AsyncApp({"g": agent(model)}, database) for _ in range(2))

    async def heard(events, wanted):
        said = ""
        while len(said) < len(wanted):
            said += getattr(await anext(events), "text", "")
        return said

    async with app, other, app.worker():
        run = await app.submit("g", "hi")
        model.pieces.put_nowait("Hello ")
        early, late = other.events(run.id), other.events(run.id)
        assert await heard(early, "Hello ") == "Hello "
        assert await heard(late, "Hello ") == "Hello "
        model.pieces.put_nowait(long)
        assert await heard(early, long) == await heard(late, long) == long
        assert sql("SELECT bool_and(parts LIKE '~%') FROM threadkeep_streams") == [(True,)]
        model.pieces.put_nowait("end")
        model.pieces.put_nowait(None)
        for events in early, late:
            assert "".join([event.text async for event in events if event.type == "text"]) == "end"
        await app.threads.erase(run.thread_id)
    assert sql("SELECT count(*) FROM threadkeep_streams") == [(0,)]


@pytest.mark.parametrize("lost", [1, 2, 3])
async def test_follower_gets_the_text_once_whichever_row_is_lost(database, sql, lost):
    model = Dictation()
    async with AsyncApp({"g": agent(model)}, database) as app, app.worker():
        run = await app.submit("g", "hi")
        for count, piece in enumerate(["one ", "two ", "three"], 1):
            model.pieces.put_nowait(piece)
            while sql("SELECT count(*) FROM threadkeep_streams") != [(count,)]:
                await asyncio.sleep(0.01)
        model.pieces.put_nowait(None)
        await app.wait(run.id)
        sql(f"DELETE FROM threadkeep_streams WHERE number = {lost}")
        assert "".join([e.text async for e in app.events(run.id) if e.type == "text"]) == "one two three"


def test_steps_of_stock_graphs_hold_their_updates(make_app):
    class State(MessagesState):
        log: Annotated[list, operator.add]
        note: str

    class Plain(TypedDict):
        messages: Annotated[list, operator.add]

    stock = StateGraph(State).add_node(
        "a", lambda s: {"messages": [AIMessage("yo")], "log": [1], "note": "n"}
    )
    plain = StateGraph(Plain).add_node("a", lambda s: {"messages": ["b"]})
    graphs = {"stock": stock.add_edge(START, "a"), "plain": plain.add_edge(START, "a")}
    app = make_app(graphs | {"function": entrypoint()(lambda n: n + 1)})

    def steps(graph, input):
        app.run(graph, input, thread_id=graph)
        return [e for e in app.events(app.run(graph, input, thread_id=graph).id) if e.type == "step"]

    given, step = steps("stock", "hi")
    assert [[m.text for m in s.messages] for s in (given, step)] == [["hi"], ["yo"]]
    assert (step.nodes, step.update["log"], step.update["note"]) == (("a",), [1, 1], "n")
    assert [s.update for s in steps("plain", {"messages": ["a"]})] == [
        {"messages": ["a"]},
        {"messages": ["b"]},
    ]
    assert [s.step for s in steps("function", 1)] == [1]


def test_failed_run_that_is_resumed_goes_on_from_the_cursor(make_app):
    answers = iter([calls("look", n=1), None, "done"])
    app = make_app(agent(FunctionModel(lambda messages: next(answers)), tools=[look]))
    with pytest.raises(RunFailed) as failure:
        app.run("g", "hi", thread_id="t")
    first = list(app.events(failure.value.run.id))
    assert kept(first) == ["running", "step 0", "step 1", "look succeeded", "step 2", "failed"]
    run = app.resume("t")
    assert kept(app.events(run.id, after=first[-1].cursor)) == ["running", "step 3", "succeeded"]


def test_cursor_of_another_run_is_refused(make_app):
    app = make_app(agent(replies()))
    one, two = app.run("g", "a"), app.run("g", "b")
    for cursor in (list(app.events(one.id))[-1].cursor, "1", 7, f"{two.id[:8]}.1.{'9' * 30}.0.0."):
        with pytest.raises(UsageError, match="cursor"):
            list(app.events(two.id, after=cursor))
