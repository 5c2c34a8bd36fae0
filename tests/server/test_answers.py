"""Answers that name no interrupt, as front ends send them, and leaving a thread that waits."""

from typing import TypedDict

import pytest
from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command, interrupt
from langgraph_sdk.client import SyncLangGraphClient

from tests.server.shop import APPROVE, said, shop
from tests.server.test_decisions import edit, pause, resume
from tests.server.test_protocol import refusal, texts
from threadkeep.server.protocol import showings


@pytest.fixture
def a_while(sql, monkeypatch):
    """`a_while()` lets the time pass in which a person reads. Otherwise none does, however slow the test is."""
    monkeypatch.setattr(showings, "READING_SECONDS", 600)
    return lambda: sql("UPDATE threadkeep_showings SET since = since - interval '1 hour'")


def asks_thrice():
    class State(TypedDict):
        answers: list

    ask = lambda _: {"answers": [interrupt(n) for n in range(3)]}  # noqa: E731
    return StateGraph(State).add_node("ask", ask).add_edge(START, "ask")


def test_checkpoint_says_which_of_a_nodes_questions_its_sender_saw(serve, a_while):
    sdk = serve(asks_thrice()).sdk()
    sdk.runs.wait("t", "g", input={}, if_not_exists="create")
    earlier = []
    for answer in "abc":
        seen = sdk.threads.get_history("t")[0]["checkpoint"]
        a_while()
        for stale in earlier:
            assert stale["checkpoint_id"] == seen["checkpoint_id"]
            assert refusal(sdk.runs.wait, "t", "g", command={"resume": "late"}, checkpoint=stale) == 409
        values = sdk.runs.wait("t", "g", command={"resume": answer}, checkpoint=seen)
        earlier.append(seen)
    assert values == {"answers": ["a", "b", "c"]}


@pytest.mark.slow
def test_double_click_never_answers_the_question_that_the_first_click_brought(serve, a_while):
    sdk = serve(asks_thrice()).sdk()
    sdk.runs.wait("t", "g", input={}, if_not_exists="create")
    resume(sdk, "a")
    assert refusal(resume, sdk, "a") == 409
    a_while()
    list(sdk.runs.stream("t", "g", command={"resume": "b"}))
    assert refusal(resume, sdk, "b") == 409
    a_while()
    assert resume(sdk, "c") == {"answers": ["a", "b", "c"]}


@pytest.mark.parametrize(
    "look",
    [
        lambda sdk: sdk.threads.get("t"),
        lambda sdk: sdk.threads.search(status="interrupted"),
        lambda sdk: sdk.threads.get_state("t"),
        lambda sdk: sdk.threads.get_history("t"),
    ],
)
def test_only_who_was_shown_the_request_may_answer_it_on_any_server(serve, served, sdk, paid, a_while, look):
    bo, elsewhere = served.sdk("bo", "approver"), serve(shop(paid), worker=False).sdk("bo", "approver")
    pause(sdk, "1")
    look(bo)
    pause(sdk, "900")
    bo.threads.search(select=["thread_id", "status"])
    list(bo.runs.join_stream("t", sdk.runs.list("t")[0]["run_id"], stream_mode="messages"))
    a_while()
    assert (refusal(resume, elsewhere, APPROVE), paid) == (409, [])
    look(bo)
    a_while()
    resume(elsewhere, APPROVE)
    assert paid == [900]


def test_people_who_share_a_token_behind_a_proxy_are_told_apart(served, paid, a_while):
    here, there = (served.client("staff") for _ in range(2))
    here.headers["x-forwarded-for"], there.headers["x-forwarded-for"] = "desk-1", "desk-2"
    here, there = map(SyncLangGraphClient, (here, there))
    pause(there, "1")
    pause(here, "900")
    a_while()
    assert (refusal(resume, there, APPROVE), paid) == (409, [])
    resume(here, APPROVE)
    assert paid == [900]


def test_remote_graph_resumes_with_a_command_object(sdk, paid):
    pause(sdk, "5")
    RemoteGraph("g", sync_client=sdk).invoke(Command(resume=APPROVE), {"configurable": {"thread_id": "t"}})
    assert paid == [5]


def test_what_a_caller_was_shown_goes_with_its_thread(sdk, sql):
    pause(sdk, "5")
    assert sql("SELECT thread_id FROM threadkeep_showings") == [("t",)]
    sdk.threads.delete("t")
    assert sql("SELECT thread_id FROM threadkeep_showings") == []


def test_edited_text_is_read_as_the_type_that_it_replaces(sdk, paid):
    pause(sdk, "1")
    assert refusal(resume, sdk, {"decisions": [edit(cents="lots")]}) == 422
    resume(sdk, {"decisions": [edit(cents="20", note="7")]})
    assert paid == [20]


@pytest.mark.slow
def test_agent_inbox_decides_the_one_call_that_it_shows(sdk, paid, a_while):
    def shown():
        [[waiting]] = sdk.threads.search(status="interrupted")[0]["interrupts"].values()
        a_while()
        first = waiting["value"]["action_requests"][0]
        return {"action": first["name"], "args": first["arguments"]}

    pause(sdk, "1 2 3")
    accepted = shown()
    resume(sdk, [{"type": "accept", "args": accepted}])
    shown()
    assert refusal(resume, sdk, [{"type": "accept", "args": accepted}]) == 409  # from another tab
    assert refusal(resume, sdk, [{"type": "maybe"}]) == 422
    resume(sdk, [{"type": "edit", "args": {"action": "refund", "args": {"cents": "70"}}}])
    shown()
    assert "Rejected by ana: too much" in " ".join(
        texts(resume(sdk, [{"type": "response", "args": "too much"}]))
    )
    assert sorted(paid) == [accepted["args"]["cents"], 70]


@pytest.mark.slow
def test_agent_inbox_answers_a_question_with_actions_only_if_it_shows_them_all(serve):
    @entrypoint()
    def review(names):
        return interrupt({"action_requests": [{"name": name, "args": {}} for name in names]})

    sdk, accept = serve(review).sdk(), [{"type": "accept", "args": {"action": "a", "args": {}}}]
    for names in ("a", "ab"):
        sdk.runs.wait(names, "g", input=names, if_not_exists="create")
    assert (resume(sdk, accept, "a"), refusal(resume, sdk, accept, "ab")) == (APPROVE, 422)


@pytest.mark.parametrize("role", ["user", "approver"])
@pytest.mark.parametrize(
    "resolve",
    [
        lambda sdk: sdk.runs.wait("t", "g", input={}, command={"goto": "__end__"}),
        lambda sdk: sdk.runs.wait("t", "g", command={"goto": ["__end__"]}),
        lambda sdk: sdk.threads.update_state("t", None, as_node="__end__"),
    ],
)
def test_mark_as_resolved_runs_nothing_and_leaves_the_thread_idle(served, sdk, paid, resolve, role):
    pause(served.sdk("bo", "user"), "5")
    for _ in range(2):
        resolve(served.sdk("bo", role))
        assert (sdk.threads.get("t")["status"], sdk.threads.get_state("t")["next"]) == ("idle", [])
    assert texts(sdk.runs.wait("t", "g", input=said("hi")))[-1] == "You said hi"
    assert (paid, served.client().get("/approvals").json()) == ([], [])


def test_mark_as_resolved_from_a_stale_page_leaves_the_new_request(sdk):
    pause(sdk, "1")
    stale = sdk.threads.get_state("t")["checkpoint"]
    pause(sdk, "2")
    assert refusal(sdk.runs.wait, "t", "g", command={"goto": "__end__"}, checkpoint=stale) == 409
    seen = sdk.threads.get_state("t")["checkpoint"]
    parts = sdk.runs.stream("t", "g", command={"goto": "__end__"}, checkpoint=seen)
    assert [part.event for part in parts] == ["values", "end"]
