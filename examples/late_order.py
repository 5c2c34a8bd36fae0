"""An order is late, and the carrier says that it was delivered. Watch the state grow, step by step."""

import argparse
import json
from typing import Annotated, Any

from threadkeep import App, Approval, Call, tool
from threadkeep.graphs import agent
from threadkeep.state import AgentState, Lifecycle
from threadkeep.testing import ScriptedModel, calls

INSTRUCTIONS = """You handle late orders. Look the order up, then ask its carrier. If the carrier says that it was
delivered and the customer does not have it, escalate."""

CASE = Lifecycle({"open": ["late"], "late": ["disputed"], "disputed": ["escalated"], "escalated": []})


class Case(AgentState):
    phase: Annotated[str, CASE] = "open"
    ticket: str | None = None


@tool(effect="read", moves_to="late")
def find_order(order_id: str) -> dict[str, Any]:
    """Look up an order."""
    return {"order_id": order_id, "days_late": 4, "tracking": "PX-7731"}


@tool(effect="read", requires=["late"], moves_to="disputed")
def ask_carrier(tracking: str) -> dict[str, Any]:
    """Ask the carrier where a parcel is."""
    return {"carrier_says": "delivered", "left_at": "front porch"}


@tool(approval=Approval(), requires=["disputed"], moves_to="escalated")
def escalate(order_id: str, why: str) -> str:
    """Open a ticket with the claims team."""
    return "CLAIM-208"


@find_order.updates
@ask_carrier.updates
def keep_facts(call: Call) -> dict[str, Any]:
    return {"working": call.output}


@escalate.updates
def keep_ticket(call: Call) -> dict[str, Any]:
    return {"ticket": call.output}


SCRIPT = [
    calls("find_order", order_id="42"),
    calls("ask_carrier", tracking="PX-7731"),
    calls("escalate", order_id="42", why="The carrier says delivered; the customer has nothing."),
    "The carrier says it was left on your porch. I have opened CLAIM-208 to find or replace it.",
]


def show(patch: list[dict[str, Any]]) -> None:
    for change in patch:
        value = change.get("value")
        if isinstance(value, dict) and change["path"].startswith("/messages/"):
            value = value["content"] or [call["name"] for call in value.get("tool_calls", ())]
        elif change["path"] == "/messages":
            value = [message["content"] for message in change["value"]]
        print(f"    {change['op']:<7} {change['path']:<22} {json.dumps(value)[:76]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="such as anthropic:NAME or openai:NAME; by default, a scripted one")
    model = parser.parse_args().model or ScriptedModel(SCRIPT)
    graph = agent(model, tools=[find_order, ask_carrier, escalate], instructions=INSTRUCTIONS, state=Case)

    with App({"support": graph}) as app:
        asked = {"messages": ["Order 42 is late, and I have no parcel."], "goal": "Find order 42"}
        run = app.run("support", asked, user="kim")
        thread = run.thread_id
        while requests := app.approvals.pending(thread):
            print("It waits for a person. Its snapshot:", json.dumps(app.threads.snapshot(thread), indent=2))
            app.approvals.approve(requests[0].id, by="ana")
            run = app.resume(thread)

        history = app.threads.history(thread)
        for transition in history:
            print(f"\nStep {transition.step}: {transition.trigger}")
            show(transition.patch)
        print("\nFrom the first step to the last, apart from the messages:")
        show(
            [op for op in app.threads.diff(thread, history[0].step) if not op["path"].startswith("/messages")]
        )
        print(f"\n{run.output}")


if __name__ == "__main__":
    main()
