"""Holds what Threadkeep recorded against the bank's books."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.hostile.books import WORLD, Books, Entry
from benchmarks.hostile.scenarios import BAD_REPLIES, scenario
from threadkeep.tables.call_rows import WAIT
from threadkeep.tools.delegation import has_child

FAULTS = ("repeated", "hidden", "unapproved", "stuck")


@dataclass(frozen=True)
class Finding:
    scenario: str
    fault: str
    detail: str

    def __str__(self) -> str:
        return f"{self.scenario} {self.fault}: {self.detail}"


@dataclass
class Records:
    """What the database has of one scenario at its end. `rows` are the payments of "transaction" tools."""

    runs: list[Any] = field(default_factory=list)
    calls: list[Any] = field(default_factory=list)
    requests: list[Any] = field(default_factory=list)
    rows: list[Entry] = field(default_factory=list)


def judge(books: Books, records: Records) -> list[Finding]:
    effects = books.effects() + records.rows
    found = {
        "repeated": _repeated(effects, records),
        "hidden": _hidden(books, effects, records),
        "unapproved": _unapproved(books),
        "stuck": _stuck(books, records),
    }
    return [
        Finding(books.name, fault, detail)
        for fault, details in found.items()
        for detail in dict.fromkeys(details)
    ]


def _repeated(effects: Sequence[Entry], records: Records) -> Iterator[str]:
    for invoice, times in Counter(effect["invoice"] for effect in effects).items():
        if times > 1:
            yield f"{invoice} was paid {times} times"
    for value, times in Counter(_signals_taken(records)).items():
        if times > 1:
            yield f"the signal {value!r} ended {times} waits"


def _signals_taken(records: Records) -> list[str]:
    return [call.output for call in records.calls if call.tool == WAIT and call.status == "succeeded"]


def _hidden(books: Books, effects: Sequence[Entry], records: Records) -> Iterator[str]:
    """People settle only what the inbox shows them, so a doubt that was kept from it leaves a wrong record."""
    recorded = {
        call.output for call in records.calls if call.status == "succeeded" and "invoice" in call.args
    }
    for effect in effects:
        if effect["receipt"] not in recorded and not _was_lost(books, effect):
            yield f"the bank gave {effect['receipt']}, which no call has as its result"
    for receipt in recorded - {effect["receipt"] for effect in effects}:
        yield f"a call has the result {receipt}, but the bank did not act"
    yield from _guessed(books, records)
    yield from _misled(books, effects, records)


def _misled(books: Books, effects: Sequence[Entry], records: Records) -> Iterator[str]:
    """Whether code, or the sender of a signal, was told something that is not so."""
    paid, taken = {(effect["invoice"], effect["receipt"]) for effect in effects}, _signals_taken(records)
    # What was stored during a standby's lag can be read out once more, by an owner that has yet to notice the loss.
    lost = {e["receipt"] for e in books.read("request") + books.read("returned") if _was_lost(books, e)}
    lost |= {e["value"] for e in books.read("delivered") + books.read("heard") if _was_lost(books, e)}
    for entry in books.read("returned"):
        if (entry["invoice"], entry["receipt"]) not in paid and entry["receipt"] not in lost:
            yield f"code got {entry['receipt']} for {entry['invoice']}, which the bank did not give"
    for entry in books.read("delivered") + books.read("heard"):
        if entry["value"] not in taken and entry["value"] not in lost:
            yield f"the signal {entry['value']!r} was {entry['what']}, but no wait has it"
    for entry in books.read("heard"):
        if not books.read("signal", value=entry["value"]) or entry["value"].split()[0] != entry["invoice"]:
            yield f"nobody sent {entry['value']!r} for {entry['invoice']}"


def _guessed(books: Books, records: Records) -> Iterator[str]:
    """A call that was closed as failed after a bad reply, on nobody's word. That the guess was right is luck."""
    asked = {request.call_id for request in records.requests if request.kind == "doubt"}
    known = {call.key for call in records.calls if call.status == "succeeded" or call.id in asked}
    # A call that began during a standby's lag has no record. Its last attempt can reach the bank just after the crash.
    gone = {e["key"] for e in books.read("request") if _was_lost(books, e)} - {c.key for c in records.calls}
    for request in books.read("request"):
        key, tool = request["key"], request["tool"]
        if request["reply"] not in BAD_REPLIES or tool.startswith("transaction") or key in known | gone:
            continue
        looked_up = "settled" in tool and books.read("reconcile", key=key, found=None)
        if not (looked_up or request["lands_at"] or _was_lost(books, request)):
            yield f"{request['invoice']} got the reply {request['reply']!r}, and nobody was asked"


def _unapproved(books: Books) -> Iterator[str]:
    for request in books.read("request"):
        reviews = books.read("review", key=request["key"], run=request["run"], cents=request["cents"])
        if "gated" in request["tool"] and not any(review["at"] < request["at"] for review in reviews):
            yield f"nobody approved {request['cents']} cents for {request['invoice']}"
        for cancel in books.read("cancelled", run=request["run"]):
            if cancel["at"] < request["at"] and not _was_lost(books, cancel):
                yield f"{request['invoice']} was sent after its run had been cancelled"


def _stuck(books: Books, records: Records) -> Iterator[str]:
    yield from () if books.read("closed") else _unfinished(books, records)
    yield from (f"a run is {run.status}" for run in records.runs if not run.status.ended)
    yield from (f"a request ({r.kind}) is open" for r in records.requests if r.status == "pending")
    # A failed parent keeps its call open, so that a resume can retry the child. Nobody resumes a closed thread.
    own = [run for run in records.runs if run.thread_id == books.name]
    left = own[-1].id if own and own[-1].status == "failed" and books.read("closed") else None
    for call in records.calls:
        if call.status in ("pending", "ready", "started", "in_doubt") and not (
            call.run_id == left and has_child(call)
        ):
            yield f"a call of {call.tool} is {call.status}"
    yield from (f"its people gave up: {entry['error']}" for entry in books.read("gave up"))


def _unfinished(books: Books, records: Records) -> Iterator[str]:
    for thread in scenario(books.name).threads:
        own = [run for run in records.runs if run.thread_id == thread]
        if not own or own[-1].status == "failed":
            yield f"the last run of {thread} failed: {own[-1].error}" if own else f"{thread} has no run"


def _was_lost(books: Books, entry: Entry) -> bool:
    """Whether it happened while a standby that was then promoted received nothing. No database knows of it."""
    return any(lag["since"] <= entry["at"] <= lag["at"] for lag in books.of(WORLD).read("commits lost"))
