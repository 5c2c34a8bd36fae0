"""One command decides many requests, and never one that the person was not shown."""

import os
import pty
import shlex
import subprocess
import sys

import pytest
from langgraph.types import interrupt

from tests.support import replies
from threadkeep import Approval, tool
from threadkeep.cli import deciding
from threadkeep.graphs import agent
from threadkeep.testing import calls

POLICIES = {"refund": True, "wire": Approval(quorum=2), "fire": Approval(approvers=["boss"])}


@pytest.fixture
def app(make_app):
    def act(cents: int) -> str:
        return "done"

    tools = {
        name: tool(act, name=name, description="Act.", approval=policy) for name, policy in POLICIES.items()
    }
    tools["ask"] = tool(lambda cents: interrupt("Why?"), name="ask", description="Ask.", effect="read")
    return make_app({name: agent(replies(calls(name, cents=5)), tools=[one]) for name, one in tools.items()})


def ask(app, name, **options):
    return app.approvals.pending(app.run(name, "go", **options).thread_id)[0].id


def statuses(app):
    return [request.status for request in app.approvals.list()]


@pytest.fixture
def person(monkeypatch):
    """Says yes at a terminal. What was asked is in the list."""
    asked = []
    monkeypatch.setattr(deciding, "_at_a_terminal", lambda: True)
    monkeypatch.setattr(deciding, "_drop_typed_ahead", lambda: None)
    monkeypatch.setattr(deciding.typer, "confirm", lambda question, **_: asked.append(question))
    return asked


@pytest.mark.slow
def test_each_named_request_follows_its_own_policy(cli, app):
    ids = [ask(app, name) for name in ("refund", "fire", "wire", "refund")]
    done = cli("approve", *ids, ids[0][:8], "--by", "ana", "--reason", "checked", code=1)
    assert statuses(app) == ["approved", "pending", "pending", "approved"]
    assert "Recorded 3 of 4" in done.out and "needs someone else too" in done.out and ids[1][:8] in done.err
    assert app.approvals.get(ids[3]).reason == "checked"
    assert [r["status"] for r in cli("reject", *ids[1:3], "--by", "boss", "--json").json] == ["rejected"] * 2


@pytest.mark.parametrize(
    "words",
    [
        "ID 00000000",
        "ID ID --set cents=1",
        "--all --resume",
        "ID --all",
        "ID --tool wire",
        "--tool refund",
        "--all --json",
        "--all --thread typo",
        "",
    ],
)
def test_slip_decides_nothing(cli, app, person, words):
    cli("approve", *words.replace("ID", ask(app, "refund")).split(), code=1)
    assert statuses(app) == ["pending"]


@pytest.mark.slow
def test_all_keeps_to_its_filters_and_limit(cli, app, person, monkeypatch):
    monkeypatch.setattr(deciding, "_PAGE", 2)
    for name, user in [("wire", "kim")] * 3 + [("ask", "kim"), ("refund", "bo")] + [("refund", "kim")] * 3:
        ask(app, name, user=user)
    assert len(cli("approvals", "--tool", "refund", "--user", "kim", "--json").json) == 3
    done = cli("approve", "--all", "--tool", "refund", "--user", "kim", "--limit", "2")
    assert statuses(app) == ["pending"] * 5 + ["approved"] * 2 + ["pending"]
    assert done.out.count('{"cents": 5}') == 2 and "There are more" in done.err
    cli("approve", "--all")
    assert statuses(app)[3] == "pending"
    cli("reject", "--all")
    assert person == [
        "Approve these 2?",
        "Approve these 5?",
        "Reject these 4? That cancels the runs of 1 of them.",
    ]


@pytest.mark.slow
def test_without_a_terminal_it_gives_the_command_for_what_it_showed(cli, app):
    ask(app, "refund"), ask(app, "refund")
    line = cli("approve", "--all", code=1).err.partition("just these: ")[2]
    ask(app, "refund")
    assert statuses(app) == ["pending"] * 3
    cli(*shlex.split(line)[1:])
    assert statuses(app) == ["approved", "approved", "pending"]


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "first"), [(b"y\n", "approved"), (b"\n", "pending")])
def test_at_a_real_terminal_what_came_or_changed_meanwhile_is_left(app, database, answer, first):
    ask(app, "refund")
    edited = ask(app, "wire")
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")  # typed before anything was shown
    command = [sys.executable, "-m", "threadkeep", "approve", "--all", "--by", "ana", "--database", database]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"Approve these 2?" not in shown:
            shown += os.read(ours, 4096)
        ask(app, "refund")
        app.approvals.approve(edited, by="bo", args={"cents": 9000})
        os.write(ours, answer)
        assert process.wait(20) == 1
    os.close(ours)
    assert statuses(app) == [first, "edited", "pending", "pending"]
