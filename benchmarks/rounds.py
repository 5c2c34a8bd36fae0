"""The cost of a round: a model step and a tool step. Each figure includes the start and end of the turn."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from benchmarks.cast import Cast
from benchmarks.contestants import (
    Blocking,
    BlockingStock,
    Contestant,
    Dbos,
    Floor,
    Stock,
    Threadkeep,
    Tuned,
    entered,
)
from benchmarks.measure import OURS, TUNED, Bench, Result, Results, Samples
from benchmarks.script import Thread, Turn, turn_of
from threadkeep.checkpointers import AsyncPostgresCheckpointer, PostgresCheckpointer

PAIR = {OURS: Threadkeep, TUNED: Tuned}
UNIT = "ms a round"

# Untuned stock stores the whole thread at every step: gigabytes at 1,000 rounds.
_STOCK_ROUNDS = 100


async def time_rounds(
    bench: Bench,
    contestants: Mapping[str, Contestant],
    rounds: int,
    size: int = 1000,
    *,
    past: Sequence[Turn] = (),
    repeats: int = 5,
) -> dict[str, Samples]:
    """Time new threads of `rounds` rounds, one after another: several if they are short."""
    turn = turn_of(rounds, size)
    count = 1 if past else max(1, bench.pick(40, 20, 1) // rounds)

    async def trial(contestant: Contestant, samples: Samples) -> None:
        threads = [Thread() for _ in range(count)]
        for earlier in past:
            await contestant.play(threads[0], turn_of(0), earlier.messages())
        with samples.timing(count * rounds):
            for thread in threads:
                await contestant.play(thread, turn)
        for thread in threads:
            await contestant.check(thread)

    trials = {name: partial(trial, contestant) for name, contestant in contestants.items()}
    return await bench.compare(trials, repeats if rounds < 1000 else 3)


def _cases(bench: Bench) -> list[tuple[int, int]]:
    full = [(rounds, size) for rounds in (10, 100, 1000) for size in (200, 5000)]
    return bench.pick(full, [(10, 200), (50, 5000)], [(2, 200)])


def _label(rounds: int, size: int) -> str:
    return f"{rounds:,} rounds, {size / 1000:g} kB"


async def read(bench: Bench) -> Results:
    """A round with a `read` tool and a scripted model"""
    async with entered(bench, {**PAIR, "stock": Stock, "no checkpointer": Floor}) as everyone:
        for rounds, size in _cases(bench):
            playing = {name: c for name, c in everyone.items() if name != "stock" or rounds <= _STOCK_ROUNDS}
            yield Result(_label(rounds, size), UNIT, await time_rounds(bench, playing, rounds, size), 2)


async def once(bench: Bench) -> Results:
    """A round with a `once` tool and a scripted model"""
    async with entered(bench, PAIR, Cast(once=["lookup"])) as pair:
        for rounds, size in _cases(bench):
            yield Result(_label(rounds, size), UNIT, await time_rounds(bench, pair, rounds, size), 1.5)


async def through(api: str, bench: Bench) -> Results:
    """Every request holds the whole thread, so a thread of 1,000 rounds starts with 990 already in it."""
    async with entered(bench, PAIR, Cast(api)) as pair:
        for rounds, size in _cases(bench)[: bench.pick(None, 1, 1)]:
            past = [turn_of(rounds - 10, size)] if rounds == 1000 else []
            samples = await time_rounds(bench, pair, 10 if past else rounds, size, past=past, repeats=3)
            yield Result("the last 10 of " * len(past) + _label(rounds, size), UNIT, samples, 2)
    async with entered(bench, PAIR, Cast(api, once=["lookup"])) as pair:
        rounds = bench.pick(10, 10, 1)
        samples = await time_rounds(bench, pair, rounds, repeats=3)
        yield Result(f"`once` tool, {_label(rounds, 1000)}", UNIT, samples, 1.5)


def openai(bench: Bench) -> Results:
    """A round through the OpenAI SDK, Responses"""
    return through("openai", bench)


def openai_chat(bench: Bench) -> Results:
    """A round through the OpenAI SDK, Chat Completions"""
    return through("openai-chat", bench)


def anthropic(bench: Bench) -> Results:
    """A round through the Anthropic SDK"""
    return through("anthropic", bench)


async def dbos(bench: Bench) -> Results:
    """The scripted round beside DBOS"""
    async with entered(bench, {OURS: Threadkeep, "DBOS": Dbos}) as pair:
        for rounds in bench.pick([10, 100], [50], [2]):
            yield Result(_label(rounds, 1000), UNIT, await time_rounds(bench, pair, rounds), 1.2, "DBOS")


async def concurrent(bench: Bench) -> Results:
    """Many threads at once, in one process"""
    count, rounds = bench.pick((100, 10), (100, 1), (3, 1))
    turn = turn_of(rounds)

    async def trial(contestant: Contestant, samples: Samples) -> None:
        threads = [Thread() for _ in range(count)]
        with samples.timing(count * rounds):
            await asyncio.gather(*(contestant.play(thread, turn) for thread in threads))
        await asyncio.gather(*map(contestant.check, threads))

    async with entered(bench, PAIR) as pair:
        for contestant in pair.values():  # fills the pools
            await asyncio.gather(*(contestant.play(Thread(), turn_of(1)) for _ in range(count // 3)))
        samples = await bench.compare({name: partial(trial, c) for name, c in pair.items()}, 3)
    yield Result(f"{count} threads of {_label(rounds, 1000)}", UNIT, samples, 3)


class DropIn(Stock):
    saver = AsyncPostgresCheckpointer


class BlockingDropIn(BlockingStock):
    saver = PostgresCheckpointer


async def drop_in(bench: Bench) -> Results:
    """The drop-in checkpointer under an unchanged `create_agent`"""
    for kind, ours, stock in (("async", DropIn, Stock), ("sync", BlockingDropIn, BlockingStock)):
        async with entered(bench, {OURS: ours, "stock": stock}) as pair:
            for rounds in bench.pick([10, 50], [10], [2]):
                samples = await time_rounds(bench, pair, rounds)
                yield Result(f"{kind}, {_label(rounds, 1000)}", UNIT, samples, 1, "stock")


async def blocking(bench: Bench) -> Results:
    """The blocking `App` beside `AsyncApp`"""
    async with entered(bench, {OURS: Blocking, "AsyncApp": Threadkeep}) as pair:
        for rounds in bench.pick([1, 100], [1], [1]):
            samples = await time_rounds(bench, pair, rounds, repeats=7)
            yield Result(_label(rounds, 1000), UNIT, samples, 1 / 1.15, "AsyncApp")
