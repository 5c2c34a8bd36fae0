"""Each test runs a part of `_compat` against the installed package, and fails if that has changed under it."""

import dataclasses
from operator import add
from typing import Annotated, Any, TypedDict

import ormsgpack
import psycopg
import pytest
from langchain_core import tools as lc
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import ParentCommand
from langgraph.func import entrypoint
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.managed import RemainingSteps
from langgraph.prebuilt import InjectedState, ToolRuntime
from langgraph.store.base import SearchOp
from langgraph.store.postgres.base import VECTOR_MIGRATIONS
from langgraph.types import Command, Overwrite, interrupt
from pydantic import AfterValidator, BaseModel, create_model, field_validator, model_validator

from threadkeep._compat import langchain, migrations, nodes, postgres, prices, pydantic, store
from threadkeep._compat import langgraph as private
from threadkeep.state import AgentState

THREAD = {"configurable": {"thread_id": "1"}}


class Log(TypedDict):
    log: Annotated[list, add]


def one_node(node, state=Log, **options):
    return StateGraph(state).add_node("a", node).add_edge(START, "a").compile(**options)


def test_the_stored_names_are_unchanged():
    expected = {
        "INTERRUPT": "__interrupt__",
        "RESUME": "__resume__",
        "ERROR": "__error__",
        "OVERWRITE": "__overwrite__",
        "TASKS": "__pregel_tasks",
        "PULL": "__pregel_pull",
        "PUSH": "__pregel_push",
        "PREVIOUS": "__previous__",
        "ROOT": "__root__",
        "NS_SEP": "|",
        "NS_END": ":",
        "TRIGGER": "branch:to:",
        "CONFIG_KEY_CHECKPOINT_NS": "checkpoint_ns",
        "CONFIG_KEY_CHECKPOINT_MAP": "checkpoint_map",
    }
    assert {name: getattr(private, name) for name in expected} == expected


def test_channels_counters_and_nodes_are_named_as_history_expects():
    graph = StateGraph(AgentState)
    for name in "abc":
        graph.add_node(name, lambda state: None)
    graph = graph.add_edge(START, "a").add_edge(START, "b").add_edge(["a", "b"], "c").compile(InMemorySaver())
    graph.invoke({"messages": ["Hi"]}, THREAD)
    assert f"{private.JOIN}a+b:c" in graph.channels
    assert {
        name for name in graph.channels if not name.startswith(private.PLUMBING)
    } == graph.builder.channels.keys()
    assert "messages" in graph.get_state(THREAD).metadata[private.COUNTERS]
    seen = [saved.checkpoint["versions_seen"] for saved in graph.checkpointer.list(THREAD)][::-1]
    ran = [sorted(private.nodes_run(now, before)) for before, now in zip([{}, *seen], seen, strict=False)]
    assert ran == [[], [START], ["a", "b"], ["c"]]
    assert {name for name in seen[-1] if not private.is_reserved(name)} == set("abc")
    functional = entrypoint()(lambda input: input)
    others = {name for name in functional.channels if not name.startswith(private.PREGEL)}
    assert others == {
        START,
        END,
        private.PREVIOUS,
    }


def test_a_raised_clock_raises_the_next_id(monkeypatch):
    monkeypatch.setattr(private.checkpoint_ids, "_last_v6_timestamp", None)
    ahead = private.checkpoint_ids.uuid6().time + 10**12
    private.raise_id_clock(ahead)
    private.raise_id_clock(1)
    assert private.checkpoint_ids.uuid6().time > ahead


def test_an_old_checkpoint_is_upgraded():
    old = empty_checkpoint() | {
        "v": 2,
        "channel_values": {"start:a": START},
        "channel_versions": {"start:a": 1},
    }
    private.upgrade_checkpoint(one_node(lambda state: None), old)
    assert list(old["channel_values"]) == [private.TRIGGER + "a"]


def test_an_exception_tells_the_managed_values_of_the_graph_that_it_left():
    class Counted(Log):
        left: RemainingSteps

    with pytest.raises(ZeroDivisionError) as caught:
        one_node(lambda state: 1 / 0, Counted).invoke({"log": []})
    assert private.managed_along(caught.value) == {"left"}


def test_a_hand_over_tells_those_that_its_node_returned_with_it():
    commands = [Command(graph=Command.PARENT, goto=name) for name in "xy"]
    with pytest.raises(ParentCommand) as caught:
        one_node(lambda state: [Command(), *commands]).invoke({"log": []})
    caught.value.args = (commands[0],)  # as it was raised, before LangGraph gave it an address
    assert private.commands_beside(caught.value) == commands


def test_updates_and_reducers_are_recognized():
    assert private.updates_of(Command(update={"a": 1, "b": 2})) == [("a", 1), ("b", 2)]
    for write in (Overwrite(1), {private.OVERWRITE: 1}):
        assert private.get_overwrite(write) == (True, 1)
    formatted = add_messages(format="langchain-openai")

    class State(Log):
        bare: Annotated[list, add_messages]
        given_options: Annotated[list, formatted]

    channels = StateGraph(State).channels
    assert private.reducer_of(channels["log"]) is add
    assert [name for name in channels if private.adds_messages(channels[name])] == ["bare", "given_options"]
    assert {add_messages.__name__, formatted.func.__name__} <= set(private.MESSAGE_REDUCERS)


def test_the_stock_serializers_hooks_read_what_it_writes():
    packed = ormsgpack.packb({1, 2}, default=private.msgpack_default)
    assert packed == JsonPlusSerializer().dumps_typed({1, 2})[1]
    assert ormsgpack.unpackb(packed, ext_hook=private.msgpack_ext_hook) == {1, 2}
    assert ("uuid", "UUID") in private.SAFE_MSGPACK_TYPES
    assert private.DeltaSnapshot(1).value == 1


def test_a_tasks_config_has_its_channels_answers_and_counters():
    seen, numbers = {}, []
    inner = one_node(
        lambda state, config: numbers.append(config["configurable"]["checkpoint_ns"].split("|")[1])
    )

    def node(state, config):
        interrupt("?")
        seen.update(conf := config[private.CONF])
        inner.invoke({}, {**config, private.CONF: private.with_subgraph_counter(conf, lambda: 7)})
        counter = private.subgraph_counter(conf)
        assert [counter(), counter(), private.rewind_counters(conf), counter()] == [0, 1, None, 0]
        own = conf | {private.CONFIG_KEY_SCRATCHPAD: private.own_scratchpad(conf, ["mine"])}
        token = nodes.var_child_runnable_config.set(
            {**config, private.CONF: own | {private.CONFIG_KEY_SEND: len}}
        )
        assert interrupt("?") == "mine"
        nodes.var_child_runnable_config.reset(token)

    graph = one_node(node, checkpointer=InMemorySaver())
    graph.invoke({}, THREAD)
    graph.invoke(Command(resume="yes"), THREAD)
    assert (numbers, private.answers_of(seen)) == (["7"], ["yes"])
    assert private.channels_of(seen).keys() == graph.channels.keys()
    for name in (
        "READ",
        "READ_STATE",
        "SEND",
        "CALL",
        "RUNTIME",
        "CHECKPOINTER",
        "CHECKPOINT_MAP",
    ):
        assert getattr(private, f"CONFIG_KEY_{name}") in seen
    counters = {
        f.name for f in dataclasses.fields(seen[private.CONFIG_KEY_SCRATCHPAD]) if "counter" in f.name
    }
    assert counters == {"call_counter", "interrupt_counter", "subgraph_counter"}


async def test_langgraph_runs_a_rebuilt_node_with_our_writer_and_router():
    class State(BaseModel):
        log: list = []

    class Doubling(nodes.CustomWrite):
        def write(self, input, config):
            config[private.CONF][private.CONFIG_KEY_SEND]([(k, v * 2) for k, v in self.stock_writes(input)])
            return input

        async def ainvoke(self, input, config=None):
            return self.invoke(input, config)

    graph = StateGraph(State).add_node("a", lambda state: {"log": ["stock"]}).add_edge(START, "a")
    graph = graph.add_conditional_edges("a", lambda state: "a").compile()
    stock, given = graph.nodes["a"], []
    writer, edge = nodes.writers_of(stock)
    router = nodes.Router.of(edge)
    assert nodes.Router.of(writer) is None
    assert router.state_class is nodes.mapped_class(stock.mapper) is State
    path = RunnableLambda(lambda state: given.append(state) or END)
    writers = [Doubling(writer.writes), router.rebuilt(router.read, path, router.write)]
    runs = nodes.RunnableSeq(RunnableLambda(lambda state: {"log": ["ours"]}), *writers)
    graph = graph.copy({"nodes": graph.nodes | {"a": nodes.rebuilt(stock, {}, writers, runs)}})
    assert [await graph.ainvoke({"log": []})] == given == [{"log": ["ours", "ours"]}]


async def test_the_function_of_a_node_is_found_and_replaced():
    class Owner:
        async def awaited(self, state):
            return "replaced"

    def blocking(state):
        return "own"

    owner = Owner()
    for wrap in (RunnableLambda, lambda fn: one_node(fn).nodes["a"].bound):
        plain, awaited = wrap(blocking), wrap(owner.awaited)
        assert (nodes.is_blocking(plain), nodes.is_blocking(awaited)) == (True, False)
        assert (nodes.function_of(plain), nodes.function_of(awaited)) == (blocking, owner.awaited)
        assert blocking in nodes.functions_in(plain) and nodes.owner_of(awaited) is owner
        assert await nodes.with_function(plain, owner.awaited).ainvoke({}) == "replaced"
        assert plain.invoke({}) == "own"
    assert one_node(blocking).nodes[START].bound is nodes.DEFAULT_BOUND


async def test_a_tools_functions_are_found_and_replaced():
    async def awaited(n):
        return "awaited"

    class Own(lc.BaseTool):
        def _run(self, n: int):
            return n + 1

    tool = Own(name="t", description="")
    assert langchain.tool_functions(tool)[0](1) == 2
    assert not langchain.is_async_tool(tool)
    assert langchain.is_async_tool(lc.StructuredTool.from_function(coroutine=awaited, description="-"))
    langchain.set_tool_functions(tool, lambda n: "blocking", awaited)
    assert tool.invoke({"n": 1}) == "blocking"
    assert langchain.tool_functions(tool)[1] is awaited
    assert issubclass(ToolMessage, langchain.ToolOutputMixin) and issubclass(
        Command, langchain.ToolOutputMixin
    )
    assert "search_result" in langchain.TOOL_MESSAGE_BLOCK_TYPES


def test_a_tools_arguments_are_injected():
    @lc.tool(description="-")
    def peek(n: int, state: Annotated[dict, InjectedState]): ...

    injector, bare = langchain.Injector(peek), lc.Tool("bare", str, "-")
    runtime = ToolRuntime({"log": [1]}, None, {}, None, "1", None)
    call = injector.inject({"type": "tool_call", "name": "peek", "id": "1", "args": {"n": 1}}, runtime)
    assert (injector.names, call["args"]) == ({"state"}, {"n": 1, "state": {"log": [1]}})
    assert injector.is_needed and not langchain.Injector(bare).is_needed
    assert list(convert_to_openai_function(bare)["parameters"]["properties"]) == [langchain.UNNAMED_ARGUMENT]


def test_a_model_made_without_validation_is_whole():
    message = AIMessage("hi", id="1", more=2)
    made = pydantic.new_model(AIMessage, dict(vars(message)), {"more": 2})
    assert made.model_dump() == message.model_dump() and made.model_copy(deep=True) == made
    slots = {"__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__"}
    assert set(BaseModel.__slots__) == slots


@pytest.mark.parametrize(
    ("body", "fields", "whole"),
    [
        ({}, set(), False),
        ({"check": field_validator("a")(lambda value: value)}, {"a"}, False),
        ({"check": field_validator("*")(lambda value: value)}, {"a", "b"}, False),
        ({"check": model_validator(mode="before")(lambda value: value)}, {"a", "b"}, True),
        ({"check": model_validator(mode="after")(lambda value: value)}, set(), True),
        ({"model_post_init": lambda self, _: None}, set(), True),
        ({"__init__": lambda self, **fields: None}, set(), False),
    ],
)
def test_a_models_own_code_is_found(body, fields, whole):
    model = type(
        "Model", (BaseModel,), {"__annotations__": {"a": int, "b": Any}, "__module__": __name__, **body}
    )
    assert (pydantic.decorated_fields(model), pydantic.checks_whole_model(model)) == (fields, whole)
    assert pydantic.validation_runs_code(create_model("Outer", inner=model)) == bool(body)
    assert pydantic.validation_runs_code(create_model("Checked", a=Annotated[int, AfterValidator(abs)]))


async def test_the_saver_and_the_store_use_our_cursor_and_sql(database):
    with PostgresSaver.from_conn_string(database) as saver, postgres.saver_cursor(saver) as cursor:
        assert cursor.execute("SELECT 1 AS one").fetchone() == {"one": 1}

    class Saver(postgres.CursorSaver):
        def cursor(self):
            raise LookupError("ours")

    async with await psycopg.AsyncConnection.connect(database) as conn:
        with pytest.raises(LookupError, match="ours"):
            await Saver(conn).aget_tuple(THREAD)
        custom = store.CustomStore(conn, index={"dims": 1, "embed": lambda texts: [[1.0]]})
        custom.distance, custom.operators = "our_distance(%s)", {"$ours": ("our_filter(%s)", ["value"])}
        search = SearchOp(("a",), {"key": {"$ours": 1}}, query="text")
        [(query, params)], _ = custom._prepare_batch_search_queries([(0, search)])
    assert "our_distance(%s)" in query and "<=>" not in query
    assert "our_filter(%s)" in query and "value" in params


def test_psycopg_sends_every_statement_through_wait(database):
    """The watchdog's connections override it."""
    waits = []

    class Watched(psycopg.Connection):
        def wait(self, steps, *args, **options):
            waits.append(steps)
            return super().wait(steps, *args, **options)

    with Watched.connect(database, autocommit=True) as conn:
        waits.clear()
        conn.execute("SELECT")
        assert waits and all(hasattr(steps, "send") for steps in waits)


def test_the_migrations_are_where_they_were(monkeypatch):
    count = len(migrations.saver_migrations())
    monkeypatch.setattr(migrations, "saver_migrations", None)  # so that they are counted from the source
    assert migrations.count_saver_migrations() == count
    assert "CREATE TABLE IF NOT EXISTS store" in migrations.store_migrations()[0]
    extension, table = migrations.vector_migrations(3)
    assert "CREATE EXTENSION" in extension and "vector(3)" in table
    assert len(VECTOR_MIGRATIONS) == 3, "Only the first two are applied. See whether a new one is needed."


def test_a_models_entry_is_found():
    assert prices.find_model("gpt-4o", "openai", None).context_window == 128_000
    with pytest.raises(LookupError):
        prices.find_model("no-such-model", "openai", None)
