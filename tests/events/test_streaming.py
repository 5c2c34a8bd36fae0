"""Any graph streams what it would on stock LangGraph, inline and from a worker."""

import operator
import re
from typing import Annotated, get_args

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from tests.support import replies
from threadkeep import UsageError, tool
from threadkeep.events.event import StepEvent
from threadkeep.events.parts import Translator
from threadkeep.graphs import agent
from threadkeep.runs.streams import Part, StreamMode, Wanted
from threadkeep.testing import calls


class State(MessagesState):
    log: Annotated[list, operator.add]


def chat(*said):
    return GenericFakeChatModel(messages=iter(said))


def talk(state):
    get_stream_writer()({"progress": 1})
    return {"messages": [chat("one two three").invoke(state["messages"])], "log": ["talked"]}


def single(node, name="talk"):
    return StateGraph(State).add_node(name, node).add_edge(START, name).compile()


@pytest.fixture(params=["inline", "worker"])
def stream(request, make_app):
    def events(graph, **options):
        app = make_app(graph)
        if request.param == "inline":
            return list(app.stream("g", "hi", **options))
        with app.worker():
            return list(app.events(app.submit("g", "hi", **options).id))

    return events


def parts(events, mode):
    return [event for event in events if event.type == "part" and event.mode == mode]


def texts(events):
    return [(event.text, event.node) for event in events if event.type == "text"]


def test_a_langchain_models_tokens_come_under_their_nodes_name(stream):
    events = stream(single(talk))
    assert texts(events) == [(word, "talk") for word in ("one", " ", "two", " ", "three")]
    assert [event.data for event in parts(events, "custom")] == [{"progress": 1}]
    assert {e.message_id for e in events if e.type == "text"} == {events[-1].run.state["messages"][-1].id}


def test_a_reply_that_a_node_wrote_comes_once(stream):
    events = stream(single(lambda state: {"messages": [AIMessage("Hello.")]}), stream_mode="messages")
    assert texts(events) == [("Hello.", "talk")]
    assert [event.data[0].content for event in parts(events, "messages")] == ["Hello."]


def test_a_langchain_model_in_our_agent_streams_once(stream):
    events = stream(agent(chat("one two")), stream_mode="messages")
    assert "".join(text for text, _ in texts(events)) == "one two"
    assert "".join(event.data[0].text for event in parts(events, "messages")) == "one two"


def test_reasoning_comes_in_the_messages_mode(stream):
    reply = AIMessage("Yes", additional_kwargs={"reasoning_content": "Hm"})
    events = stream(single(lambda state: {"messages": [chat(reply).invoke("?")]}), stream_mode="messages")
    pieces = [event.data[0] for event in parts(events, "messages")]
    assert "Hm" in [piece.additional_kwargs.get("reasoning_content") for piece in pieces]


@pytest.mark.parametrize("subgraphs", [False, True])
def test_updates_are_what_each_node_wrote(stream, subgraphs):
    inner = single(lambda state: {"log": ["inner"]}, "work")
    graph = StateGraph(State).add_node("first", lambda state: {"log": ["first"]}).add_node("sub", inner)
    graph.add_edge(START, "first").add_edge("first", "sub")
    found = parts(stream(graph, stream_mode=["updates"], subgraphs=subgraphs), "updates")
    assert found[0].data == {"first": {"log": ["first"]}}
    below = [(event.namespace[0].partition(":")[0], event.data) for event in found if event.namespace]
    assert below == [("sub", {"work": {"log": ["inner"]}})] * subgraphs
    assert [list(event.data) for event in found if not event.namespace] == [["first"], ["sub"]]


def test_values_tasks_lifecycle_and_events(stream):
    events = stream(single(single(talk), "sub"), stream_mode=["values", "tasks", "lifecycle", "events"])
    assert [len(event.data["messages"]) for event in parts(events, "values")] == [1, 2]
    assert [event.data["name"] for event in parts(events, "tasks")] == ["sub", "sub"]
    assert [event.data["event"] for event in parts(events, "lifecycle")] == ["started", "completed"]
    assert [event.data["event"] for event in parts(events, "events")].count("on_chat_model_stream") == 5
    assert not parts(events, "custom")


@pytest.mark.parametrize("is_async", [False, True])
def test_our_tools_report_progress(stream, is_async):
    def work() -> str:
        get_stream_writer()("half")
        return "done"

    async def awaited() -> str:
        return work()

    events = stream(agent(replies(calls("work")), tools=[tool(name="work")(awaited if is_async else work)]))
    assert [event.data for event in parts(events, "custom")] == ["half"]


def test_a_part_that_is_no_json_does_not_fail_the_run(stream):
    loop = []
    loop.append(loop)
    events = stream(
        single(lambda state: [get_stream_writer()(odd) for odd in (loop, "\ud800", object())] and None)
    )
    assert len(parts(events, "custom")) == 3
    assert events[-1].status == "succeeded"


def test_a_follower_who_picks_up_after_a_pause_does_not_get_earlier_parts_again(make_app):
    def ask(state):
        get_stream_writer()("asking")
        get_stream_writer()(interrupt("Well?"))

    app = make_app(single(ask))
    with app.worker():
        run = app.submit("g", "hi")
        before = list(app.events(run.id))
        app.approvals.answer(app.approvals.pending()[0].id, "yes", by="ana")
        after = list(app.events(run.id, after=before[-1].cursor))
    assert [event.data for event in parts(before, "custom")] == ["asking"]
    assert [event.data for event in parts(after, "custom")] == ["asking", "yes"]


def test_an_unknown_mode_is_refused(make_app):
    with pytest.raises(UsageError, match="stream_mode takes values, updates"):
        make_app(single(talk)).submit("g", "hi", stream_mode="update")


def test_no_part_holds_a_runs_context_or_its_workings(make_app, sql):
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime

    class Calling(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    def look(runtime: ToolRuntime) -> str:
        """Look."""
        return "seen"

    call = AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": "1"}])
    inner = create_agent(Calling(messages=iter([call, "Done."]), disable_streaming=True), [look])
    graph = single(inner, "sub").with_config(configurable={"api_key": "s3cret"})
    app = make_app(graph, context=lambda run: {"password": "s3cret"})
    with app.worker():
        run = app.submit(
            "g", "hi", stream_mode=get_args(StreamMode), subgraphs=True, configurable={"k": "s3cret"}
        )
        assert app.wait(run.id).output == "Done."
    stored = str(sql("SELECT parts FROM threadkeep_streams"))
    assert "on_tool_end" in stored
    assert not re.findall(r".{0,200}(?:s3cret|__threadkeep)", stored)


def test_an_update_that_overtakes_the_start_step_is_given_once():
    parts = Translator(Wanted(frozenset({"updates"}), subgraphs=False))
    events = [
        *parts.of(Part("updates", (), {"first": {"n": 1}})),
        *parts.rest_of(StepEvent(0, (START,), {}, "a")),
        *parts.rest_of(StepEvent(1, ("first",), {"n": 1}, "b")),
        *parts.rest_of(StepEvent(2, ("second",), {"n": 2}, "c")),
    ]
    assert [event.data for event in events] == [{"first": {"n": 1}}, {"second": {"n": 2}}]
