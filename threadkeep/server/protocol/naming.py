"""Makes a thread for a caller, who may choose its id and yet learn nothing of others' threads, nor lie in wait."""

from contextlib import suppress
from typing import Any

from threadkeep.access.principal import MAX_CHOSEN_ID, PREFIX_MARK, Principal, Reach
from threadkeep.app.app import AsyncApp
from threadkeep.database.ids import checked_name
from threadkeep.errors import NotFound, UsageError
from threadkeep.history.results import Conflict
from threadkeep.server.errors import Forbidden
from threadkeep.server.protocol import catalog
from threadkeep.server.routing import narrowed, own_thread
from threadkeep.tables import thread_rows
from threadkeep.tables.thread_listing import Thread


async def labels(
    caller: Principal, id: str, metadata: dict[str, Any] | None, tenant: str | None = None, **more: Any
) -> tuple[Reach, catalog.Labels]:
    """Those of a thread that the caller may make, and the reach that allows it."""
    value = {"thread_id": id, "metadata": dict(metadata or {}), **more}
    reach = await caller.reach("threads", "create", value)
    graph, user, rest = catalog.split(caller.user, value["metadata"])
    if not reach.covers(user, rest | {"graph_id": graph, "user_id": user}):
        raise Forbidden("The new thread's metadata does not pass the filter of the server's access rules.")
    tenant = narrowed(caller, tenant=None if tenant is None else checked_name("tenant", tenant))["tenant"]
    return reach, catalog.Labels(graph, user, tenant, rest)


async def make(
    app: AsyncApp, caller: Principal, reach: Reach, name: str, new: catalog.Labels, *, chosen: bool
) -> str | None:
    """The new thread's id. None if the caller has one by this name already."""
    db, new = app.engine.db, new._replace(metadata=catalog.merged(caller, {}, new.metadata))
    if not (chosen and caller.is_scoped):
        return name if await catalog.create(db, name, new) else None
    if len(checked_name("thread_id", name)) > MAX_CHOSEN_ID:
        raise UsageError(f"thread_id has {len(name)} characters; the limit is {MAX_CHOSEN_ID}.")
    private = caller.ids_for(name)[-1]
    for id in [private] if name.startswith(PREFIX_MARK) else [name, private]:
        with suppress(NotFound):
            await own_thread(app, caller, name, reach)
            return None
        if await catalog.create(db, id, new, "user" if caller.confined else "tenant"):
            return id
    return None


async def check_meant(
    app: AsyncApp, caller: Principal, thread: Thread, user: str | None, tenant: str | None
) -> None:
    """For one who would have made the thread had it not existed, and so may not know whose it is."""
    claimed = None if caller.confined else await thread_rows.claimed_by(app.engine.db, thread.id)
    if claimed and (tenant != thread.tenant or (claimed == "user" and user != thread.user)):
        raise Conflict(
            f"Another client chose the id {thread.id!r}, and reads that thread. If it is the one you mean, "
            "give its user_id, or do not ask to create it."
        )
