"""What a read costs Postgres follows what it returns, and a process's bookmark never changes the answer."""

import random
import re
from functools import partial
from typing import Annotated, TypedDict

import jsonpatch
import psycopg
import pytest
from fastapi.testclient import TestClient
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Overwrite

from tests.support import replies
from threadkeep.graphs import agent
from threadkeep.history import trail
from threadkeep.server import Principal, create_app
from threadkeep.state import merge_messages
from threadkeep.state.messages import MessagesChannel

WRITES = re.compile(r"\b(BEGIN|COMMIT|INSERT|UPDATE|DELETE)\b")


@pytest.fixture
def rows_read(database, monkeypatch):
    """`rows_read(work)` is how many rows of tables Postgres looks at, for the queries that `work` sends."""
    sent, execute = [], psycopg.AsyncCursor.execute

    def record(cursor, query, params=None, **options):
        sent.append((query, params))
        return execute(cursor, query, params, **options)

    def count(node):
        own = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
        return own * ("Relation Name" in node) + sum(map(count, node.get("Plans", ())))

    def measure(work):
        sent.clear()
        with monkeypatch.context() as patch:
            patch.setattr(psycopg.AsyncCursor, "execute", record)
            work()
        queries = [(query, params) for query, params in sent if not WRITES.search(query)]
        assert queries
        plans = [conn.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {q}", p).fetchone() for q, p in queries]
        return sum(count(plan[0][0]["Plan"]) for plan in plans)

    with psycopg.connect(database, autocommit=True, prepare_threshold=None) as conn:
        conn.execute("SET enable_seqscan = off")  # which would rightly win on tables this small
        yield measure


def notes(snapshot_every):
    """The input says what the node does to the transcript."""

    class State(TypedDict):
        messages: Annotated[list, MessagesChannel(merge_messages, snapshot_frequency=snapshot_every)]
        do: str

    def write(state):
        old, new = state["messages"], AIMessage(f"note {len(state['messages'])}")
        match state["do"]:
            case "replace":
                return {"messages": [AIMessage("changed", id=old[-1].id)]}
            case "swap":
                return {"messages": [RemoveMessage(old[0].id), new]}
            case "overwrite":
                return {"messages": Overwrite([*old[::-1], new])}
        return {"messages": [new]} if state["do"] == "add" else {}

    return StateGraph(State).add_node(write).add_edge(START, "write")


def talk(app, thread_id, turns):
    for turn in range(turns):
        app.run("g", f"Question {turn}", thread_id=thread_id)


@pytest.mark.slow
def test_next_page_reads_no_more_of_a_long_thread_than_of_a_short_one(make_app, rows_read, sql):
    app = make_app(agent(replies("An answer.")))
    api = create_app(app, worker=False, authenticate=lambda _: Principal("ana", "admin"))
    for thread_id, turns in (("short", 12), ("long", 60)):
        talk(app, thread_id, turns)
    sql("ANALYZE checkpoints, checkpoint_blobs, checkpoint_writes, threadkeep_runs")

    def costs(id):
        def console(path, **params):
            http.get(f"/console/thread/{path}", params={"id": id, "limit": 4, **params}).raise_for_status()

        last = app.threads.history(id, limit=4, newest_first=True)[-1].step
        console("steps")
        app.threads.shown(id)
        console("messages")
        talk(app, id, 1)
        pages = (
            lambda: app.threads.history(id, after=last, limit=4, newest_first=True),
            lambda: app.threads.diff(id, last),
            lambda: app.threads.shown(id),
            lambda: console("messages"),
            lambda: console("step", step=last),
        )
        return [rows_read(page) for page in pages]

    with TestClient(api) as http:
        for short, long in zip(costs("short"), costs("long"), strict=True):
            assert long < 1.2 * short


def test_first_look_at_the_end_of_a_thread_does_not_read_its_past(make_app, rows_read, monkeypatch):
    monkeypatch.setattr(trail, "_FEW", 20)
    app = make_app(agent(replies("An answer.")))
    for thread_id, turns in (("short", 8), ("long", 24)):
        talk(app, thread_id, turns)

    def costs(id):
        step = app.threads.history(id, limit=4, newest_first=True)[-1].step
        for read in (app.threads.history, app.threads.turns, lambda id, **_: app.threads.diff(id, step)):
            app._inner.trails.bookmarks.clear()
            yield rows_read(partial(read, id, limit=3, newest_first=True))

    for short, long in zip(costs("short"), costs("long"), strict=True):
        assert long < 1.2 * short


@pytest.mark.slow
@pytest.mark.parametrize("snapshot_every", [7, 5000])
def test_pages_read_without_their_past_are_those_of_the_whole_thread(make_app, snapshot_every, monkeypatch):
    monkeypatch.setattr(trail, "_FEW", 12)
    app = make_app(notes(snapshot_every))
    for do in "add add nothing add replace add swap add overwrite add add".split():  # noqa: SIM905
        app.run("g", {"do": do}, thread_id="t")
    whole, turns = app.threads.history("t"), app.threads.turns("t")
    for place in range(2, len(whole)):
        app._inner.trails.bookmarks.clear()
        before, end = whole[place - 2].step, whole[place].step
        assert app.threads.history("t", after=end + 1, limit=2, newest_first=True) == [
            whole[place],
            whole[place - 1],
        ]
        assert app.threads.history("t", after=before, limit=2) == whole[place - 1 : place + 1]
        old, new = (app.threads.state("t", step, json=True) for step in (before, end))
        assert jsonpatch.apply_patch(old, app.threads.diff("t", before, end)) == new
        assert jsonpatch.apply_patch(new, app.threads.diff("t", end, before)) == old
    assert [app.threads.turns("t", after=turn.seq, limit=1)[0] for turn in turns[:-1]] == turns[1:]


@pytest.mark.slow
def test_first_read_is_linear_in_a_thread_that_postgres_takes_for_short(make_app, rows_read, sql):
    app = make_app(notes(snapshot_every=2))
    app.threads.list()
    many = "SELECT n::text, '' FROM generate_series(1, 3000) n"
    sql(f"INSERT INTO checkpoints (thread_id, checkpoint_id, checkpoint) SELECT *, '{{}}' FROM ({many}) m")
    sql(f"INSERT INTO checkpoint_blobs (thread_id, version, channel, type) SELECT *, '', '' FROM ({many}) m")
    sql("ANALYZE checkpoints, checkpoint_blobs")
    for _ in range(41):
        app.run("g", {"do": "add"}, thread_id="t")
    [[stored]] = sql("SELECT count(*) FROM checkpoints WHERE thread_id = 't'")
    assert rows_read(lambda: app.threads.state("t")) < 5 * stored


def test_undoing_a_run_reads_no_transcript(make_app, rows_read):
    app = make_app(agent(replies("An answer.")))
    talk(app, "t", 30)
    assert rows_read(lambda: app.compensate(app.threads.get("t").run_id)) < 60


def test_page_of_memories_reads_one_page(make_app, rows_read, sql):
    app = make_app()
    app.memory.forget(app.memory.remember("Oldest", user="kim").id)
    app.memory.remember_many([f"Fact {n}" for n in range(300)], user="bo")
    for user in range(20):
        app.memory.remember_many([f"Fact {n}" for n in range(5)], user=f"u{user}")
    sql("ANALYZE threadkeep_memories, threadkeep_memory_owners")
    for only in ({"user": "bo"}, {"forgotten": True}):
        assert rows_read(partial(app.memory.list, **only, limit=3, newest_first=True)) < 50


@pytest.mark.slow
@pytest.mark.parametrize("snapshot_every", [7, 5000])
def test_steps_read_the_same_in_any_order(make_app, snapshot_every):
    app, chance = make_app(notes(snapshot_every)), random.Random(0)
    for do in "add add nothing add replace add add swap add add overwrite add add replace add".split():  # noqa: SIM905
        app.run("g", {"do": do}, thread_id="t")
    states = {}
    for step in (transition.step for transition in app.threads.history("t")):
        app._inner.trails.bookmarks.clear()
        states[step] = app.threads.state("t", step, json=True)
        assert [m["id"] for m in states[step].get("messages", ())] == [
            m.id for m in app.threads.state("t", step)["messages"]
        ]
    for step in [*states, *reversed(states), *chance.choices(list(states), k=60)]:
        assert app.threads.state("t", step, json=True) == states[step]


def test_reader_sees_another_process_prune_erase_and_import(make_app):
    reader, other = make_app(), make_app(agent(replies("An answer.")))
    talk(other, "t", 2)
    early, history = other.threads.export("t"), other.threads.history("t")
    talk(other, "t", 2)
    assert len(reader.threads.history("t")) == 8
    other.threads.prune("t", keep=2)
    assert [each.trigger.kind for each in reader.threads.history("t")] == ["prune", "node"]
    other.threads.erase("t")
    other.threads.import_(early)
    assert reader.threads.history("t") == history
    other.threads.erase("t")
    other.run("g", "Anew", thread_id="t")
    assert [m.text for m in reader.threads.state("t")["messages"]] == ["Anew", "An answer."]


def test_changing_what_was_read_changes_no_later_read(make_app):
    talk(make_app(agent(replies("An answer."))), "t", 6)
    reader = make_app()
    before = reader.threads.state("t", json=True)
    reader.threads.state("t")["messages"][0].content = "changed"
    reader.threads.shown("t").messages[1].content = "changed"
    assert reader.threads.state("t", json=True) == before
