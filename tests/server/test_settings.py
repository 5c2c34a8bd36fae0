"""A client's `config.configurable` and `context`, and the store."""

from dataclasses import dataclass
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph

from tests.server.test_protocol import refusal


@dataclass
class Context:
    tone: str = "plain"
    user_id: str = "nobody"


def reporter():
    """Says what its node was given, and keeps that in the store."""

    class Output(TypedDict):
        seen: dict

    class State(Output):
        pass

    def report(state, config, runtime):
        given = {
            k: v
            for k, v in config["configurable"].items()
            if k in ("tone", "model", "langgraph_auth_user_id")
        }
        runtime.store.put(("reports",), "last", given)
        return {"seen": given | {"context": [runtime.context.tone, runtime.context.user_id]}}

    return (
        StateGraph(State, context_schema=Context, output_schema=Output)
        .add_node(report)
        .add_edge(START, "report")
    )


def seen(sdk, thread=None, **options):
    return sdk.runs.wait(thread, "g", input={}, if_not_exists="create", **options)["seen"]


@pytest.mark.slow
def test_context_and_configurable_each_reach_the_other(serve):
    sdk, both = serve(reporter()).sdk(), {"tone": "warm", "model": "m"}
    assert seen(sdk) == {"context": ["plain", "nobody"]}
    expected = both | {"context": ["warm", "nobody"]}
    assert seen(sdk, context=both) == seen(sdk, config={"configurable": both}) == expected
    assert seen(sdk, "t", config={"configurable": {"user_id": "bo"}}) == {"context": ["plain", "bo"]}
    assert refusal(seen, sdk, "t", context={"user_id": "cy"}) == 422
    start = sdk.threads.get_history("t")[1]["checkpoint"]
    assert sdk.runs.wait("t", "g", checkpoint=start, context={"tone": "dry"})["seen"]["context"] == [
        "dry",
        "bo",
    ]
    assert "tone" in sdk.assistants.get_schemas("g")["context_schema"]["properties"]


@pytest.mark.slow
def test_copy_goes_on_with_the_settings_of_the_request_that_starts_it(serve):
    served = serve(reporter().compile(interrupt_before=["report"]))
    sdk = served.sdk()
    sdk.runs.wait("t", "g", input={}, context={"tone": "warm"}, if_not_exists="create")
    copy = served.client().post("/threads/t/copy").json()["thread_id"]
    assert "__interrupt__" in sdk.runs.wait(copy, "g", context={"tone": "dry"})
    assert [sdk.runs.wait(id, "g")["seen"]["tone"] for id in ("t", copy)] == ["warm", "dry"]


@pytest.mark.slow
def test_end_user_sets_only_what_the_operator_allows(serve):
    bo = serve(reporter(), user_settings=["tone"]).sdk("bo", "user")
    for settings in ({"model": "dear"}, {"user_id": "ana"}):
        assert (
            refusal(seen, bo, context=settings) == refusal(seen, bo, config={"configurable": settings}) == 403
        )
    assert bo.threads.count() == 0
    settings = {"tone": "warm", "user_id": "bo", "langgraph_auth_user_id": "ana"}
    assert seen(bo, context=settings) == {"tone": "warm", "context": ["warm", "bo"]}


@pytest.mark.parametrize("key", [None, "k" * 32])
def test_store_is_the_one_that_nodes_use(serve, key):
    sdk = serve(reporter(), app_options={"encryption_key": key}).sdk()
    store = sdk.store
    seen(sdk, context={"tone": "warm"})
    assert store.get_item(["reports"], "last")["value"] == {"tone": "warm"}
    store.put_item(["reports", "old"], "first", {"tone": "dry"})
    assert [item["key"] for item in store.search_items(["reports"], filter={"tone": "dry"})["items"]] == [
        "first"
    ]
    assert store.list_namespaces(suffix=["old"])["namespaces"] == [["reports", "old"]]
    store.delete_item(["reports"], "last")
    assert refusal(store.get_item, ["reports"], "last") == 404


def test_user_reaches_only_the_namespaces_that_start_with_their_name(served, sdk):
    bo = served.sdk("bo", "user").store
    sdk.store.put_item(["bob"], "k", {"secret": 1})
    served.client().post("/memory", json={"user": "bo", "text": "Likes tea"})
    bo.put_item(["bo", "notes"], "k", {"mine": 1})
    for attempt in (
        lambda: bo.get_item(["bob"], "k"),
        lambda: bo.put_item(["bob", "bo"], "k", {}),
        lambda: bo.delete_item(["bob"], "k"),
        lambda: bo.search_items(["bob"]),
        lambda: bo.list_namespaces(prefix=["*"]),
    ):
        assert refusal(attempt) == 403
    assert [item["value"] for item in bo.search_items([])["items"]] == [{"mine": 1}]
    assert bo.list_namespaces()["namespaces"] == [["bo", "notes"]]
    assert served.client("bo.notes", "user").post("/store/items/search", json={}).status_code == 422
    served.call(served.app.threads.erase(user="bo"))
    assert sdk.store.list_namespaces()["namespaces"] == [["bob"]]


@pytest.mark.parametrize(
    "odd",
    [
        *({"namespace": labels} for labels in ([], ["a.b"], [""], ["langgraph"], ["a\0"])),
        *({"key": "\0"}, {"value": {"a": "\0"}}, {"ttl": 5}),
    ],
)
def test_item_that_cannot_be_stored_is_refused(served, odd):
    item = {"namespace": ["a"], "key": "k", "value": {}}
    assert served.client().put("/store/items", json=item | odd).status_code == 422
