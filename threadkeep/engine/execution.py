"""One owner's work on a run that it has claimed, up to the statement that stores the outcome and lets go."""

import asyncio
import contextlib
from dataclasses import replace
from functools import partial
from typing import Any, cast

from threadkeep import telemetry
from threadkeep.approvals.questions import Questions
from threadkeep.calls import detached, waits
from threadkeep.calls.compensation import compensate
from threadkeep.calls.context import RunContext
from threadkeep.calls.direct import DirectCalls
from threadkeep.calls.executor import Executor
from threadkeep.calls.ledger import Ledger
from threadkeep.checkpointers.owned import OwnedSaver
from threadkeep.database.codec import printable
from threadkeep.database.errors import DatabaseDown, DatabaseError, ThreadLost
from threadkeep.engine import family, follow_ups, holds, lifecycle, transitions
from threadkeep.engine.children import ChildDriver, Children
from threadkeep.engine.claims import Claim, Claimant, Ended
from threadkeep.engine.closing import Closer
from threadkeep.engine.engine import Engine
from threadkeep.engine.failure import failure
from threadkeep.engine.intake import INVALID_INPUT, Intake
from threadkeep.engine.lifecycle import (
    Cancelled,
    Failed,
    HandedOver,
    Outcome,
    Paused,
    Succeeded,
    UndoEnded,
    Work,
)
from threadkeep.engine.program import LENGTH
from threadkeep.engine.stepper import Halt, Stepper
from threadkeep.engine.steps import StepTracker
from threadkeep.engine.surroundings import Surroundings
from threadkeep.errors import ThreadkeepError
from threadkeep.invoke import in_hook
from threadkeep.memory.store import GraphStore
from threadkeep.models.budget import Budget, OverBudget
from threadkeep.models.errors import Unanswered
from threadkeep.runs.options import FAILED_CALLS, FOLLOW_UP, FOR_USER, OUTAGE, PARENT
from threadkeep.state.errors import InvalidInput, UnreadableThread
from threadkeep.state.messages import Transcript
from threadkeep.tables import call_rows, request_rows, run_rows, thread_rows
from threadkeep.tables.batch import Rows, WriteBatch
from threadkeep.tools import direct
from threadkeep.tools.errors import ToolError
from threadkeep.tools.outcomes import describe
from threadkeep.tools.secrets import masked

# How long a call that is under way may go on after a cancel. One that ends in time is never in doubt.
GRACE = 2.0


async def execute(engine: Engine, driver: ChildDriver, claimant: Claimant, claim: Claim) -> Ended:
    """If this is cancelled, the run is left for anyone to resume."""
    if limits := engine.settings.limits:
        claim = replace(claim, run=replace(claim.run, options=limits | claim.run.options))
    run, db = claim.run, engine.db
    assert run.epoch is not None
    params = {"thread_id": run.thread_id, "epoch": run.epoch, "run_id": run.id, "owner": claimant.owner}
    batch = WriteBatch(
        db,
        thread_rows.FENCE,
        params | {"last_ns": "", "last_id": ""},
        partial(thread_rows.notice_lost_commits, db),
    )
    batch.passenger = claimant.feed
    alarm = _Alarm(batch)
    with engine.heartbeat.holding(run.thread_id, run.id, run.epoch, alarm.ring), telemetry.run(run) as traced:
        around = Surroundings(
            engine, run, claimant.context, GraphStore(engine.memory, run.user, batch, run.tenant)
        )
        execution = None
        try:
            await around.open()
            execution = _Execution(engine, driver, claimant, claim, alarm, around)
            end = await execution.store(await execution.work())
        except BaseException as error:
            try:
                await (execution.let_go() if execution else _release_thread(batch))
            finally:
                await around.close(error)
            raise
        traced(end.run, end.cause)
        return end


async def _release_thread(batch: WriteBatch) -> None:
    with contextlib.suppress(ThreadkeepError):
        await batch.commit({thread_rows.RELEASE: {None: {}}})


class _Alarm:
    """Interrupts the graph when the heartbeat finds that the run was told to stop, or that its thread is lost."""

    def __init__(self, batch: WriteBatch) -> None:
        self.batch = batch
        self.timeout: asyncio.Timeout | None = None

    def ring(self, lost: bool) -> None:
        if lost and not self.batch.busy:
            self.batch.lost()
        self.batch.stopping |= not lost
        if self.timeout and not self.timeout.expired() and (self.batch.failure or not lost):
            self.timeout.reschedule(0)


class _Execution:
    def __init__(
        self,
        engine: Engine,
        driver: ChildDriver,
        claimant: Claimant,
        claim: Claim,
        alarm: _Alarm,
        around: Surroundings,
    ) -> None:
        self._engine, self._claimant, self._claim, self._alarm = engine, claimant, claim, alarm
        self._run, self._batch = run, batch = claim.run, alarm.batch
        earlier = claim.requests
        self._holds = holds.unapproved(run, earlier)
        self._had_requests = any(request.status == "pending" for request in earlier)
        self._cause: BaseException | None = None
        self._state_is_known = False
        self._around, self._program = around, (program := around.program)
        budget = Budget(run.options, dict(vars(run.usage)), partial(batch.add, run_rows.SPEND, None))
        questions = Questions(batch, run.thread_id, run.id, earlier)
        self._tracker = claimant.tracker = StepTracker(
            run, program, batch, questions, lambda: batch.stopping or budget.after_step() or claimant.leaving
        )
        self._scope = scope = RunContext(
            thread_id=run.thread_id,
            run_id=run.id,
            user=run.user,
            tenant=run.tenant,
            options=run.options,
            family=next(iter(family.ancestors(run)), run.thread_id if program.delegates else None),
            context=around.context,
            progress=self._tracker.progress,
            memory=engine.memory,
            gate=program.gate,
            batch=batch,
            saver=OwnedSaver(
                batch,
                program.gate,
                self._tracker,
                engine.warm.get(run.thread_id),
                partial(masked, context=around.context),
            ),
            questions=questions,
            tools=program.tools,
            budget=budget,
            emit=claimant.emit if claimant.run_id in (None, run.id) else None,
            outage_limit=engine.settings.outage if claimant.is_worker else 0,
            outlasts_run=PARENT not in run.options
            and not run.options.get("compensate")
            and engine.has_context(run),
        )
        scope.progress.outage = run.options.get(OUTAGE)
        self._ledger = Ledger(scope, claim.calls, engine.background)
        self._children = Children(
            engine, driver, run, scope, self._ledger, is_worker=claimant.is_worker, context=claimant.context
        )
        self._executor = Executor(scope, self._ledger, self._children, earlier)
        self._direct = DirectCalls(scope, self._executor)
        self._stepper = Stepper(program, scope, self._executor, self._tracker, earlier, around.configurable)
        self._closer = Closer(program, self._stepper, self._executor, self._children)
        self._intake = Intake(claim, program, self._stepper, self._closer)

    async def work(self) -> Outcome:
        token = in_hook.set(False)  # a hook, such as `on_request`, may have resumed this run
        try:
            with direct.inside(self._direct, self._program.tools.called):
                outcome = await self._work()
        finally:
            self._direct.is_open = False
            in_hook.reset(token)
        try:
            await self._around.close(self._cause)
        except Exception as error:  # as when a session's commit fails
            return await self._after_error(error)
        return outcome

    async def _work(self) -> Outcome:
        run, scope = self._run, self._scope
        if scope.emit and not run.undoing:
            scope.emit(run.public())
        if (work := lifecycle.work_for(run, self._engine.settings.max_crashes)) is Work.GIVE_UP:
            return self._give_up()
        try:
            if self._around.error:
                raise self._around.error
            if work is Work.UNDO:
                return await self._undo()
            return (work is Work.ADVANCE and await self._advance_until_stopped()) or await self._cancel()
        except Exception as error:
            return await self._after_error(error)

    async def store(self, outcome: Outcome) -> Ended:
        try:
            if outcome.status.ended and not self._batch.failure:
                await self._closer.leave_in_doubt()
                if any(call.keyed for call in self._ledger.open.values()):
                    await thread_rows.as_owner(
                        self._batch, partial(call_rows.free_keys, thread_id=self._run.thread_id)
                    )
            return await self._release(outcome)
        except DatabaseError as error:
            if isinstance(error, DatabaseDown) or self._run.undoing:
                raise
            self._drop_refused_rows()
            return await self._release(self._failure(error, "error", stopping=False))

    async def let_go(self) -> None:
        """Leave the run as it is, with every outcome that is known on record."""
        await self._executor.drain(None if isinstance(self._batch.failure, ThreadLost) else GRACE)
        await _release_thread(self._batch)
        self._ledger.rescue()

    def _give_up(self) -> Outcome:
        if lifecycle.is_being_cancelled(run := self._run):
            return Cancelled()
        where = "while undoing it" if run.undoing else "at the same step"
        then = "call compensate again" if run.undoing else "resume the thread"
        error = ThreadkeepError(f"Its process died {run.crashes} times {where}. Find out why, then {then}.")
        return self._failure(error, "crashes", stopping=False)

    async def _advance_until_stopped(self) -> Outcome | None:
        """`None` means that someone asked for the run to stop."""
        try:
            async with asyncio.timeout(None) as self._alarm.timeout:
                try:
                    return None if self._batch.stopping else await self._advance()
                except Exception:
                    await self._executor.drain(None)
                    raise
        except Exception:
            if self._batch.failure or not self._batch.stopping:
                raise
            return None
        finally:
            self._alarm.timeout = None

    async def _advance(self) -> Outcome | None:
        scope, stepper = self._scope, self._stepper
        await stepper.load(self._claim.head)
        for task, why in self._holds.items():
            scope.questions.open("pause", task, 0, description=why)
        if self._holds:
            return Paused(asks=True)
        is_given = self._claimant.context is not None
        has_detached = await follow_ups.make_calls(self._run, self._program, scope, self._executor, is_given)
        input = None if stepper.has_begun else await self._intake.input()
        if has_detached:
            await thread_rows.as_owner(
                self._batch, partial(run_rows.drop_follow_ups, thread_id=self._run.thread_id)
            )
        if FOLLOW_UP in self._run.options and not (stepper.has_begun or await self._is_models_turn()):
            return Succeeded()
        halt = await self._step(input)
        if halt is not Halt.FINISHED and self._batch.stopping:
            return None
        self._state_is_known = stepper.values is not None
        if halt is Halt.OUT_OF_STEPS:
            why = f"It reached its limit of {self._tracker.limit:,} steps. Resume it with a higher max_steps."
            return self._failure(ThreadkeepError(why), "max_steps", stopping=False)
        if halt is Halt.DRAINED:
            scope.budget.check()
            return HandedOver()
        if halt is Halt.FINISHED:
            for call in self._ledger.news_for_parent if len(family.ancestors(self._run)) == 1 else ():
                self._ledger.told(call)  # the root gets this child's answer
            return Succeeded()
        if scope.questions.asked:
            await self._batch.flush()  # the status depends on which requests are open
        await waits.settle(self._direct, self._executor)
        await self._children.start()
        return Paused(asks=self._children.asking, due_at=scope.progress.wake_at)

    async def _is_models_turn(self) -> bool:
        """In a follow-up. Any other graph would do its work again on the old state, so its model hears later."""
        return self._program.only_converses and await self._closer.ends_on_a_notice()

    async def _step(self, input: object) -> Halt:
        """Run the graph until it halts. An answer that its task refuses is asked for again."""
        misfits = self._scope.questions.misfits
        while True:
            try:
                halt = await self._stepper.advance(input)
                break
            except Exception:
                if not misfits:
                    raise
                await thread_rows.as_owner(self._batch, partial(request_rows.store, request=misfits[0]))
                misfits.clear()
                await self._stepper.load()
        self._direct.is_open = False
        await self._executor.drain(None)
        await self._batch.landed()  # no node has waited for it, if the graph stopped early
        return halt

    async def _cancel(self) -> Outcome:
        self._direct.is_open = False
        await self._executor.drain(GRACE)
        await self._withdraw("cancelled")
        if not self._around.has_code:
            await self._closer.close_calls()
            return Cancelled()
        await (stepper := self._stepper).load()
        head = self._scope.saver.head
        if self._program.has_start_step and (
            not stepper.has_begun or (head and head.metadata["source"] == "input")
        ):
            # The message that began the run stays in the thread.
            await stepper.advance(None if stepper.has_begun else await self._intake.input(), stop_at=0)
        await self._closer.close(self._run.id)
        for node in self._program.cancellable:
            await node.cancelled(self._scope)
        return Cancelled()

    async def _undo(self) -> Outcome:
        await detached.withdraw_all(self._scope, self._ledger)
        if len(await run_rows.open_runs(self._batch.db, self._run.thread_id)) == 1:
            await self._withdraw("failed")
            await self._closer.close_calls()
        self._claimant.undone = await compensate(self._scope, self._executor, self._children.undo)
        return UndoEnded(self._run.status)

    async def _after_error(self, error: Exception) -> Outcome:
        self._direct.is_open = False
        await self._executor.drain(None)
        if not isinstance(error, ThreadkeepError):
            await self._stepper.drop_unfit_writes()
        stopping = bool(self._run.stop_reason or self._batch.stopping)
        is_worker, has_begun = self._claimant.is_worker, self._stepper.has_begun
        if isinstance(error, UnreadableThread) and (is_worker or not stopping):
            if self._claim.idle and not (
                is_worker or has_begun
            ):  # its caller is refused, and may send it again
                await thread_rows.as_owner(self._batch, partial(run_rows.delete, run=self._run))
            raise error
        if self._batch.failure or isinstance(error, DatabaseDown):
            if isinstance(lost := self._batch.failure or error, ThreadLost | DatabaseDown):
                raise lost from lost.__cause__
            self._drop_refused_rows()
        reason = error.stop_reason if isinstance(error, OverBudget | Unanswered) else "error"
        refused = isinstance(error, InvalidInput) and not has_begun
        return self._failure(error, INVALID_INPUT if refused else reason, stopping=stopping)

    def _failure(self, error: Exception, reason: str, *, stopping: bool) -> Outcome:
        self._cause = error
        if self._run.undoing:
            self._claimant.undone = error
        mask = partial(masked, context=self._scope.context)
        text = printable(mask(str(error))) if isinstance(error, ThreadkeepError) else describe(error, mask)
        return lifecycle.after_error(self._run, stopping=stopping, stop_reason=reason, error=text)

    def _drop_refused_rows(self) -> None:
        """Postgres refused a row. The status can still be written, without it."""
        self._ledger.rescue()
        self._batch = self._alarm.batch = self._batch.emptied()
        self._scope.saver.head, self._state_is_known = None, False

    async def _release(self, outcome: Outcome) -> Ended:
        """Write the last checkpoint, the status and the end of the lease, in one statement."""
        run, batch, head, values = self._run, self._batch, self._scope.saver.head, self._stepper.values
        idle = isinstance(outcome, Succeeded) and await self._leaves_nothing()
        row = {
            "usage": self._scope.budget.used,
            "steps": self._tracker.steps,
            "checkpoint_id": head and head.checkpoint["id"],
            "options": self._notes(outcome),
        }
        row |= lifecycle.columns(run, outcome, held=bool(self._holds))
        if isinstance(outcome, Failed) and self._cause:
            before = head.checkpoint["id"] if head else None
            row["failure"] = batch.codec.dump(
                failure(self._cause, outcome.error, self._scope.progress, before)
            )
        is_saved = self._state_is_known and self._tracker.values_are_saved and isinstance(values, dict)
        if (
            head
            and is_saved
            and isinstance(outcome, Succeeded)
            and type(values.get("messages")) is Transcript
        ):
            cast(Any, head.metadata)[LENGTH] = len(values["messages"])  # its row is still held
        batch.drop(run_rows.SPEND, None)
        if PARENT in run.options:
            batch.fence = thread_rows.CHILD_FENCE
        rows: Rows = {
            run_rows.STOP: {None: row | {"error": batch.codec.dump(row.get("error"))}},
            thread_rows.RELEASE: {None: {"idle_after": run.id if idle else None}},
        }
        try:
            result = await batch.commit(rows)
        except ThreadLost:
            # If only the answer was lost, the thread has been let go, and the fence refuses the repeat. Either
            # way this claim is over, and the stored run says what comes next.
            if (stored := await run_rows.find(batch.db, run.id)) is None:
                raise
            self._ledger.rescue()
            return Ended(stored, cause=self._cause)
        stored = run_rows.record(result["run"] | run.of_thread, batch.codec)
        end = Ended(stored, cause=self._cause, left_idle=result["release"])
        if not self._state_is_known:
            return end
        if head and is_saved:
            self._engine.warm.put(
                run.thread_id, self._scope.saver.warm(values), self._scope.saver.held(values)
            )
        return replace(end, result=partial(self._program.result, stored, values, head and head.metadata))

    def _notes(self, outcome: Outcome) -> dict[str, object]:
        """What the run's next owner must know, as changes to its options."""
        notes = {
            OUTAGE: None if outcome.status.ended else self._scope.progress.outage,
            FAILED_CALLS: self._direct.failures(self._cause),
            FOR_USER: isinstance(self._cause, ToolError),
        }
        return {name: value or None for name, value in notes.items() if value or self._run.options.get(name)}

    async def _leaves_nothing(self) -> bool:
        if not (self._ledger.open or self._scope.questions.asked or self._had_requests):
            return True
        calls = await call_rows.open_calls(self._batch, self._run.thread_id)
        unstarted = any(call.status in ("pending", "ready") for call in calls)
        if unstarted or await request_rows.still_open(self._batch, self._run.thread_id):
            await self._withdraw("finished")
            return False
        return not calls

    async def _withdraw(self, reason: str) -> None:
        await thread_rows.as_owner(
            self._batch, lambda tx: transitions.withdraw(tx, self._run.thread_id, reason)
        )
