"""The registry: one row for every call, and every statement that changes one."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal, Unpack, get_args

from psycopg.rows import DictRow

from threadkeep.database.codec import Codec
from threadkeep.database.filters import Filters, check_choice, listing
from threadkeep.database.ids import id_range, only
from threadkeep.database.pool import Sql
from threadkeep.tables.batch import Row, Write, statement

WAIT = "threadkeep.wait"
"""The tool of a call that is a `wait_for`. No tool of a user's can have this name."""

Effect = Literal["read", "idempotent", "once", "transaction"]
CallStatus = Literal[
    "pending",
    "ready",
    "started",
    "succeeded",
    "failed",
    "timeout",
    "rejected",
    "withdrawn",
    "in_doubt",
    "compensated",
]


@dataclass(frozen=True, kw_only=True)
class CallRecord:
    """One call of a tool. `args` and `output` are JSON data; `key` is what the other system should be given."""

    id: str
    key: str
    thread_id: str
    run_id: str
    step: int
    tool: str
    effect: Effect
    args: dict[str, Any]
    status: CallStatus
    reasoning: str | None = None
    output: Any = None
    error: str | None = None
    note: str | None = None
    attempts: int = 0
    latency_ms: float | None = None
    undoes: str | None = None
    subgraph: str | None = None
    node: str | None = None
    place: str | None = None
    """Set if code made the call, and not a model: the task that it was made in, or the call."""
    business_key: str | None = None
    """If its tool has a `key`: the hash of that value, with the tenant and the tool."""
    follows: str | None = None
    """The call that had its key first, and whose outcome it waits for or has taken."""
    on_message: Literal["keep", "hold", "detached"] | None = None
    """If a message does not withdraw it: it will "hold" that back, or "keep" open and be "detached" from its run."""
    created_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    due_at: datetime | None = None
    seq: int = 0
    unknown: bool = False
    reported: bool = False
    notice_due: bool = False
    """It has changed since the model was given its result. The column is `untold`."""
    process: str | None = None
    version: int = 0

    @property
    def keyed(self) -> bool:
        return self.business_key is not None

    @property
    def awaited(self) -> bool:
        """Whether its node cannot go on yet. A doubt that is `reported` to the model holds no node up."""
        if self.status == "started":
            return self.due_at is not None
        return self.status in ("pending", "ready") or (self.status == "in_doubt" and not self.reported)

    @property
    def is_open(self) -> bool:
        """Whether it is unfinished, of unknown outcome, or news to the model."""
        return self.unknown or self.notice_due or self.is_unfinished

    @property
    def is_unfinished(self) -> bool:
        return self.status in ("pending", "ready", "started")

    @property
    def is_news(self) -> bool:
        """Whether the model is to be told of it. A detached call is marked so from the start, for when it has ended."""
        return self.notice_due and not (self.on_message == "detached" and self.is_unfinished)

    @property
    def is_wait(self) -> bool:
        return self.tool == WAIT and self.status == "pending"

    def but(self, **changes: Any) -> "CallRecord":
        """A changed copy. `dataclasses.replace` takes ten times as long, on the path of every call."""
        copy = object.__new__(CallRecord)
        object.__setattr__(copy, "__dict__", self.__dict__ | changes)
        return copy


CONTENT = ("args", "reasoning", "output", "error", "note")
_COLUMNS = ", ".join(field.name for field in fields(CallRecord)).replace("notice_due", "untold AS notice_due")
_SELECT = f"SELECT {_COLUMNS} FROM threadkeep_calls"
_OPEN = "(status IN ('pending', 'ready', 'started') OR unknown OR untold)"
_ACTED = "effect <> 'read' AND (status IN ('started', 'succeeded') OR unknown)"
# Other systems forget a key, often after a day. An attempt after that would act a second time.
_RECENT_DOUBT = "status = 'in_doubt' AND started_at > now() - interval '12 hours'"
# What `withdraw` can spare.
NOTHING, DETACHED = "false", "on_message = 'detached'"
WAITING = f"""on_message IS NOT NULL OR tool = '{WAIT}'
    OR (place IS NOT NULL AND (due_at IS NOT NULL OR attempts > 0) AND status = 'ready')"""
_NEVER = "'9000-01-01Z'"

# The owner's write. It replaces the version that the owner saw, or an older one of its own, since the batch
# keeps only a call's latest row. It may repeat its last write, but no other attempt may pass for that repeat.
SAVE = Write(
    "calls",
    """
    INSERT INTO threadkeep_calls AS c (id, key, run_id, undoes, epoch, latency_ms, created_at, started_at,
        ended_at, step, attempts, version, unknown, untold, thread_id, tool, effect, status, subgraph, process,
        args, reasoning, output, error, note, node, reported, due_at, place, business_key, follows, on_message)
    SELECT id, nullif(key, id), run_id, undoes, fence.epoch, latency_ms, began,
        CASE WHEN attempts > 0 THEN began END,
        CASE WHEN status NOT IN ('pending', 'ready', 'started', 'in_doubt') THEN now() END,
        step, attempts, version, unknown, untold, fence.thread_id, tool, effect, status, subgraph, process,
        args, reasoning, output, error, note, node, reported, due_at, place, business_key, follows, on_message
    FROM fence, jsonb_populate_recordset(NULL::threadkeep_calls, %(calls)s),
        LATERAL (SELECT now() - coalesce(latency_ms, 0) * interval '1 ms') t (began)
    WHERE NOT (stopping AND status = 'started' AND (process IS NOT NULL OR due_at IS NULL))
    ON CONFLICT (id) DO UPDATE SET
        (epoch, latency_ms, attempts, version, unknown, untold, status, process, output, error, note, reported) =
        (excluded.epoch, excluded.latency_ms, excluded.attempts, excluded.version, excluded.unknown,
         excluded.untold, excluded.status, excluded.process, excluded.output, excluded.error, excluded.note,
         excluded.reported),
        key = excluded.key, follows = excluded.follows, on_message = coalesce(c.on_message, excluded.on_message),
        due_at = greatest(c.due_at, excluded.due_at),
        started_at = coalesce(c.started_at, excluded.started_at),
        ended_at = CASE WHEN excluded.ended_at IS NOT NULL THEN coalesce(c.ended_at, now()) END
    WHERE c.version = excluded.version - 1 OR c.epoch = excluded.epoch AND (c.version < excluded.version
        OR (c.version, c.attempts, c.status) = (excluded.version, excluded.attempts, excluded.status))
    RETURNING id
    """,
    returns="SELECT string_agg(id::text, ' ') FROM calls",
    soon=True,
)
# Notes that a model has heard how a call stands, unless it has changed again. The call may be a relative's.
TOLD = Write(
    "told",
    """
    UPDATE threadkeep_calls c SET untold = false FROM fence, jsonb_to_recordset(%(told)s) r (id uuid, version int)
    WHERE c.id = ANY (ARRAY(SELECT id FROM jsonb_to_recordset(%(told)s) r (id uuid)))
    AND (c.id, c.version) = (r.id, r.version)
    """,
    soon=True,
)


def row(call: CallRecord, codec: Codec) -> Row:
    """The call, for `SAVE`."""
    given = {k: codec.dump(v) if k in CONTENT else v for k, v in vars(call).items() if v is not None}
    given["untold"] = given.pop("notice_due")
    return given


def was_saved(call: CallRecord, result: DictRow) -> bool:
    return call.id in (result[SAVE.name] or "")


async def find(sql: Sql, call_id: str) -> CallRecord | None:
    found = await _select(sql, " WHERE id = %(id)s", {"id": call_id})
    return found[0] if found else None


async def find_all(sql: Sql, ids: list[str]) -> list[CallRecord]:
    if len(ids) == 1:
        return await _select(sql, " WHERE id = %(id)s", {"id": ids[0]})
    return await _select(sql, " WHERE id = ANY (%(ids)s::uuid[])", {"ids": ids}, prepare=False)


async def get(sql: Sql, call_id: str) -> CallRecord:
    """The call with this id, or with an id that starts so."""
    found = await _select(sql, " WHERE id BETWEEN %(low)s AND %(high)s LIMIT 2", id_range("call", call_id))
    return only("call", call_id, found)


async def of_request(sql: Sql, request_id: str) -> tuple[str, CallRecord] | None:
    """The graph and the call of the request with this id, or with an id that starts so."""
    rows = await sql.rows(
        f"""
        SELECT {_COLUMNS}, (SELECT graph FROM threadkeep_threads WHERE id = thread_id) FROM threadkeep_calls
        WHERE id = (SELECT call_id FROM threadkeep_requests WHERE id BETWEEN %(low)s AND %(high)s LIMIT 1)
        """,
        id_range("request", request_id),
    )
    return next(((found.pop("graph"), _record(sql, found)) for found in rows), None)


async def search(
    sql: Sql,
    *,
    thread_id: str | None = None,
    run_id: str | None = None,
    tool: str | None = None,
    status: str | None = None,
    **filters: Unpack[Filters],
) -> list[CallRecord]:
    check_choice("A call's status", status, get_args(CallStatus))
    equal: dict[str, object] = {"thread_id": thread_id, "run_id": run_id, "tool": tool, "status": status}
    return await _select(sql, *listing(equal, codec=sql.codec, **filters), prepare=False)


async def of_tool(sql: Sql, thread_id: str, tool: str | None) -> list[DictRow]:
    """The id, status, arguments and time of each of the thread's calls of a tool, oldest first."""
    rows = await sql.rows(
        """
        SELECT id, status, args, created_at AS at FROM threadkeep_calls
        WHERE thread_id = %(thread_id)s AND tool || '' = %(tool)s ORDER BY seq + 0
        """,
        {"thread_id": thread_id, "tool": tool},
    )
    return [found | {"args": sql.codec.load(found["args"])} for found in rows]


async def open_calls(sql: Sql, thread_id: str) -> list[CallRecord]:
    """The thread's calls that are unfinished, of unknown outcome, or news to the model."""
    found = await _select(sql, f" WHERE thread_id = %(thread_id)s AND {_OPEN}", {"thread_id": thread_id})
    return sorted(found, key=lambda call: call.seq)


async def at_hand(sql: Sql, thread_id: str, run_id: str) -> list[CallRecord]:
    """What a new owner needs: the thread's open calls, and those that the run's code made in its latest step."""
    placed = "run_id = %(run_id)s AND place IS NOT NULL"
    rest = f""" WHERE thread_id = %(thread_id)s AND {_OPEN} UNION {_SELECT}
        WHERE {placed} AND step = (SELECT max(step) FROM threadkeep_calls WHERE {placed}) ORDER BY seq"""
    return await _select(sql, rest, {"thread_id": thread_id, "run_id": run_id})


async def in_the_way(sql: Sql, thread_id: str, root: str, tools: list[str]) -> list[CallRecord]:
    """The calls of these tools, in the thread's family, that a model might make again without knowing better.

    They are in doubt, or have turned out to have succeeded since a model was told of the doubt.
    """
    rest = f""" c WHERE {_OPEN} AND tool = ANY (%(tools)s)
        AND thread_id = ANY (%(root)s::text[] || threadkeep_descendants(%(root)s))
        AND (status = 'in_doubt' OR (untold AND status = 'succeeded' AND (reported AND thread_id = %(thread_id)s
            OR (SELECT ended_at IS NOT NULL FROM threadkeep_runs WHERE id = c.run_id))))"""
    return await _select(sql, rest, {"thread_id": thread_id, "root": [root], "tools": tools}, prepare=False)


async def effects_below(sql: Sql, run_id: str, place: str) -> list[CallRecord]:
    """The calls that had an effect, or may have, in subgraphs, tasks or calls whose namespace has `place` in it."""
    rest = f""" WHERE run_id = %(run_id)s AND (subgraph IS NOT NULL OR place IS NOT NULL)
        AND strpos(concat(subgraph, ' ', place), %(place)s) > 0 AND {_ACTED} ORDER BY seq + 0"""
    return await _select(sql, rest, {"run_id": run_id, "place": place})


async def effects_in_family(sql: Sql, thread_id: str) -> list[CallRecord]:
    """The calls that had an effect, or may have, in a thread and its descendants."""
    rest = f""" WHERE thread_id = ANY (%(root)s::text[] || threadkeep_descendants(%(root)s))
        AND {_ACTED} ORDER BY seq + 0"""
    return await _select(sql, rest, {"root": [thread_id]}, prepare=False)


async def first_waiter(sql: Sql, topic: str) -> CallRecord | None:
    """The `wait_for` that the topic's next signal is for. A failed run may never go on, so it gets none."""
    rest = f""" c WHERE key = %(topic)s AND tool = '{WAIT}' AND status = 'pending' AND coalesce(due_at > now(), true)
        AND (SELECT ended_at IS NULL FROM threadkeep_runs WHERE id = c.run_id) ORDER BY seq LIMIT 1"""
    return next(iter(await _select(sql, rest, {"topic": topic})), None)


async def count_retry(sql: Sql, call_id: str, process: str) -> CallRecord | None:
    """Count one more attempt at a call in doubt, if one may start. The caller holds the thread's lock."""
    found = await sql.rows(
        f"""
        UPDATE threadkeep_calls c SET attempts = attempts + 1, process = %(process)s,
            due_at = coalesce(due_at, now() + interval '1 second')
        WHERE id = %(id)s AND {_RECENT_DOUBT} AND due_at IS DISTINCT FROM {_NEVER}
        AND (SELECT undoing IS NULL AND stop_reason IS NULL OR undoing AND c.undoes IS NOT NULL
            FROM threadkeep_runs WHERE id = c.run_id)
        RETURNING id
        """,
        {"id": call_id, "process": process},
    )
    return await find(sql, call_id) if found else None


async def stop_retries(sql: Sql, call_id: str) -> bool:
    """Leave a call in doubt to a person. Returns whether it was being retried until now."""
    query = (
        f"UPDATE threadkeep_calls SET due_at = {_NEVER} WHERE id = %(id)s AND due_at < {_NEVER} RETURNING 1"
    )
    return bool(await sql.rows(query, {"id": call_id}))


async def take_due_doubts(sql: Sql, graphs: list[str], tools: list[str], limit: int) -> list[CallRecord]:
    """Calls in doubt that it is time to look into. Each is due again when it is twice as old, or in an hour."""
    found = await sql.rows(
        f"""
        UPDATE threadkeep_calls
        SET due_at = now() + least(greatest(now() - started_at, interval '1 second'), interval '1 hour')
        WHERE id IN (
            SELECT id FROM threadkeep_calls c
            WHERE {_RECENT_DOUBT} AND coalesce(due_at, started_at + interval '1 second') <= now()
            AND tool = ANY (%(tools)s) AND undoes IS NULL
            AND (SELECT graph FROM threadkeep_threads WHERE id = thread_id) = ANY (%(graphs)s)
            LIMIT %(limit)s FOR UPDATE SKIP LOCKED)
        RETURNING id
        """,
        {"graphs": graphs, "tools": tools, "limit": limit},
        prepare=False,
    )
    return await find_all(sql, [row["id"] for row in found]) if found else []


async def amend(sql: Sql, call: CallRecord) -> None:
    """Store a change made by someone other than the owner, who must hold the thread's lock."""
    await sql.write(
        """
        UPDATE threadkeep_calls SET status = %(status)s, args = %(args)s, output = %(output)s, error = %(error)s,
            note = %(note)s, unknown = %(unknown)s, untold = %(notice_due)s, latency_ms = %(latency_ms)s,
            attempts = greatest(attempts, %(attempts)s), due_at = NULL, process = NULL, epoch = NULL,
            version = version + 1,
            ended_at = CASE WHEN %(status)s <> 'ready' AND %(status)s <> 'pending' THEN now() END
        WHERE id = %(id)s
        """,
        {**vars(call), **{name: sql.codec.dump(getattr(call, name)) for name in CONTENT}},
    )


async def put_back(sql: Sql, call: CallRecord) -> None:
    """Store a call whose row the database has lost. The caller holds the thread's lock."""
    # Its run shows that the thread was not erased, and its id taken again.
    fence = "SELECT thread_id, NULL::bigint AS epoch, false AS stopping FROM threadkeep_runs WHERE id = %(run_id)s"
    text, params = statement(fence, {SAVE: {call.id: row(call, sql.codec)}})
    await sql.write(text, params | {"run_id": call.run_id})


async def withdraw(sql: Sql, thread_id: str, reason: str, spared: str) -> None:
    """Close the thread's calls that have not started, but for those `spared`. The caller holds the thread's lock."""
    await sql.write(
        f"""
        UPDATE threadkeep_calls SET status = 'withdrawn', error = %(error)s, epoch = NULL, version = version + 1,
            ended_at = now(), untold = untold OR coalesce({DETACHED}, false)
        WHERE thread_id = %(thread_id)s AND status IN ('pending', 'ready') AND undoes IS NULL AND ({spared}) IS NOT TRUE
        """,
        {"thread_id": thread_id, "error": sql.codec.dump(reason)},
    )


async def free_keys(sql: Sql, thread_id: str) -> None:
    """As a run fails: have its calls that neither acted nor wait for a person give their keys up, until a resume."""
    await sql.write(
        f"""
        UPDATE threadkeep_calls c SET status = 'pending', follows = id, epoch = NULL, version = version + 1
        WHERE thread_id = %(thread_id)s AND status IN ('pending', 'ready') AND business_key IS NOT NULL
        AND follows IS NULL AND NOT unknown AND ({DETACHED}) IS NOT TRUE
        AND NOT EXISTS (SELECT FROM threadkeep_requests WHERE call_id = c.id AND status = 'pending')
        """,
        {"thread_id": thread_id},
    )


async def detach(sql: Sql, thread_id: str) -> list[CallRecord]:
    """Let the calls that are to be kept outlast their run. The caller holds the thread's lock."""
    rows = await sql.rows(
        """
        UPDATE threadkeep_calls SET on_message = 'detached', untold = true, epoch = NULL, version = version + 1
        WHERE thread_id = %(thread_id)s AND status IN ('pending', 'ready') AND on_message = 'keep' RETURNING id
        """,
        {"thread_id": thread_id},
    )
    return await find_all(sql, [row["id"] for row in rows]) if rows else []


async def _select(
    sql: Sql, rest: str, params: dict[str, Any], prepare: bool | None = None
) -> list[CallRecord]:
    return [_record(sql, found) for found in await sql.rows(_SELECT + rest, params, prepare=prepare)]


def _record(sql: Sql, found: DictRow) -> CallRecord:
    content = {name: sql.codec.load(found[name]) for name in CONTENT}
    return CallRecord(**found | content | {"key": found["key"] or found["id"]})
