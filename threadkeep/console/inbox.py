"""Finds and counts requests, waiting or decided."""

from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.approvals.approvers import as_filter
from threadkeep.console import review, search
from threadkeep.database.pool import Sql
from threadkeep.tables import request_rows
from threadkeep.tables.request_rows import Kind

_FROM = "FROM threadkeep_requests q JOIN threadkeep_threads t ON t.id = q.thread_id"
_WAITING = "(q.status = 'pending' AND (q.expires_at IS NULL OR q.expires_at > now()))"
_NAMES = ("t.user_id", "t.tenant", "t.graph", "t.id", "q.tool", "q.decided_by", "left(q.id::text, 8)")
_CONTENT = ("description", "args", "final_args", "question", "answer", "reason", "votes")
_COLUMNS = {"kind": "q.kind", "tool": "q.tool", "graph": "t.graph", "tenant": "t.tenant"}
# What rows are sorted by, rising. Each is a number, so that a page's last row can say where the next begins.
_KEYS = {
    "oldest": "q.seq",
    "newest": "-q.seq",
    "expiring": "extract(epoch FROM coalesce(q.expires_at, '9000-01-01Z'))::float8",
    "decided": "-extract(epoch FROM coalesce(q.decided_at, q.expires_at, now()))::float8",
}


class Query(BaseModel):
    """`older` and `newer` are ages in hours. `watch` names requests on the screen, whose news is wanted too."""

    decided: bool = False
    q: search.Text = None
    mine: bool = False
    kind: Kind | None = None
    tool: search.Text = None
    graph: search.Text = None
    tenant: search.Text = None
    older: int | None = Field(default=None, ge=0, le=10**6)
    newer: int | None = Field(default=None, ge=0, le=10**6)
    sort: Literal["oldest", "newest", "expiring", "decided"] = "oldest"
    after_key: float | None = Field(default=None, allow_inf_nan=False)
    after_seq: int = Field(default=0, ge=0, lt=2**63)
    limit: int = Field(default=50, ge=0, le=1000)
    watch: list[UUID] = Field(default=[], max_length=100)


async def page(app: AsyncApp, caller: Principal, query: Query) -> dict[str, Any]:
    """`total` counts every match. With `partly`, only names were searched in the requests past that many.

    With a `limit` of 0, nothing is searched or counted.
    """
    db, watched = app.engine.db, [str(id) for id in query.watch]
    keys, counts = await _matches(db, caller, query) if query.limit else ({}, {})
    summaries = await review.summaries(app, caller, await request_rows.find_all(db, [*keys, *watched]))
    return {
        **counts,
        "rows": [summaries[id] | {"key": key} for id, key in keys.items() if id in summaries],
        "watched": {id: summaries.get(id) for id in watched},
    }


async def _matches(
    db: Sql, caller: Principal, query: Query
) -> tuple[dict[str, float], dict[str, int | None]]:
    """The page's ids with their sort keys, and the counts."""
    key = _KEYS[query.sort]
    where, params = await _conditions(db, caller, query)
    partly = None
    if query.q:
        found, partly = await _with_words(db, query.q, f"{_where(where)} ORDER BY {key}", params)
        names, patterns = search.in_columns(_NAMES, query.q)
        where += [f"({test} OR q.seq = ANY (%(found{at})s::bigint[]))" for at, test in enumerate(names)]
        params |= patterns | {f"found{at}": seqs for at, seqs in enumerate(found)}
    [counted] = await db.rows(f"SELECT count(*) {_FROM} {_where(where)}", params, prepare=False)
    if query.after_key is not None:
        where.append(f"({key}, q.seq) > (%(after_key)s, %(after_seq)s)")
    text = f"SELECT q.id, {key} AS key {_FROM} {_where(where)} ORDER BY 2, q.seq LIMIT %(limit)s"
    keys = {row["id"]: row["key"] for row in await db.rows(text, params, prepare=False)}
    return keys, {"total": counted["count"], "partly": partly}


async def waiting(sql: Sql, caller: Principal) -> dict[str, Any]:
    """How many requests wait, and the tools and tenants among them."""
    where, params = search.in_scope(sql, caller)
    lists = ", ".join(
        f"array_remove(array_agg(DISTINCT {name}), NULL) AS {name}s" for name in ("tool", "tenant")
    )
    [row] = await sql.rows(
        f"SELECT count(*), {lists} {_FROM} {_where([_WAITING, *where])}", params, prepare=False
    )
    return row


async def _conditions(sql: Sql, caller: Principal, query: Query) -> tuple[list[str], dict[str, Any]]:
    where, scope = search.in_scope(sql, caller)
    where.append(f"NOT {_WAITING}" if query.decided else _WAITING)
    params = {f"only_{name}": value for name in _COLUMNS if (value := getattr(query, name))}
    where += [f"{column} = %(only_{name})s" for name, column in _COLUMNS.items() if f"only_{name}" in params]
    for name, operator in (("older", "<="), ("newer", ">")):
        if getattr(query, name) is not None:
            where.append(f"q.created_at {operator} now() - %({name})s * interval '1 hour'")
    params |= query.model_dump(include={"older", "newer", "after_key", "after_seq", "limit"}) | scope
    if query.mine and not query.decided:
        where += [request_rows.MAY_DECIDE, "q.seq <> ALL (%(voted)s::bigint[])"]
        params |= as_filter(caller.name, caller.groups, caller.standing["as_user"])._asdict()
        # Votes may be encrypted. Few open requests have any.
        text = f"SELECT q.seq, q.votes {_FROM} {_where([*where[:-1], 'q.votes IS NOT NULL', 'q.quorum > 1'])}"
        params["voted"] = [
            row["seq"]
            for row in await sql.rows(text, params, prepare=False)
            if any(vote["by"].casefold() == caller.name.casefold() for vote in sql.codec.load(row["votes"]))
        ]
    return where, params


async def _with_words(
    sql: Sql, text: str, rest: str, params: dict[str, Any]
) -> tuple[list[list[int]], int | None]:
    """For each word, the `seq` of the requests that say it. Then how many were read, if that was not all."""
    columns = ", ".join(f"q.{name}" for name in _CONTENT)
    query = f"SELECT q.seq, {columns} {_FROM} {rest} LIMIT {search.MOST_READ + 1}"
    rows = await sql.rows(query, params, prepare=False)
    said = {row["seq"]: search.folded(*(sql.codec.load(row[name]) for name in _CONTENT)) for row in rows}
    found = [[seq for seq in said if word in said[seq]] for word in search.words(text.casefold())]
    return found, search.MOST_READ if len(rows) > search.MOST_READ else None


def _where(conditions: list[str]) -> str:
    return f"WHERE {' AND '.join(conditions)}"
