"""What the write path saves in time never shows in what is stored, or in when a node starts."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy

from threadkeep import Approval, tool
from threadkeep.database.pool import Database
from threadkeep.graphs import agent
from threadkeep.models import Model
from threadkeep.testing import FunctionModel, ScriptedModel, calls

HEAD = "SELECT max((metadata ->> 'run_step')::int) FROM checkpoints"


class Log(TypedDict):
    log: Annotated[list[str], operator.add]


@pytest.fixture
def statements(monkeypatch):
    """The journal's statements. Each is slow to leave, so that whatever does not wait for it overtakes it."""
    sent, rows = [], Database.rows

    async def slow(db, query, params, **options):
        if query.startswith("WITH fence"):
            sent.append(query)
            await asyncio.sleep(0.02)
        return await rows(db, query, params, **options)

    monkeypatch.setattr(Database, "rows", slow)
    return sent


@pytest.mark.parametrize("policy", [{}, {"retry_policy": RetryPolicy()}])
def test_no_node_starts_before_a_slow_commit_of_the_last_step(make_app, sql, statements, policy):
    graph = StateGraph(Log).add_edge(START, "a").add_edge("a", "b").add_edge("a", "c").add_edge("c", "d")
    for name in "abcd":
        graph.add_node(name, lambda state, name=name: {"log": [f"{name}{sql(HEAD)[0][0]}"]}, **policy)
    assert make_app(graph).run("g", {"log": []}).state["log"] == ["a0", "b1", "c1", "d2"]


def test_slow_commit_does_not_use_up_a_nodes_timeout(make_app, monkeypatch):
    rows = Database.rows

    async def slow(db, query, params, **options):
        await asyncio.sleep(0.3 * query.startswith("WITH fence"))
        return await rows(db, query, params, **options)

    async def quick(state):
        return {"log": ["ran"]}

    monkeypatch.setattr(Database, "rows", slow)
    graph = StateGraph(Log).add_node(quick, timeout=0.2).add_edge(START, "quick")
    assert make_app(graph).run("g", {"log": []}).state["log"] == ["ran"]


@pytest.mark.parametrize("effect", ["read", "idempotent", "once"])
def test_reply_is_on_disk_before_its_call_in_two_statements_a_round(make_app, sql, statements, effect):
    look = tool(lambda: sql(HEAD)[0][0], name="look", effect=effect)
    model = ScriptedModel([calls("look"), calls("look"), calls("look"), "Done."])
    run = make_app(agent(model, tools=[look])).run("g", "Go")
    assert [m.text for m in run.state["messages"] if m.type == "tool"] == ["1", "3", "5"]
    assert len(statements) <= 3 * 2 + 2


def test_reply_is_on_disk_before_an_approvals_predicate_is_asked(make_app, sql, statements):
    seen = []
    pay = tool(lambda: "paid", name="pay", approval=Approval(when=lambda args: seen.append(sql(HEAD)[0][0])))
    make_app(agent(ScriptedModel([calls("pay")]), tools=[pay])).run("g", "Go")
    assert seen == [1]


def test_remembered_head_gives_way_to_what_another_process_did(make_app):
    graph = StateGraph(Log).add_node("a", lambda state: {"log": ["a"]}).add_edge(START, "a")
    mine, other = make_app(graph), make_app(graph)

    def turn(app, text):
        return "".join(app.run("g", {"log": [text]}, thread_id="t").state["log"])

    turn(mine, "1")
    assert turn(mine, "2") == "1a2a"
    turn(other, "3")
    assert turn(mine, "4") == "1a2a3a4a"
    other.threads.edit("t", {"log": ["!"]}, by="ana", expected=other.threads.snapshot("t")["checkpoint_id"])
    assert turn(mine, "5") == "1a2a3a4a!5a"
    other.threads.prune("t", keep=1)
    assert turn(mine, "6") == "".join(other.threads.state("t")["log"]) == "1a2a3a4a!5a6a"
    other.threads.erase("t")
    assert turn(mine, "7") == "7a"


def scribble(messages):
    for message in messages:
        message.content += "!"
        message.additional_kwargs["scribbled"] = True
    return AIMessage("ok")


class Scribbler(Model):
    name = "test:scribbler"

    async def reply(self, prompt):
        return scribble(prompt.messages)


@pytest.mark.parametrize("model", [Scribbler(), FunctionModel(scribble)])
def test_model_that_changes_its_messages_does_not_change_the_thread(make_app, model):
    app = make_app(agent(model, instructions="Be brief."))
    app.run("g", HumanMessage("one"), thread_id="t")
    messages = app.run("g", HumanMessage("two"), thread_id="t").state["messages"]
    assert [(m.text, m.additional_kwargs) for m in messages] == [(t, {}) for t in ("one", "ok", "two", "ok")]
