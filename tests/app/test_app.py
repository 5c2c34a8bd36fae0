"""An App's everyday behaviour, in one process."""

import asyncio
import operator
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel, field_validator

from tests.support import replies, results
from threadkeep import App, AsyncApp, Call, NotFound, RunFailed, UsageError, tool
from threadkeep.graphs import agent
from threadkeep.nodes import ApprovalNode, AskNode, ModelNode, ToolsNode, has_calls
from threadkeep.state import AgentState, Messages
from threadkeep.testing import FunctionModel, ScriptedModel, calls, together


@tool(effect="read")
def double(n: int) -> int:
    """Double a number."""
    return 2 * n


def paying(paid, **options):
    @tool(**options)
    def pay(cents: int) -> str:
        paid.append(cents)
        return "paid"

    return pay


class Log(TypedDict):
    log: Annotated[list, operator.add]


def test_agent_answers_and_records_its_call(make_app):
    app = make_app(agent(replies(together("Let me see.", calls("double", n="21"))), tools=[double]))
    run = app.run("g", "hi", thread_id="t", user="ana")
    assert (run.status, run.output, run.steps, run.state["step"]) == ("succeeded", "done", 3, 3)
    assert results(run) == ["42"]
    [call] = app.calls.list(thread_id="t")
    assert (call.run_id, call.step, call.tool, call.args, call.output) == (run.id, 2, "double", {"n": 21}, 42)
    assert (call.status, call.attempts, call.reasoning) == ("succeeded", 1, "Let me see.")
    assert call.latency_ms > 0
    assert call.started_at < call.ended_at
    assert app.threads.state("t") == run.state
    assert [(t.id, t.user, t.status) for t in app.threads.list()] == [("t", "ana", "succeeded")]


def test_thread_goes_on_in_another_app_and_run_fields_start_afresh(make_app):
    graph = agent(FunctionModel(lambda messages: f"{len(messages)} so far"))
    first = make_app(graph).run("g", {"messages": ["a"], "goal": "x", "working": {"k": 1}}, thread_id="t")
    app = make_app(graph)
    second, third = app.run("g", "b", thread_id="t"), app.run("g", "c", thread_id="t")
    assert [run.output for run in (first, second, third)] == ["1 so far", "3 so far", "5 so far"]
    assert (third.state["goal"], third.state["working"], third.state["step"]) == (None, {}, 1)
    assert app.runs.get(first.id).output == "1 so far"
    assert app.resume("t") == third


def test_warm_app_sees_a_turn_that_another_app_took(make_app):
    graph = agent(FunctionModel(lambda messages: " ".join(m.text for m in messages[::2])))
    one, other = make_app(graph), make_app(graph)
    one.run("g", "a", thread_id="t").state["messages"][0].content = "changed"
    assert one.run("g", "b", thread_id="t").output == "a b"
    other.run("g", "c", thread_id="t")
    assert one.run("g", "d", thread_id="t").output == "a b c d"


def test_mistakes_go_back_to_the_model(make_app):
    @tool(effect="read")
    def broken() -> str:
        raise KeyError("sku")

    unreadable = AIMessage(
        "", invalid_tool_calls=[{"name": "double", "args": "{oops", "id": "x", "error": "Bad JSON"}]
    )
    reply = together(
        calls("double", n="x"), calls("double", n=1, m=2), calls("nope\0"), calls("broken"), unreadable
    )
    app = make_app(agent(replies(reply), tools=[double, broken]))
    wrong, extra, unknown, raised, garbled = results(app.run("g", "hi"))
    assert "n: Input should be a valid integer" in wrong
    assert "m: Extra inputs" in extra
    assert "The tools are: double, broken" in unknown
    assert raised == "Error: KeyError: 'sku'"
    assert "Bad JSON" in garbled
    assert [call.status for call in app.calls.list()] == ["failed"] * 5


def test_parallel_calls_run_at_once_with_keys_of_their_own(make_app):
    together_now, keys = threading.Barrier(3, timeout=10), []

    @tool
    def meet(call: Call) -> str:
        keys.append(call.key)
        together_now.wait()
        return call.context["token"]

    app = make_app(agent(replies(together(*[calls("meet")] * 3)), tools=[meet]))
    assert results(app.run("g", "hi", context={"token": "x"})) == ["x"] * 3
    assert sorted(keys) == sorted({call.key for call in app.calls.list()})


@pytest.mark.parametrize("with_approval_node", [True, False])
def test_hand_wired_graph_pauses_for_approval(make_app, with_approval_node):
    class State(TypedDict):
        messages: Messages

    paid = []
    tools = [paying(paid, approval=True), double]
    graph = StateGraph(State)
    graph.add_node(
        "model", ModelNode(replies(together(calls("pay", cents=5), calls("double", n=1))), tools=tools)
    )
    graph.add_node("approval", ApprovalNode(tools)).add_node("tools", ToolsNode(tools))
    graph.add_conditional_edges(
        "model", has_calls, {True: "approval" if with_approval_node else "tools", False: END}
    )
    graph.add_edge(START, "model").add_edge("approval", "tools").add_edge("tools", "model")
    app = make_app(graph)
    assert app.run("g", "hi", thread_id="t").status == app.resume("t").status == "awaiting_human"
    assert len(app.calls.list(tool="double")) == (not with_approval_node)
    [request] = app.approvals.pending()
    assert (request.thread_id, request.tool, request.args, paid) == ("t", "pay", {"cents": 5}, [])
    make_app().approvals.approve(request.id, by="ana")
    assert results(make_app(graph).resume("t")) == ["paid", "2"]
    assert paid == [5]
    assert [call.attempts for call in app.calls.list()] == [1, 1]


def test_typed_question_takes_only_an_answer_that_fits(make_app):
    class Seat(BaseModel):
        row: int

        @field_validator("row")
        @classmethod
        def lucky(cls, row):
            assert row != 13
            return row

    class State(AgentState):
        seat: Seat | None = None

    graph = (
        StateGraph(State)
        .add_node("ask", AskNode("Which seat?", into="seat", answer=Seat))
        .add_edge(START, "ask")
    )
    app = make_app(graph)
    app.run("g", {}, thread_id="t")
    [request] = app.approvals.pending()
    assert (request.kind, request.question) == ("question", "Which seat?")
    with pytest.raises(UsageError, match="row"):
        app.approvals.answer(request.id, {"row": "front"}, by="ana")
    app.approvals.answer(request.id, {"row": 13}, by="ana")
    assert app.resume("t").status == "awaiting_human"
    app.approvals.answer(app.approvals.pending()[0].id, {"row": 12}, by="ana")
    assert app.resume("t").output["seat"] == Seat(row=12)


def test_any_graph_runs_with_sends_and_interrupts(make_app):
    def ask(state):
        return {"log": [interrupt(f"first {state['n']}") + interrupt(f", second {state['n']}")]}

    graph = (
        StateGraph(Log)
        .add_node(ask)
        .add_conditional_edges(START, lambda _: [Send("ask", {"n": n}) for n in "ab"])
    )
    app = make_app(graph)
    run = app.run("g", {"log": []}, thread_id="t")
    while run.status == "awaiting_human":
        request = app.approvals.pending()[0]
        app.approvals.answer(request.id, request.question, by="ana")
        run = app.resume("t")
    assert run.output == {"log": ["first a, second a", "first b, second b"]}
    assert len(app.approvals.list()) == 4


def test_functional_api_runs_and_pauses(make_app):
    ran = []

    @task
    def work(n):
        ran.append(n)
        return n + 1

    @entrypoint()
    def flow(n):
        return work(n).result() + interrupt("more?")

    app = make_app(flow)
    assert app.run("g", 1, thread_id="t").status == "awaiting_human"
    app.approvals.answer(app.approvals.pending()[0].id, 10, by="ana")
    assert (app.resume("t").output, app.resume("t").output, ran) == (12, 12, [1])


def test_failed_run_resumes_at_the_step_that_failed(make_app):
    down = [ValueError("no route")]

    def one(state):
        return {"log": [1]}

    def route(state):
        if down:
            raise down.pop()
        return "two"

    graph = StateGraph(Log).add_node(one).add_node("two", lambda state: {"log": [2]})
    app = make_app(graph.add_edge(START, "one").add_conditional_edges("one", route))
    with pytest.raises(RunFailed, match="ValueError: no route") as raised:
        app.run("g", {"log": []}, thread_id="t")
    assert isinstance(raised.value.__cause__, ValueError)
    assert (raised.value.run.status, raised.value.run.stop_reason) == ("failed", "error")
    run = app.resume("t")
    assert (run.id, run.output, run.error, run.stop_reason) == (
        raised.value.run.id,
        {"log": [1, 2]},
        None,
        None,
    )


def test_max_steps_holds_across_resumes(make_app):
    app = make_app(agent(replies(*[calls("double", n=1)] * 3), tools=[double]))
    for attempt in (lambda: app.run("g", "hi", thread_id="t", max_steps=4), lambda: app.resume("t")):
        with pytest.raises(RunFailed, match="limit of 4 steps") as raised:
            attempt()
        assert (raised.value.run.stop_reason, raised.value.run.steps) == ("max_steps", 4)
    assert app.resume("t", max_steps=7).steps == 7


def test_usage_adds_up_across_a_pause(make_app):
    usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
    script = [
        calls("pay", cents=1).model_copy(update={"usage_metadata": usage}),
        AIMessage("ok", usage_metadata=usage),
    ]
    app = make_app(agent(ScriptedModel(script), tools=[paying([], approval=True)]))
    assert app.run("g", "hi", thread_id="t").usage.total_tokens == 12
    app.approvals.reject(app.approvals.pending()[0].id, by="ana")
    assert app.resume("t").usage.input_tokens == 20


def test_stream_gives_typed_events_in_order(make_app):
    app = make_app(
        agent(replies(together("One moment", calls("pay", cents=5))), tools=[paying([], approval=True)])
    )
    events = list(app.stream("g", "hi", thread_id="t"))
    assert [event.type for event in events] == ["status", "text", "text", "call", "request", "status"]
    app.approvals.approve(events[-2].request.id, by="ana")
    events = list(app.stream_resume("t"))
    assert [event.call.status for event in events if event.type == "call"] == ["started", "succeeded"]
    assert events[-1].run.output == "done"


def test_blocking_app_works_from_many_threads_and_inside_a_running_loop(make_app):
    app = make_app(agent(replies(calls("double", n=2)), tools=[double]))

    async def notebook():
        return app.run("g", "hi", thread_id="shared")

    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda _: asyncio.run(notebook()), range(8)))
    assert sorted(len(run.state["messages"]) for run in runs) == list(range(4, 33, 4))


def test_async_app_can_be_used_on_one_loop_after_another(database):
    app = AsyncApp({"g": agent(replies())}, database)

    async def turn():
        async with app:
            return await app.run("g", "hi", thread_id="t")

    assert [len(asyncio.run(turn()).state["messages"]) for _ in range(2)] == [2, 4]


def test_nothing_connects_before_use(tmp_path):
    with App({"g": agent("anthropic:any")}, tmp_path / "db"):
        assert list(tmp_path.iterdir()) == []


def test_nodes_outside_an_app_say_what_they_need():
    graph = agent(replies()).compile()
    with pytest.raises(UsageError, match="needs an App"):
        graph.invoke({"messages": ["hi"]})
    with pytest.raises(UsageError, match="needs an App"):
        asyncio.run(graph.ainvoke({"messages": ["hi"]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thread_id": ""}, "must not be empty"),
        ({"thread_id": "a\0b"}, "must not hold"),
        ({"thread_id": "x" * 6000}, "the limit is 256"),
        ({"thread": "t"}, "no option 'thread'"),
        ({"max_steps": 0}, "1 or more"),
        ({"on_busy": "drop"}, "wait, reject, supersede"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_stored(make_app, options, message):
    app = make_app(agent(replies()))
    with pytest.raises(UsageError, match=message):
        app.run("g", "hi", **options)
    assert app.threads.list() == []


def test_a_thread_keeps_its_user_and_its_graph(make_app):
    app = make_app({"g": agent(replies()), "other": agent(replies())})
    app.run("g", "hi", thread_id="t", user="ana")
    with pytest.raises(UsageError, match="another user"):
        app.run("g", "hi", thread_id="t", user="bo")
    with pytest.raises(UsageError, match="belongs to the graph 'g'"):
        app.run("other", "hi", thread_id="t")
    with pytest.raises(UsageError, match="Its graphs are: 'g', 'other'"):
        app.run("nope", "hi")
    with pytest.raises(NotFound):
        app.resume("nope")
    assert len(app.runs.list()) == 1


def test_request_that_is_submitted_again_gets_its_answer(make_app):
    app = make_app(agent(replies("Done.")))
    app.run("g", "hi", thread_id="t", request_id="r")
    run = app.submit("g", "hi", thread_id="t", request_id="r")
    assert (run.status, run.output) == ("succeeded", "Done.")
    assert [e.run.at_rest for e in app.events(run.id) if e.type == "status"] == [False, False, True]


@pytest.mark.slow
def test_an_app_can_be_closed_at_exit(database):
    code = """
import atexit, sys
from tests.support import replies
from threadkeep import App
from threadkeep.graphs import agent
app = App({"g": agent(replies())}, sys.argv[1])
atexit.register(app.close)
app.run("g", "Hi")
"""
    assert subprocess.run([sys.executable, "-c", code, database], capture_output=True, text=True).stderr == ""
