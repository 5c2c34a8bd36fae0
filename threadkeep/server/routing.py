"""What routes are written with: the App, the caller, their threads, pages and JSON."""

from typing import Annotated, Any, Protocol, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

from threadkeep.access.principal import RIGHTS, Principal, Reach, Right
from threadkeep.app.app import AsyncApp
from threadkeep.app.json_data import plain
from threadkeep.database.filters import Paging
from threadkeep.errors import NotFound
from threadkeep.server.errors import Forbidden
from threadkeep.server.protocol import catalog
from threadkeep.tables.thread_listing import Thread

PAGE = 100
MAX_PAGE = 1000

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE, description="The most to return.")]
After = Annotated[int | None, Query(ge=0, lt=2**63, description="The `seq` of the last one seen.")]


async def _page(after: After = None, limit: Limit = PAGE, newest_first: bool = False) -> Paging:
    return {"after": after, "limit": limit, "newest_first": newest_first}


Paged = Annotated[Paging, Depends(_page)]


class Json(Response):
    """Takes records and messages as well as JSON data."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(plain(content))


class Body(BaseModel):
    """A request's body. A field that is not known is refused, so that nothing is silently ignored."""

    model_config = ConfigDict(extra="forbid")


class Needs:
    """Gives the caller, who must have one of these rights."""

    def __init__(self, *rights: Right) -> None:
        self.rights = rights

    async def __call__(self, request: Request) -> Principal:
        return allowed(request.state.caller, *self.rights)


def allowed(caller: Principal, *needed: Right) -> Principal:
    if not any(map(caller.may, needed)):
        roles = " or ".join(role for role, rights in RIGHTS.items() if {*needed} & {*rights})
        raise Forbidden(f"This needs the role {roles}; {caller.name} has the role {caller.role}.")
    return caller


async def _app(request: Request) -> AsyncApp:
    app: AsyncApp = request.app.state.threadkeep
    return app


TheApp = Annotated[AsyncApp, Depends(_app)]
Reader = Annotated[Principal, Depends(Needs("read"))]
Decider = Annotated[Principal, Depends(Needs("decide"))]
Runner = Annotated[Principal, Depends(Needs("run"))]
# An approver may send an answer, and a user an input. The route tells which it is.
Starter = Annotated[Principal, Depends(Needs("run", "decide"))]
Admin = Annotated[Principal, Depends(Needs("manage"))]


def root(request: Request) -> str:
    """The path that the server is mounted at, with no slash at the end."""
    return str(request.scope.get("root_path", "")).rstrip("/")


async def own_thread(app: AsyncApp, caller: Principal, thread_id: str, reach: Reach | None = None) -> Thread:
    """The thread, if it is in `reach`, or else if the caller may read it.

    Another user's is not found, in the same words as one that does not exist.
    """
    reach = reach or await caller.reach("threads", "read", {"thread_id": thread_id})
    try:
        thread = await app.threads.get(thread_id)
        if reach.covers(
            thread.user, await catalog.metadata(app.engine.db, thread.id) if reach.metadata else {}
        ):
            return thread
    except NotFound:
        if not caller.confined:
            raise
    raise NotFound(f"No thread has the id {thread_id!r}.")


async def thread_to(action: str, app: AsyncApp, caller: Principal, thread_id: str, /, **value: Any) -> Thread:
    """The thread, if the caller may "update" or "delete" it."""
    reach = await caller.reach("threads", action, {"thread_id": thread_id, **value})
    return await own_thread(app, caller, thread_id, reach)


async def _thread_id(thread_id: str) -> str:
    return unquote(thread_id)  # the guard leaves slashes escaped, so that an id may hold them


ThreadId = Annotated[str, Depends(_thread_id)]


async def _own_thread(app: TheApp, caller: Reader, thread_id: ThreadId) -> Thread:
    return await own_thread(app, caller, thread_id)


OwnThread = Annotated[Thread, Depends(_own_thread)]


class _OnThread(Protocol):
    @property
    def thread_id(self) -> str: ...


R = TypeVar("R", bound=_OnThread)


async def own(app: AsyncApp, caller: Principal, record: R) -> R:
    """A request, call or run, unless it is of a thread that the caller may not see."""
    if caller.confined and not caller.sees((await app.threads.get(record.thread_id)).user):
        raise NotFound("Nothing of yours has this id.")
    return record
