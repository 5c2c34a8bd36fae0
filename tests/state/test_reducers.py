import copy
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages

from tests.state.graphs import chain, parallel, writes
from threadkeep.errors import UsageError
from threadkeep.state import (
    TASK_LIFECYCLE,
    AgentState,
    Lifecycle,
    add,
    append,
    keep_last,
    merge,
    merge_messages,
)
from threadkeep.state.node import Node

quick = settings(max_examples=150)
ids = st.sampled_from("abcdef")
message = st.one_of(
    st.builds(lambda text, id: HumanMessage(text, id=id), st.text(max_size=2), ids),
    ids.map(lambda id: AIMessage("", id=id)),
    ids.map(RemoveMessage),
)
write = st.lists(message, max_size=3) | st.just([RemoveMessage(REMOVE_ALL_MESSAGES)])


@quick
@given(st.lists(write, max_size=8))
def test_messages_merge_as_add_messages_does_in_any_batches(updates):
    expected, merged, legal = [], [], []
    for update in updates:
        try:
            expected = add_messages(expected, update)
        except ValueError:
            with pytest.raises(ValueError, match="no message"):
                merge_messages(merged, [update])
            continue
        merged = merge_messages(merged, [update])
        legal.append(update)
        assert merged == expected
    assert merge_messages([], legal) == expected


@quick
@given(st.lists(st.tuples(st.integers(0, 20), ids), max_size=20))
def test_transcripts_that_branch_do_not_disturb_each_other(appends):
    branches = [(merge_messages([], []), [])]
    for turn, (pick, id) in enumerate(appends):
        ours, stock = branches[pick % len(branches)]
        new = HumanMessage(str(turn), id=id)
        branches.append((merge_messages(ours, [new]), add_messages(stock, new)))
    assert all(ours == stock for ours, stock in branches)


def test_an_append_shares_the_index_of_ids():
    long = merge_messages([], [[HumanMessage("x") for _ in range(100)]])
    assert merge_messages(long, [AIMessage("y")]).positions is long.positions


def test_messages_without_ids_get_the_same_ones_on_replay():
    updates = [HumanMessage("same", id=None), [AIMessage("same", id=None), HumanMessage("same", id=None)]]
    at_once = merge_messages([], updates)
    assert at_once == reduce(lambda merged, update: merge_messages(merged, [update]), updates, [])
    assert len({m.id for m in at_once}) == 3
    assert updates[0].id is None


def test_short_forms_and_chunks_become_messages():
    merged = merge_messages([], ["a", ("ai", "b"), {"role": "user", "content": "c"}, AIMessageChunk("d")])
    assert [type(m) for m in merged] == [HumanMessage, AIMessage, HumanMessage, AIMessage]


@pytest.mark.parametrize(
    ("reducer", "current", "update", "expected"),
    [
        (append, [1], [2, 3], [1, 2, 3]),
        (append, ["a"], "bc", ["a", "bc"]),
        (merge, {"a": 1, "b": 1}, {"b": 2}, {"a": 1, "b": 2}),
        (add, 1, 2.5, 3.5),
        (keep_last(2), [1, 2], [3], [2, 3]),
    ],
)
def test_reducers_leave_their_arguments_alone(reducer, current, update, expected):
    before = copy.deepcopy((current, update))
    assert reducer(current, update) == expected
    assert (current, update) == before


@pytest.mark.parametrize("make", [lambda: keep_last(0), lambda: Lifecycle({}), lambda: Lifecycle({"a": "b"})])
def test_a_mistaken_declaration_is_refused(make):
    with pytest.raises(UsageError):
        make()


def test_every_task_phase_can_end_and_start_again():
    for phase in TASK_LIFECYCLE.phases:
        reached = [phase]
        for known in reached:
            reached += [
                p for p in TASK_LIFECYCLE.phases if TASK_LIFECYCLE.allows(known, p) and p not in reached
            ]
        assert set(reached) == set(TASK_LIFECYCLE.phases)
    assert not TASK_LIFECYCLE.allows("idle", "complete")
    assert not TASK_LIFECYCLE.allows("lost", "lost")


def test_agent_state_is_right_under_plain_parallel_nesting():
    def child(name, **more):
        update = {"messages": name, "step": 2, "working": {name: 1}, "memories": [name], **more}
        return chain(AgentState, work=writes(update)).compile()

    graph = parallel(AgentState, a=child("a", goal="new"), b=child("b")).compile(InMemorySaver())
    given = {"messages": "hi", "goal": "old", "plan": ["p"], "step": 1, "memories": ["m"]}
    state = graph.invoke(given, {"configurable": {"thread_id": "t"}})
    assert [m.content for m in state.pop("messages")] == ["hi", "a", "b"]
    assert state == {
        "goal": "new",
        "plan": ["p"],
        "step": 2,
        "working": {"a": 1, "b": 1},
        "memories": list("amb"),
    }


async def test_a_node_takes_any_state_but_not_a_blocking_call():
    class Next(Node):
        async def run(self, state, config):
            return {"step": state["step"] + 1}

    graph = chain(AgentState, next=Next()).compile()
    assert (await graph.ainvoke({"step": 1}))["step"] == 2
    with pytest.raises(UsageError, match="needs an App"):
        graph.invoke({"step": 1})
