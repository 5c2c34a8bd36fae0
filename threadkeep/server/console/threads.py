"""The routes of the Threads pages. A thread is named in the query, since a browser tidies an id such as ".."."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import AwareDatetime, Field

from threadkeep.app.app import AsyncApp
from threadkeep.database.read_only import viewing
from threadkeep.graphs.drawing import draw
from threadkeep.history.plain import as_json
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
    own_thread,
)
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import Status
from threadkeep.tables.thread_listing import Thread

router = APIRouter(prefix="/console")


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


@router.get("/graphs")
async def graphs(app: TheApp, caller: Reader) -> Json:
    return Json({name: draw(app.engine.programs.get(name).source) for name in app.engine.programs.graphs})


@router.get("/threads")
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


@router.post("/messages")
async def start(app: TheApp, caller: Runner, body: Opening) -> Json:
    run = await app.submit(body.graph, body.text, user=caller.user, request_id=body.request_id)
    return Json({"thread_id": run.thread_id})


@router.get("/thread")
async def standing(app: TheApp, thread: Named) -> Json:
    """Its cost does not follow the thread's length, so the page can ask again and again."""
    run = await run_rows.find(app.engine.db, thread.run_id)
    return Json({"thread": thread, "run": run, "snapshot": await app.threads.snapshot(thread.id)})


@router.get("/thread/messages")
async def messages(app: TheApp, thread: Named, before: After = None, limit: Limit = PAGE) -> Json:
    """The last messages ahead of a place in the list, and the rest of the state."""
    return Json(await state(app, thread, None, limit, before))


@router.post("/thread/messages")
async def send(app: TheApp, caller: Runner, thread: Named, body: Message) -> Json:
    run = await app.submit(
        thread.graph, body.text, thread_id=thread.id, user=caller.user, request_id=body.request_id
    )
    return Json({"thread_id": run.thread_id})


@router.post("/thread/fork")
async def fork(app: TheApp, caller: Admin, thread: Named, body: Fork) -> Json:
    return Json(await app.threads.fork(thread.id, body.step, by=caller.name))


@router.post("/thread/resume")
async def resume(app: TheApp, caller: Runner, thread: Named) -> Json:
    return Json({"status": (await app.resume(thread.id)).status})


@router.post("/thread/cancel")
async def cancel(app: TheApp, caller: Runner, thread: Named, body: Cancellation) -> Json:
    """It stops the run that the caller saw, never a later one."""
    return Json({"status": (await app.cancel(thread.id, run_id=body.run_id)).status})


async def state(
    app: AsyncApp, thread: Thread, step: int | None, limit: int, before: int | None = None
) -> dict[str, Any]:
    """The `tail` of the state at a step, or now. Unlike `threads.state`, it converts only what is shown."""
    values = await viewing(
        app.engine.db, lambda view: app.trails.open(view, thread.id, thread.graph).values(step)
    )
    return tail(values, limit, before)


def tail(values: dict[str, Any], limit: int, before: int | None = None) -> dict[str, Any]:
    """A state with only its last messages. `start` is the place of the first of those."""
    fields = dict(values)
    messages = fields.pop("messages") if isinstance(values.get("messages"), list) else []
    end = len(messages) if before is None else min(before, len(messages))
    start = max(end - limit, 0)
    return {"start": start, "messages": as_json(messages[start:end]), "fields": as_json(fields)}
