"""Starts two processes on one thread at the same moment, and counts the trials that come out wrong.

python -m benchmarks.races [--trials 200]
"""

import argparse
import multiprocessing
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from typing import Any

from langchain_core.messages import HumanMessage

from benchmarks.bank import EXPIRY, Bank
from benchmarks.crashes import new_bank
from threadkeep import AlreadyDecided, App
from threadkeep.testing import kills

kills.preload("benchmarks.crashes")

Move = tuple[Any, ...]
Race = Callable[[Move, Move], list[Any]]


class Wrong(AssertionError):
    """A trial broke a promise."""


def decide(
    app: App, thread: str, request: str, verb: str, by: str, delay: float = 0
) -> tuple[bool, str, Any]:
    """Decide, then carry the thread on. Returns whether the decision counted, and what the person was told."""
    time.sleep(delay)
    try:
        counted, closed = True, getattr(app.approvals, verb)(request, by=by)
    except AlreadyDecided as error:
        counted, closed = False, error.request
    app.resume(thread)
    return counted, closed.status, closed.decided_by


def resume_until_ended(app: App, thread: str) -> None:
    while not app.resume(thread).status.ended:
        time.sleep(0.001)


def send(app: App, thread: str, plan: str) -> str:
    return app.run("flat", plan, thread_id=thread).status


def _serve(bank: Bank, orders: Connection) -> None:
    with bank.app() as app:
        app.run("flat", "read:warm")
        orders.send(None)
        while move := orders.recv():
            try:
                orders.send(move[0](app, *move[1:]))
            except Exception as error:
                orders.send(Wrong(repr(error)))


@contextmanager
def two_processes(bank: Bank) -> Iterator[Race]:
    """Yields a function that gives each process a move, at once, and returns both results."""
    with ExitStack() as stack:
        ends = []
        for _ in range(2):
            ours, theirs = map(stack.enter_context, multiprocessing.Pipe())
            stack.enter_context(kills.Child(_serve, bank, theirs))
            theirs.close()
            ours.recv()
            ends.append(ours)

        def race(*moves: Move) -> list[Any]:
            ends.reverse()  # neither is always told first
            for end, move in zip(ends, moves, strict=True):
                end.send(move)
            results = [end.recv() for end in ends]
            for result in results:
                if isinstance(result, Wrong):
                    raise result
            return results

        yield race


def _expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise Wrong(f"Found {found}; wanted {wanted}.")


def _ask(app: App, name: str) -> tuple[str, str]:
    app.run("flat", f"{name}:a", thread_id=(thread := uuid.uuid4().hex))
    return thread, app.approvals.list(thread)[0].id


def _check_decisions(app: App, bank: Bank, thread: str, told: list[tuple[bool, str, Any]]) -> str:
    [request], [run] = app.approvals.list(thread), app.runs.list(thread)
    _expect(sum(counted for counted, *_ in told), request.status != "expired")
    _expect({(status, by) for _, status, by in told}, {(request.status, request.decided_by)})
    _expect(len(bank.requests(thread)), request.status == "approved")
    _expect(run.status, "succeeded")
    return f"{request.status} by {request.decided_by}" if request.decided_by else request.status


def _approve_against(verb: str) -> Callable[[App, Bank, Race, int], str]:
    def trial(app: App, bank: Bank, race: Race, number: int) -> str:
        thread, request = _ask(app, "gated_once")
        moves = [(decide, thread, request, "approve", "ana"), (decide, thread, request, verb, "bo")]
        return _check_decisions(app, bank, thread, race(*moves[:: -1 if number % 2 else 1]))

    return trial


def _approve_against_expiry(app: App, bank: Bank, race: Race, number: int) -> str:
    """The approval is aimed at the last 20 ms of the request's life, while another process waits to expire it."""
    thread, request = _ask(app, "expiring")
    delay = EXPIRY - number % 20 / 1000
    told, _ = race((decide, thread, request, "approve", "ana", delay), (resume_until_ended, thread))
    return _check_decisions(app, bank, thread, [told])


def _message_against_message(app: App, bank: Bank, race: Race, number: int) -> str:
    thread, earlier = uuid.uuid4().hex, ["once:first"] * (number % 2)
    for plan in earlier:
        send(app, thread, plan)
    _expect(race((send, thread, "once:a"), (send, thread, "once:b")), ["succeeded"] * 2)
    messages = app.threads.state(thread)["messages"]
    plans = [message.text for message in messages if isinstance(message, HumanMessage)]
    _expect(sorted(plans), ["once:a", "once:b", *earlier])
    _expect([message.type for message in messages], ["human", "ai", "tool", "ai"] * len(plans))
    _expect([f"once:{entry.item}" for entry in bank.requests(thread)], plans)
    _expect([call.run_id for call in app.calls.list(thread)], [run.id for run in app.runs.list(thread)])
    return f"{plans[-2][-1]} first"


RACES = {
    "approve against approve": _approve_against("approve"),
    "approve against reject": _approve_against("reject"),
    "approve against expiry": _approve_against_expiry,
    "message against message": _message_against_message,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    print("| Race | Trials | Wrong | How it came out |\n|---|---|---|---|")
    with new_bank() as bank, bank.app() as app, two_processes(bank) as race:
        for name, trial in RACES.items():
            outcomes = Counter[str]()
            for number in range(trials):
                try:
                    outcomes[trial(app, bank, race, number)] += 1
                except Wrong as error:
                    outcomes[f"wrong: {error}"] += 1
            wrong = sum(count for outcome, count in outcomes.items() if outcome.startswith("wrong"))
            split = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
            print(f"| {name} | {trials} | {wrong} | {split} |", flush=True)


if __name__ == "__main__":
    main()
