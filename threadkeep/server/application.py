"""Puts the routes, the guard and a worker together as one ASGI app."""

import asyncio
import copy
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version

from threadkeep.errors import UsageError, needs_extra

try:
    from fastapi import Depends, FastAPI
except ImportError:
    raise UsageError(needs_extra("The server", "server")) from None

from langgraph_sdk import Auth

from threadkeep.access.links import PAGE
from threadkeep.access.principal import Principal
from threadkeep.app.app import App, AsyncApp
from threadkeep.database.embedded import EmbeddedServer
from threadkeep.server import (
    agents,
    console,
    cors,
    errors,
    handlers,
    inbox,
    links,
    memory,
    reference,
    sessions,
    signals,
)
from threadkeep.server.guard import HEALTH, Authenticate, Guard
from threadkeep.server.protocol import assistants, runs, showings, store, threads
from threadkeep.server.routing import Json, TheApp, staff_only_by_default
from threadkeep.server.work import MAX_OPEN_RUNS
from threadkeep.workers.worker import WorkerOptions

MAX_BODY = 4 * 1024 * 1024


def create_app(
    app: App | AsyncApp,
    *,
    authenticate: Authenticate | Auth | None = None,
    worker: bool | WorkerOptions = True,
    max_body: int = MAX_BODY,
    allow_origins: Collection[str] = (),
    user_settings: Collection[str] = (),
    user_graphs: Collection[str] | None = None,
    max_open_runs: int = MAX_OPEN_RUNS,
) -> FastAPI:
    """The API, the console and a worker, to serve or to mount in another ASGI app.

    `authenticate(request)`, sync or async, is asked about each caller who has no token of ours, and returns a
    `Principal` or `None`. It may also be LangGraph's `Auth`, whose handlers are then applied. With `worker=False`,
    runs wait for a worker elsewhere. Pages on `allow_origins` may call the API with a token in a header, and never
    with cookies. `user_settings` are the keys of a run's config and context that others than admins may set.
    A customer may run `user_graphs`, by default those that no other graph delegates to, and may have
    `max_open_runs` unfinished runs.
    """
    if not isinstance(app, App | AsyncApp):
        raise UsageError("create_app takes an App, such as create_app(App({'support': graph})).")
    if isinstance(user_settings, str):
        raise UsageError(f"user_settings is a list, such as [{user_settings!r}].")
    if isinstance(authenticate, Auth):
        authenticate = handlers.authenticating(authenticate)
    life = _Lifespan(app, worker)
    defaults = Principal("a customer", graphs=user_graphs, max_open_runs=max_open_runs)
    for name in user_graphs or ():
        life.app.engine.programs.get(name)
    api = FastAPI(
        title="Threadkeep",
        version=version("threadkeep"),
        lifespan=life.span,
        docs_url=None,
        redoc_url=None,
        openapi_url=None,
        redirect_slashes=False,
    )
    api.state.threadkeep, api.state.user_settings = life.app, tuple(user_settings)
    api.add_middleware(Guard, life.app.engine.db, authenticate, defaults, max_body, life.start)
    cors.allow(api, allow_origins)
    for kind in errors.HANDLED:
        api.add_exception_handler(kind, errors.respond)
    api.get(HEALTH, tags=["Access"])(health)
    api.get(PAGE, include_in_schema=False)(links.page)
    staff_only = Depends(staff_only_by_default)
    for part in (assistants, threads, runs, store):
        api.include_router(part.router, dependencies=[staff_only, Depends(showings.tell_clients_apart)])
    for part in (sessions, inbox, links, signals, memory, agents, reference, console):
        api.include_router(part.router, dependencies=[staff_only, Depends(handlers.only_for_principals)])
    return api


async def health(app: TheApp) -> Json:
    """Whether the server and its database answer. It needs no token."""
    try:
        await asyncio.wait_for(app.engine.db.rows("SELECT 1", {}), 3)
    except TimeoutError:
        return Json({"ok": False}, 503)
    return Json({"ok": True})


class _Lifespan:
    """A mounted app is not told when its server starts, so the first request starts the worker too."""

    def __init__(self, app: App | AsyncApp, worker: bool | WorkerOptions) -> None:
        self._closing = AsyncExitStack()
        self.app = app if isinstance(app, AsyncApp) else _twin(app._inner)
        wanted = worker is not False and self.app.engine.programs.graphs
        self._worker = self.app.worker(**(worker if isinstance(worker, dict) else {})) if wanted else None
        self._starting = asyncio.Lock()
        self._started = False

    async def start(self) -> None:
        if not self._started:
            async with self._starting:
                if self._worker and not self._started:
                    await self._closing.enter_async_context(self._worker)
                self._started = True

    @asynccontextmanager
    async def span(self, _: object) -> AsyncIterator[None]:
        try:
            async with self.app, self._closing:
                await self.start()
                yield
        finally:
            self._started = False


def _twin(inner: AsyncApp) -> AsyncApp:
    """Connections belong to one event loop, and a blocking App keeps its own for whoever else uses it."""
    twin = AsyncApp(inner.engine.programs.graphs, "unused", inner.engine.settings.lease, **inner.options)
    twin.engine.db.address = address = copy.copy(inner.engine.db.address)
    address.server = address.server and EmbeddedServer(address.server.folder)  # each lets go by itself
    return twin
