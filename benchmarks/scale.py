"""Finds how many streamed conversations one process holds before it delays them by over 100 ms."""

import argparse
import asyncio
import gc
import os
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

import psutil

from benchmarks.measure import TUNED, Bench, require
from benchmarks.script import Thread
from benchmarks.sites import Site, machine, new_server, postgres_cpu
from benchmarks.streaming import QUESTION, Hear, OurStream, Streamed, TunedStream
from tests.models.servers import KINDS
from threadkeep import App
from threadkeep.graphs import agent

LIMIT_MS = 100
TURNS = 3
MOST = 2000
# A trial in which a turn ends this many seconds late has failed, and starts no more turns.
HOPELESS = 1.0
HEADER = (
    "| Contestant | Conversations | Delay of a token, ms | Of a turn's end | CPU a turn, ms | The caller's "
    "| Postgres's |\n|---|--:|--:|--:|--:|--:|--:|"
)

if model := os.environ.get("SCALE_MODEL"):
    api, tokens, seconds = model.split()
    cast = Streamed(api, tokens=int(tokens), seconds=float(seconds))
    worker_app = App({"g": agent(cast.our_model(), tools=cast.our_tools())})


class OnWorker(OurStream):
    """A `threadkeep worker` process carries the runs. This one submits and follows them, as a web server would."""

    cast: Streamed

    async def open(self) -> None:
        await super().open()
        app = self.stack.enter_context(App({}, self.url))
        site = Site(app, self.url, self.bench.admin, "benchmarks.scale:worker_app")
        model = f"{self.cast.api} {self.cast.tokens} {self.cast.seconds}"
        self.pid = self.stack.enter_context(site.worker(f"--concurrency={MOST}", SCALE_MODEL=model)).pid

    async def stream(self, thread: Thread, hear: Hear) -> None:
        run = await self.app.submit("g", QUESTION, thread_id=thread.id)
        async for event in self.app.events(run.id):
            if event.type == "text":
                hear(event.text)


CONTESTANTS = {TUNED: TunedStream, "worker": OnWorker, "inline": OurStream}


@dataclass
class Turn:
    """When a message was sent, when each piece of its reply was heard, and when the stream ended."""

    sent: float = field(default_factory=time.monotonic)
    heard: list[tuple[float, str]] = field(default_factory=list)
    ended: float = 0

    def hear(self, text: str) -> None:
        self.heard.append((time.monotonic(), text))

    def arrivals(self, cast: Streamed) -> list[tuple[float, float]]:
        """For each token: when it would have come had only the model taken time, and when it came."""
        require("".join(text for _, text in self.heard) == cast.text, "A caller did not get the whole reply.")
        pieces, had, at, found = iter(self.heard), 0, 0.0, []
        for number, end in enumerate(accumulate(map(len, cast.pieces)), 1):
            while had < end:
                at, text = next(pieces)
                had += len(text)
            found.append((self.sent + cast.seconds * number / cast.tokens, at))
        return found


async def converse(
    contestant: OurStream | TunedStream, cast: Streamed, count: int
) -> tuple[list[Turn], bool]:
    """The turns of `count` conversations at once, and whether all were taken."""
    turns, threads, is_hopeless = list[Turn](), [Thread() for _ in range(count)], False

    async def one(thread: Thread, start: float) -> None:
        nonlocal is_hopeless
        await asyncio.sleep(start)
        while len(thread.texts) < 2 * TURNS and not is_hopeless:
            turns.append(turn := Turn())
            await contestant.stream(thread, turn.hear)
            turn.ended = time.monotonic()
            thread.texts += [QUESTION, cast.text]
            is_hopeless |= turn.ended - turn.sent > cast.seconds + HOPELESS

    chance = random.Random(count)
    await asyncio.gather(*(one(thread, chance.uniform(0, cast.seconds)) for thread in threads))
    for thread in [thread for thread in threads if thread.texts][:3]:
        await contestant.check(thread)
    return turns, not is_hopeless


def delay_ms(arrivals: list[tuple[float, float]], since: float, until: float) -> float:
    """The 95th percentile, among what was due in that span if anything was."""
    inside = [(due, at) for due, at in arrivals if since <= due <= until]
    delays = sorted(at - due for due, at in inside or arrivals)
    return 1000 * delays[int(len(delays) * 0.95)]


async def holds(name: str, contestant: OurStream | TunedStream, cast: Streamed, count: int) -> bool:
    """Print the figures of one trial, and say whether its delays were within the limit."""
    carrier = psutil.Process(getattr(contestant, "pid", None))

    def cpu() -> list[float]:
        return [sum(carrier.cpu_times()[:2]), time.process_time(), postgres_cpu(contestant.bench.admin)]

    gc.collect()
    gc.freeze()  # as a tuned server does, so that no collection sweeps the imports
    before, began = cpu(), time.monotonic()
    turns, is_whole = await converse(contestant, cast, count)
    own, callers, postgres = (1000 * (b - a) / len(turns) for a, b in zip(before, cpu(), strict=True))
    # From when the last conversation has begun until the first can have ended.
    span = began + cast.seconds, began + TURNS * cast.seconds
    token = delay_ms([arrival for turn in turns for arrival in turn.arrivals(cast)], *span)
    end = delay_ms([(turn.sent + cast.seconds, turn.ended) for turn in turns], *span)
    apart = f"{callers:.1f}" if carrier.pid != os.getpid() else ""
    print(
        f"| {name} | {count} | {token:.0f} | {end:.0f} | {own:.1f} | {apart} | {postgres:.1f} |", flush=True
    )
    return is_whole and max(token, end) <= LIMIT_MS


async def most(is_held: Callable[[int], Awaitable[bool]], guess: int) -> int:
    """The highest number that was held, once a number within an eighth above it was not."""
    low, high, count = 0, MOST + 1, min(guess, MOST)
    while high - low > max(1, low // 8):
        low, high = (count, high) if await is_held(count) else (low, count)
        count = min(2 * low, MOST) if high > MOST else (low + high) // 2
    return low


async def compare(bench: Bench, cast: Streamed, names: Sequence[str], count: int | None) -> dict[str, int]:
    held: dict[str, int] = {}
    for name in names:
        async with (contestant := CONTESTANTS[name](bench, cast)).stack:
            await contestant.open()
            await asyncio.gather(*(contestant.stream(Thread(), len) for _ in range(min(count or 20, 20))))
            if count:
                await holds(name, contestant, cast, count)
            else:
                guess = 5 * held.get(TUNED, 0) or 16
                held[name] = await most(partial(holds, name, contestant, cast), guess)
    return held


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__)
    add = parser.add_argument
    add("--only", action="append", choices=list(CONTESTANTS), help="one contestant; may be repeated")
    add("--api", choices=list(KINDS), default="openai-chat")
    add("--tokens", type=int, default=400, help="the length of a reply")
    add("--seconds", type=float, default=2, help="how long the model takes over it")
    add("--conversations", type=int, help="make one trial with this many, and no search")
    add("--database", help="a Postgres URL on this machine; by default an embedded server")
    args = parser.parse_args(argv)
    cast = Streamed(args.api, tokens=args.tokens, seconds=args.seconds)
    with ExitStack() as stack:
        bench = Bench(args.database or stack.enter_context(new_server()), "full")
        stack.enter_context(bench.admin)
        stack.callback(bench.drop_schemas)
        stack.callback(gc.unfreeze)
        print(f"{args.api}, {args.tokens} tokens in {args.seconds:g} s; {machine()}\n\n{HEADER}")
        held = asyncio.run(compare(bench, cast, args.only or list(CONTESTANTS), args.conversations))
    for name, count in held.items():
        ratio = f", {count / held[TUNED]:.1f} times as many" if name != TUNED and held.get(TUNED) else ""
        print(f"\n{name} holds {count} conversations{ratio}.", end="")
    print()


if __name__ == "__main__":
    main()
