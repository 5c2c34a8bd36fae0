"""Renews this process's leases from a thread of its own, so that a blocked event loop loses nothing."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import psycopg

from threadkeep.database.forking import reset_now_and_in_children
from threadkeep.database.pool import Connection, Database
from threadkeep.database.watchdog import cut
from threadkeep.tables.thread_rows import RENEW

log = logging.getLogger("threadkeep")

_CHECK_ORIGIN_EVERY = 1.0
_SHORTEST_SILENCE = 2.5  # a renewal can wait for a transaction that has stalled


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
        self._lease, self._silence = lease, max(lease / 3, _SHORTEST_SILENCE)
        self._interval = min(lease / 5, 0.5)  # also how soon a cancel from another process is noticed
        reset_now_and_in_children(self)

    def reset(self) -> None:
        self._held: dict[int, _Held] = {}
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._used = False
        self._failing_since: float | None = None
        self._complained_at = self._checked_at = 0.0

    @contextlib.contextmanager
    def holding(
        self, thread_id: str, run_id: str, epoch: int, alarm: Callable[[bool], None]
    ) -> Iterator[None]:
        """Keep the lease. `alarm(lost)` is called on this loop if the thread is lost, or told to stop."""
        if self._thread is None or not self._thread.is_alive():
            self._stop = threading.Event()
            self._thread = threading.Thread(
                target=self._keep_beating, args=(self._stop,), name="threadkeep-heartbeat", daemon=True
            )
            self._thread.start()
        held = self._held
        held[epoch] = _Held(thread_id, run_id, time.monotonic(), asyncio.get_running_loop(), alarm)
        self._used = True
        try:
            yield
        finally:
            del held[epoch]

    def stop_now(self, run_id: str) -> None:
        """Tell an owner in this process to stop, without waiting for the next beat."""
        for held in list(self._held.values()):
            if held.run_id == run_id:
                held.loop.call_soon_threadsafe(held.alarm, False)

    async def close(self) -> None:
        """Return once the connection is no longer in use."""
        thread, self._thread = self._thread, None
        self._stop.set()
        if thread:
            if self._db.reserved:
                cut(self._db.reserved)
            deadline = time.monotonic() + 1
            while (
                thread.is_alive() and time.monotonic() < deadline
            ):  # at exit, no thread can be had to wait in
                await asyncio.sleep(0.001)

    def _keep_beating(self, stop: threading.Event) -> None:
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            while not stop.wait(self._interval):
                try:
                    runner.run(self._beat(stop))
                    self._failing_since = None
                except (psycopg.Error, OSError, ValueError) as error:
                    if not stop.is_set():
                        self._complain(error)

    async def _beat(self, stop: threading.Event) -> None:
        now = time.monotonic()
        due = {
            epoch: held for epoch, held in self._held.copy().items() if held.since < now - self._interval / 2
        }
        # A failover is judged by what is on record of the standbys, so that is kept fresh while runs write.
        check = (due or self._used) and now > self._checked_at + _CHECK_ORIGIN_EVERY
        if not (due or check) or (conn := await self._connection(stop)) is None:
            return
        if due:
            await self._renew(conn, due)
        if check:
            self._used, self._checked_at = False, now
            await self._db.check_origin(conn)

    async def _connection(self, stop: threading.Event) -> Connection | None:
        db = self._db
        if (conn := db.reserved) is None or conn.closed:
            try:
                conn = await db.connect()
            except psycopg.OperationalError:
                if db.loop and self._failing_since:  # the pool may have all that the server allows
                    with contextlib.suppress(RuntimeError):  # the loop has closed
                        db.loop.call_soon_threadsafe(db.give_way)
                raise
            if stop.is_set():
                await conn.close()
                return None
            db.reserved = conn
        conn.silence, conn.url = self._silence, ""
        return conn

    async def _renew(self, conn: Connection, due: dict[int, _Held]) -> None:
        params = {
            "threads": [held.thread_id for held in due.values()],
            "epochs": list(due),
            "lease": self._lease,
            "patience": f"{self._silence * 900:.0f}ms",
        }
        try:
            rows = await (await conn.execute(RENEW, params)).fetchall()
        except psycopg.errors.ReadOnlySqlTransaction:
            await conn.close()  # the primary may be another server now
            raise
        stopping = {row["epoch"]: row["stopping"] for row in rows}
        for epoch, held in due.items():
            if stopping.get(epoch, True):
                with contextlib.suppress(RuntimeError):  # the loop has closed
                    held.loop.call_soon_threadsafe(held.alarm, epoch not in stopping)

    def _complain(self, error: Exception) -> None:
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        if (
            self._held
            and now - self._failing_since >= self._lease / 5
            and now > self._complained_at + self._lease
        ):
            self._complained_at = now
            log.error(
                "The heartbeat cannot renew the leases of %d runs (%s). Other processes may take them over, and "
                "their calls under way would then be in doubt.",
                len(self._held),
                str(error).partition("\n")[0],
            )
