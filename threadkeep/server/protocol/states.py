"""A thread's checkpoints in the protocol's shape."""

from collections.abc import Sequence
from typing import Any

from langgraph.constants import END

from threadkeep._compat.langgraph import INTERRUPT, ROOT
from threadkeep.access.views import StaffView
from threadkeep.app.app import AsyncApp
from threadkeep.database.ids import checked_name, derived_id
from threadkeep.database.read_only import View, viewing
from threadkeep.errors import NotFound
from threadkeep.history.position import open_tasks
from threadkeep.history.trail import Stored, Trail
from threadkeep.server.protocol import interrupts
from threadkeep.tables import request_rows, run_rows
from threadkeep.tables.checkpoint_rows import IN_THREAD

_NEWEST = f"""
SELECT checkpoint_id AS id, parent_checkpoint_id AS parent FROM checkpoints
WHERE {IN_THREAD} AND checkpoint_id <= %(id)s ORDER BY checkpoint_id DESC LIMIT %(count)s
"""
_METADATA = ("source", "step", "parents", "run_id", "nodes", "author")


def checkpoint(thread_id: str, id: str | None, waiting: Sequence[dict[str, Any]] = ()) -> dict[str, Any]:
    """Front ends send this back whole with an answer, which then says what interrupt they have shown."""
    place = {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": id}
    return place | ({"checkpoint_map": {"": id, INTERRUPT: waiting[0]["id"]}} if len(waiting) == 1 else {})


def _values(stored: Stored) -> Any:
    """The fields, or the one value of a graph that has none."""
    return stored.channels.get(END, stored.values.get(ROOT, stored.values))


async def values(
    app: AsyncApp, sees: StaffView, thread_id: str, graph: str | None, id: str | None = None
) -> Any:
    """The values at a checkpoint, or else at the head."""
    return sees.values(graph, await whole_values(app, thread_id, graph, id))


async def whole_values(app: AsyncApp, thread_id: str, graph: str | None, id: str | None = None) -> Any:

    async def read(view: View) -> Any:
        trail = app.trails.open(view, thread_id, graph)
        if id and [row["id"] for row in await trail.rows(_NEWEST, id=id, count=1)] != [id]:
            raise NotFound(f"That step of thread {thread_id!r} has been pruned or erased.")
        at = id or await trail.head()
        return _values((await trail.walk([at]))[0]) if at else {}

    return await viewing(app.engine.db, read)


async def history(
    app: AsyncApp,
    sees: StaffView,
    thread_id: str,
    graph: str,
    *,
    at: str | None = None,
    before: bool = False,
    limit: int = 1,
) -> list[dict[str, Any]]:
    """States of all branches, newest first: from the head or from `at`, which `before` leaves out."""

    async def read(view: View) -> list[dict[str, Any]]:
        trail = app.trails.open(view, thread_id, graph)
        head = await trail.head()
        start = head if at is None else checked_name("checkpoint_id", at)
        rows = await trail.rows(_NEWEST, id=start, count=limit + before)
        if at and [row["id"] for row in rows[:1]] != [at]:
            raise NotFound(f"Thread {thread_id!r} has no checkpoint {at!r:.60}.")
        parents = {row["id"]: row["parent"] for row in reversed(rows[before:])}
        lines: list[list[str]] = []
        for id, parent in parents.items():
            if lines and lines[-1][-1] == parent:
                lines[-1].append(id)
            else:
                lines.append([id])
        walked = [one for line in lines for one in await trail.walk(line)]
        return [
            await _state(trail, sees, graph, one, parents[one.id], one.id == head) for one in reversed(walked)
        ]

    return await viewing(app.engine.db, read)


async def state(
    app: AsyncApp, sees: StaffView, thread_id: str, graph: str, at: str | None = None
) -> dict[str, Any]:
    if found := await history(app, sees, thread_id, graph, at=at):
        return found[0]
    lists: dict[str, Any] = {"next": [], "tasks": [], "interrupts": [], "values": {}, "metadata": {}}
    return lists | {
        "checkpoint": checkpoint(sees.caller.name_of(thread_id), None),
        "parent_checkpoint": None,
        "created_at": None,
    }


async def _state(
    trail: Trail, sees: StaffView, graph: str, stored: Stored, parent: str | None, is_head: bool
) -> dict[str, Any]:
    thread_id, waiting, error = trail.thread_id, [], None
    found = [task for task in await open_tasks(trail, stored) if not is_head or task["status"] != "finished"]
    if is_head and found:
        pending = await request_rows.search(trail.view, thread_id=thread_id, pending=True, children=True)
        waiting = interrupts.shown(sees, pending)
        run = (
            await run_rows.find(trail.view, stored.metadata["run_id"])
            if "run_step" in stored.metadata
            else None
        )
        error = run and sees.error(run)
    asking = next((task for task in found if task["status"] == "waiting"), found[0] if found else None)
    tasks = [
        {
            "id": derived_id(stored.id, place),
            "name": sees.node(graph, task["node"]),
            "error": error if task["status"] == "failed" else None,
            "interrupts": waiting if task is asking else [],
            **dict.fromkeys(("checkpoint", "state", "result")),
        }
        for place, task in enumerate(found)
    ]
    name = sees.caller.name_of(thread_id)
    return {
        "values": sees.values(graph, _values(stored)),
        "next": [task["name"] for task in tasks],
        "tasks": tasks,
        "interrupts": waiting,
        "metadata": sees.step({key: stored.metadata[key] for key in _METADATA if key in stored.metadata}),
        "created_at": stored.checkpoint["ts"],
        "checkpoint": checkpoint(name, stored.id, waiting),
        "parent_checkpoint": checkpoint(name, parent) if parent else None,
    }
