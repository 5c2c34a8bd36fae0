"""Nothing starts a sub-agent again after it has acted, and each tool keeps its own hooks."""

import asyncio
import itertools
import uuid

import pytest
from langchain_core.messages import HumanMessage
from langgraph.func import task
from langgraph.graph import START, StateGraph

from tests.support import replies, results
from threadkeep import NOT_APPLIED, OutcomeUnknown, RunFailed, ToolError, tool
from threadkeep.graphs import agent, workflow
from threadkeep.nodes import ModelNode, ToolsNode
from threadkeep.state import AgentState, subgraphs
from threadkeep.testing import FunctionModel, calls


@pytest.fixture
def paid():
    return []


def billing(paid, *outages, **options):
    """An agent that pays the order that it is given. After a payment, its model raises each outage in turn."""
    outages = list(outages)

    @tool(**options)
    def pay(order: str):
        paid.append(order)
        return f"paid {order}"

    def reply(messages):
        if messages[-1].type == "human":
            return calls("pay", order=messages[-1].text.split()[0])
        if outages:
            raise outages.pop(0)
        return messages[-1].text

    graph = agent(FunctionModel(reply), tools=[pay]).compile()

    async def ask(order: str):
        return (await graph.ainvoke({"messages": [HumanMessage(order, id=str(uuid.uuid4()))]}))["messages"][
            -1
        ].text

    return ask


def one_node(node):
    return StateGraph(AgentState).add_node("all", node).add_edge(START, "all")


@pytest.mark.parametrize("effect", ["read", "idempotent"])
def test_a_tools_retry_carries_its_sub_agent_on(make_app, paid, effect):
    ask = tool(billing(paid, ConnectionError()), effect=effect, backoff=0)
    run = make_app(agent(replies(calls("ask", order="A")), tools=[ask])).run("g", "hi")
    assert (results(run), paid) == (["paid A"], ["A"])


@pytest.mark.parametrize("effect", ["read", "idempotent", "once"])
@pytest.mark.parametrize("error", [ValueError(), ToolError("no")])
def test_a_tool_whose_sub_agent_acted_never_passes_for_a_plain_failure(make_app, paid, effect, error):
    ask = tool(billing(paid, error), effect=effect, retries=0)
    app = make_app(agent(replies(*[calls("ask", order="A")] * 2), tools=[ask]))
    first, second = results(app.run("g", "hi"))
    assert 'Its sub-agent has acted:\n{"tool":"pay","args":{"order":"A"},"outcome":"paid A"}' in first
    assert ("must settle" in second, paid, app.status().in_doubt) == (True, ["A"], 1)


def test_a_persons_word_to_go_on_carries_the_sub_agent_on_too(make_app, paid):
    app = make_app(agent(replies(calls("ask", order="A")), tools=[tool(billing(paid, ConnectionError()))]))
    app.run("g", "hi", thread_id="t")
    app.calls.resolve(app.approvals.pending()[0].id, NOT_APPLIED, by="ana")
    assert (results(app.resume("t")), paid) == (["paid A"], ["A"])


def racing(ask, *rounds):
    """A node that asks about several orders at once, each after its delay in that round."""
    rounds = iter(rounds)

    async def node(state):
        async def each(order, delay):
            await asyncio.sleep(delay)
            return order, await ask(order)

        return {"working": dict(await asyncio.gather(*itertools.starmap(each, next(rounds).items())))}

    return one_node(node)


def test_sub_agents_that_start_in_another_order_keep_their_places(make_app, paid):
    ask = billing(paid, ConnectionError())
    app = make_app(racing(ask, {"A": 0, "B": 1}, {"A": 0.2, "B": 0}))
    with pytest.raises(RunFailed):
        app.run("g", "hi", thread_id="t")
    assert (app.resume("t").state["working"], paid) == ({"A": "paid A", "B": "paid B"}, ["A", "B"])


def test_each_approval_reaches_its_own_sub_agent_in_any_order(make_app, paid):
    ask = billing(paid, approval=True)

    async def node(state):
        async def each(order, delay):
            await asyncio.sleep(delay)
            return await ask(order)

        found = await asyncio.gather(*itertools.starmap(each, next(rounds)), return_exceptions=True)
        if paused := [one for one in found if isinstance(one, BaseException)]:
            raise paused[0]
        return {"goal": " ".join(found)}

    rounds = iter([zip("ABC", (0, 0.03, 0.06), strict=True), zip("ABC", (0.06, 0, 0.03), strict=True)])
    app = make_app(one_node(node))
    app.run("g", "hi", thread_id="t")
    for request in app.approvals.pending():
        app.approvals.approve(request.id, by="ana")
    assert (app.resume("t").state["goal"], sorted(paid)) == ("paid A paid B paid C", ["A", "B", "C"])


def test_a_lone_sub_agent_goes_on_though_its_input_has_changed(make_app, paid):
    ask, clock = billing(paid, approval=True), itertools.count()

    async def node(state):
        return {"goal": await ask(f"A at {next(clock)}")}

    app = make_app(one_node(node))
    app.run("g", "hi", thread_id="t")
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    assert (app.resume("t").state["goal"], paid) == ("paid A", ["A"])


@pytest.mark.parametrize("how", ["in turn", "at once"])
def test_sub_agents_that_cannot_be_told_from_one_that_acted_do_not_start(make_app, paid, monkeypatch, how):
    monkeypatch.setattr(subgraphs, "PATIENCE", 0.1)
    ask, orders = billing(paid, ConnectionError()), iter([["A", "B"], ["B", "A"]])

    async def in_turn(state):
        return {"goal": " ".join([await ask(order) for order in next(orders)])}

    app = make_app(one_node(in_turn) if how == "in turn" else racing(ask, {"A 1": 0}, {"A 2": 0}))
    with pytest.raises(RunFailed):
        app.run("g", "hi", thread_id="t")
    with pytest.raises(RunFailed, match="A sub-agent was not started"):
        app.resume("t")
    assert paid == ["A"]


def test_sub_agent_in_a_task_that_starts_in_another_order_needs_a_person_to_repeat_a_call(make_app, paid):
    ask, orders = task(billing(paid, ConnectionError())), iter([["A"], ["B", "A"]])

    async def node(state):
        return {"goal": " ".join([await ask(order) for order in next(orders)])}

    app = make_app(one_node(node))
    with pytest.raises(RunFailed):
        app.run("g", "hi", thread_id="t")
    assert (app.resume("t").status, paid) == ("awaiting_human", ["A"])
    assert "another of its tasks made this call" in app.approvals.pending()[0].description


def booker(kind, log, *errors):
    @tool(name="book")
    def book(ref: str):
        for error in errors:
            raise error
        return ref

    book.compensate(lambda call: log.append((kind, call.args["ref"])))
    book.reconcile(lambda call: log.append((kind, call.args["ref"])))
    return book


def booking(kind, book):
    return agent(
        FunctionModel(lambda m: "ok" if m[-1].type == "tool" else calls("book", ref=kind)), tools=[book]
    )


def side_by_side(log):
    graph = StateGraph(AgentState)
    for kind in ("flight", "hotel"):
        graph.add_node(kind, ModelNode(FunctionModel(lambda m, kind=kind: calls("book", ref=kind))))
        graph.add_node(f"{kind}_tools", ToolsNode([booker(kind, log)])).add_edge(kind, f"{kind}_tools")
    return graph.add_edge(START, "flight").add_edge("flight_tools", "hotel")


def nested(log):
    return workflow({kind: booking(kind, booker(kind, log)) for kind in ("flight", "hotel")})


@pytest.mark.parametrize("build", [nested, side_by_side])
def test_tools_of_one_name_each_get_their_own_undo(make_app, build):
    run = make_app(build([])).run("g", "go")
    assert make_app(build(log := [])).compensate(run.id).complete
    assert log == [("hotel", "hotel"), ("flight", "flight")]


def test_tools_of_one_name_each_get_their_own_reconcile(make_app):
    log = []
    stages = {"flight": booker("flight", log, OutcomeUnknown()), "hotel": booker("hotel", log)}
    app = make_app(workflow({kind: booking(kind, book) for kind, book in stages.items()}))
    app.run("g", "go", thread_id="t")
    app.cancel("t")
    assert log == [("flight", "flight")] * 2


@pytest.mark.parametrize(("build", "undone"), [(nested, 2), (side_by_side, 0)])
def test_a_row_that_names_no_node_is_undone_only_if_one_tool_can_be_meant(make_app, sql, build, undone):
    app = make_app(build(log := []))
    run = app.run("g", "go")
    sql("UPDATE threadkeep_calls SET node = NULL")
    assert (len(app.compensate(run.id).irreversible), len(log)) == (2 - undone, undone)
    assert all(kind == ref for kind, ref in log)
