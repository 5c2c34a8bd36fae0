"""Copies all that a database holds into an empty one, under that one's encryption key."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic_core import to_json

from threadkeep.database.address import Address, Location
from threadkeep.database.codec import Codec, WrongKey
from threadkeep.database.pool import Database
from threadkeep.database.read_only import viewing
from threadkeep.errors import UsageError
from threadkeep.maintenance.export import export, restore
from threadkeep.memory import records as memories
from threadkeep.memory.bank import Bank
from threadkeep.memory.item import ROOT, Draft, Owner
from threadkeep.memory.sealing import seal, unseal

_PAGE = 200
_USED = "SELECT 1 WHERE EXISTS (TABLE threadkeep_threads) OR EXISTS (TABLE threadkeep_memory_owners)"
_ROOTS = "NOT EXISTS (SELECT FROM threadkeep_threads above WHERE above.id = ANY (t.ancestors))"
# What holds no content and belongs to no thread, each with a unique order. A session follows its token.
_PLAIN = {
    "threadkeep_tokens": ("created_at", "id"),
    "threadkeep_schedules": ("name",),
    "threadkeep_keys": ("key",),
    "threadkeep_undone_keys": ("key", "call_id"),
    "threadkeep_erased_users": ("digest", "who"),
    "threadkeep_store_owners": ("prefix", "key"),
}


async def copy(
    source: Database, memory: Bank, database: Location, key: str | bytes, schema: str | None
) -> None:
    """`schema` is for a new database whose URL names none."""
    if not (database and key):
        raise UsageError("A copy needs the new database, and its encryption key.")
    codec = Codec(key)
    schema = Address(database).schema or schema
    await memory.make_tables()
    # First without the key, since connecting with it would encrypt a database that is then refused.
    for each in (Codec(), codec):
        db = Database(Address(database, schema=schema), codec=each)
        try:
            with suppress(WrongKey):
                if await db.rows(_USED, {}):
                    raise UsageError("The new database has threads or memories. Copy to an empty one.")
        finally:
            await db.close()
    target = Database(Address(database, schema=schema), codec=codec)
    try:
        await (bank := Bank(target, None)).make_tables()
        await _copy_memories(source, target)
        await _copy_rest(source, target)
        async for threads in _pages(source, "threadkeep_threads", ("updated_at", "id"), _ROOTS):
            for thread in threads:
                read = partial(export, thread_id=thread["id"], state=None)
                await restore(target, bank, await viewing(source, read))
    finally:
        await target.close()


async def _copy_memories(source: Database, target: Database) -> None:
    """They are stored afresh, since their index is hashed under a secret that the old key has seen."""
    async for rows in _pages(source, "threadkeep_memories", ("seq",)):
        owners = await memories.owners_of(source, ids := [row["id"] for row in rows])
        drafts = defaultdict[Owner, list[Draft]](list)
        for memory in await memories.read(source, ids, owners.values()):
            if not memory.forgotten_at:
                fields = {name: getattr(memory, name) for name in Draft.__dataclass_fields__}
                drafts[owners[memory.id]].append(Draft(**fields))
        for owner, batch in drafts.items():
            await target.transaction(partial(memories.add, owner=owner, drafts=batch))
        traces = await memories.traces(source, ids, owners.values())
        await target.transaction(partial(memories.add_traces, traces=traces))


async def _copy_rest(source: Database, target: Database) -> None:
    async for items in _pages(source, "store", ("prefix", "key"), f"split_part(prefix, '.', 1) <> '{ROOT}'"):
        sealed = [item | {"value": seal(target.codec, unseal(source.codec, item["value"]))} for item in items]
        await _insert(target, "store", sealed)
    async for signals in _pages(source, "threadkeep_signals", ("id",)):
        sealed = [row | {"value": target.codec.dump(source.codec.load(row["value"]))} for row in signals]
        await _insert(target, "threadkeep_signals", sealed)
    for table, order in _PLAIN.items():
        async for rows in _pages(source, table, order):
            await _insert(target, table, rows)


async def _pages(
    db: Database, table: str, order: tuple[str, ...], where: str = "true"
) -> AsyncIterator[list[dict[str, Any]]]:
    columns, after = ", ".join(order), ""
    last: dict[str, Any] = {}
    while found := await db.rows(
        f"SELECT to_jsonb(t) AS row FROM {table} t WHERE {where} {after} ORDER BY {columns} LIMIT {_PAGE}",
        last,
        prepare=False,
    ):
        yield [each["row"] for each in found]
        last = found[-1]["row"]
        after = f"AND ({columns}) > ({', '.join(f'%({name})s' for name in order)})"


async def _insert(db: Database, table: str, rows: list[dict[str, Any]]) -> None:
    await db.rows(
        f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %(rows)s) ON CONFLICT DO NOTHING",
        {"rows": to_json(rows).decode()},
        prepare=False,
    )
