"""Threads and runs as the protocol lists them, and all SQL on the metadata that clients attach to them."""

from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from threadkeep.access.principal import Principal, Reach
from threadkeep.access.views import OWN_METADATA, own_metadata
from threadkeep.database.ids import checked_name
from threadkeep.database.metadata import MAX_METADATA, checked_metadata, contains
from threadkeep.database.pool import Database, Transaction
from threadkeep.errors import UsageError
from threadkeep.server.errors import Forbidden, Unsupported
from threadkeep.server.work import BY_CUSTOMER
from threadkeep.tables import thread_rows
from threadkeep.tables.run_record import RunRecord, Status
from threadkeep.tables.thread_listing import Thread

ThreadStatus = Literal["idle", "busy", "interrupted", "error"]
RunStatus = Literal["pending", "running", "error", "success", "timeout", "interrupted"]
Order = Literal["thread_id", "created_at", "updated_at", "state_updated_at"]

UNBOUND = ""
"""The graph of a thread that was made without naming one. Its first run does."""

_OPEN = "ended_at IS NULL AND start_at IS NULL"
_STATUS = """CASE WHEN r.asking THEN 'interrupted' WHEN NOT r.asking THEN 'busy'
    WHEN standing = 'failed' THEN 'error' ELSE 'idle' END"""
_SELECT = f"""
SELECT t.id AS thread_id, created_at, updated_at, metadata, {_STATUS} AS status, graph, user_id, tenant
FROM threadkeep_threads t LEFT JOIN LATERAL (
    SELECT status = 'awaiting_human' AND (due_at <= now()) IS NOT TRUE AS asking FROM threadkeep_runs
    WHERE thread_id = t.id AND {_OPEN} ORDER BY seq LIMIT 1) r ON true
"""
# For each status, a test that an index can serve, and that all threads with that status pass.
_LIKELY = {
    "interrupted": "standing = 'awaiting_human'",
    "error": "standing = 'failed'",
    "busy": """t.id = ANY (ARRAY(SELECT thread_id FROM threadkeep_runs WHERE status IN ('queued', 'running',
        'awaiting_tool') OR (due_at <= now() AND ended_at IS NULL)))""",
    "idle": "true",
}
_RUN_STATUS: dict[Status, RunStatus] = {
    Status.QUEUED: "pending",
    Status.AWAITING_HUMAN: "interrupted",
    Status.CANCELLED: "interrupted",
    Status.SUCCEEDED: "success",
    Status.FAILED: "error",
}


class Labels(NamedTuple):
    """What a new thread is made with."""

    graph: str | None
    user: str | None
    tenant: str | None
    metadata: dict[str, Any]


def split(only: str | None, metadata: dict[str, Any] | None) -> tuple[str | None, str | None, dict[str, Any]]:
    """The graph and the user that a thread's metadata names, and the rest of it. `only` is the one user allowed."""
    rest = dict(checked(metadata))
    graph, user = (
        None if (value := rest.pop(key, None)) is None else checked_name(key, value)
        for key in ("graph_id", "user_id")
    )
    if only is not None and user not in (None, only):
        raise Forbidden(f"{only} may reach only their own threads.")
    return graph, only or user, rest


def checked(metadata: dict[str, Any] | None) -> dict[str, Any]:
    if len(to_json(metadata)) > MAX_METADATA:
        raise UsageError(f"Metadata may have {MAX_METADATA:,} bytes at most.")
    return storable(metadata or {})


def storable(data: dict[str, Any]) -> dict[str, Any]:
    """The data, if Postgres takes it as `jsonb`."""
    text = to_json(data)
    if b"\\u0000" in text.replace(b"\\\\", b"") or to_json(data, inf_nan_mode="null") != text:
        raise UsageError("Metadata and store items cannot hold a NUL character or an infinite number.")
    return data


async def create(db: Database, id: str, labels: Labels, claimed: str | None = None) -> bool:
    """Whether the thread is new. One that stock LangGraph wrote is left for `threadkeep adopt`."""
    tried, options = False, {thread_rows.CLAIMED: claimed} if claimed else None
    graph, user, tenant, metadata = labels

    async def insert(tx: Transaction) -> bool:
        nonlocal tried
        stock = await tx.rows("SELECT 1 FROM checkpoints WHERE thread_id = %(id)s LIMIT 1", {"id": id})
        # The answer to an earlier commit may have been lost.
        tried |= not stock and await thread_rows.create(
            tx, id, graph or UNBOUND, user, tenant=tenant, metadata=metadata, options=options
        )
        return tried

    id = checked_name("thread_id", id)
    return await db.transaction(insert)


async def relabel(db: Database, caller: Principal, id: str, metadata: dict[str, Any]) -> None:
    async def merge(tx: Transaction) -> None:
        await thread_rows.lock(tx, id)
        [row] = await tx.rows("SELECT metadata FROM threadkeep_threads WHERE id = %(id)s", {"id": id})
        await thread_rows.set_metadata(tx, id, merged(caller, tx.codec.load(row["metadata"]) or {}, metadata))

    await db.transaction(merge)


def merged(caller: Principal, held: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A customer's keys are kept twice: for staff beside the others, none of which they replace, and for themselves."""
    if not caller.is_customer:
        return checked_metadata(held | given)
    own = own_metadata(held)
    free = {key: value for key, value in given.items() if key not in held or (key, held[key]) in own.items()}
    return checked_metadata(held | free | {OWN_METADATA: own | given}) if given else held


def labelled(thread: Thread) -> dict[str, Any]:
    """Its metadata as the protocol has it."""
    return thread.metadata | {
        k: v for k, v in {"graph_id": thread.graph, "user_id": thread.user}.items() if v
    }


async def is_child(db: Database, id: str) -> bool:
    query = "SELECT 1 FROM threadkeep_threads WHERE id = %(id)s AND ancestors IS NOT NULL"
    return bool(await db.rows(query, {"id": id}))


async def threads(
    db: Database,
    caller: Principal,
    reach: Reach,
    *,
    ids: list[str] | None = None,
    metadata: dict[str, Any] | None = None,
    status: ThreadStatus | None = None,
    tenant: str | None = None,
    sort_by: Order = "updated_at",
    sort_order: Literal["asc", "desc"] = "desc",
    limit: int = 1,
    offset: int = 0,
) -> list[dict[str, Any]]:
    where, params = _matching(db, caller, reach, ids, metadata, status, tenant)
    column = {"thread_id": "t.id", "created_at": "created_at"}.get(sort_by, "updated_at")
    rows = await db.rows(
        f"{_SELECT} WHERE {where} ORDER BY {column} {sort_order}, t.id {sort_order} LIMIT %(limit)s OFFSET %(offset)s",
        params | {"limit": limit, "offset": offset},
        prepare=False,
    )
    for row in rows:
        own = {"graph_id": row.pop("graph"), "user_id": row.pop("user_id")}
        row["metadata"] = (db.codec.load(row["metadata"]) or {}) | {k: v for k, v in own.items() if v}
    return rows


async def count(
    db: Database,
    caller: Principal,
    reach: Reach,
    metadata: dict[str, Any] | None,
    status: ThreadStatus | None,
    tenant: str | None,
) -> int:
    where, params = _matching(db, caller, reach, None, metadata, status, tenant)
    [row] = await db.rows(f"SELECT count(*) AS n FROM ({_SELECT} WHERE {where}) found", params, prepare=False)
    return int(row["n"])


def _matching(
    db: Database,
    caller: Principal,
    reach: Reach,
    ids: list[str] | None,
    metadata: dict[str, Any] | None,
    status: ThreadStatus | None,
    tenant: str | None,
) -> tuple[str, dict[str, Any]]:
    """The test for the threads that match and that are in reach, and its parameters."""
    graph, user, metadata = split(reach.user, metadata)
    its_graph, its_user, required = split(None, dict(reach.metadata))
    if caller.is_customer:  # to search others' keys would be to read them
        own = {key: value for key, value in metadata.items() if (key, value) not in required.items()}
        metadata = {OWN_METADATA: own} if own else {}
    if (metadata or required) and db.codec.cipher:
        raise Unsupported("Metadata is encrypted here, so only graph_id and user_id can be searched for.")
    tests = (
        (ids, "t.id = ANY (%(ids)s)"),
        (tenant, "tenant = %(tenant)s"),
        (caller.tenant, "tenant = %(its_tenant)s"),
        (caller.confined and not caller.tenant, "tenant IS NULL"),
        (caller.is_customer, "ancestors IS NULL"),
        (graph, "graph = %(graph)s"),
        (user, "user_id = %(user)s"),
        (metadata, contains("t", "metadata")),
        (its_graph, "graph = %(its_graph)s"),
        (its_user, "user_id = %(its_user)s"),
        (required, contains("t", "required")),
        (status, f"{_LIKELY[status or 'idle']} AND {_STATUS} = %(status)s"),
    )
    where = " AND ".join(test for given, test in tests if given) or "true"
    params = {
        "ids": [checked_name("thread_id", id) for id in ids or ()],
        "metadata": to_json(metadata).decode(),
        "required": to_json(required).decode(),
        "its_graph": its_graph,
        "its_user": its_user,
        "tenant": tenant and checked_name("tenant", tenant),
        "its_tenant": caller.tenant,
    }
    return where, params | {"graph": graph, "user": user, "status": status}


async def run_metadata(db: Database, runs: list[RunRecord]) -> list[dict[str, Any]]:
    query = "SELECT id, metadata FROM threadkeep_runs WHERE id = ANY (%(ids)s::uuid[])"
    found = {row["id"]: row["metadata"] for row in await db.rows(query, {"ids": [run.id for run in runs]})}
    return [db.codec.load(found.get(run.id)) or {} for run in runs]


def run_status(run: RunRecord) -> RunStatus:
    return "running" if run.status.waiting and not run.at_rest else _RUN_STATUS.get(run.status, "running")


def own_statuses(status: RunStatus) -> list[Status]:
    """The statuses of which `run_status` can make this one."""
    direct = [own for own in Status if _RUN_STATUS.get(own, "running") == status]
    return [*direct, Status.AWAITING_HUMAN] if status == "running" else direct


async def runs(db: Database, caller: Principal, found: list[RunRecord]) -> list[dict[str, Any]]:
    return [
        {
            "run_id": run.id,
            "thread_id": caller.name_of(run.thread_id),
            "assistant_id": run.graph,
            "created_at": run.created_at,
            "updated_at": run.moves[-1][1],
            "status": run_status(run),
            "metadata": asked.get("metadata", {}) if asked.get(BY_CUSTOMER) or not caller.is_customer else {},
            "kwargs": {},
            "multitask_strategy": asked.get("multitask_strategy", "enqueue"),
            "cancel_reason": run.stop_reason if run.status == Status.CANCELLED else None,
        }
        for run, asked in zip(found, await run_metadata(db, found), strict=True)
    ]
