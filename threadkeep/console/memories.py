"""Finds memories by the words in them. Unlike a recall, it gives every match, and looks at every user's."""

from typing import Any

from pydantic import BaseModel, Field

from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.console import search
from threadkeep.memory.item import Kind

PAGE = 50
_BATCH = 500


class Query(BaseModel):
    q: search.Text = None
    kind: Kind | None = None
    forgotten: bool = False
    after: int | None = Field(None, ge=0, lt=2**63)


async def find(app: AsyncApp, caller: Principal, query: Query) -> dict[str, Any]:
    """A page, newest first, and the `after` of the next. A search counts its matches among those that it `read`."""
    words, after = search.words((query.q or "").casefold()), query.after
    size, most = (_BATCH, search.MOST_READ) if words else (PAGE, PAGE)
    matches, read, ended = [], 0, False
    while read < most and not ended:
        batch = await app.memory.list(
            **caller.scope,
            kind=query.kind,
            forgotten=query.forgotten,
            after=after,
            limit=size,
            newest_first=True,
        )
        for memory in batch:
            said = search.folded(memory.text, memory.data, memory.user, memory.thread_id, memory.forgotten_by)
            if all(word in said for word in words):
                matches.append(memory)
            after = memory.seq
        read, ended = read + len(batch), len(batch) < size
    return {
        "rows": matches[:PAGE],
        "after": matches[PAGE - 1].seq if len(matches) > PAGE else None if ended else after,
        "matches": len(matches) if words else None,
        "read": None if ended else read,
    }
