"""Keeps a fork from doing again, unasked, what its origin has done or may still do."""

from threadkeep.tools import registry
from threadkeep.tools.registry import CallRecord
from threadkeep.tools.scope import Scope

# Among the options of each run of a fork: its origin, then that one's origins.
ORIGINS = "forked_from"
# Among those of the run that goes on from the step at which it was forked.
REPLAY = "replay"


async def repeat_warning(call: CallRecord, scope: Scope) -> str | None:
    """Why a call in a fork needs approval, whatever its tool's policy is."""
    if call.effect == "read":
        return None
    origins = scope.options[ORIGINS]
    for origin in origins:
        for made in await registry.search(scope.journal.db, thread_id=origin, tool=call.tool):
            if made.attempts and made.args == call.args:
                return f"This is a fork. Thread {origin!r} has already made this call ({made.id[:8]}, {made.status})."
    if scope.options.get(REPLAY):
        return f"This is a fork that replays a run of thread {origins[0]!r}, so each of its effects needs approval."
    return None
