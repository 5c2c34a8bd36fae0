"""Namesakes in two tenants share no memory and no item of `runtime.store`."""

from typing import Any, TypedDict

import pytest
from langgraph.graph import START, StateGraph

from threadkeep import NotFound, RunFailed
from threadkeep.nodes import RecallNode, RememberNode
from threadkeep.state import AgentState

# The last two would be one namespace, or match every other, if they were not escaped.
TENANTS = [None, "acme", "acme.notes", "*"]


class Seen(TypedDict, total=False):
    word: str
    seen: Any


def graph(state, node):
    return StateGraph(state).add_node("node", node).add_edge(START, "node")


@pytest.fixture(params=[None, "k" * 32], ids=["plain", "encrypted"])
def key(request):
    return request.param


def test_a_run_recalls_and_cites_only_its_tenants_memories(make_app, key):
    remember = graph(AgentState, RememberNode(lambda state: state["messages"][-1].text))
    app = make_app({"remember": remember, "recall": graph(AgentState, RecallNode())}, encryption_key=key)
    for tenant in TENANTS:
        app.run("remember", f"tea of {tenant}", user="kim", tenant=tenant)
        app.memory.remember(f"shared tea of {tenant}", shared=True, tenant=tenant)
    for tenant in TENANTS:
        cited = app.run("recall", "tea", user="kim", tenant=tenant).state["memories"]
        found = app.memory.recall("tea", user="kim", tenant=tenant)
        assert set(cited) == {memory.id for memory in found}
        assert sorted((m.text, m.tenant) for m in found) == [
            (f"shared tea of {tenant}", tenant),
            (f"tea of {tenant}", tenant),
        ]
    for theirs in app.memory.list(tenant="acme"):
        for other in ({"tenant": "*"}, {"user": "kim"}, {"user": "kim", "tenant": "*"}):
            for reach in (app.memory.get, app.memory.forget):
                with pytest.raises(NotFound):
                    reach(theirs.id, **other)
        with pytest.raises(RunFailed, match=theirs.id):
            app.run("recall", {"memories": [theirs.id]}, user="kim", tenant="*")
    assert len(app.memory.list()) == 2 * len(TENANTS)


@pytest.mark.slow
def test_memories_keep_their_tenant_in_an_export_and_a_copy(make_app, new_database):
    graphs = {"g": graph(AgentState, RememberNode(lambda state: ["tea", "cake"]))}
    app = make_app(graphs)
    app.run("g", "hi", thread_id="t", user="kim", tenant="acme")
    app.memory.forget(app.memory.list()[1].id)
    app.copy_to(url := new_database(), encryption_key="k" * 32)
    with type(app)(graphs, url, encryption_key="k" * 32) as copy, type(app)(graphs, new_database()) as new:
        new.threads.import_(app.threads.export("t"))
        for each in (copy, new):
            assert [memory.text for memory in each.memory.list("kim", tenant="acme")] == ["tea"]
            assert len(each.memory.list("kim", tenant="acme", forgotten=True)) == 1
            assert each.memory.list("kim") == []


def test_each_tenant_has_a_store_of_its_own(make_app, key):
    def write(state, runtime):
        runtime.store.put(("notes", "kim"), "k", {"word": state["word"], "n": 1})

    def read(state, runtime):
        store = runtime.store
        items = [
            store.get(("notes", "kim"), "k"),
            *store.search(()),
            *store.search(("notes",), filter={"n": 1}),
        ]
        asked = [
            {},
            {"prefix": ("*", "kim")},
            {"suffix": ("kim",)},
            {"max_depth": 1},
            {"suffix": ("*", "notes", "kim")},
        ]
        listed = [list(map(".".join, store.list_namespaces(**how))) for how in asked]
        return {"seen": [[[".".join(item.namespace), item.value["word"]] for item in items], listed]}

    app = make_app({"write": graph(Seen, write), "read": graph(Seen, read)}, encryption_key=key)
    for tenant in TENANTS:
        app.run("write", {"word": str(tenant)}, user="kim", tenant=tenant)
    for tenant in TENANTS:
        items, listed = app.run("read", {}, user="kim", tenant=tenant).state["seen"]
        assert items == [["notes.kim", str(tenant)]] * 3
        assert listed == [["notes.kim"]] * 3 + [["notes"], []]


def test_a_label_with_periods_does_not_reach_a_tenants_store(make_app):
    app = make_app(
        graph(Seen, lambda state, runtime: {"seen": runtime.store.search(("threadkeep.tenants",))})
    )
    with pytest.raises(RunFailed, match="namespace"):
        app.run("g", {})
