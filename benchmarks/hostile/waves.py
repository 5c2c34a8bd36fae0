"""Plays many scenarios at once in one App, so that each kill and each failover strikes them all."""

import asyncio
import logging
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import dict_row

from benchmarks.hostile import agents, bank, people
from benchmarks.hostile.books import WORLD, Books
from benchmarks.hostile.failover import Pair
from benchmarks.hostile.oracle import Finding, Records, judge
from benchmarks.hostile.scenarios import name_of, scenario
from threadkeep import AsyncApp
from threadkeep.tables.call_rows import WAIT
from threadkeep.testing import kills

SIZE = 100
AT_ONCE = 40
LEASE = 4
_FAILOVERS = (None, "synchronous", None, None, "lagging", None, None)

kills.preload(__name__)


@dataclass(frozen=True)
class Wave:
    """`kills` has, for each process that is killed, the writes and attempts that it gets through per scenario."""

    names: tuple[str, ...]
    workers: bool = False
    kills: tuple[float, ...] = ()
    failover: str | None = None
    graphs: Callable[[Books], dict[str, Any]] = agents.graphs
    loop: Callable[[], asyncio.AbstractEventLoop] | None = None


@dataclass
class Result:
    """`stories` has all that is known of each scenario with a finding, or of the only one."""

    findings: list[Finding] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    stories: dict[str, str] = field(default_factory=dict)


def wave_of(seed: int, numbers: range) -> Wave:
    """The wave of these scenarios, which all lie in one block of `SIZE`."""
    index = numbers[0] // SIZE
    dice = random.Random(f"wave {seed} {index}")
    return Wave(
        names=tuple(name_of(seed, number) for number in numbers),
        workers=index % 2 == 1,
        kills=tuple(dice.uniform(1, 10) for _ in range(dice.choice((0, 1, 2, 3)))),
        failover=_FAILOVERS[index % len(_FAILOVERS)],
    )


def play(wave: Wave, database: str) -> Result:
    """`database` is an empty one. A wave with a failover has servers of its own instead."""
    with ExitStack() as stack:
        world = Books(Path(stack.enter_context(tempfile.TemporaryDirectory())), WORLD)
        pair = wave.failover and stack.enter_context(Pair(wave.failover == "synchronous"))
        database = pair.url if pair else database
        with psycopg.connect(database) as conn:
            conn.execute(bank.TABLE)
        if pair:
            failing = stack.enter_context(ThreadPoolExecutor(1)).submit(_fail_over, wave, world, pair)
            stack.callback(failing.result)
            stack.callback(world.note, "played")
        for share in (*wave.kills, None):
            at = None if share is None else int(share * len(wave.names))
            with kills.Child(_process, wave, world, database, at=at, patience=600) as child:
                if not (outcome := child.wait()).killed:
                    return outcome.value
            world.note("kill", boundary=outcome.boundaries[-1])
    raise RuntimeError("Something else killed the last process.")


def _process(wave: Wave, world: Books, database: str) -> Result:
    logging.disable(logging.CRITICAL)  # every doubt and failed run would be logged
    with asyncio.Runner(loop_factory=wave.loop) as runner:
        return runner.run(_play_all(wave, world, database))


async def _play_all(wave: Wave, world: Books, database: str) -> Result:
    app, slots = AsyncApp(wave.graphs(world), database, LEASE), asyncio.Semaphore(AT_ONCE)

    async def play_one(name: str, again: bool) -> None:
        async with slots:
            if not world.of(name).read("gave up" if again else "over"):
                await people.play(app, world.of(name), wave.workers)
                world.of(name).note("over")

    async with app, AsyncExitStack() as stack:
        if wave.workers:
            await stack.enter_async_context(app.worker(concurrency=AT_ONCE))
        await asyncio.gather(*(play_one(name, False) for name in wave.names))
        if wave.failover:
            world.note("played")
            while not world.read("failover over"):
                await asyncio.sleep(0.1)
            await asyncio.gather(*(play_one(name, True) for name in wave.names))
        await stack.aclose()
        return _result(wave, world, await _records(app, database))


async def _records(app: AsyncApp, database: str) -> dict[str, Records]:
    found: dict[str, Records] = defaultdict(Records)
    owners = {}
    for run in await app.runs.list():
        found[run.user].runs.append(run)
        owners[run.thread_id] = found[run.user]
    for call in await app.calls.list():
        owners.get(call.thread_id, found[call.thread_id]).calls.append(call)
    for request in await app.approvals.list():
        owners[request.thread_id].requests.append(request)
    with psycopg.connect(database, row_factory=dict_row) as conn:
        for row in conn.execute("SELECT * FROM payments"):
            found[row["name"]].rows.append(row)
    return found


def _result(wave: Wave, world: Books, records: dict[str, Records]) -> Result:
    result = Result()
    result.counts.update(scenarios=len(wave.names), kills=len(world.read("kill")))
    result.counts.update([f"{wave.failover} failovers"] if wave.failover else [])
    for name in wave.names:
        books, own = world.of(name), records[name]
        result.findings += (findings := judge(books, own))
        result.counts.update(
            {
                "requests to the bank": len(books.read("request")),
                "effects": len(books.effects() + own.rows),
                "doubts": sum(request.kind == "doubt" for request in own.requests),
                "calls made by code": sum(bool(call.place) and call.tool != WAIT for call in own.calls),
                "calls that followed a key": sum(bool(call.follows) for call in own.calls),
                "signals taken": sum(call.tool == WAIT and call.status == "succeeded" for call in own.calls),
                "429s": sum(entry["reply"].endswith("429") for entry in books.read("request")),
                "reviews": len(books.read("review")),
                "messages, cancels and edits": len(books.read("meddle")),
                "threads closed by the operator": len(books.read("closed")),
            }
        )
        if findings or len(wave.names) == 1:
            result.stories[name] = _story(books, own)
    return result


def _story(books: Books, records: Records) -> str:
    entries = sorted(books.read() + books.of(WORLD).read(), key=lambda entry: entry["at"])
    began = entries[0]["at"]
    lines = [f"{entry.pop('at') - began:7.3f} {entry.pop('what')} {entry or ''}" for entry in entries]
    lines += [
        f"run {r.id} of {r.graph}: {r.status} {r.stop_reason or ''} {r.error or ''}" for r in records.runs
    ]
    for c in records.calls:
        which = f"call {c.id[:8]} of {c.tool}, key {c.key[:8]}, run {c.run_id[:8]}"
        lines.append(f"{which}: {c.status} {c.output or c.error or ''}")
    return "\n".join(lines)


def _fail_over(wave: Wave, world: Books, pair: Pair) -> None:
    def requests() -> int:
        return sum(len(world.of(name).read("request")) for name in wave.names)

    def wait_for_more(per_scenario: float) -> None:
        wanted = requests() + per_scenario * len(wave.names)
        while requests() < wanted and not world.read("played"):
            time.sleep(0.1)

    try:
        wait_for_more(random.Random(wave.names[0]).uniform(0.1, 1))
        if wave.failover == "synchronous":
            pair.crash_primary()
            pair.promote()
            return
        since = pair.cut_off_standby()
        wait_for_more(0.5)
        world.note("users kept out")
        time.sleep(0.5)
        pair.crash_primary()
        pair.promote()
        world.note("commits lost", since=since)
        time.sleep(LEASE + 1)
        asyncio.run(_check_and_confirm(wave, world, pair.url, since))
    finally:
        world.note("failover over")


async def _check_and_confirm(wave: Wave, world: Books, database: str, since: float) -> None:
    """The operator stops each thread for which the bank has acted since the last commit that was kept."""
    async with AsyncApp(wave.graphs(world), database) as app:

        async def close(books: Books) -> None:
            books.note("closed")
            for thread in scenario(books.name).threads:
                for run in reversed(await app.runs.list(thread)):
                    with suppress(*people.EXPECTED):
                        await app.cancel(thread, run_id=run.id)

        await app.recover()  # as a process does when it starts: a run that is not held now does its harm
        [lag] = world.read("commits lost")
        every = [world.of(name) for name in wave.names]
        done = [books for books in every if any(since <= e["at"] <= lag["at"] for e in books.effects())]
        await asyncio.gather(*map(close, done))
        await app.confirm_restore(by="olga")
