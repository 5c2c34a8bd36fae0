"""Tells followers when their runs have changed, with one query for all of them.

It polls, so a run pays nothing for being followed, wherever it runs, and a pooler makes no difference.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from threadkeep.database.forking import reset_now_and_in_children
from threadkeep.database.pool import Database
from threadkeep.errors import ThreadkeepError
from threadkeep.tables import stream_rows
from threadkeep.tables.stream_rows import Place, Streamed

_FASTEST, _SLOWEST = 0.01, 0.1

_MARKS = f"""
SELECT concat_ws(' ', jsonb_array_length(moves), undoing, due_at <= now(),
    (SELECT checkpoint_id FROM checkpoints WHERE thread_id = r.thread_id AND checkpoint_ns = ''
        ORDER BY 1 DESC LIMIT 1),
    (SELECT max(seq) FROM threadkeep_requests WHERE thread_id = r.thread_id),
    (SELECT string_agg(seq || '.' || version, ' ' ORDER BY seq) FROM threadkeep_calls
        WHERE thread_id = r.thread_id AND status IN ('pending', 'ready', 'started'))) AS mark,
    CASE WHEN w.has IS NOT NULL THEN {stream_rows.after("r.id", "w.has, w.up_to", "200")} END AS streamed, w.n
FROM unnest(%(ids)s::uuid[], %(epochs)s::bigint[], %(numbers)s::int[]) WITH ORDINALITY w (id, has, up_to, n)
JOIN threadkeep_runs r USING (id)
"""


@dataclass(eq=False)
class Watch:
    """One follower's interest in a run. `woken` is set at any news: clear it, then look."""

    run_id: str
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    changed: bool = True
    """Whether something durable is new."""
    wants_after: Place | None = None
    """Set while the follower waits for what the run streams next."""
    streamed: list[Streamed] = field(default_factory=list)
    mark: str | None = None


class Changes:
    """The one poll that all of an App's followers share."""

    def __init__(self, db: Database) -> None:
        self._db = db
        reset_now_and_in_children(self)

    def reset(self) -> None:
        self._watches: set[Watch] = set()
        self._task: asyncio.Task[None] | None = None
        self._delay = _FASTEST

    @contextlib.contextmanager
    def of(self, run_id: str) -> Iterator[Watch]:
        self._watches.add(watch := Watch(run_id))
        self._delay = _FASTEST
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._poll())
        try:
            yield watch
        finally:
            self._watches.remove(watch)

    async def close(self) -> None:
        task, self._task = self._task, None
        if task and not task.done():
            task.cancel()
            await asyncio.wait([task])

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(self._delay)
            if not (watches := list(self._watches)):
                return
            epochs, numbers = zip(*(watch.wants_after or (None, None) for watch in watches), strict=True)
            asked = {"ids": [w.run_id for w in watches], "epochs": list(epochs), "numbers": list(numbers)}
            try:
                found = {row["n"]: row for row in await self._db.rows(_MARKS, asked, prepare=False)}
            except ThreadkeepError:
                found = {}  # each follower then reads, and hears of the error itself
            self._delay = min(self._delay * 1.3, _SLOWEST)
            for number, watch in enumerate(watches, 1):
                row, before = found.get(number, {}), watch.mark
                watch.mark = row.get("mark")
                changed = watch.mark is None or watch.mark != before
                watch.changed |= changed
                watch.streamed += stream_rows.loaded(self._db, row.get("streamed"))
                if changed or row["streamed"]:
                    watch.woken.set()
                    self._delay = min(self._delay, 2 * _FASTEST)
