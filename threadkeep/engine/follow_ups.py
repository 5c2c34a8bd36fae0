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

_AFTER_A_RESTORE = timedelta(minutes=1)


async def make_calls(program: Program, scope: RunContext, executor: Executor) -> None:
    for call in list(executor.ledger.open.values()):
        if call.on_message == "detached" and call.status in ("ready", "started"):
            await _make(call, program, scope, executor)


async def _make(call: CallRecord, program: Program, scope: RunContext, executor: Executor) -> None:
    db, wake_at = scope.batch.db, scope.progress.wake_at
    if await holds.bars_effects(db, await run_rows.get(db, call.run_id), imports=False):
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
