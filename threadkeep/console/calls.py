"""Finds calls, each with the requests that were opened for it."""

from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

from threadkeep.access.principal import Principal
from threadkeep.app.json_data import plain
from threadkeep.console import search
from threadkeep.database.ids import derived_id
from threadkeep.database.pool import Sql
from threadkeep.tables import call_rows, request_rows
from threadkeep.tables.call_rows import CallStatus

_EQUAL = ("id", "tool", "status", "thread_id", "run_id", "step")


class Query(BaseModel):
    q: search.Text = None
    id: UUID | None = None
    tool: search.Text = None
    status: CallStatus | None = None
    thread_id: search.Text = None
    run_id: UUID | None = None
    step: int | None = Field(default=None, ge=0, lt=2**31)
    after: int | None = Field(default=None, ge=0, lt=2**63)
    limit: int = Field(default=50, ge=1, le=1000)


async def find(sql: Sql, caller: Principal, query: Query) -> list[dict[str, Any]]:
    """Newest first. Words are looked for in the names of the tool, thread, user and tenant, and in the key."""
    where, params = search.in_scope(sql, caller)
    columns = (
        "c.tool",
        "t.id",
        "t.user_id",
        "t.tenant",
        "CASE WHEN %(by_key)s THEN coalesce(c.key, c.id) END",
    )
    names, patterns = search.in_columns(columns, query.q)
    where += [f"c.{name} = %({name})s" for name in _EQUAL if getattr(query, name) is not None]
    if query.after is not None:
        where.append("c.seq < %(after)s")
    rows = await sql.rows(
        f"""
        SELECT c.id FROM threadkeep_calls c JOIN threadkeep_threads t ON t.id = c.thread_id
        WHERE {" AND ".join(["true", *where, *names])} ORDER BY c.seq DESC LIMIT %(limit)s
        """,
        # A short word, such as "ada" or "42", is in a great many keys by chance.
        query.model_dump() | params | patterns | {"by_key": len(query.q or "") >= 8},
        prepare=False,
    )
    return (await with_requests(sql, [row["id"] for row in rows]))[::-1]


async def with_requests(sql: Sql, ids: list[str]) -> list[dict[str, Any]]:
    """The calls, oldest first. Each has its `requests`, and the id of its `child` thread, if it has one."""
    calls = sorted(await call_rows.find_all(sql, ids), key=lambda call: call.seq)
    children = {derived_id(call.id, "thread"): call.id for call in calls}
    [found] = await sql.rows(
        """
        SELECT ARRAY(SELECT id::text FROM threadkeep_requests
                WHERE thread_id = ANY (%(threads)s) AND call_id = ANY (%(ids)s::uuid[])) AS requests,
            ARRAY(SELECT id FROM threadkeep_threads WHERE id = ANY (%(children)s)) AS children
        """,
        {"threads": list({call.thread_id for call in calls}), "ids": ids, "children": list(children)},
        prepare=False,
    )
    shown = {call.id: plain(call) | {"requests": [], "child": None} for call in calls}
    for request in await request_rows.find_all(sql, found["requests"]):
        names = ("id", "kind", "status", "votes", "quorum", "decided_by", "reason", "decided_at")
        shown[str(request.call_id)]["requests"].append({name: getattr(request, name) for name in names})
    for child in found["children"]:
        shown[children[child]]["child"] = child
    return list(shown.values())
