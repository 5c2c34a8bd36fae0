"""Calls a user's function, sync or async, so that it can neither block the event loop nor end it."""

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar

T = TypeVar("T")

MAX_THREADS = 512
HOOK_SECONDS = 60

# How many of our threads wait for the present code, as when a blocking node runs another graph.
_depth = contextvars.ContextVar("depth", default=0)
in_hook = contextvars.ContextVar("in_hook", default=False)
"""Whether the present code is a hook, which may be called any number of times, and cannot pause."""


class Aborted(Exception):
    """Stands in for an exception that would end the event loop, or pass for a cancel. That is its cause."""


async def invoke(fn: Callable[[], Any], abandoned: Callable[[Future[Any]], None] | None = None) -> Any:
    """Return what `fn` returns. A thread cannot be stopped, so on a cancel it is handed to `abandoned`."""
    if inspect.iscoroutinefunction(fn):
        return await _contained(fn())
    future = _threads(os.getpid(), _depth.get()).submit(contextvars.copy_context().run, _in_thread, fn)
    try:
        result = await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        if not future.cancel() and abandoned:
            abandoned(future)
        raise
    return await _contained(result) if inspect.isawaitable(result) else result


async def hook(fn: Callable[..., Any], *args: Any) -> Any:
    """Call one of the user's hooks. One that never returns must not hold a thread for good."""
    limit, token = asyncio.timeout(HOOK_SECONDS), in_hook.set(True)
    try:
        async with limit:
            return await invoke(partial(fn, *args))
    except TimeoutError:
        if limit.expired():
            name = getattr(fn, "__name__", type(fn).__name__)
            raise TimeoutError(f"The hook {name} did not return within {HOOK_SECONDS} seconds.") from None
        raise
    finally:
        in_hook.reset(token)


def in_thread(fn: Callable[[], T]) -> Future[T]:
    """Start blocking work of our own, which must never wait for a pool that users' code has filled."""
    return _threads(os.getpid(), -1).submit(contextvars.copy_context().run, fn)


def executor(depth: int = 0) -> ThreadPoolExecutor:
    """A new pool that is large enough for blocking code which mostly waits."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix=f"threadkeep-{depth}")


async def _contained(work: Awaitable[Any]) -> Any:
    try:
        return await work
    except (Exception, GeneratorExit):
        raise
    except BaseException as error:
        task = asyncio.current_task()
        cancelled = isinstance(error, asyncio.CancelledError) and task and task.cancelling()
        ctrl_c = (
            isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread()
        )
        if cancelled or ctrl_c:
            raise
        raise Aborted(f"It raised {error!r}.") from error


def _in_thread(fn: Callable[[], Any]) -> Any:
    _depth.set(_depth.get() + 1)
    try:
        return fn()
    except BaseException as error:
        if isinstance(error, Exception) and not isinstance(error, StopIteration):  # no future can carry that
            raise
        raise Aborted(f"It raised {error!r}.") from error


@cache
def _threads(pid: int, depth: int) -> ThreadPoolExecutor:
    """A forked child inherits a pool but not its threads, and a thread must not wait for its own pool."""
    return executor(depth)
