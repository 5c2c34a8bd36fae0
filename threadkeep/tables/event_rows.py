"""The events that wait for an App's `on_event`. Triggers add them, for the graphs that some App has subscribed to."""

from datetime import datetime, timedelta
from typing import NamedTuple

from threadkeep.database.pool import Sql

LAPSES_AFTER = timedelta(days=30)


class EventRow(NamedTuple):
    seq: int
    id: str
    type: str
    thread_id: str
    run_id: str
    request_id: str | None
    created_at: datetime


async def subscribe(sql: Sql, graphs: list[str]) -> None:
    """A graph's first subscription starts with an event for each request that waits already."""
    await sql.rows(
        """
        WITH seen AS (
            INSERT INTO threadkeep_subscriptions (graph) SELECT unnest(%(graphs)s::text[]) ORDER BY 1
            ON CONFLICT (graph) DO UPDATE SET seen_at = now() RETURNING graph, xmax = 0 AS is_new)
        INSERT INTO threadkeep_events (type, graph, thread_id, run_id, request_id)
        SELECT 'request.opened', graph, thread_id, run_id, r.id
        FROM seen JOIN threadkeep_threads t USING (graph) JOIN threadkeep_requests r ON thread_id = t.id
        WHERE is_new AND status = 'pending' ORDER BY r.seq
        """,
        {"graphs": graphs},
        prepare=False,
    )


async def take(
    sql: Sql,
    graphs: list[str],
    process: str,
    lease: float,
    *,
    thread_id: str | None,
    after: int,
    gone: list[str] | None,
) -> list[EventRow]:
    """Some events that are due, oldest first, which are this process's for `lease` seconds.

    With `gone`, those that have failed or that one of these processes had taken are due too. None is taken while an
    earlier one of its thread is being delivered.
    """
    early = "" if gone is None else "OR process IS NULL OR process = ANY (%(gone)s)"
    rows = await sql.rows(
        f"""
        UPDATE threadkeep_events SET process = %(process)s, attempts = attempts + 1,
            due_at = now() + %(lease)s * interval '1 second'
        WHERE seq = ANY (ARRAY(
            SELECT seq FROM threadkeep_events e WHERE graph = ANY (%(graphs)s) AND seq > %(after)s
            {"AND thread_id = %(thread_id)s" if thread_id else ""} AND (due_at <= now() {early})
            AND NOT EXISTS (
                SELECT FROM threadkeep_events WHERE thread_id = e.thread_id AND seq < e.seq AND due_at > now()
                AND process <> ALL (coalesce(%(gone)s::text[], '{{}}')) AND process IS NOT NULL)
            ORDER BY seq LIMIT 32 FOR UPDATE SKIP LOCKED))
        RETURNING {", ".join(EventRow._fields)}
        """,
        {
            "graphs": graphs,
            "process": process,
            "lease": lease,
            "thread_id": thread_id,
            "after": after,
            "gone": gone,
        },
        prepare=False,
    )
    return sorted(EventRow(**row) for row in rows)


async def takers(sql: Sql) -> list[str]:
    rows = await sql.rows("SELECT DISTINCT process FROM threadkeep_events WHERE process IS NOT NULL", {})
    return [row["process"] for row in rows]


async def delivered(sql: Sql, seq: int) -> None:
    await sql.rows("DELETE FROM threadkeep_events WHERE seq = %(seq)s", {"seq": seq})


async def failed(sql: Sql, seq: int) -> None:
    """It is due again after a time that doubles, up to an hour."""
    await sql.rows(
        """
        UPDATE threadkeep_events SET process = NULL,
            due_at = now() + least(2 ^ least(attempts - 1, 12), 3600) * interval '1 second' WHERE seq = %(seq)s
        """,
        {"seq": seq},
    )


async def drop_lapsed(sql: Sql) -> None:
    """Forget the graphs whose hook no App has had for a long time."""
    await sql.rows(
        """
        WITH lapsed AS (DELETE FROM threadkeep_subscriptions WHERE seen_at < now() - %(age)s RETURNING graph)
        DELETE FROM threadkeep_events WHERE graph IN (TABLE lapsed)
        """,
        {"age": LAPSES_AFTER},
    )
