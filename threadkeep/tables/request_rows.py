"""Requests that wait for a person, and every statement that changes one."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal, NamedTuple, Unpack, get_args

from psycopg.rows import DictRow
from psycopg.types.json import Jsonb
from pydantic_core import to_json

from threadkeep.database.codec import Codec
from threadkeep.database.filters import Filters, check_choice, listing
from threadkeep.database.ids import id_range, only
from threadkeep.database.pool import Sql
from threadkeep.tables.batch import Row, Write

Kind = Literal["approval", "doubt", "question", "pause"]
RequestStatus = Literal[
    "pending", "approved", "rejected", "edited", "expired", "answered", "resolved", "withdrawn"
]


@dataclass(frozen=True)
class Vote:
    """One person's approval of a request."""

    by: str
    at: datetime
    reason: str | None = None


@dataclass(frozen=True)
class EarlierCall:
    """A call of the same tool in the same thread, as it stood when the request was opened."""

    id: str
    status: str
    args: dict[str, Any]
    at: datetime
    same_args: bool


@dataclass(frozen=True, kw_only=True)
class Request:
    """Something a run waits for: an `approval` of a call, a call in `doubt`, a `question`, or a `pause`.

    `args` never changes. `final_args` is what was approved. `schema` is the JSON Schema of the arguments, or
    of a question's answer. `earlier` has the latest calls of the same tool in the thread, oldest first.

    `approvers` has names, "group:NAME" and "user:NAME"; `None` is any of the staff. Those who are `barred` may not
    decide. It and the fields after it are what its `Approval` said.
    """

    id: str
    thread_id: str
    run_id: str
    kind: Kind
    status: RequestStatus = "pending"
    call_id: str | None = None
    tool: str | None = None
    args: dict[str, Any] | None = None
    final_args: dict[str, Any] | None = None
    description: str | None = None
    earlier: tuple[EarlierCall, ...] = ()
    question: Any = None
    schema: dict[str, Any] | None = None
    approvers: list[str] | None = None
    quorum: int = 1
    votes: tuple[Vote, ...] = ()
    replaces: str | None = None
    decided_by: str | None = None
    reason: str | None = None
    answer: Any = None
    created_at: datetime | None = None
    expires_at: datetime | None = None
    decided_at: datetime | None = None
    seq: int = 0
    task: str | None = None
    position: int | None = None
    token: str | None = None
    barred: tuple[str, ...] = ()
    editable: tuple[str, ...] | None = None
    on_message: Literal["withdraw", "keep"] = "withdraw"
    remind: float | None = None
    escalate_after: float | None = None
    escalate_to: tuple[str, ...] = ()
    """Those who have yet to be added to its approvers."""
    varies: bool = False
    """Whether its approvers or quorum were worked out from its arguments."""


CONTENT = ("args", "final_args", "description", "earlier", "question", "schema", "votes", "reason", "answer")
# These share the column `terms`, which has those that differ from their default.
TERMS = {f.name: f.default for f in fields(Request)[[f.name for f in fields(Request)].index("barred") :]}

# A request past its time reads as expired at once, whether or not that has been written yet.
_LAPSED = "(status = 'pending' AND expires_at <= clock_timestamp())"
_WAITING = "status = 'pending' AND (expires_at IS NULL OR expires_at > clock_timestamp())"
_COLUMNS = ", ".join(field.name for field in fields(Request) if field.name not in TERMS)
_COLUMNS += f", terms, {_LAPSED} AS lapsed"
_SELECT = f"SELECT {_COLUMNS} FROM threadkeep_requests"
# A condition whose parameters are the fields of an `Approver`.
MAY_DECIDE = (
    """coalesce(approvers, '[""]') ?| %(entries)s AND NOT coalesce(terms -> 'barred' ? %(folded)s, false)"""
)


class Approver(NamedTuple):
    """A person, as a filter: the entries of `approvers` that stand for them, with "" for any of the staff."""

    entries: list[str]
    folded: str


def _opening(name: str, condition: str) -> Write:
    return Write(
        name,
        f"""
        INSERT INTO threadkeep_requests (id, thread_id, run_id, kind, call_id, tool, task, position, args,
            description, earlier, question, schema, approvers, quorum, terms, expires_at, due_at)
        SELECT id, thread_id, run_id, kind, call_id, tool, task, position, args,
            description, earlier, question, schema, approvers, quorum, terms::jsonb,
            now() + expires * interval '1 second', now() + due * interval '1 second'
        FROM fence, jsonb_to_recordset(%({name})s) r (id uuid, run_id uuid, kind text, call_id uuid, tool text,
            task text, position int, args text, description text, question text, schema text, approvers jsonb,
            quorum int, expires float8, due float8, earlier text, terms text)
        WHERE {condition} ON CONFLICT DO NOTHING
        """,
    )


OPEN = _opening("questions", "true")
# Goes in one statement with the call's own row, and lands only if that does.
OPEN_FOR_CALL = _opening("requests", "call_id IN (SELECT id FROM calls)")


def row(request: Request, codec: Codec, *, expires: float | None = None) -> Row:
    """The request, for `OPEN` or `OPEN_FOR_CALL`."""
    times = request.remind, request.escalate_after, expires if request.on_message == "keep" else None
    return _params(request, codec) | {"expires": expires, "due": min(filter(None, times), default=None)}


async def get(sql: Sql, request_id: str) -> Request:
    """The request with this id, or with an id that starts so."""
    rest = " WHERE id BETWEEN %(low)s AND %(high)s LIMIT 2"
    return only(
        "request", request_id, _records(sql, await sql.rows(_SELECT + rest, id_range("request", request_id)))
    )


async def find_all(sql: Sql, ids: list[str]) -> list[Request]:
    rest = " WHERE id = ANY (%(ids)s::uuid[]) ORDER BY seq + 0"
    return _records(sql, await sql.rows(_SELECT + rest, {"ids": ids}, prepare=False))


async def search(
    sql: Sql,
    *,
    thread_id: str | None = None,
    run_id: str | None = None,
    call_id: str | None = None,
    status: str | None = None,
    pending: bool = False,
    children: bool = False,
    approver: Approver | None = None,
    **filters: Unpack[Filters],
) -> list[Request]:
    check_choice("A request's status", status, get_args(RequestStatus))
    equal: dict[str, object] = {"thread_id": thread_id, "run_id": run_id, "call_id": call_id}
    tests = [_WAITING] if pending or status == "pending" else []
    tests += [MAY_DECIDE] if approver else []
    if status == "expired":
        tests.append(f"(status = 'expired' OR {_LAPSED})")
    elif status != "pending":
        equal["status"] = status
    rest, params = listing(equal, *tests, codec=sql.codec, **filters)
    if children and thread_id is not None:
        family, root = "ARRAY[%(root)s] || threadkeep_descendants(ARRAY[%(root)s])", params["thread_id"]
        tests.append(f"thread_id = ANY({family})")
        rest, params = listing(equal | {"thread_id": None}, *tests, codec=sql.codec, **filters)
        # Sorting afterwards keeps a prepared plan on the threads' index, whatever the limit is.
        rest, params["root"] = rest.replace("ORDER BY seq", "ORDER BY seq + 0"), root
    params |= approver._asdict() if approver else {}
    return _records(sql, await sql.rows(_SELECT + rest, params, prepare=None if thread_id else False))


async def still_open(sql: Sql, thread_id: str, id: str | None = None) -> list[Request]:
    """The thread's requests whose end has not been written, expired ones included. With `id`, only that one."""
    rest = f" WHERE {'id = %(id)s' if id else 'thread_id = %(thread_id)s'} AND status = 'pending'"
    return _records(sql, await sql.rows(_SELECT + rest, {"thread_id": thread_id, "id": id}))


async def store(sql: Sql, request: Request) -> Request:
    """Write a vote or a decision. The caller holds the thread's lock."""
    rows = await sql.rows(
        f"""
        UPDATE threadkeep_requests SET status = %(status)s, final_args = %(final_args)s, votes = %(votes)s,
            decided_by = %(decided_by)s, reason = %(reason)s, answer = %(answer)s, token = %(token)s,
            decided_at = CASE %(status)s WHEN 'pending' THEN NULL WHEN 'expired' THEN expires_at ELSE now() END
        WHERE id = %(id)s RETURNING {_COLUMNS}
        """,
        _params(request, sql.codec),
    )
    return _records(sql, rows)[0]


async def reopen(sql: Sql, request: Request) -> Request:
    """Open `request` in the place, and with the deadlines, of the one that it `replaces`."""
    rows = await sql.rows(
        f"""
        INSERT INTO threadkeep_requests (id, replaces, args, votes, description, earlier, token, approvers, quorum,
            terms, thread_id, run_id, kind, call_id, tool, schema, expires_at, due_at)
        SELECT %(id)s, id, %(args)s, %(votes)s, %(description)s, %(earlier)s, %(token)s, %(approvers)s, %(quorum)s,
            %(terms)s, thread_id, run_id, kind, call_id, tool, schema, expires_at, due_at
        FROM threadkeep_requests WHERE id = %(replaces)s RETURNING {_COLUMNS}
        """,
        _params(request, sql.codec) | {"approvers": request.approvers and Jsonb(request.approvers)},
    )
    return _records(sql, rows)[0]


async def due(sql: Sql, graphs: list[str], limit: int) -> list[Request]:
    """Open requests, in threads of these graphs, whose time for a reminder, an escalation or an expiry has come."""
    ours = "(SELECT graph FROM threadkeep_threads t WHERE t.id = thread_id) = ANY(%(graphs)s)"
    rest = f" WHERE status = 'pending' AND due_at <= now() AND {ours} ORDER BY due_at LIMIT %(limit)s"
    return _records(sql, await sql.rows(_SELECT + rest, {"graphs": graphs, "limit": limit}, prepare=False))


async def remind(sql: Sql, request: Request, next_at: datetime | None) -> None:
    """Store who may now decide a request that is due, and its event. The caller holds the thread's lock."""
    await sql.write(
        """
        UPDATE threadkeep_requests SET approvers = %(approvers)s, terms = %(terms)s, due_at = %(next_at)s
        WHERE id = %(id)s AND due_at <= now() RETURNING threadkeep_add_event('request.reminded', thread_id, run_id, id)
        """,
        _params(request, sql.codec)
        | {"approvers": request.approvers and Jsonb(request.approvers), "next_at": next_at},
    )


async def move_pause(sql: Sql, request_id: str, checkpoint_id: str) -> None:
    """Have a pause stand at another checkpoint. The caller holds the thread's lock."""
    query = "UPDATE threadkeep_requests SET task = %(task)s WHERE id = %(id)s"
    await sql.write(query, {"id": request_id, "task": checkpoint_id})


async def withdraw(sql: Sql, thread_id: str, reason: str) -> None:
    """Close what the thread waits for, apart from requests for calls that are still open or in doubt.

    The caller holds the thread's lock.
    """
    await sql.write(
        """
        UPDATE threadkeep_requests SET status = 'withdrawn', reason = %(reason)s, decided_at = now()
        WHERE thread_id = %(thread_id)s AND status = 'pending' AND kind <> 'doubt'
        AND (call_id IS NULL OR (SELECT status <> 'pending' FROM threadkeep_calls WHERE id = call_id))
        """,
        {"thread_id": thread_id, "reason": sql.codec.dump(reason)},
    )


async def withdraw_for(sql: Sql, call_id: str, reason: str) -> None:
    """Close the call's open request. The caller holds the thread's lock."""
    await sql.write(
        """
        UPDATE threadkeep_requests SET status = 'withdrawn', reason = %(reason)s, decided_at = now()
        WHERE call_id = %(call_id)s AND status = 'pending'
        """,
        {"call_id": call_id, "reason": sql.codec.dump(reason)},
    )


async def unannounced(sql: Sql, thread_id: str | None, graphs: list[str]) -> list[Request]:
    """Waiting requests, in threads of these graphs, for which the `on_request` hook has not yet returned."""
    ours = "(SELECT graph FROM threadkeep_threads t WHERE t.id = thread_id) = ANY(%(graphs)s)"
    rest, params = listing({"thread_id": thread_id}, _WAITING, "notified_at IS NULL", ours, codec=sql.codec)
    return _records(sql, await sql.rows(_SELECT + rest, params | {"graphs": graphs}))


async def announced(sql: Sql, request_id: str) -> None:
    await sql.write(
        "UPDATE threadkeep_requests SET notified_at = now() WHERE id = %(id)s", {"id": request_id}
    )


async def now(sql: Sql) -> datetime:
    [found] = await sql.rows("SELECT now()", {})
    return found["now"]  # type: ignore[no-any-return]


def _params(request: Request, codec: Codec) -> Row:
    terms = {name: value for name, default in TERMS.items() if (value := getattr(request, name)) != default}
    plain = {k: codec.dump(v) if k in CONTENT else v for k, v in vars(request).items() if k not in TERMS}
    return plain | {"terms": to_json(terms).decode() if terms else None}


def _records(sql: Sql, rows: list[DictRow]) -> list[Request]:
    for found in rows:
        found.update({name: sql.codec.load(found[name]) for name in CONTENT})
        found["votes"] = tuple(
            Vote(v["by"], datetime.fromisoformat(v["at"]), v["reason"]) for v in found["votes"] or ()
        )
        found["earlier"] = tuple(
            EarlierCall(**call | {"at": datetime.fromisoformat(call["at"])})
            for call in found["earlier"] or ()
        )
        found.update(
            {k: tuple(v) if isinstance(v, list) else v for k, v in (found.pop("terms") or {}).items()}
        )
        if found.pop("lapsed"):
            found.update(status="expired", decided_at=found["expires_at"])
    return [Request(**found) for found in rows]
