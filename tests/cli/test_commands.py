"""Running, deciding and looking, as a person does them."""

import getpass
import io
import shlex
from decimal import Decimal
from typing import Any, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import TypeAdapter

from tests.support import replies
from threadkeep import Approval, Call, OutcomeUnknown, UsageError, tool
from threadkeep.cli import values
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls


@pytest.fixture
def paid():
    return []


@pytest.fixture
def shop(paid):
    def make(approval=True, fails=None):
        @tool(approval=approval)
        def refund(order_id: str, cents: int, call: Call) -> str:
            print("What a tool prints must not spoil the JSON.")
            paid.append((order_id, cents) if call.context is None else call.context)
            if fails and len(paid) == 1:
                raise fails
            return "Refunded"

        @refund.compensate
        def reverse(call: Call) -> None:
            paid.remove((call.args["order_id"], call.args["cents"]))

        return agent(replies(calls("refund", order_id="42", cents=900)), tools=[refund])

    return make


def waiting(cli):
    [request] = cli("approvals", "--json").json
    return request["id"][:8]


def suggested(result, what):
    [line] = [line for line in result.err.splitlines() if line.startswith(f"{what}: ")]
    return shlex.split(line.partition(": threadkeep ")[2])


def test_following_the_suggestions_does_the_main_job(cli, shop, paid):
    paused = cli("run", "Refund 42", "--thread", "t-1", app=shop())
    assert '{"order_id": "42", "cents": 900}' in paused.out
    approved = cli(*suggested(paused, "Approve"))
    assert paid == []
    resumed = cli(*suggested(approved, "Carry on"))
    assert (resumed.out, paid) == ("done\n", [("42", 900)])
    assert "refund succeeded: Refunded" in resumed.err
    assert "Refund 42" in cli(*suggested(resumed, "See the thread")).out
    assert cli("approvals").out == "Nothing waits for a person.\n"
    assert cli("approvals", "--all", "--json").json[0]["decided_by"] == getpass.getuser()


@pytest.mark.slow
def test_an_edit_is_typed_by_the_tools_schema(cli, shop, paid):
    graph = shop(Approval(description="Refund order 42"))
    cli("run", "Refund 42", "--thread", "t", app=graph)
    id = waiting(cli)
    for wrong in ("cents=lots", "cent=5", "cents", "cents=1,000", "cents=5.5"):
        cli("approve", id, "--set", wrong, code=1)
    assert "twice" in cli("approve", id, "--set", "cents=1", "--set", "cents=2", code=1).err
    shown = cli("approve", id, "--set", "cents=500", "--set", "order_id=43", "--by", "ana").out
    assert 'approved         {"order_id": "43", "cents": 500}' in shown
    assert "before the edit  Refund order 42" in shown
    assert "was approved by ana" in cli("reject", id, code=1).err
    cli("resume", "t", app=graph)
    assert paid == [("43", 500)]


def test_a_rejection_reaches_the_model(cli, shop, paid):
    graph = shop()
    cli("run", "Refund 42", "--thread", "t", app=graph)
    cli("reject", waiting(cli), "--reason", "Too late", "--by", "bo", "--resume", app=graph)
    assert "Rejected by bo: Too late" in cli("show", "t").out
    assert paid == []


def test_a_quorum_asks_for_the_next_person(cli, shop, paid):
    graph = shop(Approval(quorum=2))
    cli("run", "Refund 42", app=graph)
    first = cli("approve", waiting(cli), "--set", "cents=1", "--by", "ana", "--resume", app=graph)
    assert "1 of 2 (ana)" in first.out
    assert paid == []
    assert cli(*suggested(first, "It needs someone else too"), "--resume", "--json").json["output"] == "done"
    assert paid == [("42", 1)]


@pytest.mark.slow
def test_a_decision_that_cannot_resume_records_nothing(cli, shop, paid):
    graph = shop()
    cli("run", "Refund 42", app=graph)
    id = waiting(cli)
    cli("approve", id, "--resume", code=1)
    cli("approve", id, "--context", "{}", app=graph, code=1)
    cli("approve", id, "--resume", "--context", "{", app=graph, code=1)
    cli("approve", id, "--resume", "--context", '{"key": 1}', app=graph)
    assert paid == [{"key": 1}]


class Form(TypedDict):
    answer: Any


def test_a_question_takes_a_typed_answer(cli):
    graph = StateGraph(Form).add_node("ask", lambda _: {"answer": interrupt("Sure?", response_schema=bool)})
    graph.add_edge(START, "ask")
    assert "Sure?" in cli("run", "--input", '{"answer": null}', "--thread", "t", app=graph).out
    assert "still open" in cli("answer", waiting(cli), "perhaps", code=1).err
    cli("answer", waiting(cli), "No")
    assert cli("resume", "t", app=graph).json == {"answer": False}
    assert "answer  false" in cli("show", "t").out


@pytest.mark.parametrize(
    ("typed", "kind", "meant"),
    [
        ("42", str, "42"),
        ("007", str, "007"),
        ("42", int, 42),
        ("42", Any, 42),
        ('"42"', Any, "42"),
        ("null", str, "null"),
        ("null", str | None, None),
        ("1e5", str | None, "1e5"),
        ("False", bool, False),
        ("False", str, "False"),
        ("no", str, "no"),
        ("NaN", Any, "NaN"),
        ("[draft] hello", str, "[draft] hello"),
        ("[1, 2]", list[int], [1, 2]),
        ("12345678901234567.89", Decimal, "12345678901234567.89"),
    ],
)
def test_a_typed_value_is_read_as_meant(typed, kind, meant):
    found = values.value("It", typed, TypeAdapter(kind).json_schema())
    assert (found, type(found)) == (meant, type(meant))


@pytest.mark.parametrize("typed", ["False", "None", "{'a': 1}", '{"a": 1, "a": 2}', "[" * 100_000], ids=len)
def test_an_ambiguous_value_is_refused(typed):
    with pytest.raises(UsageError):
        values.value("It", typed, None)


@pytest.mark.parametrize(("verdict", "payments"), [("receipt 7", 1), ("--not-applied", 2)])
def test_a_person_settles_a_call_in_doubt(cli, shop, paid, verdict, payments):
    graph = shop(False, OutcomeUnknown("The line dropped"))
    assert "--not-applied" in cli("run", "Refund 42", app=graph).err
    id = waiting(cli)
    for unclear in ([], ["NOT_APPLIED"], ["x", "--not-applied"]):
        cli("resolve", id, *unclear, code=1)
    assert cli("resolve", id, verdict, "--resume", app=graph).out.endswith("done\n")
    assert len(paid) == payments


def test_a_failed_run_exits_with_1_and_resumes(cli):
    outage = [ConnectionError("The provider is down")] * 2

    def reply(messages):
        if outage:
            raise outage.pop()
        return "Back."

    graph = agent(FunctionModel(reply))
    failed = cli("run", "Hi", app=graph, code=1)
    assert "The provider is down" in failed.err
    again = suggested(failed, "Put that right, then try the step again")
    assert cli(*again, "--json", code=1).json["status"] == "failed"
    assert cli(*again).out == "Back.\n"


def test_a_run_out_of_steps_suggests_more(cli, shop):
    failed = cli("run", "Refund 42", "--max-steps", "2", app=shop(False), code=1)
    assert cli(*suggested(failed, "Put that right, then try the step again")).out == "done\n"


def test_a_run_out_of_tokens_suggests_more(cli):
    usage = {"input_tokens": 500, "output_tokens": 100, "total_tokens": 600}
    graph = agent(replies(calls("missing").model_copy(update={"usage_metadata": usage})))
    failed = cli("run", "Hi", "--max-tokens", "550", app=graph, code=1)
    again = suggested(failed, "Put that right, then try the step again")
    assert again[again.index("--max-tokens") + 1] == "1100"
    assert cli(*again).out == "done\n"


@pytest.mark.slow
def test_resume_all_finishes_what_was_decided(cli, shop, paid):
    graph = shop()
    for thread in "abc":
        cli("run", "Refund 42", "--thread", thread, app=graph)
    for request in cli("approvals", "--json").json[:2]:
        cli("approve", request["id"])
    assert cli("threads").out.count("(stalled)") == 2
    assert "still stalled: 2" in cli("resume", "--all", app={"other": graph}).err
    runs = cli("resume", "--all", "--json", app=graph).json
    assert [(run["thread_id"], run["status"]) for run in runs] == [("a", "succeeded"), ("b", "succeeded")]
    assert len(paid) == 2
    cli("resume", app=graph, code=1)


def test_cancel_needs_no_code_and_withdraws_the_request(cli, shop):
    cli("run", "Refund 42", "--thread", "t", app=shop())
    assert "is cancelled" in cli("cancel", "t").out
    assert cli("approvals", "--json").json == []
    assert [call["status"] for call in cli("calls", "--json").json] == ["withdrawn"]


def test_compensate_undoes_a_run_and_reports_what_it_cannot(cli, shop, paid):
    graph = shop(False)
    run = cli("run", "Refund 42", "--json", app=graph).json
    assert "undone" in cli("compensate", run["id"][:8], app=graph).out
    assert paid == []
    mailer = agent(replies(calls("mail")), tools=[tool(lambda: "sent", name="mail")])
    run = cli("run", "Mail it", "--json", app=mailer).json
    assert "has no undo" in cli("compensate", run["id"], app=mailer, code=1).out


@pytest.mark.slow
def test_listings_filter_and_say_when_there_is_more(cli, shop):
    for thread in "ab":
        cli("run", "Refund 42", "--thread", thread, "--user", thread, app=shop(thread == "a"))
    for listing in ("threads", "runs", "calls"):
        page = cli(listing, "--limit", "1", "--json")
        assert [row.get("thread_id", row["id"]) for row in page.json] == ["b"]
        assert "There are more" in page.err
        assert cli(listing, "--limit", "2", "--json").err == ""
        assert len(cli(listing, "--status", "succeeded").out.splitlines()) == 2
        assert "succeeded" in cli(listing, "--status", "fine", code=1).err
    for listing in ("runs", "calls", "approvals"):
        assert [row["thread_id"] for row in cli(listing, "--thread", "a", "--json").json] == ["a"]
        assert "No thread" in cli(listing, "--thread", "typo", code=1).err


def test_a_message_comes_from_stdin_as_an_editor_saved_it(cli, monkeypatch):
    echo = agent(FunctionModel(lambda messages: messages[-1].text))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\ufeffHi\r\nGrüße\r\n".encode())))
    assert cli("run", "-", "--json", app=echo).json["output"] == "Hi\nGrüße"
    assert "empty" in cli("run", "-", app=echo, code=1).err
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("Grüße".encode("utf-16"))))
    assert "not UTF-8" in cli("run", "-", app=echo, code=1).err
    assert "not valid JSON" in cli("run", "--input", "{a}", app=echo, code=1).err
