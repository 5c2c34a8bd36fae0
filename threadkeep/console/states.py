"""A thread's state, with only the messages that are shown."""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from typing import Any

from langchain_core.messages import AIMessage

from threadkeep.app.app import AsyncApp
from threadkeep.calls.admission import unanswered
from threadkeep.database.read_only import View, viewing
from threadkeep.history.plain import as_json
from threadkeep.history.results import At
from threadkeep.tables import call_rows
from threadkeep.tables.checkpoint_rows import IN_THREAD
from threadkeep.tables.thread_listing import Thread


async def values(app: AsyncApp, thread: Thread, at: At | None) -> tuple[list[Any], dict[str, Any]]:
    """The messages and the other fields, at a point or now. Unlike `threads.state`, it converts nothing."""

    async def read(view: View) -> dict[str, Any]:
        trail = app.trails.open(view, thread.id, thread.graph)
        stored = f"SELECT 1 FROM checkpoints WHERE {IN_THREAD} AND checkpoint_id = %(id)s"
        if isinstance(at, str) and await trail.rows(stored, id=at):  # on any branch
            return (await trail.walk([at]))[0].values
        return await trail.values(at)

    fields = dict(await viewing(app.engine.db, read))
    return fields.pop("messages") if isinstance(fields.get("messages"), list) else [], fields


async def conversation(
    app: AsyncApp, thread: Thread, limit: int, before: int | None = None, at: At | None = None
) -> dict[str, Any]:
    """The last messages ahead of a place in the list. `start` is the place of the first of those."""
    messages, fields = await values(app, thread, at)
    end = len(messages) if before is None else min(before, len(messages))
    start = max(end - limit, 0)
    return {
        "start": start,
        "messages": await _with_edits(app, thread, messages[start:end]),
        "fields": as_json(fields),
    }


def excerpt(messages: Sequence[Any], limit: int, changed: Collection[int] = ()) -> list[dict[str, Any]]:
    """The last messages, and those that have changed, each with its place."""
    places = sorted({*changed, *range(max(len(messages) - limit, 0), len(messages))})
    return [{"place": at, "message": as_json(messages[at]), "changed": at in changed} for at in places]


def differences(old: Sequence[Any], new: Sequence[Any]) -> tuple[set[int], set[int]]:
    """The places in each list of the messages that the other lacks."""
    same = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a is not b and a != b), None)
    start = min(len(old), len(new)) if same is None else same
    old_rest, new_rest = ([repr(as_json(message)) for message in each[start:]] for each in (old, new))
    removed, added = set[int](), set[int]()
    for what, old_from, old_to, new_from, new_to in SequenceMatcher(
        None, old_rest, new_rest, autojunk=False
    ).get_opcodes():
        if what != "equal":
            removed.update(range(start + old_from, start + old_to))
            added.update(range(start + new_from, start + new_to))
    return removed, added


async def _with_edits(app: AsyncApp, thread: Thread, messages: list[Any]) -> list[Any]:
    """As JSON. A reply keeps the arguments that the model wrote, so its `registry` has those that a reviewer gave."""
    asked = {
        call.id: (at, call)
        for at, message in enumerate(messages)
        if isinstance(message, AIMessage) and message.id
        for made_in in filter(None, (thread.forked_from, thread.id))
        for call in unanswered([message], made_in, "")[1]
    }
    shown: list[Any] = as_json(messages)
    for call in await call_rows.find_all(app.engine.db, list(asked)) if asked else ():
        at, written = asked[call.id]
        shown[at].setdefault("registry", {})[written.provider_id] = {
            "id": call.id,
            "edited": call.args if call.note and call.args != written.args else None,
        }
    return shown
