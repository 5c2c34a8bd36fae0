"""Memories' rows: ours, and their items in LangGraph's `store` table. Writers hold the owner's row."""

import json
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Unpack, get_args

from psycopg.rows import DictRow
from pydantic_core import to_json

from threadkeep.database.codec import Codec
from threadkeep.database.filters import Filters, check_choice, listing
from threadkeep.database.ids import checked_name, id_range, only
from threadkeep.database.pool import Params, Sql
from threadkeep.memory import words
from threadkeep.memory.fingerprints import Fingerprint
from threadkeep.memory.item import Draft, Kind, Memory, MemoryScope, Owner, searchable
from threadkeep.memory.sealing import seal, unseal
from threadkeep.memory.terms import terms

BATCH = 200
_CHARACTERS_AT_ONCE = 20_000

_FROM = "threadkeep_memories m JOIN threadkeep_memory_owners o ON o.id = m.owner"
_SELECT = f"""
SELECT m.id, seq, kind, scope, name, tenant, source, thread_id, call_id, created_at, forgotten_at, forgotten_by,
    owner, slot, digest, echo FROM {_FROM}
"""
# An owner of no tenant has an empty one, so that a unique constraint covers it.
_IS_USER = "scope = 'user' AND name = %(user)s AND tenant = %(tenant)s"
# Not left to the join, which cannot give one owner's memories in order.
_OF_USER = f"owner = (SELECT id FROM threadkeep_memory_owners WHERE {_IS_USER})"
_LOCK = """
INSERT INTO threadkeep_memory_owners AS o (scope, name, tenant, secret, sealed)
VALUES (%(scope)s, %(name)s, coalesce(%(tenant)s, ''), %(secret)s, %(sealed)s)
ON CONFLICT (scope, name, tenant) DO UPDATE SET slots = o.slots RETURNING *
"""
_LOCK_OWNERS = """
SELECT FROM threadkeep_memory_owners
WHERE id IN (SELECT owner FROM threadkeep_memories WHERE id = ANY(%(ids)s::uuid[])) ORDER BY id FOR NO KEY UPDATE
"""
_ORPHAN = """
UPDATE threadkeep_memories SET thread_id = NULL, call_id = NULL WHERE id = ANY(%(ids)s::uuid[])
"""
_INSERT = """
WITH r AS (
    SELECT * FROM jsonb_to_recordset(%(rows)s) r (id uuid, slot integer, kind text, source text, thread_id text,
        call_id uuid, digest bigint, words bigint[], echo text, created_at timestamptz, value jsonb)
), counted AS (
    UPDATE threadkeep_memory_owners SET slots = greatest(slots, (SELECT max(slot) + 1 FROM r)) WHERE id = %(owner)s
), items AS (
    INSERT INTO store (prefix, key, value) SELECT %(prefix)s, id::text, value FROM r
    ON CONFLICT (prefix, key) DO UPDATE SET value = excluded.value
)
INSERT INTO threadkeep_memories (id, owner, slot, kind, source, thread_id, call_id, digest, words, echo, created_at)
SELECT id, %(owner)s, slot, kind, source, thread_id, call_id, digest, words, echo, coalesce(created_at, now())
FROM r ORDER BY slot
ON CONFLICT (id) DO UPDATE SET digest = excluded.digest, words = excluded.words, echo = excluded.echo,
    embedder = NULL
"""
_KEYS = "unnest(%(prefixes)s::text[], %(keys)s::text[]) k (prefix, key)"
_FORGET = """
UPDATE threadkeep_memories SET forgotten_at = now(), forgotten_by = %(by)s,
    digest = NULL, words = NULL, embedder = NULL, vector = NULL
WHERE id = ANY(%(ids)s::uuid[]) AND forgotten_at IS NULL
"""
MARK_EMBEDDED = """
UPDATE threadkeep_memories m SET embedder = %(model)s, vector = r.sealed
FROM jsonb_to_recordset(%(rows)s) r (id uuid, sealed text) WHERE m.id = r.id AND forgotten_at IS NULL
"""


@dataclass(frozen=True)
class OwnerRow:
    """An owner as stored: the `secret` that keys its hashes, and how many `slots` its memories have taken."""

    id: int
    owner: Owner
    secret: bytes
    slots: int


async def owner_rows(db: Sql, owners: Sequence[Owner]) -> list[OwnerRow]:
    """The rows of those owners that have any memory, in the order given."""
    rows = await db.rows(
        """
        SELECT o.* FROM unnest(%(scopes)s::text[], %(names)s::text[], %(tenants)s::text[])
            WITH ORDINALITY k (scope, name, tenant, place)
        JOIN threadkeep_memory_owners o USING (scope, name, tenant) ORDER BY place
        """,
        {"scopes": [owner.scope for owner in owners], "names": [owner.name for owner in owners]}
        | {"tenants": [owner.tenant or "" for owner in owners]},
    )
    return [_owner_row(row, db.codec) for row in rows]


async def add(tx: Sql, owner: Owner, drafts: Sequence[Draft]) -> list[str]:
    """Store the drafts, and return their ids. One that repeats a memory gets that memory's id."""
    owner_row = await _lock(tx, owner)
    digests = [_digest(owner_row, draft) for draft in drafts]
    rows = await tx.rows(
        f"{_SELECT} WHERE m.id = ANY(%(ids)s::uuid[]) OR digest = ANY(%(digests)s::bigint[])",
        {"ids": [draft.id for draft in drafts], "digests": digests},
        prepare=False,
    )
    stored, live = {row["id"] for row in rows}, {m.id for m in await _memories(tx, rows)}
    known = {row["digest"]: row["id"] for row in rows if row["id"] in live and row["owner"] == owner_row.id}
    ids, new = [], list[Draft]()
    for draft, digest in zip(drafts, digests, strict=True):
        if draft.id not in stored and digest not in known:
            known[digest] = draft.id
            new.append(draft)
        ids.append(draft.id if draft.id in stored else known[digest])
    await _write(tx, owner_row, dict(enumerate(new, owner_row.slots)))
    return ids


async def read(db: Sql, ids: Collection[str], owners: Collection[Owner]) -> list[Memory]:
    """Those of `owners`' memories that have these whole ids, forgotten ones too, oldest first."""
    return await _memories(db, [row for row in await _rows(db, ids) if _owner(row) in owners])


async def get(db: Sql, id: str, owners: Collection[Owner] | None = None, tenant: str | None = None) -> Memory:
    """By its id or the start of it. One that is not among `owners`', or not the `tenant`'s, is not found."""
    rows = await db.rows(f"{_SELECT} WHERE m.id BETWEEN %(low)s AND %(high)s", id_range("memory", id))
    rows = [
        row for row in rows if (owners is None or _owner(row) in owners) and tenant in (None, row["tenant"])
    ]
    return only("memory", id, await _memories(db, rows))


async def at(db: Sql, places: Sequence[tuple[int, int]]) -> list[Memory]:
    """The memories in these owners' slots, in that order."""
    rows = await db.rows(
        f"""
        SELECT found.* FROM unnest(%(owners)s::bigint[], %(slots)s::integer[]) WITH ORDINALITY k (o, s, place),
        LATERAL ({_SELECT} WHERE owner = k.o AND slot = k.s AND forgotten_at IS NULL LIMIT 1) found ORDER BY place
        """,
        {"owners": [owner for owner, _ in places], "slots": [slot for _, slot in places]},
    )
    return await _memories(db, rows)


async def owners_of(db: Sql, ids: Collection[str]) -> dict[str, Owner]:
    return {row["id"]: _owner(row) for row in await _rows(db, ids)}


async def search(
    db: Sql,
    *,
    scope: str | None = None,
    kind: str | None = None,
    thread_id: str | None = None,
    forgotten: bool = False,
    **filters: Unpack[Filters],
) -> list[Memory]:
    check_choice("scope", scope, get_args(MemoryScope))
    check_choice("kind", kind, get_args(Kind))
    tests = ["forgotten_at IS NOT NULL" if forgotten else "forgotten_at IS NULL"]
    # These two are the owner's, since a memory need not come from a thread.
    user, tenant = filters.pop("user", None), filters.pop("tenant", None)
    whose = {"tenant": "" if tenant is None else checked_name("tenant", tenant)}
    if user is not None:
        whose["user"] = checked_name("user", user)
        tests.append(_OF_USER)
    elif tenant is not None:
        tests.append("o.tenant = %(tenant)s")
    equal: dict[str, object] = {"scope": scope, "kind": kind, "thread_id": thread_id}
    tail, params = listing(equal, *tests, codec=db.codec, **filters)
    return await _memories(db, await db.rows(_SELECT + tail, params | whose, prepare=False))


async def forget(tx: Sql, ids: list[str], by: str | None) -> None:
    """Delete what the memories say, with their words and vectors. Their ids stay, for threads that cite them."""
    await tx.rows(_LOCK_OWNERS, {"ids": ids}, prepare=False)
    await words.remove(tx, ids)
    await _delete_items(tx, await owners_of(tx, ids))
    await tx.rows(_FORGET, {"ids": ids, "by": by}, prepare=False)


async def fingerprints(db: Sql, ids: Collection[str], owners: Collection[Owner]) -> list[Fingerprint]:
    """Those of the memories that are forgotten."""
    rows = [row for row in await _rows(db, ids) if row["forgotten_at"] and _owner(row) in owners]
    return [Fingerprint(*db.codec.load(row["echo"])) for row in rows if row["echo"]]


async def traces(db: Sql, ids: Collection[str], owners: Collection[Owner]) -> list[dict[str, Any]]:
    """What is left of those of the memories that are forgotten, for `add_traces` in another database."""
    return [
        {name: row[name] for name in ("id", "kind", "source", "forgotten_by")}
        | _owner(row)._asdict()
        | {"echo": db.codec.load(row["echo"]), "at": row["forgotten_at"].isoformat()}
        for row in await _rows(db, ids)
        if row["forgotten_at"] and _owner(row) in owners
    ]


async def add_traces(tx: Sql, traces: Sequence[dict[str, Any]]) -> None:
    for trace in traces:
        owner_row = await _lock(tx, _owner(trace))
        await tx.rows(
            """
            WITH o AS (UPDATE threadkeep_memory_owners SET slots = slots + 1 WHERE id = %(owner)s)
            INSERT INTO threadkeep_memories
                (id, owner, slot, kind, source, echo, created_at, forgotten_at, forgotten_by)
            VALUES (%(id)s, %(owner)s, %(slot)s, %(kind)s, %(source)s, %(echo)s, %(at)s, %(at)s, %(forgotten_by)s)
            ON CONFLICT (id) DO NOTHING
            """,
            trace | {"owner": owner_row.id, "slot": owner_row.slots, "echo": tx.codec.dump(trace["echo"])},
        )


async def hold(tx: Sql, owner_row: OwnerRow) -> None:
    await tx.rows(
        "SELECT FROM threadkeep_memory_owners WHERE id = %(id)s FOR NO KEY UPDATE", {"id": owner_row.id}
    )


async def erase_user(tx: Sql, user: str, tenant: str | None) -> None:
    """Leave no trace of a user's memories."""
    await _erase_owners(tx, _IS_USER, {"user": user, "tenant": tenant or ""})


async def erase_threads(tx: Sql, thread_ids: Collection[str]) -> None:
    """Erase the memories that came from these threads. Each stays as a forgotten one, since others may cite it."""
    await _erase_owners(tx, "scope = 'thread' AND name = ANY(%(ids)s)", {"ids": list(thread_ids)})
    query = "SELECT id FROM threadkeep_memories WHERE thread_id = ANY(%(threads)s)"
    if ids := [row["id"] for row in await tx.rows(query, {"threads": list(thread_ids)})]:
        await forget(tx, ids, None)
        await tx.rows(_ORPHAN, {"ids": ids}, prepare=False)


async def _erase_owners(tx: Sql, where: str, params: Params) -> None:
    rows = await tx.rows(f"DELETE FROM threadkeep_memory_owners WHERE {where} RETURNING *", params)
    if rows:
        await words.clear(tx, [row["id"] for row in rows])
        prefixes = [_owner(row).prefix for row in rows]
        await tx.rows("DELETE FROM store WHERE prefix = ANY(%(prefixes)s)", {"prefixes": prefixes})


async def _lock(tx: Sql, owner: Owner) -> OwnerRow:
    fresh = {
        **owner._asdict(),
        "secret": tx.codec.dump(secrets.token_hex(32)),
        "sealed": bool(tx.codec.cipher),
    }
    [row] = await tx.rows(_LOCK, fresh)
    if row["sealed"] or not fresh["sealed"]:
        return _owner_row(row, tx.codec)
    # Encryption has been turned on. Words hashed under the old, readable secret could be guessed.
    [row] = await tx.rows(
        "UPDATE threadkeep_memory_owners SET secret = %(secret)s, sealed = true WHERE id = %(id)s RETURNING *",
        fresh | {"id": row["id"]},
    )
    owner_row = _owner_row(row, tx.codec)
    await words.clear(tx, [owner_row.id])
    for start in range(0, owner_row.slots, BATCH):
        rows = await tx.rows(
            f"{_SELECT} WHERE owner = %(id)s AND slot >= %(start)s AND slot < %(end)s AND forgotten_at IS NULL",
            {"id": owner_row.id, "start": start, "end": start + BATCH},
        )
        slots, old = {row["id"]: row["slot"] for row in rows}, await _memories(tx, rows)
        await _delete_items(tx, dict.fromkeys(slots, owner))  # and with them, their readable vectors
        await _write(tx, owner_row, {slots[memory.id]: memory for memory in old})
    return owner_row


async def _write(tx: Sql, owner_row: OwnerRow, by_slot: dict[int, Any]) -> None:
    rows, size = [], 0
    for count, (slot, memory) in enumerate(by_slot.items(), 1):
        about = {name: getattr(memory, name) for name in ("id", "kind", "source", "thread_id", "call_id")}
        found_by = [*terms(text := searchable(memory)), words.kind_term(memory.kind)]
        rows.append(
            {
                **about,
                "slot": slot,
                "created_at": memory.created_at,
                "digest": _digest(owner_row, memory),
                "words": [words.hashed(owner_row.secret, term) for term in found_by],
                "echo": tx.codec.dump(Fingerprint.of(owner_row.secret, memory.text)),
                "value": about
                | _whose(owner_row.owner)
                | seal(tx.codec, {"text": memory.text, "data": memory.data}),
            }
        )
        # A transaction that is idle for long loses its locks, and stemming is slow.
        if (size := size + len(text)) > _CHARACTERS_AT_ONCE or count == len(by_slot):
            await tx.rows(
                _INSERT,
                {"rows": to_json(rows).decode(), "owner": owner_row.id, "prefix": owner_row.owner.prefix},
            )
            await words.add(tx, [row["id"] for row in rows])
            rows, size = [], 0


async def _delete_items(tx: Sql, owners: dict[str, Owner]) -> None:
    await tx.rows(
        f"DELETE FROM store s USING {_KEYS} WHERE (s.prefix, s.key) = (k.prefix, k.key)",
        _keys(owners),
        prepare=False,
    )


async def _rows(db: Sql, ids: Collection[str]) -> list[DictRow]:
    query = f"{_SELECT} WHERE m.id = ANY(%(ids)s::uuid[]) ORDER BY seq"
    return await db.rows(query, {"ids": list(ids)}, prepare=False)


async def _memories(db: Sql, rows: Sequence[DictRow]) -> list[Memory]:
    """A memory whose item has left the store since its row was read is left out."""
    live = {row["id"]: _owner(row) for row in rows if not row["forgotten_at"]}
    # Apart from the rows, since `store` does not exist until something has been remembered.
    query = f"""
        SELECT s.* FROM {_KEYS}, LATERAL (
            SELECT key, value FROM store WHERE prefix = k.prefix AND key = k.key LIMIT 1
        ) s
    """
    items = await db.rows(query, _keys(live)) if live else []
    values = {item["key"]: unseal(db.codec, item["value"]) for item in items}
    copied = Memory.__dataclass_fields__.keys() - {"scope", "user", "tenant", "text", "data"}
    return [
        Memory(
            **{name: row[name] for name in copied},
            **_whose(_owner(row)),
            text=values.get(row["id"], {}).get("text"),
            data=values.get(row["id"], {}).get("data"),
        )
        for row in rows
        if row["forgotten_at"] or row["id"] in values
    ]


def _digest(owner_row: OwnerRow, memory: Draft | Memory) -> int:
    said = [memory.kind, " ".join((memory.text or "").split()), memory.data or None]
    return words.hashed(owner_row.secret, json.dumps(said, sort_keys=True))


def _keys(owners: dict[str, Owner]) -> Params:
    return {"prefixes": [owner.prefix for owner in owners.values()], "keys": list(owners)}


def _whose(owner: Owner) -> dict[str, Any]:
    return {
        "scope": owner.scope,
        "user": owner.name if owner.scope == "user" else None,
        "tenant": owner.tenant,
    }


def _owner(row: DictRow) -> Owner:
    return Owner(row["scope"], row["name"], row.get("tenant") or None)


def _owner_row(row: DictRow, codec: Codec) -> OwnerRow:
    return OwnerRow(row["id"], _owner(row), bytes.fromhex(codec.load(row["secret"])), row["slots"])
