"""Runs a function in a real process, and kills or pauses that process at a chosen moment.

A boundary is the moment just before or after a write to the database, or an attempt at a call. They are found
by wrapping those methods in the child alone, so nothing here costs an ordinary run anything.
"""

import functools
import multiprocessing
import os
import re
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Self

from threadkeep.calls.attempt import Attempt
from threadkeep.calls.transaction import ToolTransaction
from threadkeep.database.pool import Database, Transaction
from threadkeep.errors import ThreadkeepError

PATIENCE = 60

_WRITE = re.compile(r"\b(?:INSERT INTO|DELETE FROM|(?<!FOR )(?<!DO )UPDATE) (\w+)")
_processes = multiprocessing.get_context("forkserver")
_preloaded = ["__main__", __name__, "threadkeep.app.app", "threadkeep.engine.execution", "psutil"]
# A child's exit status can be read only once, and starting any process looks for those of all the others.
_reaping = threading.Lock()
At = int | str | tuple[str, int] | None
"""A boundary: its number from 0, its name, or its name and which of those, from 1."""
_watchers: list[Callable[[str], None]] = []


class ChildFailed(ThreadkeepError):
    """The function in a child process raised, or did not get as far as it should have."""


@dataclass(frozen=True)
class ChildResult:
    """How a child ended. `boundaries` names those that it passed, up to the one at which it was killed."""

    killed: bool
    value: Any = None
    boundaries: tuple[str, ...] = ()


def preload(*modules: str) -> None:
    """Import these once for all children, rather than in each. It counts only before the first child starts."""
    _preloaded.extend(modules)
    _processes.set_forkserver_preload(_preloaded)


def boundary(name: str) -> None:
    """Mark one more moment at which a child can be killed. Outside a child, this does nothing."""
    for watcher in _watchers:
        watcher(name)


def tables_written(query: str) -> list[str]:
    return sorted(set(_WRITE.findall(query)))


class Child:
    """Calls `fn(*args)` in a new process, which sends itself `signal` at boundary `at`.

    `fn` must be importable, and its arguments and result picklable. It is about to be called when this returns.
    Leaving a `with` block kills the child if it is still there, and so does a silence of `patience` seconds.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        *args: Any,
        at: At = None,
        signal: int = signal.SIGKILL,
        patience: float | None = None,
    ) -> None:
        preload()
        self._patience = patience or PATIENCE
        self._news, theirs = _processes.Pipe(duplex=False)
        self._process = _processes.Process(target=_main, args=(theirs, fn, args, at, signal), daemon=True)
        self._passed: tuple[str, ...] = ()
        self._outcome: ChildResult | None = None
        with theirs, _reaping:
            self._process.start()
        self._listen()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.send(signal.SIGKILL)
        self._status(None)
        self._news.close()

    def send(self, number: int) -> None:
        if self._process.pid and self._status(0) is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    def reached(self) -> str | None:
        """Wait for the child to come to boundary `at`, and return its name. `None` if it ended first."""
        while not (self._passed or self._outcome):
            self._listen()
        return self._passed[-1] if self._passed else None

    def wait(self) -> ChildResult:
        """Wait for the child to end. Raises `ChildFailed` if its function raised."""
        while self._outcome is None:
            self._listen()
        self._status(PATIENCE)
        return self._outcome

    def _status(self, seconds: float | None) -> int | None:
        wait([self._process.sentinel], seconds)
        with _reaping:
            return self._process.exitcode

    def _listen(self) -> None:
        if not self._news.poll(self._patience):
            self.send(signal.SIGKILL)
            raise ChildFailed(
                f"A child process was silent for {self._patience} seconds, and has been killed."
            )
        try:
            news = self._news.recv()
        except EOFError:
            if (status := self._status(None) or 0) >= 0:
                raise ChildFailed(f"A child process exited with status {status}. See its output.") from None
            news = ChildResult(killed=True, boundaries=self._passed)
        if isinstance(news, ChildFailed):
            raise news
        if isinstance(news, ChildResult):
            self._outcome = news
        else:
            self._passed = news


def kill_at(at: At, fn: Callable[..., Any], *args: Any) -> ChildResult:
    """Run `fn(*args)` in a child, with SIGKILL at that boundary. With `None`, it ends and lists them all."""
    with Child(fn, *args, at=at) as child:
        return child.wait()


def _main(news: Connection, fn: Callable[..., Any], args: Any, at: At, number: int) -> None:
    passed: list[str] = []
    lock = threading.Lock()

    def watch(name: str) -> None:
        with lock:
            passed.append(name)
            if len(passed) - 1 == at or (name, passed.count(name)) in (at, (at, 1)):
                news.send(tuple(passed))
                # To this very thread, which could otherwise run on for a moment before the process stops.
                signal.raise_signal(number)

    _watchers.append(watch)
    _wrap(
        Database, "rows", lambda db, query, *_: (to := tables_written(query)) and f"writing {', '.join(to)}"
    )
    _wrap(Transaction, "commit", lambda tx: not tx.has_committed and "a commit")
    _wrap(ToolTransaction, "commit", lambda *_: "a tool's commit")
    _wrap(Attempt, "run", lambda attempt, *_: f"calling {attempt.call.tool}")
    news.send(())
    try:
        news.send(ChildResult(killed=False, value=fn(*args), boundaries=tuple(passed)))
    except BaseException:
        news.send(ChildFailed(f"A child process raised:\n{traceback.format_exc()}"))


def _wrap(owner: type, method: str, describe: Callable[..., Any]) -> None:
    original = getattr(owner, method)

    @functools.wraps(original)
    async def wrapped(*args: Any, **options: Any) -> Any:
        if name := describe(*args):
            boundary(f"before {name}")
        result = await original(*args, **options)
        if name:
            boundary(f"after {name}")
        return result

    setattr(owner, method, wrapped)
