"""`runtime.store`."""

from typing import Any, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore

from threadkeep import RunFailed


class State(TypedDict, total=False):
    seen: Any


def graph(node):
    return StateGraph(State).add_node("node", node).add_edge(START, "node")


@pytest.mark.parametrize("key", [None, "k" * 32], ids=["plain", "encrypted"])
def test_nodes_get_a_store_that_outlives_the_app_and_shows_no_memories(make_app, sql, key):
    def write(state, runtime):
        for n in range(3):
            runtime.store.put(("notes", "a"), str(n), {"word": "kumquat", "odd": n % 2})
        runtime.store.delete(("notes", "a"), "2")

    async def read(state, runtime):
        store = runtime.store
        return {
            "seen": [
                (await store.aget(("notes", "a"), "1")).value,
                [item.key for item in await store.asearch((), filter={"odd": 0})],
                sorted(item.key for item in await store.asearch((), limit=2)),
                [list(namespace) for namespace in await store.alist_namespaces()],
            ]
        }

    app = make_app(graph(write), encryption_key=key)
    app.run("g", {})
    app.memory.remember("Likes tea", user="ana")
    run = make_app(graph(graph(read).compile()), encryption_key=key).run("g", {})
    assert run.state["seen"] == [{"word": "kumquat", "odd": 1}, ["0"], ["0", "1"], [["notes", "a"]]]
    assert ("kumquat" in str(sql("SELECT value FROM store"))) is (key is None)


def test_mistakes_with_the_store_are_named(make_app):
    async def blocks(state, runtime):
        runtime.store.get(("notes",), "1")

    app = make_app(
        {"blocks": graph(blocks), "pries": graph(lambda s, runtime: runtime.store.search(("threadkeep",)))}
    )
    with pytest.raises(RunFailed, match="aget"):
        app.run("blocks", {})
    with pytest.raises(RunFailed, match="users' memories"):
        app.run("pries", {})


def test_a_graph_keeps_its_own_store(make_app, sql):
    own, builder = InMemoryStore(), graph(lambda state, runtime: runtime.store.put(("notes",), "1", {"a": 1}))
    bare = builder.compile()
    app = make_app({"own": builder.compile(store=own), "bare": bare})
    app.run("own", {})
    assert own.get(("notes",), "1") and sql("SELECT to_regclass('store')") == [(None,)]
    app.run("bare", {})
    assert bare.store is None
