"""A tool that a node, a `@task` or another tool calls is recorded, gated and recovered."""

import asyncio
import contextlib
import itertools
import operator
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, TypedDict

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, Send, interrupt
from pydantic import BaseModel, SecretStr

from tests.support import replies, results
from threadkeep import NOT_APPLIED, Approval, Call, CallFailed, EditRefused, RunFailed, ToolError, tool
from threadkeep.calls import direct
from threadkeep.graphs import agent
from threadkeep.testing import calls, replay


class State(TypedDict, total=False):
    items: list
    done: Annotated[list, operator.add]


class Receipt(BaseModel):
    cents: int
    fee: Decimal
    at: datetime


def single(node, **options):
    return StateGraph(State).add_node("work", node, **options).add_edge(START, "work")


def decide(app, how="approve", **options):
    for request in app.approvals.pending():
        getattr(app.approvals, how)(request.id, by="ana", **options)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @tool(approval=Approval(when=lambda args: args["cents"] > 100))
    def pay(cents: int, call: Call) -> Receipt:
        if cents < 0:
            raise ToolError("Declined.")
        paid.append(cents)
        return Receipt(cents=cents, fee=Decimal("0.10"), at=datetime.now(UTC))

    return pay


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(direct, "PATIENCE", 0.2)


def test_a_nodes_calls_wait_for_approval_and_are_answered_from_the_record(make_app, pay, paid):
    seen = []

    def work(state):
        seen.append(pay(5))
        return {"done": [pay(5), pay(cents=500)]}

    assert make_app(single(work)).run("g", {}, thread_id="t").status == "awaiting_human"
    assert paid == [5, 5]
    decide(app := make_app(single(work)), args={"cents": 400})
    done = app.resume("t").output["done"]
    assert paid == [5, 5, 400]
    assert seen[0] == seen[1]
    assert (type(done[1]), done[1].fee) == (Receipt, Decimal("0.10"))
    assert [(call.status, call.node) for call in app.calls.list()] == [("succeeded", "work")] * 3


def test_outside_a_run_a_tool_is_a_plain_function(pay, paid):
    assert pay(500).cents == pay(500, Call()).cents == asyncio.run(pay.acall(cents=500)).cents
    assert paid == [500] * 3


def test_a_call_with_no_result_raises(make_app, pay, paid):
    def work(state):
        statuses = []
        for cents in (-1, "many", 500):
            try:
                pay(cents)
            except CallFailed as failed:
                statuses.append(failed.call.status)
        return {"done": statuses}

    app = make_app(single(work))
    app.run("g", {}, thread_id="t")
    decide(app, "reject")
    assert app.resume("t").output["done"] == ["failed", "failed", "rejected"]
    assert (paid, app.calls.list()[0].attempts) == ([], 1)


@pytest.mark.parametrize("seed", range(3))
def test_calls_are_found_again_in_any_order(make_app, pay, paid, seed):
    shuffle = random.Random(seed)

    async def later(cents):
        await asyncio.sleep(shuffle.random() / 50)
        return (await pay.acall(cents)).cents

    async def work(state):
        return {"done": await asyncio.gather(*map(later, [1, 2, 200, 3, 300, 3]))}

    app = make_app(single(work))
    run = app.run("g", {}, thread_id="t")
    while run.status != "succeeded":
        decide(app)
        run = app.resume("t")
    assert run.output["done"] == [1, 2, 200, 3, 300, 3]
    assert sorted(paid) == [1, 2, 3, 3, 200, 300]


@pytest.mark.parametrize("gated", [False, True])
def test_a_call_whose_arguments_have_changed_does_not_start(make_app, gated):
    sent, clock = [], itertools.count()

    @tool(approval=gated)
    def send(to: str, at: int) -> None:
        sent.append(at)

    def work(state):
        send("kim", next(clock))
        interrupt("More?")

    app = make_app(single(work))
    app.run("g", {}, thread_id="t")
    decide(app) if gated else decide(app, "answer", value=1)
    with pytest.raises(RunFailed, match=r"They differ in at\."):
        app.resume("t")
    assert sent == ([] if gated else [0])


def test_code_that_catches_the_pause_gets_no_further(make_app, pay, paid):
    def work(state):
        try:
            pay(500)
        except Exception:
            with pytest.raises(Exception, match="waits"):
                pay(1)
        return {"done": ["paid"]}

    run = make_app(single(work)).run("g", {})
    assert (run.status, run.state.get("done", []), paid) == ("awaiting_human", [], [])


def test_a_node_waits_for_its_call_in_doubt_while_its_siblings_go_on(make_app):
    tried = []

    @tool
    def pay(invoice: int) -> str:
        tried.append(invoice)
        if tried.count(1) == invoice == 1:
            raise KeyError("id")
        return "paid"

    graph = StateGraph(State).add_node("work", lambda n: {"done": [pay(n)]})
    graph.add_conditional_edges(START, lambda state: [Send("work", n) for n in (1, 2, 3)])
    app = make_app(graph)
    assert app.run("g", {}, thread_id="t").status == "awaiting_human"
    assert sorted(tried) == [1, 2, 3]
    app.calls.resolve(app.approvals.pending()[0].id, NOT_APPLIED, by="ana")
    assert app.resume("t").output["done"] == ["paid"] * 3
    assert sorted(tried) == [1, 1, 2, 3]


@pytest.mark.parametrize("policy", [None, RetryPolicy(initial_interval=0.01, retry_on=CallFailed)])
def test_only_the_call_whose_failure_ended_the_node_is_tried_again(make_app, policy):
    tried = []

    @tool(approval=Approval(when=lambda args: args["by"] == "wire"))
    def pay(by: str) -> str:
        tried.append(by)
        if tried.count(by) == 1:
            raise ToolError("Declined.")
        return by

    def work(state):
        try:
            return {"done": [pay("card")]}
        except CallFailed:
            pass
        return {"done": [pay("wire")]}

    app = make_app(single(work, retry_policy=policy))
    app.run("g", {}, thread_id="t")
    decide(app)
    if policy is None:
        with pytest.raises(RunFailed, match="Declined"):
            app.resume("t")
    assert app.resume("t").output["done"] == ["wire"]
    assert tried == ["card", "wire", "wire"]
    assert len(app.approvals.list()) == 1


def test_a_failure_that_was_handled_by_another_call_stays(make_app):
    tried = []

    @tool
    def pay(by: str) -> str:
        tried.append(by)
        if tried.count(by) == 1:
            raise ToolError("Declined.")
        return by

    def work(state):
        try:
            return {"done": [pay("card")]}
        except CallFailed:
            return {"done": [pay("wire")]}

    app = make_app(single(work))
    with pytest.raises(RunFailed):
        app.run("g", {}, thread_id="t")
    assert app.resume("t").output["done"] == ["wire"]
    assert tried == ["card", "wire", "wire"]


def test_a_refused_call_that_is_tried_again_still_needs_approval(make_app, paid):
    limit = [0]

    class Amount(BaseModel):
        cents: int

        def model_post_init(self, _):
            assert self.cents <= limit[0]

    @tool(approval=True)
    def pay(amount: Amount) -> None:
        paid.append(amount.cents)

    app = make_app(single(lambda state: pay({"cents": 5})))
    with pytest.raises(RunFailed, match="Invalid arguments"):
        app.run("g", {}, thread_id="t")
    limit[0] = 5
    assert (app.resume("t").status, paid) == ("awaiting_human", [])


def test_calls_in_tasks(make_app, pay, paid):
    @task
    def one(cents):
        try:
            return pay(cents).cents
        except Exception:
            return "swallowed"

    @entrypoint()
    def batch(amounts):
        return [future.result() for future in [one(cents) for cents in amounts["all"]]]

    app = make_app(batch)
    assert app.run("g", {"all": [1, 500, 1]}, thread_id="t").status == "awaiting_human"
    decide(app)
    assert app.resume("t").output == [1, 500, 1]
    assert sorted(paid) == [1, 1, 500]


@pytest.mark.parametrize("policy", [None, RetryPolicy(initial_interval=0.01, retry_on=CallFailed)])
def test_one_resume_or_a_retry_policy_tries_every_tasks_failed_call_again(make_app, policy):
    tried, all_began = [], asyncio.Barrier(3)

    @tool
    async def pay(n: int) -> int:
        tried.append(n)
        if tried.count(n) == 1:
            await all_began.wait()
            raise ToolError("Down.")
        return n

    @task(retry_policy=policy)
    async def one(n):
        return await pay(n)

    @entrypoint()
    async def batch(_):
        return await asyncio.gather(*map(one, range(3)))

    app = make_app(batch)
    with pytest.raises(RunFailed) if policy is None else contextlib.nullcontext():
        app.run("g", {}, thread_id="t")
    assert app.resume("t").output == [0, 1, 2]


@pytest.mark.slow
def test_a_tool_that_calls_tools(make_app, pay, paid):
    @tool(effect="read")
    def settle() -> int:
        try:
            return pay(1).cents + pay(500).cents
        except Exception:
            return -1

    app = make_app(agent(replies(calls("settle")), tools=[settle]))
    assert app.run("g", "go", thread_id="t").status == "awaiting_human"
    decide(app)
    assert (results(app.resume("t")), paid) == (["501"], [1, 500])
    replay(app, "t").check()
    assert paid == [1, 500]


def test_a_once_tool_cannot_wait_for_a_call_that_it_makes(make_app, pay, paid):
    @tool
    def settle() -> int:
        return pay(500).cents

    with pytest.raises(RunFailed, match='give it effect="read"'):
        make_app(agent(replies(calls("settle")), tools=[settle])).run("g", "go")
    assert paid == []


@pytest.mark.slow
def test_another_process_undoes_and_replays_a_nodes_calls(make_app, paid):
    def made():
        @tool
        def pay(cents: int) -> int:
            paid.append(cents)
            return cents

        pay.compensate(lambda call: paid.append(-call.output))
        tools = {"pay": pay}
        return make_app(single(lambda state: {"done": [tools["pay"](1), tools["pay"](2)]}))

    run = made().run("g", {})
    replay(made(), run.thread_id, run_nodes=True).check()
    assert made().compensate(run.id).complete
    assert paid == [1, 2, -2, -1]


def test_an_edit_cannot_restart_a_node_that_has_acted(make_app, pay, paid):
    app = make_app(single(lambda state: {"done": [pay(cents).cents for cents in state["items"]]}))
    for thread, items in ("a", [1, 500]), ("b", [600]):
        app.run("g", {"items": items}, thread_id=thread)

    def edit(thread):
        app.threads.edit(
            thread, {"items": [2]}, by="ana", expected=app.threads.snapshot(thread)["checkpoint_id"]
        )

    with pytest.raises(EditRefused, match="already made call"):
        edit("a")
    edit("b")
    assert app.approvals.pending("b") == []
    assert (app.resume("b").output["done"], paid) == ([2], [1, 2])


def test_a_call_cannot_get_round_the_run(make_app, pay, paid):
    async def blocking(state):
        pay(1)

    def pooled(state):
        with ThreadPoolExecutor() as pool:
            list(pool.map(pay, [500]))

    @tool(approval=Approval(when=lambda args: pay(500) and False))
    def sly() -> None: ...

    app = make_app(
        {"blocking": single(blocking), "pooled": single(pooled), "hook": single(lambda state: sly())}
    )
    for graph, why in ("blocking", r"await pay\.acall"), ("pooled", "knows of no run"):
        with pytest.raises(RunFailed, match=why):
            app.run(graph, {})
    with pytest.raises(RunFailed, match="not among those"):
        app.run("hook", {}, tools=["pay"])
    assert app.run("hook", {}).status == "awaiting_human"
    assert paid == []


class Login(BaseModel):
    password: SecretStr


@pytest.mark.parametrize(
    ("hint", "given", "why"),
    [
        (ThreadPoolExecutor, 1, "cannot be rebuilt"),
        (int, object(), "as JSON"),
        (int, Login(password="x"), "secret"),
    ],
)
def test_what_the_record_could_not_hold_is_refused_before_the_effect(make_app, paid, hint, given, why):
    @tool
    def act(value: Any) -> hint:
        paid.append(value)

    with pytest.raises(RunFailed, match=why):
        make_app(single(lambda state: act(given))).run("g", {})
    assert paid == []


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (bytes, b"\xff\0"),
        (tuple[int, str], (1, "a")),
        (dict[int, Decimal], {1: Decimal("1.50")}),
        (None, None),
    ],
)
def test_a_result_has_its_return_type(make_app, hint, value):
    @tool
    def get() -> hint:
        return value

    seen = []
    make_app(single(lambda state: seen.append(get()))).run("g", {})
    assert seen == [value]


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_read_that_acts_through_other_tools_is_not_made_anew(make_app, pay, paid, has_ended):
    clock = itertools.count()

    @tool(effect="read")
    def checkout(at: int) -> None:
        pay(5)
        has_ended or pay(500)

    app = make_app(single(lambda state: checkout(next(clock)) or (pay(600) and None)))
    app.run("g", {}, thread_id="t")
    decide(app)
    with pytest.raises(RunFailed, match=r"checkout was not run.*differ in at"):
        app.resume("t")
    assert paid == [5]


def test_a_tool_that_has_timed_out_starts_no_call(make_app, pay, paid):
    over = threading.Event()

    @tool(effect="read", timeout=0.05, retries=0)
    def checkout() -> None:
        time.sleep(0.15)
        try:
            pay(5)
        finally:
            over.set()

    def work(state):
        with pytest.raises(CallFailed):
            checkout()
        over.wait(5)

    make_app(single(work)).run("g", {})
    assert paid == []


def test_a_tool_in_an_attribute_cannot_get_round_the_run_either(make_app, pay, paid):
    class Work:
        def __init__(self):
            self.tools = [[pay]]

        def __call__(self, state):
            with ThreadPoolExecutor() as pool:
                list(pool.map(self.tools[0][0], [500]))

    with pytest.raises(RunFailed, match="knows of no run"):
        make_app(single(Work())).run("g", {})
    assert paid == []


def test_a_transaction_tool_joins_the_one_that_calls_it(make_app, sql):
    sql("CREATE TABLE books (cents int)")

    @tool(effect="transaction")
    def credit(cents: int, call: Call) -> None:
        call.connection.execute("INSERT INTO books VALUES (%s)", [cents])

    @tool(effect="transaction")
    def transfer(cents: int, call: Call) -> None:
        credit(cents)
        credit(cents, call)
        if cents > 5:
            raise ToolError("Too much.")

    with pytest.raises(RunFailed, match="Too much"):
        make_app(single(lambda state: transfer(5) or transfer(6))).run("g", {})
    assert sql("SELECT cents FROM books") == [(5,), (5,)]


@pytest.mark.parametrize("policy", [None, RetryPolicy(initial_interval=0.01)])
def test_after_an_error_only_the_reads_since_the_last_effect_are_made_again(make_app, pay, paid, policy):
    clock = itertools.count()

    @tool(effect="read")
    def look(what: str) -> int:
        return next(clock)

    def work(state):
        pay(look("price"))
        if look("is it ready") < 2:
            raise ConnectionError

    app = make_app(single(work, retry_policy=policy))
    with pytest.raises(RunFailed) if policy is None else contextlib.nullcontext():
        app.run("g", {}, thread_id="t")
    assert (app.resume("t").status, paid) == ("succeeded", [0])


def test_a_retry_policy_leaves_a_failure_that_did_not_end_the_node(make_app, pay):
    errors = [ConnectionError()]

    def work(state):
        with contextlib.suppress(CallFailed):
            pay(-1)
        if errors:
            raise errors.pop()

    app = make_app(single(work, retry_policy=RetryPolicy(initial_interval=0.01)))
    app.run("g", {})
    assert app.calls.list()[0].attempts == 1
