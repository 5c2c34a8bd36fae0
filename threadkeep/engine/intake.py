"""Makes a thread ready for a run's input: nothing left open, and no earlier input left out."""

from typing import Any

from langgraph.constants import START

from threadkeep.engine import readable
from threadkeep.engine.claims import Claim
from threadkeep.engine.closing import Closer
from threadkeep.engine.program import Program
from threadkeep.engine.stepper import Stepper
from threadkeep.runs.options import FOLLOW_UP, STATE_VERSION
from threadkeep.state.errors import InvalidInput, StateRefused, UnreadableThread
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import Status, StoredRun

# The `stop_reason` of a run whose caller was told that its input was not saved.
INVALID_INPUT = "invalid_input"


class Intake:
    """Gives a run its input, after closing what earlier runs left open."""

    def __init__(self, claim: Claim, program: Program, stepper: Stepper, closer: Closer) -> None:
        self._claim, self._program, self._stepper = claim, program, stepper
        self._closer = closer
        self._scope, self._db = stepper.scope, stepper.scope.batch.db

    async def input(self) -> Any:
        """The run's input, once the runs before it have been dealt with."""
        claim, head = self._claim, self._scope.saver.head
        previous = head.metadata.get("run_id") if head else None
        if not claim.idle or (head and not previous):
            before, missed = await run_rows.since_last_step(self._db, claim.run)
            missed = list(filter(self._is_owed, missed))
            for run in (*missed, claim.run):
                readable.check_version(self._program.gate, run.thread_id, run.options.get(STATE_VERSION))
            if head:
                await self._finish(before if before and before.id == previous else None)
            for run in missed:
                await self._catch_up(run)
        if FOLLOW_UP in claim.run.options:
            return {"messages": []}
        return self._meant(claim.input, claim.run) if claim.idle else await self._stored(claim.run)

    async def _finish(self, before: StoredRun | None) -> None:
        """Close what the run that wrote the head left open."""
        stopped = before is None or before.status != Status.SUCCEEDED
        if before and self._program.has_start_step and START in self._values:
            await self._take_in(before, None)
        elif stopped or self._closer.has_open_calls:
            await self._closer.close(before.id if before and stopped else None)

    def _is_owed(self, run: StoredRun) -> bool:
        """A run that was cancelled in the queue never began, and a functional graph's input is no state."""
        began = any(status == Status.RUNNING for status, _ in run.moves)
        return (
            began
            and FOLLOW_UP not in run.options
            and run.stop_reason != INVALID_INPUT
            and self._program.has_start_step
        )

    async def _catch_up(self, run: StoredRun) -> None:
        """Put in the thread the input of a run that ended before its first checkpoint."""
        try:
            input = self._program.gate.begin(await self._stored(run), self._values)
        except (InvalidInput, UnreadableThread):
            return  # it stays with its run, and must not hold up the thread
        await self._take_in(run, input)

    async def _take_in(self, run: StoredRun, input: Any) -> None:
        """Take the input's step in that run's name, by which a restart knows that it is done."""
        self._stepper.tracker.run_id = run.id
        try:
            await self._program.unrouted.ainvoke(
                input, self._stepper.config, durability="sync", interrupt_before="*"
            )
        except Exception as error:
            # If it was refused, the next input replaces it.
            if not (isinstance(error, StateRefused) or await self._stepper.drop_unfit_writes()):
                raise
        finally:
            self._stepper.tracker.run_id = self._claim.run.id
        await self._stepper.load()
        if START not in self._values:
            await self._closer.close(run.id)

    @property
    def _values(self) -> dict[str, Any]:
        head = self._scope.saver.head
        return head.checkpoint["channel_values"] if head else {}

    async def _stored(self, run: StoredRun) -> Any:
        return self._meant(
            self._program.gate.serde.loads_typed(await run_rows.input_of(self._db, run.id)), run
        )

    def _meant(self, input: Any, run: StoredRun) -> Any:
        return self._program.gate.still_meant(input, run.options.get(STATE_VERSION, 1))
