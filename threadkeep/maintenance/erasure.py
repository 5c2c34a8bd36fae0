"""The tables that hold a thread and its children, and erasing their rows."""

from dataclasses import dataclass

from threadkeep.access import tokens
from threadkeep.database.filters import Whose, in_threads, of_threads
from threadkeep.database.pool import Database, Params, Sql, Transaction
from threadkeep.errors import UsageError
from threadkeep.memory import records as memories
from threadkeep.memory import store_owners
from threadkeep.runs.errors import ThreadBusy
from threadkeep.tables import call_rows, request_rows, thread_rows

_ERASE_AT_ONCE = 200
_RETIRE_IDS = """
INSERT INTO threadkeep_erased_users (who, digest)
SELECT threadkeep_user_digest(%(tenant)s, %(user)s), threadkeep_thread_digest(id) FROM unnest(%(ids)s::text[]) id
ON CONFLICT DO NOTHING
"""
_ONLY_IN_TENANTS = """
SELECT bool_and(tenant IS NOT NULL) AS only FROM (
    SELECT tenant FROM threadkeep_threads WHERE user_id = %(user)s
    UNION SELECT nullif(tenant, '') FROM threadkeep_memory_owners WHERE scope = 'user' AND name = %(user)s
    UNION SELECT tenant FROM threadkeep_store_owners WHERE user_id = %(user)s
    UNION SELECT tenant FROM threadkeep_tokens WHERE name = %(user)s AND role = 'user'
    UNION SELECT NULL FROM threadkeep_erased_users WHERE digest = threadkeep_user_digest(NULL, %(user)s)) known
"""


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


async def erase(db: Database, thread_id: str | None, whose: Whose, *, force: bool) -> list[str]:
    """Delete a thread, or all of a user's threads, memories, items and tokens. Returns the threads' ids."""
    erased: dict[str, None] = {}
    user, tenant = whose.get("user"), whose.get("tenant")
    tests, params = of_threads(db.codec, whose)
    chosen = " AND ".join(tests if thread_id is None else [*tests, "t.id = %(id)s"])

    async def some(tx: Transaction) -> bool:
        # The lock waits for a write that is under way. Every later one finds no row to check its epoch against.
        rows = await tx.rows(
            f"SELECT id FROM threadkeep_threads t WHERE {chosen} "
            f"AND {thread_rows.IN_ORDER} LIMIT {_ERASE_AT_ONCE} FOR UPDATE",
            params | {"id": thread_id},
        )
        # An id alone may also be that of a thread which only LangGraph knows.
        ids = [thread_id] if thread_id is not None and not tests else [row["id"] for row in rows]
        if ids:
            [below] = await tx.rows(
                "SELECT ids, threadkeep_lock_all(ids) FROM threadkeep_descendants(%(ids)s) ids", {"ids": ids}
            )
            ids = list(dict.fromkeys([*ids, *below["ids"]]))
            if not force:
                await _refuse_open_calls(tx, "thread_id = ANY (%(ids)s)", {"ids": ids}, len(erased))
            await memories.erase_threads(tx, ids)
            if user is not None:
                await tx.rows(_RETIRE_IDS, {"user": user, "tenant": tenant, "ids": ids})
        for table in TABLES:
            query = f"DELETE FROM {table.name} WHERE {table.key} = ANY(%(ids)s) RETURNING {table.key} AS id"
            found = await tx.rows(
                f"WITH gone AS ({query}) SELECT DISTINCT id FROM gone", {"ids": ids}, prepare=False
            )
            erased.update(dict.fromkeys(row["id"] for row in found))
        if user is not None and not ids:
            await memories.erase_user(tx, user, tenant)
            await store_owners.erase_user(tx, user, tenant)
        return user is not None and bool(ids)

    if user is not None:
        await _shut_out(db, user, tenant, force)
    while await db.transaction(some):
        pass
    return list(erased)


async def readmit(sql: Sql, user: str, tenant: str | None) -> bool:
    """Let data be stored for an erased user again. Returns whether they had been erased."""
    query = """
        DELETE FROM threadkeep_erased_users WHERE who = threadkeep_user_digest(%(tenant)s, %(user)s) RETURNING 1
        """
    return bool(await sql.rows(query, {"user": user, "tenant": tenant}))


async def _shut_out(db: Database, user: str, tenant: str | None, force: bool) -> None:
    """Before anything of theirs goes, so that nothing can be added behind the erasure."""
    who = {"user": user, "tenant": tenant}
    if tenant is None and (await db.rows(_ONLY_IN_TENANTS, who))[0]["only"]:
        raise UsageError(f"Every user named {user!r} belongs to a tenant. Say which. Nothing was erased.")
    if not force:
        await _refuse_open_calls(db, *in_threads(db.codec, Whose(user=user, tenant=tenant)), 0)

    async def shut(tx: Transaction) -> None:
        await tx.rows("SELECT threadkeep_mark_erased(%(tenant)s, %(user)s)", who)
        await tokens.revoke_customer(tx, user, tenant)

    await db.transaction(shut)


async def _refuse_open_calls(sql: Sql, where: str, params: Params, erased: int) -> None:
    """Such a call's row may be the only trace of an effect. A delegation's has an output, and is none itself."""
    query = f"""
        SELECT id, thread_id, tool, status FROM threadkeep_calls
        WHERE {where} AND (status = 'in_doubt' OR status = 'started' AND output IS NULL) LIMIT 1
        """
    for call in await sql.rows(query, params, prepare=False):
        state = (
            "in doubt: resolve it"
            if call["status"] == "in_doubt"
            else "under way: let it end, or cancel its run,"
        )
        raise ThreadBusy(
            f"Call {call['id'][:8]} of {call['tool']} in thread {call['thread_id']!r} is {state} first. Or erase with "
            f"force, and lose the record of it. {f'{erased:,} other threads were' if erased else 'Nothing was'} erased."
        )
