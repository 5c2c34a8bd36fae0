"""The record names each voter and sender, in a thread's history, in the export and on the command line."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from tests.tenants.test_filters import KEY, caller
from threadkeep import Approval, UsageError, tool
from threadkeep.history import audit


@tool(approval=Approval(approvers=["group:finance"], quorum=2))
def pay(cents: int) -> str:
    """Pay."""
    return "paid"


def graphs():
    return {"g": caller("pay", {"cents": 5}, [pay])}


def paid(app, id="t", tenant="acme"):
    app.run("g", "pay", thread_id=id, user="kim", tenant=tenant, by="op", metadata={"plan": tenant})
    for by, reason in (("ana", "=1+1"), ("bo", "fine")):
        app.approvals.approve(app.approvals.pending(id)[0].id, by=by, reason=reason, groups=["finance"])
    app.resume(id)
    app.run("g", "thanks", thread_id=id)


@pytest.mark.parametrize("key", [None, KEY], ids=["plain", "encrypted"])
def test_history_names_the_sender_and_each_voter(make_app, key):
    paid(app := make_app(graphs(), encryption_key=key))
    assert [(e.kind, e.by, e.data) for e in app.threads.timeline("t") if e.by] == [
        ("turn", "op", "pay"),
        ("vote", "ana", "=1+1"),
        ("vote", "bo", "fine"),
        ("decision", "bo", "fine"),
        ("turn", "kim", "thanks"),
    ]
    assert [turn.by for turn in app.threads.turns("t")] == ["op", "kim"]
    assert [t.trigger.by for t in app.threads.history("t") if t.trigger.by] == [
        ("op",),
        ("ana", "bo"),
        ("kim",),
    ]


def test_pages_of_the_timeline_hold_each_vote_once(make_app):
    paid(app := make_app(graphs()))
    whole = app.threads.timeline("t")
    for limit, newest_first in product((1, 2, 5), (False, True)):
        seen = []
        while page := app.threads.timeline(
            "t", after=seen[-1] if seen else None, limit=limit, newest_first=newest_first
        ):
            seen += page
        assert seen == (whole[::-1] if newest_first else whole)
    assert "vote" not in {event.kind for event in app.threads.timeline("t", run_id=whole[-1].run_id)}


def test_the_export_is_of_one_tenant_and_time(make_app, monkeypatch):
    monkeypatch.setattr(audit, "_THREADS_AT_ONCE", 1)
    app = make_app(graphs(), encryption_key=KEY)
    paid(app, "a")
    paid(app, "other", "globex")
    app.run("g", "pay", thread_id="b", tenant="acme")
    between = datetime.now(UTC)
    [request] = app.approvals.pending("b")
    app.approvals.approve(request.id, by="cy", args={"cents": 3}, groups=["finance"])
    app.threads.edit("a", {"goal": "rest"}, by="di", expected=app.threads.history("a")[-1].checkpoint_id)

    def events(**only):
        return [(e.thread_id, e.kind, e.by, e.args) for e in app.audit.events(tenant="acme", **only)]

    assert events(since=between) == [
        ("a", "edit", "di", None),
        ("b", "request", None, {"cents": 3}),
        ("b", "vote", "cy", {"cents": 3}),
        ("b", "decision", "cy", {"cents": 3}),
    ]
    before = [kind for id, kind, *_ in events(until=between) if id == "a"]
    assert before == ["turn", "call", "request", "vote", "vote", "decision", "result", "turn"]
    assert ("b", "request", None, {"cents": 5}) in events(until=between)
    assert len(events(since=timedelta(hours=1))) == len(events(until=between)) + 4
    with pytest.raises(UsageError, match="time zone"):
        next(app.audit.csv(since=datetime(2027, 1, 1)))


def test_the_command_writes_csv_whose_cells_stay_text(make_app, cli, tmp_path):
    paid(app := make_app(graphs()))
    paid(app, "other", "globex")
    cli("audit", "--tenant", "acme", "--since", "1h", str(file := tmp_path / "record.csv"))
    rows = list(csv.DictReader(io.StringIO(file.read_text("utf-8-sig"))))
    assert [(r["by"], r["data"]) for r in rows if r["kind"] == "vote"] == [("ana", "'=1+1"), ("bo", "fine")]
    assert ({row["tenant"] for row in rows}, file.stat().st_mode & 0o777) == ({"acme"}, 0o600)
    lines = cli("audit", "--metadata", "plan=globex", "--json").out.splitlines()
    assert [json.loads(line)["thread_id"] for line in lines] == ["other"] * len(rows)
    assert len(cli("audit").out.splitlines()) == 1 + 2 * len(rows)


@pytest.mark.slow
def test_commands_filter_and_decide_by_group(make_app, cli):
    app = make_app(graphs())
    for tenant in ("acme", "globex"):
        app.run("g", "pay", thread_id=tenant, user="kim", tenant=tenant, by="op", metadata={"plan": tenant})
        cli("memory", "remember", "Likes tea", "--user", "kim", "--tenant", tenant)
    for name in ("threads", "runs", "calls", "approvals", "usage"):
        for only in (["--tenant", "acme", "--user", "kim"], ["--metadata", "plan=acme"]):
            assert len(cli(name, *only, "--json").json) == 1
        assert cli(name, "--user", "kim", "--json").json == []
    assert cli("status", "--tenant", "acme", "--json").json["requests"] == 1
    for words in (["list"], ["recall", "tea", "--user", "kim"]):
        assert [m["tenant"] for m in cli("memory", *words, "--tenant", "acme", "--json").json] == ["acme"]
    assert cli("approvals", "--approver", "ana", "--json").json == []
    [request] = cli("approvals", "--approver", "ana", "--group", "finance", "--tenant", "acme", "--json").json
    cli("approve", request["id"], "--by", "ana", "--group", "finance", "--reason", "looks right")
    assert "looks right" in cli("approvals", request["id"]).out
    cli("reject", *(r.id for r in app.approvals.pending()), "--by", "bo", "--group", "finance")
    assert [r.status for r in app.approvals.list()] == ["rejected"] * 2
    assert "user (sent by op)" in cli("show", "acme").out
    assert all(" op " in cli(*words).out for words in (["runs"], ["turns", "acme"], ["timeline", "acme"]))
    assert [run.thread_id for run in app.recover(tenant="globex")] == ["globex"]
    assert [o.thread_id for o in app.threads.check(finished=True, tenant="acme")] == ["acme"]
    assert [o.thread_id for o in app.threads.prune(keep=1, metadata={"plan": "globex"})] == ["globex"]
    assert cli("erase", "--user", "kim", "--tenant", "acme", "--yes", "--json").json == ["acme"]
    assert cli("readmit", "kim", "--tenant", "acme", "--json").json == {"readmitted": True}
