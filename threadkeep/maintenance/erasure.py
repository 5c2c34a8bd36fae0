"""The tables that hold a thread and its children, and erasing their rows."""

from dataclasses import dataclass

from threadkeep.database.pool import Database, Sql, Transaction
from threadkeep.memory import records as memories
from threadkeep.memory import store_owners
from threadkeep.runs.errors import ThreadBusy
from threadkeep.tables import call_rows, request_rows, thread_rows

_ERASE_AT_ONCE = 200


@dataclass(frozen=True)
class Table:
    """`content` names the columns that the codec writes, and `typed` a serializer's type and bytes."""

    name: str
    order: str
    content: tuple[str, ...] = ()
    typed: tuple[str, str] | None = None
    key: str = "thread_id"
    shared: bool = False
    """Whether it also has rows of no thread, which messages name by their `order` column."""


# A table that holds anything of a thread is listed here. One that only helps to run it can cascade instead.
TABLES = (
    Table("threadkeep_threads", "cardinality(ancestors) NULLS FIRST, id", ("metadata",), key="id"),
    Table("threadkeep_runs", "seq", ("error", "failure", "metadata", "settings"), ("input_type", "input")),
    Table("threadkeep_calls", "seq", call_rows.CONTENT),
    Table("threadkeep_requests", "seq", request_rows.CONTENT),
    Table("threadkeep_edits", "checkpoint_id"),
    Table("checkpoints", "checkpoint_ns, checkpoint_id"),
    Table("checkpoint_blobs", "checkpoint_ns, channel, version", typed=("type", "blob")),
    Table("checkpoint_writes", "checkpoint_ns, checkpoint_id, task_id, idx", typed=("type", "blob")),
    Table("threadkeep_context", "digest", ("part",), shared=True),
)


async def erase(db: Database, thread_id: str | None, user: str | None, *, force: bool) -> list[str]:
    """Delete a thread, or all of a user's threads, memories and items. Returns the threads' ids."""
    erased: dict[str, None] = {}

    async def some(tx: Transaction) -> bool:
        # The lock waits for a write that is under way. Every later one finds no row to check its epoch against.
        rows = await tx.rows(
            f"SELECT id FROM threadkeep_threads WHERE {'id' if user is None else 'user_id'} = %(name)s "
            f"AND {thread_rows.IN_ORDER} LIMIT {_ERASE_AT_ONCE} FOR UPDATE",
            {"name": thread_id or user},
        )
        ids = [row["id"] for row in rows] if thread_id is None else [thread_id]
        if ids:
            [below] = await tx.rows(
                "SELECT ids, threadkeep_lock_all(ids) FROM threadkeep_descendants(%(ids)s) ids", {"ids": ids}
            )
            ids = list(dict.fromkeys([*ids, *below["ids"]]))
            if not force:
                await _refuse_open_calls(tx, "thread_id = ANY (%(of)s)", ids, len(erased))
            await memories.erase_threads(tx, ids)
        for table in TABLES:
            query = f"DELETE FROM {table.name} WHERE {table.key} = ANY(%(ids)s) RETURNING {table.key} AS id"
            found = await tx.rows(
                f"WITH gone AS ({query}) SELECT DISTINCT id FROM gone", {"ids": ids}, prepare=False
            )
            erased.update(dict.fromkeys(row["id"] for row in found))
        if user is not None and not ids:
            await memories.erase_user(tx, user, None)
            await store_owners.erase_user(tx, user, None)
        return user is not None and bool(ids)

    if user is not None and not force:  # before the first batch goes
        await _refuse_open_calls(
            db, "thread_id IN (SELECT id FROM threadkeep_threads WHERE user_id = %(of)s)", user, 0
        )
    while await db.transaction(some):
        pass
    return list(erased)


async def _refuse_open_calls(sql: Sql, where: str, of: object, erased: int) -> None:
    """Such a call's row may be the only trace of an effect. A delegation's has an output, and is none itself."""
    query = f"""
        SELECT id, thread_id, tool, status FROM threadkeep_calls
        WHERE {where} AND (status = 'in_doubt' OR status = 'started' AND output IS NULL) LIMIT 1
        """
    for call in await sql.rows(query, {"of": of}, prepare=False):
        state = (
            "in doubt: resolve it"
            if call["status"] == "in_doubt"
            else "under way: let it end, or cancel its run,"
        )
        raise ThreadBusy(
            f"Call {call['id'][:8]} of {call['tool']} in thread {call['thread_id']!r} is {state} first. Or erase with "
            f"force, and lose the record of it. {f'{erased:,} other threads were' if erased else 'Nothing was'} erased."
        )
