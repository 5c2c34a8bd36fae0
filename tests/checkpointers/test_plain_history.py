"""The one-statement read of a transcript gives what the stock saver's walk gives, or leaves the job to it."""

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Overwrite

from tests.support import replies
from threadkeep import tool
from threadkeep.graphs import agent
from threadkeep.state.serde import Serializer
from threadkeep.tables.checkpoint_rows import PLAIN_HISTORY
from threadkeep.testing import calls, together

GRAPH = agent(replies(together(calls("look"), calls("look"))), tools=[tool(lambda: "seen", name="look")])


def read_plainly(saver, checkpoint_id):
    place = {"thread_id": "t", "ns": "", "since": "", "id": checkpoint_id, "channel": "messages"}
    return saver.conn.execute(PLAIN_HISTORY, place).fetchone() is not None


def test_straight_and_branched_threads_read_as_on_the_stock_saver(make_app, database):
    first = make_app(GRAPH).run("g", "one", thread_id="t")
    second = make_app(GRAPH).run("g", "two", thread_id="t")
    config = {"configurable": {"thread_id": "t"}}
    with PostgresSaver.from_conn_string(database) as saver:
        stock = GRAPH.compile(saver)
        assert read_plainly(saver, second.checkpoint_id)
        assert make_app(GRAPH).threads.state("t")["messages"] == stock.get_state(config).values["messages"]

        earlier = {
            "configurable": {"thread_id": "t", "checkpoint_ns": "", "checkpoint_id": first.checkpoint_id}
        }
        branch = stock.update_state(earlier, {"goal": "other"}, as_node="model")
        assert not read_plainly(saver, branch["configurable"]["checkpoint_id"])
        expected = stock.get_state(config).values["messages"]

    assert "two" not in [message.text for message in expected]
    assert make_app(GRAPH).run("g", "three", thread_id="t").state["messages"][: len(expected)] == expected


def test_a_process_with_an_older_head_loads_only_the_messages_since(make_app, monkeypatch):
    one, other = make_app(GRAPH), make_app(GRAPH)
    one.run("g", "first", thread_id="t")
    expected = other.run("g", "second", thread_id="t").state["messages"]
    loaded, loads = [], Serializer.loads_typed
    monkeypatch.setattr(
        Serializer, "loads_typed", lambda self, data: loaded.append(data) or loads(self, data)
    )
    assert one.run("g", "third", thread_id="t").state["messages"][: len(expected)] == expected
    assert b"second" in (stored := b"".join(blob for _, blob in loaded))
    assert b"first" not in stored


@pytest.mark.parametrize("meanwhile", ["overwrite", "prune", "branch", "erase"])
def test_an_older_head_is_not_built_on_when_writes_do_not_lead_from_it(make_app, database, meanwhile):
    one, other = make_app(GRAPH), make_app(GRAPH)
    first = one.run("g", "first", thread_id="t")
    one.run("g", "second", thread_id="t")
    third = other.run("g", "third", thread_id="t")
    if meanwhile == "overwrite":
        other.threads.edit("t", {"messages": Overwrite(["new"])}, by="ana", expected=third.checkpoint_id)
    elif meanwhile == "prune":
        other.threads.prune("t", keep=1)
    elif meanwhile == "erase":
        other.threads.erase("t")
        other.run("g", "new", thread_id="t")
    else:
        with PostgresSaver.from_conn_string(database) as saver:
            place = {"thread_id": "t", "checkpoint_ns": "", "checkpoint_id": first.checkpoint_id}
            GRAPH.compile(saver).update_state({"configurable": place}, {"goal": "other"}, as_node="model")
    expected = make_app(GRAPH).threads.state("t")["messages"]
    messages = one.run("g", "last", thread_id="t").state["messages"]
    assert (messages[: len(expected)], messages[len(expected)].text) == (expected, "last")
