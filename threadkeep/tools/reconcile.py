"""Finds out what became of a "once" attempt whose outcome nobody recorded."""

import asyncio
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from threadkeep.database.process import is_dead, this_process
from threadkeep.tools.attempt import call_for
from threadkeep.tools.errors import NOT_APPLIED
from threadkeep.tools.invoke import invoke
from threadkeep.tools.outcomes import describe, recordable
from threadkeep.tools.registry import CallRecord
from threadkeep.tools.scope import Scope
from threadkeep.tools.tool import Tool

TIMEOUT = 60

_under_way: dict[object, str] = {}


@contextmanager
def under_way(call: CallRecord) -> Iterator[None]:
    """Mark the time during which this process may be acting on the call."""
    mark = object()
    _under_way[mark] = call.id
    try:
        yield
    finally:
        del _under_way[mark]


async def look_up(call: CallRecord, tool: Tool[..., Any] | None, scope: Scope, undone: Any) -> CallRecord:
    """The call as "succeeded", as "ready" if it provably did not happen, and otherwise as "in_doubt"."""
    if tool is None or tool.reconciler is None:
        return _in_doubt(call, "The tool has no reconcile function to look it up.")
    ask = partial(tool.reconciler, call_for(call, scope, None, undone))
    try:
        if (found := await asyncio.wait_for(invoke(ask), TIMEOUT)) is NOT_APPLIED:
            # The order matters: only an answer given after the attempt was over, and had time to land, is final.
            if not _is_over(call):
                return _in_doubt(
                    call, "Reconcile found no trace of it, but the attempt may still be running."
                )
            handed_off = _thread_work() if call.process == this_process() else []
            await asyncio.sleep(tool.settle)
            if not all(work.done() for work in handed_off):
                return _in_doubt(
                    call, "Reconcile found no trace of it, but a thread may still be working on it."
                )
            found = await asyncio.wait_for(invoke(ask), TIMEOUT)
    except Exception as error:
        return _in_doubt(call, f"Reconcile failed: {describe(error)}")
    if found is NOT_APPLIED:
        return call.but(status="ready", error=None, unknown=False)
    if found is None or found is False:
        return _in_doubt(call, f"Reconcile returned {found}, which is neither a result nor NOT_APPLIED.")
    return call.but(status="succeeded", output=recordable(found), error=None, unknown=False, process=None)


def _is_over(call: CallRecord) -> bool:
    if call.process == this_process():
        return call.id not in list(_under_way.values())
    return call.process is not None and is_dead(call.process)


def _thread_work() -> list[Future[Any]]:
    """What event loops' threads are working on. `asyncio.to_thread` goes on after its caller is cancelled."""
    frames, found = sys._current_frames(), []
    for thread in threading.enumerate():
        frame = frames.get(thread.ident or 0) if thread.name.startswith("asyncio_") else None
        while frame and frame.f_code.co_qualname != "_WorkItem.run":
            frame = frame.f_back
        if frame and (item := frame.f_locals.get("self")):
            found.append(item.future)
    return found


def _in_doubt(call: CallRecord, why: str) -> CallRecord:
    return call.but(
        status="in_doubt", unknown=True, error=f"{call.error or 'It was cut off in mid-call.'} {why}"
    )
