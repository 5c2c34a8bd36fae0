"""What each scenario holds. All of it follows from the seed and the scenario's number."""

import itertools
import random
import re
from dataclasses import dataclass
from functools import cache

# How a tool that pays is declared. "reconciled" has a `reconcile`, and "settled" also a truthful `settle`.
KINDS = (
    "once",
    "once_reconciled",
    "once_settled",
    "idempotent",
    "idempotent_reconciled",
    "idempotent_settled",
    "transaction",
)
TOOLS = tuple(
    map("_".join, itertools.product(KINDS, ("open", "gated"), ("plain", "keyed"), ("sync", "async")))
)
# Each graph, and how often it is chosen. In those named "code", no model asks for the payment.
SHAPES = {
    "flat": 8,
    "delegating": 3,
    "nested": 2,
    "in_read_tool": 1,
    "in_idempotent_tool": 1,
    "in_once_tool": 1,
    "concurrent": 2,
    "code": 7,
    "code_in_tasks": 2,
    "code_in_tool": 3,
}
WITHOUT_MODEL = ("code", "code_in_tasks")
REFUSALS = ("tool_error", "declined", "retry_later")
BAD_REPLIES = ("hang", "timeout", "reset", "garbled", "error", "429", "long_429")
SETTLE = 0.3
CENTS = 500
INVOICE = re.compile(r"\bs\d+n\d+i\d+\b")


@dataclass(frozen=True)
class Answer:
    """What the bank does with one request. `lands` is the seconds until it acts, or `None` if it never does."""

    reply: str
    lands: float | None


@dataclass(frozen=True)
class Payment:
    """`answers` are for its first requests. The bank behaves well after them."""

    invoice: str
    tool: str
    answers: tuple[Answer, ...]


@dataclass(frozen=True)
class Scenario:
    """One thread. `outages` numbers the model's replies that fail, and `meddling` is (moment, act) pairs.

    `rival` is the graph of a second thread, which asks for the payments that have keys. `signal` says when the news
    comes that code waits for after a payment: "early", "late", or as the wait times out, which is "racing".
    """

    name: str
    shape: str
    payments: tuple[Payment, ...]
    model: str
    parallel: bool
    looks_first: bool
    outages: tuple[int, ...]
    meddling: tuple[tuple[str, str], ...]
    rival: str | None
    signal: str | None

    @property
    def threads(self) -> list[str]:
        return [self.name, f"{self.name}-rival"] if self.rival else [self.name]

    def payment(self, invoice: str) -> Payment:
        return next(payment for payment in self.payments if payment.invoice == invoice)


def name_of(seed: int, number: int) -> str:
    return f"s{seed}n{number}"


@cache
def scenario(name: str) -> Scenario:
    dice = random.Random(name)
    shape = dice.choices(list(SHAPES), list(SHAPES.values()))[0]
    count = 2 if shape == "concurrent" else dice.choice((1, 1, 2))
    # A "once" tool may not pause, so it cannot hold a sub-agent that asks for approval.
    tools = [name for name in TOOLS if shape != "in_once_tool" or "gated" not in name]
    first = dice.choice(tools)
    chosen = [first, dice.choice((first, dice.choice(tools)))][:count]
    meddling = [
        (
            dice.choice(("in_call", "waiting", "ended")),
            dice.choice(("message", "supersede", "cancel", "edit")),
        )
        for _ in range(dice.choice((0, 0, 1, 1, 2)))
    ]
    return Scenario(
        name=name,
        shape=shape,
        payments=tuple(Payment(f"{name}i{i}", tool, _answers(dice, tool)) for i, tool in enumerate(chosen)),
        model=dice.choice(("repeats", "repeats", "rewords", "rewords", "gives_up")),
        parallel=dice.random() < 0.5,
        looks_first=dice.random() < 0.1,
        outages=tuple(dice.sample(range(5), dice.choice((0, 0, 0, 1, 2)))),
        meddling=tuple(meddling),
        rival=dice.choice((None, "flat", "code")) if "keyed" in first and shape != "in_once_tool" else None,
        signal=dice.choice((None, "early", "late", "racing")) if shape.startswith("code") else None,
    )


def scenario_of(invoice: str) -> Scenario:
    return scenario(invoice.rpartition("i")[0])


def _answers(dice: random.Random, tool: str) -> tuple[Answer, ...]:
    # Only a tool that sets `settle` has a promise of how late a request can land.
    late = 2.5 if "settled" not in tool and dice.random() < 0.15 else SETTLE * 0.8
    answers = []
    for _ in range(dice.choice((0, 1, 1, 1, 2, 3, 4))):
        if dice.random() < 0.2:
            answers.append(Answer(dice.choice(REFUSALS), None))
        elif dice.random() < 0.1:
            answers.append(Answer("slow", 0))
        else:
            answers.append(Answer(dice.choice(BAD_REPLIES), dice.choice((0, 0, late, None))))
    return tuple(answers)
