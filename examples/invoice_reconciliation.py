"""Reconcile a supplier's invoices: plan, search, sum, confirm a payment, delegate a letter, and give a typed answer."""

import argparse

from pydantic import BaseModel

from threadkeep import App, Approval, Call, ToolError, delegate, tool
from threadkeep.graphs import agent, plan_and_execute
from threadkeep.testing import ScriptedModel, calls

INSTRUCTIONS = """You reconcile a supplier's invoices against what was delivered. Pay only those that match, and have
the clerk write to the supplier about the others. Never add up amounts yourself."""

INVOICES = {
    "N-101": {"supplier": "Northwind", "billed_cents": 120_000, "delivered_cents": 120_000},
    "N-102": {"supplier": "Northwind", "billed_cents": 45_050, "delivered_cents": 45_050},
    "N-103": {"supplier": "Northwind", "billed_cents": 80_000, "delivered_cents": 64_000},
    "A-007": {"supplier": "Acme", "billed_cents": 9_900, "delivered_cents": 9_900},
}


class Reconciliation(BaseModel):
    paid_cents: int
    paid: list[str]
    disputed: list[str]


@tool(effect="read")
def search_invoices(supplier: str) -> dict[str, object]:
    """A supplier's open invoices, with the value of what was delivered for each."""
    return {id: found for id, found in INVOICES.items() if found["supplier"] == supplier}


@tool(effect="read")
def sum_invoices(ids: list[str]) -> int:
    """What these invoices bill together, in cents."""
    if unknown := set(ids) - INVOICES.keys():
        raise ToolError(f"There is no invoice {min(unknown)}.")
    return sum(int(INVOICES[id]["billed_cents"]) for id in set(ids))


@tool(approval=Approval())
def pay_invoices(ids: list[str], cents: int, call: Call) -> str:
    """Pay invoices in one transfer."""
    if cents != (total := sum_invoices(ids)):
        raise ToolError(f"These invoices come to {total} cents.")
    print(f"  The bank pays {cents / 100:,.2f}, under the key {call.key[:8]}.")
    return "Paid."


@tool(approval=Approval())
def send_letter(supplier: str, text: str) -> str:
    """Send a letter to a supplier."""
    print(f"  A letter goes to {supplier}.")
    return "Sent."


ACCOUNTANT = [
    """["Find Northwind's invoices", "Add up those that match", "Pay them", "Have the clerk dispute the rest"]""",
    calls("search_invoices", supplier="Northwind"),
    "N-101 and N-102 match. N-103 bills 160.00 more than was delivered.",
    calls("sum_invoices", ids=["N-101", "N-102"]),
    "They come to 1,650.50.",
    calls("pay_invoices", ids=["N-101", "N-102"], cents=165_050),
    "Both are paid.",
    calls("clerk", task="Ask Northwind to correct N-103: it bills 800.00, and 640.00 was delivered."),
    "The clerk has written to them.",
    '{"paid_cents": 165050, "paid": ["N-101", "N-102"], "disputed": ["N-103"]}',
]
CLERK = [
    calls(
        "send_letter",
        supplier="Northwind",
        text="N-103 bills 800.00 for goods worth 640.00. Please correct it.",
    ),
    "I asked Northwind for a corrected invoice.",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="such as anthropic:NAME or openai:NAME; by default, a scripted one")
    model = parser.parse_args().model
    clerk = agent(
        model or ScriptedModel(CLERK), tools=[send_letter], instructions="You write short, polite letters."
    )
    accountant = plan_and_execute(
        model or ScriptedModel(ACCOUNTANT),
        tools=[search_invoices, sum_invoices, pay_invoices, delegate("clerk", "Writes to suppliers.")],
        instructions=INSTRUCTIONS,
        output=Reconciliation,
    )

    with App({"accountant": accountant, "clerk": clerk}) as app:
        run = app.run("accountant", "Reconcile Northwind's invoices.", user="kim")
        while requests := app.approvals.pending(run.thread_id):
            for request in requests:
                who = "accountant" if request.run_id == run.id else "clerk"
                print(f"Ana confirms the {who}'s {request.tool}: {request.args}")
                app.approvals.approve(request.id, by="ana")
            run = app.resume(run.thread_id)

        print("\nThe plan:")
        for number, done in enumerate(run.state["working"]["done"], 1):
            print(f"  {number}. {done['step']}: {done['result']}")
        print(f"\n{run.output!r}")


if __name__ == "__main__":
    main()
