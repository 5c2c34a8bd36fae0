"""The user's code, for the tests that start real processes. Effects are lines of a file in the working folder."""

import asyncio
from pathlib import Path

from langgraph.graph import END, START, StateGraph

from tests.support import replies
from threadkeep import App, tool
from threadkeep.graphs import agent
from threadkeep.nodes import ApprovalNode, ModelNode, ToolsNode, has_calls
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, calls


@tool(approval=True)
def refund(cents: int) -> str:
    with Path("ledger").open("a") as ledger:
        print(cents, file=ledger)
    return "Refunded"


async def think(messages):
    Path("thinking").touch()
    while not Path("go").exists():
        await asyncio.sleep(0.01)
    return "Thought."


model = replies(calls("refund", cents=900))

wired = StateGraph(AgentState)
wired.add_node("think", ModelNode(model, tools=[refund]))
wired.add_node("review", ApprovalNode([refund]))
wired.add_node("act", ToolsNode([refund]))
wired.add_edge(START, "think")
wired.add_conditional_edges("think", has_calls, {True: "review", False: END})
wired.add_edge("review", "act")
wired.add_edge("act", "think")

app = App({"agent": agent(model, tools=[refund]), "wired": wired, "slow": agent(FunctionModel(think))})
