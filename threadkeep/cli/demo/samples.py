"""`threadkeep demo --serve`: a support agent, a workflow, and a thread in each state that the console shows."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.graph import START, StateGraph
from pydantic import Field

from threadkeep import Approval, AsyncApp, RunFailed, tool
from threadkeep.cli.demo import shop
from threadkeep.graphs import agent
from threadkeep.memory.tools import memory_tools
from threadkeep.models import ModelLike
from threadkeep.nodes import wait_for
from threadkeep.testing import FunctionModel, calls, together
from threadkeep.tools.errors import OutcomeUnknown

_TWO_PEOPLE = Approval(
    description=lambda args: f"Give {args['customer']} ${args['dollars']:,} of store credit",
    quorum=2,
    expires=7 * 86_400,
)


@tool(approval=_TWO_PEOPLE)
def grant_credit(
    customer: str,
    dollars: Annotated[int, Field(ge=1, le=1000)],
    cause: Literal["late", "damaged", "goodwill"],
) -> str:
    """Add store credit to a customer's account."""
    return f"{customer} has ${dollars:,} more credit."


@tool
def book_courier(address: str) -> str:
    """Have a parcel collected."""
    raise OutcomeUnknown("The courier's system took the booking, then hung up before it answered.")


def script(messages: list[BaseMessage]) -> AIMessage | str:
    last = messages[-1]
    if last.type == "tool" and last.name not in ("find_order", "refund"):
        failed = getattr(last, "status", None) == "error"
        return f"That did not go through. {last.text}" if failed else "That is done. Anything else?"
    if last.type != "tool":
        if re.search(r"\blate\b", last.text):
            credit = calls("grant_credit", customer="Priya", dollars=150, cause="late")
            return together("Three late deliveries in a row call for more than an apology.", credit)
        if found := re.search(r"collect it from (.+)", last.text):
            return together("I will book a courier.", calls("book_courier", address=found[1].rstrip(".")))
        if re.search(r"\bprefer\b", last.text):
            return calls("remember", text=last.text, source="user")
    return shop.script(messages)


class Return(TypedDict):
    order_id: str


def returns() -> StateGraph[Return]:
    """A workflow with no model: it waits for the warehouse's signal, then refunds."""

    def check_order(state: Return) -> None:
        shop.find_order(state["order_id"])

    def await_parcel(state: Return) -> None:
        wait_for("parcel-arrived", key=state["order_id"])

    def pay_back(state: Return) -> None:
        shop.refund(state["order_id"], shop.ORDERS[state["order_id"]]["cents"])

    return (
        StateGraph(Return).add_sequence([check_order, await_parcel, pay_back]).add_edge(START, "check_order")
    )


def graphs(model: ModelLike | None = None) -> dict[str, Any]:
    tools = [shop.find_order, shop.refund, grant_credit, book_courier, *memory_tools()]
    instructions = "You help a shop's customers. Look an order up before you refund it."
    support = agent(model or FunctionModel(script), tools=tools, instructions=instructions)
    return {"support": support, "returns": returns()}


async def seed(app: AsyncApp) -> None:
    """Start the sample threads. A second start finds them as they were left."""

    async def say(thread_id: str, user: str, text: str) -> None:
        await app.run("support", text, thread_id=thread_id, user=user)

    async def approve(thread_id: str) -> None:
        for request in await app.approvals.pending(thread_id):
            if request.kind == "approval" and not request.votes:
                await app.approvals.approve(request.id, by="sam")
                await app.resume(thread_id)

    if await app.threads.list(prefix="demo-wrong-grinder", limit=1):
        return
    await app.memory.remember("Refunds go back to the card that paid.", shared=True, kind="procedural")
    await say("demo-wrong-grinder", "jonas", "I prefer email to phone calls.")
    await say("demo-wrong-grinder", "jonas", "Order 43 is the wrong model. Can I have my money back?")
    await approve("demo-wrong-grinder")
    await say("demo-broken-machine", "maria", "Order 42 arrived with a cracked tank. Please refund it.")
    await say("demo-late-again", "priya", "This is my third late delivery this month.")
    await approve("demo-late-again")
    await say("demo-return-pickup", "tomas", "The return is packed. Please collect it from 8 Mill Lane.")
    await app.run("returns", {"order_id": "43"}, thread_id="demo-parcel-on-its-way", user="lena")
    with suppress(RunFailed):
        await app.run("returns", {"order_id": "99"}, thread_id="demo-unknown-order", user="omar")
