import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.types import Command, Overwrite, RetryPolicy, Send
from pydantic import Field

from tests.state.graphs import cause, chain, go_on, parallel, wait, writes
from tests.support import replies, results
from threadkeep import Approval, UsageError, tool
from threadkeep.graphs import agent
from threadkeep.state import AgentState, Lifecycle, StateRefused, add, keep_last

RETRY = RetryPolicy(initial_interval=0, jitter=False)


class Work(AgentState):
    count: Annotated[int, add] = 10
    log: Annotated[list[str], operator.add] = Field(default_factory=list)
    recent: Annotated[list[str], keep_last(3)] = Field(default_factory=list)
    owner: str = ""
    phase: Annotated[str, Lifecycle({"idle": ["paid"], "paid": ["shipped"]})] = "idle"


def did(name):
    return lambda state: {"count": 1, "log": [name], "recent": name, "messages": name, "step": state.step + 1}


def texts(state):
    return [message.content for message in state["messages"]]


@pytest.mark.slow
@pytest.mark.parametrize("checkpointer", [None, True])
def test_a_subgraph_hands_back_only_its_changes_even_after_a_resume(make_app, checkpointer):
    child = chain(Work, a=did("a"), wait=wait, b=did("b")).compile(checkpointer)
    graph = chain(Work, before=did("p"), child=child)
    for _ in range(2):
        make_app(graph).run("g", "hi", thread_id="t")
        state = go_on(make_app(graph)).state
    assert (state["count"], state["log"], state["recent"]) == (16, list("pabpab"), list("pab"))
    assert (texts(state), state["step"]) == (["hi", *"pab"] * 2, 3)


def test_parallel_and_deep_subgraphs_each_count_once(make_app):
    deep = chain(Work, inner=chain(Work, b=did("b"), c=did("c")).compile()).compile()
    graph = parallel(Work, one=chain(Work, a=did("a")).compile(), two=deep)
    state = make_app(graph).run("g", {"log": ["in"], "owner": "ana"}).state
    assert (state["count"], state["log"], state["owner"]) == (13, ["in", *"abc"], "ana")


def test_the_parent_stores_only_a_subgraphs_new_messages(make_app, stock):
    make_app(chain(Work, child=chain(Work, a=did("a")).compile())).run(
        "g", {"messages": ["x", "y"]}, thread_id="t"
    )
    _, before, *_ = stock.list({"configurable": {"thread_id": "t", "checkpoint_ns": ""}})
    assert [[m.content for m in write] for _, _, write in before.pending_writes] == [["a"]]


def test_removals_overwrites_and_several_moves_come_back(make_app):
    def tidy(state):
        return {"messages": RemoveMessage(state.messages[0].id), "log": Overwrite(["only"]), "phase": "paid"}

    child = chain(Work, tidy=tidy, ship=writes({"phase": "shipped"})).compile()
    graph = chain(Work, child=child, again=chain(Work, a=did("a")).compile())
    state = make_app(graph).run("g", {"messages": ["x", "y"], "log": ["in"]}).state
    assert (texts(state), state["log"], state["phase"]) == (["y", "a"], ["only", "a"], "shipped")


def test_subgraphs_that_are_sent_their_input_collect_in_the_parent(make_app):
    class Job(TypedDict):
        name: str
        log: list[str]

    graph = StateGraph(Work).add_node("job", chain(Job, a=lambda job: {"log": [job["name"]]}).compile())
    graph.add_conditional_edges(START, lambda state: [Send("job", {"name": name}) for name in "ab"])
    assert make_app(graph).run("g", {"log": ["a"]}).state["log"] == ["a", "a", "b"]


def test_a_command_to_the_parent_passes_the_gate(make_app):
    def graph(update):
        child = chain(Work, out=writes(Command(graph=Command.PARENT, update=update, goto="next")))
        return chain(Work, child=child.compile()).add_node("next", did("n"))

    assert make_app(graph({"count": 5})).run("g", {}).state["count"] == 16
    assert cause(StateRefused, make_app(graph({"cuont": 5})).run, "g", {}).path == "cuont"


def test_a_subgraph_without_checkpoints_runs_and_is_checked(make_app):
    def graph(node):
        return chain(Work, child=chain(Work, a=node).compile(checkpointer=False))

    assert make_app(graph(did("a"))).run("g", {}).state["count"] == 11
    assert cause(StateRefused, make_app(graph(writes({"phase": "shipped"}))).run, "g", {}).path == "phase"


@pytest.mark.parametrize("method", ["invoke", "ainvoke"])
def test_a_graph_without_checkpoints_may_be_made_by_the_node_that_calls_it(make_app, method):
    def ask(state):
        return getattr(chain(Work, a=did("a")).compile(checkpointer=False), method)({})

    assert make_app(chain(Work, ask=ask)).run("g", {}).state["log"] == ["a"]


def flaky(ran):
    def node(state):
        ran.append("flaky")
        if ran.count("flaky") == 1:
            raise ConnectionError

    return node


@pytest.mark.parametrize("called", [False, True])
def test_a_retry_resumes_its_subgraph(make_app, called):
    ran = []
    child = chain(Work, pay=lambda state: ran.append("pay"), flaky=flaky(ran)).compile()

    async def call(state, runtime):
        await child.ainvoke({})
        assert runtime.execution_info.node_attempt == 2

    graph = StateGraph(Work).add_node("child", call if called else child, retry_policy=RETRY)
    make_app(graph.add_edge(START, "child")).run("g", {})
    assert ran == ["pay", "flaky", "flaky"]


def test_a_retried_entrypoint_keeps_its_finished_tasks(make_app):
    ran = []

    @task
    def pay():
        ran.append("pay")

    @entrypoint(retry_policy=RETRY)
    async def flow(input):
        await pay()
        flaky(ran)(input)

    make_app(flow).run("g", {})
    assert ran == ["pay", "flaky", "flaky"]


def test_a_subgraph_that_a_node_calls_has_its_checkpoints_checked(make_app):
    child = chain(Work, bad=writes({"owner": 5})).compile()

    async def call(state):
        await child.ainvoke({})

    refusal = cause(StateRefused, make_app(chain(Work, call=call)).run, "g", {})
    assert (refusal.node, refusal.path) == ("bad", "owner")


def test_a_sent_subgraph_does_not_hand_back_its_own_defaults(make_app):
    class Named(Work):
        id: str = Field(default_factory=lambda: "the child's")

    graph = StateGraph(Named).add_node("job", chain(Named, a=did("a")).compile())
    graph.add_conditional_edges(START, lambda state: [Send("job", {}), Send("job", {})])
    state = make_app(graph).run("g", {"id": "the parent's"}).state
    assert (state["id"], state["count"], state["log"]) == ("the parent's", 12, ["a", "a"])


@pytest.mark.parametrize("checkpointer", [None, True])
def test_a_nested_conversation_is_stored_in_linear_space(make_app, sql, checkpointer):
    app = make_app(
        chain(AgentState, child=chain(AgentState, a=writes({"messages": "ok"})).compile(checkpointer))
    )
    for _ in range(20):
        state = app.run("g", "x" * 2000, thread_id="t").state
    assert len(state["messages"]) == 40
    tables = "SELECT blob FROM checkpoint_blobs UNION ALL SELECT blob FROM checkpoint_writes"
    assert sql(f"SELECT sum(length(blob)) FROM ({tables}) stored")[0][0] < 4 * 20 * 2000


def test_a_blocking_call_of_our_nodes_says_what_to_do(make_app):
    child = agent(replies()).compile()
    app = make_app(chain(AgentState, call=lambda state: child.invoke({"messages": "hi"})))
    assert "ainvoke" in str(cause(UsageError, app.run, "g", "hi"))


def test_a_nested_agent_pays_once_across_an_approval_and_a_refusal(make_app):
    paid = []

    @tool(approval=Approval())
    def pay() -> str:
        """Pay."""
        paid.append(1)
        return "paid"

    child = agent(replies(AIMessage("", tool_calls=[{"id": "1", "name": "pay", "args": {}}])), tools=[pay])

    def graph(other):
        return parallel(Work, child=child.compile(), other=writes(other))

    app = make_app(graph({"count": "many"}))
    app.run("g", "hi", thread_id="t")
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    assert cause(StateRefused, app.resume, "t").path == "count"
    run = make_app(graph({"count": 1})).resume("t")
    assert (paid, results(run), run.state["count"]) == ([1], ["paid"], 11)


def test_a_child_may_hand_its_managed_values_over_with_its_state(make_app):
    class Parent(TypedDict):
        text: str

    class Child(Parent):
        left: RemainingSteps

    def hand_over(state: Child):
        return Command(graph=Command.PARENT, goto="expert", update={**state, "text": "handed"})

    child = StateGraph(Child).add_node(hand_over).add_edge(START, "hand_over").compile()
    team = StateGraph(Parent).add_node("boss", child, destinations=("expert",)).add_edge(START, "boss")
    team.add_node("expert", lambda state: {"text": state["text"] + " on"})
    assert make_app(team).run("g", {"text": ""}).state == {"text": "handed on"}


@pytest.mark.slow
@pytest.mark.parametrize("holder", ["dict", "object", "method"])
def test_the_classes_of_a_graph_that_is_looked_up_are_declared(make_app, holder):
    @dataclass
    class Report:
        text: str

    class Inner(TypedDict):
        report: object

    def graph():
        inner = chain(Inner, write=lambda state: {"report": Report("fine")}, wait=wait)
        agents = {"writer": inner.compile()}

        class Team:
            def __init__(self):
                self.agents = agents

            def __call__(self, state):
                return {"log": [self.agents["writer"].invoke({})["report"].text]}

        def ask(state):
            return {"log": [agents["writer"].invoke({})["report"].text]}

        return chain(Work, ask={"dict": ask, "object": Team(), "method": Team().__call__}[holder])

    assert make_app(graph()).run("g", {}, thread_id="t").status == "awaiting_human"
    assert go_on(make_app(graph())).state["log"] == ["fine"]
