"""What routes are written with: the App, the caller, their threads, pages and JSON."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Protocol, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

from threadkeep.access.principal import RIGHTS, Principal, Reach, Right, Scope
from threadkeep.access.views import StaffView, view_for
from threadkeep.app.app import AsyncApp
from threadkeep.app.json_data import plain
from threadkeep.database.filters import Paging
from threadkeep.database.ids import checked_name, new_id
from threadkeep.errors import NotFound
from threadkeep.server.errors import Forbidden
from threadkeep.server.protocol import catalog
from threadkeep.tables.thread_listing import Thread

PAGE = 100
MAX_PAGE = 1000

F = TypeVar("F", bound=Callable[..., Any])
_FOR_CUSTOMERS: set[Callable[..., Any]] = set()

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


def for_customers(route: F) -> F:
    """Opens a route to customers. All that it says of a thread must then go through `Sees`."""
    _FOR_CUSTOMERS.add(route)
    return route


async def staff_only_by_default(request: Request) -> None:
    """Stands before every route."""
    if request.state.caller.is_customer and request.scope["endpoint"] not in _FOR_CUSTOMERS:
        raise Forbidden("This route is for staff.")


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


async def _view(app: TheApp, caller: Reader) -> StaffView:
    return view_for(app.engine.programs, caller)


Sees = Annotated[StaffView, Depends(_view)]


def root(request: Request) -> str:
    """The path that the server is mounted at, with no slash at the end."""
    return str(request.scope.get("root_path", "")).rstrip("/")


async def own_thread(app: AsyncApp, caller: Principal, thread_id: str, reach: Reach | None = None) -> Thread:
    """The thread, if it is in `reach`, or else if the caller may read it. Another's is not found."""
    reach = reach or await caller.reach("threads", "read", {"thread_id": thread_id})
    if not caller.is_scoped:
        return await app.threads.get(thread_id)
    for id in caller.ids_for(checked_name("thread_id", thread_id)):
        with suppress(NotFound):
            thread = await app.threads.get(id)
            covered = reach.covers(thread.user, catalog.labelled(thread))
            if covered and caller.is_within(thread.tenant) and not await _is_hidden(app, caller, id):
                return thread
    raise NotFound(f"No thread has the id {thread_id!r}.")


async def _is_hidden(app: AsyncApp, caller: Principal, thread_id: str) -> bool:
    """A child's thread has its parent's user, but is a part of the graph's workings."""
    return caller.is_customer and await catalog.is_child(app.engine.db, thread_id)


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
    if caller.is_scoped:
        thread = await app.threads.get(record.thread_id)
        if not (caller.is_within(thread.tenant) and caller.sees(thread.user)):
            raise NotFound("Nothing of yours has this id.")
    return record


def narrowed(caller: Principal, user: str | None = None, tenant: str | None = None) -> Scope:
    """The filters of a listing that was asked for one user or one tenant."""
    if not ((user is None or caller.sees(user)) and (tenant is None or caller.is_within(tenant))):
        raise Forbidden(f"{caller.name} may not look at another user's or tenant's.")
    return {"user": caller.user or user, "tenant": caller.tenant or tenant}


async def stored_id(app: AsyncApp, caller: Principal, thread_id: str | None) -> str | None:
    """For a listing's filter. Where the caller has no such thread, an id that finds nothing."""
    if thread_id is None or not caller.is_scoped:
        return thread_id
    try:
        return (await own_thread(app, caller, thread_id)).id
    except NotFound:
        return new_id()
