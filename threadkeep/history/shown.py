"""Puts together again what a model was shown, from its reply's note and the thread's messages."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from threadkeep.database.pool import Sql
from threadkeep.errors import NotFound
from threadkeep.history.trail import Trail
from threadkeep.memory.item import Visitor, readable
from threadkeep.models import Prompt, ToolSpec, notes, sections, updates
from threadkeep.models.base import Contents
from threadkeep.models.notes import Note
from threadkeep.models.updates import Updated
from threadkeep.models.window import EMPTY, READ_RESULT, check_of, uncovered
from threadkeep.models.wire import Json
from threadkeep.nodes import omissions
from threadkeep.nodes.omissions import Omissions
from threadkeep.nodes.recollection import Recollection
from threadkeep.state.messages import Transcript, as_messages
from threadkeep.state.values import private
from threadkeep.tables import thread_rows
from threadkeep.tables.thread_listing import Thread

WITHHELD = "[withheld: it was written before a memory was forgotten]"


async def shown(
    trail: Trail,
    thread: Thread,
    reply_id: str | None,
    checkpoint_id: str | None,
    *,
    unanswered: str | None = None,
) -> Prompt:
    """`unanswered` is the note of a call that failed, and so left no reply to hold it."""
    view, thread_id, latest = trail.view, trail.thread_id, await trail.head()
    head = (await trail.walk([latest], replay=False))[0].values if latest else {}
    messages = await _messages(trail, checkpoint_id)
    if unanswered:
        messages = [*messages, AIMessage("", response_metadata={notes.KEY: unanswered})]
    for place in range(len(messages) - 1, -1, -1):
        if reply_id in (None, getattr(messages[place], "id", None)) and (note := Note.of(messages[place])):
            break
    else:
        which = f"with the id {reply_id!r} " if reply_id else ""
        raise NotFound(f"Thread {thread_id!r} has no reply {which}that a ModelNode wrote.")
    parts = await notes.load(view, note)
    source = _matching(messages[:place], note, parts) if parts else None
    if parts and source is None:
        source = _matching(await _as_they_were(trail, messages[place], note), note, parts)
    if parts is None or source is None:
        raise NotFound(
            f"What the model saw for reply {messages[place].id} is no longer on record. Its messages were a "
            "subgraph's own or were changed and pruned, or the thread that it was made in is gone."
        )
    summary = parts.get("summary") or {}
    earlier = [*parts.get("forgotten", ()), *summary.get("memories", ()), *(head.get("memories") or ())]
    earlier += parts.get("known", ())
    owners = readable(
        Visitor(thread_id, thread.user, thread.tenant), await thread_rows.origins(view, thread_id)
    )
    recollection = await Recollection.of(view, owners, thread_id, parts.get("memories", ()), earlier)
    return await _prompt(view, note, parts, source, recollection.over(messages[:place]))


async def _prompt(
    sql: Sql, note: Note, parts: Json, source: list[BaseMessage], recollection: Recollection
) -> Prompt:
    omitted, summary = parts.get(omissions.NAME, {}), parts.get("summary") or {}
    left_out = Omissions(omitted.get("model", ""), frozenset(omitted.get("keys", ())))
    window = EMPTY.extended(
        source,
        parts.get("result_chars"),
        lambda new: list(map(left_out.applied, new, recollection.clean(new))),
    )
    text = summary.get("text")
    if text and not {*recollection.forgotten} <= {*summary["forgotten"]}:
        text = WITHHELD
    instructions, state = (recollection.scrub(parts.get(name, "")) for name in ("instructions", "state"))
    policy = [instructions, *parts["policy"]]
    own = Contents(
        private(window.messages),
        sections.system(policy, text, recollection.memories, state),
        tuple(ToolSpec(**tool) for tool in parts["tools"] if window.shortened or tool["name"] != READ_RESULT),
    )
    if not note.view:
        return Prompt(*own)
    listed = tuple(ToolSpec(**tool) for tool in parts.get("listed") or parts["tools"])
    messages = await _with_updates(sql, note, parts.get(updates.NAME), window.messages, recollection)
    forms = (
        own._replace(messages=window.messages),
        Contents(messages, sections.system(policy, text, (), None), listed),
    )
    return Prompt(*own, forms=forms)


async def _with_updates(
    sql: Sql, note: Note, own: Json | None, window: list[BaseMessage], recollection: Recollection
) -> list[BaseMessage]:
    updated, live, scrub = Updated(note.view), recollection.live, recollection.scrub
    unread = {} if own and own["after"] is None else updated.unread(window)
    parts = await notes.read(sql, list(unread.values()))
    messages = list(updated.extended(window, unread, parts, live, scrub).messages)
    updates.add(messages, sections.update(own or {}, live, scrub))
    return messages


def _matching(messages: Sequence[BaseMessage], note: Note, parts: dict[str, Any]) -> list[BaseMessage] | None:
    """Those of the messages that were in the prompt, if these are the messages that the call was given."""
    if len(messages) != note.size:
        return None
    source = uncovered(messages, parts.get("summary"))
    return source if check_of(source) == note.check else None


async def _as_they_were(trail: Trail, reply: BaseMessage, note: Note) -> list[BaseMessage]:
    """The messages before the reply's step, and those that its own branch added in that step."""
    ids = [link.id for link in await trail.links() if link.step - note.step in (0, 1)]
    if len(ids) != 2:
        return []
    before, after = [await _messages(trail, id) for id in ids]
    place = next((place for place, message in enumerate(after) if message.id == reply.id), 0)
    return [*before, *after[place - (note.size - len(before)) : place]]


async def _messages(trail: Trail, checkpoint_id: str | None) -> list[BaseMessage]:
    messages = (await trail.values(checkpoint_id)).get("messages")
    if isinstance(messages, Transcript):
        return messages
    try:
        return as_messages(messages or [])
    except (ValueError, TypeError, KeyError, NotImplementedError):  # the field holds something else
        return []
