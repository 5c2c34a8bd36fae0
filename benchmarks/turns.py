"""The cost of whole turns: recorded conversations, approvals, and a new message on a long thread."""

import json
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from benchmarks.cast import Cast
from benchmarks.contestants import Contestant, RareSnapshots, Stock, entered
from benchmarks.measure import Bench, Result, Results, Samples
from benchmarks.rounds import PAIR
from benchmarks.script import Reply, Thread, Turn, turn_of
from tests.models.servers import DATA

UNIT = "ms a turn"
_EFFECTS = ("book_", "cancel_", "send_", "transfer_", "update_")


async def time_turns(
    bench: Bench, contestants: Mapping[str, Contestant], batches: Sequence[Sequence[Sequence[Turn]]]
) -> dict[str, Samples]:
    """Each repeat plays the next batch of conversations, each on a new thread."""

    async def trial(contestant: Contestant, samples: Samples) -> None:
        played = [(Thread(), turns) for turns in batches[len(samples.values)]]
        with samples.timing(sum(len(turns) for _, turns in played)):
            for thread, turns in played:
                for turn in turns:
                    await contestant.play(thread, turn)
        for thread, _ in played:
            await contestant.check(thread)

    return await bench.compare({name: partial(trial, c) for name, c in contestants.items()}, len(batches))


def _turns(messages: list[dict[str, Any]]) -> list[Turn]:
    """A recording's turns. One that stops at a tool's result gets an answer; one with no reply is left out."""
    turns: list[tuple[str, list[Reply]]] = []
    for at, message in enumerate(messages):
        if message["role"] == "user":
            turns.append((message["content"], []))
        elif message.get("tool_calls"):
            [call] = message["tool_calls"]
            name, args = call["function"]["name"], json.loads(call["function"]["arguments"])
            result = messages[at + 1]["content"]
            turns[-1][1].append(Reply(message["content"] or "", name, args, result, call["id"]))
        elif message["role"] == "assistant":
            turns[-1][1].append(Reply(message["content"]))
    return [Turn(user, said + [Reply("Goodbye.")] * bool(said[-1].tool)) for user, said in turns if said]


async def airline(bench: Bench) -> Results:
    """Recorded airline conversations, turn by turn"""
    if not (path := DATA / "airline-conversations.json").exists():
        print(f"Skipped: the recordings are not at {path}.", file=sys.stderr)
        return
    data = json.loads(path.read_text("utf-8"))
    conversations = [_turns(recorded["messages"]) for recorded in data["conversations"]]
    tools: dict[str, dict[str, Any]] = {}
    for reply in (r for turns in conversations for turn in turns for r in turn.replies if r.tool):
        tools.setdefault(reply.tool, {}).update({arg: type(value) for arg, value in reply.args.items()})
    cast = Cast(tools=tools, once=[t for t in tools if t.startswith(_EFFECTS)], instructions=data["system"])
    count, repeats = bench.pick((100, 5), (6, 3), (1, 1))
    batches = [conversations[start:count:repeats] for start in range(repeats)]
    async with entered(bench, {**PAIR, "stock": Stock}, cast, conversations[0][2]) as contestants:
        yield Result(f"{count} conversations", UNIT, await time_turns(bench, contestants, batches), 2)


async def approval(bench: Bench) -> Results:
    """Pause, approve, resume"""
    batch = [[turn_of(1)]] * bench.pick(20, 5, 1)
    async with entered(bench, {**PAIR, "stock": Stock}, Cast(once=["lookup"], approval=True)) as contestants:
        yield Result("one call, on a new thread", UNIT, await time_turns(bench, contestants, [batch] * 7), 1)


async def long_thread(bench: Bench) -> Results:
    """A new turn on a long thread"""
    past = [turn_of(bench.pick(19, 19, 1), seed=seed) for seed in range(bench.pick(50, 5, 1))]
    messages = [message for turn in past for message in turn.messages()]
    makers = {**PAIR, "tuned, rare snapshots": RareSnapshots, "stock": Stock}
    threads = {name: Thread() for name in makers}

    async def warm(name: str, samples: Samples) -> None:
        with samples.timing(3):
            for _ in range(3):
                await contestants[name].play(threads[name], question)

    async def cold(name: str, samples: Samples) -> None:
        """A new App or saver, which has connected and run, but has never seen this thread."""
        async with entered(bench, {name: partial(makers[name], schema=contestants[name].schema)}) as new:
            with samples.timing():
                await new[name].play(threads[name], question)

    question = turn_of(0)
    async with entered(bench, makers) as contestants:
        for name, contestant in contestants.items():
            if name == "stock":  # it loads one blob, however the thread came about
                await contestant.play(threads[name], question, messages)
                continue
            for turn in past:
                await contestant.play(threads[name], turn)
        for trial, target in ((warm, 2), (cold, 1)):
            samples = await bench.compare({name: partial(trial, name) for name in makers}, 5)
            for name, contestant in contestants.items():
                await contestant.check(threads[name])
            yield Result(f"{len(messages):,} messages, {trial.__name__}", UNIT, samples, target)
