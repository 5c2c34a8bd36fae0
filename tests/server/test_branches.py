"""Regenerate and edit-message: runs that start from an earlier checkpoint of their thread. And copies."""

import asyncio
import itertools
import operator
import random
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from tests.server.shop import APPROVE, said
from tests.server.test_decisions import pause, resume
from tests.server.test_protocol import refusal, texts
from tests.support import until
from threadkeep import tool
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls


def clerk(done):
    """Calls the tool that the user names. Neither has an approval policy. Each reply has a number of its own."""
    numbers = itertools.count(1)

    def effect(name):
        return tool(lambda: done.append(name) or "done", name=name, description="Do it.")

    async def reply(messages):
        last = messages[-1]
        if last.text == "hang":
            await asyncio.sleep(60)
        asks = isinstance(last, HumanMessage) and last.text in ("mail", "ship")
        return calls(last.text) if asks else f"reply {next(numbers)}"

    return agent(FunctionModel(reply), tools=[effect("mail"), effect("ship")])


def stock_chat():
    numbers = itertools.count(1)
    graph = StateGraph(MessagesState).add_node(
        "say", lambda _: {"messages": [("ai", f"reply {next(numbers)}")]}
    )
    return graph.add_edge(START, "say")


def say(sdk, text, thread="t", **options):
    return sdk.runs.wait(thread, "g", input=text and said(text), if_not_exists="create", **options)


def before(sdk, message):
    """Where a front end goes back to: the parent of the first state that has the message."""
    states = sdk.threads.get_history("t", limit=1000)
    has_it = lambda state: message["id"] in [m["id"] for m in state["values"].get("messages", ())]  # noqa: E731
    return next(filter(has_it, reversed(states)))["parent_checkpoint"]


@pytest.mark.parametrize("graph", [lambda: clerk([]), stock_chat])
@pytest.mark.slow
def test_any_mix_of_turns_and_branches_keeps_every_past_state(serve, graph):
    served, chance, numbers = serve(graph()), random.Random(7), itertools.count(1)
    sdk, lines, states = served.sdk("bo", "user"), [], {}
    for turn in range(9):
        line = chance.choice(lines) if turn else []
        cut = chance.randrange(len(line)) if turn > 1 else 0
        regenerates = cut % 2
        values = say(
            sdk, None if regenerates else f"q{turn}", checkpoint=before(sdk, line[cut]) if line else None
        )
        new = [f"reply {next(numbers)}"] if regenerates else [f"q{turn}", f"reply {next(numbers)}"]
        assert texts(values) == [*texts({"messages": line[:cut]}), *new]
        lines.append(say(sdk, "more")["messages"])
        assert texts({"messages": lines[-1]}) == [*texts(values), "more", f"reply {next(numbers)}"]
        for state in sdk.threads.get_history("t", limit=1000):
            assert states.setdefault(state["checkpoint"]["checkpoint_id"], state["values"]) == state["values"]
    cold = serve(graph(), worker=False)
    assert [m.text for m in cold.call(cold.app.threads.state("t"))["messages"]] == texts(
        {"messages": lines[-1]}
    )
    for id in chance.sample(sorted(states), 8):
        assert cold.sdk("bo", "user").threads.get_state("t", checkpoint_id=id)["values"] == states[id]
    served.call(served.app.threads.prune("t", keep=3))
    assert texts(say(sdk, "last"))[:-2] == texts({"messages": lines[-1]})


@pytest.mark.slow
@pytest.mark.parametrize("regenerates", [True, False])
def test_no_effect_is_repeated_without_a_person(serve, regenerates):
    sdk = serve(clerk(done := [])).sdk()
    question, asking, _, last = say(sdk, "mail")["messages"]
    assert texts(say(sdk, None, checkpoint=before(sdk, last)))[-1] == "reply 2"
    text, start = (None, asking) if regenerates else ("ship", question)
    [waiting] = say(sdk, text, checkpoint=before(sdk, start))["__interrupt__"]
    assert done == ["mail"]
    assert "went back" in waiting["value"]["action_requests"][0]["description"]
    assert "__interrupt__" not in say(sdk, "ship")
    copy = sdk.threads.copy("t") or sdk.threads.search(limit=1)[0]
    assert "__interrupt__" in say(sdk, "mail", thread=copy["thread_id"])
    [waiting] = say(sdk, "mail")["__interrupt__"]
    assert done == ["mail", "ship"]
    resume(sdk, {waiting["id"]: APPROVE})
    assert done == ["mail", "ship", "mail"]


@pytest.mark.slow
def test_branch_that_leaves_no_effect_behind_needs_no_approval(serve):
    sdk = serve(clerk(done := [])).sdk()
    say(sdk, "mail")
    question = say(sdk, "hello")["messages"][-2]
    assert "__interrupt__" not in say(sdk, "mail", checkpoint=before(sdk, question))
    assert done == ["mail", "mail"]


@pytest.mark.slow
def test_no_approval_is_inherited_and_the_waiting_one_is_withdrawn(served, sdk, paid):
    pause(sdk, "5")
    gate = sdk.threads.get_state("t")["checkpoint"]
    asking = resume(sdk, APPROVE)["messages"][1]
    old = pause(sdk, "6")
    assert refusal(say, sdk, None, checkpoint=gate) == 422
    assert sdk.threads.get_state("t")["interrupts"] == [old]
    [new] = say(sdk, None, checkpoint=before(sdk, asking))["__interrupt__"]
    assert refusal(resume, sdk, {old["id"]: APPROVE}) == 409
    assert (new["value"]["action_requests"][0]["args"]["cents"], paid) == (5, [5])


@pytest.mark.slow
def test_user_cannot_have_a_node_act_again_on_someone_elses_answer(serve):
    class State(TypedDict):
        log: Annotated[list, operator.add]

    graph = StateGraph(State).add_edge(START, "ask")
    graph.add_sequence(
        [("ask", lambda _: {"log": [interrupt("Well?")]}), ("act", lambda _: {"log": ["acted"]})]
    )
    served = serve(graph)
    bo, admin = served.sdk("bo", "user"), served.sdk()
    bo.runs.wait("t", "g", input={}, if_not_exists="create")
    resume(admin, "yes")
    _, answered, unanswered, _ = (state["checkpoint"] for state in bo.threads.get_history("t"))
    assert refusal(bo.runs.wait, "t", "g", checkpoint=answered) == 422
    assert "__interrupt__" in bo.runs.wait("t", "g", checkpoint=unanswered)
    assert admin.runs.wait("t", "g", checkpoint=answered) == {"log": ["yes", "acted"]}


@pytest.mark.slow
def test_message_after_a_front_ends_stop_button_replaces_the_run_that_it_hung_up_on(serve):
    sdk = serve(clerk([])).sdk()
    say(sdk, "one")
    seen = sdk.threads.get_state("t")["checkpoint"]
    hung = sdk.runs.create("t", "g", input=said("hang"), checkpoint=seen)
    until(lambda: "hang" in texts(sdk.threads.get_state("t")["values"]))
    for strategy in ("enqueue", "reject"):
        assert refusal(say, sdk, "two", checkpoint=seen, multitask_strategy=strategy) == 409
    for _ in range(2):
        values = say(sdk, "two", checkpoint=seen, headers={"Idempotency-Key": "2"})
        assert texts(values) == ["one", "reply 1", "two", "reply 2"]
    assert sdk.runs.get("t", hung["run_id"])["status"] == "interrupted"


def test_only_an_admin_goes_back_past_an_edit(served, sdk):
    bo = served.sdk("bo", "user")
    reply = say(bo, "one")["messages"][-1]
    sdk.threads.update_state("t", {"goal": "Sell nothing"})
    assert refusal(say, bo, None, checkpoint=before(bo, reply)) == 422
    assert say(sdk, None, checkpoint=before(bo, reply)).get("goal") != "Sell nothing"


def test_subgraph_with_a_state_of_its_own_cannot_go_back(serve):
    outer = StateGraph(MessagesState).add_node("inner", stock_chat().compile(checkpointer=True))
    sdk = serve(outer.add_edge(START, "inner")).sdk()
    assert refusal(say, sdk, None, checkpoint=before(sdk, say(sdk, "one")["messages"][-1])) == 422


@pytest.mark.slow
def test_first_message_can_be_run_again_from_its_input(serve):
    sdk = serve(clerk([])).sdk()
    question = say(sdk, "one")["messages"][0]
    assert texts(say(sdk, None, checkpoint=before(sdk, question))) == ["one", "reply 2"]
    assert texts(say(sdk, "two")) == ["one", "reply 2", "two", "reply 3"]


def test_refused_run_leaves_no_branch(sdk):
    question = say(sdk, "one")["messages"][0]
    history = sdk.threads.get_history("t")
    assert refusal(say, sdk, "two", checkpoint_id="0") == 404
    assert refusal(sdk.runs.wait, "t", "g", input={"odd": 1}, checkpoint=before(sdk, question)) == 422
    assert sdk.threads.get_history("t") == history


def test_copy_has_the_owner_and_the_metadata_and_asks_again(served, sdk, paid):
    bo = served.client("bo", "user")
    bo.post("/threads", json={"thread_id": "t", "metadata": {"topic": "shoes"}})
    assert bo.post("/threads/t/copy").json()["values"] == {}
    old = pause(served.sdk("bo", "user"), "5")
    copy = bo.post("/threads/t/copy").json()
    assert copy["metadata"] == {"topic": "shoes", "graph_id": "g", "user_id": "bo"}
    assert served.client("eve", "user").post("/threads/t/copy").status_code == 404
    resume(sdk, APPROVE)
    [new] = sdk.runs.wait(copy["thread_id"], "g")["__interrupt__"]
    assert (new["id"] != old["id"], paid) == (True, [5])
