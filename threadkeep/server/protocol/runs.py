"""Routes for runs. A worker carries each on, so it outlives its request, and the server too."""

import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from typing import Annotated, Literal, get_args
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Header, Query, Request, Response

from threadkeep.access.principal import Principal
from threadkeep.access.views import view_for
from threadkeep.app.app import AsyncApp
from threadkeep.errors import NotFound
from threadkeep.server.errors import Unsupported
from threadkeep.server.protocol import catalog, settings, showings, states, streams
from threadkeep.server.protocol.following import Following
from threadkeep.server.protocol.starting import RunRequest, start
from threadkeep.server.protocol.streams import EventId, Mode, Stream
from threadkeep.server.protocol.threads import Select
from threadkeep.server.protocol.wire import MAX_OFFSET, Reply, dumps, selected
from threadkeep.server.routing import (
    Limit,
    OwnThread,
    Reader,
    Runner,
    Starter,
    TheApp,
    ThreadId,
    allowed,
    for_customers,
    thread_to,
)
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import RunRecord

router = APIRouter(tags=["Runs"])

Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="An input sent again with this key gets its first run."),
]


async def _own_run(app: TheApp, thread: OwnThread, run_id: str) -> RunRecord:
    with suppress(NotFound):
        if (run := await run_rows.get(app.engine.db, run_id)).thread_id == thread.id:
            return run
    raise NotFound(f"Thread {thread.id!r} has no run {run_id!r:.60}.")


async def _asked(request: Request, caller: Starter, body: RunRequest) -> RunRequest:
    settings.check(caller, body.settings, request.app.state.user_settings)
    return body


OwnRun = Annotated[RunRecord, Depends(_own_run)]
Asked = Annotated[RunRequest, Depends(_asked)]


@router.post("/threads/{thread_id}/runs")
@for_customers
async def create_run(app: TheApp, caller: Starter, id: ThreadId, body: Asked, key: Key = None) -> Reply:
    """Queue a run with `input`, or go on with the paused one with `command.resume`."""
    return await _created(app, caller, (await start(app, caller, id, body, key))[0])


@router.post("/threads/{thread_id}/runs/wait")
@for_customers
async def wait_for_run(app: TheApp, caller: Starter, id: ThreadId, body: Asked, key: Key = None) -> Response:
    """Start or resume a run, and answer with the values once it has ended or paused."""
    run, _ = await start(app, caller, id, body, key)
    if body.leaves:
        return Reply(
            await states.values(app, view_for(app.engine.programs, caller), run.thread_id, run.graph)
        )
    return _waiting(app, caller, run, _cancels(caller, body))


@router.post("/threads/{thread_id}/runs/stream")
@for_customers
async def stream_run(app: TheApp, caller: Starter, id: ThreadId, body: Asked, key: Key = None) -> Response:
    """Start or resume a run, and stream it as server-sent events."""
    run, after = await start(app, caller, id, body, key)
    if body.leaves:  # the run was cancelled, which its own stream would give as an error
        values = dumps(
            await states.values(app, view_for(app.engine.programs, caller), run.thread_id, run.graph)
        )
        events = b"event: values\ndata: %b\n\nevent: end\ndata: null\n\n" % values
        return Response(events, media_type="text/event-stream")
    return _streaming(app, caller, run, body.modes, EventId(after), True, _cancels(caller, body))


@router.post("/runs")
@for_customers
async def create_lone_run(app: TheApp, caller: Runner, body: Asked, key: Key = None) -> Reply:
    """Queue a run on a new thread, which is kept."""
    return await _created(app, caller, (await start(app, caller, None, body, key))[0])


@router.post("/runs/wait")
@for_customers
async def wait_for_lone_run(app: TheApp, caller: Runner, body: Asked, key: Key = None) -> Response:
    """Start a run on a new thread, and answer with the values once it has ended or paused."""
    return _waiting(app, caller, (await start(app, caller, None, body, key))[0], _cancels(caller, body))


@router.post("/runs/stream")
@for_customers
async def stream_lone_run(app: TheApp, caller: Runner, body: Asked, key: Key = None) -> Response:
    """Start a run on a new thread, and stream it as server-sent events."""
    run, _ = await start(app, caller, None, body, key)
    return _streaming(app, caller, run, body.modes, EventId(), True, _cancels(caller, body))


@router.get("/threads/{thread_id}/runs")
@for_customers
async def list_runs(
    app: TheApp,
    caller: Reader,
    thread: OwnThread,
    limit: Limit = 10,
    offset: Annotated[int, Query(ge=0, le=MAX_OFFSET)] = 0,
    status: catalog.RunStatus | None = None,
    select: Select = None,
) -> Reply:
    """The thread's runs, newest first."""
    found = [
        run
        for own in (catalog.own_statuses(status) if status else [None])
        for run in await app.runs.list(thread.id, own, limit=offset + limit + 1, newest_first=True)
        if status in (None, catalog.run_status(run))
    ]
    page = sorted(found, key=lambda run: -run.seq)[offset : offset + limit]
    return Reply([selected(run, select) for run in await catalog.runs(app.engine.db, caller, page)])


@router.get("/threads/{thread_id}/runs/{run_id}")
@for_customers
async def get_run(app: TheApp, caller: Reader, run: OwnRun) -> Reply:
    """A run and its status."""
    return await _created(app, caller, run)


@router.get("/threads/{thread_id}/runs/{run_id}/join")
@for_customers
async def join_run(app: TheApp, caller: Reader, run: OwnRun) -> Response:
    """The values, once the run has ended or paused."""
    return _waiting(app, caller, run, False)


@router.get("/threads/{thread_id}/runs/{run_id}/stream")
@for_customers
async def join_stream(
    app: TheApp,
    caller: Reader,
    run: OwnRun,
    stream_mode: Select = None,
    cancel_on_disconnect: bool = False,
    last_event_id: Annotated[str | None, Header()] = None,
) -> Response:
    """The run's events: all of them, or those after `Last-Event-ID`."""
    modes = re.findall(r"[\w-]+", " ".join(stream_mode or ()))
    if odd := [mode for mode in modes if mode not in get_args(Mode)]:
        raise Unsupported(f"stream_mode takes {', '.join(get_args(Mode))}; got {odd[0]!r:.60}.")
    modes = modes or (await catalog.run_metadata(app.engine.db, [run]))[0].get("stream_mode", ["values"])
    if cancel_on_disconnect:
        await thread_to(
            "update", app, allowed(caller, "run"), _known_as(caller, run), action="interrupt", metadata={}
        )
    place = EventId.parse(run.id, last_event_id)
    return _streaming(app, caller, run, modes, place, not last_event_id, cancel_on_disconnect)


@router.post("/threads/{thread_id}/runs/{run_id}/cancel", status_code=204)
@for_customers
async def cancel_run(
    app: TheApp, caller: Runner, run: OwnRun, action: Literal["interrupt"] = "interrupt"
) -> None:
    """Stop a run, and wait for that. What it has done stays done."""
    await thread_to("update", app, caller, _known_as(caller, run), action=action, metadata={})
    await app.cancel(run.thread_id, run_id=run.id)


def _known_as(caller: Principal, run: RunRecord) -> str:
    return caller.name_of(run.thread_id) if caller.is_customer else run.thread_id


def _path(caller: Principal, run: RunRecord) -> str:
    """Clients add it to their base URL, so it leaves out any prefix that the server is mounted at."""
    thread = quote(caller.name_of(run.thread_id), safe="")
    return f"/threads/{thread if thread.strip('.') else '%2E' * len(thread)}/runs/{run.id}"


def _cancels(caller: Principal, body: RunRequest) -> bool:
    return body.on_disconnect == "cancel" and caller.may("run")


def _canceller(app: AsyncApp, run: RunRecord) -> Callable[[], None]:
    async def cancel() -> None:
        with suppress(NotFound):
            await app.cancel(run.thread_id, run_id=run.id)

    return lambda: app.engine.background(cancel())


async def _created(app: AsyncApp, caller: Principal, run: RunRecord) -> Reply:
    return Reply(
        (await catalog.runs(app.engine.db, caller, [run]))[0],
        headers={"Content-Location": _path(caller, run)},
    )


def _waiting(app: AsyncApp, caller: Principal, run: RunRecord, cancels: bool) -> Response:
    async def result() -> AsyncGenerator[bytes]:
        yield dumps(await streams.result(app, view_for(app.engine.programs, caller), run.id))

    headers = {"Content-Location": _path(caller, run), "Location": f"{_path(caller, run)}/join"}
    chunks = showings.noting(app, caller, run.thread_id, result())
    return Following(chunks, Reply.media_type, headers, _canceller(app, run) if cancels else None)


def _streaming(
    app: AsyncApp,
    caller: Principal,
    run: RunRecord,
    modes: Sequence[str],
    place: EventId,
    first: bool,
    cancels: bool,
) -> Response:
    query = urlencode({"stream_mode": list(dict.fromkeys(modes))}, doseq=True)
    headers = {"Content-Location": _path(caller, run), "Location": f"{_path(caller, run)}/stream?{query}"}
    stream = Stream(
        app, view_for(app.engine.programs, caller), run, modes, place, run.options.get("subgraphs", False)
    )
    chunks = showings.noting(app, caller, run.thread_id, stream.chunks(first=first))
    return Following(chunks, "text/event-stream", headers, _canceller(app, run) if cancels else None)
