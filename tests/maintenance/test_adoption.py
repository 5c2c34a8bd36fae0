"""Threads that stock LangGraph wrote, and checking threads against new code."""

from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import Command, interrupt

from tests.history.shop import Log, parallel, shop
from threadkeep import NotFound
from threadkeep.state import Messages, renamed
from threadkeep.testing import calls


@pytest.fixture
def stock(database):
    """`stock(graph, input)` runs a graph on the stock saver."""
    with PostgresSaver.from_conn_string(database) as saver:
        saver.setup()

        def run(graph, input, id="t", checkpoint_id=None, **config):
            compiled = graph.compile() if isinstance(graph, StateGraph) else graph
            place = {"thread_id": id, **config} | ({"checkpoint_id": checkpoint_id} if checkpoint_id else {})
            return compiled.copy({"checkpointer": saver}).invoke(input, {"configurable": place})

        yield run


def answer(app, value, id="t"):
    [request] = app.approvals.pending(id)
    app.approvals.answer(request.id, value, by="bo")
    return request.question, app.resume(id)


def three_questions(ran):
    def ask(state):
        ran.append("ask")
        return {"log": [[interrupt(n) for n in (1, 2, 3)]]}

    return StateGraph(Log).add_node(ask).add_edge(START, "ask")


@pytest.mark.parametrize("nested", [False, True])
def test_a_paused_thread_keeps_its_answers_and_each_new_one_goes_to_its_question(stock, make_app, nested):
    graph = three_questions(ran := [])
    graph = StateGraph(Log).add_node("child", graph.compile()).add_edge(START, "child") if nested else graph
    stock(graph, {"amount": 1}, user_id=7)
    stock(graph, Command(resume="a"), user_id=7)
    app = make_app(graph)
    with pytest.raises(NotFound, match="threadkeep adopt"):
        app.threads.get("t")
    ran.clear()
    assert [(o.thread_id, o.requests) for o in app.threads.adopt("g", user_key="user_id")] == [("t", 1)]
    assert (ran, app.recover(), app.threads.adopt("g")) == ([], [], [])
    assert [(t.user, t.status) for t in app.threads.list(status="awaiting_human")] == [
        ("7", "awaiting_human")
    ]
    assert answer(app, "b")[0] == 2
    question, run = answer(app, "c")
    assert (question, run.state["log"]) == (3, [["a", "b", "c"]])


def test_a_thread_takes_its_tenant_and_metadata_from_its_config(stock, make_app):
    stock(graph := three_questions([]), {"amount": 1}, user_id="kim", org=7, plan="pro")
    app = make_app(graph)
    app.threads.adopt("g", user_key="user_id", tenant_key="org", metadata_keys=["plan", "absent"])
    assert [thread.metadata for thread in app.threads.list(tenant="7", user="kim")] == [{"plan": "pro"}]
    assert answer(app, "a")[1].tenant == "7"


def test_finished_tasks_are_not_run_again(stock, make_app):
    ran = []
    first = task(lambda: ran.append("task") or 1, name="first")
    second = task(lambda: interrupt("?"), name="second")
    flow = entrypoint()(lambda _: [first().result(), second().result()])
    stock(parallel(ran), {"amount": 1})
    stock(flow, 0, id="f")
    app = make_app({"g": parallel(ran), "flow": flow})
    assert [(o.thread_id, "another graph" in (o.problem or "")) for o in app.threads.adopt("g", ["t"])] == [
        ("t", False)
    ]
    app.threads.adopt("flow")
    assert answer(app, "yes")[1].state["log"] == ["yes to 1", "quick"]
    assert (answer(app, 2, "f")[1].output, ran) == ([1, 2], ["quick", "task"])


def test_a_breakpoint_is_in_the_inbox_and_a_failed_thread_waits_for_a_resume(stock, make_app):
    def build(divisor, **options):
        node = StateGraph(Log).add_node("split", lambda s: {"log": [s["amount"] // divisor]})
        return node.add_edge(START, "split").compile(**options)

    stock(build(2, interrupt_before=["split"]), {"amount": 6})
    with pytest.raises(ZeroDivisionError):
        stock(build(0), {"amount": 8}, id="failed")
    app = make_app({"paused": build(2, interrupt_before=["split"]), "g": build(2)})
    app.threads.adopt("paused", ["t"])
    app.threads.adopt("g")
    assert (app.recover(), app.resume("t").status) == ([], "awaiting_human")
    assert [o.thread_id for o in app.threads.check()] == ["failed", "t"]
    app.approvals.approve(app.approvals.pending()[0].id, by="bo")
    assert [app.resume(id).state["log"] for id in ("t", "failed")] == [[3], [4]]


def chat(annotation):
    state = TypedDict("Chat", {"messages": annotation, "name": str})  # noqa: UP013
    reply = StateGraph(state).add_node(
        "reply", lambda s: {"messages": [("ai", f"{len(s['messages'])} {s['name']}")]}
    )
    return reply.add_edge(START, "reply")


def test_an_add_messages_thread_goes_on_whole_and_has_a_history(stock, make_app, sql):
    old = chat(Annotated[list, add_messages])
    stock(old, {"messages": ["a"], "name": "kim"})
    [(end,)] = sql("SELECT max(checkpoint_id) FROM checkpoints")
    stock(old, {"messages": ["abandoned"]})
    stock(old, {"messages": ["b"]}, checkpoint_id=end)
    app = make_app(chat(Messages))
    app.threads.adopt("g")
    texts = ["a", "1 kim", "b", "3 kim", "c", "5 kim"]
    assert [m.text for m in app.run("g", "c", thread_id="t").state["messages"]] == texts
    history = make_app().threads.history("t")
    assert [str(each.trigger) for each in history] == ["input", "reply"] * 3
    assert [each.patch[0]["value"]["content"] for each in history[1:]] == texts[1:]
    app.threads.prune(keep=1)
    assert [m.text for m in make_app(chat(Messages)).threads.state("t")["messages"]] == texts


def test_an_adopted_thread_keeps_its_unchanged_values_under_encryption(stock, make_app, sql):
    stock(graph := chat(Annotated[list, add_messages]), {"messages": ["a"], "name": "kim"})
    for text in ("b", "c"):
        app = make_app(graph, encryption_key="k" * 32)
        app.threads.adopt("g")
        assert app.run("g", text, thread_id="t").output.endswith("kim")
    assert "kim" not in str(sql("SELECT checkpoint FROM checkpoints ORDER BY checkpoint_id DESC LIMIT 6"))


@pytest.mark.slow
def test_adopt_lists_threads_and_names_those_it_cannot_take(stock, cli):
    stock(parallel([]), {"amount": 1})
    stock(chat(Annotated[list, add_messages]), {"messages": ["a"], "name": "kim"}, id="other")
    assert "Would adopt 1 of 2" in cli("adopt", "--dry-run", app=parallel([]), code=1).out
    assert cli("threads", "--json").json == []
    found = cli("adopt", "--json", app=parallel([]), code=1).json
    assert [(o["thread_id"], o["requests"], bool(o["problem"])) for o in found] == [
        ("other", 0, True),
        ("t", 1, False),
    ]
    assert [request["question"] for request in cli("approvals", "--json").json] == [1]


@pytest.mark.slow
def test_check_lists_the_threads_that_new_code_would_break(make_app, cli):
    def asking(name):
        return (
            StateGraph(Log)
            .add_node(name, lambda s: (s["amount"] and interrupt("?")) or None)
            .add_edge(START, name)
        )

    app = make_app({"g": asking("old"), "shop": shop([], calls("pay", cents=5000))})
    app.run("g", {"amount": 1}, thread_id="waits")
    app.run("g", {"amount": 0}, thread_id="done")
    app.run("shop", "hi", thread_id="pays")
    assert "2 of 2" in cli("check", app=dict(app._inner.engine.programs.graphs)).out
    toolless = shop([])
    toolless.nodes["tools"].runnable.tools.clear()
    found = cli("check", "--all", "--json", app={"g": asking("new"), "shop": toolless}, code=1).json
    done, pays, waits = (each["problem"] for each in found)
    assert (done, "'pay', which is gone" in pays, "the node 'old'" in waits) == (None, True, True)
    mapped = renamed(asking("new"), {"old": "new"})
    assert "no graph called 'shop'" in cli("check", app=mapped, code=1).out
    assert "1 of 1" in cli("check", "--graph", "g", app=mapped).out


def test_a_langchain_agent_that_waits_for_review_goes_on(stock, make_app):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain_core.language_models import GenericFakeChatModel

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    def pay(cents: int) -> str:
        """Pay."""
        paid.append(cents)
        return "paid"

    paid, model = [], Scripted(messages=iter([calls("pay", cents=5), "done"]))
    graph = create_agent(model, [pay], middleware=[HumanInTheLoopMiddleware({"pay": True})])
    stock(graph, {"messages": ["hi"]})
    app = make_app(graph)
    app.threads.adopt("g")
    question, run = answer(app, {"decisions": [{"type": "approve"}]})
    assert (question["action_requests"][0]["args"], run.output, paid) == ({"cents": 5}, "done", [5])
