"""What an end customer may do, and what that may cost. test_leaks.py has what they may not see."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from langchain.agents import AgentState as StockState
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from typing_extensions import TypedDict

from tests.server.shop import APPROVE, said, shop
from tests.server.test_decisions import pause, resume
from tests.server.test_javascript import Clerk
from tests.server.test_protocol import refusal, texts
from tests.support import until
from threadkeep import USER, Approval, Task, ToolError, UsageError, delegate, tool
from threadkeep.graphs import agent, workflow
from threadkeep.nodes import AskNode, DelegateNode
from threadkeep.server import Principal
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, calls

WAITING = {"status": "Waiting for a review."}


class Case(AgentState):
    seat: str | None = None
    ok: bool | None = None
    check: Task | None = None


def calling(*tools, **args):
    model = FunctionModel(lambda m: calls(tools[0].name, **args) if m[-1].type == "human" else "Done.")
    return agent(model, tools=tools)


def run(sdk, thread="t", graph="g", input=None, **options):
    return sdk.runs.wait(thread, graph, input=input or said("hi"), if_not_exists="create", **options)


def one_node(node, state=MessagesState, **options):
    return StateGraph(state).add_node("talk", node, **options).add_edge(START, "talk")


@pytest.mark.slow
def test_customer_answers_what_is_addressed_to_them_and_nothing_else(serve):
    seat = AskNode("Window or aisle?", into="seat", answer=Literal["window", "aisle"], approvers=[USER])
    served = serve(workflow({"seat": seat, "check": AskNode("Fraud?", into="ok", answer=bool)}, state=Case))
    bo, namesake = served.sdk("bo", "user"), served.sdk("bo", "approver")
    assert pause(bo, "hi")["value"] == "Window or aisle?"
    assert (refusal(resume, bo, "roof"), refusal(resume, namesake, "aisle")) == (422, 403)
    [waiting] = resume(bo, "aisle")["__interrupt__"]
    assert waiting["value"] == WAITING
    assert refusal(resume, bo, True) == refusal(resume, bo, {waiting["id"]: True}) == 403
    http = served.client("bo", "user")
    [request] = http.get("/approvals").json()
    assert http.post(f"/approvals/{request['id']}/answer", json={"value": True}).status_code == 403
    assert http.get("/approvals?mine=true").json() == []
    assert resume(namesake, {waiting["id"]: False}).items() >= {"seat": "aisle", "ok": False}.items()


def test_customer_confirms_a_call_as_it_is_and_then_waits_for_staff(serve, paid):
    @tool(approval=Approval(approvers=[USER, "group:finance"], quorum=2))
    def refund(cents: int) -> str:
        """Refund."""
        paid.append(cents)
        return "refunded"

    served = serve(calling(refund, cents=5))
    bo = served.sdk("bo", "user", groups=["finance"])
    asked = pause(bo, "hi")["value"]
    assert asked["action_requests"][0]["args"] == {"cents": 5}
    assert asked["review_configs"][0]["allowed_decisions"] == ["approve", "reject"]
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"cents": 9_000_000}}}
    assert refusal(resume, bo, {"decisions": [edit]}) == 403
    assert resume(bo, APPROVE)["__interrupt__"][0]["value"] == WAITING
    assert (refusal(resume, bo, APPROVE), paid) == (403, [])
    assert served.client("cy", "approver").get("/approvals?mine=true").json() == []
    ana = served.client("ana", "approver", groups=["finance"])
    [request] = ana.get("/approvals?mine=true").json()
    assert [v["by"] for v in ana.post(f"/approvals/{request['id']}/approve").json()["votes"]] == ["bo", "ana"]
    until(lambda: paid == [5])


@pytest.mark.slow
def test_child_and_its_graph_are_out_of_a_customers_reach(serve):
    opened = []
    check = DelegateNode("review", input=lambda state: "Check", into="check", on_failure="continue")
    served = serve(
        {
            "g": workflow({"check": check, "open": lambda state: opened.append(1)}, state=Case),
            "review": workflow({"ask": AskNode("Passed?", into="ok", answer=bool)}, state=Case),
        }
    )
    bo, admin = served.sdk("bo", "user"), served.client()
    pause(bo, "hi")
    [request] = admin.get("/approvals").json()
    child = request["thread_id"]
    assert refusal(bo.runs.cancel, child, request["run_id"]) == refusal(bo.threads.get, child) == 404
    assert refusal(bo.threads.update_state, child, None, as_node="__end__") == 404
    assert refusal(run, bo, child, "review") == refusal(run, bo, "new", "review") == 404
    assert refusal(bo.threads.create, graph_id="review") == 404
    assert [a["name"] for a in bo.assistants.search()] == ["g"]
    assert ([thread["thread_id"] for thread in bo.threads.search()], opened) == (["t"], [])
    admin.post(f"/approvals/{request['id']}/answer", json={"value": True})
    bo.runs.join("t", bo.runs.list("t")[0]["run_id"])
    after_the_review = bo.threads.get_history("t")[1]["checkpoint"]
    assert (refusal(bo.runs.wait, "t", "g", checkpoint=after_the_review), opened) == (422, [1])
    assert refusal(run, bo, checkpoint=after_the_review) == 403
    end = bo.threads.get_state("t")["checkpoint"]
    pause(bo, "more")
    assert "__interrupt__" in run(bo, checkpoint=end)


def test_server_or_principal_names_the_graphs_that_a_customer_may_run(serve):
    graphs = {"g": calling(delegate("h")), "h": shop([]), "payroll": shop([])}
    served = serve(graphs, user_graphs=["h"], authenticate=lambda request: Principal("cy", graphs=["g"]))
    for sdk, names in ((served.sdk("bo", "user"), ["h"]), (served.sdk(role=None), ["g"])):
        assert [assistant["name"] for assistant in sdk.assistants.search()] == names
        assert refusal(run, sdk, graph="payroll") == 404


@pytest.mark.slow
def test_no_copy_or_branch_takes_a_customer_past_a_breakpoint(serve):
    acted = []
    graph = one_node(lambda state: acted.append(1)).compile(interrupt_before=["talk"])
    bo = serve(graph).sdk("bo", "user")
    pause(bo, "one")
    at, copy = bo.threads.get_state("t")["checkpoint"], bo.threads.copy("t")
    assert refusal(bo.runs.wait, "t", "g") == refusal(resume, bo, True) == 403
    pause(bo, "two")
    assert "__interrupt__" in bo.runs.wait("t", "g", checkpoint=at)
    for thread in bo.threads.search():
        if thread["thread_id"] != "t":
            copy = bo.runs.wait(thread["thread_id"], "g")
    assert ("__interrupt__" in copy, acted) == (True, [])


def test_unfinished_run_that_has_staffs_yes_cannot_be_copied(serve):
    graph = one_node(lambda state: interrupt("Pay?") and None).add_node("pay", lambda state: 1 / 0)
    served = serve(graph.add_edge("talk", "pay"))
    pause(bo := served.sdk("bo", "user"), "hi")
    served.sdk().runs.wait("t", "g", command={"resume": True}, raise_error=False)
    assert refusal(bo.threads.copy, "t") == 403


def test_customer_writes_and_reads_only_the_fields_that_the_author_declares(serve):
    class Claim(TypedDict):
        cents: int

    class Full(Claim):
        approved: bool

    class Reviewed(StockState):
        approved: bool

    def graph(**schemas):
        return StateGraph(Full, **schemas).add_node("n", lambda _: {"approved": True}).add_edge(START, "n")

    @entrypoint()
    def function(cents: int) -> int:
        return task(lambda: "private", name="score")().result() and cents

    graphs = {"bare": graph(), "g": graph(input_schema=Claim, output_schema=Claim), "function": function}
    graphs["stock"] = create_agent(Clerk(), state_schema=Reviewed)
    bo = serve(graphs).sdk("bo", "user")
    assert run(bo, input={"cents": 5}) == {"cents": 5}
    for guess in (True, "no"):
        assert refusal(run, bo, input={"approved": guess}) == 403
    assert refusal(run, bo, "u", "bare", {"cents": 5}) == 403
    assert refusal(run, bo, "u", "stock", said("hi") | {"approved": True}) == 403
    assert bo.assistants.get_schemas("bare")["input_schema"] is None
    assert list(bo.assistants.get_schemas("g")["output_schema"]["properties"]) == ["cents"]
    parts = list(bo.runs.stream(None, "function", input=5, stream_mode=["values", "updates"]))
    assert "private" not in str(parts)
    assert [part.data for part in parts if part.event == "values"][-1] == 5


def talk(state):
    get_stream_writer()({"public": True, "progress": 1})
    return {"messages": [GenericFakeChatModel(messages=iter(["You said one two"])).invoke("hi")]}


@pytest.mark.parametrize(
    ("graph", "pieces"),
    [
        (lambda: agent(Clerk()), ["You said", " one two"]),
        (lambda: create_agent(Clerk()), ["You said", " one two"]),
        (lambda: one_node(talk, metadata={"public": True}), ["You", " ", "said", " ", "one", " ", "two"]),
        (lambda: one_node(talk), ["You said one two"]),
        (lambda: one_node(agent(Clerk()).compile(), AgentState), ["You said one two"]),
    ],
)
@pytest.mark.slow
def test_reply_streams_if_its_node_is_known_to_speak_and_else_comes_whole(serve, graph, pieces):
    bo = serve(graph()).sdk("bo", "user")
    parts = list(bo.runs.stream(None, "g", input=said("one two"), stream_mode=["messages-tuple", "updates"]))
    assert [text for p in parts if p.event == "messages" and (text := p.data[0]["content"])] == pieces
    assert [texts(p.data["g"])[-1] for p in parts if p.event == "updates"] == ["You said one two"]


def test_custom_part_is_shown_if_it_says_so(serve):
    parts = serve(one_node(talk)).sdk("bo", "user").runs.stream(None, "g", input="hi", stream_mode="custom")
    assert [part.data for part in parts if part.event == "custom"] == [{"public": True, "progress": 1}]


def test_error_is_a_tool_errors_text_or_an_id(serve):
    def fail(state):
        raise kinds.pop()("No such order.")

    kinds = [OSError, ToolError]
    bo = serve(one_node(fail)).sdk("bo", "user")
    assert "No such order." in run(bo, raise_error=False)["__error__"]["message"]
    message = bo.runs.wait("t", "g", raise_error=False)["__error__"]["message"]
    assert message == f"Something went wrong. The id of this run is {bo.runs.list('t')[0]['run_id']}."


def test_id_that_a_customer_chose_takes_no_run_that_does_not_name_them(served, sdk):
    eve, app = served.sdk("eve", "user"), served.app
    run(eve, "ticket-1")
    for start in (app.run, app.submit):
        with pytest.raises(UsageError, match="chose the id"):
            served.call(start("g", "Carol's complaint", thread_id="ticket-1"))
    assert refusal(run, sdk, "ticket-1") == 409
    assert refusal(sdk.threads.create, thread_id="ticket-1", if_exists="do_nothing") == 409
    served.call(app.run("g", "again", thread_id="ticket-1", user="eve"))
    assert texts(eve.threads.get("ticket-1")["values"]) == ["hi", "You said hi", "again", "You said again"]


def test_tenants_and_customers_may_all_choose_one_id(served):
    callers = [("bo", "user", "acme"), ("bo", "user", None), ("cy", "user", "acme"), ("ana", "admin", "zeta")]
    clients = [served.sdk(name, role, tenant=tenant) for name, role, tenant in callers]
    for number, sdk in enumerate(clients):
        assert sdk.threads.create(thread_id="t")["thread_id"] == "t"
        run(sdk, input=said(f"mine{number}"))
    for number, sdk in enumerate(clients):
        assert refusal(sdk.threads.create, thread_id="t") == 409
        [thread] = sdk.threads.search(ids=["t"])
        assert (thread["thread_id"], texts(thread["values"])[0]) == ("t", f"mine{number}")
    stored = [thread.id for thread in served.call(served.app.threads.list(user="cy", tenant="acme"))]
    assert refusal(clients[2].threads.get, *stored) == 404


def test_customer_neither_reads_nor_replaces_the_metadata_of_staff(served, sdk):
    bo = served.sdk("bo", "user")
    sdk.threads.create(thread_id="t", metadata={"user_id": "bo", "plan": "free"})
    bo.threads.update("t", metadata={"plan": "gold", "title": "One"})
    bo.threads.update("t", metadata={"title": "Two"})
    assert sdk.threads.get("t")["metadata"].items() >= {"plan": "free", "title": "Two"}.items()
    sdk.threads.update("t", metadata={"title": "A fraud"})
    assert bo.threads.get("t")["metadata"] == {
        "plan": "gold",
        "title": "Two",
        "user_id": "bo",
        "graph_id": "g",
    }
    assert [bo.threads.count(metadata={"plan": plan}) for plan in ("free", "gold")] == [0, 1]


def test_operators_message_is_recorded_as_theirs_and_only_the_reply_is_shown(served):
    run(bo := served.sdk("bo", "user", tenant="acme"))
    served.sdk("ana", tenant="acme").runs.wait("t", "g", input=said("sorry"))
    assert [run.sent_by for run in served.call(served.app.runs.list("t"))] == [None, "ana"]
    assert texts(bo.threads.get("t")["values"]) == ["hi", "You said hi", "You said sorry"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("budget", "asked", "steps"), [(None, None, 100), (None, 500, 100), (6, 50, 6), (6, 4, 4)]
)
def test_customers_run_has_a_limit_of_steps_that_they_cannot_raise(serve, budget, asked, steps):
    loop = one_node(lambda state: None).add_edge("talk", "talk")
    served = serve(loop, app_options={"max_steps": budget})
    assert "__error__" in run(served.sdk("bo", "user"), config={"recursion_limit": asked}, raise_error=False)
    served.sdk("bo", "user").runs.wait("t", "g", raise_error=False)
    assert [run.steps for run in served.call(served.app.runs.list("t"))] == [steps]


@pytest.mark.slow
def test_cap_on_open_runs_holds_across_servers_and_spares_others(serve):
    servers = [serve(shop([]), worker=False, max_open_runs=3) for _ in range(2)]
    clients = [served.client("bo", "user") for served in servers]

    def start(client, key):
        body = {"assistant_id": "g", "input": "hi", "after_seconds": key % 2 * 60}
        return client.post("/runs", json=body, headers={"Idempotency-Key": str(key)})

    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(start, clients * 8, range(16)))
    assert sorted(reply.status_code for reply in replies) == [200] * 3 + [429] * 13
    key, first = next((key, reply.json()) for key, reply in enumerate(replies) if reply.is_success)
    assert start(clients[0], key).json()["run_id"] == first["run_id"]
    assert start(servers[0].client("bo", "user", tenant="acme"), 0).is_success
    clients[0].post(f"/threads/{first['thread_id']}/runs/{first['run_id']}/cancel")
    assert [start(clients[1], key).status_code for key in (20, 21)] == [200, 429]


@pytest.mark.slow
def test_cap_counts_branches_copies_and_retries_but_not_the_run_that_a_message_replaces(serve):
    served = serve(shop([]), max_open_runs=1)
    bo, http = served.sdk("bo", "user"), served.client("bo", "user")
    run(bo, "done")
    run(bo, "failed", input=said("break"), raise_error=False)
    pause(bo, "5")
    pause(bo, "6")
    copy, start = http.post("/threads/t/copy").json()["thread_id"], bo.threads.get_history("done")[1]
    assert refusal(bo.runs.create, "done", "g", checkpoint=start["checkpoint"]) == 429
    assert refusal(bo.runs.create, copy, "g") == refusal(bo.runs.create, "failed", "g") == 429


@pytest.mark.slow
def test_retried_runs_keep_to_the_workers_limit(serve):
    mended, now, most = threading.Event(), [], []

    async def reply(messages):
        assert mended.is_set()
        now.append(1)
        most.append(len(now))
        await asyncio.sleep(0.1)
        now.pop()
        return "ok"

    bo = serve(agent(FunctionModel(reply)), worker={"concurrency": 1, "grace": 0.1}).sdk("bo", "user")
    for thread in "abc":
        run(bo, thread, raise_error=False)
    mended.set()
    with ThreadPoolExecutor(3) as pool:
        assert [texts(v)[-1] for v in pool.map(lambda thread: bo.runs.wait(thread, "g"), "abc")] == ["ok"] * 3
    assert most == [1, 1, 1]
