"""Calls an App's `on_event` and `on_request`, from stored rows, until a call of each has returned."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal, cast

from threadkeep.database.pool import Database
from threadkeep.database.process import is_dead, this_process
from threadkeep.errors import NotFound
from threadkeep.invoke import hook
from threadkeep.tables import event_rows, request_rows, run_rows
from threadkeep.tables.event_rows import EventRow
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import RunRecord, Status

log = logging.getLogger("threadkeep")

_RENEW_EVERY = 3600

EventType = Literal[
    "request.opened",
    "request.decided",
    "request.expired",
    "request.withdrawn",
    "request.reminded",
    "run.ended",
]


@dataclass(frozen=True, kw_only=True)
class AppEvent:
    """What `on_event` is given. `run` and `request` are as they stand now, and `id` is the same if it comes again."""

    id: str
    type: EventType
    at: datetime
    run: RunRecord
    request: Request | None

    @property
    def thread_id(self) -> str:
        return self.run.thread_id

    @property
    def tenant(self) -> str | None:
        return self.run.tenant


@dataclass
class Hooks:
    db: Database
    graphs: list[str]
    lease: float
    on_event: Callable[[AppEvent], Any] | None
    on_request: Callable[[Request], Any] | None
    _renew_at: float = 0

    async def subscribe(self) -> None:
        """Have this App's graphs' events stored, by whichever process causes them."""
        if self.on_event and time.monotonic() >= self._renew_at:
            await event_rows.subscribe(self.db, self.graphs)
            self._renew_at = time.monotonic() + _RENEW_EVERY

    async def after(self, run: RunRecord) -> None:
        """For a caller who has just brought this run to rest."""
        if run.status != Status.SUCCEEDED:
            await self.announce(run.thread_id)
        await self.deliver(run.thread_id, gone=[])

    async def catch_up(self) -> None:
        await self.announce(None)
        if self.on_event:
            await self.deliver(gone=[name for name in await event_rows.takers(self.db) if is_dead(name)])

    async def announce(self, thread_id: str | None) -> None:
        if notify := self.on_request:
            for request in await request_rows.unannounced(self.db, thread_id, self.graphs):
                try:
                    await hook(notify, request)
                except Exception:
                    log.exception("on_request raised for request %s. It will be called again.", request.id)
                else:
                    await request_rows.announced(self.db, request.id)

    async def deliver(self, thread_id: str | None = None, *, gone: list[str] | None = None) -> None:
        """Each thread's events go in order, and threads side by side. See `event_rows.take` for `gone`."""
        await self.subscribe()
        after = 0
        while self.on_event and (
            rows := await event_rows.take(
                self.db, self.graphs, this_process(), self.lease, thread_id=thread_id, after=after, gone=gone
            )
        ):
            after, by_thread = rows[-1].seq, attrgetter("thread_id")
            await asyncio.gather(
                *(self._call(list(own)) for _, own in groupby(sorted(rows, key=by_thread), by_thread))
            )

    async def _call(self, rows: list[EventRow]) -> None:
        assert self.on_event
        with suppress(NotFound):  # the thread was erased, and its events with it
            for row in rows:
                run = (await run_rows.get(self.db, row.run_id)).public()
                request = await request_rows.get(self.db, row.request_id) if row.request_id else None
                event = AppEvent(
                    id=row.id, type=cast(EventType, row.type), at=row.created_at, run=run, request=request
                )
                try:
                    await hook(self.on_event, event)
                except Exception:
                    log.exception("on_event raised for %s %s. It will be called again.", row.type, row.id)
                    await event_rows.failed(self.db, row.seq)
                else:
                    await event_rows.delivered(self.db, row.seq)
