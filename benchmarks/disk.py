"""Bytes on disk: how much each contestant's tables grow, with indexes, registry and history."""

from benchmarks.contestants import Dbos, RareSnapshots, Stock, entered
from benchmarks.measure import OURS, Bench, Result, Results, Samples
from benchmarks.rounds import PAIR
from benchmarks.script import Thread, turn_of


async def disk(bench: Bench) -> Results:
    """Bytes on disk"""
    # Tables grow by whole pages, so short threads are many.
    cases = bench.pick(
        [(1, 200, 1000), (10, 20, 1000), (40, 5, 1000), (400, 1, 1000), (400, 1, 200), (400, 1, 5000)],
        [(10, 5, 1000), (100, 1, 1000)],
        [(5, 1, 5000)],
    )
    ours: dict[tuple[int, int], float] = {}
    for rounds, count, size in cases:
        makers = dict(PAIR)
        if bench.scale == "full":
            makers |= {"tuned, rare snapshots": RareSnapshots} if rounds > 50 else {"stock": Stock}
            makers |= {"DBOS": Dbos}
        samples = {}
        async with entered(bench, makers) as contestants:
            for name, contestant in contestants.items():
                before = bench.bytes_in(contestant.schema)
                for seed in range(count):
                    await contestant.play(thread := Thread(), turn_of(rounds, size, seed))
                    await contestant.check(thread)
                samples[name] = Samples(
                    [(bench.bytes_in(contestant.schema) - before) / 1000 / count / rounds]
                )
        bench.drop_schemas()
        ours[rounds, size] = samples[OURS].values[0] * rounds
        yield Result(f"{rounds} rounds, {size / 1000:g} kB", "kB a round", samples, 2 if rounds == 400 else 1)
    for (rounds, size), stored in ours.items():
        if more := ours.get((rounds * 10, size)):
            growth = {OURS: Samples([more / stored])}
            yield Result(f"{rounds * 10} rounds against {rounds}", "times the bytes", growth, 12, None)
