"""Works out a run's events from what is stored anyway: its moves, checkpoints, calls and requests."""

import heapq
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple, Self

from threadkeep.database.pool import Database, Sql
from threadkeep.database.read_only import viewing
from threadkeep.engine import family
from threadkeep.errors import UsageError
from threadkeep.runs.options import DELEGATES
from threadkeep.tables import call_rows, request_rows, run_rows, stream_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import RunRecord, Status, StoredRun
from threadkeep.tables.stream_rows import Place, Streamed

PAGE = 100

_CURSOR = re.compile(
    r"([0-9a-f]{8})\.(\d{1,9})\.(\d{1,18})\.(\d{1,18})\.(\d{1,9})\.([0-9a-f-]{36}|)", re.ASCII
)

# The runs on either side bound the search, so that it does not grow with the thread.
_STEPS = f"""
SELECT checkpoint_id AS id, parent_checkpoint_id AS parent, (checkpoint ->> 'ts')::timestamptz AS at,
    (metadata ->> 'run_step')::integer AS number
FROM checkpoints WHERE thread_id = r.thread_id AND checkpoint_ns = ''
AND checkpoint_id > coalesce(nullif(%(checkpoint)s, ''), (
    SELECT checkpoint_id FROM threadkeep_runs WHERE thread_id = r.thread_id AND seq < r.seq
    AND status = 'succeeded' ORDER BY seq DESC LIMIT 1), '')
AND checkpoint_id <= CASE WHEN r.ended_at IS NULL THEN 'g' ELSE coalesce(r.checkpoint_id, '') END
AND metadata ->> 'run_id' = r.id::text AND metadata ->> 'source' <> 'input' ORDER BY checkpoint_id LIMIT {PAGE}
"""
# A run's next steps, what it streamed up to the last of them, and whether it may have new calls or requests.
_NEWS = f"""CASE WHEN r.epoch IS NOT NULL OR jsonb_array_length(r.moves) > 2 THEN (
    SELECT json_build_array(steps, {stream_rows.after("r.id", "%(epoch)s, %(number)s", step="last")},
        r.options ? '{DELEGATES}'
        OR EXISTS (SELECT FROM threadkeep_calls WHERE (thread_id, run_id) = (r.thread_id, r.id) AND seq > %(call)s)
        OR EXISTS (
            SELECT FROM threadkeep_requests WHERE (thread_id, run_id) = (r.thread_id, r.id) AND seq > %(request)s))
    FROM (
        SELECT json_agg(json_build_array(id, parent, at, number) ORDER BY id) AS steps,
            CASE count(*) WHEN {PAGE} THEN max(number) ELSE 2147483647 END AS last
        FROM ({_STEPS}) step) page) END"""
_WAIT_FOR_WRITES = "SELECT threadkeep_lock_all(%(ids)s::text[] || threadkeep_descendants(%(ids)s))"


class Step(NamedTuple):
    """A step of a run, as its checkpoint records it."""

    id: str
    parent: str | None
    at: datetime
    number: int


Stored = StoredRun | Step | CallRecord | Request


@dataclass(frozen=True)
class Cursor:
    """How far a follower has come in each of the four. None of them is ever added to in the middle."""

    run: str
    moves: int = 0
    call: int = 0
    request: int = 0
    step: int = 0
    checkpoint: str = ""

    def __str__(self) -> str:
        return ".".join(map(str, vars(self).values()))

    @classmethod
    def parse(cls, run_id: str, text: str | None) -> Self:
        if not text:
            return cls(run_id[:8])
        found = _CURSOR.fullmatch(text.strip()) if isinstance(text, str) else None
        if not found or found[1] != run_id[:8]:
            raise UsageError(f"after must be the cursor of an event of run {run_id[:8]}, or be left out.")
        return cls(found[1], int(found[2]), int(found[3]), int(found[4]), int(found[5]), found[6])

    def past(self, item: Stored) -> Self:
        match item:
            case Step():
                return replace(self, step=item.number, checkpoint=item.id)
            case CallRecord():
                return replace(self, call=item.seq)
            case Request():
                return replace(self, request=item.seq)
            case _:
                return replace(self, moves=len(item.moves))


@dataclass(frozen=True)
class Page:
    """`unfinished` are the calls with no outcome yet. With `more`, there is another page already."""

    run: StoredRun
    items: list[Stored]
    unfinished: list[CallRecord]
    more: bool
    streamed: list[Streamed]


def wait_is_over(run: RunRecord) -> bool:
    """Whether the run has ended, or waits for a person. A sleep or a child run ends by itself."""
    return run.at_rest and run.status != Status.AWAITING_TOOL


async def read(db: Database, run_id: str, cursor: Cursor, place: Place) -> Page:
    """What has happened since `cursor`, in order of time, and what was streamed after `place`, as of one moment."""
    whole = cursor.request
    while True:
        page = await _read(db, run_id, cursor, place)
        newest = max((item.seq for item in page.items if isinstance(item, Request)), default=0)
        if newest <= whole or DELEGATES not in page.run.options:
            return page
        # Children write side by side, so an earlier request may have yet to commit. Their locks wait for it.
        await db.rows(_WAIT_FOR_WRITES, {"ids": [page.run.thread_id]})
        whole = newest


async def _read(sql: Sql, run_id: str, cursor: Cursor, after: Place) -> Page:
    """One statement, unless there are calls or requests. Then all is read again, in a snapshot."""
    params = vars(cursor) | {"epoch": after[0], "number": after[1]}
    run, news = await run_rows.get_with(sql, run_id, _NEWS, params)
    found, streamed, has_more = news or (None, None, False)
    if has_more and isinstance(sql, Database):
        return await viewing(sql, partial(_read, run_id=run_id, cursor=cursor, after=after))
    steps = [Step(id, parent, datetime.fromisoformat(at), number) for id, parent, at, number in found or ()]
    calls, asked = list[CallRecord](), list[Request]()
    if has_more:
        calls = await call_rows.search(
            sql, thread_id=run.thread_id, run_id=run.id, after=cursor.call, limit=PAGE
        )
        asked = await _requests(sql, run, cursor.request)
    ended = _ended(run, calls, steps[-1].number if steps else cursor.step)
    items = _in_order(run, cursor, steps, ended, asked)
    full: list[Stored] = [page[-1] for page in (steps, ended) if len(page) == PAGE]
    if more := bool(full):
        items = items[: next(at for at, item in enumerate(items) if any(item is last for last in full)) + 1]
    unfinished = [call for call in calls[len(ended) :] if not call.ended_at]
    return Page(run, items, unfinished, more, stream_rows.loaded(sql, streamed))


def _in_order(
    run: StoredRun, cursor: Cursor, steps: list[Step], ended: list[CallRecord], asked: list[Request]
) -> list[Stored]:
    # A call comes before the end of its step, though both were written in the same statement.
    ends = {step.number: step.at - timedelta(microseconds=1) for step in reversed(steps)}
    moves = [(run.moves[n][1], _as_of(run, n + 1)) for n in range(cursor.moves, len(run.moves))]
    # Checkpoints are timed by their owner's clock, so the first and last places are not left to it.
    final = [moves.pop()[1]] if moves and run.status != Status.RUNNING else []
    first = [move for _, move in moves if all(was == Status.QUEUED for was, _ in move.moves[-2:-1])]
    timed: list[Any] = [
        [(step.at, step) for step in steps],
        [(min(at := _time(call), ends.get(call.step, at)), call) for call in ended],
        [(request.created_at, request) for request in asked],
        moves[len(first) :],
    ]
    return [*first, *(item for _, item in heapq.merge(*timed, key=lambda pair: pair[0])), *final]


async def _requests(sql: Sql, run: StoredRun, after: int) -> list[Request]:
    if DELEGATES not in run.options:
        return await request_rows.search(sql, thread_id=run.thread_id, run_id=run.id, after=after)
    found = await request_rows.search(sql, thread_id=run.thread_id, children=True, after=after)
    runs = await family.run_ids(sql, run) if found else ()
    return [request for request in found if request.run_id in runs]


def _ended(run: StoredRun, calls: list[CallRecord], step: int) -> list[CallRecord]:
    """The first calls that have their outcome. Until a step ends, an earlier call of it may still be written."""
    if run.status in (Status.SUCCEEDED, Status.CANCELLED) and not run.undoing:
        return calls
    for place, call in enumerate(calls):
        if not call.ended_at or (call.step > step and run.status == Status.RUNNING):
            return calls[:place]
    return calls


def _time(call: CallRecord) -> datetime:
    at = call.ended_at or call.created_at
    assert at
    return at


def _as_of(run: StoredRun, moves: int) -> StoredRun:
    if moves == len(run.moves):
        return run
    status, past = run.moves[moves - 1][0], run.moves[:moves]
    return replace(run, status=status, moves=past, error=None, stop_reason=None, at_rest=False)
