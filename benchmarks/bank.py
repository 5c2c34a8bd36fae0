"""The workload of the fault tests and benchmarks: an agent that acts on a bank, and an audit of both.

A user's message is the plan that the model follows. "once:a gated_once:b+read:c" is two replies, the second
with two calls at once. Each call names an item, and the bank writes down everything that it is asked to do.
"""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.graph import START, StateGraph

from threadkeep import NOT_APPLIED, App, Approval, Call, CallFailed, RetryLater, RunFailed, ToolError, tool
from threadkeep.graphs import agent
from threadkeep.nodes import wait_for
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, calls, together

KINDS = ("read", "idempotent", "once", "reconciled", "transaction")
EXPIRY = 0.06
REFUSAL = "The bank refuses."


class Entry(NamedTuple):
    kind: str
    item: str
    key: str
    receipt: str


@dataclass(frozen=True)
class Bank:
    """The other system. Its books are files, which outlive any process, and a table for "transaction" tools."""

    folder: Path
    database: str
    pause: float = 0

    def open(self) -> None:
        with psycopg.connect(self.database) as conn:
            conn.execute("CREATE TABLE books (thread text, kind text, item text, key text, receipt text)")

    def app(self, database: str | None = None, **options: Any) -> App:
        return App(GRAPHS, database or self.database, context=lambda run: self, **options)

    def apply(self, kind: str, item: str, call: Call) -> str:
        """Only an idempotent request is known again by its key. Any other takes effect each time it comes."""
        entry = Entry(kind, item, call.key, f"receipt-{call.key if kind == 'idempotent' else uuid.uuid4()}")
        time.sleep(self.pause / 2)
        if kind == "transaction":
            call.connection.execute("INSERT INTO books VALUES (%s, %s, %s, %s, %s)", (call.thread_id, *entry))
        else:
            with open(self.folder / call.thread_id, "a") as book:
                book.write(" ".join(entry) + "\n")
        time.sleep(self.pause / 2)
        return entry.receipt

    def requests(self, thread: str) -> list[Entry]:
        book = self.folder / thread
        return [Entry(*line.split()) for line in book.read_text().splitlines()] if book.exists() else []

    def effects(self, thread: str) -> list[Entry]:
        with psycopg.connect(self.database, prepare_threshold=None) as conn:
            rows = conn.execute("SELECT kind, item, key, receipt FROM books WHERE thread = %s", (thread,))
            entries = [*self.requests(thread), *(Entry(*row) for row in rows)]
        return [entry for entry in dict.fromkeys(entries) if entry.kind != "read"]

    def look_up(self, thread: str, key: str) -> object:
        return next((entry.receipt for entry in self.requests(thread) if entry.key == key), NOT_APPLIED)


class _TooManyRequests(Exception):
    status_code = 429


def _tool(name: str, kind: str, approval: Approval | None = None, refusal: Any = None, **options: Any) -> Any:
    """The bank raises `refusal()` at each call's first attempt."""
    effect: Any = "once" if kind == "reconciled" else kind

    @tool(name=name, effect=effect, approval=approval, settle=0, backoff=0, **options)
    def act(item: str, call: Call) -> Any:
        if refusal and call.attempt == 1:
            raise refusal()
        return call.context.apply(kind, item, call)

    if kind != "read":
        undo = act.compensate(lambda call: call.context.apply(kind, f"undo-{call.args['item']}", call))
    if kind == "reconciled":
        for one in (act, undo):
            one.reconcile(lambda call: call.context.look_up(call.thread_id, call.key))
    return act


@tool(effect="read")
def wait(item: str, call: Call) -> Any:
    return wait_for("news", key=call.thread_id)


def follow_plan(messages: Sequence[BaseMessage]) -> AIMessage:
    start = max(i for i, m in enumerate(messages) if isinstance(m, HumanMessage) and not m.name)
    steps = messages[start].text.split()[sum(isinstance(m, AIMessage) for m in messages[start:]) :]
    if not steps:
        return AIMessage("done")
    if steps[0] == "fail":
        raise RuntimeError("The plan says to fail here.")
    asked = (call.split(":") for call in steps[0].split("+"))
    return together(*(calls(name, item=item) for name, item in asked))


def _without_a_model(tools: dict[str, Any]) -> Any:
    """One node follows the whole plan. The bank's refusal ends its run, and any other failure does not."""

    async def make(call: str) -> str:
        name, item = call.split(":")
        try:
            return str(await tools[name].acall(item))
        except CallFailed as failed:
            if REFUSAL in str(failed):
                raise
            return failed.call.status

    async def follow(state: AgentState) -> dict[str, Any]:
        plan, results = [m.text for m in state.messages if isinstance(m, HumanMessage) and not m.name][-1], []
        for step in plan.split():
            if step == "fail":
                raise RuntimeError("The plan says to fail here.")
            results += await asyncio.gather(*map(make, step.split("+")))
        return {"messages": [AIMessage(" ".join(results))]}

    return StateGraph(AgentState).add_node(follow).add_edge(START, "follow")


def _graphs() -> dict[str, Any]:
    tools = [_tool(kind, kind) for kind in KINDS] + [_tool(f"gated_{k}", k, Approval()) for k in KINDS]
    tools.append(_tool("expiring", "once", Approval(expires=EXPIRY)))
    tools += [
        _tool("keyed", "once", key=lambda args: args["item"]),
        _tool("gated_keyed", "once", Approval(), key=lambda args: args["item"]),
        _tool("later", "once", refusal=lambda: RetryLater(0.01), rate="100/s"),
        _tool("throttled", "idempotent", refusal=_TooManyRequests),
        _tool("refused", "once", refusal=lambda: ToolError(REFUSAL)),
        wait,
    ]
    flat = agent(FunctionModel(follow_plan), tools=tools)
    nested = StateGraph(AgentState).add_node("inner", flat.compile()).add_edge(START, "inner")
    return {"flat": flat, "nested": nested, "code": _without_a_model({one.name: one for one in tools})}


GRAPHS = _graphs()


@dataclass(frozen=True)
class Job:
    """A plan, which a person approves wherever asked. One that ends in "fail" is then undone."""

    plan: str
    graph: str = "flat"

    @property
    def undone(self) -> bool:
        return self.plan.endswith("fail")

    @property
    def items(self) -> list[str]:
        """The effects that it should have."""
        asked = [call.split(":") for call in self.plan.removesuffix("fail").replace("+", " ").split()]
        items = [item for name, item in asked if not name.endswith("read")]
        return items + [f"undo-{item}" for item in items if self.undone]


def carry_out(app: App, bank: Bank, job: Job, thread: str) -> None:
    """Take the job to its end from wherever it stands, as a client that retries and a diligent person would."""
    for _ in range(20):
        with suppress(RunFailed):
            if not (runs := app.runs.list(thread)):
                app.run(job.graph, job.plan, thread_id=thread, compensate=job.undone)
            elif not runs[0].at_rest:
                app.resume(thread)
        if not answer_inbox(app, bank, thread):
            return


def answer_inbox(app: App, bank: Bank, thread: str) -> bool:
    """Approve what waits, and settle doubts from the bank's books. Returns whether there was anything."""
    waiting = app.approvals.pending(thread)
    for request in waiting:
        if request.kind == "doubt":
            key = app.calls.get(request.call_id or "").key
            app.calls.resolve(request.id, bank.look_up(thread, key), by="ana")
        else:
            app.approvals.approve(request.id, by="ana")
    return bool(waiting)


def work(bank: Bank, job: Job, thread: str, database: str | None = None, lease: float = 15) -> None:
    """What a process that is going to be killed does."""
    with bank.app(database, lease=lease) as app:
        carry_out(app, bank, job, thread)


@dataclass
class Audit:
    """What went wrong in one thread, by item. `doubts` counts calls put before a person, which is no fault."""

    repeated: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    unapproved: list[str] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)
    doubts: int = field(default=0, compare=False)


def compare(effects: list[Entry], wanted: list[str], results: Sequence[object]) -> Audit:
    """Hold what the bank did against what was wanted, and against the results that the agent kept."""
    done = Counter(entry.item for entry in effects)
    return Audit(
        repeated=[item for item, times in done.items() if times > 1],
        lost=[entry.item for entry in effects if entry.receipt not in results],
        unapproved=[item for item in done if item not in wanted],
        stuck=[f"{item} never happened" for item in wanted if item not in done],
    )


def audit(app: App, bank: Bank, job: Job, thread: str) -> Audit:
    """Check a job that should be over. A result must be in the registry, and have reached the model."""
    effects, records, requests = bank.effects(thread), app.calls.list(thread), app.approvals.list(thread)
    [run] = [app.runs.get(run.id) for run in app.runs.list(thread)]
    told = [m.text for m in run.state.get("messages", ()) if isinstance(m, ToolMessage)]
    found = compare(effects, job.items, [c.output for c in records if c.undoes or c.output in told])
    approved = {r.call_id for r in requests if r.status == "approved"}
    found.unapproved += [
        c.args["item"]
        for c in records
        if c.tool.startswith("gated") and not c.undoes and c.attempts and c.id not in approved
    ]
    if run.status != ("failed" if job.undone else "succeeded") or not run.at_rest:
        found.stuck.append(f"the run is {run.status}: {run.error}")
    found.stuck += [
        f"{c.tool} is {c.status}"
        for c in records
        if c.status != ("compensated" if job.undone and not c.undoes and c.effect != "read" else "succeeded")
    ]
    found.doubts = sum(request.kind == "doubt" for request in requests)
    return found
