"""The record of many threads: who sent, asked, voted, decided and edited, and what was called."""

from collections.abc import AsyncIterator
from datetime import datetime
from functools import partial
from typing import Any

from threadkeep.database.ids import check_options
from threadkeep.database.pool import Database
from threadkeep.database.read_only import View, viewing
from threadkeep.database.times import checked_moment
from threadkeep.history import timeline
from threadkeep.history.results import AuditEvent
from threadkeep.tables import request_rows
from threadkeep.tables.run_filter import RunFilter, conditions

_THREADS_AT_ONCE = 100
_COPIED = ("time", "kind", "run_id", "id", "call_id", "name", "status", "by", "args", "data")


async def pages(db: Database, only: RunFilter) -> AsyncIterator[list[AuditEvent]]:
    """Thread by thread, the oldest first, and in order of time within each. A page may be empty."""
    check_options("An audit", only, RunFilter)
    now = await request_rows.now(db)
    since, until = (_moment(name, only.get(name), now) for name in ("since", "until"))
    # A thread of any age can have had a decision lately, so only `until` leaves threads out.
    tests, params = conditions(db.codec, only | RunFilter(since=None, until=until), "t.created_at")
    where, after = " AND ".join(tests) or "true", ""
    while threads := await db.rows(
        f"""
        SELECT id, graph, tenant, user_id AS user, created_at FROM threadkeep_threads t WHERE {where} {after}
        ORDER BY created_at, id LIMIT {_THREADS_AT_ONCE}
        """,
        params,
        prepare=False,
    ):
        yield await viewing(db, partial(_events, threads, since, until))
        after = "AND (created_at, id) > (%(created_at)s, %(id)s)"
        params |= {name: threads[-1][name] for name in ("created_at", "id")}


def _moment(name: str, given: object, now: datetime) -> datetime | None:
    """Fixed once, so that an age means the same for every page."""
    if given is None:
        return None
    return moment if isinstance(moment := checked_moment(name, given), datetime) else now - moment


async def _events(
    threads: list[dict[str, Any]], since: datetime | None, until: datetime | None, view: View
) -> list[AuditEvent]:
    places = {thread["id"]: place for place, thread in enumerate(threads)}
    where = "kind <> 'status' AND time >= coalesce(%(since)s, time) AND coalesce(time < %(until)s, true)"
    rows = await timeline.events(view, list(places), where, {"since": since, "until": until, "limit": None})
    rows += [
        vote
        for vote in await timeline.votes(view, list(places), since, until)
        if (since is None or vote["time"] >= since) and (until is None or vote["time"] < until)
    ]
    rows.sort(key=lambda row: (places[row["thread_id"]], row["time"], row["place"]))
    return [
        AuditEvent(
            thread_id=row["thread_id"],
            **{name: threads[places[row["thread_id"]]][name] for name in ("graph", "tenant", "user")},
            **{name: row[name] for name in _COPIED},
        )
        for row in rows
    ]
