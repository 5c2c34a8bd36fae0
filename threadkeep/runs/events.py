"""The typed events of a streamed run."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, Literal

from threadkeep.approvals import requests
from threadkeep.approvals.requests import Request
from threadkeep.runs.errors import RunFailed
from threadkeep.runs.host import Host
from threadkeep.runs.run import Run, RunRecord, Status
from threadkeep.tools.registry import CallRecord


@dataclass(frozen=True)
class TextEvent:
    """A piece of the reply that a model is writing. Replies from parallel branches differ in `message_id`."""

    text: str
    message_id: str = ""
    subgraph: str | None = None
    type: Literal["text"] = field(default="text", repr=False)


@dataclass(frozen=True)
class CallEvent:
    """A call has started, ended or begun to wait."""

    call: CallRecord
    type: Literal["call"] = field(default="call", repr=False)


@dataclass(frozen=True)
class RequestEvent:
    """The run waits for a person."""

    request: Request
    type: Literal["request"] = field(default="request", repr=False)


@dataclass(frozen=True)
class StatusEvent:
    """The run has a new status. A stream's last event is one of these, and holds the whole `Run`."""

    run: RunRecord
    type: Literal["status"] = field(default="status", repr=False)

    @property
    def status(self) -> Status:
        return self.run.status


Event = TextEvent | CallEvent | RequestEvent | StatusEvent


async def events_of(
    host: Host, work: Callable[[Callable[[object], None]], Coroutine[Any, Any, Run]]
) -> AsyncIterator[Event]:
    """Run `work(emit)` and yield what it emits. Closing the stream early leaves the run for `resume`."""
    queue: asyncio.Queue[object] = asyncio.Queue()
    task = asyncio.create_task(work(queue.put_nowait))
    task.add_done_callback(queue.put_nowait)
    try:
        while (item := await queue.get()) is not task:
            if isinstance(item, tuple):
                yield TextEvent(*item)
            elif isinstance(item, CallRecord):
                yield CallEvent(item)
            elif isinstance(item, RunRecord):
                yield StatusEvent(item)
        error = task.exception()
        run = error.run if isinstance(error, RunFailed) else task.result()
        if run.status == Status.AWAITING_HUMAN:
            for request in await requests.search(host.db, thread_id=run.thread_id, pending=True):
                yield RequestEvent(request)
        yield StatusEvent(run)
        task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
