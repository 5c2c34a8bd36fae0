"""Routes for long-term memory."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from threadkeep.errors import NotFound
from threadkeep.memory.bank import MAX_RECALLED
from threadkeep.memory.item import Kind, MemoryScope
from threadkeep.server.errors import Forbidden
from threadkeep.server.routing import (
    Admin,
    Body,
    Json,
    Paged,
    Runner,
    Sees,
    TheApp,
    for_customers,
    narrowed,
    stored_id,
)

router = APIRouter(tags=["Memory"])


class NewMemory(Body):
    text: str | None = None
    data: dict[str, Any] | None = None
    user: str | None = None
    tenant: str | None = None
    shared: bool = False
    kind: Kind = "semantic"


@router.get("/memory")
@for_customers
async def list_memories(
    app: TheApp,
    view: Sees,
    page: Paged,
    user: str | None = None,
    tenant: str | None = None,
    scope: MemoryScope | None = None,
    kind: Kind | None = None,
    thread_id: str | None = None,
    forgotten: bool = False,
) -> Json:
    """Memories, or the forgotten ones, oldest first."""
    if view.caller.is_customer:
        thread_id = await stored_id(app, view.caller, thread_id)
    only: dict[str, Any] = {"scope": scope, "kind": kind, "thread_id": thread_id, "forgotten": forgotten}
    only |= {**narrowed(view.caller, user, tenant), **page}
    shown: list[Any] = []
    while True:  # a page that came short would look like the last
        found = await app.memory.list(**only)
        shown += filter(None, map(view.memory, found))
        if len(found) < only["limit"] or len(shown) >= only["limit"]:
            return Json(shown[: only["limit"]])
        only["after"] = found[-1].seq


@router.get("/memory/recall")
@for_customers
async def recall(
    app: TheApp,
    view: Sees,
    query: str,
    user: str | None = None,
    tenant: str | None = None,
    kind: Kind | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_RECALLED)] = 5,
) -> Json:
    """The best matches among what a run for `user` would search; with no user, among shared memories."""
    whose = narrowed(view.caller, user, tenant)
    found = await app.memory.recall(query, **whose, shared=whose["user"] is None, kind=kind, limit=limit)
    return Json(
        [shown for memory in found if view.caller.sees(memory.user) and (shown := view.memory(memory))]
    )


@router.post("/memory")
async def remember(app: TheApp, caller: Admin, body: NewMemory) -> Json:
    """Keep text, data or both, for a user or `shared` by every run of a tenant."""
    if body.shared and caller.confined:
        raise Forbidden(f"{caller.name} may add only their own memories.")
    return Json(await app.memory.remember(**{**vars(body), **narrowed(caller, body.user, body.tenant)}))


@router.get("/memory/{id}")
@for_customers
async def get_memory(app: TheApp, view: Sees, id: str) -> Json:
    """A memory, with where it came from."""
    if shown := view.memory(await app.memory.get(id, **view.caller.scope)):
        return Json(shown)
    raise NotFound("No memory has this id.")


@router.delete("/memory/{id}")
@for_customers
async def forget(app: TheApp, caller: Runner, view: Sees, id: str) -> Json:
    """Delete what a memory says, for good."""
    await get_memory(app, view, id)
    return Json(view.memory(await app.memory.forget(id, **caller.scope, by=caller.name)))
