"""The routes that only the console calls. A thread is named in the query, since a browser tidies an id such as ".."."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import AwareDatetime, Field

from threadkeep.console import export, files, review, states, steps
from threadkeep.graphs.drawing import draw
from threadkeep.server.routing import (
    PAGE,
    Admin,
    After,
    Body,
    Json,
    Limit,
    Reader,
    Runner,
    TheApp,
    own,
    own_thread,
    root,
)
from threadkeep.tables import run_rows
from threadkeep.tables.call_rows import CallStatus
from threadkeep.tables.run_record import Status
from threadkeep.tables.thread_listing import Thread

router = APIRouter(include_in_schema=False)


async def _named(app: TheApp, caller: Reader, id: str) -> Thread:
    return await own_thread(app, caller, id)


Named = Annotated[Thread, Depends(_named)]


class Message(Body):
    text: str = Field(min_length=1)
    request_id: str


class Opening(Message):
    graph: str


class Fork(Body):
    step: int | None = None


class Cancellation(Body):
    run_id: str


@router.get("/console/graphs")
async def graphs(app: TheApp, caller: Reader) -> Json:
    return Json({name: draw(app.engine.programs.get(name).source) for name in app.engine.programs.graphs})


@router.get("/console/threads")
async def search(
    app: TheApp,
    caller: Reader,
    prefix: str | None = None,
    user: str | None = None,
    graph: str | None = None,
    status: Status | None = None,
    after_id: Annotated[str, Query(pattern=r"^[^\x00]*$")] = "",
    after_time: AwareDatetime | None = None,
    limit: Limit = PAGE,
) -> Json:
    if user is not None and not caller.sees(user):
        return Json([])
    only: dict[str, Any] = {"user": caller.user or user, "graph": graph, "status": status, "prefix": prefix}
    # The last row as it was seen. Its thread may have been active, or erased, since.
    if after_time and (some := await app.threads.list(limit=1)):
        only["after"] = replace(some[0], id=after_id, updated_at=after_time)
    return Json(await app.threads.list(**only, limit=limit))


@router.post("/console/messages")
async def start(app: TheApp, caller: Runner, body: Opening) -> Json:
    run = await app.submit(body.graph, body.text, user=caller.user, request_id=body.request_id)
    return Json({"thread_id": run.thread_id})


@router.get("/console/thread")
async def standing(app: TheApp, thread: Named) -> Json:
    """Its cost does not follow the thread's length, so the page can ask again and again."""
    run = await run_rows.find(app.engine.db, thread.run_id)
    return Json({"thread": thread, "run": run, "snapshot": await app.threads.snapshot(thread.id)})


@router.get("/console/thread/messages")
async def messages(app: TheApp, thread: Named, before: After = None, limit: Limit = PAGE) -> Json:
    """The last messages ahead of a place in the list, and the rest of the state."""
    return Json(await states.state(app, thread, None, limit, before))


@router.post("/console/thread/messages")
async def send(app: TheApp, caller: Runner, thread: Named, body: Message) -> Json:
    run = await app.submit(
        thread.graph, body.text, thread_id=thread.id, user=caller.user, request_id=body.request_id
    )
    return Json({"thread_id": run.thread_id})


@router.post("/console/thread/fork")
async def fork(app: TheApp, caller: Admin, thread: Named, body: Fork) -> Json:
    return Json(await app.threads.fork(thread.id, body.step, by=caller.name))


@router.post("/console/thread/resume")
async def resume(app: TheApp, caller: Runner, thread: Named) -> Json:
    return Json({"status": (await app.resume(thread.id)).status})


@router.post("/console/thread/cancel")
async def cancel(app: TheApp, caller: Runner, thread: Named, body: Cancellation) -> Json:
    """It stops the run that the caller saw, never a later one."""
    return Json({"status": (await app.cancel(thread.id, run_id=body.run_id)).status})


@router.get("/console/thread/steps")
async def timeline(app: TheApp, thread: Named, after: After = None, limit: Limit = PAGE) -> Json:
    return Json(await steps.timeline(app, thread, after, limit))


@router.get("/console/thread/step")
async def inspect(app: TheApp, caller: Reader, thread: Named, step: int, limit: Limit = PAGE) -> Json:
    return Json(await steps.inspect(app, thread, step, limit, caller.confined))


@router.get("/console/requests/{id}")
async def request(app: TheApp, caller: Reader, id: str) -> Json:
    return Json(await review.review(app, await own(app, caller, await app.approvals.get(id))))


@router.get("/console/calls.csv")
async def calls_csv(
    app: TheApp,
    caller: Reader,
    thread_id: str | None = None,
    tool: str | None = None,
    status: CallStatus | None = None,
) -> Response:
    lines = await export.lines(partial(app.calls.list, thread_id, tool, status, user=caller.user))
    headers = {"Content-Disposition": 'attachment; filename="calls.csv"'}
    return StreamingResponse(lines, media_type="text/csv", headers=headers)


@router.get("/")
async def page(request: Request, caller: Reader) -> Response:
    return HTMLResponse(files.page(quote(root(request))), headers={"Content-Security-Policy": files.POLICY})


@router.get("/console/static/{digest}/{name}")
async def file(caller: Reader, digest: str, name: str) -> Response:
    content, headers = files.file(digest, name)
    return Response(content, headers=headers)
