"""Keeps a fork, a branch or a restored thread from doing again unasked what its origin has done or may still do."""

from typing import TYPE_CHECKING, Any

from threadkeep.tables import call_rows
from threadkeep.tables.call_rows import CallRecord

if TYPE_CHECKING:
    from threadkeep.calls.context import NodeTask, RunContext

# Among the options of each run of a fork, and of its children: its origin, then that one's origins.
ORIGINS = "forked_from"
# Among those of the run that goes on from the step at which it was forked.
REPLAY = "replay"
# Among those of each run of a thread that has branched: the tools that had effects on the branches that it left.
LEFT_BEHIND = "left_behind"
# Among those of a run on a thread that has been restored, until an operator confirms that.
MAY_HAVE_GAP = "may_have_gap"
# A child run inherits them all.
OPTIONS = (ORIGINS, REPLAY, LEFT_BEHIND, MAY_HAVE_GAP)

RESTORED = (
    "The database was restored or copied, or has lost commits, so it may not know that this was already done."
)

_CALLERS = """
SELECT DISTINCT thread_id FROM threadkeep_calls WHERE tool = %(tool)s AND attempts > 0
AND thread_id = ANY (%(origins)s::text[] || threadkeep_descendants(%(origins)s))
"""


async def repeat_warning(
    call: CallRecord, written: dict[str, Any], scope: "RunContext", site: "NodeTask"
) -> str | None:
    """Why a call needs approval, whatever its policy is. `written` is the model's arguments."""
    if scope.options.get(MAY_HAVE_GAP):
        return RESTORED
    if call.tool in scope.options.get(LEFT_BEHIND, ()):
        return (
            f"This conversation went back to an earlier step. The branch that it left has called {call.tool}."
        )
    if ORIGINS in scope.options:
        return await _in_a_fork(call, written, scope, site)
    if scope.options.get(REPLAY):
        return "This run went back to a step that effects have followed, so each of its own needs approval."
    return None


async def _in_a_fork(
    call: CallRecord, written: dict[str, Any], scope: "RunContext", site: "NodeTask"
) -> str | None:
    origins = scope.options[ORIGINS]
    callers = await scope.batch.db.rows(_CALLERS, {"origins": origins, "tool": call.tool}, prepare=False)
    for origin in (row["thread_id"] for row in callers):
        for made in await call_rows.search(scope.batch.db, thread_id=origin, tool=call.tool):
            if made.attempts and made.args == call.args:
                return f"This is a fork. Thread {origin!r} has already made this call ({made.id[:8]}, {made.status})."
    if scope.options.get(REPLAY):
        return f"This is a fork that replays a run of thread {origins[0]!r}, so each of its effects needs approval."
    # An origin that was erased, or is in another database, has no rows here. Its replies are still in the fork.
    replies = [message for message in site.state.get("messages", ()) if getattr(message, "tool_calls", None)]
    if scope.origins and any(
        earlier["name"] == call.tool and earlier["args"] in (written, call.args)
        for reply in replies[:-1]
        for earlier in reply.tool_calls
    ):
        own = await call_rows.search(scope.batch.db, thread_id=scope.thread_id, tool=call.tool)
        if not any(made.attempts and made.args == call.args for made in own):
            return f"This is a fork. The conversation that it took from {origins[0]!r} already has this call."
    return None
