"""Resumed equals uninterrupted."""

import itertools
import uuid
from collections import Counter
from contextvars import ContextVar
from datetime import datetime
from typing import Annotated, Any, TypedDict

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels import DeltaChannel
from langgraph.config import get_config
from langgraph.func import entrypoint, task
from langgraph.graph import END
from langgraph.types import interrupt
from pydantic import BaseModel, Field

from tests.state.graphs import chain, go_on, typed, wait, writes
from tests.state.test_values import PARIS, Corner, Order, Size, values
from threadkeep.state import AgentState, Messages, add, append, keep_last
from threadkeep.state.gate import Gate
from threadkeep.state.node import Node


def tally(counts, word):
    counts = Counter(counts)
    counts[word] += 1
    return counts


class Rich(AgentState):
    loose: Any = None
    log: Annotated[list[Any], keep_last(3)] = Field(default_factory=list)
    total: Annotated[float, add] = 0.5
    counts: Annotated[Any, tally] = Field(default_factory=dict)
    order: Order | Corner | None = None


def fit(value):
    """Whether a field may hold this value by itself."""
    return not (isinstance(value, str) and "\0" in value) and not (isinstance(value, float) and value - value)


updates = st.fixed_dictionaries(
    {},
    optional={
        "loose": values.filter(fit),
        "log": st.lists(values, max_size=2),
        "total": st.floats(-1e20, 1e20),
        "counts": st.sampled_from("ab"),
        "working": st.dictionaries(st.sampled_from("ab"), values, max_size=1),
        "order": st.just({"size": "s"}),
        "messages": st.sampled_from(["a1", "a2", "b1"]).map(lambda text: AIMessage(text, id=text[0])),
    },
)


@pytest.mark.slow
def test_a_run_resumed_at_every_step_ends_equal_to_an_uninterrupted_one(make_app):
    plan = {}

    def step(at):
        def node(state):
            if at in plan["failures"]:
                plan["failures"].remove(at)
                raise ConnectionError
            plan["seen"].append(typed(dict(state)))
            return plan["updates"][at]

        return node

    graph = chain(Rich, **{f"n{at}": step(at) for at in range(4)})
    apps = itertools.cycle([make_app(graph), make_app(graph)])

    def outcome(failures):
        plan.update(failures=failures, seen=[])
        thread = str(uuid.uuid4())
        go = lambda: next(apps).run("g", HumanMessage("hi", id="0"), thread_id=thread)  # noqa: E731
        while failures:
            with pytest.raises(Exception, match="ConnectionError"):
                go()
            go = lambda: next(apps).resume(thread)  # noqa: E731
        return typed(go().state), plan["seen"], typed(next(apps).threads.state(thread))

    @settings(max_examples=20)
    @given(st.lists(updates, min_size=4, max_size=4))
    @example([{"loose": value} for value in (1e20, Size.SMALL, -0.0, (1, 2))])
    @example([{"loose": datetime(2026, 10, 25, 2, 30, tzinfo=PARIS, fold=1)}, {"loose": 1e20}, {}, {}])
    def check(generated):
        plan["updates"] = generated
        assert outcome({0, 1, 2, 3}) == outcome(set())

    check()


class Cart(TypedDict):
    messages: Messages
    items: list[dict[str, int]]
    log: Annotated[list[str], lambda log, new: log.extend(new) or log]


def test_changes_in_place_reach_neither_later_nodes_nor_history(make_app, stock):
    kept = [{"n": 1}]

    def meddle(state):
        state["messages"][0].content = "changed"
        state["messages"].append(AIMessage("slipped in"))
        state["items"][0]["n"] = 99
        kept[0]["n"] = 99

    graph = chain(Cart, a=writes({"items": kept, "log": ["a"]}), b=meddle, c=writes({"log": ["c"]}))
    graph.add_conditional_edges("c", lambda state: meddle(state) or END)
    app = make_app(graph)
    state = app.run("g", {"messages": ["hi"] * 20}, thread_id="t").state
    assert [m.content for m in state["messages"]] == ["hi"] * 20
    assert (state["items"], state["log"]) == ([{"n": 1}], ["a", "c"])
    history = [
        saved.checkpoint["channel_values"] for saved in stock.list({"configurable": {"thread_id": "t"}})
    ]
    assert [values.get("log") for values in history[:3]] == [["a", "c"], ["a"], ["a"]]

    state["messages"][0].content = "changed by the caller"
    assert app.run("g", "again", thread_id="t").state["messages"][0].content == "hi"


def test_a_node_that_returns_the_whole_transcript_stores_only_its_changes(make_app, stock):
    def rewrite(state):
        state["messages"][1].content = "edited"
        return {"messages": [*state["messages"], AIMessage("new")]}

    make_app(chain(Cart, a=rewrite)).run("g", {"messages": ["a", "b", "c"]}, thread_id="t")
    _, before, *_ = stock.list({"configurable": {"thread_id": "t"}})
    assert [[m.content for m in write] for _, _, write in before.pending_writes] == [["edited", "new"]]


class Ticket(AgentState):
    id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    budget: Annotated[int, add] = 100
    seen: Annotated[list[str], append] = Field(default_factory=list)


def test_defaults_are_made_once_and_reducers_start_from_theirs(make_app):
    def look(state):
        return {"seen": state.id, "budget": -1}

    graph = chain(Ticket, a=look, wait=wait, b=look)
    make_app(graph).run("g", "hi", thread_id="t")
    go_on(make_app(graph))
    state = make_app(graph).run("g", {"budget": 10}, thread_id="t").state
    assert state["seen"] == [state["id"]] * 3
    assert state["budget"] == 107


def test_a_new_run_starts_its_own_fields_afresh(make_app):
    seen = []

    def work(state):
        seen.append((state.goal, state.plan, state.working, state.step, state.memories))
        return {"goal": "g", "plan": ["p"], "working": {"k": 1}, "step": 3, "memories": [id]}

    app = make_app(chain(AgentState, work=work))
    id = app.memory.remember("Likes tea", user="ana").id
    for input in ("one", "two", {"goal": "given", "working": {"j": 2}, "step": 1}):
        app.run("g", input, thread_id="t", user="ana")
    assert seen == [(None, [], {}, 0, []), (None, [], {}, 0, [id]), ("given", [], {"j": 2}, 1, [id])]


class Quote(BaseModel):
    span: tuple[int, int]


def test_an_entrypoint_gets_its_tasks_results_back_unchanged(make_app):
    made = []

    @task
    def quote():
        made.append(1)
        return Quote(span=(1, 2)), 1e20

    @entrypoint()
    async def flow(input):
        result = await quote()
        interrupt("Go on?")
        return repr(result)

    make_app(flow).run("g", {}, thread_id="t")
    assert go_on(make_app(flow)).output == "(Quote(span=(1, 2)), 1e+20)"
    assert made == [1]


class Asks(Node):
    async def run(self, state, config):
        assert get_config()["metadata"]["langgraph_node"] == "ask"
        assert isinstance(state, dict)
        return {"goal": interrupt("What?"), "step": state["step"] + 1}


def test_our_own_node_can_ask_and_be_routed(make_app):
    graph = chain(AgentState, ask=Asks()).add_node("then", writes({"plan": ["routed"]}))
    graph.add_conditional_edges("ask", lambda state: "then" if state.goal == "yes" else END)
    make_app(graph).run("g", "hi", thread_id="t")
    assert go_on(make_app(graph)).state["plan"] == ["routed"]


class Idle(Node):
    async def run(self, state, config):
        return {}


def test_a_nodes_context_variables_end_with_it(make_app):
    variable = ContextVar("variable", default="unset")

    async def look(state):
        return {"plan": [*state.plan, variable.get()], "goal": variable.set("set") and None}

    assert make_app(chain(AgentState, a=look, b=look)).run("g", {}).state["plan"] == ["unset", "unset"]


@pytest.mark.parametrize("node", [Idle(), writes({})])
async def test_a_tracer_sees_each_node_and_router(node):
    def route(state):
        return END

    class Tracer(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, **run):
            names.append(run["name"])

    names = []
    graph = chain(AgentState, idle=node).add_conditional_edges("idle", route)
    await Gate(graph).graph.ainvoke({}, {"callbacks": [Tracer()]})
    assert {"idle", "route"} <= {*names}


@pytest.mark.slow
def test_a_reducer_that_works_in_place_does_not_change_what_a_process_remembers(make_app):
    def extend(items, writes):
        items.extend(item for write in writes for item in write)
        return items

    class Items(TypedDict):
        items: Annotated[list, DeltaChannel(extend)]
        n: int

    graph = chain(Items, a=lambda s: {"items": [s["n"]]}, b=lambda s: wait(s) if s["n"] == 2 else None)
    one, other = make_app(graph), make_app(graph)
    one.run("g", {"n": 1}, thread_id="t")
    other.run("g", {"n": 2}, thread_id="t")
    assert one.run("g", {"n": 3}, thread_id="t").state["items"] == [1, 2, 3]
