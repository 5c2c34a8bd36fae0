"""Puts together again what a model was shown, from its reply's note and the thread's messages."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from threadkeep.errors import NotFound
from threadkeep.memory.item import readable
from threadkeep.models import Prompt, ToolSpec, notes, sections
from threadkeep.models.notes import Note
from threadkeep.models.window import EMPTY, READ_RESULT, check_of, uncovered
from threadkeep.nodes.recollection import Recollection
from threadkeep.runs import ownership
from threadkeep.runs.host import Host
from threadkeep.runs.stored import load_values
from threadkeep.runs.thread_records import Thread
from threadkeep.state.values import clone

WITHHELD = "[withheld: it was written before a memory was forgotten]"


async def shown(host: Host, thread: Thread, reply_id: str | None, checkpoint_id: str | None) -> Prompt:
    head = await load_values(host, thread.graph, thread.id)
    values = await load_values(host, thread.graph, thread.id, checkpoint_id) if checkpoint_id else head
    messages = _field(values, "messages")
    for place in range(len(messages) - 1, -1, -1):
        if reply_id in (None, getattr(messages[place], "id", None)) and (note := Note.of(messages[place])):
            break
    else:
        which = f"with the id {reply_id!r} " if reply_id else ""
        raise NotFound(f"Thread {thread.id!r} has no reply {which}that a ModelNode wrote.")
    parts = await notes.load(host.db, note)
    source = _matching(messages[:place], note, parts) if parts else None
    if parts and source is None:
        source = _matching(await _as_they_were(host, thread, messages[place], note), note, parts)
    if parts is None or source is None:
        raise NotFound(
            f"What the model saw for reply {messages[place].id} is no longer on record. Its messages were a "
            "subgraph's own or were changed and pruned, or the thread that it was made in is gone."
        )
    summary = parts.get("summary") or {}
    earlier = [*parts.get("forgotten", ()), *summary.get("memories", ()), *_field(head, "memories")]
    earlier += parts.get("known", ())
    owners = readable(thread.user, thread.id, await ownership.origins(host.db, thread.id))
    recollection = await Recollection.of(host.db, owners, thread.id, parts.get("memories", ()), earlier)
    window = EMPTY.extended(source, parts.get("result_chars"), recollection.over(messages[:place]).clean)
    text = summary.get("text")
    if text and not {*recollection.forgotten} <= {*summary["forgotten"]}:
        text = WITHHELD
    instructions, state = (recollection.scrub(parts.get(name, "")) for name in ("instructions", "state"))
    return Prompt(
        clone(window.messages),
        sections.system([instructions, *parts["policy"]], text, recollection.memories, state),
        tuple(ToolSpec(**tool) for tool in parts["tools"] if window.shortened or tool["name"] != READ_RESULT),
    )


def _matching(messages: Sequence[BaseMessage], note: Note, parts: dict[str, Any]) -> list[BaseMessage] | None:
    """Those of the messages that were in the prompt, if these are the messages that the call was given."""
    if len(messages) != note.size:
        return None
    source = uncovered(messages, parts.get("summary"))
    return source if check_of(source) == note.check else None


async def _as_they_were(host: Host, thread: Thread, reply: BaseMessage, note: Note) -> list[BaseMessage]:
    """The messages before the reply's step, and those that its own branch added in that step."""
    rows = await host.db.rows(
        """
        SELECT min(checkpoint_id) AS id FROM checkpoints
        WHERE thread_id = %(id)s AND checkpoint_ns = '' AND (metadata ->> 'step')::int IN (%(step)s, %(step)s + 1)
        GROUP BY (metadata ->> 'step')::int ORDER BY 1
        """,
        {"id": thread.id, "step": note.step},
    )
    if len(rows) < 2:
        return []
    before, after = [
        _field(await load_values(host, thread.graph, thread.id, r["id"]), "messages") for r in rows
    ]
    place = next((place for place, message in enumerate(after) if message.id == reply.id), 0)
    return [*before, *after[place - (note.size - len(before)) : place]]


def _field(values: Any, name: str) -> list[Any]:
    return list(values.get(name) or ()) if isinstance(values, dict) else []
