"""Writing to a thread from outside its runs: rows are gathered first, then written under the thread's lock."""

from threadkeep.database.pool import Database, Transaction
from threadkeep.history.results import Conflict
from threadkeep.runs.errors import ThreadBusy
from threadkeep.tables import thread_rows
from threadkeep.tables.batch import WriteBatch, statement


class DraftBatch(WriteBatch):
    """A batch that sends nothing by itself."""

    def __init__(self, db: Database, thread_id: str) -> None:
        super().__init__(db, "SELECT %(thread_id)s::text AS thread_id", {"thread_id": thread_id})

    def _send_soon(self) -> None:
        return None

    async def flush(self) -> None:
        return None

    async def store(self, tx: Transaction, thread_id: str) -> None:
        """Write the rows as this thread's. The caller holds its lock."""
        text, params = statement(self.fence, self.held)
        await tx.rows(text, {**params, "thread_id": thread_id})


async def lock_quiet(tx: Transaction, thread_id: str, *, shut_out: bool) -> int:
    """Lock a thread that no live process is running, and return its epoch as it stands after this.

    An owner that is only paused loses it. With `shut_out`, so does anyone who is preparing an edit.
    """
    thread = await thread_rows.lock(tx, thread_id)
    if thread_rows.is_live(thread.holder):
        raise ThreadBusy(
            f"Thread {thread_id!r} is running. Nothing was changed. Try again when it has stopped."
        )
    return await thread_rows.epoch_of(tx, thread_id, new=shut_out or bool(thread.owner))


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
