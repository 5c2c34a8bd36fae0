"""Follows a run's steps as its saver reports them: counts them, stops at its limits, and says when to commit."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.runtime import RunControl

from threadkeep._compat.langgraph import INTERRUPT
from threadkeep.approvals.questions import Questions
from threadkeep.calls.context import Progress
from threadkeep.engine import commits
from threadkeep.engine.program import SILENT, Program
from threadkeep.memory.recall import uncitable
from threadkeep.seams import seam
from threadkeep.tables import call_rows
from threadkeep.tables.batch import When, WriteBatch
from threadkeep.tables.run_record import StoredRun


class StepTracker:
    """The saver's listener. `must_stop` is asked after each step."""

    def __init__(
        self,
        run: StoredRun,
        program: Program,
        batch: WriteBatch,
        questions: Questions,
        must_stop: Callable[[], bool],
    ) -> None:
        self._run, self._program, self._batch = run, program, batch
        self._questions, self._must_stop = questions, must_stop
        self.progress = Progress(step=run.steps + 1)
        self.run_id = run.id
        """In whose name steps are taken."""
        self.limit = int(run.options.get("max_steps") or program.max_steps)
        self._written: list[Sequence[tuple[str, Any]]] = []
        self.begin(0)

    @property
    def steps(self) -> int:
        """How many the run has finished."""
        return self.progress.step - 1

    def begin(self, stop_at: int) -> None:
        """Get ready for one call of the graph."""
        self.stop_at, self.control = stop_at, RunControl()
        self.has_next: bool | None = None
        """Whether a node follows the last step. `None` until there has been a step."""
        self.interrupted = self.subgraph_overran = self.values_are_saved = False

    def drain(self) -> None:
        """Stop at the end of the step that is under way."""
        self.control.request_drain()

    def loaded(self, saved: CheckpointTuple) -> CheckpointTuple:
        return self._questions.restore(saved)

    def wrote(self, task: str, writes: Sequence[tuple[str, Any]]) -> None:
        if writes[0][0] == INTERRUPT:
            self.interrupted = True
        else:
            self.values_are_saved = False
        self._written.append(writes)
        self._questions.observe(task, writes)

    @seam("uncitable")
    async def uncitable(self, ids: list[str]) -> list[str]:
        return await uncitable(self._batch.db, self._run, ids)

    async def has_acted(self, task: str) -> bool:
        return bool(await call_rows.effects_below(self._batch.db, self._run.id, task))

    def nested(self, steps: int) -> None:
        # LangGraph's own count starts again at each resume. One step is spare, as the subgraph may have finished.
        if steps > self.limit:
            self.subgraph_overran = True
            self.drain()

    def stepped(
        self, ns: str, checkpoint: Checkpoint, metadata: dict[str, Any], before: Mapping[str, Any]
    ) -> When:
        program, source = self._program, metadata["source"]
        if ns:
            return commits.for_subgraph_step(source)
        written, self._written = self._written, []
        if source not in ("input", "loop"):
            metadata.update({key: before[key] for key in ("run_id", "run_step") if key in before})
            return When.NOW
        took_input = program.has_start_step and before.get("source") == "input"
        updated = checkpoint.get("updated_channels") or ()
        self.progress.step += source == "loop" and not took_input
        metadata.update(run_id=self.run_id, run_step=self.steps)
        if program.has_transcript and (took_input or SILENT in before) and "messages" not in updated:
            metadata[SILENT] = True
        following = program.next_nodes(updated)
        self.has_next, self.interrupted, self.values_are_saved = bool(following), False, True
        if source == "input":
            return commits.for_input(is_state=program.has_start_step)
        if self.steps >= self.stop_at or self._must_stop():
            self.drain()
        return commits.for_step(
            is_last=not following,
            next_commits_first=lambda: program.commits_first(following, written, took_input=took_input),
            next_can_wait=lambda: program.can_wait(following),
        )
