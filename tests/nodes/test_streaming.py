"""Text as it is written, and `threadkeep chat`."""

import asyncio
import io
import os
import signal
import sys
import types
from collections import defaultdict

import pytest
from langgraph.graph import START, StateGraph

from tests.models.servers import Server, answer, every_api
from tests.nodes.helpers import Spy
from tests.support import replies
from threadkeep import tool
from threadkeep.cli import main
from threadkeep.graphs import agent
from threadkeep.models import Model, ModelUnavailable, Summarize
from threadkeep.nodes import AskNode
from threadkeep.state import AgentState
from threadkeep.testing import calls


class Stalling(Model):
    """Writes some words, calls `then`, and never finishes."""

    name = "test:stalling"

    def __init__(self, text, then=lambda: None):
        self.text, self.then = text, then

    async def reply(self, prompt):
        for word in self.text.split():
            prompt.on_text(f"{word} ")
            await asyncio.sleep(0)
        self.then()
        await asyncio.sleep(60)


def side_by_side(*models):
    graph = StateGraph(AgentState)
    for name, model in zip("ab", models, strict=True):
        graph.add_node(name, agent(model).compile()).add_edge(START, name)
    return graph


@every_api
def test_text_streams_from_subgraphs_and_says_which_reply_it_belongs_to(make_app, api):
    said = ["The first of two answers.", "And here is the second one."]
    events = list(
        make_app(side_by_side(*(Server(api, answer(api, text)).model for text in said))).stream("g", "hi")
    )
    texts = defaultdict(str)
    for event in (event for event in events if event.type == "text"):
        assert len(event.text) <= 4 and event.subgraph[0] in "ab"
        texts[event.message_id] += event.text
    assert texts == {m.id: m.text for m in events[-1].run.state["messages"][1:]}
    assert sorted(texts.values()) == sorted(said)


def test_a_summary_is_not_streamed(make_app):
    model = Spy()
    app = make_app(agent(model, summarize=Summarize(every=1, keep=1)))
    app.run("g", "hi", thread_id="t")
    assert [e.text for e in app.stream("g", "hi", thread_id="t") if e.type == "text"] == [
        "ok"
    ] and model.summaries


@pytest.mark.slow
@pytest.mark.parametrize("texts", [["one two three "], ["one two ", "uno dos "]], ids=["root", "parallel"])
def test_text_that_was_streaming_at_a_cancel_is_kept_and_marked(make_app, texts):
    models = [Stalling(text) for text in texts]
    app, left = make_app(side_by_side(*models) if texts[1:] else agent(*models)), len("".join(texts).split())
    for event in app.stream("g", "Count.", thread_id="t"):
        if event.type == "text" and not (left := left - 1):
            make_app().cancel("t") if texts[1:] else app.cancel("t")
    assert event.status == "cancelled"
    model = Spy()
    messages = make_app(agent(model)).run("g", "Go on.", thread_id="t").state["messages"]
    kept = sorted((m.text, m.response_metadata["stop_reason"]) for m in messages[1:-2])
    assert kept == [(text, "cancelled") for text in texts] and texts[0] in [
        m.text for m in model.prompts[0].messages
    ]


@pytest.fixture
def chat(database, monkeypatch, capsys):
    def run(graph, *lines):
        monkeypatch.setitem(sys.modules, "users_code", types.SimpleNamespace(g=graph))
        monkeypatch.setattr(sys, "path", list(sys.path))
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO("".join(f"{line}\r\n" for line in lines).encode()))
        )
        with pytest.raises(SystemExit) as ended:
            main(["chat", "--app", "users_code:g", "--database", database, "--thread", "t", "--by", "ana"])
        printed = capsys.readouterr()
        assert not ended.value.code, printed
        return printed

    return run


@pytest.fixture
def shop():
    @tool(approval=True)
    def refund(cents: int) -> str:
        paid.append(cents)
        return "refunded"

    paid = []
    return agent(replies(calls("refund", cents=900), "All \x1b[2J done."), tools=[refund]), paid


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["", "yep", "Y"], [900]),
        (["n", "Too much."], []),
        (["e", "cents=lots", "", "e", "", "e", "cents=500", ""], [500]),
    ],
)
def test_chat_decides_a_request_inline(chat, shop, make_app, typed, expected):
    graph, paid = shop
    printed = chat(graph, "Refund me.", *typed)
    assert paid == expected and '{"cents": 900}' in printed.out and "All \\u001b[2J done.\n" in printed.out
    assert make_app().approvals.list("t")[0].decided_by == "ana"


@pytest.mark.slow
def test_chat_picks_up_an_old_thread_and_its_request(chat, shop):
    graph, paid = shop
    chat(graph, "Refund me.", "later", "/exit", "never read")
    chat(graph)
    assert paid == []
    printed = chat(graph, "y")
    assert paid == [900] and printed.out.startswith("> Refund me.\n")


def test_chat_asks_a_question_until_the_answer_fits(chat):
    graph = StateGraph(AgentState).add_node("ask", AskNode("What for?", into="plan", answer=list[str]))
    assert '"rest"' in chat(graph.add_edge(START, "ask"), "hi", "7", '["rest"]').out


def test_chat_outlives_a_failure(chat):
    def flaky(messages):
        if len(model.prompts) == 1:
            raise ModelUnavailable("It is down.")
        return "Back."

    printed = chat(agent(model := Spy(flaky)), "hi", "/resume")
    assert "It is down." in printed.err and printed.out == "Back.\n"


@pytest.mark.slow
def test_ctrl_c_in_chat_stops_the_reply_and_keeps_its_text(chat, make_app):
    graph = agent(Stalling("Once upon", then=lambda: os.kill(os.getpid(), signal.SIGINT)))
    assert "The run is cancelled." in chat(graph, "Tell a story.").err
    assert make_app(graph).threads.state("t")["messages"][-1].text == "Once upon "
