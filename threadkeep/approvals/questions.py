"""Puts a run's `interrupt()`s in the inbox, and hands each answer back to the task that asked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.errors import GraphInterrupt, is_invalid_resume
from langgraph.types import Interrupt

from threadkeep._compat.langgraph import ERROR, INTERRUPT, RESUME
from threadkeep.database.ids import new_id
from threadkeep.tables import request_rows
from threadkeep.tables.batch import WriteBatch
from threadkeep.tables.request_rows import Request
from threadkeep.tools.outcomes import describe, recordable

WAITING = Interrupt("This run waits for Threadkeep. Resume it with an App.", id="threadkeep")


def wait() -> NoReturn:
    """Pause the task until its run is woken. Unlike `interrupt()`, no value from a client can end the wait."""
    raise GraphInterrupt((WAITING,))


class Questions:
    """One run's questions.

    An answer is bound to a task and a place in it. LangGraph's own resume values are not used, since one
    that is sent again after a crash goes to the task's next question.
    """

    def __init__(self, batch: WriteBatch, thread_id: str, run_id: str, earlier: Iterable[Request]) -> None:
        self._batch = batch
        self._thread_id = thread_id
        self._run_id = run_id
        self._seen = {WAITING.id}
        self._answered: dict[str | None, dict[int | None, Request]] = {}
        self.misfits: list[Request] = []
        self.addressed: dict[str, list[str]] = {}
        """Who may answer a task's question, by the task's id, where its node has said that."""
        self.asked = False
        for request in earlier:
            if request.status == "answered":
                self._answered.setdefault(request.task, {})[request.position] = request

    def answers(self, task: str, known: Sequence[Any] = ()) -> list[Any]:
        """The task's answers so far, in order."""
        values, answered = list(known), self._answered.get(task, {})
        while len(values) in answered:
            values.append(answered[len(values)].answer)
        return values

    def restore(self, saved: CheckpointTuple) -> CheckpointTuple:
        """The checkpoint, with the answers as its tasks' resume values."""
        writes = saved.pending_writes or []
        tasks = {task for task, _, _ in writes if task in self._answered}
        known = {task: value for task, channel, value in writes if channel == RESUME}
        kept = [write for write in writes if write[0] not in tasks or write[1] != RESUME]
        restored = [(task, RESUME, self.answers(task, known.get(task, ()))) for task in tasks]
        return saved._replace(pending_writes=kept + restored) if tasks else saved

    def observe(self, task: str, writes: Sequence[tuple[str, Any]]) -> None:
        """Look at what a task wrote. An interrupt is seen first in the task that raised it."""
        written = dict(writes)
        if INTERRUPT in written:
            self.ask(task, len(written.get(RESUME, ())), written[INTERRUPT])
        elif ERROR in written:
            self.failed(task, written[ERROR])

    def ask(self, task: str, position: int, interrupts: Iterable[Interrupt]) -> None:
        for interrupt in interrupts:
            if interrupt.id not in self._seen:
                self._seen.add(interrupt.id)
                schema = interrupt.response_schema if isinstance(interrupt.response_schema, dict) else None
                self.open(
                    "question",
                    task,
                    position,
                    question=recordable(interrupt.value),
                    schema=schema,
                    approvers=self.addressed.get(task),
                )

    def open(self, kind: request_rows.Kind, task: str, position: int, **fields: Any) -> None:
        """Open a request, unless this place already has one."""
        request = Request(
            id=new_id(),
            thread_id=self._thread_id,
            run_id=self._run_id,
            kind=kind,
            task=task,
            position=position,
            **fields,
        )
        self._batch.add(request_rows.OPEN, (task, position), request_rows.row(request, self._batch.db.codec))
        self.asked = True

    def failed(self, task: str, error: BaseException) -> None:
        """Note an answer that fits the schema but not the task's own validators. It will be asked again."""
        if is_invalid_resume(error) and not self.misfits and (answered := self._answered.get(task)):
            _, last = max(answered.items())
            del answered[last.position]
            self._seen = {WAITING.id}
            self.misfits.append(replace(last, status="withdrawn", reason=describe(error)))
