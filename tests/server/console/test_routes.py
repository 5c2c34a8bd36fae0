import csv
import io
import re
import subprocess
import sys
from contextlib import suppress
from typing import TypedDict

import httpx
import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from tests.server.console.agent import ask, clerk, order, payer
from threadkeep import Approval, RunFailed, tool
from threadkeep.console import export, search
from threadkeep.graphs import agent
from threadkeep.models.prices import Price
from threadkeep.models.replies import token_usage
from threadkeep.server import Principal
from threadkeep.testing import FunctionModel


@pytest.mark.slow
def test_export_has_every_call_and_no_formula_whatever_the_separator(serve, monkeypatch):
    monkeypatch.setattr(export, "BATCH", 2)
    served = serve(payer([]))
    names = ["=1+1", "+1", "-1+1", "@SUM(1)", "Zoë"]
    for name in names:
        ask(served, "a;=2+2", name)
    text = served.client().get("/console/calls.csv").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["thread_id"] for row in rows] == ["Zoë", "'@SUM(1)", "'-1+1", "'+1", "'=1+1"]
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


@pytest.mark.slow
def test_staff_find_nothing_outside_their_tenant_and_a_confined_one_sees_no_prompt(serve):
    served = serve(payer([]), authenticate=lambda _: Principal("kim", "admin", confined=True, tenant="acme"))
    ask(served, "mine", "a", user="kim", tenant="acme")
    theirs = ask(served, "secret", "b", user="kim", tenant="other")
    served.call(served.app.memory.remember("secret", user="kim", tenant="other"))
    confined = served.client(role=None)
    for client in (served.client(tenant="acme"), confined):
        for path in (
            "threads",
            "inbox",
            f"inbox?watch={theirs.id}",
            "calls",
            "calls.csv",
            "memories",
            "overview",
        ):
            found = client.get(f"/console/{path}")
            assert found.status_code == 200
            assert not re.search("secret|other", found.text)
        assert client.get("/console/waiting").json() == {"count": 1, "tools": ["pay"], "tenants": ["acme"]}
        assert client.get("/console/inbox?tenant=other").json()["total"] == 0
        assert client.post("/console/restore").status_code == 403
    assert "Pay what is owed" not in confined.get("/console/thread/step?id=a&step=1").text
    assert "Pay what is owed" in served.client().get("/console/thread/step?id=a&step=1").text


@pytest.mark.slow
def test_inbox_filters_sorts_counts_and_pages(serve, sql, monkeypatch):
    @tool(approval=Approval(quorum=2))
    def pay(to: str) -> str:
        return "Paid"

    @tool(approval=Approval(approvers=["cfo"], expires=60))
    def wire(to: str) -> str:
        return "Wired"

    served = serve({"g": clerk(pay), "h": clerk(wire)}, app_options={"encryption_key": "k" * 32})
    voted = ask(served, order("pay", to="Émile"), "t1", user="Zoë (50%)", tenant="acme")
    ask(served, order("pay", to="Bo"), "t2", user="zoe")
    ask(served, order("wire", to="Bo"), "t3", "h")
    served.call(
        served.app.approvals.reject(ask(served, order("pay", to="Cy"), "t4").id, by="Sam", reason="Fraud")
    )
    served.call(served.app.approvals.approve(voted.id, by="ana"))
    sql("UPDATE threadkeep_requests SET created_at = now() - interval '2 days' WHERE thread_id = 't2'")
    client = served.client()

    def found(**query):
        """Read a row at a time, so that every case crosses pages."""
        names, after = "", {}
        while (page := client.get("/console/inbox", params=query | after | {"limit": 1}).json())["rows"]:
            [row] = page["rows"]
            names += row["request"]["thread_id"][1]
            after = {"after_key": row["key"], "after_seq": row["request"]["seq"]}
        assert page["total"] == len(names)
        return names

    assert [found(sort=sort) for sort in ("oldest", "newest", "expiring")] == ["123", "321", "312"]
    assert [found(q=q) for q in ("ZOË", "(50%", "éMIL", "zo BO", "z.e", "[")] == ["1", "1", "1", "2", "", "1"]
    assert [found(mine=True), found(tool="wire"), found(graph="g"), found(tenant="acme")] == [
        "2",
        "3",
        "12",
        "1",
    ]
    assert [found(older=24), found(newer=1), found(kind="doubt")] == ["2", "13", ""]
    assert [found(decided=True, sort="decided", q=q) for q in ("sam", "fraud", "émile")] == ["4", "4", ""]
    monkeypatch.setattr(search, "MOST_READ", 1)
    assert client.get("/console/inbox?q=zoe").json()["partly"] == 1


@pytest.mark.slow
def test_timeline_has_every_call_once_whatever_became_of_its_step_and_however_it_is_paged(serve):
    @tool
    def pay(to: str) -> str:
        return "Paid"

    def work(state):
        pay(state["to"])
        if state["to"] == "failed":
            raise ValueError("After the payment")
        if state["to"] != "finished":
            interrupt("Go on?")

    served = serve(StateGraph(TypedDict("State", {"to": str})).add_node(work).add_edge(START, "work"))
    app, names = served.app, ["finished", "failed", "cancelled", "finished", "waiting"]
    for to in names:
        with suppress(RunFailed):
            served.call(app.run("g", {"to": to}, thread_id="t"))
        if to == "cancelled":
            served.call(app.cancel("t"))
            head = served.call(app.threads.snapshot("t"))["checkpoint_id"]
            served.call(app.threads.edit("t", {"to": "edited"}, by="bo", expected=head))
    client = served.client()
    whole = client.get("/console/thread/steps?id=t").json()
    assert [call["args"]["to"] for row in whole for call in row["calls"]] == names[::-1]
    [failed] = [row for row in whole if "failure" in row]
    assert (failed["failure"]["nodes"], failed["run"]["status"], len(failed["calls"])) == (
        ["work"],
        "failed",
        1,
    )
    steps = [row["step"] for row in whole if row["step"] is not None]
    assert steps == sorted(steps, reverse=True)
    for limit in (1, 2, 3):
        pages = [{}, *({"after": step} for step in steps[limit - 1 : -1 : limit])]
        got = [
            client.get("/console/thread/steps", params={"id": "t", "limit": limit} | page) for page in pages
        ]
        assert [row for page in got for row in page.json()] == whole


@pytest.mark.slow
def test_run_that_a_branch_has_left_keeps_its_call_and_its_requests_messages_until_a_prune(serve):
    served = serve(payer([]))
    served.call(served.app.approvals.reject(ask(served, "Al").id, by="ana"))
    start = served.call(served.app.resume("t")).checkpoint_id
    request = ask(served, "Bo")
    served.call(served.app.approvals.approve(request.id, by="ana"))
    served.call(served.app.resume("t"))
    with served.sdk() as sdk:
        sdk.runs.wait("t", "g", input={"messages": [("user", "Cy")]}, checkpoint_id=start)
    client = served.client()
    rows = client.get("/console/thread/steps?id=t").json()
    assert [row["input"] for row in rows if row.get("left")] == ["Bo"]
    made = [(call["args"]["to"], call["status"]) for row in rows for call in row["calls"]]
    assert made == [("Cy", "pending"), ("Bo", "succeeded"), ("Al", "rejected")]
    led = client.get(f"/console/requests/{request.id}/messages").json()["messages"]
    assert [message["content"] for message in led[-2:]] == ["Bo", "It is owed."]

    served.call(served.app.threads.prune("t", keep=1))
    rows = client.get("/console/thread/steps?id=t").json()
    assert [call["args"]["to"] for row in rows for call in row["calls"]] == ["Cy"]
    assert client.get(f"/console/requests/{request.id}/messages").json()["pruned"]


def test_step_shows_a_change_far_back_in_the_messages(serve):
    def redact(state):
        return {"messages": [HumanMessage("redacted", id="1"), RemoveMessage("3")]}

    served = serve(StateGraph(MessagesState).add_node(redact).add_edge(START, "redact"))
    messages = [HumanMessage(f"m{n}", id=str(n)) for n in range(30)]
    served.call(served.app.run("g", {"messages": messages}, thread_id="t"))
    step = served.client().get("/console/thread/step?id=t&step=1&limit=1").json()
    before, after = (
        [(each["message"]["content"], each["changed"]) for each in step[side]["messages"]]
        for side in ("before", "after")
    )
    assert before == [("m1", True), ("m3", True), ("m29", False)]
    assert after == [("redacted", True), ("m29", False)]


@pytest.mark.slow
def test_memory_search_counts_and_pages_every_match_and_applies_to_revoked_ones(serve):
    served = serve(payer([]))
    memory, client = served.app.memory, served.client()
    served.call(
        memory.remember_many([f"{'Likes Tea' if n < 70 else 'Hates'} {n}" for n in range(80)], user="bo")
    )
    first = client.get("/console/memories?q=TEA").json()
    rest = client.get(f"/console/memories?q=TEA&after={first['after']}").json()
    assert (first["matches"], rest["after"]) == (70, None)
    assert len({row["id"] for row in first["rows"] + rest["rows"]}) == 70
    for row, by in zip(first["rows"], ("ana", "sam"), strict=False):
        served.call(memory.forget(row["id"], by=by))
    revoked = client.get("/console/memories?q=Sam&forgotten=true").json()["rows"]
    assert [row["forgotten_by"] for row in revoked] == ["sam"]


@pytest.mark.slow
def test_pages_of_threads_and_messages_join_up(serve):
    served = serve(payer([]))
    for name in "abc":
        ask(served, name, name)
    client = served.client()

    def get(path, **params):
        return client.get(f"/console/{path}", params=params).json()

    last = get("threads", limit=2)[-1]
    assert [t["id"] for t in get("threads", after_id=last["id"], after_time=last["updated_at"])] == ["a"]
    end = get("thread/messages", id="a", limit=1)
    ahead = get("thread/messages", id="a", before=end["start"])
    assert [m["content"] for m in ahead["messages"] + end["messages"]] == ["a", "It is owed."]


def test_step_shows_its_tokens_and_its_cost(serve):
    model = FunctionModel(lambda _: AIMessage("Hello", usage_metadata=token_usage(500_000, 250_000)))
    model.price = Price(2, 8)
    served = serve(agent(model))
    served.call(served.app.run("g", "Hi", thread_id="t"))
    reply, asked = served.client().get("/console/thread/steps?id=t").json()
    assert (reply["tokens"], reply["cost"], reply["run"]["usage"]["cost"]) == (750_000, 3, 3)
    assert (asked["tokens"], asked["cost"]) == (0, None)


@pytest.mark.slow
def test_demo_serves_its_samples_behind_a_link(database, tmp_path):
    command = [sys.executable, "-m", "threadkeep", "demo", "--serve", "--database", database]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url, secret = re.search(
                r"(http\S+)/sign-in#(\S+)", next(demo.stdout) + next(demo.stdout)
            ).groups()
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                client.post("/session", headers={"x-api-key": secret})
                assert [r["kind"] for r in client.get("/approvals").json()] == [
                    "approval",
                    "approval",
                    "doubt",
                ]
                assert "require-trusted-types-for" in client.get("/").headers["content-security-policy"]
        finally:
            demo.terminate()
    assert demo.returncode == 0
