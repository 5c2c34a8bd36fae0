"""The routes that only the console calls. They are for staff, and each is confined to its caller's scope.

A thread is named in the query, since a browser tidies an id such as "..".
"""

from typing import Annotated, Literal
from urllib.parse import quote
from uuid import UUID

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import AwareDatetime

from threadkeep.console import (
    actions,
    calls,
    export,
    files,
    inbox,
    memories,
    overview,
    review,
    states,
    steps,
    threads,
)
from threadkeep.console.timeline import timeline
from threadkeep.server.errors import Forbidden
from threadkeep.server.routing import (
    PAGE,
    Admin,
    After,
    Json,
    Limit,
    Reader,
    Runner,
    TheApp,
    own,
    own_thread,
    root,
)
from threadkeep.tables.thread_listing import Thread

router = APIRouter(include_in_schema=False)


async def _named(app: TheApp, caller: Reader, id: str) -> Thread:
    return await own_thread(app, caller, id)


Named = Annotated[Thread, Depends(_named)]
Messages = Annotated[int, Query(ge=1)]


@router.get("/")
async def page(request: Request, caller: Reader) -> Response:
    return HTMLResponse(files.page(quote(root(request))), headers={"Content-Security-Policy": files.POLICY})


@router.get("/console/static/{digest}/{name}")
async def file(caller: Reader, digest: str, name: str) -> Response:
    content, headers = files.file(digest, name)
    return Response(content, headers=headers)


@router.get("/console/graphs")
async def graphs(app: TheApp, caller: Reader) -> Json:
    return Json(threads.drawings(app))


@router.get("/console/overview")
async def first_page(app: TheApp, caller: Reader) -> Json:
    return Json(await overview.overview(app, caller))


@router.get("/console/usage")
async def usage(
    app: TheApp,
    caller: Reader,
    since: AwareDatetime,
    by: Literal["hour", "day"] = "day",
    timezone: str = "UTC",
) -> Json:
    return Json(await app.runs.usage([by, "graph"], since=since, timezone=timezone, **caller.scope))


@router.post("/console/retry")
async def retry(app: TheApp, caller: Admin, body: actions.Retry) -> Json:
    return Json({"retried": await actions.retry(app, caller, body)})


@router.post("/console/restore")
async def confirm_restore(app: TheApp, caller: Admin) -> Json:
    if caller.tenant or caller.confined:
        raise Forbidden(
            "A restore concerns the whole database, so only an admin of all of it can confirm one."
        )
    await app.confirm_restore(by=caller.name)
    return Json({})


@router.get("/console/waiting")
async def waiting(app: TheApp, caller: Reader) -> Json:
    return Json(await inbox.waiting(app.engine.db, caller))


@router.get("/console/inbox")
async def requests(app: TheApp, caller: Reader, query: Annotated[inbox.Query, Query()]) -> Json:
    return Json(await inbox.page(app, caller, query))


@router.get("/console/requests/{id}")
async def request(app: TheApp, caller: Reader, id: str) -> Json:
    return Json(await review.review(app, caller, await own(app, caller, await app.approvals.get(id))))


@router.get("/console/requests/{id}/messages")
async def leading_messages(app: TheApp, caller: Reader, id: str) -> Json:
    return Json(await review.leading_messages(app, await own(app, caller, await app.approvals.get(id))))


@router.get("/console/calls")
async def find_calls(app: TheApp, caller: Reader, query: Annotated[calls.Query, Query()]) -> Json:
    return Json(await calls.find(app.engine.db, caller, query))


@router.get("/console/calls.csv")
async def export_calls(app: TheApp, caller: Reader, query: Annotated[calls.Query, Query()]) -> Response:
    lines = await export.lines(app.engine.db, caller, query)
    headers = {"Content-Disposition": 'attachment; filename="calls.csv"'}
    return StreamingResponse(lines, media_type="text/csv", headers=headers)


@router.get("/console/memories")
async def find_memories(app: TheApp, caller: Reader, query: Annotated[memories.Query, Query()]) -> Json:
    return Json(await memories.find(app, caller, query))


@router.get("/console/threads")
async def find_threads(app: TheApp, caller: Reader, query: Annotated[threads.Query, Query()]) -> Json:
    return Json(await threads.find(app, caller, query))


@router.post("/console/messages")
async def start(app: TheApp, caller: Runner, body: actions.Opening) -> Json:
    run = await app.submit(body.graph, body.text, request_id=body.request_id, by=caller.name, **caller.scope)
    return Json({"thread_id": run.thread_id})


@router.get("/console/thread")
async def standing(app: TheApp, thread: Named) -> Json:
    return Json(await threads.standing(app, thread))


@router.get("/console/thread/messages")
async def messages(app: TheApp, thread: Named, before: After = None, limit: Limit = PAGE) -> Json:
    return Json(await states.conversation(app, thread, limit, before))


@router.get("/console/thread/steps")
async def list_steps(app: TheApp, thread: Named, after: After = None, limit: Limit = PAGE) -> Json:
    return Json(await timeline(app, thread, after, limit))


@router.get("/console/thread/step")
async def inspect(app: TheApp, caller: Reader, thread: Named, step: int, limit: Messages = PAGE) -> Json:
    return Json(await steps.inspect(app, caller, thread, step, limit))


@router.get("/console/thread/failure")
async def failure(
    app: TheApp, caller: Reader, thread: Named, run: UUID | None = None, limit: Messages = PAGE
) -> Json:
    return Json(await steps.failed(app, caller, thread, str(run) if run else thread.run_id, limit))


@router.post("/console/thread/messages")
async def send(app: TheApp, caller: Runner, thread: Named, body: actions.Message) -> Json:
    await actions.send(app, caller, thread, body)
    return Json({})


@router.post("/console/thread/fork")
async def fork(app: TheApp, caller: Admin, thread: Named, body: actions.Fork) -> Json:
    return Json(await app.threads.fork(thread.id, body.step, by=caller.name))


@router.post("/console/thread/resume")
async def resume(app: TheApp, caller: Runner, thread: Named) -> Json:
    await actions.resume(app, thread)
    return Json({})


@router.post("/console/thread/cancel")
async def cancel(app: TheApp, caller: Runner, thread: Named, body: actions.Cancellation) -> Json:
    await actions.cancel(app, thread, body)
    return Json({})
