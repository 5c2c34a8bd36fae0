"""What an operator is shown of workflows: their waits, their branches, and a restore."""

import itertools
import re
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph

from tests.server.console.agent import ask, button, visit
from threadkeep import RetryLater, tool
from threadkeep.nodes import wait_for

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


class Job(TypedDict):
    kind: str


@tool(key=lambda args: args["invoice"], approval=True)
def pay(invoice: str) -> str:
    return "Paid"


@tool
def throttled() -> str:
    raise RetryLater(3600)


def router():
    branches = {
        "payment": lambda _: {"kind": pay("i-1")},
        "signal": lambda _: {"kind": wait_for("settled", key="i-1")},
        "sleep": lambda _: {"kind": throttled()},
    } | {f"a_branch_with_a_long_name_{n}": lambda _: None for n in range(3)}
    graph = StateGraph(Job).add_conditional_edges(START, lambda job: job["kind"], list(branches))
    for name, node in branches.items():
        graph.add_node(name, node)
    return graph


def test_waits_keys_sleeps_branches_and_a_restore_are_shown(serve, tab):
    served = serve(router())
    first = ask(served, {"kind": "payment"}, "first")
    for kind in ("payment", "signal", "sleep"):
        served.call(served.app.run("g", {"kind": kind}, thread_id=kind))
    page = tab(served, at="overview")
    expect(page.locator(".tile", has_text="Asleep")).to_have_text("Asleep31 wait for a signal")
    for kind, line, label in (
        ("signal", "It waits for the signal settled with the key i-1.", "Waits for a signal"),
        ("sleep", re.compile("It sleeps until .*, and then tries throttled."), "Sleeping"),
        ("payment", "pay waits for an earlier call with the same key.", "Waits for its key"),
    ):
        visit(page, f"thread?id={kind}&tab=timeline")
        expect(page.locator(".standing")).to_have_text(line)
        expect(page.locator(".of-call .badge")).to_have_text(label)
    page.locator(".of-call").click()
    expect(page.locator(".facts", has_text="Code, in payment")).to_be_visible()
    page.get_by_role("link", name="The call that had its key first").click()
    page.get_by_role("link", name="Approval", exact=True).click()
    expect(page).to_have_url(re.compile(first.id))

    visit(page, "thread?id=signal&tab=graph")
    expect(page.locator(".canvas .node.current text")).to_have_text("signal")
    boxes = [node.bounding_box() for node in page.locator(".canvas .node").all()]
    assert len(boxes) == 8
    for a, b in itertools.combinations(boxes, 2):
        apart = (
            a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at]
            for at, size in (("x", "width"), ("y", "height"))
        )
        assert any(apart)
    button(page, "Zoom in").click()
    assert page.locator(".canvas .node").first.bounding_box()["width"] > 1.2 * boxes[0]["width"]

    served.call(served.app.report_restore())
    visit(page, "overview")
    expect(page.locator(".news")).to_contain_text("The database may have forgotten effects.")
    button(page, "Confirm the restore").click()
    button(page, "Let the runs go on").click()
    expect(page.locator(".news")).to_have_count(0)
    assert served.call(served.app.status()).restore is None
