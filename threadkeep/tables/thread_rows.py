"""The rows of threads: who owns each, and so may write to it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from psycopg.types.json import Jsonb

from threadkeep.database import origin
from threadkeep.database.metadata import checked_metadata
from threadkeep.database.pool import Database, Params, Sql, Transaction
from threadkeep.database.process import is_dead
from threadkeep.errors import NotFound
from threadkeep.tables.batch import Write, WriteBatch

T = TypeVar("T")

# Among the options of a thread whose id a client of the server chose: whether that was a "user", or a "tenant"'s staff.
CLAIMED = "claimed"

_LEASE = "clock_timestamp() + %(lease)s * interval '1 second'"
HOLDER = "CASE WHEN lease_until > clock_timestamp() THEN owner END"

# The last checkpoint that the owner read or wrote. Commits are lost from the end, so if it is there, all before it are.
_FOLLOWS_ON = """(%(last_id)s = '' OR EXISTS (
    SELECT FROM checkpoints
    WHERE thread_id = %(thread_id)s AND checkpoint_ns = %(last_ns)s AND checkpoint_id = %(last_id)s))"""
# The lock makes a takeover wait for a write that is under way, and the next write see the takeover.
FENCE = f"""
SELECT id AS thread_id, epoch, stopping FROM threadkeep_threads
WHERE id = %(thread_id)s AND epoch = %(epoch)s AND owner IS NOT NULL AND {_FOLLOWS_ON} FOR SHARE
"""

# A condition that locks a child's ancestors before its own row is locked.
IN_ORDER = "(ancestors IS NULL OR threadkeep_lock_all(ancestors))"
# For the statement that lets a child's thread go, which may wake its parent.
CHILD_FENCE = FENCE.replace("FOR SHARE", f"AND {IN_ORDER} FOR SHARE")

# Creates the thread, or takes it if it is idle. Whether it is idle must be on the row itself: after waiting for
# a lock, Postgres checks the row again, but not other tables. For the same reason, it gives up unless the thread
# was idle, at this epoch, when the statement began. The run exists already after a lost commit.
TAKE_IDLE = f"""
INSERT INTO threadkeep_threads AS t (id, graph, user_id, tenant, metadata, owner, lease_until, last_run)
VALUES (%(thread_id)s, %(graph)s, %(user)s, %(tenant)s, %(metadata)s, %(owner)s, {_LEASE}, %(id)s)
ON CONFLICT (id) DO UPDATE SET idle = false, stopping = false, updated_at = now(),
    (epoch, owner, lease_until, last_run) = (excluded.epoch, excluded.owner, excluded.lease_until, excluded.last_run)
WHERE t.idle AND t.graph = excluded.graph AND (excluded.user_id IS NULL OR t.user_id = excluded.user_id)
    AND (excluded.tenant IS NULL AND excluded.user_id IS NULL OR t.tenant IS NOT DISTINCT FROM excluded.tenant)
    AND (excluded.metadata IS NULL OR t.metadata = excluded.metadata) AND NOT t.options ? '{CLAIMED}'
    AND t.epoch = (SELECT epoch FROM threadkeep_threads WHERE id = %(thread_id)s AND idle)
    AND NOT EXISTS (SELECT FROM threadkeep_runs WHERE id = %(id)s) AND {origin.RESTORED_AT} IS NULL
RETURNING *
"""

CLEAR_IDLE = "UPDATE threadkeep_threads SET idle = false"

RELEASE = Write(
    "release",
    """
    UPDATE threadkeep_threads t SET owner = NULL, lease_until = NULL, stopping = false,
        idle = coalesce(t.last_run = (%(release)s::jsonb -> 0 ->> 'idle_after')::uuid, false) AND NOT t.stopping
    FROM fence WHERE t.id = %(thread_id)s RETURNING idle
    """,
    returns="SELECT idle FROM release",
)

# It waits for no standby, and not long for a lock: the server would go on waiting after its client had left.
RENEW = f"""
UPDATE threadkeep_threads SET lease_until = {_LEASE}
WHERE id = ANY(ARRAY(
    SELECT id FROM threadkeep_threads WHERE id = ANY(%(threads)s) AND epoch = ANY(%(epochs)s) AND owner IS NOT NULL
    AND (SELECT set_config('synchronous_commit', 'local', true) <> set_config('lock_timeout', %(patience)s, true))
    ORDER BY cardinality(ancestors) NULLS FIRST, id FOR NO KEY UPDATE))
RETURNING epoch, stopping
"""


@dataclass(frozen=True)
class Locked:
    """A thread's row, held until the transaction ends. `holder` is its owner, if the lease still runs."""

    id: str
    graph: str
    user: str | None
    tenant: str | None
    owner: str | None
    holder: str | None
    last_run: str | None
    created_at: datetime
    restored_at: datetime | None
    """Of the database: when a restore was noticed that nobody has confirmed."""
    now: datetime
    """When the transaction began."""


def is_live(holder: str | None) -> bool:
    return holder is not None and not is_dead(holder)


async def notice_lost_commits(db: Database, fence: Params) -> None:
    """After a refusal: if the owner's last checkpoint is gone, others' commits may be too, and effects with them.

    A server that commits asynchronously loses some in any crash, but never one that an effect waited for.
    """
    query = f"""
        SELECT 1 FROM threadkeep_threads WHERE id = %(thread_id)s AND epoch = %(epoch)s AND owner IS NOT NULL
        AND NOT {_FOLLOWS_ON} AND current_setting('synchronous_commit') <> 'off'
        """
    if await db.rows(query, fence):
        await db.transaction(partial(origin.report, "This database has lost steps that it had committed."))


async def create(
    sql: Sql,
    id: str,
    graph: str,
    user: str | None,
    *,
    tenant: str | None = None,
    last_run: str | None = None,
    ancestors: list[str] | None = None,
    options: dict[str, Any] | None = None,
    first_run: dict[str, Any] | None = None,
    metadata: dict[str, Any] | None = None,
    time: str | None = None,
) -> bool:
    """Returns whether the thread is new. `options` are added to those of each of its runs.

    A child starts with its parent's metadata.

    A forked or adopted thread has no run until someone resumes it, so that no worker carries it on unasked.
    `first_run` has the "id" and "options" of the run that then starts.
    """
    rows = await sql.rows(
        """
        INSERT INTO threadkeep_threads
            (id, graph, user_id, tenant, last_run, ancestors, options, parked, metadata, created_at, updated_at)
        SELECT %(id)s, %(graph)s, %(user)s, %(tenant)s, %(last_run)s, %(ancestors)s, %(options)s, %(first_run)s,
            coalesce(%(metadata)s, (SELECT metadata FROM threadkeep_threads WHERE id = %(parent)s)), t, t
        FROM coalesce(%(time)s::timestamptz, now()) t ON CONFLICT DO NOTHING RETURNING id
        """,
        {"id": id, "graph": graph, "user": user, "last_run": last_run, "ancestors": ancestors, "time": time}
        | {"options": Jsonb(options or {}), "first_run": first_run and Jsonb(first_run)}
        | {
            "tenant": tenant,
            "parent": ancestors[-1] if ancestors else None,
            "metadata": sql.codec.dump(metadata or None),
        },
    )
    return bool(rows)


async def first_run(sql: Sql, thread_id: str) -> dict[str, Any] | None:
    """What `create` was given."""
    rows = await sql.rows("SELECT parked FROM threadkeep_threads WHERE id = %(id)s", {"id": thread_id})
    return rows[0]["parked"] if rows else None


async def lock_free(tx: Transaction, ids: list[str]) -> list[str]:
    """Lock those of the threads that nobody else has locked."""
    query = "SELECT id FROM threadkeep_threads WHERE id = ANY (%(ids)s) FOR UPDATE SKIP LOCKED"
    return [row["id"] for row in await tx.rows(query, {"ids": ids})]


async def as_owner(batch: WriteBatch, work: Callable[[Transaction], Awaitable[T]]) -> T:
    """Run a transaction after all that the batch holds, if its thread is still this owner's."""

    async def fenced(tx: Transaction) -> T:
        if (await lock(tx, batch.params["thread_id"])).owner != batch.params["owner"]:
            raise batch.lost()
        return await work(tx)

    await batch.flush()
    return await batch.db.transaction(fenced)


async def lock(tx: Transaction, thread_id: str) -> Locked:
    rows = await tx.rows(
        f"""
        SELECT id, graph, user_id AS user, tenant, owner, {HOLDER} AS holder, last_run, created_at,
            {origin.RESTORED_AT} AS restored_at, now()
        FROM threadkeep_threads WHERE id = %(id)s AND {IN_ORDER} FOR UPDATE
        """,
        {"id": thread_id},
    )
    if not rows:
        raise NotFound(f"No thread has the id {thread_id!r}.")
    return Locked(**rows[0])


async def origins(sql: Sql, thread_id: str) -> list[str]:
    """If the thread is a fork: its origin, then that one's origins."""
    query = "SELECT jsonb_array_elements_text(options -> 'forked_from') AS id FROM threadkeep_threads WHERE id = %(id)s"
    return [row["id"] for row in await sql.rows(query, {"id": thread_id})]


async def claimed_by(sql: Sql, thread_id: str) -> str | None:
    query = f"SELECT options ->> '{CLAIMED}' AS by FROM threadkeep_threads WHERE id = %(id)s"
    return next((row["by"] for row in await sql.rows(query, {"id": thread_id})), None)


async def is_held(sql: Sql, thread_id: str) -> bool:
    rows = await sql.rows(
        f"SELECT {HOLDER} AS holder FROM threadkeep_threads WHERE id = %(id)s", {"id": thread_id}
    )
    return bool(rows) and is_live(rows[0]["holder"])


async def take(tx: Transaction, thread_id: str, owner: str, lease: float) -> None:
    """Become the owner of a locked thread, with a new epoch."""
    await tx.write(
        f"""
        UPDATE threadkeep_threads SET epoch = DEFAULT, owner = %(owner)s, lease_until = {_LEASE},
            stopping = false, idle = false, updated_at = now()
        WHERE id = %(id)s
        """,
        {"id": thread_id, "owner": owner, "lease": lease},
    )


async def epoch_of(tx: Transaction, thread_id: str, *, new: bool) -> int:
    """A locked thread's epoch. A `new` one shuts out whoever holds the old."""
    query = (
        "UPDATE threadkeep_threads SET epoch = DEFAULT WHERE id = %(id)s RETURNING epoch"
        if new
        else "SELECT epoch FROM threadkeep_threads WHERE id = %(id)s"
    )
    [row] = await tx.rows(query, {"id": thread_id})
    return int(row["epoch"])


async def note_edit(tx: Transaction, thread_id: str, epoch: int) -> bool:
    """Give a locked thread a new epoch, if it still has this one. Returns whether it did."""
    rows = await tx.rows(
        """
        UPDATE threadkeep_threads SET epoch = DEFAULT, updated_at = now()
        WHERE id = %(id)s AND epoch = %(epoch)s RETURNING id
        """,
        {"id": thread_id, "epoch": epoch},
    )
    return bool(rows)


async def note_runs(tx: Transaction, runs: Mapping[str, str], user: str | None = None) -> None:
    """Record each thread's newest run. A thread with no user gets this one."""
    await tx.write(
        """
        UPDATE threadkeep_threads SET last_run = (%(runs)s::jsonb ->> id)::uuid, user_id = coalesce(user_id, %(user)s),
            idle = false, updated_at = now()
        WHERE id = ANY (%(ids)s)
        """,
        {"ids": list(runs), "runs": Jsonb(runs), "user": user},
    )


async def find_last_run(tx: Transaction, thread_id: str) -> None:
    """Record the newest run again, after one was deleted."""
    await tx.write(
        """
        UPDATE threadkeep_threads SET last_run = (
            SELECT id FROM threadkeep_runs WHERE thread_id = %(id)s AND start_at IS NULL ORDER BY seq DESC LIMIT 1)
        WHERE id = %(id)s
        """,
        {"id": thread_id},
    )


async def fill_in(sql: Sql, thread_id: str, *, graph: str = "", user: str | None = None) -> None:
    """Give a thread the graph or the user that it was made without."""
    await sql.write(
        """
        UPDATE threadkeep_threads SET graph = coalesce(nullif(graph, ''), %(graph)s),
            user_id = coalesce(user_id, %(user)s)
        WHERE id = %(id)s AND (graph = '' AND %(graph)s <> '' OR user_id IS NULL AND %(user)s::text IS NOT NULL)
        """,
        {"id": thread_id, "graph": graph, "user": user},
    )


async def set_metadata(tx: Transaction, thread_id: str, metadata: dict[str, Any]) -> None:
    query = "UPDATE threadkeep_threads SET metadata = %(metadata)s WHERE id = %(id)s"
    await tx.write(query, {"id": thread_id, "metadata": tx.codec.dump(metadata)})


async def add_metadata(tx: Transaction, thread_id: str, metadata: dict[str, Any]) -> None:
    """Set these keys of a locked thread's metadata, and keep the others."""
    if metadata:
        [row] = await tx.rows("SELECT metadata FROM threadkeep_threads WHERE id = %(id)s", {"id": thread_id})
        await set_metadata(tx, thread_id, checked_metadata((tx.codec.load(row["metadata"]) or {}) | metadata))


async def clear_idle(tx: Transaction, thread_id: str, *, stopping: bool = False) -> None:
    """Mark that there is something to do. With `stopping`, the owner can start no more calls."""
    await tx.write(
        f"{CLEAR_IDLE}, stopping = stopping OR %(stopping)s WHERE id = %(id)s",
        {"id": thread_id, "stopping": stopping},
    )


async def add_options(tx: Transaction, thread_id: str, options: dict[str, Any]) -> None:
    """Add to the options that each later run of a locked thread gets."""
    query = "UPDATE threadkeep_threads SET options = options || %(options)s WHERE id = %(id)s"
    await tx.write(query, {"id": thread_id, "options": Jsonb(options)})
