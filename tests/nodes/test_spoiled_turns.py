"""No single turn spoils a thread, and no model goes on making invalid calls for ever."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.graph import START, StateGraph

from tests.models.servers import Server, answer, every_api, refused
from tests.nodes.helpers import Spy, fetch, stopped, text_of, words
from threadkeep import RunFailed, ToolError, tool
from threadkeep.graphs import agent
from threadkeep.models import ContextOverflow, Summarize
from threadkeep.state import AgentState
from threadkeep.testing import calls, together


def image(name):
    return {"type": "image", "url": f"https://files.test/{name}.png"}


def refusing(api, mark, reply):
    server = Server(api)
    server.decide = lambda body: reply() if mark in json.dumps(body) else answer(api, "ok")
    return server


def stop_reason(call, *args, **options):
    with pytest.raises(RunFailed) as caught:
        call(*args, **options)
    return caught.value.run.stop_reason


@pytest.mark.slow
@every_api
@pytest.mark.parametrize("filtered", [False, True])
def test_declined_turn_is_left_out_from_the_next_message_on(make_app, api, filtered):
    no = (lambda: refused(400, "No.", "content_filter")) if filtered else lambda: answer(api, stop="refusal")
    server = refusing(api, "BAD", no)
    app = make_app(agent(server.model))
    app.run("g", "First.", thread_id="t")
    for said in ("BAD", "Also BAD"):
        assert stop_reason(app.run, "g", said, thread_id="t") == "refusal"
    for said in ("Sorry.", "Hello?"):
        run = make_app(agent(server.model)).run("g", said, thread_id="t")
    assert len(server.bodies) == 5 and "First." in str(server.history)
    assert run.state["messages"][2].text == "BAD" and "BAD" not in text_of(app.threads.shown("t"))


@pytest.mark.slow
@pytest.mark.parametrize("nested", [False, True])
def test_declined_result_is_withheld_but_not_that_its_call_acted(make_app, nested):
    @tool
    def book() -> str:
        return "BAD"

    def reply(messages):
        if any("BAD" in message.text for message in messages):
            return stopped("", "refusal")
        return calls("book") if messages[-1].text == "Book." else "ok"

    model = Spy(reply)
    graph = agent(model, tools=[book], summarize=Summarize(every=3, keep=1))
    if nested:
        graph = StateGraph(AgentState).add_node("inner", graph.compile()).add_edge(START, "inner")
    app = make_app(graph)
    assert stop_reason(app.run, "g", "Book.", thread_id="t") == "refusal"
    if nested:  # The notice of the lost subgraph's calls quotes the result, so it is declined in its turn.
        assert stop_reason(app.run, "g", "Well?", thread_id="t") == "refusal"
    for _ in range(3):
        assert app.run("g", "Well?", thread_id="t").output == "ok"
    summarized = text_of(*model.summaries)
    assert ("may have acted" if nested else "succeeded") in summarized and "BAD" not in summarized


@pytest.mark.slow
def test_turn_that_failed_for_another_reason_stays(make_app):
    server = Server("openai", refused(401, "Bad key"))
    app = make_app(agent(server.model))
    assert stop_reason(app.run, "g", "My order is 42.", thread_id="t") == "error"
    app.run("g", "Hello?", thread_id="t")
    assert "My order is 42." in str(server.history)


@pytest.mark.slow
@every_api
def test_only_the_attachment_that_expired_is_left_out(make_app, api, caplog):
    message = HumanMessage([{"type": "text", "text": "See."}, image("good"), image("expiring")])
    make_app(agent(Server(api).model)).run("g", {"messages": [message]}, thread_id="t")
    server = refusing(api, "expiring", lambda: refused(400, "Unable to download the file."))
    for said in ([image("new")], "Hello?"):
        server.bodies.clear()
        run = make_app(agent(server.model)).run("g", {"messages": [HumanMessage(said)]}, thread_id="t")
    [sent] = map(json.dumps, server.bodies)
    assert "good.png" in sent and "new.png" in sent and sent.count("was left out") == 1
    assert run.state["messages"][0].content == message.content and "Unable to download" in caplog.text
    other = Server(api, name="other")
    make_app(agent(other.model)).run("g", "And you?", thread_id="t")
    assert "expiring" in str(other.history)


@pytest.mark.parametrize(
    ("status", "said"), [(400, "unsupported image"), (500, "image input is not supported"), (413, "Too big")]
)
def test_model_that_takes_none_of_the_attachments_is_told_so(make_app, status, said):
    server = refusing("openai-chat", "image_url", lambda: refused(status, said))
    app = make_app(agent(server.model))
    assert app.run("g", {"messages": [HumanMessage([image(n) for n in range(20)])]}).output == "ok"
    assert str(server.history).count("was left out") == 20 and len(server.bodies) < 10


def test_error_that_no_attachment_caused_is_raised_and_nothing_is_left_out(make_app):
    server = Server("anthropic", refused(400, "First: bad image setting"), refused(400, "bad image setting"))
    app = make_app(agent(server.model))
    with pytest.raises(RunFailed, match="First"):
        app.run("g", {"messages": [HumanMessage([image("good")])]}, thread_id="t")
    app.resume("t")
    assert "good.png" in str(server.history)


@pytest.mark.slow
@every_api
def test_long_result_with_an_image_is_cut_and_can_be_read_on(make_app, api):
    text = words("a", 400)
    result = ToolMessage([{"type": "text", "text": text}, image("chart")], tool_call_id="c", id="r")
    asked = AIMessage("", tool_calls=[{"id": "c", "name": "fetch", "args": {}}])
    more = ("d", "read_long_result", '{"result_id":"r","start":500,"length":9000}')
    server = Server(api, answer(api, "", more))
    app = make_app(agent(server.model, tools=[fetch], summarize=Summarize(result_chars=500)))
    run = app.run("g", {"messages": [HumanMessage("hi"), asked, result]})
    first = server.requests[0].content.decode()
    assert "chart.png" in first and text[:500] in first and text[:510] not in first
    assert run.state["messages"][-2].text == text[500:]


HISTORY = [message for n in range(80) for message in (("user", words(f"box{n}", 8)), ("ai", "Noted."))]


def test_summary_that_is_cut_off_is_tried_smaller(make_app):
    model = Spy(most=900, summarize=lambda text: stopped("Half", "length") if len(text) > 1500 else "Boxes.")
    run = make_app(agent(model)).run("g", {"messages": [*HISTORY, ("user", "Well?")]})
    assert (run.output, run.state["history_summary"]["text"]) == ("ok", "Boxes.")


@pytest.mark.parametrize("why", ["length", "refusal"])
def test_error_of_a_summary_that_fails_names_the_overflow(make_app, why):
    app = make_app(agent(Spy(most=900, summarize=lambda _: stopped("Half", why))))
    with pytest.raises(RunFailed, match=r"too long.*summary") as caught:
        app.run("g", {"messages": [*HISTORY, ("user", "Well?")]})
    assert isinstance(caught.value.__cause__, ContextOverflow)


@pytest.mark.slow
def test_run_stops_after_ten_replies_of_invalid_calls_and_can_be_resumed(make_app):
    model = Spy(lambda _: together(calls("fetch", size="many"), calls("made_up")))
    app = make_app(agent(model, tools=[fetch]))
    assert stop_reason(app.run, "g", "hi", thread_id="t") == "invalid_calls" and len(model.prompts) == 10
    assert stop_reason(app.resume, "t") == "invalid_calls" and len(model.prompts) == 20
    model.fn = lambda _: "ok"
    assert app.run("g", "Stop.", thread_id="t").output == "ok"


@pytest.mark.parametrize("valid", ["failing", "gated"])
def test_call_that_fails_or_is_rejected_is_not_invalid(make_app, valid):
    @tool(effect="read")
    def failing() -> str:
        raise ToolError("No.")

    @tool(approval=True)
    def gated() -> str:
        return "done"

    bad = calls("made_up")
    script = [*[bad] * 9, together(calls(valid), bad), *[bad] * 9, "ok"]
    model = Spy(lambda _: script.pop(0))
    app = make_app(agent(model, tools=[failing, gated]))
    run = app.run("g", "hi", thread_id="t")
    for request in app.approvals.pending():
        app.approvals.reject(request.id, by="ana")
        run = app.resume("t")
    assert run.output == "ok"
