"""Exports a thread and its children as one JSON document, and imports it."""

import base64
import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import chain
from typing import Any

import ormsgpack
from pydantic_core import to_jsonable_python

from threadkeep.database.codec import Codec
from threadkeep.database.ids import checked_name
from threadkeep.database.pool import Database, Transaction
from threadkeep.database.read_only import View
from threadkeep.engine import holds
from threadkeep.errors import UsageError
from threadkeep.history import outside
from threadkeep.maintenance import checksum
from threadkeep.maintenance.erasure import TABLES, Table, readmit
from threadkeep.memory import records as memories
from threadkeep.memory.bank import Bank
from threadkeep.memory.item import Draft, Memory, Owner, Visitor, readable
from threadkeep.memory.recall import ID, visible
from threadkeep.tables import thread_rows

FORMAT, VERSION = "threadkeep-thread", 1
_BATCH_BYTES = 4 * 2**20
_PLAIN = Codec()
_BLOB_KEY = ("thread_id", "checkpoint_ns", "channel", "version")
# These mean something in one database only, or are worked out by it.
_LOCAL = ["seq", "epoch", "owner", "lease_until", "of_tenant", "of_user"]


async def export(view: View, thread_id: str, state: Any) -> dict[str, Any]:
    """The thread as JSON data, decrypted. `state` is for people; the tables are what an import reads."""
    tables: dict[str, list[dict[str, Any]]] = {}
    [below] = await view.rows("SELECT threadkeep_descendants(ARRAY[%(id)s]) AS ids", {"id": thread_id})
    blobs: dict[str, list[bytes]] = {id: [] for id in (thread_id, *below["ids"])}
    for table in TABLES:
        where, named = f"{table.key} = ANY(%(ids)s)", []
        if table.shared:
            where += f" OR {table.order} = ANY(%(named)s)"
            rows = await view.rows(
                f"SELECT {table.order} AS name FROM {table.name} WHERE thread_id IS NULL", {}
            )
            everything = b"".join(chain(*blobs.values()))
            named = [row["name"] for row in rows if row["name"].encode() in everything]
        rows = await view.rows(
            f"SELECT to_jsonb(t) - %(local)s::text[] AS row, {table.typed[1] if table.typed else 'NULL'} AS data "
            f"FROM {table.name} t WHERE {where} ORDER BY {table.order}",
            {"ids": list(blobs), "named": named, "local": [*_LOCAL, *(table.typed or ())[1:]]},
            prepare=False,
        )
        tables[table.name] = [found["row"] for found in rows]
        for found in rows:
            row = found["row"]
            row.update({name: _PLAIN.dump(view.codec.load(row[name])) for name in table.content})
            if table.typed and found["data"] is not None:
                kind, data = table.typed
                row[kind], blob = view.codec.unseal((row[kind], found["data"]))
                row[data] = base64.b64encode(blob).decode()
                blobs[row[table.key]].append(blob)
    remembered: dict[int, Memory] = {}
    forgotten: list[dict[str, Any]] = []
    for thread in tables["threadkeep_threads"]:
        visitor = Visitor(id := thread["id"], thread["user_id"], thread["tenant"])
        owners = readable(visitor, await thread_rows.origins(view, id))
        mentioned = {found for blob in blobs[id] for found in ID.findall(blob.decode("latin-1"))}
        cited = [m for m in await visible(view, owners, mentioned) if m.scope != "shared"]
        remembered |= {m.seq: m for m in (*await memories.search(view, thread_id=id), *cited)}
        forgotten += await memories.traces(view, mentioned, owners)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "thread_id": thread_id,
        "state": state,
        "memories": to_jsonable_python([remembered[seq] for seq in sorted(remembered)]),
        "forgotten": forgotten,
        "tables": tables,
    }
    return checksum.added(document)


async def restore(db: Database, memory: Bank, document: Any) -> str:
    """Store an exported thread under its own id, and return that. If its user was erased, they are readmitted."""
    document = _verified(document)
    thread_id = checked_name("thread_id", document.get("thread_id"))
    try:
        ids, batches = _prepared(dict(document["tables"]), thread_id, db.codec)
        remembered = [_memory(item, thread_id) for item in document["memories"]]
        forgotten, root = document["forgotten"], document["tables"]["threadkeep_threads"][0]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"The export is damaged ({error}). Nothing was imported.") from None
    sent = False

    async def insert(tx: Transaction) -> None:
        nonlocal sent
        if sent and await tx.rows("SELECT 1 FROM threadkeep_threads WHERE id = %(id)s", {"id": thread_id}):
            return  # it landed, and the answer to its commit was lost
        for id in ids:
            await outside.refuse_existing(tx, id)
        if root.get("user_id") is not None:
            await readmit(tx, root["user_id"], root.get("tenant"))
        for table, columns, rows in batches:
            await tx.rows(
                f"INSERT INTO {table.name} ({columns}) SELECT {columns} "
                f"FROM json_populate_recordset(NULL::{table.name}, %(rows)s) WITH ORDINALITY ORDER BY ordinality"
                + (" ON CONFLICT DO NOTHING" if table.shared else ""),
                {"rows": rows},
                prepare=False,
            )
        await holds.hold_imported(tx, ids)
        await tx.rows("SELECT threadkeep_reopen_unknown_calls(%(ids)s)", {"ids": ids})
        for owner, draft in remembered:
            await memories.add(tx, owner, [draft])
        await memories.add_traces(tx, forgotten)
        sent = True

    if remembered or forgotten:
        await memory.make_tables()
    await db.transaction(insert)
    return thread_id


def _verified(document: Any) -> dict[str, Any]:
    """The export as it was made."""
    if not isinstance(document, Mapping) or document.get("format") != FORMAT:
        raise UsageError(f'This is not an exported thread: it is no JSON object with "format": "{FORMAT}".')
    if (version := document.get("version")) != VERSION:
        raise UsageError(f"The export has version {version!r:.20}, and this release reads version {VERSION}.")
    if (original := checksum.verified(document)) is None:
        raise UsageError(
            "A value in the export was changed after it was made, by hand or by a tool that rewrites dates, "
            "text or numbers: its checksum does not match. Nothing was imported. Import the original file, "
            "then edit the thread."
        )
    return original


def _prepared(
    tables: dict[str, Any], thread_id: str, codec: Codec
) -> tuple[list[str], list[tuple[Table, str, str]]]:
    """The ids of the thread and its children, and the table, columns and rows of each statement."""
    if codec.cipher:
        tables["checkpoints"], tables["checkpoint_blobs"] = _without_inline_values(tables)
    if unknown := tables.keys() - {table.name for table in TABLES}:
        raise ValueError(f"this release has no table {min(unknown)!r}")
    root, *children = tables["threadkeep_threads"]
    if root["id"] != thread_id or any(thread_id not in child["ancestors"] for child in children):
        raise ValueError("it does not hold one thread and its children")
    ids = [thread_id, *(child["id"] for child in children)]
    return ids, [
        (table, *batch)
        for table in TABLES
        for batch in _batches([_stored(table, row, ids, codec) for row in tables.get(table.name, ())])
    ]


def _stored(table: Table, exported: dict[str, Any], ids: list[str], codec: Codec) -> dict[str, Any]:
    if exported[table.key] not in ids and not (table.shared and exported[table.key] is None):
        raise ValueError(f"a row of {table.name} belongs to another thread")
    row: dict[str, Any] = exported | {
        name: codec.dump(_PLAIN.load(exported.get(name))) for name in table.content
    }
    if table.typed:
        kind, data = table.typed
        row[kind], blob = codec.seal((row[kind], base64.b64decode(row.get(data) or "", validate=True)))
        row[data] = "\\x" + blob.hex()
    return row


def _batches(rows: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    """The columns, and as many rows as make a statement of a modest size."""
    names = sorted({name for row in rows for name in row})
    if odd := [name for name in names if not name.isidentifier() or not name.isascii()]:
        raise ValueError(f"there is no column {odd[0]!r}")
    texts: list[str] = []
    size = 0
    for at, row in enumerate(rows, 1):
        texts.append(json.dumps(row))
        if (size := size + len(texts[-1])) > _BATCH_BYTES or at == len(rows):
            yield ", ".join(f'"{name}"' for name in names), f"[{','.join(texts)}]"
            texts, size = [], 0


def _without_inline_values(tables: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """The checkpoints and blobs, with the scalars that a checkpoint holds in its JSON moved to blobs."""
    blobs = {
        tuple(row[name] for name in _BLOB_KEY): row
        for row in tables["checkpoint_blobs"]
        if row["type"] != "empty"
    }
    checkpoints = []
    for row in tables["checkpoints"]:
        body, inline = row["checkpoint"], dict[str, Any]()
        for channel, value in body.get("channel_values", {}).items():
            if value is None:
                inline[channel] = None
                continue
            key = row["thread_id"], row["checkpoint_ns"], channel, str(body["channel_versions"][channel])
            blob = {"type": "msgpack", "blob": base64.b64encode(ormsgpack.packb(value)).decode()}
            blob |= dict(zip(_BLOB_KEY, key, strict=True))
            if blobs.setdefault(key, blob)["blob"] != blob["blob"]:
                inline[channel] = True  # it only marks a snapshot's blob
        checkpoints.append(row | {"checkpoint": body | {"channel_values": inline}})
    return checkpoints, list(blobs.values())


def _memory(item: dict[str, Any], thread_id: str) -> tuple[Owner, Draft]:
    name = {"shared": Owner.shared(None).name, "user": item["user"], "thread": item["thread_id"] or thread_id}
    return Owner(item["scope"], name[item["scope"]], item.get("tenant")), Draft(
        **{name: item[name] for name in ("id", "text", "data", "kind", "source", "thread_id", "call_id")},
        created_at=datetime.fromisoformat(item["created_at"]),
    )
