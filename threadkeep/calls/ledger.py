"""A thread owner's reads and writes of the registry."""

import time
from collections.abc import Callable, Collection, Coroutine
from typing import Any

from threadkeep.calls import lifecycle, reconcile
from threadkeep.calls.attempt import Overtaken
from threadkeep.calls.context import RunContext
from threadkeep.errors import ThreadkeepError
from threadkeep.tables import call_rows, request_rows
from threadkeep.tables.batch import BEFORE_EFFECT, Rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.request_rows import Request
from threadkeep.tools.delegation import has_child
from threadkeep.tools.errors import Stopped

_STALL = 0.5


class Ledger:
    """`background` runs work that may outlast the run."""

    def __init__(
        self,
        scope: RunContext,
        at_hand: list[CallRecord],
        background: Callable[[Coroutine[Any, Any, Any]], None],
    ) -> None:
        self._scope, self._batch = scope, scope.batch
        self.background = background
        self.open = {call.id: call for call in at_hand if call.is_open}
        """The thread's calls that are, or may be, unfinished, of unknown outcome or news to the model."""
        self._ready = {call.id: call for call in at_hand if call.status == "ready" and call.effect != "read"}
        self._outcomes: dict[str, CallRecord] = {}
        self._heard: set[tuple[str, str | None]] = set()
        self.news_for_parent: list[CallRecord] = []
        self.placed: dict[str, CallRecord] = {}
        """The calls that the run's code has made in the step that is under way."""
        self._places: dict[str, list[str]] = {}
        self._step = 0
        for call in at_hand:
            self.note(call)

    def made_in(self, place: str) -> list[CallRecord]:
        return [self.placed[id] for id in self._places.get(place, ())]

    def note(self, call: CallRecord) -> CallRecord:
        """Keep how a call of the run's code stands, for when that code asks again."""
        if call.place and call.run_id == self._scope.run_id and call.step >= self._step and not call.undoes:
            if call.step > self._step:
                self.placed, self._places, self._step = {}, {}, call.step
            if call.id not in self.placed:
                self._places.setdefault(call.place, []).append(call.id)
            self.placed[call.id] = call
        return call

    async def find(self, call_id: str) -> CallRecord | None:
        return (await self.find_all([call_id])).get(call_id)

    async def find_to_run(self, ids: Collection[str]) -> dict[str, CallRecord]:
        """The stored calls. One that was ready as the run was claimed needs no query: starting it checks its row."""
        found = {id: self._ready.pop(id) for id in ids if id in self._ready}
        rest = [id for id in ids if id not in found]
        return found | await self.find_all(rest) if rest else found

    async def in_the_way(self, tools: set[str], subgraph: str | None) -> list[CallRecord]:
        """The calls that a new call of these tools, by this graph's model, could unknowingly repeat."""
        scope = self._scope
        if scope.family is None:
            tools = tools & {call.tool for call in self.open.values() if call.unknown or call.notice_due}
        if not tools:
            return []
        sql = self._batch if self._batch.held.get(call_rows.TOLD) or self._batch.busy else self._batch.db
        found = await call_rows.in_the_way(sql, scope.thread_id, scope.family or scope.thread_id, list(tools))
        return [call for call in found if (call.id, subgraph) not in self._heard]

    def heard(self, call: CallRecord, subgraph: str | None) -> None:
        """This graph's model is being told that a call succeeded after all."""
        self._heard.add((call.id, subgraph))
        if call.thread_id == self._scope.thread_id:
            return  # the thread's next turn tells all of its models
        if self._scope.thread_id == self._scope.family:
            self.told(call)
        else:  # a child that stops takes the news with it
            self.news_for_parent.append(call)

    def told(self, call: CallRecord) -> None:
        """The model is being given the call as it now stands."""
        if not call.notice_due:
            return
        if call.id in self._batch.held.get(call_rows.SAVE, ()):  # a statement can change a row only once
            self.hold(call.but(notice_due=False))
            return
        self._batch.add(call_rows.TOLD, call.id, {"id": call.id, "version": call.version})
        if not call.unknown:
            self.open.pop(call.id, None)

    def hold(self, call: CallRecord) -> CallRecord:
        """Write with the step's checkpoint, or in a moment if that does not follow."""
        # A row that has not been sent is replaced. Only the very next version may follow an earlier owner's.
        unsent = self._batch.held.get(call_rows.SAVE, {}).get(call.id)
        call = call.but(version=unsent["version"] if unsent else call.version + 1)
        self._batch.add(call_rows.SAVE, call.id, call_rows.row(call, self._batch.codec))
        # A child's outcome is in this database too. If a failover has lost it, the child is not over.
        acted = call.effect != "read" and call.attempts and not has_child(call)
        if acted and call.status in ("succeeded", "failed", "timeout"):
            self._outcomes[call.id] = call
        return self.saved(call)

    async def save(
        self, call: CallRecord, request: Request | None = None, expires: float | None = None
    ) -> CallRecord:
        """Write now, with everything before it. Raises `Overtaken` or `Stopped` if the write is refused."""
        call, codec, starts = call.but(version=call.version + 1), self._batch.codec, _starts(call)
        rows: Rows = {call_rows.SAVE: {call.id: call_rows.row(call, codec)}}
        if request:
            rows[request_rows.OPEN_FOR_CALL] = {request.id: request_rows.row(request, codec, expires=expires)}
        if starts:
            rows[BEFORE_EFFECT] = {None: {}}
        # Two statements that each asked for several keys could deadlock.
        commit = self._batch.commit if call.keyed and not starts else self._batch.commit_together
        if not call_rows.was_saved(call, await commit(rows)):
            raise Stopped("The run was asked to stop.") if starts and self._batch.stopping else Overtaken
        self._outcomes = {
            id: c for id, c in self._outcomes.items() if id in self._batch.held.get(call_rows.SAVE, ())
        }
        return self.saved(call)

    async def start(self, call: CallRecord) -> CallRecord:
        """Put on disk whatever must be there before the tool's code runs."""
        if call.effect in ("read", "transaction"):  # which leave nothing behind without their row
            await (self._batch.landed() if call.effect == "read" else self._batch.flush())
            return self.saved(call)
        asked_at = time.monotonic()
        call = await self.save(call)
        try:
            # A process that was paused here may have lost the thread since the database said yes.
            if time.monotonic() - asked_at > _STALL:
                await self._batch.commit({})
        except ThreadkeepError:
            if not call.unknown:
                self.record_late(lifecycle.not_applied(call))
            raise
        return call

    def saved(self, call: CallRecord) -> CallRecord:
        if self.note(call).is_open:
            self.open[call.id] = call
        else:
            self.open.pop(call.id, None)
        if self._scope.emit:
            self._scope.emit(call)
        return call

    def rescue(self) -> None:
        """After the batch has failed, record the outcomes that it may not have written."""
        while self._outcomes:
            self.record_late(self._outcomes.popitem()[1])

    def record_late(self, outcome: CallRecord) -> None:
        """Record an outcome without owning the thread, for as long as this process lives."""
        self.background(reconcile.record(self._batch.db, outcome))

    async def find_all(self, ids: list[str]) -> dict[str, CallRecord]:
        held = any(id in rows for rows in self._batch.held.values() for id in ids)
        sql = self._batch if held or self._batch.busy else self._batch.db
        return {call.id: call for call in await call_rows.find_all(sql, ids)}


def _starts(call: CallRecord) -> bool:
    """One that is put off can be "started" too, and has no process."""
    return call.status == "started" and (call.process is not None or call.due_at is None)
