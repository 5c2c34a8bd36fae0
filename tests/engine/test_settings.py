"""A run's `configurable` and `context`, graphs that are made from them, and LangChain's models in its budget."""

from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TypedDict

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel, SecretStr

from tests.support import replies
from threadkeep import RunFailed, UsageError, delegate
from threadkeep.graphs import agent
from threadkeep.testing import calls


class State(TypedDict, total=False):
    said: object


@dataclass
class Settings:
    tone: str = "plain"


def single(node, **options):
    return StateGraph(State, **options).add_node("n", node).add_edge(START, "n").compile()


def asking(state, config, runtime):
    interrupt("Go?")
    conf = config["configurable"]
    return {"said": [conf["model"] == "marker-1", conf["user_id"], runtime.context.tone == "marker-2"]}


def answer(app):
    app.approvals.answer(app.approvals.pending()[0].id, True, by="ana")


def everything(sql):
    tables = sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
    return str([sql(f"SELECT t::text FROM {name} t") for (name,) in tables])


@pytest.mark.slow
@pytest.mark.parametrize("context", [{"tone": "marker-2"}, Settings("marker-2")])
def test_settings_reach_a_worker_across_a_pause_and_go_when_the_run_ends(make_app, sql, context):
    app, worker = (make_app(single(asking, context_schema=Settings)) for _ in range(2))
    run = app.submit("g", {}, user="kim", configurable={"model": "marker-1"}, context=context)
    with worker.worker():
        app.wait(run.id)
        assert "marker" in everything(sql)
        answer(app)
        assert app.wait(run.id).output == {"said": [True, "kim", True]}
    assert "marker" not in everything(sql)
    assert b"marker".hex() not in everything(sql)


def test_a_failed_run_keeps_its_settings_until_another_takes_its_place(make_app, sql):
    seen = []

    def fail(state, config):
        seen.append(config["configurable"].get("model"))
        raise ValueError

    app = make_app(single(fail))
    for go in (
        lambda: app.run("g", {}, thread_id="t", configurable={"model": "marker"}),
        lambda: app.resume("t"),
        lambda: app.run("g", {}, thread_id="t"),
    ):
        with pytest.raises(RunFailed):
            go()
    assert seen == ["marker", "marker", None]
    assert "marker" not in everything(sql)


def test_a_child_gets_its_parents_settings(make_app):
    seen = []
    child = single(lambda state, config: seen.append(config["configurable"]["model"]))

    ask = delegate("child", input=lambda n=0: {"said": n}, name="ask")
    make_app({"g": agent(replies(calls("ask")), tools=[ask]), "child": child}).run(
        "g", "hi", configurable={"model": "small"}
    )
    assert seen == ["small"]


def test_a_context_class_with_only_defaults_needs_no_input(make_app):
    graph = single(lambda state, runtime: {"said": runtime.context.tone}, context_schema=Settings)
    assert make_app(graph).run("g", {}).output == {"said": "plain"}


def test_what_the_app_makes_wins_over_a_submitted_context(make_app):
    app = make_app(
        single(lambda state, runtime: {"said": runtime.context}), context=lambda run: {"plan": "free"}
    )
    with app.worker():
        run = app.wait(app.submit("g", {}, context={"plan": "gold", "tone": "warm"}).id)
    assert run.output == {"said": {"plan": "free", "tone": "warm"}}


class Keyed(BaseModel):
    key: SecretStr


@pytest.mark.parametrize(
    ("schema", "options", "why"),
    [
        (None, {"configurable": {"user_id": "bo"}, "user": "kim"}, "always the run's user"),
        (None, {"configurable": {"thread_id": "t"}}, "cannot set 'thread_id'"),
        (None, {"configurable": {"client": object()}}, "only JSON"),
        (None, {"context": {"ids": {1}}}, "does not come back"),
        (Settings, {"context": {"tome": "warm"}}, "no field 'tome'"),
        (Keyed, {"context": {}}, "does not fit Keyed"),
        (Keyed, {"context": Keyed(key="k")}, "does not come back"),
    ],
)
def test_settings_that_would_not_arrive_as_given_are_refused(make_app, schema, options, why):
    app = make_app(single(lambda state: None, context_schema=schema))
    with pytest.raises(UsageError, match=why):
        app.submit("g", {}, **options)
    assert app.runs.list() == []


@pytest.mark.parametrize("is_async", [False, True])
def test_a_context_manager_is_left_whenever_the_run_pauses_or_ends(make_app, is_async):
    log = []

    @contextmanager
    def session(run):
        log.append("open")
        try:
            yield "session"
        except ValueError:
            log.append("rolled back")
            raise
        log.append("committed")

    @asynccontextmanager
    async def awaited(run):
        with session(run) as made:
            yield made

    def node(state, runtime):
        interrupt(runtime.context)
        raise ValueError

    app = make_app(single(node), context=awaited if is_async else session)
    app.run("g", {}, thread_id="t")
    assert (log, app.approvals.pending()[0].question) == (["open", "committed"], "session")
    answer(app)
    with pytest.raises(RunFailed, match="ValueError"):
        app.resume("t")
    assert log[2:] == ["open", "rolled back"]


def test_a_context_that_cannot_be_closed_fails_the_run(make_app):
    @contextmanager
    def session(run):
        yield
        raise OSError("commit failed")

    with pytest.raises(RunFailed, match="commit failed"):
        make_app(single(lambda state: None), context=session).run("g", {})


def test_a_factory_makes_each_runs_graph_from_its_settings(make_app):
    log = []

    @asynccontextmanager
    async def make(config, runtime):
        running = runtime.execution_runtime
        said = running and [
            config["configurable"]["model"],
            running.context.tone,
            runtime.ensure_user().identity,
        ]
        yield single(lambda state: {"said": said}, context_schema=Settings)
        log.append(runtime.access_context)

    app = make_app({"g": make})
    for model in "ab":
        run = app.run("g", {}, user="kim", configurable={"model": model}, context={"tone": "warm"})
        assert run.output == {"said": [model, "warm", "kim"]}
    assert log == ["assistants.read", "threads.create_run", "threads.create_run"]


def test_a_factory_that_raises_fails_the_run_which_can_be_resumed(make_app):
    errors = [OSError("no tools today")]

    def make(config):
        if config["configurable"] and errors:
            raise errors.pop()
        return single(lambda state: {"said": "hi"})

    app = make_app({"g": make})
    with pytest.raises(RunFailed, match="no tools today"):
        app.run("g", {}, thread_id="t")
    assert app.resume("t").output == {"said": "hi"}


def counted(tokens):
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    return GenericFakeChatModel(messages=iter(lambda: AIMessage("ok", usage_metadata=usage), None))


def test_langchain_models_count_once_wherever_they_are_called(make_app):
    async def awaited(state):
        await counted(20).ainvoke("hi")

    graph = StateGraph(State).add_node("a", lambda state: counted(10).invoke("hi") and None).add_node(awaited)
    app = make_app({"own": graph.add_edge(START, "a").add_edge(START, "awaited"), "ours": agent(counted(5))})
    assert app.run("own", {}).usage.total_tokens == 32
    assert app.run("ours", "hi").usage.total_tokens == 6


def test_a_budget_stops_a_node_that_keeps_asking_a_langchain_model(make_app):
    def spin(state):
        for _ in range(100):
            counted(9).invoke("hi")

    app = make_app(single(spin))
    with pytest.raises(RunFailed) as failed:
        app.run("g", {}, max_tokens=25)
    assert (failed.value.run.stop_reason, failed.value.run.usage.total_tokens) == ("max_tokens", 30)
    with pytest.raises(RunFailed, match="price is not known"):
        app.run("g", {}, max_cost=1)


def test_a_fork_does_not_go_on_without_its_origins_settings(make_app):
    app = make_app(single(lambda state, config: {"said": config["configurable"].get("model")}))
    fork = app.threads.fork(app.run("g", {}, configurable={"model": "small"}).thread_id, at=0)
    with pytest.raises(UsageError, match="configurable="):
        app.resume(fork.id)
    assert app.resume(fork.id, configurable={"model": "large"}).output == {"said": "large"}
