"""One list of all that happened in a thread: turns, status changes, calls, votes, decisions and edits."""

from datetime import datetime
from typing import Any

from threadkeep.database.filters import Paging, paging
from threadkeep.database.pool import Sql
from threadkeep.errors import UsageError
from threadkeep.history.plain import PlainSerializer
from threadkeep.history.results import TimelineEvent
from threadkeep.history.transitions import said
from threadkeep.tables import run_rows

Row = dict[str, Any]

_OF_THREADS = "thread_id = ANY (%(threads)s)"
# `place` orders the events of one instant: by kind, then as they were written. `data` and `args` are content.
_EVENTS = f"""
SELECT (move ->> 1)::timestamptz AS time, CASE n WHEN 1 THEN 'turn' ELSE 'status' END AS kind,
    ARRAY[CASE n WHEN 1 THEN 0 ELSE 6 END, seq, n] AS place, thread_id, id AS run_id, id::text, NULL::uuid AS call_id,
    NULL AS name, move ->> 0 AS status, NULL AS by, NULL AS args,
    CASE WHEN n = jsonb_array_length(moves) THEN error END AS data
FROM threadkeep_runs, jsonb_array_elements(moves) WITH ORDINALITY m (move, n) WHERE {_OF_THREADS}
AND (coalesce(ended_at, 'infinity') >= %(from)s AND created_at <= %(to)s) IS NOT FALSE
UNION ALL
SELECT created_at, 'call', ARRAY[1, seq], thread_id, run_id, id::text, id, tool, NULL, NULL, args, args
FROM threadkeep_calls WHERE {_OF_THREADS}
UNION ALL
SELECT created_at, 'request', ARRAY[2, seq], thread_id, run_id, id::text, call_id, coalesce(tool, kind), NULL, NULL,
    args, coalesce(question, description, args)
FROM threadkeep_requests WHERE {_OF_THREADS}
UNION ALL
SELECT decided_at, 'decision', ARRAY[3, seq], thread_id, run_id, id::text, call_id, coalesce(tool, kind), status,
    decided_by, final_args, coalesce(answer, reason)
FROM threadkeep_requests WHERE {_OF_THREADS} AND decided_at IS NOT NULL
UNION ALL
SELECT ended_at, 'result', ARRAY[4, seq], thread_id, run_id, id::text, id, tool, status, NULL, NULL,
    coalesce(error, output)
FROM threadkeep_calls WHERE {_OF_THREADS} AND ended_at IS NOT NULL
UNION ALL
SELECT created_at, kind, ARRAY[5::bigint], thread_id, run_id, checkpoint_id, NULL, NULL, NULL, author, NULL,
    fields::text
FROM threadkeep_edits WHERE {_OF_THREADS}
"""
# Each run's start is an event. So a page of n reaches no further than any n of those, which spares it the other runs.
# With `=`, Postgres may walk the runs of all threads in order of `seq`.
_REACH = """
SELECT count(*), min(time), max(time) FROM (
    SELECT time FROM threadkeep_runs, LATERAL (SELECT (moves -> 0 ->> 1)::timestamptz AS time) first
    WHERE thread_id BETWEEN %(thread_id)s AND %(thread_id)s AND {0}
    ORDER BY thread_id {1}, seq {1} LIMIT %(limit)s) starts
"""
# Votes are content, so Postgres knows only that they fall between a request's opening and its closing.
_VOTED = f"""
SELECT seq, thread_id, run_id, id::text, call_id, coalesce(tool, kind) AS name,
    CASE status WHEN 'edited' THEN args ELSE coalesce(final_args, args) END AS args,
    votes, status = 'approved' AND quorum = 1 AS sole
FROM threadkeep_requests WHERE {_OF_THREADS} AND votes IS NOT NULL
AND coalesce(decided_at >= %(since)s, true) AND coalesce(created_at <= %(until)s, true)
"""
_SHOWN = TimelineEvent.__dataclass_fields__.keys() - {"cursor"}


async def timeline(sql: Sql, thread_id: str, run_id: str | None, page: Paging) -> list[TimelineEvent]:
    after, limit, newest_first = paging(page, "cursor")
    where, params = ["true"], dict[str, Any](limit=limit)
    if run_id is not None:
        where.append("run_id = %(run_id)s")
        params["run_id"] = run_id = (await run_rows.get(sql, run_id)).id
    if start := None if after is None else _cursor(after):
        where.append(f"(time, place) {'<' if newest_first else '>'} (%(time)s, %(place)s::bigint[])")
        params["time"], params["place"] = start
    if limit and run_id is None:
        params |= await _span(sql, thread_id, params, newest_first)
        where.append("time BETWEEN coalesce(%(from)s, time) AND coalesce(%(to)s, time)")
    rows = await events(sql, [thread_id], " AND ".join(where), params, newest_first)
    span = params.get("time"), rows[-1]["time"] if len(rows) == limit != 0 else None
    for vote in await votes(sql, [thread_id], *(span[::-1] if newest_first else span)):
        is_ahead = start is None or (_order(vote) < start if newest_first else _order(vote) > start)
        if is_ahead and run_id in (None, vote["run_id"]) and not vote["sole"]:
            rows.append(vote)
    return [_event(row) for row in sorted(rows, key=_order, reverse=newest_first)[:limit]]


async def _span(sql: Sql, thread_id: str, page: Row, newest_first: bool) -> Row:
    """Times between which all of a page's events lie, as far as they are known."""
    beyond = "true" if (near := page.get("time")) is None else f"time {'<' if newest_first else '>'} %(time)s"
    query = _REACH.format(beyond, "DESC" if newest_first else "")
    [starts] = await sql.rows(query, page | {"thread_id": thread_id}, prepare=False)
    far = starts["min" if newest_first else "max"] if starts["count"] == page["limit"] else None
    return {"from": far, "to": near} if newest_first else {"from": near, "to": far}


async def events(
    sql: Sql, threads: list[str], where: str, params: Row, newest_first: bool = False
) -> list[Row]:
    """All but the votes, as far as `params["limit"]`."""
    order = "time DESC, place DESC" if newest_first else "time, place"
    rows = await sql.rows(
        f"""
        SELECT page.*, turn.* FROM (SELECT * FROM ({_EVENTS}) e WHERE {where} ORDER BY {order} LIMIT %(limit)s) page
        LEFT JOIN LATERAL (
            SELECT input_type, input,
                coalesce(options ->> 'by', (SELECT user_id FROM threadkeep_threads WHERE id = r.thread_id)) AS sender
            FROM threadkeep_runs r WHERE id = page.run_id AND kind = 'turn' LIMIT 1) turn ON true
        ORDER BY {order}
        """,
        {"from": None, "to": None} | params | {"threads": threads},
        prepare=False,
    )
    serde = sql.codec.around(PlainSerializer())
    for row in rows:
        if row["kind"] == "turn":
            row.update(by=row["sender"], data=said(serde, row["input_type"], row["input"]))
        else:
            row.update(data=sql.codec.load(row["data"]), args=sql.codec.load(row["args"]))
    return rows


async def votes(sql: Sql, threads: list[str], since: datetime | None, until: datetime | None) -> list[Row]:
    """The votes on each request that was open at some moment of that span. The decision repeats a `sole` one."""
    return [
        row
        | {
            "kind": "vote",
            "place": [2, row["seq"], number],
            "status": None,
            "args": sql.codec.load(row["args"]),
        }
        | {"time": datetime.fromisoformat(vote["at"]), "by": vote["by"], "data": vote["reason"]}
        for row in await sql.rows(_VOTED, {"threads": threads, "since": since, "until": until}, prepare=False)
        for number, vote in enumerate(sql.codec.load(row["votes"]))
    ]


def _order(row: Row) -> tuple[datetime, list[int]]:
    return row["time"], row["place"]


def _event(row: Row) -> TimelineEvent:
    cursor = "_".join([row["time"].isoformat(), *map(str, row["place"])])
    return TimelineEvent(**{name: row[name] for name in _SHOWN}, cursor=cursor)


def _cursor(text: str) -> tuple[datetime, list[int]]:
    try:
        time, *place = text.split("_")
        return datetime.fromisoformat(time).astimezone(), [int(part[:18]) for part in place]
    except (AttributeError, ValueError):
        raise UsageError(f"after is the `cursor` of the last event seen; got {text!r:.80}.") from None
