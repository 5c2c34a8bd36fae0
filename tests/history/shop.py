"""The graphs that these tests, and the stored database, share."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

from tests.support import replies
from threadkeep import Approval, tool
from threadkeep.graphs import agent
from threadkeep.state import AgentState, Lifecycle
from threadkeep.testing import calls


class Order(BaseModel):
    id: str
    cents: int


class Shop(AgentState):
    order: Order | None = None
    note: str = ""
    phase: Annotated[str, Lifecycle({"open": ["paid", "closed"], "paid": ["closed"], "closed": []})] = "open"


def shop(paid, *script, **options):
    """An agent that pays 500, or follows `script`. More than 1000 needs approval."""

    @tool(approval=Approval(when=lambda args: args["cents"] > 1000), **options)
    def pay(cents: int, memo: str = "") -> str:
        paid.append(cents)
        return f"paid {cents} {memo}".strip()

    return agent(replies(*(script or [calls("pay", cents=500)])), tools=[pay], state=Shop)


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    amount: int


def parallel(ran):
    """Two tasks in one step: one finishes, and the other asks about the amount."""

    def quick(state):
        ran.append("quick")
        return {"log": ["quick"]}

    def ask(state):
        return {"log": [f"{interrupt(state['amount'])} to {state['amount']}"]}

    graph = StateGraph(Log).add_node(quick).add_node(ask)
    return graph.add_edge(START, "quick").add_edge(START, "ask")


def edit(app, thread_id, values):
    return app.threads.edit(
        thread_id, values, by="ana", expected=app.threads.snapshot(thread_id)["checkpoint_id"]
    )
