"""Writing to a thread from outside its runs: rows are gathered first, then written under the thread's lock."""

from typing import Any

from psycopg.types.json import Jsonb

from threadkeep.database.journal import Journal, statement
from threadkeep.database.pool import Database, Transaction
from threadkeep.runs import ownership
from threadkeep.runs.errors import ThreadBusy
from threadkeep.runs.history.results import Conflict


class Draft(Journal):
    """A journal that sends nothing by itself."""

    def __init__(self, db: Database, thread_id: str) -> None:
        super().__init__(db, "SELECT %(thread_id)s::text AS thread_id", {"thread_id": thread_id})

    def flush_soon(self) -> None:
        return None

    async def flush(self) -> None:
        return None

    async def write(self, tx: Transaction, thread_id: str) -> None:
        """Write the rows as this thread's. The caller holds its lock."""
        text, params = statement(self.fence, self.rows)
        await tx.rows(text, {**params, "thread_id": thread_id})


async def lock_quiet(tx: Transaction, thread_id: str, *, shut_out: bool) -> int:
    """Lock a thread that no live process is running, and return its epoch as it stands after this.

    An owner that is only paused loses it. With `shut_out`, so does anyone who is preparing an edit.
    """
    thread = await ownership.lock(tx, thread_id)
    if ownership.is_live(thread.holder):
        raise ThreadBusy(
            f"Thread {thread_id!r} is running. Nothing was changed. Try again when it has stopped."
        )
    query = (
        "UPDATE threadkeep_threads SET epoch = DEFAULT WHERE id = %(id)s RETURNING epoch"
        if shut_out or thread.owner
        else "SELECT epoch FROM threadkeep_threads WHERE id = %(id)s"
    )
    [row] = await tx.rows(query, {"id": thread_id})
    return int(row["epoch"])


async def refuse_existing(tx: Transaction, thread_id: str) -> None:
    """Raise unless the id is free, among LangGraph's own threads too."""
    [row] = await tx.rows(
        """
        SELECT EXISTS (SELECT FROM threadkeep_threads WHERE id = %(id)s)
            OR EXISTS (SELECT FROM checkpoints WHERE thread_id = %(id)s) AS taken
        """,
        {"id": thread_id},
    )
    if row["taken"]:
        raise taken(thread_id)


def taken(thread_id: str) -> Conflict:
    return Conflict(f"Thread {thread_id!r} exists already. Nothing was changed.")


async def park(
    tx: Transaction,
    id: str,
    graph: str,
    user: str | None,
    run: dict[str, Any],
    *,
    options: dict[str, Any] | None = None,
    time: str | None = None,
) -> bool:
    """Create a thread whose `run` starts only at a resume. Returns whether it was new."""
    rows = await tx.rows(
        """
        INSERT INTO threadkeep_threads (id, graph, user_id, options, parked, created_at, updated_at)
        SELECT %(id)s, %(graph)s, %(user)s, %(options)s, %(run)s, t, t FROM coalesce(%(time)s::timestamptz, now()) t
        ON CONFLICT DO NOTHING RETURNING id
        """,
        {
            "id": id,
            "graph": graph,
            "user": user,
            "options": Jsonb(options or {}),
            "run": Jsonb(run),
            "time": time,
        },
    )
    return bool(rows)
