"""Plants a marker in every private place, and calls every route. Routes come from the app, so a new one is in.

All that is private holds HIDDEN and the name of its place. All that belongs to bo of acme holds THEIRS.
"""

import json
import re
from itertools import product
from typing import Annotated, TypedDict, get_args

import pytest
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import iter_route_contexts
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.types import interrupt

from tests.server.shop import said
from tests.support import until
from threadkeep import Approval, delegate, tool
from threadkeep.database.ids import new_id
from threadkeep.graphs import agent
from threadkeep.memory.store import GraphStore
from threadkeep.nodes import ModelNode, ToolsNode
from threadkeep.server.protocol import showings
from threadkeep.server.protocol.streams import Mode
from threadkeep.testing import FunctionModel, calls, together

PLACES = {
    *("field", "channel", "custom", "tokens", "notes", "system", "subgraph", "node", "graph", "thinking"),
    "verdict",
    *("argument", "result", "tool_error", "description", "question", "child", "crash"),
    *("approver", "reason", "operator", "message", "edit", "metadata", "run_metadata", "memory", "item"),
}
MODES = list(get_args(Mode))


class Output(MessagesState):
    total: int


class State(Output):
    risk: str
    verdict: str
    notes: Annotated[list, add_messages]


class Private(TypedDict):
    scratch: str


def asked(messages):
    return next(m.text for m in reversed(messages) if m.type == "human" and not m.name)


def graphs():
    """What a run hides also holds its input, so that a stranger's own runs can be told from bo's."""

    def screen(state):
        text = asked(state["messages"])
        get_stream_writer()(f"HIDDEN_custom {text}")
        GenericFakeChatModel(messages=iter([f"HIDDEN_tokens {text}"])).invoke("Is it fraud?")
        if "crash" in text:
            raise RuntimeError(f"HIDDEN_crash {text}")
        return {
            "risk": f"HIDDEN_field {text}",
            "scratch": f"HIDDEN_channel {text}",
            "notes": [AIMessage(f"HIDDEN_notes {text}")],
            "messages": [SystemMessage(f"HIDDEN_system {text}")],
            "total": 7,
        }

    async def after(state: Private):
        await inner.ainvoke({"messages": ["Think it over."]})

    @tool(effect="read")
    def look_up(what: str) -> str:
        """Look."""
        return f"HIDDEN_result {what}"

    @tool(effect="read")
    def broken(what: str) -> str:
        """Fail."""
        raise ValueError(f"HIDDEN_tool_error {what}")

    @tool(approval=Approval(description="HIDDEN_description", approvers=["HIDDEN_approver"]))
    def refund(what: str) -> str:
        """Refund."""
        return "refunded"

    def reply(messages):
        text = asked(messages)
        if messages[-1].type == "tool" or "chat" in text:
            thought = {"type": "reasoning", "reasoning": f"HIDDEN_thinking {text}"}
            return AIMessage([thought, {"type": "text", "text": "Here you are."}])
        if "vault" in text:
            return calls("vault", task=f"HIDDEN_child {text}")
        what = f"HIDDEN_argument {text}"
        return together(*(calls(name, what=what) for name in ("look_up", "broken", "refund")))

    inner = agent(FunctionModel(lambda messages: "HIDDEN_subgraph")).compile()
    tools = [look_up, broken, refund, delegate("HIDDEN_graph", name="vault")]
    desk = StateGraph(State, input_schema=MessagesState, output_schema=Output)
    desk.add_sequence([("HIDDEN_node", screen), after]).add_edge(START, "HIDDEN_node")
    desk.add_node("model", ModelNode(FunctionModel(reply), tools=tools, on_calls="tools", on_answer=END))
    desk.add_node("judge", ModelNode(FunctionModel(lambda messages: "HIDDEN_verdict"), into="verdict"))
    desk.add_edge("after", "judge").add_edge("judge", "model")
    desk.add_node("tools", ToolsNode(tools)).add_edge("tools", "model")

    def ask(state):
        interrupt(f"HIDDEN_question {asked(state['messages'])}")

    return {"g": desk, "HIDDEN_graph": StateGraph(MessagesState).add_node(ask).add_edge(START, "ask")}


class World:
    """Three threads of bo's: one waits for an approval, one for its child's question, and one has failed."""

    def __init__(self, served):
        self.served, app = served, served.app
        bo, staff = (
            served.client("bo", "user", tenant="acme"),
            served.client("HIDDEN_operator", tenant="acme"),
        )
        approver = served.client("HIDDEN_approver", "approver", tenant="acme")

        def say(client, thread, text, **more):
            body = {"assistant_id": "g", "input": said(text), "stream_mode": MODES, "stream_subgraphs": True}
            values = client.post(f"/threads/{thread}/runs/wait", json=body | more).json()
            assert ("__error__" if thread == "crash" else "__interrupt__") in values, served.call(
                app.runs.list()
            )[-1].error

        for thread in ("refund", "vault", "crash"):
            labels = {"user_id": "bo", "graph_id": "g", "note": "HIDDEN_metadata THEIRS"}
            staff.post("/threads", json={"thread_id": thread, "metadata": labels}).raise_for_status()
        say(bo, "refund", "THEIRS")
        [request] = approver.get("/approvals?mine=true").json()
        approver.post(f"/approvals/{request['id']}/reject", json={"reason": "HIDDEN_reason THEIRS"})
        bo.get(f"/threads/refund/runs/{request['run_id']}/join")
        edit = {"values": {"messages": [{"role": "user", "content": "HIDDEN_edit THEIRS"}]}}
        staff.post("/threads/refund/state", json=edit).raise_for_status()
        # A run that staff start records every mode, and bo may join it.
        say(staff, "refund", "HIDDEN_message THEIRS", metadata={"note": "HIDDEN_run_metadata THEIRS"})
        say(bo, "vault", "vault THEIRS")
        say(bo, "crash", "crash THEIRS")
        memory = staff.post("/memory", json={"user": "bo", "text": "HIDDEN_memory THEIRS"}).json()
        store = GraphStore(app.engine.memory, None, None, "acme")
        for owner, text in (("bob", "HIDDEN_item THEIRS"), ("bo", "THEIRS")):
            served.call(store.aput((owner, "notes"), "k", {"text": text}))

        self.runs = served.call(app.runs.list())
        self.threads = sorted({run.thread_id for run in self.runs})
        requests, made = served.call(app.approvals.list()), served.call(app.calls.list())
        self.records = [memory["id"], *(record.id for record in (*requests, *made[:4]))]
        self.checkpoints = {
            thread: staff.get(f"/threads/{thread}/state").json()["checkpoint"]["checkpoint_id"]
            for thread in self.threads
        }

    def places(self, names):
        """Each way to fill in a route's parameters with what is bo's."""
        known = {"assistant_id": "g", "user": "bo", "tenant": "acme", "namespace": "bo.notes", "key": "k"}
        known |= {"query": "THEIRS memory", "closed": "true", "step": "2", "stream_mode": ",".join(MODES)}
        runs = self.runs if "run_id" in names else {run.thread_id: run for run in self.runs}.values()
        threads = [
            {"thread_id": run.thread_id, "run_id": run.id, "checkpoint_id": self.checkpoints[run.thread_id]}
            for run in runs
        ]
        ids = [{"id": id} for id in (*self.records, *self.threads)] if "id" in names else [{}]
        for thread, id in product(threads if "thread_id" in names else threads[:1], ids):
            yield known | thread | id

    def requests(self, writes):
        for route in iter_route_contexts(self.served.api.routes):
            query = [p.alias for p in get_flat_params(route.dependant) if f"{{{p.alias}}}" not in route.path]
            names = {*query, *re.findall(r"{(\w+)", route.path)}
            for method, place in product(route.methods - {"HEAD"}, self.places(names)):
                is_read = method == "GET" or re.search(
                    "/(search|count|namespaces|history|checkpoint)$", route.path
                )
                if bool(is_read) == writes or route.path == "/session":
                    continue
                path = re.sub(r"{(\w+)}", lambda found, place=place: place.get(found[1], "x"), route.path)
                given = {name: place[name] for name in query if name in place}
                unscoped = {k: v for k, v in given.items() if k not in ("user", "tenant", "thread_id")}
                for params in [given, unscoped][: 1 + (given != unscoped)]:
                    for body in [None] if method == "GET" else self.bodies(route, place):
                        yield method, path, params, body

    def bodies(self, route, place):
        """Those that have only fields which the route takes."""
        if route.path.startswith("/a2a"):
            return [
                rpc(method, id=run.id) for method in ("GetTask", "SubscribeToTask") for run in self.runs
            ] + [
                rpc(method, message=message(text, contextId=thread))
                for method in ("SendMessage", "SendStreamingMessage")
                for thread, text in (("refund", "chat"), ("crash", "crash"), ("vault", "vault"))
            ]
        run = {"assistant_id": "g", "stream_mode": MODES, "stream_subgraphs": True}
        every = [
            {},
            {"value": 1},
            {"applied": True},
            {"run_id": place["run_id"]},
            {"text": "chat", "request_id": "r"},
            {"text": "chat", "request_id": "r", "graph": "g"},
            {"text": "mine", "user": "bo", "tenant": "acme"},
            {"thread_id": place["thread_id"], "if_exists": "do_nothing"},
            {"metadata": {"note": "mine"}},
            {"metadata": {"user_id": "bo"}, "tenant": "acme"},
            {"ids": self.threads},
            {"values": {"risk": "none"}},
            {"namespace": ["bo", "notes"], "key": "k", "value": {}},
            {"namespace": ["bo", "notes"], "key": "k"},
            {"namespace_prefix": ["bo"]},
            run | {"command": {"resume": {"decisions": [{"type": "approve"}]}}},
            run | {"input": {"risk": "guess"}},
            run | {"input": said("refund"), "if_not_exists": "create"},
            run | {"assistant_id": "nope", "input": "hi"},
        ]
        schema = self.served.api.openapi()["paths"].get(route.path, {}).get("post", {})
        if "RunRequest" in json.dumps(schema):
            return [body for body in every if "assistant_id" in body]
        model = route.body_field and route.body_field.field_info.annotation
        fields = {name for one in (model, *get_args(model)) for name in getattr(one, "model_fields", ())}
        return [body for body in every if body.keys() <= fields]

    def sweep(self, client, *, writes):
        for method, path, params, body in self.requests(writes):
            reply = client.request(method, path, params=params, json=body, headers={"A2A-Version": "1.0"})
            assert reply.status_code < 500, (method, path, body)
            if writes and reply.is_success:
                until(self._is_at_rest)  # or the next answer would depend on how far the worker has come
            yield (method, path, params, body), reply

    def _is_at_rest(self):
        due = "status IN ('todo', 'doing') AND scheduled_at <= now() IS NOT FALSE"
        jobs = f"SELECT 1 FROM threadkeep_queue_jobs WHERE {due}"
        return not self.served.call(self.served.app.engine.db.rows(jobs, {}))

    def stored(self):
        return [str(self.served.call(self.served.app.threads.state(thread))) for thread in self.threads] + [
            self.served.call(listing(user="bo", tenant="acme"))
            for listing in (
                self.served.app.threads.list,
                self.served.app.approvals.list,
                self.served.app.memory.list,
            )
        ]


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def message(text, **more):
    return {"messageId": new_id(), "role": "ROLE_USER", "parts": [{"text": text}], **more}


def whole(reply):
    return f"{reply.headers} {reply.text}"


@pytest.fixture
def world(serve, monkeypatch):
    # Otherwise the sweep's pace decides whether an answer is taken, or refused as a double click.
    monkeypatch.setattr(showings, "READING_SECONDS", 0)
    return World(serve(graphs(), max_open_runs=1000))


@pytest.mark.slow
def test_staff_find_every_marker_where_their_customer_finds_none(world):
    staff, bo = world.served.client(tenant="acme"), world.served.client("bo", "user", tenant="acme")
    found = " ".join(whole(reply) for _, reply in world.sweep(staff, writes=False))
    assert set(re.findall(r"HIDDEN_([a-z_]+)", found)) >= PLACES
    seen = ""
    for writes in (False, True, False):
        for sent, reply in world.sweep(bo, writes=writes):
            assert "HIDDEN" not in whole(reply), sent
            seen += reply.text
    assert all(text in seen for text in ("THEIRS", "Here you are.", '"total":7', "Waiting for a review."))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "role", "tenant"),
    [("ana", "admin", "zeta"), ("bo", "user", "zeta"), ("bo", "user", None), ("eve", "user", "acme")],
)
def test_stranger_finds_nothing_and_changes_nothing(world, name, role, tenant):
    stranger, before = world.served.client(name, role, tenant=tenant), world.stored()
    for writes in (False, True, False):
        for sent, reply in world.sweep(stranger, writes=writes):
            ids = [id for id in (*world.records, *(run.id for run in world.runs)) if id not in str(sent)]
            assert not any(secret in whole(reply) for secret in ("THEIRS", *ids)), sent
            assert role != "user" or not re.search("~[0-9a-f]{16}", whole(reply)), sent
    assert world.stored() == before


@pytest.mark.slow
@pytest.mark.parametrize(("role", "tenant"), [("admin", "zeta"), ("user", "acme")])
def test_stranger_gets_the_same_answers_when_nothing_is_there(world, role, tenant):
    def answers(name):
        client = world.served.client(name, role, tenant=tenant if role == "user" else name)
        return [
            (sent[:2], reply.status_code, reply.is_error and re.sub(r"eve\d|[0-9a-f-]{8,}", "", reply.text))
            for writes in (False, True)
            for sent, reply in world.sweep(client, writes=writes)
        ]

    there = answers("eve1")
    for thread in world.served.call(world.served.app.threads.list()):
        world.served.client().delete(f"/threads/{thread.id}")
    assert answers("eve2") == there
