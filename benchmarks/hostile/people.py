"""The people of a scenario: an impatient user, a reviewer, and whoever settles doubts from the bank's books.

None of them lies, and none agrees to pay twice. They keep their notes in the books, so they outlive a kill.
"""

import asyncio
import random
import time
from contextlib import suppress
from typing import Any

from benchmarks.hostile import bank
from benchmarks.hostile.agents import task
from benchmarks.hostile.books import WORLD, Books
from benchmarks.hostile.scenarios import INVOICE, WITHOUT_MODEL, scenario
from threadkeep import (
    NOT_APPLIED,
    AlreadyDecided,
    AsyncApp,
    Conflict,
    DatabaseDown,
    EditRefused,
    InvalidDecision,
    NotFound,
    Request,
    RunFailed,
    ThreadBusy,
    ThreadLost,
)
from threadkeep.tables.call_rows import WAIT

ROUNDS = 120
PATIENCE = 90
# What the manual says that these methods can raise in a world such as this. Any other error is a finding.
EXPECTED = (
    RunFailed,
    AlreadyDecided,
    ThreadBusy,
    ThreadLost,
    DatabaseDown,
    Conflict,
    EditRefused,
    InvalidDecision,
    NotFound,
)


async def play(app: AsyncApp, books: Books, workers: bool) -> None:
    """Take a scenario to its end, from wherever it stands."""
    over = dict.fromkeys(scenario(books.name).threads, False)
    playing = asyncio.gather(*(People(app, books, workers, thread, over).play() for thread in over))
    await asyncio.gather(playing, _send_signals(app, books, playing))


async def _send_signals(app: AsyncApp, books: Books, playing: asyncio.Future[Any]) -> None:
    """The bank sends an invoice's next signal only once its last has been taken, and until then sends that again."""

    async def send(invoice: str, number: int) -> None:
        books.note("signal", value=(value := f"{invoice} {number}"))
        if await app.signal("settled", value, key=invoice, request_id=value):
            books.note("delivered", value=value)

    plan = scenario(books.name)
    while plan.signal and not playing.done():
        await asyncio.sleep(0.25 if books.read("signal") else 0.03)
        with suppress(*EXPECTED):
            for request in books.read("request") if plan.signal == "early" else ():
                if not books.read("signal", value=f"{request['invoice']} 0"):
                    await send(request["invoice"], 0)
            waits = await app.calls.list(tool=WAIT, user=plan.name) if books.read("waiting") else []
            for invoice in {call.args["key"] for call in waits if call.status == "pending"}:
                await send(invoice, sum(c.args["key"] == invoice and c.status == "succeeded" for c in waits))


class People:
    """Those of one thread. With `workers`, they submit and wait. Otherwise they run and resume in their own process."""

    def __init__(
        self, app: AsyncApp, books: Books, workers: bool, thread: str, over: dict[str, bool]
    ) -> None:
        self.app, self.books, self.workers, self.thread, self.over = app, books, workers, thread, over
        self.plan, self.is_rival = scenario(books.name), thread != books.name
        self.graph = self.plan.rival if self.is_rival else self.plan.shape
        self.meddling = () if self.is_rival else self.plan.meddling

    async def play(self) -> None:
        interrupting = asyncio.create_task(self._meddle_in_call())
        try:
            async with asyncio.timeout(PATIENCE):
                await self._rounds()
                if self.books.read("request"):
                    await interrupting
                    await self._rounds()
        except Exception as error:
            self.books.note("gave up", error=repr(error))
        finally:
            interrupting.cancel()

    async def _rounds(self) -> None:
        """A scenario's people leave together: a failover can lose a run, or take it back to where it held a key."""
        for number in range(ROUNDS):
            self.over[self.thread] = False
            try:
                self.over[self.thread] = await self._round()
            except EXPECTED as error:
                self.books.note("error", error=repr(error)[:300])
            if not all(self.over.values()):
                await asyncio.sleep(number / 200)
            if all(self.over.values()):
                return

    async def _round(self) -> bool:
        """Do what there is to do now. Returns whether the thread is over."""
        runs = await self.app.runs.list(self.thread)
        if not runs:
            return not await self._send("first")
        waiting = await self.app.approvals.pending(self.thread)
        ended = all(run.status.ended for run in runs)
        if (waiting and await self._meddle("waiting")) or (ended and await self._meddle("ended")):
            return False
        for request in waiting:
            await self._decide(request)
        if runs[-1].status == "failed" and not self.books.read("closed"):
            await self.app.resume(self.thread)
        elif not ended:
            await self._carry_on(next(run.id for run in runs if not run.status.ended))
        else:
            return not waiting
        return False

    async def _carry_on(self, run_id: str) -> None:
        if self.workers:
            with suppress(TimeoutError):
                await self.app.wait(run_id, timeout=1)
        else:
            await self.app.resume(self.thread)

    async def _send(self, request_id: str, on_busy: str = "wait") -> bool:
        await self._wait_for_operator()
        if self.books.read("closed"):
            return False
        # Neither a rival nor plain code knows what has been paid, so each is asked again only for what has a key.
        is_blind = self.is_rival or (self.graph in WITHOUT_MODEL and request_id != "first")
        text = task([p.invoice for p in self.plan.payments if "keyed" in p.tool or not is_blind])
        send = self.app.submit if self.workers else self.app.run
        options = {
            "thread_id": self.thread,
            "user": self.plan.name,
            "request_id": request_id,
            "on_busy": on_busy,
        }
        await send(self.graph, text, **options)
        return True

    async def _wait_for_operator(self) -> None:
        """A database that lost a run cannot know that a new message repeats it, so users are kept out."""
        world = self.books.of(WORLD)
        while world.read("users kept out") and not world.read("failover over"):
            await asyncio.sleep(0.1)

    async def _meddle_in_call(self) -> None:
        if any(moment == "in_call" for moment, _ in self.meddling):
            while not self.books.read("request"):
                await asyncio.sleep(0.03)
            for _ in self.meddling:
                with suppress(*EXPECTED):
                    await self._meddle("in_call")

    async def _meddle(self, now: str) -> bool:
        for number, (moment, act) in enumerate(self.meddling):
            if moment == now and not self.books.read("meddle", number=number):
                self.books.note("meddle", number=number, act=act)
                await self._act(act, str(number))
                return True
        return False

    async def _act(self, act: str, request_id: str) -> None:
        if act == "edit":
            if seen := (await self.app.threads.snapshot(self.thread))["checkpoint_id"]:
                await self.app.threads.edit(self.thread, {"goal": "Pay soon."}, by="ana", expected=seen)
        elif act == "cancel":
            if (run := await self.app.cancel(self.thread)).status == "cancelled":
                self.books.note("cancelled", run=run.id)
            if random.Random(self.thread).random() < 0.7:
                await self._send(request_id)
        else:
            await self._send(request_id, "supersede" if act == "supersede" else "wait")

    async def _decide(self, request: Request) -> None:
        if request.kind == "doubt":
            await self._settle(request)
        elif request.kind == "approval":
            await self._review(request)
        else:  # a hold after a failover, which is the operator's to lift
            await asyncio.sleep(0.3)

    async def _review(self, request: Request) -> None:
        call, cents = await self.app.calls.get(request.call_id), request.args["cents"]
        earlier = self.books.read("review", request=request.id)
        dice = random.Random(f"{self.thread} {len(self.books.read('review'))}")
        verdict = (
            earlier[0]["verdict"] if earlier else dice.choices(("approve", "edit", "reject"), (4, 1, 1))[0]
        )
        # The reviewer reads the request, and not the bank's books: a repeat that comes with no warning goes through.
        if f"receipt-{request.args['invoice']}-" in (request.description or ""):
            verdict = "reject"
        allowed = {"approve": cents, "edit": cents - 100, "reject": None}[verdict]
        self.books.note(
            "review", request=request.id, key=call.key, run=call.run_id, verdict=verdict, cents=allowed
        )
        if verdict == "reject":
            await self.app.approvals.reject(request.id, by="ana")
        else:
            await self.app.approvals.approve(
                request.id, by="ana", args={"cents": allowed} if verdict == "edit" else None
            )

    async def _settle(self, request: Request) -> None:
        """Wait until the bank has nothing in flight, and then say what its books show."""
        call = await self.app.calls.get(request.call_id)
        self.books.note("doubt", key=call.key, tool=call.tool)
        # Workers look into a doubt after a second, and may do so before or after this person reads the books.
        dice = random.Random(f"{self.thread} {len(self.books.read('doubt'))}")
        before, after = dice.choice(((0, 0), (1.5, 0), (0, 1.5))) if self.workers else (0, 0)
        await asyncio.sleep(before)
        while (left := max((e["lands_at"] for e in self.books.effects()), default=0) - time.time()) > 0:
            await asyncio.sleep(left)
        if call.tool == "hand_over":
            found = await self._receipts(INVOICE.findall(call.args["task"])) or NOT_APPLIED
        else:
            found = bank.look_up(self.books, call.key)
        self.books.note("resolve", key=call.key, found=None if found is NOT_APPLIED else found)
        await asyncio.sleep(after)
        await self.app.calls.resolve(request.id, found, by="ana")

    async def _receipts(self, invoices: list[str]) -> str:
        """What a sub-agent has paid. The payments of "transaction" tools are in the registry."""
        booked = [entry["receipt"] for entry in self.books.effects() if entry["invoice"] in invoices]
        recorded = await self.app.calls.list(self.thread, status="succeeded")
        return " ".join(booked + [call.output for call in recorded if call.args.get("invoice") in invoices])
