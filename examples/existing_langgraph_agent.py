"""Gives an agent that was made with LangChain's `create_agent` approvals and a registry, with its tools unchanged.

python examples/existing_langgraph_agent.py [--model anthropic:NAME]

It needs `langchain`, and with --model also that provider's LangChain package.
"""

import argparse

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool as langchain_tool

from threadkeep import App, Approval, tool
from threadkeep.nodes.middleware import ThreadkeepMiddleware
from threadkeep.testing import calls

# What the project already had.

ORDERS = {"42": {"item": "espresso machine", "cents": 24_900}}
refunds: list[tuple[str, int]] = []


@langchain_tool
def find_order(order_id: str) -> dict:
    """Look up an order."""
    return ORDERS[order_id]


@langchain_tool
def refund(order_id: str, cents: int) -> str:
    """Refund an order."""
    refunds.append((order_id, cents))
    return f"Refunded {cents} cents."


# What it adds: a policy for each tool, in one middleware, and an App to run the agent.

guarded = ThreadkeepMiddleware(
    [
        tool(find_order, effect="read"),
        tool(refund, approval=Approval(when=lambda args: args["cents"] > 10_000)),
    ]
)


class StandIn(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="such as anthropic:NAME; by default, a stand-in that needs no key")
    script = [
        calls("find_order", order_id="42"),
        calls("refund", order_id="42", cents=24_900),
        "It is refunded.",
    ]
    model = parser.parse_args().model or StandIn(messages=iter(script))
    support = create_agent(model, [find_order, refund], middleware=[guarded])

    with App({"support": support}) as app:
        run = app.run("support", "Order 42 arrived broken. Refund all of it.")
    print(f"The run is {run.status}, and {len(refunds)} refunds have been made.")

    # A new App has only what is in Postgres, as another process would on another day.
    with App({"support": support}) as app:
        while requests := app.approvals.pending(run.thread_id):
            for request in requests:
                print(f"ana approves {request.tool} {request.args}")
                app.approvals.approve(request.id, by="ana")
            run = app.resume(run.thread_id)
        app.resume(run.thread_id)  # repeats nothing
        for call in app.calls.list(run.thread_id):
            print(f"{call.tool} ({call.effect}) {call.status}: {call.output}")
    print(f"{run.output} Refunds made: {len(refunds)}.")


if __name__ == "__main__":
    main()
