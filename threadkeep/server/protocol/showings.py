"""Which interrupt each caller was shown, so that an answer which names none can be matched with it."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any

from starlette.requests import Request

from threadkeep._compat.langgraph import INTERRUPT
from threadkeep.access.principal import Principal
from threadkeep.access.views import view_for
from threadkeep.app.app import AsyncApp
from threadkeep.database.ids import derived_id
from threadkeep.server.protocol import interrupts

# An answer that comes sooner than this after its interrupt was sent is the second half of a double click.
READING_SECONDS = 1.0

_client = ContextVar("client", default="")

_NOTE = """
INSERT INTO threadkeep_showings AS s (thread_id, caller, interrupt)
SELECT t.id, %(caller)s, shown.interrupt FROM unnest(%(threads)s::text[], %(ids)s::text[]) shown (id, interrupt)
JOIN threadkeep_threads t USING (id) WHERE NOT EXISTS (
    SELECT FROM threadkeep_showings WHERE (thread_id, caller, interrupt) = (t.id, %(caller)s, shown.interrupt))
ORDER BY t.id FOR KEY SHARE OF t SKIP LOCKED
ON CONFLICT (thread_id, caller) DO UPDATE SET interrupt = excluded.interrupt, since = now()
WHERE s.interrupt <> excluded.interrupt
"""
_HAS_READ = """
SELECT 1 FROM threadkeep_showings WHERE (thread_id, caller, interrupt) = (%(thread_id)s, %(caller)s, %(id)s)
AND since <= now() - %(seconds)s * interval '1 second'
"""


async def tell_clients_apart(request: Request) -> None:
    """Stands before the routes. Several people may share a token, as behind a front end's proxy.

    A client that lies in these headers gains nothing: it could as well look at the interrupt.
    """
    address = request.headers.get("x-forwarded-for", request.client.host if request.client else "")
    _client.set(f"{address.partition(',')[0]} {request.headers.get('user-agent')}")


async def note(app: AsyncApp, caller: Principal, shown: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    """`shown` has the interrupts in a reply, by thread. Where there are several, an answer must name its own."""
    lone = {thread: found[0]["id"] for thread, found in shown.items() if len(found) == 1}
    if lone and (caller.answers or caller.is_customer):
        params = {"caller": _viewer(caller), "threads": list(lone), "ids": list(lone.values())}
        await app.engine.db.rows(_NOTE, params, prepare=False)


async def noting(
    app: AsyncApp, caller: Principal, thread_id: str, chunks: AsyncGenerator[bytes]
) -> AsyncGenerator[bytes]:
    """Passes a run's stream on. If the client stays to its end, notes the interrupt that it ended with."""
    last = b""
    async with aclosing(chunks):
        async for chunk in chunks:
            last = chunk if INTERRUPT.encode() in chunk else last
            yield chunk
    if last:
        waiting = interrupts.shown(
            view_for(app.engine.programs, caller), await app.approvals.pending(thread_id)
        )
        await note(app, caller, {thread_id: [one for one in waiting if one["id"].encode() in last]})


async def has_read(app: AsyncApp, caller: Principal, thread_id: str, id: str) -> bool:
    params = {"thread_id": thread_id, "caller": _viewer(caller), "id": id, "seconds": READING_SECONDS}
    return bool(await app.engine.db.rows(_HAS_READ, params))


def _viewer(caller: Principal) -> str:
    return derived_id(caller.name, caller.is_customer, _client.get())
