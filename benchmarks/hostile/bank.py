"""The bank, and the tools through which agents pay. The tools' author tells no lies, and catches nothing."""

import asyncio
import json
import random
import threading
import time
from collections.abc import Callable
from typing import Any

from benchmarks.hostile.books import Books
from benchmarks.hostile.scenarios import REFUSALS, SETTLE, TOOLS, Answer, scenario
from threadkeep import NOT_APPLIED, Call, RetryLater, ToolError, tool

TIMEOUT = 0.5
TABLE = "CREATE TABLE payments (name text, invoice text, key text, cents int, receipt text, at float8)"
_INSERT = "INSERT INTO payments VALUES (%s, %s, %s, %s, %s, extract(epoch FROM clock_timestamp()))"
_WAITS = {"hang": TIMEOUT + 0.2, "slow": TIMEOUT / 2}
_ERRORS = (
    KeyError,
    ValueError,
    RuntimeError,
    AssertionError,
    OSError,
    LookupError,
    PermissionError,
    TypeError,
)
_counter = threading.Lock()


class Declined(Exception):
    """The bank's word that it did nothing."""


class TooManyRequests(Exception):
    """A 429, which a gateway may give although the bank has acted."""

    status_code = 429

    def __init__(self, seconds: float) -> None:
        self.headers = {"Retry-After": str(seconds)}


def receive(books: Books, call: Call) -> tuple[str, str | None]:
    """Book a request. Returns how the bank replies, and the receipt if it acts. Only idempotent keys are known."""
    invoice, books = call.args["invoice"], books.of(call.user)
    with _counter:
        number = len(books.read("request", invoice=invoice))
        answers = scenario(books.name).payment(invoice).answers
        answer = answers[number] if number < len(answers) else Answer("good", 0)
        known = books.effects(key=call.key) if call.tool.startswith("idempotent") else []
        acts = answer.lands is not None and not known
        receipt = known[0]["receipt"] if known else f"receipt-{invoice}-{number}" if acts else None
        # The row of a "transaction" tool is its effect, and only Postgres knows whether that was committed.
        lasting = acts and not call.tool.startswith("transaction")
        books.note(
            "request",
            invoice=invoice,
            tool=call.tool,
            key=call.key,
            run=call.run_id,
            cents=call.args["cents"],
            reply=answer.reply,
            receipt=receipt,
            lands_at=time.time() + answer.lands if lasting else None,
        )
    return answer.reply, receipt


def respond(reply: str, receipt: str | None) -> str:
    """What the bank's client then returns or raises."""
    if reply in REFUSALS:
        raise {"tool_error": ToolError("Refused."), "declined": Declined(), "retry_later": RetryLater(0.05)}[
            reply
        ]
    if reply.endswith("429"):
        raise TooManyRequests(2.1 if reply == "long_429" else 0.05)
    if reply == "garbled":
        json.loads("<html>Bad gat")
    if reply == "reset":
        raise ConnectionResetError("The peer went away.")
    if reply == "error":
        raise random.Random(receipt).choice(_ERRORS)("amount")
    if reply == "timeout" or receipt is None:
        raise TimeoutError("No answer.")
    return receipt


def look_up(books: Books, key: str) -> Any:
    """The receipt of a request that has landed by now."""
    return next((e["receipt"] for e in books.effects(key=key) if e["lands_at"] <= time.time()), NOT_APPLIED)


def tools(books: Books) -> list[Any]:
    @tool(effect="read", backoff=0.01)
    async def balance(call: Call) -> str:
        """Read the balance."""
        return respond(
            random.Random(f"{call.user} {call.attempt}").choice(("good", "reset", "error")), "plenty"
        )

    return [balance, *(_paying_tool(books, name) for name in TOOLS)]


def _paying_tool(books: Books, name: str) -> Any:
    made = tool(
        _payer(books, name),
        name=name,
        description="Pay an invoice.",
        effect=name.partition("_")[0],
        approval=True if "gated" in name else None,
        key=(lambda args: args["invoice"]) if "keyed" in name else None,
        rate="10/s" if "reconciled" in name else None,
        fails_on=Declined,
        timeout=None if name.startswith("transaction") else TIMEOUT,
        backoff=0.01,
        **({"settle": SETTLE} if "settled" in name else {}),
    )
    if "reconciled" in name or "settled" in name:

        @made.reconcile
        async def find(call: Call) -> Any:
            own = books.of(call.user)
            if random.Random(f"{call.user} {len(own.read('reconcile'))}").random() < 0.15:
                own.note("reconcile", key=call.key, found="error")
                raise ConnectionError("The bank's search is down.")
            found = look_up(own, call.key)
            own.note("reconcile", key=call.key, found=None if found is NOT_APPLIED else found)
            return found

    return made


def _payer(books: Books, name: str) -> Callable[..., Any]:
    def pay(invoice: str, cents: int, memo: str, call: Call) -> str:
        reply, receipt = receive(books, call)
        if receipt and name.startswith("transaction"):
            call.connection.execute(_INSERT, (call.user, invoice, call.key, cents, receipt))
        time.sleep(_WAITS.get(reply, 0))
        return respond(reply, receipt)

    async def apay(invoice: str, cents: int, memo: str, call: Call) -> str:
        reply, receipt = receive(books, call)
        if receipt and name.startswith("transaction"):
            await call.connection.execute(_INSERT, (call.user, invoice, call.key, cents, receipt))
        await asyncio.sleep(_WAITS.get(reply, 0))
        return respond(reply, receipt)

    return apay if name.endswith("_async") else pay
