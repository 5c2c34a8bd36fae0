"""Puts examples/pay_invoices.py through kills, 429s and lost answers, and holds it against the bank's ledger."""

import argparse
import json
import os
import random
import sys
import threading
import time
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2

from benchmarks.loopback import Response, serving
from benchmarks.sites import Site, machine, new_server, new_site
from examples.pay_invoices import payables
from threadkeep import NOT_APPLIED, AlreadyDecided, App

LARGE = 5_000_000
PATIENCE = 90
"""For how many seconds nothing may happen before the batch counts as stuck."""
GRAPHS = {"payables": payables}
worker_app = App(GRAPHS, context=lambda run: httpx2.Client(base_url=os.environ["BANK_URL"], trust_env=False))


@dataclass(frozen=True)
class Payment:
    id: str
    invoice: str
    cents: int
    reference: str
    at: float


class Bank:
    """It knows no request again, so each one that it takes is a payment."""

    def __init__(self, seed: int) -> None:
        self.ledger: list[Payment] = []
        self.answers = Counter[str]()
        self.asked_at: list[float] = []
        self._dice, self._lock = random.Random(seed), threading.Lock()

    def respond(self, sent: dict[str, Any]) -> Response | None:
        with self._lock:
            [fate] = self._dice.choices(("paid", "429", "lost request", "lost answer"), (85, 10, 2, 3))
            self.answers[fate] += 1
            self.asked_at.append(time.monotonic())
            if fate in ("paid", "lost answer"):
                self.ledger.append(payment := Payment(f"p-{len(self.ledger)}", **sent, at=time.time()))
        time.sleep(0.05)  # so that a kill finds requests under way
        if fate == "429":
            return 429, {"retry-after": "1"}, ""
        return (201, {}, json.dumps({"id": payment.id})) if fate == "paid" else None

    def busiest_second(self) -> int:
        return max((bisect(self.asked_at, at + 1) - n for n, at in enumerate(self.asked_at)), default=0)


@dataclass
class Outcome:
    faults: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


class Trial:
    """First nobody looks at the doubts. Once all else is over, a person settles them from the ledger."""

    def __init__(self, site: Site, bank: Bank, url: str, count: int, seed: int) -> None:
        self.site, self.app, self.bank, self.url = site, site.app, bank, url
        self.dice, self.outcome = random.Random(seed), Outcome()
        self.invoices = {f"I-{n}": LARGE if n % 20 == 7 else 100 + n for n in range(count)}
        self.approved: dict[str, float] = {}
        self.processes: list[Any] = []
        self.signalled = 0

    def play(self, stack: ExitStack, workers: int, kills: int) -> None:
        for _ in range(workers):
            self._start_worker(stack)
        again = dict(self.dice.sample(list(self.invoices.items()), len(self.invoices)))
        runs = [self.app.submit("payables", {"invoices": batch}).id for batch in (self.invoices, again)]
        marks = sorted(self.dice.uniform(0, 0.85) * len(self.invoices) for _ in range(kills))
        for _ in self._rounds():
            if marks and len(self.bank.ledger) >= marks[0]:
                del marks[0]
                self._kill(stack)
            elif self._is_at_rest():
                break
        self.outcome.counts["in the inbox"] = len(self._in_doubt())
        self.outcome.faults += self._audit(self._in_doubt())
        for _ in self._rounds():
            self._settle_doubts()
            if self._ended() == len(runs):
                break
        self.outcome.faults += [*self._audit(set()), *self._audit_runs(runs)]

    def _rounds(self) -> Iterator[None]:
        """Review and send webhooks, for as long as the batch gets anywhere."""
        since, seen = time.monotonic(), None
        while not self.outcome.faults:
            self._approve()
            self._send_webhooks()
            yield
            time.sleep(0.2)
            if seen != (seen := (len(self.bank.ledger), len(self._recorded("settlement")))):
                since = time.monotonic()
            if time.monotonic() - since > PATIENCE:
                self.outcome.faults.append(f"Nothing has happened for {PATIENCE} s.")
            self.outcome.faults += [f"A run failed: {r.error}" for r in self.app.runs.list(status="failed")]

    def _start_worker(self, stack: ExitStack) -> None:
        self.processes.append(stack.enter_context(self.site.worker(BANK_URL=self.url)))

    def _kill(self, stack: ExitStack) -> None:
        self.processes.pop(self.dice.randrange(len(self.processes))).kill()
        self.outcome.counts["kills"] += 1
        self._start_worker(stack)

    def _approve(self) -> None:
        for request in self.app.approvals.pending():
            if request.kind == "approval":
                self.approved.setdefault(request.args["invoice"], time.time())
                self.app.approvals.approve(request.id, by="ana")
                self.outcome.counts["approvals"] += 1

    def _send_webhooks(self) -> None:
        """One for each payment, and some of them twice."""
        for payment in self.bank.ledger[self.signalled :]:
            for _ in range(self.dice.choice((1, 1, 2))):
                self.app.signal("settled", f"settled {payment.id}", key=payment.id, request_id=payment.id)
            self.signalled += 1

    def _settle_doubts(self) -> None:
        for request in self.app.approvals.pending():
            if request.kind == "doubt" and request.tool == "pay":
                key = self.app.calls.get(request.call_id).key
                found = next((p.id for p in self.bank.ledger if p.reference == key), NOT_APPLIED)
                with suppress(AlreadyDecided):
                    self.app.calls.resolve(request.id, found, by="ana")
                    self.outcome.counts["doubts settled"] += 1

    def _in_doubt(self) -> set[str]:
        return {
            r.args["invoice"] for r in self.app.approvals.pending() if (r.kind, r.tool) == ("doubt", "pay")
        }

    def _recorded(self, tool: str) -> list[Any]:
        query = "SELECT key FROM threadkeep_calls WHERE tool = %s AND status = 'succeeded'"
        return self.site.conn.execute(query, [tool]).fetchall()

    def _ended(self) -> int:
        return int(self.site.value("SELECT count(ended_at) FROM threadkeep_runs"))

    def _is_at_rest(self) -> bool:
        """Whether both batches have seen each invoice settle, but for those in the inbox."""
        return len(self._recorded("settlement")) >= 2 * (len(self.invoices) - len(self._in_doubt()))

    def _audit(self, inbox: set[str]) -> Iterator[str]:
        times = Counter(payment.invoice for payment in self.bank.ledger)
        for invoice in self.invoices:
            if times[invoice] > 1 or not (times[invoice] or invoice in inbox):
                yield f"{invoice} was paid {times[invoice]} times."
        recorded = {call.output for call in self.app.calls.list(tool="pay", status="succeeded")}
        for payment in self.bank.ledger:
            if payment.cents != self.invoices[payment.invoice]:
                yield f"{payment.invoice} was paid with {payment.cents} cents."
            if payment.cents == LARGE and self.approved.get(payment.invoice, float("inf")) > payment.at:
                yield f"{payment.invoice} was paid with no approval."
            if payment.id not in recorded and payment.invoice not in inbox:
                yield f"{payment.id} is neither on record nor in the inbox."

    def _audit_runs(self, ids: list[str]) -> Iterator[str]:
        wanted = {payment.invoice: f"settled {payment.id}" for payment in self.bank.ledger}
        for run in map(self.app.runs.get, ids):
            if run.status != "succeeded" or run.output["outcomes"] != wanted:
                yield f"Run {run.id} is {run.status}, and does not show each invoice as settled."
        yield from (f"A request ({r.kind}) for {r.tool} is left." for r in self.app.approvals.pending())


def trial(database: str, invoices: int, workers: int, kills: int, seed: int) -> Outcome:
    bank = Bank(seed)
    with ExitStack() as stack:
        url = stack.enter_context(serving(bank.respond))
        site = stack.enter_context(new_site(database, GRAPHS, "benchmarks.invoices:worker_app"))
        played = Trial(site, bank, url, invoices, seed)
        played.play(stack, workers, kills)
    played.outcome.counts += Counter({f"answered {fate!r}": n for fate, n in bank.answers.items()})
    played.outcome.counts["payments"] = len(bank.ledger)
    played.outcome.counts["requests in the busiest second"] = bank.busiest_second()
    return played.outcome


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.invoices", description=__doc__)
    for name, default in {"invoices": 1000, "workers": 3, "kills": 15, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    began = time.monotonic()
    with new_server() as database:
        outcome = trial(database, **vars(parser.parse_args()))
    print(*outcome.faults[:20], f"{len(outcome.faults):,} faults.", sep="\n")
    print(", ".join(f"{what}: {number:,}" for what, number in outcome.counts.items()))
    print(f"({time.monotonic() - began:.0f} s, {machine()})")
    return int(bool(outcome.faults))


if __name__ == "__main__":
    sys.exit(main())
