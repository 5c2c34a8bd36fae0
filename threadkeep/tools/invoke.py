"""Calls a user's function, sync or async, without blocking the event loop."""

import asyncio
import contextvars
import inspect
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

MAX_THREADS = 512


async def invoke(fn: Callable[[], Any], abandoned: Callable[[Future[Any]], None] | None = None) -> Any:
    """Return what `fn` returns. A thread cannot be stopped, so on a cancel it is handed to `abandoned`."""
    try:
        if inspect.iscoroutinefunction(fn):
            return await fn()
        future = _threads(os.getpid()).submit(contextvars.copy_context().run, _in_thread, fn)
        try:
            result = await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if not future.cancel() and abandoned:
                abandoned(future)
            raise
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError(f"It called sys.exit({error.code!r}).") from error


def _in_thread(fn: Callable[[], Any]) -> Any:
    try:
        return fn()
    except StopIteration as error:  # an asyncio future cannot carry it, and would never finish
        raise RuntimeError("It raised StopIteration.") from error


@cache
def _threads(pid: int) -> ThreadPoolExecutor:
    """By pid, since a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="threadkeep-tool")
