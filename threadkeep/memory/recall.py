"""What a run may cite, and what of its memories a model is shown."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from threadkeep.database.pool import Sql
from threadkeep.memory import records
from threadkeep.memory.item import SHARED, Memory, Owner

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

    from threadkeep.tools.scope import Scope

REMEMBERED = "Remembered as "
WITHHELD = "[withheld: this memory is forgotten, or is no longer cited]"

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


async def cited(scope: "Scope", ids: Collection[str]) -> list[Memory]:
    """The memories that a run's state cites, as they are now, oldest first. Never keep the result."""
    return await visible(scope.journal.db, scope.user, scope.thread_id, ids)


async def visible(db: Sql, user: str | None, thread_id: str, ids: Collection[str]) -> list[Memory]:
    """`cited`, outside a run. Forgotten and unknown memories, and those of others, are left out."""
    if not (ids := _well_formed(ids)):
        return []
    found = await records.read(db, ids, (Owner.of(user, thread_id), SHARED))
    return [memory for memory in found if not memory.forgotten_at]


async def uncitable(db: Sql, user: str | None, thread_id: str, ids: Collection[str]) -> list[str]:
    """The ids that a thread may not cite. It may cite a forgotten memory of its own."""
    owners, own = await records.owners_of(db, _well_formed(ids)), (Owner.of(user, thread_id), SHARED)
    return [id for id in ids if owners.get(id) not in own]


def withheld(messages: Sequence["BaseMessage"], shown: Collection[str]) -> list["BaseMessage"]:
    """The messages, with the arguments taken out of each `remember` call whose memory is not in `shown`.

    Those arguments are the only copy of a memory that we put in a transcript.
    """
    kept: list[Any] = list(messages)
    reply = None
    for place, message in enumerate(messages):
        if message.type == "ai":
            reply = place
        elif message.name == "remember" and message.type == "tool" and reply is not None:
            _, ours, rest = message.text.rpartition(REMEMBERED)
            if ours and (id := _ID.match(rest)) and id[0] not in shown:
                kept[reply] = _blanked(kept[reply], kept[place].tool_call_id)
    return kept


def _blanked(reply: Any, call_id: str) -> Any:
    calls = [c | {"args": {"text": WITHHELD}} if c["id"] == call_id else c for c in reply.tool_calls]
    return reply.model_copy(update={"tool_calls": calls})


def _well_formed(ids: Collection[str]) -> list[str]:
    return [id for id in ids if isinstance(id, str) and _ID.fullmatch(id)]
