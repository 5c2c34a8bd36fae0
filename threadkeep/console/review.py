"""What an approver needs beside a request: whose it is, the call, and what came of it."""

from dataclasses import replace
from typing import Any

from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.approvals.checks import may_decide
from threadkeep.console import search, states, threads
from threadkeep.database.ids import derived_id
from threadkeep.engine import edits
from threadkeep.tables import call_rows, request_rows, run_rows
from threadkeep.tables.checkpoint_rows import IN_THREAD
from threadkeep.tables.request_rows import Request

_LEADING_MESSAGES = 8


async def summaries(app: AsyncApp, caller: Principal, requests: list[Request]) -> dict[str, dict[str, Any]]:
    """A row for each of the requests that are the caller's to see, by id."""
    where, params = search.in_scope(app.engine.db, caller)
    rows = await app.engine.db.rows(
        f"""
        SELECT q.id, t.user_id AS user, t.graph, t.tenant,
            (SELECT status FROM threadkeep_calls WHERE id = q.call_id) AS call_status
        FROM threadkeep_requests q JOIN threadkeep_threads t ON t.id = q.thread_id
        WHERE {" AND ".join(["q.id = ANY (%(ids)s::uuid[])", *where])}
        """,
        params | {"ids": [request.id for request in requests]},
        prepare=False,
    )
    about = {row.pop("id"): row for row in rows}
    return {
        request.id: about[request.id]
        | {
            "request": replace(await _described(app, request), schema=None, earlier=()),
            "barred": barred(request, caller),
        }
        for request in requests
        if request.id in about
    }


async def review(app: AsyncApp, caller: Principal, request: Request) -> dict[str, Any]:
    db = app.engine.db
    tool = await app.engine.programs.tool_for(db, request.id) if request.tool else None
    waiting = await app.approvals.pending(request.thread_id, limit=1)
    run = await run_rows.get(db, request.run_id)
    return {
        "request": await _described(app, request),
        "barred": barred(request, caller),
        "run": run.public(),
        "parent": threads.parent_of(run),
        "call": await call_rows.find(db, request.call_id) if request.call_id else None,
        "tool": {"description": tool.description} if tool else None,
        "waiting": waiting[0].id if waiting else None,
        **await _neighbours(app, request),
    }


def barred(request: Request, caller: Principal) -> str | None:
    """Why the caller cannot approve it: their "role", its "policy", or that they have "voted"."""
    if not caller.may("decide"):
        return "role"
    if not may_decide(request, caller.name, **caller.standing):
        return "policy"
    return "voted" if any(vote.by.casefold() == caller.name.casefold() for vote in request.votes) else None


async def leading_messages(app: AsyncApp, request: Request) -> dict[str, Any]:
    """The last messages as they stood when the request was opened."""
    db = app.engine.db
    call = await call_rows.find(db, request.call_id) if request.call_id else None
    run = await run_rows.get(db, request.run_id)
    # A call knows its step. Otherwise the time will do, since no step follows a question until it is answered.
    before = (
        "metadata ->> 'run_id' = %(run_id)s AND (metadata ->> 'run_step')::int < %(step)s"
        if call
        else "(checkpoint ->> 'ts')::timestamptz <= %(time)s"
    )
    rows = await db.rows(
        f"""
        SELECT checkpoint_id FROM checkpoints WHERE {IN_THREAD} AND checkpoint_id <= %(last)s AND {before}
        ORDER BY checkpoint_id DESC LIMIT 1
        """,
        {
            "thread_id": request.thread_id,
            "run_id": run.id,
            "step": call and call.step,
            "time": request.created_at,
        }
        | {"last": (run.status.ended and run.checkpoint_id) or "g"},  # every id sorts before "g"
        prepare=False,
    )
    if not rows:
        return {"messages": [], "start": 0, "pruned": True}
    thread = await app.threads.get(request.thread_id)
    return await states.conversation(app, thread, _LEADING_MESSAGES, at=rows[0]["checkpoint_id"])


async def _described(app: AsyncApp, request: Request) -> Request:
    """With a description that is true of the arguments as they were approved, or else with none."""
    if request.status != "approved" or request.final_args in (None, request.args) or not request.description:
        return request
    engine, reopened = app.engine, replace(request, status="pending")
    try:
        tool = await engine.programs.tool_for(engine.db, request.id)
        edited = await edits.applied(
            engine.db, engine.programs, reopened, tool, request.final_args, as_user=None
        )
    except Exception:  # today's tool may refuse them, and its policy is the user's code
        return replace(request, description=None)
    return replace(request, description=edited.description)


async def _neighbours(app: AsyncApp, request: Request) -> dict[str, Any]:
    """The request that this one replaced, and the id of the one that replaced it.

    An edit under a quorum opens a new request. So does an answer that the question's own validators refuse.
    """
    db = app.engine.db
    earlier, later = (
        request.replaces,
        derived_id(request.id, "edited") if request.status == "edited" else None,
    )
    if request.kind == "question":
        asked = await request_rows.search(db, thread_id=request.thread_id, run_id=request.run_id)
        same = [
            None,
            *(r.id for r in asked if (r.task, r.position) == (request.task, request.position)),
            None,
        ]
        earlier, _, later = same[same.index(request.id) - 1 :][:3]
    return {"predecessor": await request_rows.get(db, earlier) if earlier else None, "successor": later}
