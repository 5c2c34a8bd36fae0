"""The console over threads that the real SDKs wrote, under a prefix, on an encrypted database."""

import re

import pytest
from langchain_core.messages import HumanMessage

from tests.models.servers import Server, answer, no_rule_is_broken, refused  # noqa: F401
from tests.server.console.agent import ask, button, visit
from threadkeep import RunFailed, tool
from threadkeep.graphs import agent
from threadkeep.models.prices import Price

expect = pytest.importorskip("playwright.sync_api").expect

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PHOTO = [
    {"type": "text", "text": "The tank is cracked."},
    {"type": "image", "base64": PIXEL, "mime_type": "image/png"},
    {"type": "image", "url": "https://photos.invalid/tank.png"},
]
REASONING = {
    "anthropic": "Hm.",
    "openai": "The provider keeps this reasoning encrypted.",
    "openai-chat": "A plain case.",
}


@tool(approval=True)
def refund(cents: int) -> str:
    """Refund the order."""
    return "Refunded"


def provider(api):
    asking = answer(
        api, "I see the crack.", ("call_1", "refund", '{"cents": 24900}'), thinking="A plain case."
    )
    server = Server(
        api, asking, answer(api, "You have your money back."), refused(401, "The key was revoked.")
    )
    server.model.price = Price(1000, 2000, 1000, 1000)
    return agent(server.model, tools=[refund], instructions="Be fair.")


@pytest.mark.slow
def test_images_reasoning_costs_and_a_providers_error_are_shown(serve, tab, sql):
    served = serve({api: provider(api) for api in REASONING}, app_options={"encryption_key": "k" * 32})
    for api in REASONING:
        ask(served, {"messages": [HumanMessage(PHOTO)]}, api, api, user="maria")
    assert all(args.startswith("~") for (args,) in sql("SELECT args FROM threadkeep_requests"))
    page = tab(served)
    page.get_by_role("searchbox").fill("24900")
    expect(page.locator(".list-bar")).to_contain_text("3 waiting with this filter")

    for api, reasoning in REASONING.items():
        visit(page, f"inbox?graph={api}")
        page.locator(".request", has_text=re.compile(f"maria · {api}refund")).click()
        expect(page.locator(".review > header")).to_contain_text(f"{api} · {api}")
        expect(page.locator(".review img")).to_have_js_property("naturalWidth", 1)
        expect(page.locator(".review .message.human")).to_contain_text("[image]")
        expect(page.locator(".fold", has_text="Reasoning")).to_contain_text(reasoning)
        button(page, "Approve").click()
        expect(page.locator(".news")).to_contain_text("The run finished.")
        with pytest.raises(RunFailed):
            served.call(served.app.run(api, "And the grinder?", thread_id=api))

        visit(page, f"thread?id={api}&tab=timeline")
        expect(page.locator(".run").last).to_contain_text("210 tokens · $0.2200")
        expect(page.locator(".tokens", has_text="token")).to_have_text(["105 tokens · $0.1100"] * 2)
        page.locator(".step.failure").click()
        expect(page.locator("h1")).to_have_text("Failed in model")
        expect(page.locator(".problem")).to_contain_text("The key was revoked.")
        for seen in ("Be fair.", "And the grinder?"):
            expect(page.locator(".column", has_text="What the model saw")).to_contain_text(seen)

    visit(page, "overview")
    expect(page.locator(".chart figcaption")).to_have_text(["Runs6 runs", "Cost$0.6600"])
