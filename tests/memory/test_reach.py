"""A thread's memories, and its forgetting, go with it into forks, subgraphs and other databases."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph

from tests.nodes.helpers import Spy, text_of
from threadkeep import App
from threadkeep.graphs import agent
from threadkeep.memory import memory_tools
from threadkeep.testing import calls

FACT = "allergic to walnuts"
SAID = f"I am {FACT}"


@pytest.fixture
def model():
    return Spy(lambda seen: calls("remember", text=FACT) if seen[-1].text == SAID else "ok")


def test_fork_of_a_thread_with_no_user_keeps_its_memories(make_app, model):
    app = make_app(agent(model, tools=memory_tools()))
    app.run("g", SAID, thread_id="t")
    fork = app.threads.fork(app.threads.fork("t").id)

    app.run("g", "Hi", thread_id=fork.id)

    assert FACT in model.prompts[-1].system[-1]
    assert app.threads.shown(fork.id).system == model.prompts[-1].system


def test_thread_keeps_its_memories_when_it_gets_a_user(make_app, model):
    app = make_app(agent(model, tools=memory_tools()))
    app.run("g", SAID, thread_id="t")
    app.run("g", "Hi", thread_id="t", user="kim", take_over=True)
    assert FACT in model.prompts[-1].system[-1]


def test_forgetting_reaches_a_nested_agent_whose_parent_keeps_no_citations(make_app, model):
    inner = agent(model, tools=memory_tools()).compile()
    app = make_app(StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner"))
    for text in (SAID, "Hi"):
        app.run("g", text, thread_id="t", user="kim")
    app.memory.forget(app.memory.list("kim")[0].id)

    for text in ("One", "Two"):
        app.run("g", text, thread_id="t")
        assert FACT not in text_of(model.prompts[-1], app.threads.shown("t"))


@pytest.mark.slow
def test_forgetting_holds_after_an_import_into_another_database(make_app, model, new_database):
    app = make_app(graph := agent(model, tools=memory_tools()))
    app.run("g", SAID, thread_id="t", user="kim")
    app.memory.forget(app.memory.list("kim")[0].id)
    document = app.threads.export("t")

    with App({"g": graph}, new_database(), encryption_key="k" * 32) as other:
        other.threads.import_(document)
        other.run("g", "Hi", thread_id="t")
        assert other.memory.remember("Likes tea", user="kim") in other.memory.recall("tea", user="kim")

    assert FACT not in text_of(model.prompts[-1])


def test_export_has_the_memories_that_its_thread_cites(make_app, model, new_database):
    app = make_app(graph := agent(model))
    cited, _ = app.memory.remember_many([FACT, "Likes tea"], user="kim")
    app.run("g", {"messages": ["Hi"], "memories": [cited.id]}, thread_id="t", user="kim")

    with App({"g": graph}, new_database()) as other:
        other.threads.import_(app.threads.export("t"))
        other.run("g", "Hi", thread_id="t")
        assert [memory.id for memory in other.memory.list("kim")] == [cited.id]

    assert FACT in model.prompts[-1].system[-1]
