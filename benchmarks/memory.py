"""Full-text recall among many memories: spread over users, and all of one user."""

import random
import time
from itertools import accumulate

from benchmarks.measure import OURS, Bench, Result, Results, Samples, require
from threadkeep import AsyncApp

TARGET_MS = 20
WORDS_EACH = 12
VOCABULARY = 20_000


async def memory(bench: Bench) -> Results:
    """Full-text recall"""
    count, questions = bench.pick(100_000, 5000, 100), bench.pick(200, 50, 5)
    chance = random.Random(0)
    words = [
        "".join(chance.choices("abcdefghiklmnoprstuv", k=chance.randint(4, 9))) for _ in range(VOCABULARY)
    ]
    # As in real text, the commonest word is in most memories, and most words are in few.
    weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    texts = [
        f"{' '.join(chance.choices(words, cum_weights=weights, k=WORDS_EACH))} {n}" for n in range(count)
    ]
    for users in (max(2, count // 100), 1):
        async with AsyncApp({}, bench.url_of(bench.new_schema())) as app:
            for user in range(users):
                await app.memory.remember_many(texts[user::users], user=f"u{user}")
            whose = f"{count:,} memories of {users:,} user{'s' * (users > 1)}"
            for case in ("a question", "the 8 commonest words"):
                times = []
                for n in chance.sample(range(count), questions):
                    # Four of a memory's words, its number, and one word that no memory has.
                    question = f"what about {' '.join(texts[n].split()[-5:])} zzz?"
                    asked = question if case == "a question" else " ".join(words[:8])
                    start = time.perf_counter()
                    found = [m.text for m in await app.memory.recall(asked, user=f"u{n % users}")]
                    times.append((time.perf_counter() - start) * 1000)
                    require(
                        texts[n] in found if asked == question else found, f"{asked!r} missed its memory."
                    )
                yield Result(f"{whose}, {case}", "ms", {OURS: Samples(times)}, TARGET_MS, peer=None)
