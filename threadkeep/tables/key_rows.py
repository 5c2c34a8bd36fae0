"""Which call has each key. The trigger `threadkeep_keep_key` gives and frees them, as calls are written."""

from datetime import datetime
from typing import NamedTuple

from threadkeep.database import origin
from threadkeep.database.pool import Sql

_GRAPH = "(SELECT graph FROM threadkeep_threads WHERE id = c.thread_id)"


class Holder(NamedTuple):
    """`call_id` is `None` if the key is free. `user` is that of the call's thread, if it has not been erased."""

    call_id: str | None
    user: str | None
    restored_at: datetime | None
    undone: int
    """How many calls have had the key, and were undone."""


async def holder(sql: Sql, key: str | None) -> Holder:
    [row] = await sql.rows(
        f"""
        SELECT k.call_id, {origin.RESTORED_AT} AS restored_at, (
            SELECT user_id FROM threadkeep_threads
            WHERE id = (SELECT thread_id FROM threadkeep_calls WHERE id = k.call_id)) AS user,
            (SELECT count(*) FROM threadkeep_undone_keys WHERE key = %(key)s) AS undone
        FROM (SELECT) one LEFT JOIN threadkeep_keys k ON key = %(key)s
        """,
        {"key": key},
    )
    return Holder(**row)


async def unblocked(
    sql: Sql, *, thread_id: str | None = None, graphs: list[str] | None = None
) -> dict[str, str]:
    """Runs that are not due, though a call that one of theirs follows has ended, with their threads."""
    whose = (
        "c.thread_id = %(thread_id)s"
        if thread_id
        else f"r.status <> 'running' AND {_GRAPH} = ANY (%(graphs)s)"
    )
    rows = await sql.rows(
        f"""
        SELECT DISTINCT c.run_id, c.thread_id FROM threadkeep_calls c, LATERAL (
            SELECT * FROM threadkeep_runs WHERE id = c.run_id LIMIT 1) r
        WHERE c.follows IS NOT NULL AND c.status = 'pending' AND {whose}
        AND r.ended_at IS NULL AND coalesce(r.due_at > now(), true) AND coalesce((
            SELECT status NOT IN ('pending', 'ready', 'started', 'in_doubt') OR follows IS NOT NULL
            FROM threadkeep_calls WHERE id = c.follows), true)
        """,
        {"thread_id": thread_id, "graphs": graphs},
        prepare=False,
    )
    return {row["run_id"]: row["thread_id"] for row in rows}
