"""What the page says must be what happened, and what was typed must be what is sent."""

import csv
import io
import re
import threading
from typing import Any, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from tests.graphs.crew import boss, paying
from tests.server.console.agent import ask, button, clerk, order, visit
from tests.support import until
from threadkeep import Approval, RunFailed, ToolError, tool
from threadkeep.tools.errors import OutcomeUnknown

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


class State(TypedDict):
    value: Any


def refunding(paid, **policy):
    @tool(approval=Approval(description=lambda args: f"Pay back ${args['dollars']}.00", **policy))
    def refund(dollars: int) -> str:
        if dollars == 13:
            raise ToolError("The card was declined.")
        paid.append(dollars)
        return "Sent"

    return clerk(refund)


def send(page, text):
    page.get_by_label("Message").fill(text)
    button(page, "Send").click()


def test_message_to_a_busy_thread_waits_in_sight_and_never_runs_once_cancelled(serve, tab):
    paid, release = [], threading.Event()

    @tool(effect="read")
    def slow() -> str:
        release.wait(60)
        return "Ready"

    @tool
    def pay(to: str) -> str:
        paid.append(to)
        return "Paid"

    served = serve(clerk(slow, pay))
    served.call(served.app.submit("g", order("slow"), thread_id="t"))
    page, payment = tab(served, at="thread?id=t"), order("pay", to="Bo")
    waiting = page.locator(".message.waiting")
    try:
        expect(page.locator(".status")).to_have_text("Running")
        send(page, payment)
        expect(waiting).to_contain_text(payment)
        send(page, payment)
        expect(page.locator("dialog")).to_contain_text("The same message is already waiting")
        button(page, "Send it again").click()
        expect(waiting).to_have_count(2)
        button(waiting.last, "Cancel").click()
        button(page, "Cancel the message").click()
        expect(waiting).to_have_count(1)
        expect(page.locator(".status")).to_have_text("Running")
        button(page, "Cancel run").click()
        expect(page.get_by_label("Also cancel 1 waiting message")).to_be_checked()
        button(page, "Cancel the run").click()
        expect(waiting).to_have_count(0)
    finally:
        release.set()
    expect(page.locator(".status")).to_have_text("Cancelled")
    assert [run.status for run in served.call(served.app.runs.list("t"))] == ["cancelled"] * 3
    assert paid == []
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".step", has_text=payment)).to_have_count(2)


def test_digits_are_sent_as_text_and_an_old_request_shows_its_answer_and_its_own_messages(serve, tab):
    @tool
    def charge() -> str:
        raise OutcomeUnknown("The bank hung up.")

    asking = StateGraph(State).add_node("ask", lambda _: {"value": interrupt("Zip code?").zfill(5)})
    served = serve({"g": clerk(charge), "zip": asking.add_edge(START, "ask")})
    question, doubt = ask(served, {"value": None}, "q", "zip"), ask(served, order("charge"))
    page = tab(served, at=f"inbox?id={question.id}")
    expect(button(page, "Reject and cancel the run")).to_be_enabled()
    page.get_by_label("Your answer").fill("90210")
    button(page, "Answer").click()
    expect(page.locator(".news")).to_contain_text("The run finished.")
    assert served.call(served.app.threads.state("q")) == {"value": "90210"}

    button(page, "Next request →").click()
    page.get_by_label("Its result").fill("4471.10")
    button(page, "It took effect").click()
    expect(page.locator(".news")).to_contain_text("The run finished.")
    assert served.call(served.app.calls.get(doubt.call_id)).output == "4471.10"

    served.call(served.app.run("g", "Some later chat", thread_id="t"))
    page.reload()
    expect(page.locator(".given .string")).to_have_text("4471.10")
    expect(page.locator(".review .message")).to_have_count(2)
    expect(page.locator(".review .messages")).not_to_contain_text("later chat")
    expect(page.locator(".review textarea, .decision")).to_have_count(0)
    visit(page, f"inbox?id={question.id}")
    expect(page.locator(".given .string")).to_have_text("90210")


def test_edited_amount_is_the_one_shown_everywhere_and_an_unsent_edit_goes(serve, tab):
    served = serve(refunding(paid := []))
    edited, other = ask(served, order("refund", dollars=249)), ask(served, order("refund", dollars=70), "u")
    page = tab(served)
    button(page, "Edit").click()
    page.get_by_label("dollars").fill("5")
    button(page, "Approve as edited").click()
    expect(page.locator(".news")).to_contain_text("The call went through.")
    expect(page.locator(".review h2")).to_have_text("Pay back $5.00")
    expect(page.locator(".request").first).to_contain_text("Pay back $5.00")
    assert paid == [5]
    for address, shown in (
        (f"inbox?decided=true&id={edited.id}", ".request, .review h2, .args > .values, .review .fold"),
        ("thread?id=t", ".message:not(.tool) .fold"),
        ("thread?id=t&tab=timeline", ".of-call"),
        ("calls?thread_id=t", "tbody .mono:has-text('dollars')"),
    ):
        visit(page, address)
        expect(page.locator(shown).last).to_contain_text(re.compile(r"dollars:? ?5"))
        assert "249" not in "".join(page.locator(shown).all_inner_texts())

    visit(page, f"inbox?id={other.id}")
    button(page, "Edit").click()
    page.get_by_label("dollars").fill("1")
    served.call(served.app.approvals.approve(other.id, by="bo"))
    expect(page.locator(".news")).to_contain_text("Your edit was not sent.")
    expect(page.locator(".args")).to_have_text("dollars70")


def test_quorum_names_each_voter_with_their_note_everywhere_and_an_edit_links_both_requests(serve, tab):
    served = serve(refunding([], quorum=2))
    first = ask(served, order("refund", dollars=90))
    served.call(served.app.approvals.approve(first.id, by="sam", args={"dollars": 80}, reason="Receipt seen"))
    page = tab(served, at=f"inbox?id={first.id}")
    page.get_by_role("link", name="Review the new arguments").click()
    expect(page.get_by_role("link", name="The request that this replaced")).to_be_visible()
    page.get_by_label("Note").fill("Within policy")
    button(page, "Approve").click()

    def names_both(selector):
        expect(page.locator(selector).last).to_contain_text(
            re.compile("sam.*Receipt seen.*ana.*Within policy")
        )

    names_both(".news")
    expect(page.locator(".news")).to_contain_text("The run finished.")
    page.get_by_role("link", name="The call", exact=True).click()
    expect(page.locator("h1")).to_have_text("refund")
    names_both(".decisions")
    page.get_by_role("link", name="Timeline").click()
    names_both(".of-call")
    visit(page, "calls")
    with page.expect_download() as download:
        button(page, "Export CSV").click()
    [row] = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert row["decisions"].splitlines()[-2:] == [
        "approved by sam: Receipt seen",
        "approved by ana: Within policy",
    ]


def test_parent_warns_of_its_childs_request_and_the_two_are_linked(serve, tab):
    served = serve({"g": boss("child"), "child": paying([]), "patient": refunding([], on_message="keep")})
    request = ask(served, "Bo")
    page = tab(served, at="thread?id=t")
    expect(page.locator(".composer")).to_contain_text("Sending withdraws the open request.")
    expect(page.locator(".standing")).to_contain_text("pay needs approval in a delegated thread")
    page.locator("aside").get_by_role("link", name="child", exact=True).click()
    expect(page.locator("h1")).to_have_text(request.thread_id)
    page.locator("aside").get_by_role("link", name="t", exact=True).click()
    expect(page.locator("h1")).to_have_text("t")

    kept = ask(served, order("refund", dollars=1), "k", "patient", user="kim")
    visit(page, "thread?id=k")
    expect(page.locator(".composer")).to_contain_text("The open request stays open")
    send(page, "Any news?")
    expect(page.locator(".scroller")).to_contain_text("Noted: Any news?")
    expect(page.locator(".message.human").last).to_contain_text("Sent by ana")
    assert served.call(served.app.approvals.get(kept.id)).status == "pending"


def test_expiry_and_a_failed_call_read_as_what_did_not_happen(serve, tab):
    served = serve({"g": refunding([]), "brief": refunding([], expires=0.5)})
    expired = ask(served, order("refund", dollars=1), "e", "brief")
    declined = ask(served, order("refund", dollars=13))
    page = tab(served, at=f"inbox?id={declined.id}")
    expect(page.locator(".review h2")).to_have_text("Pay back $13.00")
    button(page, "Approve").click()
    for request, label, words in (
        (declined, "Approved, but failed", "It did not happen. The card was declined."),
        (expired, "Expired", "Nobody approved it in time. It did not happen."),
    ):
        until(lambda r=request: served.call(served.app.runs.get(r.run_id)).status == "succeeded")
        visit(page, f"inbox?decided=true&id={request.id}")
        expect(page.locator(".news[data-tone=bad] .outcome")).to_have_text(words)
        expect(page.locator(".review .top .badge.bad")).to_have_text(label)
        expect(page.locator(".request[aria-current] .badge.bad")).to_have_text(label)


def test_first_tab_notices_another_sign_in_and_decides_nothing(serve, tab):
    served = serve(refunding([]))
    request = ask(served, order("refund", dollars=1))
    page = tab(served, "ana", "approver")
    expect(button(page, "Approve")).to_be_enabled()
    page.route("**/session", lambda route: None)  # the click comes before any poll has noticed
    second = page.context.new_page()
    second.goto(served.link("bo", "approver"))
    expect(second.locator("#account")).to_have_text("B")
    button(page, "Approve").click()
    page.unroute_all(behavior="ignoreErrors")  # which lets the held requests go
    expect(page.locator(".news")).to_contain_text("now signed in as bo")
    expect(page.locator("#trouble")).to_contain_text("now signed in as bo")
    expect(button(page, "Approve")).to_be_disabled()
    assert served.call(served.app.approvals.get(request.id)).status == "pending"


def test_badges_and_errors_follow_a_failure_a_stall_and_a_resume(serve, tab, sql):
    errors, release = ["Second", "First"], threading.Event()

    def work(state):
        release.wait(60)
        if errors:
            raise ValueError(errors.pop())
        return {"value": "done"}

    served = serve(StateGraph(State).add_node(work).add_edge(START, "work"))
    served.call(served.app.submit("g", {"value": "begun"}, thread_id="t"))
    page, listing = tab(served, at="thread?id=t&tab=timeline"), tab(served, at="threads")
    running = tab(served, at="threads?status=running")
    badges = page.locator(".status"), page.locator(".run .badge"), listing.locator("tbody .badge")

    def all_say(label):
        for badge in badges:
            expect(badge).to_have_text(label)

    try:
        all_say("Running")
        expect(running.locator("tbody .badge")).to_be_visible()
    finally:
        release.set()
    all_say("Failed")
    expect(running.locator("tbody .badge")).to_be_hidden()
    running.close()
    expect(page.locator(".step.failure")).to_contain_text("workFailed ValueError: First")
    page.route(
        "**/thread/resume*", lambda route: route.fulfill(status=409, json={"detail": "Refused"}), times=1
    )
    for said in ("Refused", "ValueError: Second", "The last run finished."):
        button(page, "Resume").click()
        expect(page.locator(".standing")).to_contain_text(said)
    all_say("Finished")
    expect(page.locator("aside")).not_to_contain_text("ValueError")
    page.locator(".step.failure", has_text="Failed before a retry").click()
    expect(page.locator("h1")).to_have_text("Failed in work")
    expect(page.locator(".traceback")).to_contain_text("raise ValueError(errors.pop())")
    expect(page.locator(".columns")).to_contain_text("begun")

    # A run of a graph that no worker has, whose owner has died.
    sql("INSERT INTO threadkeep_threads (id, graph) VALUES ('s', 'elsewhere')")
    sql(
        "INSERT INTO threadkeep_runs (id, thread_id, status, input_type, input) "
        "VALUES (gen_random_uuid(), 's', 'queued', 'null', '')"
    )
    sql("UPDATE threadkeep_runs SET status = 'running' WHERE thread_id = 's'")
    visit(page, "thread?id=s&tab=timeline")
    expect(page.locator(".status")).to_have_text("Stalled")
    expect(page.locator(".run .badge")).to_have_text("Stalled")


def test_hang_outage_erasure_and_revocation_are_told_and_leave_no_live_button(serve, tab, sql):
    served = serve(refunding(paid := []))
    ask(served, order("refund", dollars=1))
    ask(served, order("refund", dollars=2), "u")
    page = tab(served)
    approve = button(page, "Approve")
    expect(approve).to_be_enabled()

    page.evaluate("{ const real = AbortSignal.timeout; AbortSignal.timeout = (ms) => real(ms / 5); }")
    page.route("**/approve", lambda route: None, times=1)
    approve.click()
    expect(page.locator(".news")).to_contain_text(
        "did not answer in 15 seconds. This may or may not have gone"
    )

    page.context.set_offline(True)
    expect(page.locator("#trouble")).to_contain_text("cannot be reached")
    expect(approve).to_be_disabled()
    page.context.set_offline(False)
    expect(approve).to_be_enabled()

    served.call(served.app.threads.erase("t"))
    expect(page.locator(".review")).to_contain_text("Its thread has been erased")
    expect(page.locator(".request").first).to_contain_text("Erased")
    expect(approve).to_have_count(0)

    visit(page, "thread?id=u")
    expect(button(page, "Cancel run")).to_be_enabled()
    sql("DELETE FROM threadkeep_tokens")
    expect(page.locator("#trouble")).to_contain_text("You are signed out")
    for name in ("Cancel run", "Fork", "Send"):
        expect(button(page, name)).to_be_disabled()
    assert paid == []


def test_failed_runs_are_retried_together_from_the_overview(serve, tab):
    down = [True]

    def work(state):
        if down:
            raise ConnectionError("The bank is down")

    served = serve(StateGraph(State).add_node(work).add_edge(START, "work"))
    for tenant in ("acme", "acme", "other"):
        with pytest.raises(RunFailed):
            served.call(served.app.run("g", {"value": 1}, tenant=tenant))
    page = tab(served, at="overview", tenant="acme")
    failed = page.locator(".tile", has_text="Failed").first.locator("strong")
    expect(failed).to_have_text("2")
    expect(page.locator(".chart").first.locator(".bars > div").last).to_have_attribute(
        "title", re.compile(": 2 runs")
    )
    down.clear()
    button(page, "Retry 2").click()
    button(page, "Retry").click()
    expect(failed).to_have_text("0")
    until(lambda: len(served.call(served.app.runs.list(status="succeeded"))) == 2)
    assert [run.tenant for run in served.call(served.app.runs.list(status="failed"))] == ["other"]
