"""A thread that waits through a deploy is migrated or refused, never defaulted."""

import uuid
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import MessagesState
from langgraph.types import Command, Send
from pydantic import Field

from tests.state.graphs import cause, chain, go_on, parallel, wait, writes
from tests.state.test_values import Size
from threadkeep.errors import UsageError
from threadkeep.state import AgentState, Messages, UnreadableThread, append, renamed, versioned

THREAD = {"configurable": {"thread_id": "t"}}


class Old(AgentState):
    amount: int = 0


class Renamed(AgentState):
    euros: int = 0


def to_euros(values):
    values["euros"] = values.pop("amount", 0)
    return values


def to_cents(values):
    return {**values, "cents": [values["euros"] * 100], "euros": 0}


@versioned(3, {1: to_euros, 2: to_cents})
class New(Renamed):
    cents: list[int] = Field(default_factory=list)
    token: str = Field(default_factory=lambda: str(uuid.uuid4()))
    seen: Annotated[list[str], append] = Field(default_factory=list)


@pytest.fixture
def waiting(make_app):
    make_app(chain(Old, wait=wait)).run("g", {"amount": 500}, thread_id="t")


def refused(app):
    return str(cause(UnreadableThread, go_on, app))


def test_a_renamed_field_is_refused_and_the_old_code_can_still_finish(make_app, waiting):
    assert "amount" in refused(make_app(chain(Renamed, wait=wait)))
    assert go_on(make_app(chain(Old, wait=wait))).state["amount"] == 500


def test_a_field_of_another_type_is_refused(make_app, waiting):
    class Retyped(AgentState):
        amount: list[int] = Field(default_factory=list)

    assert "amount" in refused(make_app(chain(Retyped, wait=wait)))


def test_a_new_required_field_is_refused(make_app, waiting):
    class Stricter(Old):
        currency: str

    assert "currency" in refused(make_app(chain(Stricter, wait=wait)))


def test_migrations_run_once_and_their_result_is_saved(make_app, waiting, stock):
    def look(state):
        return {"seen": state.token}

    graph = chain(New, wait=lambda state: wait(state) or look(state), again=wait, look=look)
    assert make_app(graph).threads.state("t")["cents"] == [50_000]
    go_on(make_app(graph))
    state = go_on(make_app(graph)).state
    assert (state["cents"], state["seen"]) == ([50_000], [state["token"]] * 2)
    assert stock.get_tuple(THREAD).checkpoint["channel_values"]["cents"] == [50_000]
    assert "version 3" in str(
        cause(UnreadableThread, make_app(chain(Old, wait=wait)).run, "g", {}, thread_id="t")
    )


@pytest.mark.parametrize(
    ("migrations", "words"),
    [
        ({}, "no migration"),
        ({1: lambda values: values["typo"]}, "KeyError"),
        ({1: lambda values: None}, "no dict"),
    ],
)
def test_a_missing_or_failing_migration_is_refused(make_app, waiting, migrations, words):
    assert words in refused(make_app(versioned(2, migrations)(chain(Old, wait=wait))))


def test_a_finished_siblings_write_is_never_applied_unmigrated(make_app):
    def graph():
        return parallel(Old, wait=wait, price=writes({"amount": 5}))

    make_app(graph()).run("g", {"amount": 1}, thread_id="t")
    in_cents = versioned(2, {1: lambda values: values | {"amount": values["amount"] * 100}})
    assert "amount" in refused(make_app(in_cents(graph())))
    assert go_on(make_app(versioned(2, {1: dict})(graph()))).state["amount"] == 5


def test_a_subgraphs_state_is_migrated_too(make_app):
    make_app(chain(AgentState, child=chain(Old, a=writes({"amount": 5}), wait=wait).compile())).run(
        "g", {}, thread_id="t"
    )

    def graph(state):
        report = lambda state: {"goal": str(state.cents)}  # noqa: E731
        return chain(AgentState, child=chain(state, a=writes({}), wait=wait, report=report).compile())

    assert "amount" in refused(make_app(graph(Renamed)))
    assert go_on(make_app(graph(New))).state["goal"] == "[500]"


@pytest.mark.slow
@pytest.mark.parametrize("target", ["charge", Send("charge", {})])
def test_a_renamed_node_is_refused_or_carries_on_where_it_was(make_app, target):
    ran = []
    child = chain(Old, pay=lambda state: ran.append("pay"), wait=wait).compile()

    def graph(name):
        graph = chain(Old, route=writes(Command(goto=target))).add_node(name, child)
        return graph.add_node("after", writes({"amount": 1})).add_edge(name, "after")

    make_app(graph("charge")).run("g", {}, thread_id="t")
    assert "'charge'" in refused(make_app(graph("bill")))
    assert go_on(make_app(renamed(graph("bill"), {"charge": "bill"}))).state["amount"] == 1
    assert ran == ["pay"]


def test_a_changed_join_is_refused(make_app):
    def graph(name):
        graph = parallel(Old, **{name: writes({})}, slow=writes({})).add_node("wait", wait)
        return graph.add_edge("slow", "wait").add_node("end", writes({})).add_edge([name, "wait"], "end")

    make_app(graph("fast")).run("g", {}, thread_id="t")
    assert "join:fast+wait:end" in refused(make_app(graph("quick")))


def test_a_new_join_does_not_restart_a_waiting_subgraph(make_app):
    def graph():
        child = chain(Old, wait=wait).compile()
        return chain(Old, child=child).add_node("a", writes({})).add_node("b", writes({}))

    make_app(graph()).run("g", {}, thread_id="t")
    assert "'child'" in refused(make_app(graph().add_edge(["a", "b"], "child")))


def test_mistaken_declarations_are_refused():
    with pytest.raises(UsageError):
        versioned(2, {2: dict})
    with pytest.raises(UsageError):
        renamed(chain(Old, wait=wait), {"wait": "typo"})


class Linear(TypedDict):
    messages: Messages


@pytest.mark.parametrize("paused", [False, True])
def test_changing_add_messages_to_messages_keeps_old_threads_whole(make_app, stock, paused):
    def graph(state):
        return chain(state, reply=lambda state: {"messages": [("ai", "ok")]}, wait=wait, idle=writes({}))

    if paused:
        make_app(graph(MessagesState)).run("g", "one", thread_id="t")
        go_on(make_app(graph(Linear)))
    else:
        old = graph(MessagesState).compile(stock)
        old.invoke({"messages": "one"}, THREAD)
        old.invoke(Command(resume="yes"), THREAD)
    make_app(graph(Linear)).run("g", "two", thread_id="t")
    expected = ["one", "ok", "two", "ok"]
    assert [m.content for m in go_on(make_app(graph(Linear))).state["messages"]] == expected
    assert [m.content for m in graph(Linear).compile(stock).get_state(THREAD).values["messages"]] == expected


def test_what_the_stock_saver_flattened_gets_its_declared_type_back(make_app, stock):
    class Parcel(TypedDict):
        size: Size
        at: tuple[int, int]
        weight: float

    given = {"size": Size.SMALL, "at": (1, 2), "weight": 1e20}
    graph = chain(Parcel, idle=writes({}))
    graph.compile(stock).invoke(given, THREAD)
    make_app(graph).run("g", {}, thread_id="t")
    assert repr(make_app(graph).threads.state("t")) == repr(given)
