"""A call whose outcome nobody knows is in the inbox, and is not made again until someone does."""

import asyncio
import json
import sys
from pathlib import Path

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langchain_core.tools import tool as langchain_tool
from langgraph.graph import START, MessagesState, StateGraph

from tests.calls.test_effects import payer, paying_agent
from tests.support import replies, results, until
from threadkeep import (
    NOT_APPLIED,
    Approval,
    Call,
    InvalidDecision,
    OutcomeUnknown,
    RetryLater,
    RunFailed,
    ThreadBusy,
    ToolError,
    UsageError,
    delegate,
    tool,
)
from threadkeep.graphs import agent, workflow
from threadkeep.nodes import SleepNode
from threadkeep.testing import FunctionModel, calls, together
from threadkeep.tools.langchain import current_call
from threadkeep.tools.mcp import MCPTools

PAY = calls("pay", cents=5)
confirm = tool(lambda: "ok", name="confirm", effect="read", approval=True)


class Declined(Exception):
    pass


def statuses(app):
    return [call.status for call in app.calls.list(tool="pay")]


@pytest.mark.parametrize("effect", ["once", "idempotent"])
@pytest.mark.parametrize("fails_on", [Declined, (KeyError, Declined)])
def test_an_error_that_the_author_names_is_a_failure(make_app, effect, fails_on):
    pay, keys = payer(Declined("no funds"), effect=effect, fails_on=fails_on)
    app = make_app(paying_agent(pay, times=2))
    assert results(app.run("g", "hi")) == ["Error: Declined: no funds", "paid"]
    assert (len(set(keys)), app.approvals.list()) == (2, [])


@pytest.mark.parametrize("error", [OutcomeUnknown(), SystemExit(), None])
def test_fails_on_never_covers_a_timeout_of_ours_or_a_stated_doubt(make_app, error):
    @tool(fails_on=Exception, timeout=0.05)
    async def pay(cents: int):
        await asyncio.sleep(0 if error else 5)
        raise error

    (app := make_app(paying_agent(pay))).run("g", "hi")
    assert statuses(app) == ["in_doubt"]


@pytest.mark.parametrize("given", ["Declined", Declined(), [Declined], KeyboardInterrupt])
def test_fails_on_takes_exception_classes(given):
    with pytest.raises(UsageError, match="fails_on is an exception class"):
        payer(fails_on=given)


@pytest.mark.parametrize(
    ("outcome", "status"),
    [(ToolException("no"), "failed"), (KeyError("id"), "in_doubt"), ("an error message", "in_doubt")],
)
def test_only_a_tool_exception_says_that_a_langchain_tool_did_nothing(make_app, outcome, status):
    @langchain_tool
    def pay(cents: int):
        """Pay."""
        if isinstance(outcome, Exception):
            raise outcome
        return ToolMessage(outcome, status="error", tool_call_id=current_call().key)

    (app := make_app(paying_agent(pay))).run("g", "hi")
    assert statuses(app) == [status]


def test_reworded_retry_of_an_idempotent_call_gets_no_new_key(make_app):
    pay, keys = payer(*[TimeoutError()] * 3, effect="idempotent")
    app = make_app(agent(replies(PAY, calls("pay", cents=6)), tools=[pay]))
    assert "must settle that first" in results(app.run("g", "hi"))[1]
    assert (len(set(keys)), statuses(app), app.status().requests) == (1, ["in_doubt", "failed"], 1)


@pytest.mark.parametrize("error", [KeyError("id"), OutcomeUnknown()], ids=["run went on", "run waits"])
@pytest.mark.slow
def test_workers_go_on_trying_under_the_key_with_the_steps_state(make_app, error):
    seen = []

    @tool(effect="idempotent", retries=0)
    def pay(cents: int, call: Call):
        seen.append((call.key, call.context, len(call.state["messages"])))
        if len(seen) == 1:
            raise error
        return "paid"

    app = make_app(paying_agent(pay), context=lambda run: "bank")
    run = app.run("g", "hi", thread_id="t")
    with app.worker():
        until(lambda: statuses(app) == ["succeeded"])
        assert app.wait(run.id).status == "succeeded"
    assert (seen, app.approvals.pending()) == ([(seen[0][0], "bank", 2)] * 2, [])


@pytest.mark.parametrize("why_not", ["cancelled", "too old"])
def test_a_call_in_doubt_is_not_tried_again_after_a_cancel_or_once_its_key_may_have_lapsed(
    make_app, sql, why_not
):
    pay, keys = payer(OutcomeUnknown(), effect="idempotent", retries=0)
    app = make_app(paying_agent(pay))
    app.run("g", "hi", thread_id="t")
    if why_not == "cancelled":
        app.cancel("t")
    age = "1 minute" if why_not == "cancelled" else "13 hours"
    sql("UPDATE threadkeep_calls SET started_at = now() - %s::interval", age)
    app.recover()
    app.resume("t")
    assert (len(keys), statuses(app)) == (1, ["in_doubt"])


def test_reconcile_settles_an_idempotent_call_whose_retries_ran_out(make_app):
    pay, keys = payer(*[KeyError()] * 3, effect="idempotent")
    pay.reconcile(lambda call: "found")
    assert (results(make_app(paying_agent(pay)).run("g", "hi")), len(keys)) == (["found"], 3)


def test_model_hears_of_a_late_success_before_it_can_repeat_the_call(make_app):
    pay, keys = payer(KeyError("id"))
    app = make_app(agent(replies(PAY, calls("confirm"), PAY, calls("pay", cents=7)), tools=[pay, confirm]))
    app.run("g", "hi", thread_id="t")
    doubt, approval = app.approvals.pending()
    app.calls.resolve(doubt.id, "receipt 9", by="ana")
    app.approvals.approve(approval.id, by="ana")
    *_, refused, other = results(app.resume("t"))
    assert "has turned out to have succeeded" in refused
    assert ("receipt 9" in refused, other, len(keys)) == (True, "paid", 2)


def test_person_who_finds_nothing_frees_the_tool_and_starts_no_call_that_nobody_waits_for(make_app):
    pay, keys = payer(KeyError("id"))
    app = make_app(paying_agent(pay))
    app.run("g", "hi", thread_id="t")
    assert app.calls.resolve(keys[0], NOT_APPLIED, by="ana").status == "failed"
    assert (results(app.run("g", "again", thread_id="t"))[-1], len(keys)) == ("paid", 2)


def test_a_doubt_that_the_model_was_given_holds_up_no_run(make_app):
    pay, _ = payer(KeyError("id"))
    asking = agent(replies(PAY, calls("confirm")), tools=[pay, confirm])
    sleeping = workflow({"pay": paying_agent(payer(KeyError())[0]), "nap": SleepNode(60)})
    app = make_app({"asking": asking, "sleeping": sleeping})
    assert app.run("sleeping", "hi").status == "awaiting_tool"
    first = app.run("asking", "hi", thread_id="t")
    assert app.run("asking", "never mind", thread_id="t").status == "awaiting_human"
    assert app.runs.get(first.id).stop_reason == "superseded"


def test_calls_of_one_reply_do_not_hold_each_other(make_app):
    pay, keys = payer(KeyError("id"))
    app = make_app(agent(replies(together(PAY, calls("pay", cents=6))), tools=[pay]))
    app.run("g", "hi")
    assert (len(keys), sorted(statuses(app))) == (2, ["in_doubt", "succeeded"])


def test_a_childs_doubt_holds_the_tool_for_its_siblings(make_app):
    pay, keys = payer(KeyError("id"))
    boss = agent(replies(*[calls("payer", task="pay")] * 2), tools=[delegate("payer")])
    app = make_app({"boss": boss, "payer": paying_agent(pay)})
    assert (app.run("boss", "hi").status, len(keys), statuses(app)) == (
        "succeeded",
        1,
        ["in_doubt", "failed"],
    )


def test_a_run_that_fails_before_it_gets_back_to_a_started_call_leaves_it_in_the_inbox(make_app, sql):
    pay, keys = payer(approval=True)
    make_app(paying_agent(pay)).run("g", "hi", thread_id="t")
    sql("DELETE FROM threadkeep_requests")
    sql("UPDATE threadkeep_calls SET status = 'started', attempts = 1")
    sql("UPDATE threadkeep_runs SET due_at = now()")
    app = make_app(paying_agent(pay), context=lambda run: 1 / 0)
    with pytest.raises(RunFailed):
        app.resume("t")
    assert ([request.kind for request in app.approvals.pending()], keys) == (["doubt"], [])


@pytest.mark.slow
@pytest.mark.parametrize("effect", ["once", "idempotent", "read", "transaction"])
def test_retry_later_sleeps_and_keeps_the_approval(make_app, effect):
    pay, keys = payer(RetryLater(0.4), effect=effect, approval=True)
    app = make_app(paying_agent(pay))
    run = app.run("g", "hi", thread_id="t")
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    assert (app.resume("t").status, app.resume("t").status, len(keys)) == (
        "awaiting_tool",
        "awaiting_tool",
        1,
    )
    with app.worker():
        assert results(app.wait(run.id, timeout=10)) == ["paid"]
    assert (keys, len(app.approvals.list())) == ([keys[0]] * 2, 1)


def test_retry_later_does_not_clear_an_earlier_attempts_doubt(make_app):
    pay, _ = payer(TimeoutError(), RetryLater(0), effect="idempotent")
    (app := make_app(paying_agent(pay))).run("g", "hi")
    assert statuses(app) == ["in_doubt"]


@pytest.mark.parametrize("whom", [{"id": "t"}, {"user": "kim"}])
def test_erase_keeps_a_call_in_doubt_unless_forced(make_app, whom):
    app = make_app(paying_agent(payer(KeyError())[0]))
    app.run("g", "hi", thread_id="t", user="kim")
    with pytest.raises(ThreadBusy, match=r"is in doubt: resolve it first.*Nothing was erased"):
        app.threads.erase(**whom)
    assert app.status().in_doubt == 1
    assert app.threads.erase(**whom, force=True) == ["t"]


def test_unknown_outcome_that_an_earlier_release_closed_is_reopened_on_import(make_app, sql):
    pay, keys = payer(ToolError("No answer."), effect="idempotent")
    app = make_app(paying_agent(pay))
    app.run("g", "hi", thread_id="t")
    sql("UPDATE threadkeep_calls SET unknown = true, status = 'timeout'")
    document = json.loads(json.dumps(app.threads.export("t")))
    app.threads.erase("t")
    app.threads.import_(document)
    assert [(r.kind, r.call_id, r.args) for r in app.approvals.pending()] == [
        ("doubt", keys[0], {"cents": 5})
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("refusals", "status"), [(False, "in_doubt"), (True, "failed")])
def test_an_mcp_tools_error_is_a_refusal_only_by_its_policy(make_app, tmp_path, refusals, status):
    server = [sys.executable, Path(__file__).parents[1] / "tools" / "shop.py", tmp_path]
    with MCPTools(server, default={"errors_are_refusals": refusals}) as tools:
        app = make_app(agent(replies(calls("pay", cents=-1)), tools=tools))
        assert "The amount is negative." in results(app.run("g", "hi"))[0]
    assert statuses(app) == [status]


def test_a_model_whose_delegation_was_stopped_is_told_exactly_what_was_done(make_app):
    pay = tool(
        lambda invoice: f"paid {invoice}", name="pay", approval=Approval(when=lambda a: a["invoice"] == "B")
    )
    child = agent(replies(calls("pay", invoice="A"), calls("pay", invoice="B")), tools=[pay])
    app = make_app(
        {"boss": agent(replies(calls("payer", task="pay")), tools=[delegate("payer")]), "payer": child}
    )
    app.run("boss", "hi", thread_id="t")
    [told] = results(app.cancel("t"))
    assert told.endswith('with an effect:\n{"tool":"pay","args":{"invoice":"A"},"outcome":"paid A"}')


@pytest.mark.parametrize(("error", "then"), [(KeyError(), "failed"), (OutcomeUnknown(), "ready")])
def test_not_applied_counts_only_once_the_retries_have_stopped(make_app, sql, error, then):
    pay, keys = payer(*[error] * 9, effect="idempotent", retries=0)
    app = make_app(paying_agent(pay))
    app.run("g", "hi")
    [doubt] = app.approvals.pending()  # a person looks now, and finds nothing
    sql("UPDATE threadkeep_calls SET started_at = started_at - interval '1 minute'")
    app.recover()
    assert len(keys) == 2
    with pytest.raises(InvalidDecision, match="since you looked"):
        app.calls.resolve(doubt.id, NOT_APPLIED, by="ana")
    sql(
        "UPDATE threadkeep_calls SET due_at = due_at - interval '1 day' WHERE due_at < now() + interval '1 day'"
    )
    app.recover()
    assert (len(keys), statuses(app)) == (2, ["in_doubt"])
    assert app.calls.resolve(doubt.id, NOT_APPLIED, by="ana").status == then


def test_not_applied_leaves_nothing_ready_in_a_run_that_is_being_cancelled(make_app, sql):
    app = make_app(paying_agent(payer(TimeoutError())[0]))
    app.run("g", "hi", thread_id="t")
    sql("UPDATE threadkeep_runs SET stop_reason = 'cancelled', due_at = now()")
    app.calls.resolve(app.approvals.pending()[0].id, NOT_APPLIED, by="ana")
    assert (app.resume("t").status, statuses(app)) == ("cancelled", ["failed"])


def test_a_new_owner_records_what_it_finds_of_a_call_that_was_in_doubt_before(make_app, sql):
    pay, _ = payer(TimeoutError())
    app = make_app(paying_agent(pay))
    app.run("g", "hi", thread_id="t")
    app.calls.resolve(app.approvals.pending()[0].id, NOT_APPLIED, by="ana")
    sql(
        "UPDATE threadkeep_calls SET status = 'started', attempts = 2"
    )  # as a kill in the next attempt leaves it
    pay.reconcile(lambda call: "found")
    assert (results(app.resume("t")), statuses(app)) == (["found"], ["succeeded"])


def test_not_applied_leaves_nothing_ready_in_a_failed_run_that_another_has_followed(make_app, sql):
    app = make_app(paying_agent(payer(TimeoutError())[0]))
    app.run("g", "hi", thread_id="t")
    sql("UPDATE threadkeep_runs SET status = 'running'")
    sql("UPDATE threadkeep_runs SET status = 'failed'")
    app.run("g", "hi", thread_id="t")
    assert app.calls.resolve(app.approvals.pending()[0].id, NOT_APPLIED, by="ana").status == "failed"


@pytest.mark.slow
def test_news_of_a_late_success_outlasts_a_child_that_heard_it_and_was_stopped(make_app):
    pay, keys = payer(KeyError("id"))
    scripts = iter([[PAY], [PAY, calls("confirm")], [PAY], [PAY]])
    script = []

    def reply(messages):
        if messages[-1].type == "human":
            script[:] = next(scripts)
        return script.pop(0) if script else "done"

    boss = agent(replies(calls("payer", task="pay")), tools=[delegate("payer")])
    app = make_app({"boss": boss, "payer": agent(FunctionModel(reply), tools=[pay, confirm])})
    app.run("boss", "hi", thread_id="t")
    app.calls.resolve(app.approvals.pending()[0].id, "paid", by="ana")
    assert app.run("boss", "again", thread_id="t").status == "awaiting_human"
    assert (app.run("boss", "any news?", thread_id="t").status, len(keys)) == ("succeeded", 1)
    app.run("boss", "pay a second time", thread_id="t")  # the news has now come up with a child's answer
    assert len(keys) == 2


@pytest.mark.parametrize("through", ["tool", "child"])
def test_code_needs_approval_to_repeat_a_late_success_that_its_model_has_not_heard_of(make_app, through):
    pay, keys = payer(KeyError("id"))
    settle = tool(lambda: pay(5), name="settle", effect="read")
    child = StateGraph(MessagesState).add_node("pay", lambda state: {"messages": [("ai", pay(5))]})
    ask = calls("settle") if through == "tool" else calls("payer", task="pay")
    script = iter([ask, calls("confirm"), ask, "done"])
    boss = agent(FunctionModel(lambda _: next(script)), tools=[settle, confirm, delegate("payer")])
    app = make_app({"boss": boss, "payer": child.add_edge(START, "pay")})
    app.run("boss", "hi", thread_id="t")
    app.cancel("t")
    app.run("boss", "again", thread_id="t")
    doubt, approval = app.approvals.pending()
    app.calls.resolve(doubt.id, "receipt 9", by="ana")
    app.approvals.approve(approval.id, by="ana")
    assert (app.resume("t").status, len(keys)) == ("awaiting_human", 1)
    [repeat] = app.approvals.pending()
    assert "has turned out to have succeeded" in repeat.description and "receipt 9" in repeat.description
    app.approvals.approve(repeat.id, by="ana")
    assert (app.resume("t").status, len(keys)) == ("succeeded", 2)
