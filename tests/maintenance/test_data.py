"""Export, import, pruning, erasure and encryption."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from tests.history.shop import Log, Order, edit, parallel, shop
from tests.support import replies
from threadkeep import App, NotFound, RunFailed, ThreadBusy, ThreadkeepError, ThreadLost, UsageError, tool
from threadkeep.database.codec import Cipher, WrongKey
from threadkeep.database.embedded import EmbeddedServer
from threadkeep.graphs import agent
from threadkeep.history.results import Conflict
from threadkeep.maintenance.erasure import TABLES
from threadkeep.testing import calls, together

KEY = "0123456789abcdef" * 2
MARKER = "Zq9plantedmarker"


@pytest.fixture
def marked(database, sql, tmp_path):
    """Whether a pg_dump of the test's tables holds the marker, as text or as hex."""

    def look():
        [(schema,)] = sql("SELECT current_schema()")
        command = [EmbeddedServer(tmp_path).bin / "pg_dump", "--data-only", "--schema", schema, database]
        dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout.lower()
        assert "threadkeep_threads" in dump
        return any(form in dump for form in (MARKER.lower(), MARKER.encode().hex()))

    return look


def talkative():
    def asks(state):
        raise ValueError(interrupt(MARKER))

    script = together(MARKER, calls("pay", cents=5, memo=MARKER), calls("pay", cents=5000, memo=MARKER))
    return {"g": shop([], script), "asks": StateGraph(Log).add_node(asks).add_edge(START, "asks")}


def plant(app, user="kim"):
    """Put the marker everywhere that users, models and tools can."""
    input = {"messages": [MARKER], "note": MARKER, "goal": MARKER, "order": Order(id=MARKER, cents=1)}
    app.run("g", input, thread_id="t", user=user)
    edit(app, "t", {"working": {MARKER: MARKER}})
    app.approvals.approve(app.approvals.pending()[0].id, by="bo", args={"memo": MARKER * 2}, reason=MARKER)
    app.resume("t")
    app.memory.remember(MARKER, user=user, thread_id="t")
    app.run("asks", {"log": [MARKER]}, thread_id="q", user=user)
    app.approvals.answer(app.approvals.pending()[0].id, MARKER, by="bo")
    with pytest.raises(RunFailed, match=MARKER):
        app.resume("q")


@pytest.mark.parametrize("by_user", [False, True])
@pytest.mark.slow
def test_nothing_is_left_after_an_erase(make_app, marked, sql, by_user):
    app = make_app(talkative())
    kept = make_app(shop([])).run("g", "hi", thread_id="other", user="lee")
    plant(app)
    assert marked()
    if by_user:
        app.memory.remember(f"{MARKER} from no thread", user="kim")
        fork = app.threads.fork("t", 1)
        assert sorted(make_app().threads.erase(user="kim")) == sorted(["q", "t", fork.id])
    else:
        assert [make_app().threads.erase(id) for id in ("t", "q")] == [["t"], ["q"]]
    assert not marked()
    tables = """SELECT table_name FROM information_schema.columns
        WHERE column_name = 'thread_id' AND table_schema = current_schema()"""
    for (table,) in sql(tables):
        assert sql(f"SELECT thread_id FROM {table} WHERE thread_id <> 'other'") == [], table
    assert app.threads.state("other") == kept.state
    with pytest.raises(NotFound):
        app.threads.erase("t")


@pytest.mark.slow
def test_a_thread_erased_in_mid_call_stays_gone(make_app, marked, sql):
    inside, go, made = threading.Event(), threading.Event(), []

    @tool
    def slow(text: str) -> str:
        made.append(text)
        inside.set()
        go.wait(20)
        return text

    app = make_app(agent(replies(calls("slow", text=MARKER), calls("slow", text="second")), tools=[slow]))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(app.run, "g", MARKER, thread_id="t")
        inside.wait(20)
        with pytest.raises(ThreadBusy, match="slow in thread 't' is under way"):
            make_app().threads.erase("t")
        make_app().threads.erase("t", force=True)
        go.set()
        with pytest.raises(ThreadLost):
            running.result()
    app.close()
    assert (made, marked(), sql("SELECT id FROM threadkeep_threads")) == ([MARKER], False, [])


@pytest.mark.slow
def test_with_a_key_no_content_is_readable(make_app, marked, database):
    app = make_app(talkative(), encryption_key=KEY)
    plant(app)
    app.threads.fork("t", 1, {"note": MARKER * 3})
    app.threads.prune("t", keep=2)
    assert not marked()
    reader = make_app(encryption_key=KEY)
    assert (reader.threads.state("t")["note"], reader.calls.list(status="succeeded")[0].output) == (
        MARKER,
        f"paid 5000 {MARKER * 2}",
    )
    assert reader.threads.turns("q")[0].input == {"log": [MARKER]}
    with PostgresSaver.from_conn_string(database) as saver:
        saver.serde = EncryptedSerializer(Cipher(KEY))
        state = shop([]).compile(saver).get_state({"configurable": {"thread_id": "t"}}).values
    assert (state["note"], state["messages"]) == (MARKER, app.threads.state("t")["messages"])


@pytest.mark.slow
def test_a_wrong_or_missing_key_writes_nothing(make_app, marked, monkeypatch, cli, sql):
    early = make_app(talkative())
    early.run("asks", {"log": []}, thread_id="q")
    [request] = early.approvals.pending()
    monkeypatch.setenv("THREADKEEP_ENCRYPTION_KEY", KEY + "\n")
    assert "not encrypted" in cli("threads", code=1).err
    assert early.approvals.pending() == [request]
    early.threads.erase("q")  # which leaves the database empty
    make_app(talkative()).run("asks", {"log": []}, thread_id="q")
    monkeypatch.delenv("THREADKEEP_ENCRYPTION_KEY")
    assert len(make_app(encryption_key=KEY).approvals.pending()) == 1
    for app, words in (
        (make_app(talkative()), "is encrypted"),
        (make_app(talkative(), encryption_key="x" * 32), "another key"),
    ):
        with pytest.raises(WrongKey, match=words):
            app.run("g", MARKER)
    # This one connected before there was a key.
    for attempt in (
        lambda: early.run("g", MARKER),
        lambda: early.memory.remember(MARKER, user="kim"),
        early.approvals.pending,
    ):
        with pytest.raises(ThreadkeepError, match="encrypted"):
            attempt()
    for weak in ("", "password"):
        with pytest.raises(WrongKey, match="at least 32"):
            make_app(encryption_key=weak)
    with pytest.raises(psycopg.errors.RaiseException, match="now encrypted"):
        sql("UPDATE threadkeep_threads SET metadata = %s", json.dumps({"title": MARKER}))
    assert not marked()


@pytest.mark.slow
def test_a_token_in_the_config_or_context_is_not_saved(make_app, marked):
    seen = []

    def child_node(state, config):
        seen.append(config["configurable"]["token"])
        return {"amount": 2}

    child = StateGraph(Log).add_node(child_node).add_edge(START, "child_node").compile()
    graph = StateGraph(Log).add_node("child", child).add_edge(START, "child").compile()
    app = make_app(graph.with_config(configurable={"token": MARKER}, metadata={"token": MARKER}))
    app.run("g", {"amount": 1}, thread_id="t", context={"token": MARKER})
    edit(app, "t", {"amount": 3})
    assert (seen, marked()) == ([MARKER], False)


@pytest.mark.slow
def test_an_export_moves_a_waiting_thread_whole_and_can_encrypt_it(make_app, new_database, marked):
    graphs, target = talkative(), make_app(talkative(), encryption_key=KEY)
    with App(graphs, new_database()) as source:
        plant(source)
        source.run("g", "again", thread_id="t")
        with psycopg.connect(source._inner.engine.db.conninfo) as conn:
            for table in ("threadkeep_threads", "threadkeep_runs"):
                conn.execute(f"UPDATE {table} SET metadata = %s", [json.dumps({"title": MARKER})])
        document = json.loads(json.dumps(source.threads.export("t"), allow_nan=False))
        assert target.threads.import_(document) == source.threads.get("t")
        for name in ("state", "snapshot", "history", "shown"):
            assert getattr(target.threads, name)("t") == getattr(source.threads, name)("t"), name
        events = [
            [(e.time, e.kind, e.id, e.data) for e in app.threads.timeline("t")] for app in (source, target)
        ]
        assert events[0] == events[1]
        assert [(m.id, m.text) for m in target.memory.list("kim")] == [
            (m.id, m.text) for m in source.memory.list("kim")
        ]
    assert (document["state"]["note"], marked()) == (MARKER, False)
    again = target.threads.export("t")
    assert [again["tables"]["threadkeep_calls"], again["state"]] == [
        document["tables"]["threadkeep_calls"],
        document["state"],
    ]
    target.approvals.approve(target.approvals.pending()[0].id, by="bo")
    target.resume("t")
    target.approvals.approve(target.approvals.pending()[0].id, by="bo")
    assert (target.resume("t").output, sorted(call.attempts for call in target.calls.list())) == (
        "done",
        [0, 1, 1, 1],
    )


def test_an_import_refuses_what_it_cannot_store_faithfully(make_app):
    app = make_app(shop([]))
    app.run("g", "hi", thread_id="t")
    document = app.threads.export("t")
    with pytest.raises(Conflict):
        app.threads.import_(document)
    app.threads.erase("t")
    for wrong, words in (
        ([], "not an exported thread"),
        (document | {"version": 2}, "version 2"),
        (document | {"state": {}}, "was changed"),
        (document | {"thread_id": "u"}, "was changed"),
    ):
        with pytest.raises(UsageError, match=words):
            app.threads.import_(wrong)
    assert app.threads.list() == []


@pytest.mark.slow
def test_pruning_keeps_the_head_the_transcript_and_the_audit_trail(make_app, sql, database):
    app = make_app(graph := shop(paid := [], calls("pay", cents=5000)))
    for turn in range(3):
        app.run("g", {"messages": ["hi"], "order": Order(id=str(turn), cents=1)}, thread_id="t")
        edit(app, "t", {"note": str(turn)})
        if turn < 2:
            app.approvals.approve(app.approvals.pending()[0].id, by="bo")
            app.resume("t")

    def lasting():
        fresh = make_app(graph)
        return (
            fresh.threads.state("t"),
            make_app().threads.state("t"),
            fresh.threads.timeline("t"),
            fresh.threads.snapshot("t"),
        )

    before, history = lasting(), app.threads.history("t")
    assert app.threads.prune(older_than=timedelta(hours=1))[0].checkpoints == 0
    for keep in (6, 2, 1):
        assert app.threads.prune(keep=keep)[0].checkpoints > 0
        assert lasting() == before
        first, *rest = app.threads.history("t")
        assert (first.trigger.kind, rest) == ("prune", history[len(history) - keep + 1 :])
    assert (
        sql("SELECT count(*) FROM checkpoints")
        == sql("SELECT count(*) FROM checkpoint_blobs WHERE channel = 'order'")
        == [(1,)]
    )
    assert app.runs.get(app.runs.list()[0].id).output is None
    with PostgresSaver.from_conn_string(database) as saver:
        stock = graph.compile(saver).get_state({"configurable": {"thread_id": "t"}})
    assert stock.values["messages"] == before[0]["messages"]
    app.approvals.approve(app.approvals.pending()[0].id, by="bo")
    assert (len(app.resume("t").state["messages"]), paid) == (12, [5000] * 3)
    assert len(make_app(graph).threads.state(app.threads.fork("t").id)["messages"]) == 12


def test_pruning_by_age_spares_a_subgraph_that_waits(make_app, sql):
    app = make_app(StateGraph(Log).add_node("child", parallel(ran := []).compile()).add_edge(START, "child"))
    for amount in (1, 2):
        app.run("g", {"amount": amount}, thread_id="t")
        app.threads.prune(older_than=timedelta())
        assert sql("SELECT count(DISTINCT checkpoint_ns) FROM checkpoints") == [(2,)]
        app.approvals.answer(app.approvals.pending()[0].id, "yes", by="bo")
        assert app.resume("t").state["log"][-2:] == [f"yes to {amount}", "quick"]
    assert ran == ["quick", "quick"]


@pytest.mark.slow
def test_the_commands(make_app, cli, tmp_path):
    make_app(graph := shop([])).run("g", "hi \x1b[2J", thread_id="t", user="kim")
    assert [len(cli("threads", "--graph", "g", "--prefix", p, "--json").json) for p in "tu"] == [1, 0]
    page = cli("history", "t", "-n", 3)
    assert ("tools (pay)" in page.out, "--after 2" in page.err) == (True, True)
    assert [each["step"] for each in cli("history", "t", "--after", 2, "--json").json] == [3]
    assert len(cli("state", "t", "--at", 1).json["messages"]) == 2
    assert "paid 500" in cli("diff", "t", 1, 2).out
    for command in ("turns", "timeline"):
        assert "hi \\u001b[2J" in cli(command, "t").out
    seen = cli("snapshot", "t").json["checkpoint_id"]
    cli("edit", "t", "--set", "note=vip", "--expected", seen, "--by", "ana", app=graph)
    assert "has moved on" in cli("edit", "t", "--set", "note=x", "--expected", seen, app=graph, code=1).err
    assert cli("fork", "t", "--at", 1, "--to", "f", app=graph).out == "f\n"
    assert "Deleted 5 checkpoints" in cli("prune", "t", "--keep", 1, app=graph).out
    assert "12h, 30d" in cli("prune", "--older-than", "6m", app=graph, code=1).err
    cli("export", "t", file := tmp_path / "t.json")
    assert (file.stat().st_mode & 0o777, "File exists" in cli("export", "t", file, code=1).err) == (
        0o600,
        True,
    )
    assert "Add --yes" in cli("erase", "t", code=1).err
    assert sorted(cli("erase", "--user", "kim", "--yes", "--json").json) == ["f", "t"]
    cli("import", file)
    assert cli("state", "t").json["note"] == "vip"


def test_every_table_that_names_a_thread_is_exported_and_erased(make_app, sql):
    make_app().threads.list()
    naming = """SELECT table_name FROM information_schema.columns
        WHERE column_name = 'thread_id' AND table_schema = current_schema()"""
    # What one server has shown, and events yet to be sent, are not exported. Their foreign keys erase them.
    apart = {"threadkeep_memories", "threadkeep_showings", "threadkeep_events"}
    assert {name for (name,) in sql(naming)} - {table.name for table in TABLES} == apart
