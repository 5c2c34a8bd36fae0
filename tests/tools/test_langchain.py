"""LangChain's tools in our nodes, and our middleware in its agent."""

import os
import signal
import subprocess
import sys
import threading
from typing import Annotated

import pytest
from langchain.agents import AgentState as LangChainState
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ToolRetryMiddleware, wrap_tool_call
from langchain_core import tools as lc
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolRuntime
from langgraph.types import Command, interrupt

from tests.support import replies, results, until
from tests.tools.chat import Chat
from threadkeep import App, Approval, Call, RunFailed, UsageError, tool
from threadkeep.graphs import agent
from threadkeep.nodes import outages
from threadkeep.nodes.middleware import ThreadkeepMiddleware
from threadkeep.state import AgentState
from threadkeep.testing import calls, kills, together
from threadkeep.tools.langchain import current_call


class Ours(AgentState):
    city: str = ""


class Theirs(LangChainState):
    city: str


def in_our_nodes(script, tools):
    return agent(replies(*script), tools=tools, state=Ours)


def in_their_agent(script, tools):
    plain = [t for t in tools if isinstance(t, lc.BaseTool)]
    middleware = ThreadkeepMiddleware([t for t in tools if not isinstance(t, lc.BaseTool)])
    return create_agent(Chat(script=script), plain, state_schema=Theirs, middleware=[middleware])


@pytest.fixture(params=[in_our_nodes, in_their_agent])
def build(request):
    return request.param


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @lc.tool
    def pay(cents: int) -> str:
        """Pay."""
        paid.append((cents, current_call().key))
        if cents == 13:
            raise TimeoutError
        if cents == 14:
            raise ValueError("no funds")
        return f"paid {cents}"

    return pay


def test_every_kind_of_tool_runs_and_is_recorded(build, make_app):
    @lc.tool
    async def add(a: int, b: int = 2) -> int:
        """Add."""
        return a + b

    class Upper(lc.BaseTool):
        name: str = "upper"
        description: str = "Shout."

        def _run(self, text: str):
            return text.upper()

    @lc.tool
    def where(city: Annotated[str, InjectedState("city")], runtime: ToolRuntime) -> str:
        """Where."""
        return f"{city} {runtime.context['who']} {runtime.state['city']}"

    @lc.tool
    def refuse() -> str:
        """Refuse."""
        raise lc.ToolException("closed today")

    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    double = lc.StructuredTool(name="double", args_schema=schema, func=lambda n: n * 2)
    old = lc.Tool("old", lambda text: text[::-1], "Reverse.")
    reply = together(
        calls("add", a=1),
        calls("upper", text="hi"),
        calls("where"),
        calls("double", n=4),
        calls("old", __arg1="abc"),
        calls("refuse"),
        calls("add", a="one"),
        calls("add", a=1, dry_run=True),
        calls("missing"),
    )
    app = make_app(build([reply], [add, Upper(), where, refuse, double, old]))
    said = results(app.run("g", {"messages": ["go"], "city": "Oslo"}, context={"who": "ana"}))
    assert said[:6] == ["3", "HI", "Oslo ana Oslo", "8", "cba", "Error: closed today"]
    assert [text[:8] for text in said[6:]] == ["Not run."] * 3
    assert [c.effect for c in app.calls.list(status="succeeded")] == ["once"] * 5


def test_a_model_cannot_give_an_injected_argument(build, make_app):
    seen = []

    @lc.tool
    def where(city: Annotated[str, InjectedState("city")]) -> str:
        """Where."""
        seen.append(city)

    app = make_app(build([calls("where", city="Rome"), calls("where")], [where]))
    app.run("g", {"messages": ["go"], "city": "Oslo"})
    assert set(seen) == {"Oslo"}


def test_approval_sees_validated_arguments_and_survives_a_restart(build, make_app, pay, paid):
    gated = tool(pay, approval=Approval(when=lambda args: args["cents"] > 100))
    script = [calls("pay", cents=5), together(calls("pay", cents="500"), calls("pay", cents=600))]
    assert make_app(build(script, [gated])).run("g", "go", thread_id="t").status == "awaiting_human"
    app = make_app(build(script, [gated]))
    first, second = sorted(app.approvals.pending(), key=lambda request: int(request.args["cents"]))
    app.approvals.approve(first.id, by="ana", args={"cents": 400})
    assert app.resume("t").status == "awaiting_human"
    app.approvals.reject(second.id, by="ana")
    assert app.resume("t").output == "done"
    assert set(paid) == {(c.args["cents"], c.key) for c in app.calls.list(status="succeeded")}
    assert [cents for cents, _ in paid] == [5, 400]


def test_a_command_is_applied_when_it_is_answered_from_the_registry(build, make_app, pay):
    moves = []

    @lc.tool
    def move(to: str, runtime: ToolRuntime) -> Command:
        """Move."""
        moves.append(to)
        return Command(
            update={"city": to, "messages": [ToolMessage("moved", tool_call_id=runtime.tool_call_id)]}
        )

    script = [together(calls("move", to="Rome"), calls("pay", cents=1))]
    app = make_app(build(script, [move, tool(pay, approval=True)]))
    app.run("g", "go", thread_id="t")
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    run = app.resume("t")
    assert (run.state["city"], results(run), moves) == ("Rome", ["moved", "paid 1"], ["Rome"])


def test_a_handled_timeout_is_still_a_doubt(build, make_app):
    @lc.tool
    def send() -> str:
        """Send."""
        raise lc.ToolException("try again") from TimeoutError()

    send.handle_tool_error = True
    app = make_app(build([calls("send")], [send]))
    assert app.run("g", "go", thread_id="t").status == "awaiting_human"
    app.calls.resolve(app.calls.list(status="in_doubt")[0].id, "sent", by="ana")
    assert results(app.resume("t"))[0].endswith("sent")


def test_a_blocking_tool_that_outlives_its_timeout_is_still_recorded(build, make_app):
    go = threading.Event()
    slow = lc.StructuredTool.from_function(lambda: go.wait(20) and "late", name="slow", description="Slow.")
    app = make_app(build([calls("slow")], [tool(slow, timeout=0.2)]))
    assert app.run("g", "go").status == "awaiting_human"
    go.set()
    assert until(lambda: app.calls.list(status="succeeded"))[0].output == "late"


def test_a_reading_tool_can_ask(build, make_app):
    ask = lc.StructuredTool.from_function(lambda: interrupt("Which?"), name="ask", description="Ask.")
    app = make_app(build([calls("ask")], [tool(ask, effect="read")]))
    app.run("g", "go", thread_id="t")
    app.approvals.answer(app.approvals.pending()[0].id, "red", by="ana")
    assert results(app.resume("t")) == ["red"]


def test_a_fresh_app_can_undo_a_run(build, make_app, pay):
    undone = []

    def graph():
        (undoable := tool(pay)).compensate(lambda call: undone.append(call.output))
        return build([calls("pay", cents=5)], [undoable])

    run = make_app(graph()).run("g", "go")
    make_app(graph()).compensate(run.id)
    assert undone == ["paid 5"]


def test_a_new_message_withdraws_the_request(build, make_app, pay, paid):
    app = make_app(build([calls("pay", cents=5)], [tool(pay, approval=True)]))
    app.run("g", "go", thread_id="t")
    assert results(app.run("g", "no, wait", thread_id="t"))[0].startswith("Not run.")
    assert ([c.status for c in app.calls.list()], paid) == (["withdrawn", "pending"], [])


@pytest.mark.parametrize("order", [1, -1])
def test_a_retrying_middleware_on_either_side_repeats_no_effect(make_app, pay, paid, order):
    @wrap_tool_call
    async def twice(request, handler):
        await handler(request)
        return await handler(request)

    middleware = [twice, ThreadkeepMiddleware(), ToolRetryMiddleware(initial_delay=0)][::order]
    script = [calls("pay", cents=5), calls("pay", cents=13)]
    app = make_app(create_agent(Chat(script=script), [pay], middleware=middleware))
    assert app.run("g", "go").status == "awaiting_human"
    script[1:] = [calls("pay", cents=14)]
    app = make_app(create_agent(Chat(script=script), [pay], middleware=middleware))
    assert app.run("g", "go").status == "succeeded"
    assert [cents for cents, _ in paid] == [5, 13, 5, 14]


def test_the_policy_holds_for_the_agents_own_copy_of_a_tool(make_app, pay, paid):
    middleware = [ThreadkeepMiddleware([tool(pay, approval=True)])]
    chat = Chat(script=[calls("pay", cents=5)])
    assert (
        make_app(create_agent(chat, [pay], middleware=middleware)).run("g", "go").status == "awaiting_human"
    )
    assert (paid, chat.offered) == ([], [["pay"]])


def test_a_reused_reply_id_is_a_new_call_and_usage_counts(make_app, pay, paid):
    app = make_app(in_their_agent([calls("pay", cents=5)], [pay]))
    runs = [app.run("g", "go", thread_id="t") for _ in range(2)]
    assert (len(set(paid)), runs[1].usage.total_tokens) == (2, 22)
    with pytest.raises(RunFailed, match="limit of 5 tokens"):
        app.run("g", "go", max_tokens=5)
    assert "no tool 'pay'" in results(app.run("g", "go", tools=[]))[0]


@pytest.mark.parametrize(
    ("cents", "decision", "done"),
    [(500, "approve", ["mail", "refund"]), (500, "reject", []), (5, None, ["mail", "refund"])],
)
def test_an_effect_waits_for_the_approvals_of_its_reply(make_app, build, cents, decision, done):
    acted = []

    @tool(approval=Approval(when=lambda args: args["cents"] > 100))
    def refund(cents: int):
        acted.append("refund")

    mail = tool(lambda: acted.append("mail"), name="mail")
    app = make_app(build([together(calls("mail"), calls("refund", cents=cents))], [refund, mail]))
    run = app.run("g", "go", thread_id="t", user="kim")
    if decision:
        [request] = app.approvals.pending()
        assert (run.status, acted) == ("awaiting_human", [])
        getattr(app.approvals, decision)(request.id, by="ana")
        run = app.resume("t")
    assert (run.status, sorted(acted)) == ("succeeded", done)
    assert "ana" not in str(results(run))


def test_our_own_tools_artifacts_and_hand_offs_work_in_their_agent(make_app):
    @tool
    def move(to: str, call: Call) -> dict:
        return {"key": call.key}

    move.updates(lambda call: {"city": call.args["to"]})

    @lc.tool(response_format="content_and_artifact")
    def search():
        """Search."""
        return "one page", [Document("text")]

    @lc.tool
    def leave(runtime: ToolRuntime):
        """Leave."""
        return Command(
            goto="other", graph=Command.PARENT, update={"messages": runtime.state["messages"][:-1]}
        )

    inner = in_their_agent([calls("move", to="Rome"), calls("search"), calls("leave")], [move, search, leave])
    graph = StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner")
    graph.add_node("other", lambda state: {"messages": [("ai", "taken over")]})
    run = make_app(graph).run("g", "go")
    assert (run.output, run.state["messages"][4].artifact) == ("taken over", [Document("text")])
    assert make_app(in_their_agent([calls("move", to="Rome")], [move])).run("g", "go").state["city"] == "Rome"


def test_without_an_app_nothing_runs(pay, paid):
    with pytest.raises(UsageError, match="needs an App"):
        in_their_agent([calls("pay", cents=5)], [pay]).invoke({"messages": ["go"]})
    assert paid == []


def run_their_agent(database, ledger, die):
    @lc.tool
    def pay(cents: int) -> str:
        """Pay."""
        with ledger.open("a") as file:
            print(cents, file=file)
        if die:
            os.kill(os.getpid(), signal.SIGKILL)

    with App({"g": in_their_agent([calls("pay", cents=5)], [pay])}, database) as app:
        return app.run("g", "go", thread_id="t", request_id="r").status


def test_their_agent_killed_in_mid_call_waits_for_a_person(database, tmp_path):
    assert kills.kill_at(None, run_their_agent, database, tmp_path / "paid", True).killed
    assert run_their_agent(database, tmp_path / "paid", False) == "awaiting_human"
    assert (tmp_path / "paid").read_text() == "5\n"


@pytest.mark.slow
def test_langchain_and_mcp_are_optional():
    code = """
import sys
sys.modules.update(dict.fromkeys(["langchain", "mcp"]))
import threadkeep.graphs, threadkeep.tools.langchain, threadkeep.engine.execution
for name in ("nodes.middleware", "tools.mcp"):
    try:
        __import__("threadkeep." + name)
    except threadkeep.UsageError as error:
        print(error)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).count("pip install") == 2


@wrap_tool_call
async def friendly(request, handler):
    try:
        return await handler(request)
    except Exception as error:
        return ToolMessage(f"It broke: {error!r}", tool_call_id=request.tool_call["id"])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("called", [False, True])
def test_code_that_catches_every_exception_cannot_swallow_a_pause(make_app, pay, paid, order, called):
    middleware = [friendly, ThreadkeepMiddleware([tool(pay, approval=True)])][::order]
    payer = create_agent(Chat(script=[calls("pay", cents=5)]), [pay], middleware=middleware)

    async def ask(state):
        try:
            return await payer.ainvoke(state)
        except Exception:
            return {"messages": [("ai", "It broke")]}

    app = make_app(StateGraph(MessagesState).add_node(ask).add_edge(START, "ask") if called else payer)
    assert (app.run("g", "Pay", thread_id="t").status, paid) == ("awaiting_human", [])
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    assert (results(app.resume("t")), len(paid)) == (["paid 5"], 1)


@pytest.mark.slow
@pytest.mark.parametrize(("fallback", "asked"), [(False, 3), (True, 1)])
def test_their_agent_sleeps_through_an_outage_unless_it_has_a_fallback(
    make_app, monkeypatch, fallback, asked
):
    monkeypatch.setattr(outages, "_SHORTEST", 0.05)
    tries = []

    class Down(Chat):
        def _generate(self, *args, **options):
            tries.append(1)
            if len(tries) < 3:
                raise ConnectionError
            return super()._generate(*args, **options)

    outer = [ModelFallbackMiddleware(Chat(script=[]))] if fallback else []
    app = make_app(create_agent(Down(script=[]), middleware=[*outer, ThreadkeepMiddleware()]))
    with app.worker():
        assert (app.wait(app.submit("g", "Hi").id, timeout=20).output, len(tries)) == ("done", asked)
