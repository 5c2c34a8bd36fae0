"""A remote agent, served by the A2A SDK's own server on loopback."""

import asyncio
import signal
import socket
import threading

import pytest
import uvicorn
from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from langgraph.graph import START, StateGraph
from starlette.applications import Starlette

from tests.graphs import victims
from tests.graphs.crew import boss
from tests.server.serving import Served
from tests.server.shop import shop
from tests.support import until
from threadkeep import RunFailed
from threadkeep.graphs import remote_agent
from threadkeep.nodes.remote import RemoteNode
from threadkeep.state import AgentState
from threadkeep.testing import kills


class Far(AgentExecutor):
    """Does what its message says. `hold` names a method whose answer is kept back until `go` is set."""

    def __init__(self):
        self.heard, self.cancelled, self.go = [], [], threading.Event()
        self.hold, self.holding, self.down = None, threading.Event(), False

    async def execute(self, context, event_queue):
        self.heard.append(text := context.get_user_input())
        if text == "no task":
            return await event_queue.enqueue_event(helpers.new_text_message("at once"))
        if not context.current_task:
            await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        if text == "ask":
            return await task.requires_input(task.new_agent_message([types.Part(text="Which day?")]))
        if text == "fail":
            return await task.failed(task.new_agent_message([types.Part(text="No seats")]))
        await asyncio.sleep(0.05)
        await task.start_work()
        if text == "slow":
            await asyncio.to_thread(self.go.wait, 30)
        if text == "chunks":
            for place, chunk in enumerate(["AB", "12 costs $1", "20."]):
                await task.add_artifact([types.Part(text=chunk)], artifact_id="first", append=place > 0)
        await task.add_artifact([types.Part(text=f"did {text}")])
        await task.complete()

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


class Handler(DefaultRequestHandler):
    async def on_message_send(self, params, context):
        return await self.held("send", await super().on_message_send(params, context))

    async def on_get_task(self, params, context):
        if self.agent_executor.down:
            raise RuntimeError("down")
        return await self.held("get", await super().on_get_task(params, context))

    async def held(self, method, answer):
        if (far := self.agent_executor).hold == method:
            far.holding.set()
            await asyncio.to_thread(far.go.wait, 30)
        return answer


@pytest.fixture(scope="module")
def server():
    far, listening = Far(), socket.create_server(("127.0.0.1", 0))
    far.url = f"http://127.0.0.1:{listening.getsockname()[1]}"
    interface = types.AgentInterface(url=f"{far.url}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
    card = types.AgentCard(name="far", version="1", supported_interfaces=[interface])
    routes = create_agent_card_routes(card) + create_jsonrpc_routes(
        Handler(far, InMemoryTaskStore(), card), "/rpc"
    )
    running = uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_config=None))
    (thread := threading.Thread(target=running.run, args=([listening],))).start()
    until(lambda: running.started)
    yield far
    running.should_exit = True
    thread.join()


@pytest.fixture
def far(server):
    server.__init__()
    yield server
    server.go.set()


@pytest.fixture
def app(make_app, far):
    return make_app({"top": boss("far"), "far": remote_agent(far.url)})


def test_answers_with_and_without_a_task(app):
    assert app.run("top", "this").output == "did this"
    assert app.run("far", "no task").output == "at once"


def test_chunks_of_an_artifact_are_one_text(app):
    assert app.run("far", "chunks").output == "AB12 costs $120.\ndid chunks"


def test_input_required_is_a_question_in_our_inbox(app, far):
    run = app.run("top", "ask")
    for answer in ("ask", "Monday"):
        [request] = app.approvals.pending(run.thread_id)
        assert (request.kind, request.question) == ("question", "Which day?")
        app.approvals.answer(request.id, answer, by="ana")
        run = app.resume(run.thread_id)
    assert (run.output, far.heard) == ("did Monday", ["ask", "ask", "Monday"])


@pytest.mark.slow
def test_cancel_reaches_the_remote_task(app, far):
    with app.worker():
        run = app.submit("top", "slow")
        [sent] = until(lambda: app.calls.list(status="succeeded"))
        app.cancel(run.thread_id)
    assert far.cancelled == [sent.output["task_id"]]


def killed_during(method, text, far, database):
    far.hold = method
    with kills.Child(victims.ask_remote, database, far.url, text) as child:
        assert far.holding.wait(30)
        child.send(signal.SIGKILL)
        assert child.wait().killed
    far.go.set()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["send", "get"])
def test_restart_reattaches_after_a_kill_in_mid_call(app, far, database, method):
    killed_during(method, "slow", far, database)
    assert (app.resume("t").output, far.heard) == ("did slow", ["slow"])


@pytest.mark.slow
def test_a_message_that_cannot_be_traced_is_put_in_doubt_and_not_sent_again(app, far, database):
    killed_during("send", "no task", far, database)
    assert app.resume("t").status == "awaiting_human"
    assert ([request.kind for request in app.approvals.pending("t")], far.heard) == (["doubt"], ["no task"])


def test_long_task_is_left_alone_between_looks(make_app, far):
    node = RemoteNode(far.url, patience=0.2)
    app = make_app(StateGraph(AgentState).add_node("far", node).add_edge(START, "far"))
    assert app.run("g", "slow", thread_id="t").status == "awaiting_tool"
    far.go.set()
    assert (until(lambda: app.resume("t").output), far.heard) == ("did slow", ["slow"])


def test_outage_fails_the_run_and_resume_follows_the_same_task(app, far):
    far.down = True
    with pytest.raises(RunFailed, match="Resume the thread"):
        app.run("top", "this", thread_id="t")
    far.down = False
    assert (app.resume("t").output, far.heard) == ("did this", ["this"])


def test_failed_task_fails_the_run(app):
    with pytest.raises(RunFailed, match="failed: 'No seats'"):
        app.run("far", "fail")


def test_headers_go_only_to_the_address_that_was_given(make_app, far):
    other_name = far.url.replace("127.0.0.1", "localhost")
    with pytest.raises(RunFailed, match="not meant for"):
        make_app(remote_agent(other_name, headers={"Authorization": "x"})).run("g", "this")
    assert far.heard == []


@pytest.mark.slow
def test_our_own_server_can_be_the_remote_agent(make_app, new_database):
    served = Served(shop([]), new_database())
    try:
        headers = {"Authorization": f"Bearer {served.token('bo', 'user')}"}
        app = make_app(remote_agent(f"{served.url}/a2a/g", headers=headers))
        assert [app.run("g", text, thread_id="t").output for text in "ab"] == ["You said a", "You said b"]
    finally:
        served.stop()
