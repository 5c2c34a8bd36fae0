"""`append` and `merge` are stored as their writes, and every reader still gets the whole value."""

import json
import operator
from pathlib import Path
from typing import Annotated, Any, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.graph import START, StateGraph
from langgraph.types import Overwrite, Send
from pydantic import Field, RootModel

from tests.state.graphs import cause, chain, go_on, typed, wait, writes
from tests.state.ledger import Ledger, Line, ledger, text
from threadkeep.state import AgentState, StateRefused, append, logs, merge, versioned
from threadkeep.state.serde import Accepted, Serializer

THREAD = {"configurable": {"thread_id": "t"}}


def posted(count):
    return {
        "lines": [Line(number=n, text=text(n)) for n in range(count)],
        "index": {str(n): text(n) for n in range(count)},
    }


def of(state):
    return {name: state[name] for name in ("lines", "index")}


@pytest.fixture
def blobs(sql):
    return lambda name="lines": sql("SELECT count(*) FROM checkpoint_blobs WHERE channel = %s", name)[0][0]


@pytest.fixture
def app(make_app):
    make_app(ledger()).run("g", {"upto": 8}, thread_id="t")
    return make_app(ledger())


def test_no_value_is_stored_whole_again_whoever_takes_the_next_turn(make_app, blobs):
    one, other = make_app(ledger()), make_app(ledger())
    for turn, app in enumerate([one, one, other, one, other, make_app(ledger())], 1):
        assert of(app.run("g", {"upto": 3 * turn}, thread_id="t").state) == posted(3 * turn)
    assert max(blobs(), blobs("index")) <= 2


def test_the_stock_saver_reads_it_and_carries_it_on_and_hands_it_back(app, stock):
    graph = ledger().compile(stock)
    assert of(graph.get_state(THREAD).values) == posted(8)
    assert of(graph.invoke({"upto": 0}, THREAD)) == posted(8)
    assert len(app.threads.state("t", json=True)["lines"]) == 8
    assert of(app.run("g", {"upto": 10}, thread_id="t").state) == posted(10)
    assert of(graph.get_state(THREAD).values) == posted(10)


def test_history_shows_each_step_even_without_the_code(app, make_app):
    assert of(app.threads.state("t", 5)) == posted(5)
    for reader in app, make_app():
        [step] = reader.threads.history("t", after=5, limit=1)
        assert step.patch == [
            {"op": "add", "path": "/index/5", "value": text(5)},
            {"op": "add", "path": "/lines/5", "value": {"number": 5, "text": text(5)}},
        ]


def test_a_follower_gets_the_whole_value_at_each_step(make_app):
    run = make_app(ledger()).run("g", {"upto": 5}, thread_id="t")
    updates = (e.update for e in make_app(ledger()).events(run.id) if "lines" in getattr(e, "update", ()))
    for n, update in zip(range(1, 6), updates, strict=True):
        assert update == posted(n)
        update["lines"].pop().text = "The follower's own copy."


class Row(RootModel[list[int]]):
    pass


def test_a_lone_item_that_looks_like_a_list_stays_one_item(make_app):
    class Table(TypedDict):
        rows: Annotated[list[Row], append]

    app = make_app(chain(Table, a=writes({"rows": Row([1, 2])})))
    app.run("g", {"rows": [Row(list(range(400)))]}, thread_id="t")
    assert app.threads.state("t", json=True)["rows"][1:] == [[1, 2]]


def test_an_edit_and_a_fork_take_only_their_own_past(app, make_app):
    app.threads.fork("t", 5, thread_id="fork")
    assert of(make_app(ledger()).threads.state("fork")) == posted(5)
    app.threads.edit(
        "t", {"index": {"note": "x"}}, by="ana", expected=app.threads.history("t")[-1].checkpoint_id
    )
    state = make_app(ledger()).run("g", {"upto": 10}, thread_id="t").state
    assert state["index"].pop("note") == "x"
    assert of(state) == posted(10)
    assert of(app.resume("fork").state) == of(make_app(ledger()).threads.state("fork")) == posted(8)


def test_a_pruned_thread_keeps_its_value(app, make_app, stock):
    assert app.threads.prune("t", keep=2)[0].checkpoints
    assert of(ledger().compile(stock).get_state(THREAD).values) == posted(8)
    assert of(make_app(ledger()).run("g", {"upto": 9}, thread_id="t").state) == posted(9)


def test_an_export_opens_in_an_encrypted_database(app, new_database):
    with type(app)({"g": ledger()}, new_database(), encryption_key="k" * 32) as sealed:
        sealed.threads.import_(app.threads.export("t"))
        sealed.run("g", {"upto": 10}, thread_id="t")
        assert of(sealed.threads.state("t")) == posted(10)


def test_thread_stored_by_the_first_release_goes_on(make_app, blobs):
    """It waits beside a node that has finished, and whose write that release did not convert."""
    app = make_app(ledger())
    app.threads.import_(json.loads((Path(__file__).parent / "stored/0.1.0.json").read_text()))
    go_on(app)
    [imported] = app.approvals.pending("t")
    app.approvals.approve(imported.id, by="ana")
    assert app.resume("t").state == posted(5) | {"upto": 4, "ask": False}
    before = blobs()
    make_app(ledger()).run("g", {"upto": 9}, thread_id="t")
    assert (of(app.threads.state("t")), blobs()) == (posted(9), before)
    assert of(app.threads.state("t", 3)) == posted(3)


@pytest.mark.slow
@pytest.mark.parametrize("answers", [True, False])
def test_a_finished_siblings_write_counts_as_it_does_for_a_whole_value(make_app, monkeypatch, answers):
    def play(thread):
        make_app(ledger()).run("g", {"upto": 6, "ask": True}, thread_id=thread)
        if answers:
            go_on(make_app(ledger()), thread)
        make_app(ledger()).run("g", {"upto": 0, "ask": False}, thread_id=thread)
        return of(make_app(ledger()).threads.state(thread))

    logged = play("logged")
    monkeypatch.setattr(logs, "SMALL", 10**9)
    assert logged == play("whole")


def test_a_migration_sees_the_whole_value(app, make_app):
    def shout(values):
        return values | {"index": {key: value.upper() for key, value in values["index"].items()}}

    graph = versioned(2, {1: shout})(ledger())
    make_app(graph).run("g", {"upto": 9}, thread_id="t")
    assert [*make_app(graph).threads.state("t")["index"].values()] == [
        *(text(n).upper() for n in range(8)),
        text(8),
    ]


def test_a_field_that_loses_its_reducer_keeps_its_value(app, make_app):
    class Plain(Ledger):
        lines: list[Line] = Field(default_factory=list)

    make_app(ledger(Plain)).run("g", {"upto": 0}, thread_id="t")
    assert of(make_app(ledger(Plain)).threads.state("t")) == posted(8)


def test_a_subgraph_resumes_with_its_log_and_hands_back_what_it_added(make_app):
    graph = chain(Ledger, child=ledger().compile())
    make_app(graph).run("g", {"upto": 6, "ask": True}, thread_id="t")
    go_on(make_app(graph))
    make_app(graph).run("g", {"upto": 9}, thread_id="t")
    assert of(make_app(graph).threads.state("t")) == posted(9)


class Notes(TypedDict):
    notes: Annotated[list[Any], Field(max_length=40), append]
    keyed: Annotated[dict[str, Any], merge]


def test_parallel_writes_come_back_in_their_order(make_app, stock, blobs):
    graph = chain(Notes, spread=writes({})).add_node("note", lambda n: {"notes": (n,), "keyed": {"last": n}})
    graph.add_conditional_edges("spread", lambda state: [Send("note", n) for n in range(12)])
    long = {"notes": ["x" * 2000], "keyed": {"long": "x" * 2000}}
    state = make_app(graph).run("g", long, thread_id="t").state
    assert state["notes"][1:] == [(n,) for n in range(12)]
    assert state == make_app(graph).threads.state("t") == graph.compile(stock).get_state(THREAD).values
    assert blobs("notes") == blobs("keyed") == 1


def test_an_overwrite_and_a_refused_write_leave_nothing_behind(make_app):
    def graph(last):
        fresh = writes({"notes": Overwrite(["y" * 999])})
        return chain(Notes, a=writes({"notes": "a"}), b=fresh, c=writes({"notes": "c"}), d=writes(last))

    app = make_app(graph({"notes": ["too many"] * 40}))
    assert cause(StateRefused, app.run, "g", {"notes": "x" * 999}, thread_id="t").path == "notes"
    make_app(graph({"notes": "d"})).resume("t")
    assert app.threads.state("t")["notes"] == ["y" * 999, "c", "d"]


@pytest.mark.parametrize(("update", "steps", "wholes"), [({"a": "y" * 400}, 5000, 3), ({"a": 1}, 4, 3)])
def test_a_log_ends_when_it_is_long_or_outweighs_its_value(
    make_app, monkeypatch, blobs, update, steps, wholes
):
    monkeypatch.setattr(logs, "SNAPSHOT_EVERY", steps)
    graph = chain(Notes, **{f"n{n}": writes({"keyed": update}) for n in range(12)})
    make_app(graph).run("g", {"keyed": {"b": "x" * 500}}, thread_id="t")
    assert make_app(graph).threads.state("t")["keyed"] == {"b": "x" * 500} | update
    assert blobs("keyed") == wholes


def test_working_is_whole_in_a_snapshot_and_starts_afresh_with_a_run(make_app):
    graph = chain(
        AgentState, a=writes({"working": {"a": "x" * 999}}), b=writes({"working": {"b": 1}}), c=wait
    )
    make_app(graph).run("g", "hi", thread_id="t")
    assert make_app().threads.snapshot("t")["working"] == {"a": "x" * 999, "b": 1}
    go_on(make_app(graph))
    idle = StateGraph(AgentState).add_node("a", writes({})).add_edge(START, "a")
    make_app(idle).run("g", "again", thread_id="t")
    assert make_app(idle).threads.state("t")["working"] == {}


@pytest.mark.parametrize("reducer", [append, operator.add])
def test_a_bad_item_is_named_by_its_place_in_the_whole(make_app, reducer):
    class Counts(TypedDict):
        counts: Annotated[list[int], reducer]

    app = make_app(chain(Counts, a=writes({"counts": ["2"]}), b=writes({"counts": [3, "x"]})))
    assert cause(StateRefused, app.run, "g", {"counts": [1]}, thread_id="t").path == "counts.3"
    assert app.threads.state("t") == {"counts": [1, 2]}


items = (
    st.none()
    | st.binary(max_size=2)
    | st.tuples(st.integers(0, 3))
    | st.dictionaries(st.tuples(), st.just(1))
)


@given(st.lists(st.lists(items, max_size=20), max_size=4))
def test_a_list_that_is_packed_as_it_grows_loads_whole(parts):
    serde, value, packed = Serializer(), [], None
    for part in parts:
        packed = serde.packed(value := value + part, packed)
        assert typed(serde.loads_typed(serde.dumps_typed(packed))) == typed(value)


@pytest.mark.slow
@given(st.dictionaries(st.text("ab", max_size=2), items))
def test_an_input_that_is_packed_field_by_field_loads_whole(fields):
    serde = Serializer()
    accepted = Accepted(None, {name: serde.packed(value) for name, value in fields.items()})
    assert typed(serde.loads_typed(serde.dumps_typed(accepted))) == typed(fields)
