"""Makes blocking methods of async ones, by running them on an event loop in a thread of its own."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from types import GenericAlias
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, get_args

from threadkeep.database.forking import at_fork, reset_now_and_in_children
from threadkeep.errors import UsageError
from threadkeep.invoke import executor

A = TypeVar("A")
C = TypeVar("C", bound=contextlib.AbstractAsyncContextManager[Any])
P = ParamSpec("P")
R = TypeVar("R")

_FORK_PATIENCE = 10
_loops: dict[threading.Thread, asyncio.AbstractEventLoop] = {}
_forking = threading.local()


class Portal:
    """The loop's thread. It starts on first use, so it works beside a notebook's own loop, and after a fork."""

    def __init__(self) -> None:
        reset_now_and_in_children(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[threading.Thread, asyncio.AbstractEventLoop] | None = None

    @property
    def started(self) -> bool:
        return self._running is not None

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
            running, self._running = self._running, None
        if running:
            thread, loop = running
            loop.call_soon_threadsafe(loop.stop)
            thread.join(5)

    def _start(self) -> tuple[threading.Thread, asyncio.AbstractEventLoop]:
        with self._lock:
            if self._running is None:
                loop = asyncio.SelectorEventLoop()
                loop.set_default_executor(executor())
                thread = threading.Thread(target=_serve, args=(loop,), name="threadkeep-app", daemon=True)
                _loops[thread] = loop
                thread.start()
                self._running = thread, loop
            return self._running


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop):
        while True:
            # A task that raises one of these also keeps it as its result, for whoever awaits it.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()
                break
        del _loops[threading.current_thread()]


def _pause_loops() -> None:
    """Fork only between two turns of each loop. Within one it may hold a lock, such as that of a module it imports."""
    _forking.over = over = threading.Event()
    for thread, loop in _loops.copy().items():
        if thread is not threading.current_thread():
            paused = threading.Event()
            with contextlib.suppress(RuntimeError):  # it has just closed
                loop.call_soon_threadsafe(_stand_still, paused, over)
                paused.wait(_FORK_PATIENCE)


def _stand_still(paused: threading.Event, over: threading.Event) -> None:
    paused.set()
    over.wait(2 * _FORK_PATIENCE)


at_fork(before=_pause_loops, after_in_parent=lambda: _forking.over.set(), after_in_child=_loops.clear)


class Facade(Generic[A]):
    """The blocking form of an async object, whose methods it runs through the portal."""

    def __init__(self, inner: A, portal: Portal) -> None:
        self._inner, self._portal = inner, portal
        self.__doc__ = self.__doc__ or inner.__doc__


class Entered(Facade[C]):
    """The blocking form of an async context manager."""

    def __enter__(self) -> Self:
        self._portal.call(self._inner.__aenter__)
        return self

    def __exit__(self, *_: object) -> None:
        self._portal.call(lambda: self._inner.__aexit__(None, None, None))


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

    signature = inspect.signature(method)
    [item] = get_args(signature.return_annotation)
    vars(call)["__signature__"] = signature.replace(return_annotation=GenericAlias(Iterator, item))
    return call
