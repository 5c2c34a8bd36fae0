"""Routes for threads, their state and their history."""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field, field_validator

from threadkeep._compat.langgraph import INTERRUPT
from threadkeep.access import inputs
from threadkeep.access.principal import Principal, Reach
from threadkeep.access.views import OWN_METADATA, StaffView
from threadkeep.app.app import AsyncApp
from threadkeep.database.ids import checked_name, new_id
from threadkeep.errors import NotFound, UsageError
from threadkeep.history.branching import was_answered
from threadkeep.history.results import Conflict
from threadkeep.server.errors import Forbidden
from threadkeep.server.protocol import catalog, showings, states
from threadkeep.server.protocol.assistants import known
from threadkeep.server.protocol.naming import check_meant, labels, make
from threadkeep.server.protocol.wire import Count, Offset, Payload, Reply, dumps, selected
from threadkeep.server.routing import (
    MAX_PAGE,
    Admin,
    OwnThread,
    Reader,
    Runner,
    Sees,
    Starter,
    TheApp,
    ThreadId,
    allowed,
    for_customers,
    own_thread,
    thread_to,
)
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import Status
from threadkeep.tables.thread_listing import Thread

router = APIRouter(tags=["Threads"])


class ThreadUpdate(Payload):
    metadata: dict[str, Any] | None = None


class NewThread(ThreadUpdate):
    thread_id: str | None = None
    tenant: str | None = None
    if_exists: Literal["raise", "do_nothing"] = "raise"


class ThreadFilter(ThreadUpdate):
    status: catalog.ThreadStatus | None = None
    tenant: str | None = None


class ThreadSearch(ThreadFilter):
    ids: Annotated[list[str], Field(max_length=MAX_PAGE)] | None = None
    sort_by: catalog.Order = "updated_at"
    sort_order: Literal["asc", "desc"] = "desc"
    limit: Count = 10
    offset: Offset = 0
    select: list[str] | None = None


class Checkpoint(Payload):
    thread_id: str | None = None
    checkpoint_id: str | None = None
    checkpoint_map: dict[str, Any] | None = None


class AtCheckpoint(Payload):
    checkpoint: Checkpoint | None = None
    checkpoint_id: str | None = None

    @property
    def interrupt(self) -> str | None:
        """The id of the interrupt that the client was given with this checkpoint."""
        return ((self.checkpoint and self.checkpoint.checkpoint_map) or {}).get(INTERRUPT)

    @property
    def at(self) -> str | None:
        return self.checkpoint_id or (self.checkpoint and self.checkpoint.checkpoint_id) or None


class StateQuery(AtCheckpoint):
    select: list[str] | None = None


class HistoryQuery(StateQuery):
    limit: Count = 10
    before: str | Checkpoint | None = None

    @field_validator("before", mode="before")
    @classmethod
    def _out_of_its_config(cls, given: Any) -> Any:
        return given.get("configurable", given) if isinstance(given, dict) else given


class StateUpdate(AtCheckpoint):
    values: dict[str, Any] | None = None
    as_node: Literal["__end__"] | None = None


Select = Annotated[list[str] | None, Query()]


@router.post("/threads")
@for_customers
async def create_thread(app: TheApp, caller: Runner, view: Sees, body: NewThread) -> Reply:
    """Make a thread. In `metadata`, `user_id` names its owner and `graph_id` its graph."""
    name, graphs = body.thread_id or new_id(), view.graphs()
    reach, new = await labels(caller, name, body.metadata, body.tenant, if_exists=body.if_exists)
    graph = known(view, new.graph) if new.graph else graphs[0] if len(graphs) == 1 else None
    if id := await make(app, caller, reach, name, new._replace(graph=graph), chosen=bool(body.thread_id)):
        return await _one(app, view, id)
    if body.if_exists == "do_nothing":
        with suppress(NotFound):
            thread = await own_thread(app, caller, name)
            await check_meant(app, caller, thread, new.user, new.tenant)
            return await _one(app, view, thread.id)
    raise Conflict(f"The id {name!r} is taken. Use another thread_id.")


@router.post("/threads/search")
@for_customers
async def search_threads(app: TheApp, caller: Reader, view: Sees, body: ThreadSearch) -> Response:
    """Threads, the most recently active first. It is much quicker if `select` leaves out `values`."""
    reach, metadata = await _searching(caller, body)
    body.metadata = metadata
    body.ids = [id for name in body.ids or () for id in caller.ids_for(checked_name("thread_id", name))] or (
        body.ids and [new_id()]
    )
    return Reply(await _threads(app, view, reach, **vars(body)))


@router.post("/threads/count")
@for_customers
async def count_threads(app: TheApp, caller: Reader, body: ThreadFilter) -> Reply:
    """How many threads a search would find."""
    return Reply(
        await catalog.count(app.engine.db, caller, *await _searching(caller, body), body.status, body.tenant)
    )


async def _searching(caller: Principal, body: ThreadFilter) -> tuple[Reach, dict[str, Any]]:
    value = body.model_dump() | {"metadata": dict(body.metadata or {})}
    return await caller.reach("threads", "search", value), value["metadata"]


@router.get("/threads/{thread_id}")
@for_customers
async def get_thread(app: TheApp, view: Sees, thread: OwnThread) -> Reply:
    """A thread, with its values and interrupts."""
    return await _one(app, view, thread.id)


@router.patch("/threads/{thread_id}")
@for_customers
async def update_thread(app: TheApp, caller: Runner, view: Sees, id: ThreadId, body: ThreadUpdate) -> Reply:
    """Add to a thread's metadata."""
    value: dict[str, Any] = {"thread_id": id, "metadata": body.metadata or {}}
    thread = await own_thread(app, caller, id, await caller.reach("threads", "update", value))
    graph, user, metadata = catalog.split(None, value["metadata"])
    if graph not in (None, thread.graph) or user not in (None, thread.user):
        raise UsageError("A thread's graph_id and user_id do not change.")
    await catalog.relabel(app.engine.db, caller, thread.id, metadata)
    return await _one(app, view, thread.id)


@router.post("/threads/{thread_id}/copy")
@for_customers
async def copy_thread(app: TheApp, caller: Runner, view: Sees, thread: OwnThread) -> Reply:
    """Fork a thread where it stands, with its owner and its metadata. The copy inherits no approval."""
    _, new = await labels(caller, id := new_id(), view.metadata(catalog.labelled(thread)), thread.tenant)
    run = await run_rows.find(app.engine.db, thread.run_id)
    if (
        run
        and run.status != Status.SUCCEEDED
        and not caller.answers
        and await was_answered(app.engine.db, run)
    ):
        raise Forbidden("That run is unfinished, and each copy would act on the answer that it was given.")
    now = await app.threads.snapshot(thread.id)
    if now["status"] == "running":
        raise Conflict(f"Thread {thread.id!r} is running. Copy it when it has stopped.")
    if now["checkpoint_id"]:
        await app.threads.fork(thread.id, now["checkpoint_id"], by=caller.name, thread_id=id)
        await catalog.relabel(
            app.engine.db, caller, id, {k: v for k, v in new.metadata.items() if k != OWN_METADATA}
        )
    else:
        await catalog.create(app.engine.db, id, new._replace(metadata=thread.metadata | new.metadata))
    return await _one(app, view, id)


@router.delete("/threads/{thread_id}", status_code=204)
async def delete_thread(app: TheApp, caller: Admin, id: ThreadId) -> None:
    """Erase a thread for good, with its calls and decisions."""
    await app.threads.erase((await thread_to("delete", app, caller, id)).id)


@router.get("/threads/{thread_id}/state")
@for_customers
async def get_state(app: TheApp, view: Sees, thread: OwnThread, select: Select = None) -> Reply:
    """The thread's values, and what it does next."""
    return await _state(app, view, thread, None, select)


@router.get("/threads/{thread_id}/state/{checkpoint_id}")
@for_customers
async def get_past_state(
    app: TheApp, view: Sees, thread: OwnThread, checkpoint_id: str, select: Select = None
) -> Reply:
    """The thread's state at a checkpoint."""
    return await _state(app, view, thread, checkpoint_id, select)


@router.post("/threads/{thread_id}/state/checkpoint")
@for_customers
async def find_state(app: TheApp, view: Sees, thread: OwnThread, body: StateQuery) -> Reply:
    """The thread's state at the checkpoint that the body names."""
    return await _state(app, view, thread, body.at, body.select)


async def _state(app: AsyncApp, view: StaffView, thread: Thread, at: str | None, select: Select) -> Reply:
    state = selected(await states.state(app, view, thread.id, thread.graph, at), select)
    await showings.note(app, view.caller, {thread.id: state.get("interrupts", ())})
    return Reply(state)


@router.post("/threads/{thread_id}/state")
@for_customers
async def update_state(app: TheApp, caller: Starter, view: Sees, id: ThreadId, body: StateUpdate) -> Reply:
    """Edit the state as an admin; no node runs. Or, with no values and `as_node` `__end__`, stop waiting.

    A checkpoint, if given, must be the latest.
    """
    if bool(body.values) == bool(body.as_node):
        raise UsageError('Give either values, or as_node "__end__" to leave an interrupt unanswered.')
    thread = await thread_to(
        "update", app, allowed(caller, "manage") if body.values else caller, id, metadata={}
    )
    if body.as_node:
        await leave(app, view, thread, body)
        return Reply({"checkpoint": (await states.state(app, view, thread.id, thread.graph))["checkpoint"]})
    if not (expected := body.at or (await app.threads.snapshot(thread.id))["checkpoint_id"]):
        raise Conflict(f"Thread {thread.id!r} has no state to edit yet. Give these values as a run's input.")
    state = partial(states.whole_values, app, thread.id, thread.graph)
    values = await inputs.checked(view, thread.graph, body.values, state, edit=True)
    new = await app.threads.edit(thread.id, values, by=caller.name, expected=expected)
    return Reply({"checkpoint": states.checkpoint(caller.name_of(thread.id), new)})


async def leave(app: AsyncApp, view: StaffView, thread: Thread, seen: AtCheckpoint) -> None:
    """What front ends call "mark as resolved": cancel the run that waits for a person, so that its calls never run."""
    run = await run_rows.find(app.engine.db, thread.run_id)
    now = await states.state(app, view, thread.id, thread.graph)
    waiting = [interrupt["id"] for interrupt in now["interrupts"]]
    moved = seen.at not in (None, now["checkpoint"]["checkpoint_id"]) or seen.interrupt not in (
        None,
        *waiting,
    )
    if run and not run.status.ended:
        if moved or not (run.status == Status.AWAITING_HUMAN and run.at_rest):
            raise Conflict(f"Thread {thread.id!r} has moved on. Nothing was changed. Look at it again.")
        await app.cancel(thread.id, run_id=run.id)


@router.post("/threads/{thread_id}/history")
@for_customers
async def get_history(app: TheApp, view: Sees, thread: OwnThread, body: HistoryQuery) -> Response:
    """Past states of all the thread's branches, newest first."""
    before = body.before.checkpoint_id if isinstance(body.before, Checkpoint) else body.before
    at, limit = before or body.at, 1 if body.at and not before else body.limit
    found = await states.history(app, view, thread.id, thread.graph, at=at, before=bool(before), limit=limit)
    page = [selected(state, body.select) for state in found]
    await showings.note(app, view.caller, {thread.id: page[0].get("interrupts", ()) if page else ()})

    async def one_by_one() -> AsyncIterator[bytes]:  # each repeats the whole conversation
        yield b"["
        for place, state in enumerate(page):
            yield b"," * bool(place) + dumps(state)
        yield b"]"

    return StreamingResponse(one_by_one(), media_type=Reply.media_type)


async def _one(app: AsyncApp, view: StaffView, id: str) -> Reply:
    """A thread that the caller is known to reach."""
    for found in await _threads(app, view, Reach(None), ids=[id]):
        return Reply(found)
    raise NotFound(f"Thread {id!r} has just been erased.")


async def _threads(
    app: AsyncApp, view: StaffView, reach: Reach, select: list[str] | None = None, **filters: Any
) -> list[dict[str, Any]]:
    found, shown = await catalog.threads(app.engine.db, view.caller, reach, **filters), {}
    for thread in found:
        id, graph = thread["thread_id"], thread["metadata"].get("graph_id")
        thread.update(config={}, context={}, values={}, interrupts={})
        thread.update(thread_id=view.caller.name_of(id), metadata=view.metadata(thread["metadata"]))
        if thread["status"] == "interrupted" and (not select or "interrupts" in select):
            state = await states.state(app, view, id, graph)
            thread["interrupts"] = {
                task["id"]: task["interrupts"] for task in state["tasks"] if task["interrupts"]
            }
            thread["values"], shown[id] = state["values"], state["interrupts"]
        elif not select or "values" in select:
            thread["values"] = await states.values(app, view, id, graph)
    page = [selected(thread, select) for thread in found]
    await showings.note(app, view.caller, shown)
    return page
