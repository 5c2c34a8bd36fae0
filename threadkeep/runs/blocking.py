"""Makes blocking methods of async ones, by running them on an event loop in a thread of its own."""

import asyncio
import contextvars
import functools
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from threadkeep.errors import UsageError

A = TypeVar("A")
P = ParamSpec("P")
R = TypeVar("R")


class Portal:
    """The loop's thread. It starts on first use, so it works beside a notebook's own loop, and after a fork."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[int, threading.Thread, asyncio.AbstractEventLoop, asyncio.Event] | None = None

    @property
    def started(self) -> bool:
        return self._running is not None and self._running[0] == os.getpid()

    def call(self, work: Callable[[], Awaitable[R]]) -> R:
        thread, loop = self._start()
        if threading.current_thread() is thread:
            raise UsageError(
                "A blocking App cannot be called from one of its own async tools or nodes. Make that a plain function."
            )
        outcome: Future[R] = Future()
        tasks: list[asyncio.Task[None]] = []

        async def run() -> None:
            try:
                outcome.set_result(await work())
            except BaseException as error:
                outcome.set_exception(error)

        def cancel() -> None:
            if tasks:
                loop.call_soon(tasks[0].cancel)  # after its first step, so that it reports its end
            else:
                outcome.set_exception(asyncio.CancelledError())

        try:
            loop.call_soon_threadsafe(
                lambda: tasks.append(loop.create_task(run())), context=contextvars.copy_context()
            )
            return outcome.result()
        except BaseException:
            if not outcome.done():  # Ctrl-C: let the run put its thread in order. A second one does not wait.
                loop.call_soon_threadsafe(cancel)
                outcome.exception()
            raise

    def close(self) -> None:
        with self._lock:
            running, self._running = self._running if self.started else None, None
        if running:
            _, thread, loop, stop = running
            loop.call_soon_threadsafe(stop.set)
            thread.join(5)

    def _start(self) -> tuple[threading.Thread, asyncio.AbstractEventLoop]:
        with self._lock:
            if self._running is None or not self.started:
                loop, stop = asyncio.SelectorEventLoop(), asyncio.Event()

                def serve() -> None:
                    with asyncio.Runner(loop_factory=lambda: loop) as runner:
                        runner.run(stop.wait())

                thread = threading.Thread(target=serve, name="threadkeep-app", daemon=True)
                thread.start()
                self._running = os.getpid(), thread, loop, stop
            return self._running[1:3]


class Facade(Generic[A]):
    def __init__(self, inner: A, portal: Portal) -> None:
        self._inner = inner
        self._portal = portal


def blocking(
    method: Callable[Concatenate[A, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate[Facade[A], P], R]:
    @functools.wraps(method)
    def call(self: Facade[A], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._portal.call(lambda: method(self._inner, *args, **kwargs))

    return call


def iterating(
    method: Callable[Concatenate[A, P], AsyncIterator[R]],
) -> Callable[Concatenate[Facade[A], P], Iterator[R]]:
    @functools.wraps(method)
    def call(self: Facade[A], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
        items: Any = method(self._inner, *args, **kwargs)
        try:
            while True:
                yield self._portal.call(items.__anext__)
        except StopAsyncIteration:
            return
        finally:
            if self._portal.started:
                self._portal.call(items.aclose)

    return call
