"""Stores what a worker's runs stream, for followers in any process."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from threadkeep.database.pool import Database
from threadkeep.errors import ThreadkeepError
from threadkeep.events.packing import Packer
from threadkeep.runs.streams import Part, Text
from threadkeep.tables import stream_rows
from threadkeep.tables.batch import Rows
from threadkeep.tables.run_record import StoredRun

_GATHER = 0.04


class Feed:
    """One claim's parts. They also go along with the run's own commits, so that none comes after its step's end."""

    def __init__(self, relay: "Relay", run: StoredRun, step: Callable[[], int]) -> None:
        self._relay, self._step = relay, step
        self._claim = {"run_id": run.id, "epoch": run.epoch, "moves": len(run.moves)}
        self._packer, self._packed_step = Packer(), 0
        self._rows: dict[Any, dict[str, Any]] = {}
        self._count = 0

    def emit(self, item: object) -> None:
        # The root's values are in its checkpoints, and grow with the thread.
        if isinstance(item, Text) or (isinstance(item, Part) and item[:2] != ("values", ())):
            if (step := self._step()) != self._packed_step:
                self._close_row()
                self._packed_step = step
            self._packer.add(item)
            self._relay.send_soon(self)

    def unsent(self) -> Rows:
        self._close_row()
        return {stream_rows.ADD: dict(self._rows)} if self._rows else {}

    def sent(self, rows: Rows) -> None:
        for number in rows.get(stream_rows.ADD, ()):
            self._rows.pop(number, None)

    def _close_row(self) -> None:
        if parts := self._packer.take():
            self._count += 1
            row = {
                "number": self._count,
                "step": self._packed_step,
                "parts": self._relay.db.codec.dump(parts),
            }
            self._rows[self._count] = self._claim | row


class Relay:
    """Sends the parts of all of a worker's runs in one statement every `_GATHER` seconds, and holds no run up."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._waiting: dict[Feed, None] = {}
        self._task: asyncio.Task[None] | None = None

    @contextlib.contextmanager
    def of(self, run: StoredRun, step: Callable[[], int]) -> Iterator[Feed]:
        feed = Feed(self, run, step)
        try:
            yield feed
        finally:
            self._waiting.pop(feed, None)

    def send_soon(self, feed: Feed) -> None:
        self._waiting[feed] = None
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._send())

    async def _send(self) -> None:
        await asyncio.sleep(_GATHER)
        while self._waiting:
            unsent, self._waiting = {feed: feed.unsent() for feed in self._waiting}, {}
            rows = [row for one in unsent.values() for row in one.get(stream_rows.ADD, {}).values()]
            with contextlib.suppress(ThreadkeepError):  # then they go with the next statement
                if rows:
                    await stream_rows.add(self.db, rows)
                for feed, one in unsent.items():
                    feed.sent(one)
            await asyncio.sleep(_GATHER)
