"""Agents for the console to show, and the words with which tests drive it."""

import json

from threadkeep import tool
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls, together

ACCOUNT = 2**53 + 1


def payer(paid):
    @tool(approval=True)
    def pay(to: str, cents: int, account: int) -> str:
        """Pay someone."""
        paid.append((to, cents, account))
        return f"Sent to {to}"

    def script(messages):
        if messages[-1].type == "tool":
            return "All done."
        return together("It is owed.", calls("pay", to=messages[-1].text, cents=500, account=ACCOUNT))

    return agent(FunctionModel(script), tools=[pay], instructions="Pay what is owed.")


def clerk(*tools):
    """An agent that makes the call that a message spells out, as `order` does, and echoes any other."""

    def script(messages):
        name, brace, args = messages[-1].text.partition(" {")
        asked = messages[-1].type == "human" and brace and name.isidentifier()
        return calls(name, **json.loads("{" + args)) if asked else f"Noted: {messages[-1].text}"

    return agent(FunctionModel(script), tools=tools, instructions="Do as you are told.")


def order(tool, **args):
    return f"{tool} {json.dumps(args)}"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def visit(page, address):
    page.goto(f"{page.url.partition('#')[0]}#/{address}")


def ask(served, text, thread_id="t", graph="g", **options):
    served.call(served.app.run(graph, text, thread_id=thread_id, **options))
    return served.call(served.app.approvals.pending(thread_id))[0]
