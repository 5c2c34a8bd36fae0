"""Routes for long-term memory."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from threadkeep.access.principal import Principal
from threadkeep.memory.bank import MAX_RECALLED
from threadkeep.memory.item import Kind, MemoryScope
from threadkeep.server.errors import Forbidden
from threadkeep.server.routing import Admin, Body, Json, Paged, Reader, Runner, TheApp

router = APIRouter(tags=["Memory"])


class NewMemory(Body):
    text: str | None = None
    data: dict[str, Any] | None = None
    user: str | None = None
    shared: bool = False
    kind: Kind = "semantic"


@router.get("/memory")
async def list_memories(
    app: TheApp,
    caller: Reader,
    page: Paged,
    user: str | None = None,
    scope: MemoryScope | None = None,
    kind: Kind | None = None,
    thread_id: str | None = None,
    forgotten: bool = False,
) -> Json:
    """Memories, or the forgotten ones, oldest first."""
    only: dict[str, Any] = {"scope": scope, "kind": kind, "thread_id": thread_id, "forgotten": forgotten}
    return Json(await app.memory.list(_whose(caller, user), **only, **page))


@router.get("/memory/recall")
async def recall(
    app: TheApp,
    caller: Reader,
    query: str,
    user: str | None = None,
    kind: Kind | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_RECALLED)] = 5,
) -> Json:
    """The best matches among what a run for `user` would search; with no user, among shared memories."""
    user = _whose(caller, user)
    found = await app.memory.recall(query, user=user, shared=user is None, kind=kind, limit=limit)
    return Json([memory for memory in found if caller.sees(memory.user)])


@router.post("/memory")
async def remember(app: TheApp, caller: Admin, body: NewMemory) -> Json:
    """Keep text, data or both, for a user or `shared` by every run."""
    if body.shared and caller.confined:
        raise Forbidden(f"{caller.name} may add only their own memories.")
    body.user = _whose(caller, body.user)
    return Json(await app.memory.remember(**vars(body)))


@router.get("/memory/{id}")
async def get_memory(app: TheApp, caller: Reader, id: str) -> Json:
    """A memory, with where it came from."""
    return Json(await app.memory.get(id, user=caller.user))


@router.delete("/memory/{id}")
async def forget(app: TheApp, caller: Runner, id: str) -> Json:
    """Delete what a memory says, for good."""
    return Json(await app.memory.forget(id, user=caller.user, by=caller.name))


def _whose(caller: Principal, user: str | None) -> str | None:
    if user is not None and not caller.sees(user):
        raise Forbidden(f"{caller.name} may reach only their own memories.")
    return caller.user or user
