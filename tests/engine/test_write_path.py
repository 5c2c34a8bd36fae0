"""What the write path saves in time never shows in what is stored, or in when a node starts."""

import asyncio
import operator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels import Topic
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy

from tests.state.graphs import chain
from tests.support import until
from threadkeep import Approval, RunFailed, tool
from threadkeep.database.errors import DatabaseDown
from threadkeep.database.pool import Database
from threadkeep.graphs import agent
from threadkeep.models import Model
from threadkeep.nodes import ModelNode
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, ScriptedModel, calls

HEAD = "SELECT max((metadata ->> 'run_step')::int) FROM checkpoints"


class Log(TypedDict):
    log: Annotated[list[str], operator.add]


@pytest.fixture
def statements(monkeypatch):
    """The batch's statements. Each is slow to leave, so that whatever does not wait for it overtakes it."""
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


@pytest.mark.slow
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


def test_reply_is_on_disk_before_a_refused_calls_route_is_chosen(make_app, sql, statements):
    seen = []
    graph = agent(ScriptedModel([calls("missing"), "Done."]))
    graph.add_conditional_edges("tools", lambda state: seen.append(sql(HEAD)[0][0]) or [])
    make_app(graph).run("g", "Go")
    assert seen == [1]


def test_reply_is_on_disk_before_an_approvals_predicate_is_asked(make_app, sql, statements):
    seen = []
    pay = tool(lambda: "paid", name="pay", approval=Approval(when=lambda args: seen.append(sql(HEAD)[0][0])))
    make_app(agent(ScriptedModel([calls("pay")]), tools=[pay])).run("g", "Go")
    assert seen == [1]


@pytest.mark.parametrize("max_steps", [1, 2])
def test_step_that_postgres_refuses_fails_its_run(make_app, sql, max_steps):
    app = make_app(chain(Log, a=lambda state: None, b=lambda state: pytest.fail("b ran")))
    app.runs.list()
    sql("ALTER TABLE checkpoints ADD CHECK ((metadata ->> 'run_step')::int < 1)")
    with pytest.raises(RunFailed, match="Postgres refused"):
        app.run("g", {"log": []}, max_steps=max_steps)


def test_last_step_that_postgres_refuses_fails_its_run_and_can_be_resumed(make_app, sql):
    app = make_app(chain(Log, a=lambda state: {"log": ["a"]}))
    app.runs.list()
    sql("ALTER TABLE checkpoints ADD CONSTRAINT no_step CHECK ((metadata ->> 'run_step')::int < 1)")
    with pytest.raises(RunFailed, match="Postgres refused"):
        app.run("g", {"log": []}, thread_id="t")
    sql("ALTER TABLE checkpoints DROP CONSTRAINT no_step")
    assert app.resume("t").state == {"log": ["a"]}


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


def test_turn_that_ends_while_the_next_waits_for_the_thread_is_kept(make_app, sql):
    mine, other = make_app(graph := agent(Scribbler())), make_app(graph)
    mine.run("g", "one", thread_id="t")
    sql("""
        CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            FOR _ IN 1..1000 LOOP
                EXIT WHEN EXISTS (SELECT FROM pg_locks WHERE transactionid = pg_current_xact_id()::xid AND NOT granted);
                PERFORM pg_sleep(0.01);
            END LOOP;
            RETURN NEW;
        END $$;
        CREATE TRIGGER linger AFTER UPDATE ON threadkeep_runs FOR EACH ROW
            WHEN (NEW.seq = 2 AND NEW.status = 'succeeded') EXECUTE FUNCTION linger()
    """)
    with ThreadPoolExecutor() as pool:
        pool.submit(other.run, "g", "two", thread_id="t")
        until(lambda: sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        run = mine.run("g", "three", thread_id="t")
    assert [m.text for m in run.state["messages"] if m.type == "human"] == ["one", "two", "three"]


@pytest.mark.slow
def test_turn_lost_to_an_outage_leaves_no_mark_on_the_remembered_head(make_app, monkeypatch):
    class Tagged(AgentState):
        tags: Annotated[list[int], Topic(int, accumulate=True)]

    app = make_app(StateGraph(Tagged).add_node("m", ModelNode(Scribbler())).add_edge(START, "m"), lease=0.5)
    app.run("g", {"messages": ["one"], "tags": 1}, thread_id="t")
    rows, outages = Database.rows, [DatabaseDown("down")]

    async def down(db, query, params, **options):
        if query.startswith("WITH fence") and outages:
            raise outages.pop()
        return await rows(db, query, params, **options)

    monkeypatch.setattr(Database, "rows", down)
    with app.worker():
        run = app.wait(app.submit("g", {"messages": ["two"], "tags": 2}, thread_id="t").id)
    assert run.state["tags"] == [1, 2]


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
