"""An agent whose refunds need approval. The user's message is the amounts to refund."""

import asyncio
import os
from pathlib import Path

from langchain_core.messages import HumanMessage

from threadkeep import Approval, tool
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls, together

APPROVE = {"decisions": [{"type": "approve"}]}


def said(text):
    return {"messages": [{"role": "user", "content": text}]}


def shop(paid):
    @tool(approval=Approval())
    def refund(cents: int, note: str = "") -> str:
        """Refund an order."""
        paid.append(cents)
        return f"refunded {cents}"

    def reply(messages):
        if not isinstance(last := messages[-1], HumanMessage):
            return "It is all done."
        if last.text == "break" and not paid:
            raise ValueError("the model broke")
        amounts = [int(word) for word in last.text.split() if word.isdecimal()]
        return together(*(calls("refund", cents=n) for n in amounts)) if amounts else f"You said {last.text}"

    return agent(FunctionModel(reply), tools=[refund])


def in_a_process():
    """For `threadkeep serve`. A thread stays in its second model call until the file `go` exists."""
    folder = Path(os.environ["SHOP_FOLDER"])

    @tool(approval=Approval())
    def refund(name: str) -> str:
        """Refund an order."""
        with (folder / "paid").open("a") as file:
            file.write(f"{name}\n")
        return "refunded"

    async def reply(messages):
        name = next(m.text for m in messages if isinstance(m, HumanMessage))
        if isinstance(messages[-1], HumanMessage):
            return calls("refund", name=name)
        while not (folder / "go").exists():
            await asyncio.sleep(0.02)
        return "It is all done."

    return agent(FunctionModel(reply), tools=[refund])
