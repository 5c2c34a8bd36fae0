"""One follower's way through a run: what is durable, and what was streamed between."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import partial
from itertools import takewhile

from threadkeep.database.pool import Database
from threadkeep.database.read_only import viewing
from threadkeep.engine.programs import Programs
from threadkeep.engine.stored_state import with_state
from threadkeep.events import durable
from threadkeep.events.durable import Cursor, Step, Stored
from threadkeep.events.event import CallEvent, Event, PartEvent, RequestEvent, StatusEvent
from threadkeep.events.packing import unpacked
from threadkeep.events.parts import Translator
from threadkeep.events.steps import Steps
from threadkeep.runs.streams import Wanted
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import StoredRun
from threadkeep.tables.stream_rows import Streamed


class Reading:
    """`place` is that of the last streamed row that it has taken."""

    def __init__(
        self, db: Database, programs: Programs, run: StoredRun, after: str | None, wanted: Wanted | None
    ) -> None:
        self._db, self._programs, self._run = db, programs, run
        self._cursor = self._start = Cursor.parse(run.id, after)
        self._steps, self._parts = Steps(db, programs, run), Translator(wanted or Wanted.by(run.options))
        self._gives_state = not wanted
        self._gives_values = not wanted and "values" in Wanted.by(run.options).modes
        self._unfinished: set[tuple[str, int]] = set()
        self._skipped = self._start.step
        self.place, self.is_over = (0, 0), False

    def live(self, rows: Iterable[Streamed]) -> Iterator[Event]:
        """A step is set going while the last is committed. Its rows are left for a later read, after that one."""
        return self._take(takewhile(lambda row: row.step <= self._cursor.step + 1, rows))

    def _take(self, rows: Iterable[Streamed]) -> Iterator[Event]:
        for row in rows:
            if row.place <= self.place:
                continue
            if row.place[1] > 1 and row.place != (self.place[0], self.place[1] + 1):
                # Rows before it are gone, so its step is told from the checkpoint.
                self._skipped = max(self._skipped, row.step)
            self.place = row.place
            if row.step > self._skipped and row.moves >= self._start.moves:
                for item in unpacked(row.parts):
                    yield from self._parts.of(item)

    async def catch_up(self) -> AsyncIterator[Event]:
        more = True
        while more:
            page = await durable.read(self._db, self._run.id, self._cursor, self.place)
            rows, more = deque(page.streamed), page.more
            for item in page.items:
                for event in self._take(_first(rows, partial(_precedes, item))):
                    yield event
                self._cursor = self._cursor.past(item)
                async for event in self._events(item, page.run):
                    yield event
        if not (over := durable.wait_is_over(page.run)):
            for call in page.unfinished:
                if (call.id, call.version) not in self._unfinished:
                    yield CallEvent(call)
            self._unfinished = {(call.id, call.version) for call in page.unfinished}
        for event in self._take(rows) if over else self.live(rows):
            yield event
        self.is_over = over

    async def _events(self, item: Stored, run: StoredRun) -> AsyncIterator[Event]:
        cursor = str(self._cursor)
        if isinstance(item, Step):
            step = await self._steps.event(item, cursor)
            for rest in self._parts.rest_of(step):
                yield rest
            if self._gives_values and (program := self._programs.find(run.graph)):
                state = partial(program.state, thread_id=run.thread_id, checkpoint_id=item.id)
                yield PartEvent("values", await viewing(self._db, state))
            yield step
        elif isinstance(item, CallRecord):
            yield CallEvent(item, cursor=cursor)
        elif isinstance(item, Request):
            yield RequestEvent(item, cursor=cursor)
        elif item is run and self._gives_state and durable.wait_is_over(run):
            yield StatusEvent(await with_state(self._db, self._programs, run), cursor=cursor)
        else:
            yield StatusEvent(item.public(), cursor=cursor)


def _precedes(item: Stored, row: Streamed) -> bool:
    if isinstance(item, Step):
        return row.step <= item.number
    return isinstance(item, StoredRun) and row.moves < len(item.moves)


def _first(rows: deque[Streamed], wanted: Callable[[Streamed], bool]) -> list[Streamed]:
    taken = []
    while rows and wanted(rows[0]):
        taken.append(rows.popleft())
    return taken
