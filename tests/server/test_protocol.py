"""The real LangGraph clients against a real server."""

import operator
from typing import Annotated, TypedDict

import httpx
import pytest
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteException, RemoteGraph

from tests.server.shop import APPROVE, said, shop
from tests.support import until
from threadkeep import tool
from threadkeep.events import changes, relay
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls

ALL_MODES = ["values", "updates", "messages-tuple"]


def texts(values):
    return [message["content"] for message in values["messages"]]


def refusal(call, *args, **options):
    with pytest.raises(httpx.HTTPStatusError) as caught:
        call(*args, **options)
    return caught.value.response.status_code


def test_assistants_are_the_graphs(sdk):
    [assistant] = sdk.assistants.search()
    assert sdk.assistants.get(assistant["assistant_id"])["graph_id"] == "g"
    assert {"model", "tools"} <= set(RemoteGraph("g", sync_client=sdk).get_graph().nodes)
    assert "messages" in sdk.assistants.get_schemas("g")["input_schema"]["properties"]
    assert refusal(sdk.assistants.get, "other") == 404


def test_threads_are_made_found_and_deleted(serve):
    sdk = serve({"g": shop([]), "h": shop([])}).sdk()
    odd = sdk.threads.create(thread_id="a/b %2F?é", metadata={"topic": "shoes", "user_id": "bo"})
    assert (odd["status"], odd["values"]) == ("idle", {})
    assert sdk.threads.get_state(odd["thread_id"])["next"] == []
    assert refusal(sdk.threads.create, thread_id=odd["thread_id"]) == 409
    assert sdk.threads.create(thread_id=odd["thread_id"], if_exists="do_nothing") == odd
    sdk.runs.wait(odd["thread_id"], "h", input=said("hi"))
    assert refusal(sdk.runs.create, odd["thread_id"], "g", input=said("hi")) == 422
    assert refusal(sdk.runs.create, "waits", "g", input=said("5")) == 404
    sdk.runs.wait("waits", "g", input=said("5"), if_not_exists="create")
    sdk.runs.wait("broke", "g", input=said("hi"), if_not_exists="create")
    broken = sdk.runs.create("broke", "g", input=said("break"))
    assert "the model broke" in sdk.runs.join("broke", broken["run_id"])["__error__"]["message"]
    sdk.runs.create("waits", "g", input=said("later"), after_seconds=600)

    def found(**filters):
        return [thread["thread_id"] for thread in sdk.threads.search(**filters)]

    assert sdk.threads.update(odd["thread_id"], metadata={"size": 9})["metadata"] == {
        "topic": "shoes",
        "size": 9,
        "graph_id": "h",
        "user_id": "bo",
    }
    assert found(metadata={"topic": "shoes"}) == found(metadata={"graph_id": "h"}) == [odd["thread_id"]]
    assert [found(status=s) for s in ("idle", "interrupted", "error", "busy")] == [
        [odd["thread_id"]],
        ["waits"],
        ["broke"],
        [],
    ]
    assert found(sort_by="thread_id", sort_order="asc", offset=1, limit=1) == ["broke"]
    assert texts(sdk.threads.search(ids=[odd["thread_id"]])[0]["values"]) == ["hi", "You said hi"]
    sdk.threads.delete(odd["thread_id"])
    assert refusal(sdk.threads.get, odd["thread_id"]) == 404


def test_metadata_is_encrypted_with_the_rest(serve, sql):
    sdk = serve(shop([]), app_options={"encryption_key": "k" * 32}).sdk()
    sdk.threads.create(thread_id="t", metadata={"title": "secret"})
    run = sdk.runs.create("t", "g", input=said("hi"), metadata={"title": "secret"})
    assert run["metadata"]["title"] == sdk.threads.get("t")["metadata"]["title"] == "secret"
    assert "secret" not in str(
        sql("SELECT t.metadata, r.metadata FROM threadkeep_threads t, threadkeep_runs r")
    )
    assert refusal(sdk.threads.search, metadata={"title": "secret"}) == 422


def gist(parts):
    """A reply's text may come in other pieces the second time."""
    text = "".join(p.data[0]["content"] for p in parts if p.event == "messages")
    return text, [p[:2] for p in parts if p.event != "messages" or not p.data[0]["content"]]


def test_stream_can_be_rejoined_at_every_event(sdk):
    parts = list(sdk.runs.stream("t", "g", input=said("a b"), stream_mode=ALL_MODES, if_not_exists="create"))
    assert "".join(p.data[0]["content"] for p in parts if p.event == "messages") == "You said a b"
    assert [texts(p.data) for p in parts if p.event == "values"] == [["a b"], ["a b", "You said a b"]]
    assert [texts(p.data["model"]) for p in parts if p.event == "updates"] == [["You said a b"]]

    for at, part in enumerate(parts[:-1], 1):
        rest = list(sdk.runs.join_stream("t", parts[0].data["run_id"], last_event_id=part.id))
        assert gist(rest) == gist(parts[at:])
    assert refusal(list, sdk.runs.join_stream("t", parts[0].data["run_id"], last_event_id="junk")) == 422


@pytest.mark.slow
def test_rejoining_repeats_nothing_that_overtook_a_commit(serve, monkeypatch):
    """Parts are sent and polled for at once, so that they are often there before the last step is."""
    monkeypatch.setattr(relay, "_GATHER", 0)
    monkeypatch.setattr(changes, "_FASTEST", 0.0005)

    @tool(effect="read")
    def look() -> str:
        """Look."""
        return "ok"

    sdk = serve(agent(FunctionModel(lambda seen: "Done." if seen[6:] else calls("look")), tools=[look])).sdk()
    for thread in map(str, range(12)):
        options = {"input": said("hi"), "stream_mode": [*ALL_MODES, "tasks"], "if_not_exists": "create"}
        parts = list(sdk.runs.stream(thread, "g", **options))
        steps = [at for at, part in enumerate(parts, 1) if part.event == "values"]
        assert len(steps) == 8
        for at in steps:
            rest = sdk.runs.join_stream(thread, parts[0].data["run_id"], last_event_id=parts[at - 1].id)
            assert gist(list(rest)) == gist(parts[at:])


def test_older_messages_mode(sdk):
    parts = list(sdk.runs.stream(None, "g", input=said("hi"), stream_mode="messages"))
    last = {part.event: part.data for part in parts}
    assert last["messages/partial"][0]["content"] == last["messages/complete"][0]["content"] == "You said hi"


def test_state_history_and_edit(sdk):
    remote, config = RemoteGraph("g", sync_client=sdk), {"configurable": {"thread_id": "t"}}
    for word in ("one", "two"):
        remote.invoke(said(word), config)
    history = list(remote.get_state_history(config))
    assert [len(s.values.get("messages", ())) for s in history] == [4, 3, 2, 2, 1, 0]
    assert [s.next for s in history[:3]] == [(), ("model",), ("__start__",)]
    assert [s.parent_config for s in history] == [*(s.config for s in history[1:]), None]
    assert list(remote.get_state_history(config, before=history[1].config, limit=2)) == history[2:4]
    assert remote.get_state(history[1].config) == history[1]
    edited = remote.update_state(config, {"goal": "help"})
    state = remote.get_state(config)
    assert (state.config, state.values["goal"], state.metadata["author"]) == (edited, "help", "ana")
    assert refusal(remote.update_state, history[0].config, {"goal": "stale"}) == 409
    assert refusal(remote.update_state, config, {"no_such_field": 1}) == 422


def test_busy_thread_strategies_and_cancel(serve):
    sdk = serve(shop([]), worker=False).sdk()
    first = sdk.runs.create("t", "g", input=said("one"), if_not_exists="create", metadata={"n": 1})
    assert (first["status"], sdk.threads.search(status="busy")[0]["thread_id"]) == ("pending", "t")
    assert refusal(sdk.runs.create, "t", "g", input=said("two"), multitask_strategy="reject") == 409
    again = {"input": said("two"), "headers": {"Idempotency-Key": "k"}}
    second = sdk.runs.create("t", "g", **again)
    assert sdk.runs.create("t", "g", **again) == second
    sdk.runs.cancel("t", second["run_id"])
    assert [(r["status"], r["metadata"]) for r in sdk.runs.list("t")] == [
        ("interrupted", {}),
        ("pending", {"n": 1}),
    ]
    assert sdk.runs.list("t", status="pending") == sdk.runs.list("t", offset=1) == [first]
    assert list(sdk.runs.join_stream("t", second["run_id"]))[-1].data["error"] == "RunCancelled"
    assert sdk.runs.join("t", second["run_id"])["__error__"]["error"] == "RunCancelled"


def test_leaving_cancels_only_when_asked(serve):
    served = serve(shop([]), worker=False)
    sdk, http = served.sdk(), served.client()
    for mode in ("continue", "cancel"):
        body = {"assistant_id": "g", "input": "hi", "if_not_exists": "create", "on_disconnect": mode}
        with http.stream("POST", f"/threads/{mode}/runs/stream", json=body) as response:
            next(response.iter_lines())
    until(lambda: sdk.runs.list("cancel")[0]["cancel_reason"])
    assert sdk.runs.list("continue")[0]["status"] == "pending"


def test_failed_run_is_reported_and_carried_on(sdk, paid):
    remote, config = RemoteGraph("g", sync_client=sdk), {"configurable": {"thread_id": "t"}}
    with pytest.raises(RemoteException, match="the model broke"):
        remote.invoke(said("break"), config)
    assert "the model broke" in str(remote.get_state(config).tasks[0].error)
    paid.append("mended")
    assert texts(remote.invoke(None, config)) == ["break", "You said break"]
    assert [run["status"] for run in sdk.runs.list("t")] == ["success"]


def test_remote_graph_as_a_node_of_a_stock_graph(sdk):
    parent = (
        StateGraph(MessagesState).add_node("far", RemoteGraph("g", sync_client=sdk)).add_edge(START, "far")
    )
    config = {"configurable": {"thread_id": "t"}}
    first = parent.compile().invoke(said("one"), config)
    second = parent.compile().invoke({"messages": [*first["messages"], ("user", "two")]}, config)
    assert [m.text for m in second["messages"]] == ["one", "You said one", "two", "You said two"]


@pytest.mark.slow
def test_graphs_that_are_no_conversation(serve):
    class Sum(TypedDict):
        n: int
        seen: Annotated[list, operator.add]

    @entrypoint()
    def double(n):
        return n * 2

    graph = (
        StateGraph(Sum).add_node("add", lambda s: {"n": s["n"] + 1, "seen": [s["n"]]}).add_edge(START, "add")
    )
    sdk = serve({"sum": graph, "double": double}).sdk()
    assert sdk.runs.wait(None, "sum", input={"n": 1}) == {"n": 2, "seen": [1]}
    assert sdk.runs.wait(None, "double", input=4) == RemoteGraph("double", sync_client=sdk).invoke(4) == 8


def test_what_is_not_supported_is_refused_and_nothing_runs(sdk):
    sdk.threads.create(thread_id="t")
    for options in (
        {"command": {"goto": "tools"}},
        {"command": {"update": {"goal": "x"}}},
        {"webhook": "/hook"},
        {"interrupt_before": ["tools"]},
        {"multitask_strategy": "rollback"},
        {"stream_mode": "all"},
    ):
        assert refusal(sdk.runs.create, "t", "g", input=said("hi"), **options) == 422, options
    assert refusal(sdk.threads.update_state, "t", {"goal": "x"}, as_node="tools") == 422
    assert refusal(sdk.crons.search) == 404
    assert sdk.runs.list("t") == []


def test_step_limit_can_only_be_lowered(serve):
    served = serve(shop([]).compile().with_config(recursion_limit=9), worker=False)
    for asked, given in ((3, 3), (500, 9)):
        run = served.sdk().runs.create(None, "g", input=said("hi"), config={"recursion_limit": asked})
        assert served.call(served.app.runs.get(run["run_id"])).options["max_steps"] == given


@pytest.mark.slow
def test_under_a_prefix(serve, paid):
    served = serve(shop(paid), prefix="/team/agents")
    sdk, http = served.sdk(), served.client()
    sdk.runs.wait("a/b", "g", input=said("5"), if_not_exists="create")
    response = http.post(
        "/threads/a%2Fb/runs/wait", json={"assistant_id": "g", "command": {"resume": APPROVE}}
    )
    assert paid == [5]
    assert http.get(response.headers["location"]).json() == response.json()
    assert http.get("/openapi.json").json()["servers"] == [{"url": "/team/agents"}]
    page = http.get("/docs").text
    assert "/threads/{thread_id}/runs/stream" in page and "//" not in page and "<script" not in page
