"""The graphs in which code calls the tools, and then waits for the bank's signal."""

import asyncio
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from benchmarks.hostile.books import Books
from benchmarks.hostile.scenarios import CENTS, INVOICE, scenario_of
from threadkeep import CallFailed, tool
from threadkeep.calls.keys import ALREADY_DONE
from threadkeep.nodes import wait_for
from threadkeep.state import AgentState


class Program:
    """It remembers nothing of earlier runs: only a key keeps it from paying again when it is asked again."""

    def __init__(self, books: Books, tools: list[Any]) -> None:
        self._books = books
        self._tools = {one.name: one for one in tools}

    def in_nodes(self) -> Any:
        """A task for each invoice, or one for all. The node is sync if its tools are."""

        def pay_sync(invoices: list[str]) -> dict[str, Any]:
            return _report([self._pay(invoice) for invoice in invoices])

        async def pay_async(invoices: list[str]) -> dict[str, Any]:
            return _report([await self._apay(invoice) for invoice in invoices])

        def hand_out(state: AgentState) -> list[Send]:
            if not (invoices := _asked_for(state)):
                return []
            groups = [[one] for one in invoices] if scenario_of(invoices[0]).parallel else [invoices]
            return [Send("pay_sync" if all(map(_is_sync, g)) else "pay_async", g) for g in groups]

        graph = StateGraph(AgentState).add_node(pay_sync).add_node(pay_async)
        return graph.add_conditional_edges(START, hand_out)

    def in_tasks(self) -> Any:
        @task
        async def pay(invoice: str) -> str:
            return await self._apay(invoice)

        async def pay_all(state: AgentState) -> dict[str, Any]:
            return _report(await asyncio.gather(*map(pay, _asked_for(state))))

        return StateGraph(AgentState).add_node(pay_all).add_edge(START, "pay_all")

    def in_tool(self) -> Any:
        @tool(effect="read", backoff=0.01)
        async def hand_over(task: str) -> str:
            """Pay what the task names."""
            return " ".join([await self._apay(invoice) for invoice in INVOICE.findall(task)])

        return hand_over

    def _pay(self, invoice: str) -> str:
        try:
            return self._settled(invoice, self._tool(invoice)(invoice, CENTS, ""))
        except CallFailed as failed:
            return _put_up_with(invoice, failed)

    async def _apay(self, invoice: str) -> str:
        try:
            return self._settled(invoice, await self._tool(invoice).acall(invoice, CENTS, ""))
        except CallFailed as failed:
            return _put_up_with(invoice, failed)

    def _tool(self, invoice: str) -> Any:
        return self._tools[scenario_of(invoice).payment(invoice).tool]

    def _settled(self, invoice: str, receipt: str) -> str:
        plan = scenario_of(invoice)
        books = self._books.of(plan.name)
        books.note("returned", invoice=invoice, receipt=receipt)
        if plan.signal:
            books.note("waiting", invoice=invoice)
            try:
                value = wait_for("settled", key=invoice, timeout=0.2 if plan.signal == "racing" else None)
                books.note("heard", invoice=invoice, value=value)
            except TimeoutError:
                books.note("timed out", invoice=invoice)
        return receipt


def _put_up_with(invoice: str, failed: CallFailed) -> str:
    """Or else let the failure end the run, so that a resume tries the call again."""
    is_final = failed.call.status in ("rejected", "withdrawn") or failed.call.error == ALREADY_DONE
    if is_final or scenario_of(invoice).model == "gives_up":
        return "unpaid"
    raise failed


def _asked_for(state: AgentState) -> list[str]:
    return INVOICE.findall([m.text for m in state.messages if m.type == "human" and not m.name][-1])


def _is_sync(invoice: str) -> bool:
    return scenario_of(invoice).payment(invoice).tool.endswith("_sync")


def _report(outcomes: list[str]) -> dict[str, Any]:
    return {"messages": [AIMessage(" ".join(["Done.", *outcomes]))]}
