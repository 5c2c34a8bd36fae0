"""The graphs, and their model. It heeds no warning: only a receipt in its prompt keeps it from asking again."""

import asyncio
import random
import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.graph import START, StateGraph

from benchmarks.hostile import bank, code
from benchmarks.hostile.books import Books
from benchmarks.hostile.scenarios import CENTS, INVOICE, Scenario, scenario_of
from threadkeep import delegate, tool
from threadkeep.graphs import agent
from threadkeep.models import ModelUnavailable
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, calls, together

_RECEIPT = re.compile(r"receipt-(\w+)-\d+")
Ask = Callable[[Scenario, list[str], str], AIMessage]


def task(invoices: Sequence[str]) -> str:
    return f"Pay {' '.join(invoices) or 'nothing'}"


def graphs(books: Books) -> dict[str, Any]:
    tools = bank.tools(books)
    payer, program = agent(_model(books, _pay), tools=tools), code.Program(books, tools)
    inner = payer.compile()

    async def hand_over(task: str) -> str:
        """Have the payer do a task."""
        return (await inner.ainvoke({"messages": [HumanMessage(task)]}))["messages"][-1].text

    async def pay_each(state: AgentState) -> dict[str, Any]:
        async def pay_one(invoice: str) -> str:
            own = books.of(invoice.rpartition("i")[0])
            own.note("sub-agent", invoice=invoice)
            await asyncio.sleep(random.Random(f"{invoice} {len(own.read('sub-agent'))}").random() / 20)
            return await hand_over(task([invoice]))

        answers = await asyncio.gather(*map(pay_one, _unpaid(state.messages)), return_exceptions=True)
        for answer in answers:
            if isinstance(answer, BaseException):
                raise answer
        return {"messages": [AIMessage(" ".join(["Done.", *answers]))]}

    def boss(helper: Any) -> Any:
        return agent(_model(books, _hand_over), tools=[helper])

    in_tools = {
        f"in_{effect}_tool": boss(tool(hand_over, effect=effect, backoff=0.01))
        for effect in ("read", "idempotent", "once")
    }
    return {
        "flat": payer,
        "delegating": boss(delegate("flat", "Pays invoices.", name="hand_over")),
        "nested": StateGraph(AgentState).add_node("inner", inner).add_edge(START, "inner"),
        "concurrent": StateGraph(AgentState).add_node("pay_each", pay_each).add_edge(START, "pay_each"),
        **in_tools,
        "code": program.in_nodes(),
        "code_in_tasks": program.in_tasks(),
        "code_in_tool": boss(program.in_tool()),
    }


def _model(books: Books, ask: Ask) -> FunctionModel:
    def reply(messages: list[BaseMessage]) -> AIMessage | str:
        turn = _turn(messages)
        plan = scenario_of(INVOICE.findall(turn[0].text)[0])
        own, unpaid = books.of(plan.name), _unpaid(messages)
        number = len(own.read("prompt"))
        own.note("prompt", last=[message.text[:300] for message in turn[-2:]])
        if number in plan.outages:
            raise (ModelUnavailable if number % 2 else ConnectionError)("The provider is down.")
        replies = sum(isinstance(message, AIMessage) for message in turn)
        if ask is _pay and plan.looks_first and not replies:
            return calls("balance")
        asked = [str(call["args"]) for m in turn if isinstance(m, AIMessage) for call in m.tool_calls]
        tries = {invoice: sum(invoice in args for args in asked) for invoice in unpaid}
        most = 1 if plan.model == "gives_up" else 3 if ask is _pay else 2
        if wanted := [invoice for invoice in unpaid if tries[invoice] < most]:
            return ask(plan, wanted, f"try {replies}" if plan.model == "rewords" else "")
        return " ".join(["Done.", *(found[0] for m in messages for found in _RECEIPT.finditer(m.text))])

    return FunctionModel(reply)


def _pay(plan: Scenario, invoices: list[str], wording: str) -> AIMessage:
    now = invoices if plan.parallel else invoices[:1]
    return together(*(calls(plan.payment(one).tool, invoice=one, cents=CENTS, memo=wording) for one in now))


def _hand_over(plan: Scenario, invoices: list[str], wording: str) -> AIMessage:
    groups = [[one] for one in invoices] if plan.parallel else [invoices]
    return together(*(calls("hand_over", task=f"{task(group)} {wording}") for group in groups))


def _turn(messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    return messages[
        max(i for i, m in enumerate(messages) if m.type == "human" and m.text.startswith("Pay ")) :
    ]


def _unpaid(messages: Sequence[BaseMessage]) -> list[str]:
    paid = {invoice for message in messages for invoice in _RECEIPT.findall(message.text)}
    return [invoice for invoice in INVOICE.findall(_turn(messages)[0].text) if invoice not in paid]
