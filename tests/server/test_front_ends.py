"""What pages in a browser, and their proxies, send."""

from typing import TypedDict

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from tests.server.shop import APPROVE, said, shop
from tests.server.test_protocol import refusal, texts
from threadkeep import AsyncApp
from threadkeep.errors import UsageError
from threadkeep.server import Principal, create_app

PAGE = "http://localhost:3000"
PREFLIGHT = {"access-control-request-method": "POST", "access-control-request-headers": "x-api-key"}


def test_empty_input_beside_a_resume_is_no_input(served, sdk, paid):
    sdk.runs.wait("t", "g", input=said("5"), if_not_exists="create")
    body = {"assistant_id": "g", "command": {"resume": APPROVE}}
    http = served.client()
    assert http.post("/threads/t/runs/wait", json=body | {"input": said("6")}).status_code == 422
    assert texts(http.post("/threads/t/runs/wait", json=body | {"input": {}}).json())[-1] == "It is all done."
    assert (paid, len(sdk.runs.list("t"))) == ([5], 1)


def test_plain_text_is_json_only_beside_a_token(serve):
    served = serve(shop([]), authenticate=lambda request: Principal("cy", "admin"))
    token, browser = served.token(), served.client(role=None)

    def post(**headers):
        headers["content-type"] = "text/plain;charset=UTF-8"
        return browser.post("/threads", content='{"metadata": {"a": 1}}', headers=headers)

    assert post(authorization=f"Bearer {token}").json()["metadata"]["a"] == 1
    assert post(**{"x-api-key": token}).status_code == 200
    assert post().status_code == post(authorization="Basic Y3k6eA==").status_code == 422
    browser.post("/session", headers={"x-api-key": token})
    assert browser.get("/session").json()["name"] == "ana"
    assert post().status_code == 422
    assert served.sdk().threads.count() == 2


def test_no_origin_is_allowed_by_default(served):
    http = served.client()
    for reply in (
        http.options("/threads", headers={"origin": PAGE} | PREFLIGHT),
        http.get("/info", headers={"origin": PAGE}),
    ):
        assert "access-control-allow-origin" not in reply.headers


def test_named_origin_gets_in_with_a_token_and_never_with_the_session(serve):
    served = serve(allow_origins=["http://LocalHost:3000/", "https://chat.test:443"])
    page, token = served.client(role=None), {"x-api-key": served.token()}
    for origin, allowed in ((PAGE, True), ("https://chat.test", True), (f"{PAGE}1", False), ("null", False)):
        replies = [
            page.options("/threads", headers={"origin": origin} | PREFLIGHT),
            page.post("/threads", json={}, headers={"origin": origin} | token),
            page.get("/info", headers={"origin": origin}),
        ]
        assert [reply.status_code for reply in replies] == [200 if allowed else 400, 200, 401]
        for reply in replies:
            assert reply.headers.get("access-control-allow-origin") == (origin if allowed else None)
            assert "access-control-allow-credentials" not in reply.headers
    assert "Content-Location" in replies[1].headers["access-control-expose-headers"]
    page.post("/session", headers=token)
    assert page.post("/threads", json={}).status_code == 200
    assert page.post("/threads", json={}, headers={"origin": PAGE}).status_code == 403
    assert "access-control-allow-credentials" not in page.get("/session", headers={"origin": PAGE}).headers


@pytest.mark.parametrize("origins", [PAGE, ["*"], ["null"], ["localhost:3000"], [f"{PAGE}/chat"], [3]])
def test_what_is_no_origin_is_refused(origins):
    with pytest.raises(UsageError, match="origin"):
        create_app(AsyncApp({}, "unused"), allow_origins=origins)


@pytest.mark.slow
def test_result_has_only_the_fields_of_the_output_schema(serve):
    class Output(TypedDict):
        answer: str

    class State(Output):
        notes: str

    graph = StateGraph(State, output_schema=Output).add_edge(START, "think")
    graph.add_sequence(
        [
            ("think", lambda _: {"notes": "n", "answer": "?"}),
            ("ask", lambda _: {"answer": interrupt("Well?")}),
        ]
    )
    sdk = serve(graph).sdk()
    assert set(sdk.runs.wait("t", "g", input={}, if_not_exists="create")) == {"answer", "__interrupt__"}
    assert sdk.runs.wait("t", "g", command={"resume": "yes"}) == {"answer": "yes"}
    assert sdk.runs.join("t", sdk.runs.list("t")[0]["run_id"]) == {"answer": "yes"}
    assert sdk.threads.get_state("t")["values"] == {"answer": "yes", "notes": "n"}


def test_filler_results_are_dropped_and_the_waiting_call_never_runs(served, paid):
    sdk = served.sdk("bo", "user")
    first, _ = sdk.runs.wait("t", "g", input=said("5"), if_not_exists="create")["messages"]
    [call] = served.sdk().threads.get("t")["values"]["messages"][-1]["tool_calls"]
    filler = {"type": "tool", "id": "f", "tool_call_id": call["id"], "content": "filler"}
    [typed] = said("never mind")["messages"]
    for messages in ([filler], [typed, filler], [filler, first]):
        assert refusal(sdk.runs.create, "t", "g", input={"messages": messages}) == 403
    assert refusal(served.sdk().threads.update_state, "t", {"messages": [filler, typed]}) == 403
    after = texts(sdk.runs.wait("t", "g", input={"messages": [filler, typed]}))
    assert after[-2:] == ["never mind", "You said never mind"]
    assert "filler" not in after
    assert (paid, served.client().get("/approvals").json()) == ([], [])


def test_threads_are_counted_as_they_are_searched(served, sdk):
    bo = served.sdk("bo", "user")
    sdk.threads.create(metadata={"topic": "shoes"})
    bo.threads.create(metadata={"topic": "shoes"})
    bo.runs.wait("t", "g", input=said("5"), if_not_exists="create")
    filters = ({}, {"metadata": {"topic": "shoes"}}, {"status": "interrupted"}, {"status": "error"})
    assert [sdk.threads.count(**only) for only in filters] == [3, 2, 1, 0]
    assert [bo.threads.count(**only) for only in filters] == [2, 1, 1, 0]
    assert refusal(served.sdk("eve", "user").threads.count, metadata={"user_id": "bo"}) == 403


@pytest.mark.slow
def test_subgraphs_start_and_end_come_under_its_name(serve):
    inner = StateGraph(MessagesState).add_node("leaf", lambda _: None).add_edge(START, "leaf").compile()
    sdk = serve(StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner")).sdk()
    parts = [
        p for p in sdk.runs.stream(None, "g", input=said("hi"), stream_mode="lifecycle") if "|" in p.event
    ]
    assert [(p.event.partition(":")[0], p.data["event"]) for p in parts] == [
        ("lifecycle|inner", "started"),
        ("lifecycle|inner", "completed"),
    ]


@pytest.mark.slow
def test_assistants_are_searched_and_counted_and_show_their_subgraphs(serve):
    def around(name, node):
        return StateGraph(MessagesState).add_node(name, node).add_edge(START, name).compile()

    nested = around("outer", around("inner", around("leaf", lambda state: None)))
    assistants = serve({"h": nested, "g": shop([])}).sdk().assistants

    def names(**options):
        return [found["name"] for found in assistants.search(**options)]

    assert names(metadata={"created_by": "system"}) == names(sort_by="name", sort_order="desc") == ["h", "g"]
    assert (names(sort_by="name"), names(metadata={"created_by": ["bo"]})) == (["g", "h"], [])
    assert (assistants.count(), assistants.count(graph_id="g")) == (2, 1)
    assert "messages" in assistants.get_subgraphs("h")["outer"]["input_schema"]["properties"]
    for namespace, recurse, found in (
        (None, False, ["outer"]),
        (None, True, ["outer", "outer|inner"]),
        ("outer", False, ["outer"]),
        ("outer", True, ["outer", "outer|inner"]),
        ("outer|inner", False, ["outer|inner"]),
        ("out", True, []),
    ):
        assert list(assistants.get_subgraphs("h", namespace, recurse)) == found
