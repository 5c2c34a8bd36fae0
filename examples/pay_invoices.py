"""Pays each invoice of a batch once, however often it is submitted. A person approves the large ones."""

import json
import operator
from typing import Annotated, TypedDict

import httpx2 as httpx
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from threadkeep import App, Approval, Call, CallFailed, RetryLater, tool
from threadkeep.nodes import wait_for

LARGE = Approval(when=lambda args: args["cents"] > 1_000_000)


@tool(key=lambda args: args["invoice"], rate="50/s", approval=LARGE)
def pay(invoice: str, cents: int, call: Call) -> str:
    answer = call.context.post("/payments", json={"invoice": invoice, "cents": cents, "reference": call.key})
    if answer.status_code == 429:  # this bank has then done nothing
        raise RetryLater(answer.headers.get("retry-after"))
    return answer.raise_for_status().json()["id"]


# A signal goes to one waiter. With a key, a second batch gets the outcome that the first has waited for.
@tool(effect="idempotent", key=lambda args: args["payment"])
def settlement(payment: str) -> str:
    return wait_for("settled", key=payment)


class Batch(TypedDict):
    invoices: dict[str, int]
    outcomes: Annotated[dict[str, str], operator.or_]


def settle(item: tuple[str, int]) -> dict[str, dict[str, str]]:
    try:
        return {"outcomes": {item[0]: settlement(pay(*item))}}
    except CallFailed as failed:
        return {"outcomes": {item[0]: failed.call.status}}


payables = StateGraph(Batch).add_node(settle)
payables.add_conditional_edges(START, lambda batch: [Send("settle", i) for i in batch["invoices"].items()])

if __name__ == "__main__":
    stand_in = httpx.MockTransport(lambda sent: httpx.Response(201, json={"id": json.load(sent)["invoice"]}))
    bank = {"base_url": "https://bank.example", "transport": stand_in}
    invoices = {"A-1": 900, "A-2": 12_000, "A-3": 5_000_000}
    with App({"payables": payables}, context=lambda run: httpx.Client(**bank)) as app, app.worker():
        run = app.wait(app.submit("payables", {"invoices": invoices}).id)
        for request in app.approvals.pending(run.thread_id):
            print("Approving", app.approvals.approve(request.id, by="ana").args)
        for invoice in invoices:
            app.signal("settled", "settled", key=invoice)  # as the bank's webhook would
        print(app.wait(run.id).output["outcomes"])
