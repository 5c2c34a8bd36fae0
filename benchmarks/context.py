"""A long thread under a token budget: the time of a turn, the size of requests, and the cost of assembly.

Run it with `python -m benchmarks.context`.
"""

import argparse
import asyncio
import random
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from benchmarks.measure import require
from threadkeep import AsyncApp, tool
from threadkeep.database.embedded import EmbeddedServer
from threadkeep.graphs import agent
from threadkeep.models import Model, Prompt, Summarize
from threadkeep.models.replies import token_usage
from threadkeep.nodes import ModelNode
from threadkeep.testing import calls

WORDS = [
    f"{a}{b}"
    for a in ("or", "re", "pa", "sh", "in", "de")
    for b in ("der", "fund", "id", "ip", "voice", "lay")
]


def prose(seed: int, words: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=words))


class Talker(Model):
    """Counts four characters to a token, and notes the largest request."""

    name = "test:talker"
    largest = summaries = 0

    async def reply(self, prompt: Prompt) -> AIMessage:
        tokens = (len(prompt.system_text) + sum(len(m.content) for m in prompt.messages)) // 4
        self.largest = max(self.largest, tokens)
        self.summaries += prompt.system[0].startswith("You summarize")
        return AIMessage(prose(tokens, 40), usage_metadata=token_usage(tokens, 60))


class Caller(Model):
    name = "test:caller"

    def __init__(self, rounds: int) -> None:
        self.replies = [AIMessage("Done."), *(calls("look") for _ in range(rounds))]

    async def reply(self, prompt: Prompt) -> AIMessage:
        return self.replies.pop()


@tool(effect="read")
async def look() -> str:
    return "x" * 1000


async def long_thread(url: str, turns: int, tokens: int) -> None:
    model, wall, cpu = Talker(), [], []
    graphs = {"g": agent(model, instructions="Be brief.", summarize=Summarize(tokens=tokens))}
    asked = [prose(turn, 20) for turn in range(turns)]
    async with AsyncApp(graphs, url) as app:
        thread = None
        for text in asked:
            began, began_cpu = time.perf_counter(), time.process_time()
            thread = (await app.run("g", text, thread_id=thread)).thread_id
            wall.append(time.perf_counter() - began)
            cpu.append(time.process_time() - began_cpu)
    async with AsyncApp(graphs, url) as app:
        began = time.perf_counter()
        messages: list[BaseMessage] = (await app.threads.state(str(thread)))["messages"]
        reading = time.perf_counter() - began
    require([m.text for m in messages[::2]] == asked, "the transcript is not whole")
    require(model.largest <= tokens, "a request was over its budget")
    print(
        f"{turns:,} turns, {model.summaries} summaries, largest request {model.largest:,} of {tokens:,} tokens"
    )
    for name, times in (("elapsed", wall), ("CPU", cpu)):
        first, last = (median(part) * 1000 for part in (times[: turns // 10], times[-turns // 10 :]))
        print(
            f"A turn, {name}: {first:.2f} ms in the first tenth, {last:.2f} ms in the last ({last / first:.2f}x)"
        )
    print(f"Reading all {len(messages):,} messages in a new App: {reading * 1000:.0f} ms")


async def assembly(url: str, rounds: int) -> None:
    graph, times = agent(Caller(rounds), tools=[look], instructions=prose(0, 1000)), list[float]()
    node: Any = graph.nodes["model"].runnable

    async def timed(state: Mapping[str, Any], config: Any) -> Any:
        began = time.perf_counter()
        update = await ModelNode.run(node, state, config)
        times.append(time.perf_counter() - began)
        return update

    node.run = timed
    async with AsyncApp({"g": graph}, url) as app:
        await app.run("g", "Look.")
    require(len(times) == rounds + 1, "some rounds were not timed")
    first, last = (median(part) * 1e6 for part in (times[:20], times[-20:]))
    print(
        f"The model node without the model: {first:.0f} µs around round 10, {last:.0f} µs around round {rounds:,}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=2000)
    parser.add_argument("--tokens", type=int, default=8000)
    args = parser.parse_args()
    # Not in the system's temporary folder, which may be in memory, where fsync is free.
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
        server = EmbeddedServer(Path(folder))
        try:
            url = server.start()
            asyncio.run(long_thread(url, args.turns, args.tokens))
            asyncio.run(assembly(url, args.turns // 2))
        finally:
            server.stop()


if __name__ == "__main__":
    main()
