"""`runtime.store`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore

from threadkeep import RunFailed, ThreadLost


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


@pytest.mark.parametrize("key", [None, "k" * 32], ids=["plain", "encrypted"])
def test_a_value_need_not_be_a_dict(make_app, key):
    def node(state, runtime):
        store = runtime.store
        for name, value in {"text": "Be brief", "list": [["a", 1]], "dict": {"a": 1}}.items():
            store.put(("rules",), name, value)
        found = store.search(("rules",), filter={"a": 1})
        return {
            "seen": [
                item.value for item in (store.get(("rules",), "text"), store.get(("rules",), "list"), *found)
            ]
        }

    assert make_app(graph(node), encryption_key=key).run("g", {}).state["seen"] == [
        "Be brief",
        [["a", 1]],
        {"a": 1},
    ]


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
    assert own.get(("notes",), "1") and sql("SELECT count(*) FROM store") == [(0,)]
    app.run("bare", {})
    assert bare.store is None


def test_erasing_a_user_deletes_the_items_that_were_theirs_alone(make_app, sql):
    def write(state, runtime):
        with ThreadPoolExecutor() as pool:
            for key in state["seen"]:
                pool.submit(runtime.store.put, ("notes",), key, {"a": 1}).result()

    app = make_app(graph(graph(write).compile()))
    for user, keys in (
        (None, ["seeded"]),
        ("kim", ["seeded", "kims", "both", "tended"]),
        ("lee", ["both", "lees"]),
        (None, ["tended"]),
        ("kim", ["kims", "both"]),
    ):
        app.run("g", {"seen": keys}, user=user)
    app.threads.erase(app.threads.list(user="kim")[-1].id)
    make_app().threads.erase(user="kim")
    assert sql("SELECT key FROM store ORDER BY key") == [("both",), ("lees",), ("seeded",)]
    assert sql("SELECT key FROM threadkeep_store_owners") == [("lees",)]


def test_a_run_whose_user_was_erased_stores_nothing_more(make_app, sql):
    def write(state, runtime):
        make_app().threads.erase(user="kim")
        runtime.store.put(("notes",), "late", {"a": 1})

    with pytest.raises(ThreadLost):
        make_app(graph(write)).run("g", {}, user="kim")
    assert sql("SELECT key FROM store") == []
