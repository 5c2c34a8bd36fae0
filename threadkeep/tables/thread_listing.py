"""Threads as listings give them, each with the status of its current run."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from threadkeep.database.filters import Filters, check_choice, of_threads, paging
from threadkeep.database.ids import checked_name
from threadkeep.database.pool import Sql
from threadkeep.errors import NotFound, UsageError
from threadkeep.tables import run_rows, thread_rows
from threadkeep.tables.run_record import Status


@dataclass(frozen=True, kw_only=True)
class Thread:
    """A conversation. `status` and `run_id` are of its current run; it is `stalled` if that needs a resume."""

    id: str
    graph: str
    user: str | None
    tenant: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    status: Status | None
    run_id: str | None
    stalled: bool
    forked_from: str | None
    created_at: datetime
    updated_at: datetime


_SELECT = f"""
SELECT t.id, graph, user_id AS user, t.tenant, t.metadata, r.status, r.id AS run_id, t.created_at, updated_at,
    {thread_rows.HOLDER} AS holder, t.options -> 'forked_from' ->> 0 AS forked_from,
    coalesce(r.status = 'running' OR (r.due_at <= now() AND (r.ended_at IS NULL OR undoing)), false) AS stalled
FROM threadkeep_threads t LEFT JOIN LATERAL (
    SELECT id, status, due_at, ended_at, undoing FROM threadkeep_runs WHERE id = coalesce(
        (SELECT id FROM threadkeep_runs WHERE thread_id = t.id AND {run_rows.OPEN} ORDER BY seq LIMIT 1),
        last_run) LIMIT 1) r ON true
"""
# For each status, a test that an index can serve, and that all threads with that status pass.
_LIKELY = {
    "running": "t.id = ANY (ARRAY(SELECT thread_id FROM threadkeep_runs WHERE status = 'running'))",
    "succeeded": "standing IS NULL AND last_run IS NOT NULL",
}


async def search(
    sql: Sql, status: str | None, graph: str | None, prefix: str | None, filters: Filters
) -> list[Thread]:
    """A thread moves up whenever it is active, so `after` is the whole record, as it was seen."""
    _, limit, newest_first = paging(Filters(newest_first=True) | filters, known=Filters)
    if not isinstance(after := filters.get("after"), Thread | None):
        raise UsageError(f"after is the last thread that was listed; got {after!r:.60}.")
    check_choice("A run's status", status, list(Status))
    where, params = of_threads(sql.codec, filters)
    where, params["limit"] = ["true", *where], limit
    for name, value, test in (
        ("graph", graph, "graph = %(graph)s"),
        ("prefix", prefix or None, "t.id LIKE %(prefix)s"),
    ):
        if value is not None:
            where.append(test)
            params[name] = checked_name(name, value)
    if prefix:
        params["prefix"] = params["prefix"].translate({ord(c): f"\\{c}" for c in "\\%_"}) + "%"
    if status is not None:
        params["status"] = str(status)
        where += [_LIKELY.get(status, "standing = %(status)s"), "r.status = %(status)s"]
    if after is not None:
        where.append(f"(updated_at, t.id) {'<' if newest_first else '>'} (%(updated_at)s, %(id)s)")
        params.update(updated_at=after.updated_at, id=after.id)
    order = "updated_at DESC, t.id DESC" if newest_first else "updated_at, t.id"
    return await select(sql, f"WHERE {' AND '.join(where)} ORDER BY {order} LIMIT %(limit)s", params)


async def get(sql: Sql, id: str) -> Thread:
    params = {"id": checked_name("thread_id", id)}
    if found := await select(sql, "WHERE t.id = %(id)s", params):
        return found[0]
    stock = await sql.rows("SELECT 1 FROM checkpoints WHERE thread_id = %(id)s LIMIT 1", params)
    hint = " LangGraph has one: take it in with `threadkeep adopt`." if stock else ""
    raise NotFound(f"No thread has the id {id!r}.{hint}")


async def select(sql: Sql, rest: str, params: dict[str, Any]) -> list[Thread]:
    rows = await sql.rows(_SELECT + rest, params, prepare=False)
    for row in rows:
        holder = row.pop("holder")
        row.update(
            metadata=sql.codec.load(row["metadata"]) or {},
            status=row["status"] and Status(row["status"]),
            stalled=row["stalled"] and not thread_rows.is_live(holder),
        )
    return [Thread(**row) for row in rows]
