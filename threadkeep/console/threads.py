"""Finds threads, and says where one stands: what it waits for, what waits for it, and its family."""

from typing import Any

from pydantic import AwareDatetime, BaseModel, Field

from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.console import search
from threadkeep.database.read_only import View, viewing
from threadkeep.graphs.drawing import draw
from threadkeep.history.transitions import said
from threadkeep.runs.options import PARENT
from threadkeep.tables import call_rows, run_rows, thread_listing
from threadkeep.tables.run_record import Status, StoredRun
from threadkeep.tables.thread_listing import Thread
from threadkeep.workers.requeue import RETRYABLE

_MOST = 50
# A test that an index can serve, where `standing` is not the status itself.
_STANDING = {
    Status.RUNNING: "t.id = ANY (ARRAY(SELECT thread_id FROM threadkeep_runs WHERE status = 'running'))",
    Status.SUCCEEDED: "standing IS NULL",
}


class Query(BaseModel):
    """`after_time` and `after_id` are of the last row as it was seen, since its thread may have moved."""

    q: search.Text = None
    graph: search.Text = None
    status: Status | None = None
    after_id: search.Text = ""
    after_time: AwareDatetime | None = None
    limit: int = Field(default=50, ge=1, le=1000)


async def find(app: AsyncApp, caller: Principal, query: Query) -> list[Thread]:
    where, params = search.in_scope(app.engine.db, caller)
    names, patterns = search.in_columns(("t.id", "t.user_id", "t.tenant"), query.q)
    if query.graph:
        where.append("graph = %(graph)s")
    if query.status:
        where += [_STANDING.get(query.status, "standing = %(status)s"), "r.status = %(status)s"]
    if query.after_time:
        where.append("(updated_at, t.id) < (%(after_time)s, %(after_id)s)")
    rest = (
        f"WHERE {' AND '.join(['true', *where, *names])} ORDER BY updated_at DESC, t.id DESC LIMIT %(limit)s"
    )
    given = query.model_dump() | {"status": str(query.status)}
    return await thread_listing.select(app.engine.db, rest, given | params | patterns)


async def standing(app: AsyncApp, thread: Thread) -> dict[str, Any]:
    """Its cost does not follow the thread's length, so the page can ask again and again."""
    db = app.engine.db
    run = await run_rows.find(db, thread.run_id)
    [about] = await db.rows(
        f"""
        SELECT ancestors[cardinality(ancestors)] AS parent,
            (parked IS NOT NULL AND last_run IS NULL) OR EXISTS (
                SELECT FROM threadkeep_runs r WHERE {RETRYABLE}) AS resumable,
            (SELECT due_at FROM threadkeep_runs WHERE id = %(run_id)s AND due_at > now()) AS wakes_at,
            (SELECT json_agg(c) FROM (
                SELECT id, graph FROM threadkeep_threads WHERE id = ANY (threadkeep_descendants(ARRAY[t.id]))
                AND ancestors[cardinality(ancestors)] = t.id ORDER BY created_at DESC LIMIT {_MOST}) c) AS children
        FROM threadkeep_threads t WHERE id = %(id)s
        """,
        {"id": thread.id, "run_id": thread.run_id},
    ) or [{}]
    return {
        **about,
        "thread": thread,
        "run": run and run.public(),
        "snapshot": await app.threads.snapshot(thread.id),
        "requests": await app.approvals.pending(thread.id, limit=_MOST),
        "calls": [call for call in await call_rows.open_calls(db, thread.id) if call.awaited][:_MOST],
        "queued": await viewing(db, lambda view: _queued(app, view, thread)),
    }


def drawings(app: AsyncApp) -> dict[str, Any]:
    """The App's graphs by name, each with whether it takes a message's text as its input."""
    programs = {name: app.engine.programs.get(name) for name in app.engine.programs.graphs}
    return {name: vars(draw(each.source)) | {"talks": each.has_transcript} for name, each in programs.items()}


def parent_of(run: StoredRun) -> str | None:
    return run.options[PARENT]["threads"][-1] if PARENT in run.options else None


async def inputs(app: AsyncApp, view: View, thread: Thread, run_ids: list[str]) -> dict[str, Any]:
    """What each of these runs was started with."""
    trail = app.trails.open(view, thread.id, thread.graph)
    query = "SELECT id, input_type, input FROM threadkeep_runs WHERE id = ANY (%(ids)s::uuid[])"
    rows = await trail.rows(query, ids=run_ids) if run_ids else []
    return {row["id"]: said(trail.serde, row["input_type"], row["input"]) for row in rows}


async def _queued(app: AsyncApp, view: View, thread: Thread) -> list[dict[str, Any]]:
    """The runs whose input is not in the conversation yet, in the order in which they will start."""
    rows = await view.rows(
        f"""
        SELECT id, start_at FROM threadkeep_runs WHERE thread_id = %(id)s AND ended_at IS NULL AND status = 'queued'
        ORDER BY seq LIMIT {_MOST}
        """,
        {"id": thread.id},
    )
    given = await inputs(app, view, thread, [row["id"] for row in rows])
    return [row | {"input": given[row["id"]]} for row in rows]
