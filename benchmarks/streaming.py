"""A streamed reply: a provider that sends a packet for each token, and callers that take each piece of text."""

import asyncio
import json
import re
import time
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import httpx2

from benchmarks.cast import Cast
from benchmarks.contestants import Threadkeep, Tuned
from benchmarks.measure import OURS, TUNED, Bench, Result, Results, Samples, require
from benchmarks.script import Thread, turn_of
from tests.models.servers import KINDS, answer

QUESTION = turn_of(0).user
_ID = "<id>"

Hear = Callable[[str], object]


@dataclass(frozen=True)
class Streamed(Cast):
    """Its model gives the same reply to every request, in `tokens` pieces that are spread over `seconds`."""

    tokens: int = 400
    seconds: float = 0
    apart: bool = False
    """Without `seconds`: whether the event loop turns between two packets."""

    @cached_property
    def pieces(self) -> list[str]:
        prose = turn_of(1, 6 * self.tokens + 20).replies[0].result
        return re.findall(r" ?\S{1,5}", prose)[: self.tokens]

    @cached_property
    def text(self) -> str:
        return "".join(self.pieces)

    def _http(self) -> httpx2.AsyncClient:
        make = {"anthropic": _anthropic, "openai": _responses, "openai-chat": _chat}[str(self.api)]
        before, deltas, after = make(self.pieces)
        start, tokens, end = _sse(before), [_sse([delta]) for delta in deltas], _sse(after)

        def serve(request: httpx2.Request) -> httpx2.Response:
            require(QUESTION[-12:].encode() in request.content, "The request did not hold the question.")
            id = _ID.encode(), uuid.uuid4().hex.encode()
            body = _Body([start.replace(*id), *tokens, end.replace(*id)], self)
            return httpx2.Response(200, stream=body, headers={"content-type": "text/event-stream"})

        return httpx2.AsyncClient(transport=httpx2.MockTransport(serve))


class _Body(httpx2.AsyncByteStream):
    """Its first packet is due at once, one more with each token, and its last with the last token."""

    def __init__(self, packets: list[bytes], cast: Streamed) -> None:
        self._packets, self._cast, self._began = packets, cast, time.monotonic()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        cast = self._cast
        for number, packet in enumerate(self._packets):
            if cast.seconds:
                due = self._began + cast.seconds * min(number / cast.tokens, 1)
                if due > time.monotonic():
                    await _tick(due)
            elif cast.apart:
                await asyncio.sleep(0)
            yield packet


_sleepers: dict[int, list[asyncio.Future[None]]] = {}


def _tick(moment: float) -> asyncio.Future[None]:
    """Wakes all the readers of a millisecond with one timer, which costs less than a timer for each."""
    loop, millisecond = asyncio.get_running_loop(), int(moment * 1000) + 1
    if millisecond not in _sleepers:
        _sleepers[millisecond] = []
        loop.call_later(millisecond / 1000 - time.monotonic(), _wake, millisecond)
    _sleepers[millisecond].append(woken := loop.create_future())
    return woken


def _wake(millisecond: int) -> None:
    for sleeper in _sleepers.pop(millisecond):
        if not sleeper.done():
            sleeper.set_result(None)


Events = list[Any]
"""Each has the fields that its provider sends, since reading them is much of the work."""


def _sse(events: Events) -> bytes:
    return "".join(
        f"data: {event}\n\n"
        if isinstance(event, str)
        else f"event: {event.get('type')}\n" * ("type" in event)
        + f"data: {json.dumps(event, separators=(',', ':'))}\n\n"
        for event in events
    ).encode()


def _anthropic(pieces: list[str]) -> tuple[Events, Events, Events]:
    message = answer("anthropic") | {"id": _ID, "type": "message", "role": "assistant", "stop_reason": None}
    block = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    stop = {"stop_reason": "end_turn", "stop_sequence": None}
    return (
        [{"type": "message_start", "message": message}, block],
        [
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}
            for piece in pieces
        ],
        [
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": {"output_tokens": len(pieces)}},
            {"type": "message_stop"},
        ],
    )


def _responses(pieces: list[str]) -> tuple[Events, Events, Events]:
    whole = answer("openai", text := "".join(pieces)) | {"id": _ID, "object": "response", "created_at": 1}
    [item] = whole["output"]
    [part], place = item["content"], {"item_id": item["id"], "output_index": 0, "content_index": 0}
    delta = {"type": "response.output_text.delta", **place, "logprobs": [], "obfuscation": "x" * 10}
    return (
        [
            {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}},
            {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
            {"type": "response.content_part.added", **place, "part": part | {"text": ""}},
        ],
        [delta | {"delta": piece, "sequence_number": n} for n, piece in enumerate(pieces, 3)],
        [
            {"type": "response.output_text.done", **place, "text": text},
            {"type": "response.content_part.done", **place, "part": part},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": whole},
        ],
    )


def _chat(pieces: list[str]) -> tuple[Events, Events, Events]:
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m-1"}
    chunk |= {"service_tier": "default", "system_fingerprint": "fp_1", "usage": None, "obfuscation": "x" * 10}

    def choice(delta: dict[str, str], finish: str | None = None) -> dict[str, Any]:
        return chunk | {"choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]}

    return (
        [choice({"role": "assistant", "content": ""})],
        [choice({"content": piece}) for piece in pieces],
        [choice({}, "stop"), chunk | {"choices": [], "usage": answer("openai-chat")["usage"]}, "[DONE]"],
    )


class OurStream(Threadkeep):
    async def stream(self, thread: Thread, hear: Hear) -> None:
        async for event in self.app.stream("g", QUESTION, thread_id=thread.id):
            if event.type == "text":
                hear(event.text)


class TunedStream(Tuned):
    async def stream(self, thread: Thread, hear: Hear) -> None:
        input, config = {"messages": [("user", QUESTION)]}, {"configurable": {"thread_id": thread.id}}
        async for chunk, _ in self.graph.astream(input, config, stream_mode="messages", **self.options):
            if text := chunk.text:
                hear(text)


async def streaming(bench: Bench) -> Results:
    """A streamed reply, through the SDK"""
    for api in KINDS:
        for tokens, apart in bench.pick(
            [(400, False), (2000, False), (400, True)], [(400, False)], [(3, True)]
        ):
            cast, count = Streamed(api, tokens=tokens, apart=apart), bench.pick(4000 // tokens, 5, 1)
            async with AsyncExitStack() as stack:
                trials = {}
                for name, kind in ((OURS, OurStream), (TUNED, TunedStream)):
                    await stack.enter_async_context((contestant := kind(bench, cast)).stack)
                    await contestant.open()
                    trials[name] = partial(_trial, contestant, cast, count)
                    await trials[name](Samples())
                samples = await bench.compare(trials, 5)
            case = f"{api}, {tokens:,} tokens" + ", the loop turning between them" * apart
            yield Result(case, "ms a reply", samples, 10, by="cpu")


async def _trial(contestant: OurStream | TunedStream, cast: Streamed, count: int, samples: Samples) -> None:
    heard: dict[Thread, list[str]] = {Thread(): [] for _ in range(count)}
    with samples.timing(count):
        for thread, pieces in heard.items():
            await contestant.stream(thread, pieces.append)
    for thread, pieces in heard.items():
        require(pieces == cast.pieces, "The caller did not get each token by itself.")
        thread.texts = [QUESTION, cast.text]
        await contestant.check(thread)
