"""Makes the detached calls that have been approved. Whoever owns their thread does so, before its own run's steps."""

from datetime import timedelta
from functools import partial

from threadkeep._compat.langgraph import CONF, CONFIG_KEY_CHECKPOINT_NS
from threadkeep.calls.admission import Asked
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.calls.executor import Executor
from threadkeep.engine import holds, transitions
from threadkeep.engine.program import Program
from threadkeep.engine.stored_state import state_at_call
from threadkeep.runs.options import FOLLOW_UP
from threadkeep.tables import run_rows, thread_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.run_record import StoredRun

_AFTER_A_RESTORE = timedelta(minutes=1)


async def make_calls(
    run: StoredRun, program: Program, scope: RunContext, executor: Executor, is_given: bool
) -> bool:
    """Returns whether the thread has detached calls. `is_given` says that the run's caller gave it a context."""
    detached = [call for call in executor.ledger.open.values() if call.on_message == "detached"]
    for call in (call for call in detached if call.status in ("ready", "started")):
        origin = await run_rows.get(scope.batch.db, call.run_id)
        # A call must get its own run's context. Where that is not this run's, it is left to its follow-up.
        if origin.settings == run.settings and (FOLLOW_UP in run.options or not is_given):
            await _make(call, origin, program, scope, executor)
    return bool(detached)


async def _make(
    call: CallRecord, origin: StoredRun, program: Program, scope: RunContext, executor: Executor
) -> None:
    db, wake_at = scope.batch.db, scope.progress.wake_at
    if await holds.bars_effects(db, origin, imports=False):
        again = await executor.runner.now() + _AFTER_A_RESTORE
    else:
        site = NodeTask({CONF: {CONFIG_KEY_CHECKPOINT_NS: ""}}, await state_at_call(db, program, call) or {})
        asked = Asked(call.id, call.id, call.tool, call.args, None, reply=(call.id,), stored=call)
        tools = {call.tool: tool} if (tool := scope.tools.find(call)) else {}
        [call] = await executor.perform([asked], tools, site, new=True)
        scope.progress.wake_at = wake_at  # this run does not wait for it
        if call.status not in ("ready", "started") or call.due_at is None:
            return
        again = call.due_at
    if FOLLOW_UP in scope.options:  # any other run leaves that one still to come
        await thread_rows.as_owner(scope.batch, partial(transitions.follow_up, call=call, start=again))
