import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import psycopg
import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from tests.graphs.crew import Job, boss, fan_out, paying
from tests.support import replies, results, until
from threadkeep import Approval, Call, OutcomeUnknown, RunFailed, UsageError, delegate, tool
from threadkeep.graphs import agent
from threadkeep.nodes import DelegateNode
from threadkeep.testing import FunctionModel, ScriptedModel, calls, together
from threadkeep.tools.delegation import MAX_DEPTH
from threadkeep.tools.task import json_schema


@pytest.fixture
def log():
    return []


@pytest.fixture
def app(make_app, log):
    graphs = {"top": boss("mid"), "mid": boss("payer"), "payer": paying(log), "fan": fan_out("payer")}
    return make_app(graphs)


def statuses(app):
    return [run.status for run in app.runs.list()]


def approve_all(app, thread):
    for request in app.approvals.pending(thread):
        app.approvals.approve(request.id, by="ana")


def test_grandchild_asks_in_the_parents_inbox_and_the_parent_carries_it_on(app, log):
    run = app.run("top", "kim", user="u")
    assert (run.status, log) == ("awaiting_human", [])
    approve_all(app, run.thread_id)
    run = app.resume(run.thread_id, context="ctx")
    assert (run.output, log) == ("paid kim", [("kim", "u", "ctx")])
    assert statuses(app) == ["succeeded"] * 3
    assert len(run.state["messages"]) == 4


@pytest.mark.parametrize("how", ["resume", "recover"])
def test_carrying_a_child_on_carries_its_parents_on(app, how):
    run = app.run("top", "kim")
    [request] = app.approvals.pending()
    app.approvals.approve(request.id, by="ana")
    app.resume(request.thread_id) if how == "resume" else app.recover()
    assert app.runs.get(run.id).output == "paid kim"


def test_parent_keeps_an_envelope_for_each_child(app):
    run = app.run("fan", "a b")
    approve_all(app, run.thread_id)
    tasks = app.resume(run.thread_id).state["tasks"]
    for task, to in zip(tasks, "ab", strict=True):
        jsonschema.validate(task, json_schema())
        child = app.runs.get(task["task_id"])
        assert (task["output"], task["steps"], task["parent_run_id"]) == (f"paid {to}", 3, run.id)
        assert child.request_id == task["idempotency_key"]
        assert [app.calls.get(made["call_id"]).args for made in task["artifacts"]] == [{"to": to}]


def test_children_run_at_the_same_time(make_app):
    barrier = threading.Barrier(3, timeout=20)
    meet = tool(lambda: barrier.wait(), name="meet", effect="read")
    app = make_app({"fan": fan_out("c"), "c": agent(replies(calls("meet")), tools=[meet])})
    app.run("fan", "a b c")
    assert sorted(call.output for call in app.calls.list(tool="meet")) == [0, 1, 2]


def test_an_edit_of_the_parent_starts_no_second_child(app):
    run = app.run("fan", "a")
    head = app.threads.snapshot(run.thread_id)["checkpoint_id"]
    app.threads.edit(run.thread_id, {"goal": "other"}, by="ana", expected=head)
    app.resume(run.thread_id)
    assert len(app.runs.list()) == 2


def test_a_loop_starts_a_child_each_time(make_app):
    graph = StateGraph(Job).add_node("d", DelegateNode("c", input=lambda state: "go", into="task"))
    graph.add_edge(START, "d").add_conditional_edges("d", lambda s: "d" if s.step < 3 else "__end__")
    app = make_app({"g": graph, "c": agent(replies())})
    app.run("g", "x")
    assert statuses(app) == ["succeeded"] * 4


def test_cancel_reaches_down(app, log):
    run = app.run("top", "kim")
    approve_all(app, run.thread_id)
    app.cancel(run.thread_id)
    app.recover()
    assert (statuses(app), log) == (["cancelled"] * 3, [])
    assert "stopped before its end" in results(app.runs.get(run.id))[0]


def test_cancel_stops_a_child_at_work(make_app):
    began = threading.Event()

    async def think(messages):
        began.set()
        await asyncio.sleep(60)

    app = make_app({"top": boss("c"), "c": agent(FunctionModel(think))})
    with ThreadPoolExecutor() as pool:
        running = pool.submit(app.run, "top", "x", thread_id="t")
        assert began.wait(20)
        make_app().cancel("t")  # from a process without the code
        assert running.result().status == "cancelled"
    assert statuses(app) == ["cancelled"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("approved", [False, True])
def test_a_new_message_withdraws_what_a_child_has_not_started(app, log, approved):
    run = app.run("top", "kim")
    if approved:
        approve_all(app, run.thread_id)
    app.submit("top", "hello", thread_id=run.thread_id)
    assert app.approvals.pending() == []
    app.recover()
    assert (statuses(app), log) == (["cancelled"] * 3 + ["succeeded"], [])


def test_model_is_told_of_a_child_that_was_cancelled_or_erased(app):
    for end, words in ((app.cancel, "stopped before its end"), (app.threads.erase, "was erased")):
        run = app.run("mid", "kim")
        end(app.approvals.pending()[0].thread_id)
        assert words in app.resume(run.thread_id).output
        assert app.approvals.pending() == []


def test_allowlist_reaches_down(app):
    assert "no tool 'pay'" in app.run("top", "kim", tools=["mid", "payer"]).output


def test_compensation_reaches_down_newest_first(make_app, log):
    script = calls("mid", task="a"), calls("mid", task="b")
    app = make_app({"top": boss("mid", *script), "mid": boss("payer"), "payer": paying(log, False)})
    run = app.run("top", "x")
    for _ in range(2):
        report = app.compensate(run.id)
        assert report.complete
        assert [call.args["to"] for call in report.undone] == ["b", "a"]
    assert log[2:] == [("refund", "b"), ("refund", "a")]


@pytest.mark.slow
def test_cancel_undoes_a_finished_child_when_asked(app, log):
    run = app.run("fan", "a b", compensate=True)
    request = app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    assert app.resume(run.thread_id).status == "awaiting_human"
    app.cancel(run.thread_id)
    assert log == [(request.args["to"], None, None), ("refund", request.args["to"])]


def test_failed_child_fails_its_parent_and_resume_retries_only_that_step(make_app, log):
    outages = [RuntimeError("down")]

    def reply(messages):
        if messages[-1].type == "human":
            return calls("pay")
        if outages:
            raise outages.pop()
        return "paid"

    pay = tool(lambda: log.append(1), name="pay")
    app = make_app({"top": boss("mid"), "mid": boss("c"), "c": agent(FunctionModel(reply), tools=[pay])})
    with pytest.raises(RunFailed, match="down"):
        app.run("top", "x", thread_id="t")
    assert (app.resume("t").output, log, statuses(app)) == ("paid", [1], ["succeeded"] * 3)


@pytest.mark.slow
def test_children_share_the_budget_and_are_counted_once(make_app):
    def reply(messages):
        turns = int(next(m.text for m in messages if m.type == "human"))
        said = calls("noop") if sum(m.type == "ai" for m in messages) < turns - 1 else AIMessage("done")
        said.usage_metadata = {"input_tokens": 10, "output_tokens": 0, "total_tokens": 10}
        return said

    noop = tool(lambda: 0, name="noop", effect="read")
    app = make_app({"fan": fan_out("c"), "c": agent(FunctionModel(reply), tools=[noop])})
    with pytest.raises(RunFailed) as failed:
        app.run("fan", "5 5", thread_id="t", max_tokens=40)
    assert (failed.value.run.stop_reason, failed.value.run.usage.total_tokens) == ("max_tokens", 40)
    assert app.resume("t", max_tokens=200).usage.total_tokens == 100
    # What one child leaves goes to the other.
    assert app.run("fan", "1 6", max_tokens=80).usage.total_tokens == 70


@pytest.mark.slow
def test_nesting_has_a_limit(make_app):
    app = make_app({"g": boss("g")})
    assert f"at most {MAX_DEPTH} deep" in app.run("g", "x").output
    assert len(app.runs.list()) == MAX_DEPTH + 1


def test_erasing_the_parent_erases_its_children(app, sql):
    run, other = app.run("top", "kim"), app.run("mid", "lee")
    assert len(app.threads.erase(run.thread_id)) == 3
    assert len(app.approvals.pending(other.thread_id)) == 1
    for table in ("threadkeep_runs", "threadkeep_calls", "checkpoints"):
        assert sql(f"SELECT count(DISTINCT thread_id) FROM {table}") == [(2,)]


def test_input_function_and_approval_of_the_delegation_itself(make_app, log):
    def brief(to: str, call: Call):
        return f"{to} for {call.state['goal']}"

    ask = delegate("payer", input=brief, approval=True)
    app = make_app({"g": agent(replies(calls("payer", to="a")), tools=[ask]), "payer": paying(log, False)})
    run = app.run("g", {"messages": ["x"], "goal": "rent"})
    assert len(app.runs.list()) == 1
    app.approvals.approve(app.approvals.pending()[0].id, by="ana", args={"to": "b"})
    assert results(app.resume(run.thread_id))[0].endswith("paid b for rent")


def test_mistakes_are_named(make_app):
    with pytest.raises(UsageError, match="either input= or each="):
        DelegateNode("c", into="task")
    with pytest.raises(UsageError, match="must be a string"):
        delegate(agent(replies()))
    node = DelegateNode("g", input=lambda state: {"nope": 1}, into="task")
    app = make_app({"top": boss("absent"), "g": StateGraph(Job).add_node("d", node).add_edge(START, "d")})
    with pytest.raises(RunFailed, match="no graph called 'absent'"):
        app.run("top", "x")
    with pytest.raises(RunFailed, match="nope"):
        app.run("g", "x")


@pytest.mark.slow
def test_one_worker_slot_serves_a_whole_family(app, log):
    with app.worker(concurrency=1):
        run = app.submit("top", "kim")
        assert app.wait(run.id, timeout=20).status == "awaiting_human"
        approve_all(app, run.thread_id)
        assert app.wait(run.id, timeout=20).output == "paid kim"
    assert len(log) == 1


@pytest.mark.slow
def test_decisions_cancels_and_workers_race_without_a_deadlock(app, log, monkeypatch):
    deadlocks = []
    monkeypatch.setattr(psycopg.errors.DeadlockDetected, "__init__", lambda *a, **k: deadlocks.append(a))
    with app.worker(concurrency=8), ThreadPoolExecutor(8) as pool:
        runs = [app.submit("fan", f"a{n} b{n} c{n}") for n in range(4)]
        until(lambda: len(app.approvals.pending()) == 12)
        for request in app.approvals.pending():
            pool.submit(app.approvals.approve, request.id, by="ana")
        list(pool.map(app.cancel, [run.thread_id for run in runs[2:]]))
        until(lambda: all(status.ended for status in statuses(app)))
    assert [app.runs.get(run.id).status for run in runs[:2]] == ["succeeded"] * 2
    assert len(log) == len(set(log)) >= 6
    assert deadlocks == []


def test_each_send_and_each_subgraph_has_a_child_of_its_own(make_app, log):
    node = DelegateNode("payer", input=lambda state: state["goal"], into="working")
    inner = StateGraph(Job).add_node("d", node).add_edge(START, "d").compile()
    graph = StateGraph(Job).add_node("d", node).add_node("inner", inner)
    graph.add_conditional_edges(
        START, lambda _: [Send("d", {"goal": "a"}), Send("d", {"goal": "b"}), "inner"]
    )
    app = make_app({"g": graph, "payer": paying(log)})
    approve_all(app, app.run("g", {"goal": "c"}, thread_id="t").thread_id)
    assert app.resume("t").status == "succeeded"
    assert sorted(to for to, *_ in log) == ["a", "b", "c"]


def test_childrens_time_counts_against_the_parents_limit(make_app):
    nap = tool(lambda: time.sleep(0.2), name="nap", effect="read")
    app = make_app({"top": boss("c"), "c": agent(replies(calls("nap")), tools=[nap])})
    run = app.run("top", "x", max_seconds=100)
    child = app.runs.list()[1]
    assert run.usage.seconds > child.usage.seconds >= 0.2
    assert child.options["max_seconds"] < 100


def test_a_tools_output_cannot_pass_for_an_envelope(make_app, log):
    @tool(effect="idempotent")
    def echo(call: Call):
        return {"task_id": other.id, "idempotency_key": call.key}

    app = make_app({"g": agent(replies(calls("echo")), tools=[echo]), "payer": paying(log, False)})
    other = app.run("payer", "kim")
    assert [call.tool for call in app.compensate(app.run("g", "x").id).irreversible] == ["echo"]
    assert len(log) == 1


def test_fork_of_a_child_has_no_parent(app):
    run = app.run("mid", "kim")
    fork = app.threads.fork(app.approvals.pending()[0].thread_id)
    assert "parent" not in app.resume(fork.id).options
    app.threads.erase(run.thread_id)
    assert [thread.id for thread in app.threads.list()] == [fork.id]


def test_new_message_after_a_failure_stops_the_other_children(make_app, log):
    broken = agent(FunctionModel(lambda _: 1 / 0))
    both = together(calls("broken", task="x"), calls("payer", task="kim"))
    model = FunctionModel(lambda messages: both if len(messages) == 1 else "hi")
    graphs = {"broken": broken, "payer": paying(log)}
    app = make_app({"g": agent(model, tools=list(map(delegate, graphs))), **graphs})
    with pytest.raises(RunFailed, match="ZeroDivisionError"):
        app.run("g", "x", thread_id="t")
    assert len(app.approvals.pending("t")) == 1
    assert app.run("g", "never mind", thread_id="t").output == "hi"
    assert (app.approvals.pending(), log, app.runs.stalled()) == ([], [], [])


def test_expiry_in_a_child_lets_the_parent_go_on(make_app, log):
    app = make_app({"top": boss("payer"), "payer": paying(log, Approval(expires=0.2))})
    app.run("top", "kim", thread_id="t")
    assert "Nobody approved" in until(lambda: app.resume("t").output)
    assert log == []


def test_new_message_waits_behind_a_childs_doubt(make_app):
    @tool
    def pay():
        raise OutcomeUnknown("No answer.")

    app = make_app({"top": boss("c"), "c": agent(replies(calls("pay")), tools=[pay])})
    app.run("top", "x", thread_id="t")
    assert app.run("top", "hello", thread_id="t").status == "queued"
    [doubt] = app.approvals.pending("t")
    app.calls.resolve(doubt.call_id, "paid", by="ana")
    assert (app.resume("t").output, statuses(app)) == ("hello", ["succeeded"] * 3)


def test_stream_gives_a_childs_request(app):
    events = list(app.stream("top", "kim"))
    assert [event.request.tool for event in events if event.type == "request"] == ["pay"]


@pytest.mark.parametrize("act", ["approve", "erase"])
def test_the_root_is_locked_before_a_child(app, database, sql, act):
    app.run("top", "kim", thread_id="t")
    [request] = app.approvals.pending()
    with ThreadPoolExecutor() as pool, psycopg.connect(database) as conn:
        conn.execute("SELECT FROM threadkeep_threads WHERE id = 't' FOR UPDATE")
        if act == "approve":
            acting = pool.submit(app.approvals.approve, request.id, by="ana")
        else:
            acting = pool.submit(app.threads.erase, request.thread_id)
        blocked = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
        until(lambda: sql(blocked, conn.info.backend_pid))
        assert len(conn.execute("SELECT id FROM threadkeep_threads FOR UPDATE SKIP LOCKED").fetchall()) == 3
    assert acting.result()


def waiting_for(app, thread):
    app.resume(thread)
    [request] = app.approvals.pending(thread)
    return request


@pytest.mark.slow
def test_a_forks_children_repeat_no_effect_unasked(make_app, log):
    app = make_app({"top": boss("mid"), "mid": boss("payer"), "payer": paying(log, approval=False)})
    app.run("top", "kim", thread_id="t")
    fork = app.threads.fork("t", 0).id
    for name in ("mid", "payer"):
        request = waiting_for(app, fork)
        assert request.tool == name
        app.approvals.approve(request.id, by="ana")
    assert "has already made this call" in waiting_for(app, fork).description
    assert len(log) == 1


def test_a_forks_later_child_is_compared_with_the_origins_children(make_app, log):
    model = FunctionModel(lambda m: calls("payer", words=m[-1].text) if m[-1].type == "human" else "done")

    def last_word(words: str) -> str:
        return words.split()[-1]

    top = agent(model, tools=[delegate("payer", input=last_word)])
    app = make_app({"top": top, "payer": paying(log, approval=False)})
    app.run("top", "pay kim", thread_id="t")
    fork = app.threads.fork("t").id
    assert app.run("top", "pay lee", thread_id=fork).status == "succeeded"
    assert app.run("top", "now kim", thread_id=fork).status == "awaiting_human"
    assert [to for to, *_ in log] == ["kim", "lee"]


def test_events_have_the_requests_of_that_runs_children_once(app):
    def asked(run, after=None):
        return [event for event in app.events(run.id, after=after) if event.type == "request"]

    first = app.run("top", "kim", thread_id="t")
    second = app.run("top", "lee", thread_id="t")
    assert [[e.request.args for e in asked(run)] for run in (first, second)] == [
        [{"to": "kim"}],
        [{"to": "lee"}],
    ]
    assert asked(second, asked(second)[0].cursor) == []


def test_events_miss_no_childs_request_that_commits_late(app, database):
    run = app.run("fan", "kim lee")
    early, other = app.approvals.pending()
    copy = """INSERT INTO threadkeep_requests (id, thread_id, run_id, kind)
        SELECT gen_random_uuid(), id, %s, 'question' FROM threadkeep_threads WHERE id = %s FOR SHARE"""
    with psycopg.connect(database) as slow, psycopg.connect(database) as quick, ThreadPoolExecutor() as pool:
        slow.execute(copy, [early.run_id, early.thread_id])
        quick.execute(copy, [other.run_id, other.thread_id])
        quick.commit()
        events = pool.submit(lambda: [event for event in app.events(run.id) if event.type == "request"])
        blocked = "SELECT 1 FROM pg_locks WHERE NOT granted"
        until(lambda: events.done() or quick.execute(blocked).fetchall())
        slow.commit()
        assert len(events.result()) == 4


@pytest.mark.slow
def test_a_new_child_cannot_repeat_a_call_that_an_earlier_child_left_in_doubt(make_app, log):
    @tool
    def pay():
        log.append("pay")
        raise OutcomeUnknown("No answer.")

    app = make_app({"top": boss("c"), "c": agent(replies(calls("pay")), tools=[pay])})
    app.run("top", "x", thread_id="t")
    app.run("top", "try again", thread_id="t", on_busy="supersede")
    assert log == ["pay"]
    assert "A person must settle that first" in app.calls.list(tool="pay")[-1].error


def test_a_parent_cannot_repeat_a_call_that_its_child_left_in_doubt(make_app, log):
    @tool
    def pay():
        log.append("pay")
        raise OutcomeUnknown("No answer.")

    model = ScriptedModel([calls("c", task="Pay"), calls("pay"), "Done."])
    top = agent(model, tools=[delegate("c"), pay])
    app = make_app({"top": top, "c": agent(replies(calls("pay")), tools=[pay])})
    app.run("top", "x", thread_id="t")
    run = app.run("top", "do it yourself", thread_id="t", on_busy="supersede")
    assert log == ["pay"]
    assert "A person must settle that first" in results(run)[-1]


@pytest.mark.parametrize("graph", ["payer", "top"])
def test_a_run_that_was_given_a_context_is_not_carried_on_unasked_without_one(app, log, caplog, graph):
    app.run(graph, "kim", thread_id="t", context="ctx")
    approve_all(app, "t")
    assert app.recover() == []
    caplog.clear()
    with app.worker():
        until(lambda: log or "App(graphs, context=" in caplog.text)
    app.resume("t", context="again")
    assert log == [("kim", None, "again")]


def test_recover_does_not_go_on_from_a_stopped_run_to_one_that_needs_its_context(app, sql):
    app.run("payer", "kim", thread_id="t")
    second = app.submit("payer", "lee", thread_id="t")
    sql("""UPDATE threadkeep_runs SET options = '{"has_context": true}' WHERE id = %s""", second.id)
    app.recover()
    assert statuses(app) == ["cancelled", "queued"]
