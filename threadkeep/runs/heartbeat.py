"""Renews this process's leases from a thread of its own, so that a blocked event loop loses nothing."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import psycopg

from threadkeep.database.pool import Database
from threadkeep.runs.ownership import RENEW

log = logging.getLogger("threadkeep")


@dataclass(frozen=True)
class _Held:
    thread_id: str
    run_id: str
    since: float
    loop: asyncio.AbstractEventLoop
    alarm: Callable[[bool], None]


class Heartbeat:
    def __init__(self, db: Database, lease: float) -> None:
        self._db = db
        self._lease = lease
        self._interval = min(lease / 5, 0.5)  # also how soon a cancel from another process is noticed
        self._held: dict[int, _Held] = {}
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()

    @contextlib.contextmanager
    def holding(
        self, thread_id: str, run_id: str, epoch: int, alarm: Callable[[bool], None]
    ) -> Iterator[None]:
        """Keep the lease. `alarm(lost)` is called on this loop if the thread is lost, or told to stop."""
        if self._thread is None or not self._thread.is_alive():
            self._stop = threading.Event()
            self._thread = threading.Thread(
                target=self._beat, args=(self._stop,), name="threadkeep-heartbeat", daemon=True
            )
            self._thread.start()
        self._held[epoch] = _Held(thread_id, run_id, time.monotonic(), asyncio.get_running_loop(), alarm)
        try:
            yield
        finally:
            del self._held[epoch]

    def stop_now(self, run_id: str) -> None:
        """Tell an owner in this process to stop, without waiting for the next beat."""
        for held in list(self._held.values()):
            if held.run_id == run_id:
                held.loop.call_soon_threadsafe(held.alarm, False)

    def close(self) -> None:
        self._stop.set()
        self._thread = None

    def _beat(self, stop: threading.Event) -> None:
        conn = None
        while not stop.wait(self._interval):
            young = time.monotonic() - self._interval / 2
            if not (due := {epoch: held for epoch, held in self._held.copy().items() if held.since < young}):
                continue
            params = {
                "threads": [held.thread_id for held in due.values()],
                "epochs": list(due),
                "lease": self._lease,
            }
            try:
                if conn is None or conn.closed:
                    conn = psycopg.connect(self._db.conninfo, autocommit=True, prepare_threshold=None)
                renewed: dict[int, bool] = dict(conn.execute(RENEW, params).fetchall())
            except psycopg.Error as error:
                log.debug("Leases were not renewed: %s", error)
                continue
            for epoch, held in due.items():
                if renewed.get(epoch, True):
                    with contextlib.suppress(RuntimeError):  # the loop has closed
                        held.loop.call_soon_threadsafe(held.alarm, epoch not in renewed)
        if conn:
            conn.close()
