"""A thread moves between the stock saver, the drop-in saver and an App, and goes on."""

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langgraph.types import Command

from tests.checkpointers import graphs
from tests.checkpointers.savers import OURS, STOCK, opened, thread
from tests.support import replies
from threadkeep import UsageError, tool
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls

T = thread("t")
each_channel = pytest.mark.parametrize("build", [graphs.counting, graphs.delta])


@pytest.fixture
def stock(database):
    with opened(STOCK["sync"], database) as saver:
        saver.setup()
        yield saver


@each_channel
@pytest.mark.parametrize("kind", OURS)
def test_turns_alternate_between_stock_and_ours(database, stock, kind, build):
    with opened(OURS[kind], database) as ours:
        wanted = []
        for turn, saver in enumerate([stock, ours, stock, ours, ours, stock]):
            wanted += ["turn", 3 * turn + 1, 3 * turn + 2]
            assert saver.graph(build).invoke({"log": ["turn"]}, T)["log"] == wanted


@each_channel
def test_turns_alternate_between_stock_and_an_app(make_app, stock, build):
    app, graph, wanted = make_app(build(None)), stock.graph(build), []
    for turn, by_app in enumerate([False, True, False, True, True, False]):
        wanted += ["turn", 3 * turn + 1, 3 * turn + 2]
        input = {"log": ["turn"]}
        state = app.run("g", input, thread_id="t").state if by_app else graph.invoke(input, T)
        assert state["log"] == graph.get_state(T).values["log"] == wanted
    assert app.threads.state("t")["log"] == wanted


def test_stock_answers_the_questions_that_an_app_left(make_app, stock):
    app = make_app(graphs.nested(None))
    assert app.run("g", {"log": []}, thread_id="t").status == "awaiting_human"
    graph = stock.graph(graphs.nested)
    assert [asked.value for asked in graph.get_state(T).interrupts] == ["first?"]
    graph.invoke(Command(resume="one"), T)
    assert graph.invoke(Command(resume="two"), T)["log"] == [0, "one", "two", 3]


def test_stock_reads_a_pending_approval_and_cannot_get_around_it(make_app, stock):
    paid = []

    @tool(approval=True)
    def pay(cents: int) -> str:
        paid.append(cents)
        return "paid"

    builder = agent(replies(calls("pay", cents=5)), tools=[pay])
    app, graph = make_app(builder), stock.graph(builder.compile)
    waiting = app.run("g", "hi", thread_id="t")
    state = graph.get_state(T)
    assert (state.next, state.values["messages"]) == (("tools",), waiting.state["messages"])
    assert len(state.interrupts) == 1
    with pytest.raises(UsageError, match="App"):
        graph.invoke(Command(resume=True), T)
    assert paid == []
    [request] = app.approvals.pending()
    app.approvals.approve(request.id, by="ana")
    done = app.resume("t")
    assert (done.output, paid) == ("done", [5])
    assert graph.get_state(T).values["messages"] == done.state["messages"]


def test_agent_carries_on_a_thread_of_create_agent(make_app, stock):
    model = GenericFakeChatModel(messages=iter(["b"]))
    stock.graph(lambda saver: create_agent(model, checkpointer=saver)).invoke({"messages": ["a"]}, T)
    graph = agent(FunctionModel(lambda messages: "".join(m.text for m in messages)))
    assert make_app(graph).run("g", "c", thread_id="t").output == "abc"
    assert make_app(graph).run("g", "d", thread_id="t").output == "abcabcd"
