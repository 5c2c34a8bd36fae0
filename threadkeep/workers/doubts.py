"""Goes on looking into calls in doubt: asks `reconcile` again, and retries "idempotent" ones under their key."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from threadkeep.database.pool import Transaction
from threadkeep.engine import holds, transitions
from threadkeep.engine.engine import Engine
from threadkeep.errors import NotFound
from threadkeep.tables import call_rows, run_rows, thread_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.run_record import StoredRun

log = logging.getLogger("threadkeep")

AT_ONCE = 32


class Doubts:
    """Looks into the due calls in doubt of some graphs, each in a task of its own."""

    def __init__(self, engine: Engine, graphs: Collection[str]) -> None:
        self._engine, self._graphs = engine, list(graphs)
        self.looking: set[asyncio.Task[None]] = set()

    async def look_into_due(self) -> None:
        """Start to look into each call whose time has come. A slow one holds up no other."""
        engine = self._engine
        tools = [tool for graph in self._graphs for tool in engine.programs.get(graph).tools]
        if names := [tool.name for tool in tools if tool.reconciler or tool.effect == "idempotent"]:
            for call in await call_rows.take_due_doubts(
                engine.db, self._graphs, names, AT_ONCE - len(self.looking)
            ):
                self.looking.add(task := asyncio.create_task(self._look_into(call)))
                task.add_done_callback(self.looking.discard)

    async def _look_into(self, call: CallRecord) -> None:
        engine = self._engine
        try:
            with suppress(NotFound):  # the thread was erased
                run = await run_rows.get(engine.db, call.run_id)
                if call.awaited and not run.status.ended:
                    # Its node does the rest, with the step's state at hand.
                    await engine.db.transaction(partial(self._wake, call))
                else:
                    await self._outside_its_step(call, run)
        except Exception as error:
            log.warning("Call %s stays in doubt for now (%s).", call.id[:8], type(error).__name__)

    async def _wake(self, call: CallRecord, tx: Transaction) -> None:
        await thread_rows.lock(tx, call.thread_id)
        await transitions.wake(tx, call.run_id)

    async def _outside_its_step(self, call: CallRecord, run: StoredRun) -> None:
        # Imported on use, with LangGraph.
        from threadkeep.calls import reconcile
        from threadkeep.calls.attempt import StandIn
        from threadkeep.engine.stored_state import state_at_call
        from threadkeep.engine.surroundings import Surroundings

        engine = self._engine
        engine.check_context(run)
        await (around := Surroundings(engine, run)).open()
        try:
            if around.error:
                raise around.error
            tool = (program := around.program).tools.find(call)
            caller = StandIn(
                run.user, run.tenant, around.context, await state_at_call(engine.db, program, call)
            )
            call = await reconcile.recheck(engine.db, call, tool, caller)
            if not await holds.bars_effects(engine.db, run):
                await reconcile.retry(engine.db, call, tool, caller, None, None)
        finally:
            await around.close(None)
