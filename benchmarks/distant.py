"""Whole turns with Postgres a millisecond away, where round trips count for more than the interpreter."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.cast import Cast
from benchmarks.contestants import Dbos, Threadkeep, entered
from benchmarks.distance import Relay, away
from benchmarks.measure import OURS, Bench, Result, Results, Samples, require
from benchmarks.rounds import PAIR
from benchmarks.script import Thread, Turn, in_one_reply, turn_of
from benchmarks.turns import UNIT, time_turns

ONCE = Cast(once=["lookup"])
GATED = Cast(once=["lookup"], approval=True)
TRIPS = "round trips"


@contextmanager
def _further(bench: Bench) -> Iterator[Relay]:
    near = bench.url
    with away(near, 1) as relay:
        bench.url = relay.url
        try:
            yield relay
        finally:
            bench.url = near


async def distant(bench: Bench) -> Results:
    """With Postgres 1 ms away"""
    cases: list[tuple[str, Cast, Turn, str, float]] = []
    for calls in bench.pick([5, 12], [5], [1]):
        cases += [
            (f"{calls} `once` calls in turn", ONCE, turn_of(calls), peer, 3)
            for peer in ("DBOS", "tuned stock")
        ]
    for calls in bench.pick([40, 150], [40], [2]):
        cases.append(
            (f"{calls} `once` calls in one reply", ONCE, in_one_reply(turn_of(calls)), "tuned stock", 2.5)
        )
    cases.append(("pause, list, approve and resume", GATED, turn_of(1), "tuned stock", 2))
    with _further(bench) as relay:
        for case, cast, turn, peer, target in cases:
            makers = {OURS: Threadkeep, peer: Dbos} if peer == "DBOS" else PAIR
            async with entered(bench, makers, cast, turn) as pair:
                samples = await time_turns(bench, pair, [[[turn]] * bench.pick(5, 3, 1)] * 7)
                trips = {}
                for name, contestant in pair.items():
                    before = relay.trips
                    await contestant.play(Thread(), turn)
                    trips[name] = relay.trips - before
            yield Result(
                f"{case} ({trips[OURS]} {TRIPS}, against {trips[peer]})", UNIT, samples, target, peer
            )
        yield await _submit(bench, relay)


async def _submit(bench: Bench, relay: Relay) -> Result:
    samples = Samples()
    async with entered(bench, {OURS: Threadkeep}) as ours:
        app = ours[OURS].app
        for _ in range(bench.pick(9, 5, 3)):
            before = relay.trips
            run = await app.submit("g", "Hello.")
            samples.values.append(relay.trips - before)
            require((await app.runs.get(run.id)).status == "queued", "The run was not stored.")
    return Result("`submit`", TRIPS, {OURS: samples}, 3, None)
