"""Carries the text that a model is writing from a worker to followers, by NOTIFY. None of it is stored."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from threadkeep.database.codec import Codec, printable
from threadkeep.database.pool import Database
from threadkeep.errors import ThreadkeepError

MAX_PAYLOAD = 7999
_GATHER = 0.04


class Piece(NamedTuple):
    """The text of a reply, from offset `at`."""

    step: int
    message_id: str
    subgraph: str | None
    at: int
    text: str


def channel(run_id: str) -> str:
    """Any role may listen on any channel, so its name is something that only the tables give away."""
    return f"threadkeep_text_{run_id}"


def payloads(piece: Piece, codec: Codec) -> Iterator[str]:
    """The piece, in as many parts as it takes to fit."""
    payload = codec.dump(list(piece)) or ""
    if len(payload.encode()) <= MAX_PAYLOAD:
        yield payload
        return
    half = len(piece.text) // 2
    yield from payloads(piece._replace(text=piece.text[:half]), codec)
    yield from payloads(piece._replace(at=piece.at + half, text=piece.text[half:]), codec)


class Relay:
    """A run's `emit`. It sends at most one statement every `_GATHER` seconds, and never holds the run up."""

    def __init__(self, db: Database, run_id: str, step: Callable[[], int]) -> None:
        self._db, self._channel, self._step = db, channel(run_id), step
        self._held: dict[tuple[int, str, str | None], list[str]] = {}
        self._sent: Counter[str] = Counter()
        self._task: asyncio.Task[None] | None = None

    def __call__(self, item: object) -> None:
        if isinstance(item, tuple):
            text, message_id, subgraph = item
            self._held.setdefault((self._step(), message_id, subgraph), []).append(text)
            self._task = self._task or asyncio.create_task(self._send())

    def close(self) -> None:
        self._held = {}

    async def _send(self) -> None:
        await asyncio.sleep(_GATHER)
        while self._held:
            held, self._held, parts = self._held, {}, list[str]()
            for (step, message_id, subgraph), texts in held.items():
                if step == self._step():  # followers take a finished step's text from its checkpoint
                    piece = Piece(
                        step, message_id, subgraph, self._sent[message_id], printable("".join(texts))
                    )
                    self._sent[message_id] += len(piece.text)
                    parts += payloads(piece, self._db.codec)
            if parts:
                with contextlib.suppress(ThreadkeepError):
                    await self._db.rows(
                        "SELECT pg_notify(%(channel)s, payload) FROM unnest(%(payloads)s::text[]) payload",
                        {"channel": self._channel, "payloads": parts},
                    )
            await asyncio.sleep(_GATHER)
        self._task = None


class Shown(Counter[str]):
    """How much of each reply one follower has had, so that it gets each character once, in order."""

    def accept(self, piece: Piece) -> bool:
        """Whether the piece comes next. After a gap, the rest waits for the step's end."""
        if piece.at != self[piece.message_id]:
            return False
        self[piece.message_id] += len(piece.text)
        return True

    def rest(self, message_id: str, whole: str) -> str:
        """What was not streamed of a finished reply."""
        return whole[self.pop(message_id, 0) :]
