import csv
import io
import re
import subprocess
import sys

import httpx
from langchain_core.messages import AIMessage

from tests.server.console.agent import ask, payer
from threadkeep.console import export
from threadkeep.graphs import agent
from threadkeep.models.prices import Price
from threadkeep.models.replies import token_usage
from threadkeep.testing import FunctionModel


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
    assert export.inert(" \t=1\n\uff1d2, a-b") == " \t'=1\n'\uff1d2, a-b"


def test_confined_caller_gets_only_their_own_threads_and_no_prompt(serve):
    served = serve(payer([]))
    ask(served, "mine", "a", user="ana")
    theirs = ask(served, "secret", "b", user="bo")
    ana = served.client("ana", "user")
    assert [thread["id"] for thread in ana.get("/console/threads").json()] == ["a"]
    assert ana.get("/console/threads?user=bo").json() == []
    exported = ana.get("/console/calls.csv").text
    assert "mine" in exported
    assert "secret" not in exported
    assert ana.get(f"/console/requests/{theirs.id}").status_code == 404
    for path in ("", "/messages", "/steps", "/step"):
        assert ana.get(f"/console/thread{path}?id=a&step=1").status_code == 200
        assert ana.get(f"/console/thread{path}?id=b&step=1").status_code == 404
    bodies = {"messages": {"text": "x", "request_id": "r"}, "cancel": {"run_id": theirs.run_id}}
    for path in ("messages", "resume", "cancel"):
        assert ana.post(f"/console/thread/{path}?id=b", json=bodies.get(path, {})).status_code == 404
    started = ana.post("/console/messages", json={"graph": "g", "text": "x", "request_id": "r"}).json()
    assert served.call(served.app.threads.get(started["thread_id"])).user == "ana"
    assert "Pay what is owed" not in ana.get("/console/thread/step?id=a&step=1").text
    assert "Pay what is owed" in served.client().get("/console/thread/step?id=a&step=1").text


def test_pages_of_threads_messages_and_steps_join_up(serve):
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
    [newest] = get("thread/steps", id="a", limit=1)
    assert [newest, *get("thread/steps", id="a", after=newest["step"])] == get("thread/steps", id="a")


def test_step_shows_its_tokens_and_its_cost(serve):
    model = FunctionModel(lambda _: AIMessage("Hello", usage_metadata=token_usage(500_000, 250_000)))
    model.price = Price(2, 8)
    served = serve(agent(model))
    served.call(served.app.run("g", "Hi", thread_id="t"))
    reply, asked = served.client().get("/console/thread/steps?id=t").json()
    assert (reply["tokens"], reply["cost"], reply["run"]["usage"]["cost"]) == (750_000, 3, 3)
    assert (asked["tokens"], asked["cost"]) == (0, None)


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
