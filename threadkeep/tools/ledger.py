"""A thread owner's reads and writes of the registry."""

import asyncio
import contextlib
import logging
from typing import Any

from threadkeep.approvals import doubts, requests
from threadkeep.approvals.requests import Request
from threadkeep.database.errors import DatabaseDown
from threadkeep.database.journal import Rows
from threadkeep.errors import NotFound
from threadkeep.tools import registry
from threadkeep.tools.attempt import Overtaken
from threadkeep.tools.errors import Stopped
from threadkeep.tools.registry import CallRecord
from threadkeep.tools.scope import Scope

log = logging.getLogger("threadkeep")


class Ledger:
    def __init__(self, scope: Scope, loose: list[CallRecord]) -> None:
        self._scope = scope
        self._journal = scope.journal
        self._held: dict[str, CallRecord] = {}
        self.unsettled: dict[str, CallRecord] = {}
        """Calls of unknown outcome that the model has been told about, and so may ask for again."""
        self.loose = {call.id for call in loose}
        """The thread's calls that are, or may be, unfinished, of unknown outcome or news to the model."""
        self._ready = {call.id: call for call in loose if call.status == "ready" and call.effect != "read"}
        self.remember(loose)

    def remember(self, loose: list[CallRecord]) -> None:
        waited_for = ("in_doubt", self._scope.run_id)
        self.unsettled = {
            c.id: c
            for c in loose
            if c.unknown and (c.status, c.run_id) != waited_for and c.status != "started"
        }

    async def find(self, call_id: str) -> CallRecord | None:
        if call_id in self._journal.rows.get(registry.SAVE, ()) or self._journal.busy:
            await self._journal.flush()
        return await registry.find(self._journal.db, call_id)

    async def find_to_run(self, call_id: str) -> CallRecord | None:
        """`find`, with no query for a call that was ready as the run was claimed: starting it checks its row anyway."""
        return self._ready.pop(call_id, None) or await self.find(call_id)

    def hold(self, call: CallRecord) -> CallRecord:
        """Write with the step's checkpoint, or in a moment if that does not follow."""
        call = call.but(version=call.version + 1)
        self._journal.add(registry.SAVE, call.id, registry.row(call, self._journal.db.codec))
        self._journal.flush_soon()
        if call.effect != "read":
            self._held[call.id] = call
        return self.saved(call)

    async def save(
        self, call: CallRecord, request: Request | None = None, expires: float | None = None
    ) -> CallRecord:
        """Write now, with everything before it. Raises `Overtaken` or `Stopped` if the write is refused."""
        call, codec = call.but(version=call.version + 1), self._journal.db.codec
        rows: Rows = {registry.SAVE: {call.id: registry.row(call, codec)}}
        if request:
            rows[requests.OPEN_FOR_CALL] = {request.id: requests.row(request, codec, expires=expires)}
        if call.id in self._journal.rows.get(registry.SAVE, ()):
            await self._journal.flush()
        if not registry.was_saved(call, await self._journal.commit(rows)):
            raise (
                Stopped("The run was asked to stop.")
                if call.status == "started" and self._journal.stopping
                else Overtaken
            )
        self._held = {k: v for k, v in self._held.items() if k in self._journal.rows.get(registry.SAVE, ())}
        return self.saved(call)

    def saved(self, call: CallRecord) -> CallRecord:
        if call.unknown or call.untold or call.status in ("pending", "ready", "started"):
            self.loose.add(call.id)
        else:
            self.loose.discard(call.id)
        if call.unknown and call.status in ("failed", "timeout"):
            self.unsettled[call.id] = call
        if self._scope.emit:
            self._scope.emit(call)
        return call

    def rescue(self) -> None:
        """After the journal has failed, record the outcomes that it still holds."""
        for call_id in self._journal.rows.get(registry.SAVE, ()):
            if (call := self._held.pop(str(call_id), None)) and not call.unknown:
                self.record_late(call)

    def record_late(self, outcome: CallRecord) -> None:
        """Record an outcome without owning the thread, for as long as this process lives."""

        async def persist() -> Any:
            while True:
                try:
                    with contextlib.suppress(NotFound):  # the thread was erased
                        await doubts.learn(self._scope.runs, outcome, "its own attempt")
                    return
                except DatabaseDown:
                    log.warning(
                        "Call %s has ended, but the database is down. Still trying to record it.", outcome.id
                    )
                    await asyncio.sleep(1)

        self._scope.background(persist())
