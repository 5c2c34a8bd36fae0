"""The rows of runs. A trigger on their table refuses an illegal move from one status to another."""

from datetime import datetime, timedelta
from typing import Any, Unpack

from pydantic_core import to_json

from threadkeep.database.codec import Codec
from threadkeep.database.filters import Filters, Whose, check_choice, in_threads, listing
from threadkeep.database.ids import check_options, id_range, only
from threadkeep.database.pool import Sql, Transaction
from threadkeep.tables import thread_rows
from threadkeep.tables.batch import Write
from threadkeep.tables.run_record import NewRun, Status, StoredRun, Usage

_OWN = """r.id, r.thread_id, r.status, r.stop_reason, r.error, r.usage, r.steps, r.request_id, r.options, r.moves,
    r.checkpoint_id, r.seq, r.undoing, r.crashes, r.epoch, r.settings,
    coalesce(r.due_at <= clock_timestamp(), false) AS due"""
_COLUMNS = f"{_OWN}, t.graph, t.user_id AS user, t.tenant"
_FROM = "FROM threadkeep_runs r JOIN threadkeep_threads t ON t.id = r.thread_id"
# One row, which is NULL for a new thread. Postgres may plan `max` as a scan of the thread, while it has no statistics.
HEAD = """(SELECT (
    SELECT checkpoint_id FROM checkpoints WHERE thread_id = %(thread_id)s AND checkpoint_ns = ''
    ORDER BY 1 DESC LIMIT 1))"""
# In its thread's queue. A delayed run is not, until its time comes.
OPEN = "((ended_at IS NULL AND start_at IS NULL) OR undoing)"
_EXPIRY = (
    "SELECT min(expires_at) FROM threadkeep_requests WHERE thread_id = %(thread_id)s AND status = 'pending'"
)
# A call holds up only the run that made it, and a doubt only if the model was not given it.
_ASKING = """EXISTS (SELECT FROM threadkeep_requests WHERE thread_id = %(thread_id)s AND status = 'pending'
    AND (call_id IS NULL OR run_id = %(run_id)s AND NOT (SELECT reported FROM threadkeep_calls WHERE id = call_id)))"""
# A delayed run that joined a queue, or started after a failed run, would withdraw what waits for a person.
_MAY_START = f"""r.start_at <= now() AND r.ended_at IS NULL
    AND NOT EXISTS (SELECT FROM threadkeep_runs WHERE thread_id = r.thread_id AND {OPEN})
    AND NOT EXISTS (SELECT FROM threadkeep_requests WHERE status = 'pending'
        AND thread_id = ANY (ARRAY[r.thread_id] || threadkeep_descendants(ARRAY[r.thread_id]))
        AND kind <> 'doubt' AND (expires_at IS NULL OR expires_at > now())
        AND (SELECT on_message FROM threadkeep_calls WHERE id = call_id) IS DISTINCT FROM 'detached')"""

SPEND = Write(
    "spend",
    "UPDATE threadkeep_runs SET usage = %(spend)s::jsonb -> 0 FROM fence WHERE id = %(run_id)s",
)
# A decision that came while the run was under way has set `due_at`, and is not lost by pausing.
STOP = Write(
    "run",
    f"""
    UPDATE threadkeep_runs r SET usage = s.usage, steps = s.steps, undoing = s.undoing, crashes = 0,
        checkpoint_id = s.checkpoint_id, error = s.error, options = r.options || coalesce(s.options, '{{}}'),
        failure = coalesce(s.failure, r.failure),
        status = CASE WHEN s.status = 'awaiting_tool' AND {_ASKING} THEN 'awaiting_human' ELSE s.status END,
        stop_reason = CASE s.status WHEN 'succeeded' THEN NULL ELSE coalesce(s.stop_reason, r.stop_reason) END,
        due_at = CASE WHEN s.undoing THEN now()
            WHEN s.status IN ('awaiting_tool', 'awaiting_human') THEN least(r.due_at, s.due_at, ({_EXPIRY})) END
    FROM fence, jsonb_to_record(%(run)s::jsonb -> 0) s (status text, stop_reason text, error text, usage jsonb,
        steps int, checkpoint_id text, undoing boolean, due_at timestamptz, options jsonb, failure text)
    WHERE r.id = %(run_id)s RETURNING {_OWN}
    """,
    returns="SELECT to_jsonb(run) FROM run",
)


def record(row: dict[str, Any], codec: Codec) -> StoredRun:
    moves = tuple((Status(status), datetime.fromisoformat(at)) for status, at in row["moves"])
    typed: dict[str, Any] = {
        "status": Status(row["status"]),
        "usage": Usage(**row["usage"]),
        "error": codec.load(row["error"]),
        "settings": codec.load(row["settings"]) or {},
    }
    typed["moves"], status = moves, typed["status"]
    typed["at_rest"] = (status.ended and not row["undoing"]) or (status.waiting and not row["due"])
    return StoredRun(**row | typed)


async def start_on_idle_thread(
    sql: Sql, new: NewRun, owner: str, lease: float
) -> tuple[StoredRun, str | None] | None:
    """Store the run and take its thread in one statement. Also gives `Claim.head`.

    Checkpoints under a thread that is new are not ours, or were erased while the statement waited.
    """
    rows = await sql.rows(
        f"""
        WITH t AS ({thread_rows.TAKE_IDLE}), r AS (
            INSERT INTO threadkeep_runs (id, thread_id, status, input_type, input, options, settings, epoch)
            SELECT %(id)s, id, 'running', %(input_type)s, %(input)b, options || %(options)s, %(settings)s, epoch
            FROM t RETURNING *)
        SELECT {_COLUMNS}, CASE WHEN h.id IS NULL THEN '' WHEN t.created_at <> now() THEN h.id END AS head
        FROM r, t, {HEAD} h (id)
        """,
        _params(new, sql.codec) | {"owner": owner, "lease": lease},
    )
    if not rows:
        return None
    head = rows[0].pop("head")
    return record(rows[0], sql.codec), head


async def enqueue_on_idle_thread(sql: Sql, new: NewRun) -> StoredRun | None:
    """Store a queued run in one statement, if its thread is new or has nothing left over."""
    rows = await sql.rows(
        f"""
        WITH t AS ({thread_rows.TAKE_IDLE}), r AS (
            INSERT INTO threadkeep_runs (id, thread_id, status, input_type, input, options, settings, due_at)
            SELECT %(id)s, id, 'queued', %(input_type)s, %(input)b, options || %(options)s, %(settings)s, now()
            FROM t RETURNING *)
        SELECT {_COLUMNS} FROM r, t
        """,
        _params(new, sql.codec) | {"owner": None, "lease": None},
    )
    return record(rows[0], sql.codec) if rows else None


async def enqueue(tx: Transaction, new: NewRun, reserved: float) -> None:
    """Store a queued run. For `reserved` seconds, only its caller may start it."""
    await tx.write(
        """
        INSERT INTO threadkeep_runs (id, thread_id, status, request_id, input_type, input, settings, options, due_at)
        VALUES (%(id)s, %(thread_id)s, 'queued', %(request_id)s, %(input_type)s, %(input)b, %(settings)s,
            (SELECT options FROM threadkeep_threads WHERE id = %(thread_id)s) || %(options)s,
            now() + %(reserved)s * interval '1 second')
        """,
        _params(new, tx.codec) | {"reserved": reserved},
    )


async def add_waiting(tx: Transaction, run_id: str, thread_id: str, head: str) -> None:
    """Store a run that waits for a person from the start, in a thread that stock LangGraph left so."""
    kind, input = tx.codec.seal(("null", b""))
    await tx.write(
        """
        INSERT INTO threadkeep_runs (id, thread_id, status, moves, input_type, input, checkpoint_id)
        VALUES (%(id)s, %(thread_id)s, 'awaiting_human',
            jsonb_build_array(jsonb_build_array('awaiting_human', now())), %(kind)s, %(input)b, %(head)s)
        """,
        {"id": run_id, "thread_id": thread_id, "head": head, "kind": kind, "input": input},
    )


async def delay(tx: Transaction, run_id: str, start: timedelta | datetime) -> None:
    """Take a queued run out of its thread's queue until then."""
    at = "now() + %(start)s" if isinstance(start, timedelta) else "%(start)s"
    query = f"UPDATE threadkeep_runs SET due_at = NULL, start_at = {at} WHERE id = %(id)s"
    await tx.write(query, {"id": run_id, "start": start})


async def threads_with_a_start_due(sql: Sql, graphs: list[str], limit: int) -> list[str]:
    query = f"""
        SELECT r.thread_id {_FROM} WHERE {_MAY_START} AND graph = ANY (%(graphs)s) ORDER BY start_at LIMIT %(limit)s
        """
    return [
        row["thread_id"] for row in await sql.rows(query, {"graphs": graphs, "limit": limit}, prepare=False)
    ]


async def end_delays(tx: Transaction, thread_ids: list[str], option: str | None = None) -> dict[str, str]:
    """Queue the first delayed run that may start in each of these locked threads. Returns the runs, by thread.

    With `option`, only runs that have it count.
    """
    rows = await tx.rows(
        f"""
        UPDATE threadkeep_runs SET seq = DEFAULT, start_at = NULL, due_at = now() WHERE id IN (
            SELECT DISTINCT ON (thread_id) id FROM threadkeep_runs r
            WHERE thread_id = ANY (%(ids)s) AND {_MAY_START} {"AND options ? %(option)s" if option else ""}
            ORDER BY thread_id, start_at, seq)
        RETURNING id, thread_id
        """,
        {"ids": thread_ids, "option": option},
        prepare=False,
    )
    return {row["thread_id"]: row["id"] for row in rows}


async def reserve(sql: Sql, run_id: str, seconds: float) -> None:
    await sql.write(
        """
        UPDATE threadkeep_runs SET due_at = now() + %(seconds)s * interval '1 second'
        WHERE id = %(id)s AND status = 'queued'
        """,
        {"id": run_id, "seconds": seconds},
    )


async def begin(tx: Transaction, run: StoredRun, *, crashed: bool, options: dict[str, Any]) -> StoredRun:
    """Give the run to its thread's new owner. An owner that died counts only if the run got no further."""
    head = "(SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = r.thread_id)"
    # One step can be a batch of thousands of calls.
    acted = """EXISTS (SELECT FROM threadkeep_calls WHERE run_id = r.id AND place IS NOT NULL AND epoch = r.epoch
        AND status = 'succeeded' AND effect <> 'read')"""
    counted = f""", checkpoint_id = {head},
        crashes = CASE WHEN checkpoint_id IS DISTINCT FROM {head} OR {acted} THEN 1 ELSE crashes + 1 END"""
    [row] = await tx.rows(
        f"""
        WITH overtaken AS (
            UPDATE threadkeep_runs SET settings = NULL WHERE thread_id = %(thread_id)s AND seq < %(seq)s
            AND settings IS NOT NULL AND ended_at IS NOT NULL AND undoing IS NOT TRUE AND NOT EXISTS (
                SELECT FROM threadkeep_calls WHERE thread_id = %(thread_id)s AND run_id = threadkeep_runs.id
                AND status IN ('pending', 'ready', 'started') AND on_message = 'detached'))
        UPDATE threadkeep_runs r SET options = options || %(options)s,
            epoch = (SELECT epoch FROM threadkeep_threads WHERE id = %(thread_id)s),
            status = CASE WHEN undoing THEN status ELSE 'running' END,
            due_at = CASE WHEN undoing THEN now() END,
            error = CASE WHEN undoing THEN error END,
            stop_reason = CASE WHEN undoing OR status <> 'failed' THEN stop_reason END
            {counted if crashed and not run.undoing else f", crashes = crashes + {int(crashed)}"}
        WHERE id = %(id)s RETURNING {_OWN}
        """,
        {"id": run.id, "thread_id": run.thread_id, "seq": run.seq, "options": to_json(options).decode()},
    )
    return record(row | run.of_thread, tx.codec)


async def wake(tx: Transaction, run_id: str, *, undo: bool = False) -> None:
    """Make the run due. One that was compensated before, or with `undo`, is due to be compensated."""
    await tx.write(
        f"""
        WITH run AS (
            UPDATE threadkeep_runs SET due_at = now(),
                undoing = CASE WHEN %(undo)s OR undoing IS NOT NULL THEN true END
            WHERE id = %(id)s RETURNING thread_id, ended_at)
        {thread_rows.CLEAR_IDLE} WHERE id = (SELECT thread_id FROM run WHERE ended_at IS NOT NULL)
        """,
        {"id": run_id, "undo": undo},
    )


async def ask_to_stop(tx: Transaction, run_id: str, reason: str) -> Status | None:
    """A queued run is cancelled here and now. Any other is cancelled by whoever owns it next."""
    rows = await tx.rows(
        """
        UPDATE threadkeep_runs SET stop_reason = coalesce(stop_reason, %(reason)s), due_at = now(),
            status = CASE status WHEN 'queued' THEN 'cancelled' ELSE status END
        WHERE id = %(id)s AND ended_at IS NULL RETURNING status
        """,
        {"id": run_id, "reason": reason},
    )
    return Status(rows[0]["status"]) if rows else None


async def supersede_queued(tx: Transaction, thread_id: str) -> None:
    """Each is still claimed, but only to put its input in the thread."""
    await tx.write(
        f"""
        UPDATE threadkeep_runs SET stop_reason = 'superseded'
        WHERE thread_id = %(id)s AND status = 'queued' AND {OPEN}
        """,
        {"id": thread_id},
    )


async def retry(tx: Transaction, run_id: str, limits: dict[str, Any]) -> None:
    """Make a failed run due again, under these limits."""
    await tx.write(
        """
        UPDATE threadkeep_runs SET status = 'running', error = NULL, stop_reason = NULL, due_at = now(),
            options = options || %(limits)s
        WHERE id = %(id)s AND status = 'failed'
        """,
        {"id": run_id, "limits": to_json(limits).decode()},
    )


async def delete(tx: Transaction, run: StoredRun) -> None:
    """Leave no trace of a run that has written nothing. The caller holds the thread's lock."""
    await tx.write("DELETE FROM threadkeep_runs WHERE id = %(id)s", {"id": run.id})
    await thread_rows.find_last_run(tx, run.thread_id)


async def drop_follow_ups(tx: Transaction, thread_id: str) -> None:
    """Delete those that have yet to start, if another run has left them nothing to make or to tell."""
    await tx.write(
        """
        DELETE FROM threadkeep_runs WHERE thread_id = %(id)s AND ended_at IS NULL AND start_at IS NOT NULL
        AND options ? 'follow_up' AND NOT EXISTS (
            SELECT FROM threadkeep_calls WHERE thread_id = %(id)s AND untold AND on_message = 'detached'
            AND status <> 'pending')
        """,
        {"id": thread_id},
    )


async def set_settings(tx: Transaction, run_id: str, settings: dict[str, Any]) -> None:
    query = "UPDATE threadkeep_runs SET settings = %(settings)s WHERE id = %(id)s"
    await tx.write(query, {"id": run_id, "settings": tx.codec.dump(settings)})


async def add_options(tx: Transaction, run_id: str, options: dict[str, Any]) -> None:
    await tx.write(
        "UPDATE threadkeep_runs SET options = options || %(options)s WHERE id = %(id)s",
        {"id": run_id, "options": to_json(options).decode()},
    )


async def hold(tx: Transaction, thread_ids: list[str], options: dict[str, str]) -> None:
    """Add options to each run that could go on. Undos that were due wait for `compensate`."""
    await tx.write(
        """
        UPDATE threadkeep_runs
        SET options = options || %(options)s, undoing = CASE WHEN undoing IS NOT NULL THEN false END
        WHERE thread_id = ANY (%(ids)s) AND (ended_at IS NULL OR status = 'failed' OR undoing)
        """,
        {"ids": thread_ids, "options": to_json(options).decode()},
    )


async def set_metadata(sql: Sql, run_id: str, metadata: dict[str, Any]) -> None:
    """Only the first counts: a request that is sent again changes nothing."""
    query = "UPDATE threadkeep_runs SET metadata = %(metadata)s WHERE id = %(id)s AND metadata IS NULL"
    await sql.write(query, {"id": run_id, "metadata": sql.codec.dump(metadata)})


async def has_history(sql: Sql, thread_id: str) -> bool:
    """Whether the thread has had a run, or has a checkpoint."""
    query = f"SELECT 1 WHERE {HEAD} IS NOT NULL OR EXISTS (SELECT FROM threadkeep_runs WHERE thread_id = %(thread_id)s)"
    return bool(await sql.rows(query, {"thread_id": thread_id}))


async def input_of(sql: Sql, run_id: str) -> tuple[str, bytes]:
    [row] = await sql.rows("SELECT input_type, input FROM threadkeep_runs WHERE id = %(id)s", {"id": run_id})
    return sql.codec.unseal((row["input_type"], row["input"]))


async def clean_start(sql: Sql, run: StoredRun) -> tuple[str, tuple[str, bytes]] | None:
    """The thread's head, or "" if it has none, and the run's input, if the run before succeeded at that head."""
    rows = await sql.rows(
        f"""
        SELECT input_type, input, head FROM threadkeep_runs r, {HEAD} h (head)
        WHERE id = %(id)s AND coalesce((
            SELECT status = 'succeeded' AND checkpoint_id IS NOT DISTINCT FROM head FROM threadkeep_runs
            WHERE thread_id = %(thread_id)s AND seq < r.seq ORDER BY seq DESC LIMIT 1), head IS NULL)
        """,
        {"id": run.id, "thread_id": run.thread_id},
    )
    return next(((row["head"] or "", (row["input_type"], row["input"])) for row in rows), None)


async def get(sql: Sql, run_id: str) -> StoredRun:
    """The run with this id, or with an id that starts so."""
    found = await select(sql, "WHERE r.id BETWEEN %(low)s AND %(high)s LIMIT 2", id_range("run", run_id))
    return only("run", run_id, found)


async def get_with(sql: Sql, run_id: str, value: str, params: dict[str, Any]) -> tuple[StoredRun, Any]:
    """The run with this whole id, and the value of an expression on its row `r`, as of one moment."""
    query = f"SELECT {_COLUMNS}, {value} AS value {_FROM} WHERE r.id = %(id)s"
    row = only("run", run_id, await sql.rows(query, params | {"id": run_id}))
    found = row.pop("value")
    return record(row, sql.codec), found


async def find(sql: Sql, run_id: str | None) -> StoredRun | None:
    found = await select(sql, "WHERE r.id = %(id)s", {"id": run_id})
    return found[0] if found else None


async def same_as(sql: Sql, new: NewRun) -> StoredRun | None:
    """The run that an earlier try of this very request stored."""
    rest = "WHERE r.id = %(id)s OR (thread_id = %(thread_id)s AND request_id = %(request_id)s)"
    found = await select(sql, rest, {"id": new.id, "thread_id": new.thread_id, "request_id": new.request_id})
    return found[0] if found else None


async def open_runs(sql: Sql, thread_id: str) -> list[StoredRun]:
    """The first few of the thread's runs that have something left to do, in order."""
    return await select(sql, f"WHERE thread_id = %(id)s AND {OPEN} ORDER BY seq LIMIT 3", {"id": thread_id})


async def since_last_step(sql: Sql, run: StoredRun) -> tuple[StoredRun | None, list[StoredRun]]:
    """The last run to have written a checkpoint of the thread, and those between it and `run`, in order.

    Its checkpoints may have been pruned, if something other than a run wrote those that are left.
    """
    rows = await sql.rows(
        f"""
        WITH last AS (
            SELECT seq FROM threadkeep_runs WHERE thread_id = %(thread_id)s
            AND (steps > 0 OR status = 'succeeded' OR id = (
                SELECT (metadata ->> 'run_id')::uuid FROM checkpoints
                WHERE thread_id = %(thread_id)s AND checkpoint_ns = '' AND metadata ? 'run_step'
                ORDER BY checkpoint_id DESC LIMIT 1))
            ORDER BY seq DESC LIMIT 1)
        SELECT {_COLUMNS}, seq IN (TABLE last) AS wrote {_FROM}
        WHERE thread_id = %(thread_id)s AND seq >= coalesce((TABLE last), 0) AND seq < %(seq)s ORDER BY seq
        """,
        {"thread_id": run.thread_id, "seq": run.seq},
    )
    wrote = [row.pop("wrote") for row in rows]
    runs = [record(row, sql.codec) for row in rows]
    return (runs[0], runs[1:]) if any(wrote) else (None, runs)


async def stalled(sql: Sql, **whose: Unpack[Whose]) -> list[StoredRun]:
    """Runs that are first in their thread's queue and could go on, but that no live process is carrying on."""
    check_options("A listing", whose, Whose)
    theirs, params = in_threads(sql.codec, whose)
    rows = await sql.rows(
        f"""
        SELECT {_COLUMNS}, {thread_rows.HOLDER} AS holder {_FROM}
        WHERE (status = 'running' OR (due_at <= now() AND {OPEN})) AND {theirs} AND NOT EXISTS (
            SELECT FROM threadkeep_runs WHERE thread_id = r.thread_id AND seq < r.seq AND {OPEN})
        ORDER BY seq + 0
        """,
        params,
    )
    return [record(row, sql.codec) for row in rows if not thread_rows.is_live(row.pop("holder"))]


async def search(
    sql: Sql,
    *,
    thread_id: str | None = None,
    status: str | None = None,
    **filters: Unpack[Filters],
) -> list[StoredRun]:
    check_choice("A run's status", status, list(Status))
    equal: dict[str, object] = {"thread_id": thread_id, "status": status and str(status)}
    return await select(sql, *listing(equal, codec=sql.codec, **filters), prepare=False)


async def select(sql: Sql, rest: str, params: dict[str, Any], prepare: bool | None = None) -> list[StoredRun]:
    return [
        record(row, sql.codec)
        for row in await sql.rows(f"SELECT {_COLUMNS} {_FROM} {rest}", params, prepare=prepare)
    ]


def _params(new: NewRun, codec: Codec) -> dict[str, Any]:
    input_type, input = codec.seal((new.input_type, new.input))
    texts = {"options": to_json(new.options).decode(), "settings": codec.dump(new.settings or None)}
    texts["metadata"] = codec.dump(new.metadata or None)
    return vars(new) | texts | {"input_type": input_type, "input": input}
