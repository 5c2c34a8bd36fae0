"""A thread's state, with only the messages that are shown."""

from typing import Any

from threadkeep.app.app import AsyncApp
from threadkeep.database.read_only import viewing
from threadkeep.history.plain import as_json
from threadkeep.tables.thread_listing import Thread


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
