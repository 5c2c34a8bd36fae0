"""A full inbox, and the forms in it."""

import re
from decimal import Decimal
from typing import Literal, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from pydantic import BaseModel, field_validator

from tests.server.console.agent import ask, button, clerk, order, payer
from tests.support import until
from threadkeep import Approval, tool
from threadkeep.nodes import AskNode

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}


class Line(BaseModel):
    sku: str
    price: Decimal

    @field_validator("sku")
    @classmethod
    def known(cls, sku):
        if sku == "none":
            raise ValueError("We do not sell that")
        return sku


class Slot(BaseModel):
    day: Literal["Monday", "Friday"]
    line: Line
    window: bool = False


class Booking(TypedDict):
    slot: Slot | None


def copies(sql, thread_id, count):
    """Threads that each have a copy of this one's request. They can be listed, and have no run of their own."""
    sql(
        "INSERT INTO threadkeep_threads (id, graph, user_id) "
        f"SELECT '{thread_id}' || n, 'g', 'user-' || n FROM generate_series(1, {count}) n"
    )
    sql(
        f"""
        INSERT INTO threadkeep_requests (id, thread_id, run_id, kind, call_id, tool, args, schema)
        SELECT gen_random_uuid(), thread_id || n, run_id, kind, gen_random_uuid(), tool, args, schema
        FROM threadkeep_requests, generate_series(1, {count}) n WHERE thread_id = '{thread_id}'
        """
    )


def test_one_request_among_a_thousand_is_found_and_decided_on_a_phone(serve, tab, sql):
    served = serve(payer(paid := []))
    ask(served, "Someone", "a")
    copies(sql, "a", 600)
    ask(served, "The florist", "wanted", user="Zoë Müller")
    ask(served, "Someone", "b")
    copies(sql, "b", 397)
    page = tab(served, "ana", "approver", **PHONE)
    expect(page.locator("#count")).to_have_text("1,000")
    expect(page.locator(".list-bar")).to_contain_text("1,000 waiting")

    button(page, "Show more").tap()
    far = page.locator(".request").nth(70)
    far.scroll_into_view_if_needed()
    place = far.bounding_box()
    far.tap()
    expect(page.locator(".detail-bar")).to_be_visible()
    page.go_back()
    expect(far).to_be_in_viewport()
    assert far.bounding_box() == place

    page.get_by_role("searchbox").fill("MÜLL floris")
    expect(page.locator(".list-bar")).to_contain_text(re.compile("^1 waiting with this filter"))
    expect(page.locator(".request .whose")).to_have_text("Zoë Müller · g")
    page.locator(".request").tap()
    button(page, "Approve").tap()
    expect(page.locator(".news")).to_contain_text("The call went through.")
    expect(page.locator("#count")).to_have_text("999")
    assert [to for to, *_ in paid] == ["The florist"]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("link", name="← Inbox").tap()
    page.get_by_role("link", name="Decided").tap()
    expect(page.locator(".request")).to_contain_text("Approved by ana")


def test_next_goes_down_the_list_back_keeps_an_edit_and_several_are_decided_at_once(serve, tab):
    paid = []

    @tool(approval=Approval(approvers=lambda args: ["group:finance" if args["to"] != "Di" else "cfo"]))
    def pay(to: str) -> str:
        paid.append(to)
        return "Paid"

    served = serve(clerk(pay))
    requests = {name: ask(served, order("pay", to=name), name) for name in ("Al", "Bo", "Cy", "Di", "Ed")}
    page = tab(served, "ana", "approver", groups=["finance"])
    for name in ("Al", "Bo", "Cy", "Ed"):
        expect(page.locator(".args")).to_contain_text(name)
        button(page, "Next request →").click()
    expect(page.locator(".args")).to_contain_text("Al")
    button(page, "Edit").click()
    page.get_by_label("to", exact=True).fill("Alan")
    page.locator(".review > header a").first.click()
    expect(page.locator("h1")).to_have_text("Al")
    page.go_back()
    expect(page.get_by_label("to", exact=True)).to_have_value("Alan")

    page.get_by_text("Filter and sort").click()
    page.get_by_label("Whose").select_option(label="Mine to decide")
    page.get_by_label("Order").select_option(label="Newest first")
    expect(page.locator(".request .mono")).to_have_text(
        [f'pay · to: "{name}"' for name in ("Ed", "Cy", "Bo", "Al")]
    )
    page.get_by_label("Select several").check()
    page.get_by_label("Select this request").last.uncheck()
    button(page, "Review 3").click()
    expect(page.locator(".batch .string")).to_have_text(["Ed", "Cy", "Bo"])
    page.route(
        f"**/{requests['Ed'].id}/approve",
        lambda route: (
            served.call(served.app.approvals.reject(requests["Cy"].id, by="bo", groups=["finance"])),
            route.continue_(),
        ),
    )
    button(page, "Approve 3").click()
    expect(page.locator(".news")).to_contain_text("You approved 2 of 3.")
    expect(page.locator(".batch header .badge")).to_have_text(["Done", "Rejected", "Done"])
    assert sorted(paid) == ["Bo", "Ed"]


def test_nested_values_get_fields_and_a_refusal_stands_beside_its_field(serve, tab):
    shipped = []

    @tool(approval=Approval(editable=["lines", "speed"]))
    def ship(account: str, lines: list[Line], speed: Literal["slow", "fast"]) -> str:
        shipped.append(([(line.sku, str(line.price)) for line in lines], speed))
        return "Shipped"

    asking = StateGraph(Booking).add_node("ask", AskNode("When?", into="slot", answer=Slot))
    served = serve({"g": clerk(ship), "slot": asking.add_edge(START, "ask")})
    lines = [{"sku": "tea", "price": "1.10"}, {"sku": "cup", "price": "4.00"}]
    ask(served, order("ship", account="A1", lines=lines, speed="slow"))
    ask(served, {"slot": None}, "q", "slot")
    page = tab(served, **PHONE)

    def complains(field, text):
        problem = page.locator(f".body:has(> [aria-label='{field}']) + .problem")
        expect(problem).to_contain_text(text)
        expect(problem).to_be_in_viewport()

    page.locator(".request").first.tap()
    button(page, "Edit").tap()
    expect(page.locator(".field .field").first).to_have_text("accountcannot be editedA1")
    button(page, "Remove").first.tap()
    button(page, "Add an item").tap()
    page.get_by_label("speed").select_option(label="fast")
    page.get_by_label("lines.1.sku").fill("none")
    button(page, "Approve as edited").tap()
    complains("lines.1.price", "This needs a value.")
    page.get_by_label("lines.1.price").fill("4471.10")
    button(page, "Approve as edited").tap()
    complains("lines.1.sku", "We do not sell that")
    page.get_by_label("lines.1.sku").fill("007")
    button(page, "Approve as edited").tap()
    assert until(lambda: page.wait_for_timeout(20) or shipped) == [
        ([("cup", "4.00"), ("007", "4471.10")], "fast")
    ]

    button(page, "Next request →").tap()
    page.get_by_label("day").select_option(label="Friday")
    page.get_by_label("line.sku").fill("none")
    page.get_by_label("line.price").fill("2.50")
    button(page, "Answer").tap()
    complains("line.sku", "We do not sell that")
    expect(page.get_by_label("line.price")).to_have_value("2.50")
    page.get_by_label("line.sku").fill("tea")
    button(page, "Answer").tap()
    expect(page.locator(".news")).to_contain_text("The run finished.")
    answer = served.call(served.app.approvals.list("q"))[-1].answer
    assert answer == {"day": "Friday", "line": {"sku": "tea", "price": "2.50"}}
