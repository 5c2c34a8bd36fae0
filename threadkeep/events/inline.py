"""`app.stream`: the events of a run in this process."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from threadkeep.database.pool import Database
from threadkeep.events.event import CallEvent, Event, RequestEvent, StatusEvent
from threadkeep.runs.errors import RunFailed
from threadkeep.runs.streams import Part, Text, Wanted
from threadkeep.tables import request_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.run_record import Run, RunRecord, Status


async def events_of(
    db: Database, work: Callable[[Callable[[object], None]], Coroutine[Any, Any, Run]]
) -> AsyncIterator[Event]:
    """Run `work(emit)` and yield what it emits. Closing the stream early leaves the run for `resume`."""
    # Imported on use, with LangGraph.
    from threadkeep.events.parts import Translator

    items, arrived, parts = deque[object](), asyncio.Event(), Translator(Wanted.by({}))

    def emit(item: object) -> None:
        items.append(item)
        arrived.set()

    task = asyncio.create_task(work(emit))
    task.add_done_callback(emit)
    try:
        while True:
            if not items:
                arrived.clear()
                await arrived.wait()
            if (item := items.popleft()) is task:
                break
            if isinstance(item, (Text, Part)):
                for event in parts.of(item):
                    yield event
            elif isinstance(item, CallRecord):
                yield CallEvent(item)
            elif isinstance(item, RunRecord):
                parts = Translator(Wanted.by(item.options))
                yield StatusEvent(item)
        error = task.exception()
        run = error.run if isinstance(error, RunFailed) else task.result()
        if run.status == Status.AWAITING_HUMAN:
            for request in await request_rows.search(
                db, thread_id=run.thread_id, pending=True, children=True
            ):
                yield RequestEvent(request)
        yield StatusEvent(run)
        task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
