"""Signals: those that no run has waited for yet, and a trace of those that were delivered."""

from datetime import datetime, timedelta
from typing import Any

from threadkeep.database.ids import derived_id
from threadkeep.database.pool import Sql, Transaction

KEPT_FOR = timedelta(days=7)


def topic(tenant: str | None, name: str, key: str | None) -> str:
    """What a signal and its waiter have in common."""
    return derived_id("signal", repr((tenant, name, key)))


async def lock(tx: Transaction, topic: str) -> None:
    await tx.rows("SELECT threadkeep_lock_topics(ARRAY[%(topic)s::uuid])", {"topic": topic})


async def add(tx: Transaction, id: str, topic: str, value: Any) -> bool:
    """Returns whether the signal is new."""
    query = """
        INSERT INTO threadkeep_signals (id, topic, value) VALUES (%(id)s, %(topic)s, %(value)s)
        ON CONFLICT DO NOTHING RETURNING id
        """
    return bool(await tx.rows(query, {"id": id, "topic": topic, "value": tx.codec.dump(value)}))


async def was_delivered(sql: Sql, id: str) -> bool:
    query = "SELECT 1 FROM threadkeep_signals WHERE id = %(id)s AND call_id IS NOT NULL"
    return bool(await sql.rows(query, {"id": id}))


async def signalled(sql: Sql, topics: list[str]) -> set[str]:
    """Those of the topics that have an unclaimed signal, counting one that is being stored."""
    [row] = await sql.rows(
        "SELECT threadkeep_signalled(%(topics)s::uuid[])::text[] AS found", {"topics": topics}
    )
    return set(row["found"])


async def claim(tx: Transaction, topic: str, call_id: str, deadline: datetime | None) -> list[Any]:
    """Give the call the topic's oldest signal, if that came in time. Returns its value in a list."""
    rows = await tx.rows(
        """
        UPDATE threadkeep_signals s SET call_id = %(call_id)s, value = NULL FROM (
            SELECT id, value FROM threadkeep_signals WHERE topic = %(topic)s
            AND call_id IS NULL AND created_at > now() - %(age)s AND coalesce(created_at <= %(deadline)s, true)
            ORDER BY created_at LIMIT 1 FOR UPDATE SKIP LOCKED) was
        WHERE s.id = was.id RETURNING was.value
        """,
        {"topic": topic, "call_id": call_id, "deadline": deadline, "age": KEPT_FOR},
    )
    return [tx.codec.load(row["value"]) for row in rows]


async def drop_old(sql: Sql) -> None:
    await sql.rows("DELETE FROM threadkeep_signals WHERE created_at < now() - %(age)s", {"age": KEPT_FOR})
