"""Reads the JSON events of a streamed reply from the SDK's raw response, at a fifth of the cost of its own parser."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Any

from pydantic_core import from_json

from threadkeep.models.errors import ModelError, broken, failure

# A connection is used again only if its body was read to the end. That is worth this long a wait, as in the SDK.
_DRAIN_SECONDS = 0.1


async def events_of(name: str, stream: Any) -> AsyncGenerator[Any, None]:
    """The events of an SDK's `AsyncStream`, for the model of this name. Any fault is raised as a `ModelError`."""
    try:
        if not stream.response.headers.get("content-type", "").startswith("text/event-stream"):
            async for event in stream:  # such as Bedrock's binary frames
                yield event
            return
        parser = Parser()
        async with aclosing(stream.response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                for kind, data in parser.feed(chunk):
                    if data.startswith(b"[DONE]"):
                        await _drain(chunks)
                        return
                    if data and kind != b"ping":
                        yield _decoded(name, kind, data)
    except ModelError:
        raise
    except Exception as error:
        body = getattr(error, "body", None)
        raise (failure(name, body) if body else broken(name, type(error).__name__)) from error


class Parser:
    """Splits server-sent events, however their bytes are cut into chunks."""

    def __init__(self) -> None:
        self._begun = bytearray()
        self._after_return = False
        self._kind = b""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> list[tuple[bytes, bytes]]:
        """The name and the data of each event that this chunk completes."""
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = (last := chunk[-1:]) == b"\r"
        lines = chunk.splitlines()
        rest = b"" if last in b"\r\n" else lines.pop()
        if self._begun and lines:
            lines[0] = bytes(self._begun) + lines[0]
            self._begun.clear()
        self._begun += rest
        events = []
        for line in lines:
            field, _, value = line.partition(b":")
            if field == b"data":
                self._data.append(value.removeprefix(b" "))
            elif field == b"event":
                self._kind = value.removeprefix(b" ")
            elif not line:
                events.append((self._kind, b"\n".join(self._data)))
                self._kind, self._data = b"", []
        return events


def _decoded(name: str, kind: bytes, data: bytes) -> Any:
    try:
        event = from_json(data, cache_strings="keys")
    except ValueError:
        # Only the standard library takes half of a surrogate pair, which a token can be.
        event = data.decode() if kind == b"error" else json.loads(data)
    if kind == b"error" or (type(event) is dict and event.get("error")):
        raise failure(name, event)
    return event


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    with suppress(Exception):  # the reply is whole, whatever happens now
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in chunks:
                await asyncio.sleep(0)
