"""Reading a thread's past, with and without its code."""

import sys
from typing import Annotated, TypedDict

import jsonpatch
import ormsgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph

from tests.history.shop import Order, edit, shop
from threadkeep import NotFound, RunFailed, UsageError
from threadkeep.history.plain import as_json, changes
from threadkeep.testing import calls


def pages(read, cursor, size, **options):
    found, after = [], None
    while page := read("t", after=after, limit=size, **options):
        assert len(page) <= size
        found, after = found + page, getattr(page[-1], cursor)
    return found


@pytest.fixture
def app(make_app):
    """Two turns, each with an approved call, and an edit between them."""
    app = make_app(shop([], calls("pay", cents=5000)))
    for text in ("one", "two"):
        app.run("g", {"messages": [text], "order": Order(id=text, cents=1)}, thread_id="t", user="kim")
        app.approvals.approve(app.approvals.pending()[0].id, by="bo")
        app.resume("t")
        if text == "one":
            edit(app, "t", {"note": "vip"})
    return app


def test_state_without_the_code_has_messages_and_plain_values(app, make_app):
    typed, plain = app.threads.state("t"), make_app().threads.state("t")
    assert plain["messages"] == typed["messages"]
    assert (typed["order"], plain["order"], plain["note"]) == (
        Order(id="two", cents=1),
        {"id": "two", "cents": 1},
        "vip",
    )


def test_a_class_that_a_row_names_is_not_imported(app, make_app, sql):
    assert "this" not in sys.modules
    row = ormsgpack.packb(ormsgpack.Ext(2, ormsgpack.packb(["this", "Zen", {"a": 1}])))
    sql("UPDATE checkpoint_blobs SET blob = %s WHERE channel = 'order'", row)
    assert make_app().threads.state("t")["order"] == {"a": 1}
    assert "this" not in sys.modules


def test_each_transition_names_its_trigger(app):
    history = app.threads.history("t")
    turn = ["input by kim", "model", "tools (pay) by bo", "model"]
    assert [str(each.trigger) for each in history] == [*turn, "edit by ana", *turn]
    assert [each.run_step for each in history[:4]] == [0, 1, 2, 3]
    assert list(history[2].trigger.calls) == [app.calls.list()[0].id]
    assert history[4].patch == [{"op": "add", "path": "/note", "value": "vip"}]
    assert [each.time for each in history] == sorted(each.time for each in history)
    assert {each.run_id for each in history} == {run.id for run in app.runs.list()}


def test_patches_rebuild_the_state_at_every_step(app, make_app):
    state = {}
    for each in app.threads.history("t"):
        state = jsonpatch.apply_patch(state, each.patch)
        assert state == app.threads.state("t", each.step, json=True)
        assert as_json(app.threads.state("t", each.checkpoint_id)["messages"]) == state["messages"]
    assert make_app().threads.history("t") == app.threads.history("t")
    for start, end in ((1, 8), (8, 1), (3, None)):
        before, after = (app.threads.state("t", at, json=True) for at in (start, end))
        assert jsonpatch.apply_patch(before, app.threads.diff("t", start, end)) == after


def test_pages_add_up_to_the_whole(app):
    for name, cursor in (("history", "step"), ("turns", "seq"), ("timeline", "cursor")):
        read = getattr(app.threads, name)
        for size in (1, 4):
            assert pages(read, cursor, size) == read("t")
            assert pages(read, cursor, size, newest_first=True) == read("t")[::-1]


def test_timeline_joins_a_run_by_its_id(app):
    first = app.runs.list()[0]
    events = app.threads.timeline("t", run_id=first.id)
    assert [(e.kind, e.name, e.status, e.by) for e in events] == [
        ("turn", None, "running", "kim"),
        ("call", "pay", None, None),
        ("request", "pay", None, None),
        ("status", None, "awaiting_human", None),
        ("decision", "pay", "approved", "bo"),
        ("status", None, "running", None),
        ("result", "pay", "succeeded", None),
        ("status", None, "succeeded", None),
        ("edit", None, None, "ana"),
    ]
    assert [events[at].data for at in (1, 6, 8)] == [{"cents": 5000, "memo": ""}, "paid 5000", ["note"]]


def test_turns_have_their_words_and_times(make_app):
    app = make_app(shop([], calls("pay", cents=5000)))
    app.run("g", "first", thread_id="t")
    app.run("g", "second", thread_id="t")
    app.approvals.reject(app.approvals.pending()[0].id, by="bo")
    app.resume("t")
    one, two = make_app().threads.turns("t")
    assert [(t.input, t.reply, t.status) for t in (one, two)] == [
        ("first", None, "cancelled"),
        ("second", "done", "succeeded"),
    ]
    assert one.started_at < two.started_at < two.ended_at
    assert "system" in [each.trigger.kind for each in app.threads.history("t")]


def test_replaced_and_removed_messages_are_patched_in_place(make_app):
    app = make_app(shop([], "hello"))
    first, second = app.run("g", "hi", thread_id="t").state["messages"]
    edit(app, "t", {"messages": [HumanMessage("ho", id=first.id)]})
    edit(app, "t", {"messages": [RemoveMessage(first.id)]})
    assert [each.patch for each in app.threads.history("t")[-2:]] == [
        [{"op": "replace", "path": "/messages/0/content", "value": "ho"}],
        [{"op": "remove", "path": "/messages/0"}],
    ]
    assert make_app().threads.state("t")["messages"] == [second]


def test_a_field_with_its_own_delta_reducer_is_never_guessed(make_app):
    def total(value, writes):
        value["sum"] = value.get("sum", 0) + sum(write["n"] for write in writes)
        return value

    class Tally(TypedDict):
        tally: Annotated[dict, DeltaChannel(total)]

    graph = StateGraph(Tally).add_node("add", lambda _: {"tally": {"n": 2}}).add_edge(START, "add")
    app = make_app(graph)
    app.run("g", {"tally": {"n": 1}}, thread_id="t")
    assert app.threads.history("t")[-1].patch == [{"op": "replace", "path": "/tally/sum", "value": 3}]
    assert make_app().threads.state("t")["tally"]["$writes"] == [{"n": 1}, {"n": 2}]


def test_bad_points_and_cursors_are_refused(app):
    with pytest.raises(NotFound, match=r"no step 99\. Its steps run from 0 to 9"):
        app.threads.state("t", 99)
    for wrong in (lambda: app.threads.state("t", True), lambda: app.threads.timeline("t", after="x")):
        with pytest.raises(UsageError):
            wrong()


values = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, 1, 1.0, "", "a", AIMessage("a", id="1"), (1, 2)]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "~/", "", "0"]), inner),
    max_leaves=8,
)


@settings(max_examples=200)
@given(values, values)
def test_any_patch_leads_from_one_value_to_the_other(old, new):
    patched = jsonpatch.apply_patch({"v": as_json(old)}, list(changes({"v": old}, {"v": new})))
    assert ormsgpack.packb(patched["v"], option=ormsgpack.OPT_SORT_KEYS) == ormsgpack.packb(
        as_json(new), option=ormsgpack.OPT_SORT_KEYS
    )


@pytest.mark.slow
def test_threads_are_found_by_status_graph_and_prefix(make_app):
    broken = StateGraph(dict).add_node("x", lambda _: 1 / 0).add_edge(START, "x")
    app = make_app({"small": shop([]), "large": shop([], calls("pay", cents=5000)), "broken": broken})

    def ids(**filters):
        return [thread.id for thread in app.threads.list(**filters)]

    app.run("small", "hi", thread_id="a_1")
    for id in ("ab1", "a%", "b"):
        app.run("large", "hi", thread_id=id)
    with pytest.raises(RunFailed):
        app.run("broken", {}, thread_id="c")
    app.cancel("a%")
    assert (ids(prefix="a_"), ids(prefix="a%"), ids(prefix="a", graph="large")) == (
        ["a_1"],
        ["a%"],
        ["a%", "ab1"],
    )
    assert (ids(status="awaiting_human"), ids(status="failed"), ids(status="cancelled")) == (
        ["b", "ab1"],
        ["c"],
        ["a%"],
    )
    app.approvals.approve(app.approvals.pending("b")[0].id, by="bo")
    app.resume("b")
    assert (ids(status="awaiting_human"), ids(status="succeeded"), ids(status="running")) == (
        ["ab1"],
        ["b", "a_1"],
        [],
    )
