"""One job: a single turn at a thread, if it is free and this code can read it."""

import logging
from functools import partial

from threadkeep.checkpointers.owned import Reader
from threadkeep.runs import line, records
from threadkeep.runs.execution import Execution
from threadkeep.runs.following.text import Relay
from threadkeep.runs.host import Host
from threadkeep.runs.line import Turn, Visit
from threadkeep.runs.run import Status
from threadkeep.runs.workers.submit import STATE_VERSION
from threadkeep.state.errors import UnreadableThread

log = logging.getLogger("threadkeep")


class Job:
    """It never waits for another owner: letting go of a thread queues whatever is next on it."""

    def __init__(self, host: Host, graph: str, thread_id: str) -> None:
        self.graph = graph
        self._host = host
        self._visit = Visit(thread_id=thread_id, unattended=True)
        self._execution: Execution | None = None

    def hand_over(self) -> None:
        """Let go of the run at the end of the step that is under way."""
        self._visit.leaving = True
        if self._execution and hasattr(self._execution, "stepper"):
            self._execution.stepper.drain()

    async def do(self) -> None:
        """Raises `UnreadableThread` if the thread is for other code."""
        host, visit = self._host, self._visit
        await self._check_readable()
        turn = await host.db.transaction(partial(line.next_turn, host, visit=visit))
        if not isinstance(turn, Turn):
            return
        execution = self._execution = Execution(host, visit, turn)
        visit.emit = relay = Relay(host.db, turn.run.id, lambda: execution.scope.step)
        try:
            run = await execution.carry_out()
        finally:
            relay.close()
            self._execution = visit.emit = None
        ids = {"thread_id": run.thread_id, "run_id": run.id}
        if execution.cause:
            # Not the error's text, which can quote what a user wrote. That is stored with the run.
            kind = type(execution.cause).__name__
            log.error("Run %s stopped on %s.", run.id[:8], kind, extra=ids)
        else:
            log.info("Run %s: %s.", run.id[:8], run.status, extra=ids)
        if run.status != Status.SUCCEEDED:
            await host.announce(run.thread_id)

    async def _check_readable(self) -> None:
        db, gate, thread_id = self._host.db, self._host.program(self.graph).gate, self._visit.thread_id
        for run in (await records.line(db, thread_id))[:1]:
            if (version := run.options.get(STATE_VERSION, 1)) > gate.version:
                raise UnreadableThread(
                    f"Thread {thread_id!r} has a run for state version {version}, and this code has {gate.version}."
                )
        await Reader(db, gate).aget_tuple({"configurable": {"thread_id": thread_id}})
