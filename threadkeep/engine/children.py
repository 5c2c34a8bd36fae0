"""One owner's dealings with its run's children: starting them, collecting them, stopping and undoing them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Protocol

from threadkeep.approvals.questions import wait
from threadkeep.calls import forks, lifecycle
from threadkeep.calls.attempt import call_for
from threadkeep.calls.compensation import Compensation
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.calls.ledger import Ledger
from threadkeep.calls.results import listed
from threadkeep.database.ids import derived_id
from threadkeep.database.pool import Transaction
from threadkeep.engine import family, transitions
from threadkeep.engine.engine import Engine
from threadkeep.engine.stored_state import with_state
from threadkeep.engine.submit import accept
from threadkeep.invoke import hook
from threadkeep.models.budget import OverBudget, spent
from threadkeep.runs.options import DELEGATES, HAS_CONTEXT, PARENT, SENDER
from threadkeep.seams import seam
from threadkeep.tables import call_rows, run_rows, thread_rows
from threadkeep.tables.batch import statement
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.run_record import NewRun, Status, StoredRun
from threadkeep.tools.delegation import MAX_DEPTH, Delegation, TaskFailed, has_child, task_id
from threadkeep.tools.outcomes import SHOWN, recordable
from threadkeep.tools.secrets import described
from threadkeep.tools.task import Artifact, Task
from threadkeep.tools.tool import Tool

# A child runs with its parent's context, and its effects are a fork's as much as its parent's are.
_INHERITED = (HAS_CONTEXT, SENDER, *forks.OPTIONS)


class ChildDriver(Protocol):
    """What a parent's owner needs of the `Driver`."""

    async def drive_all(self, runs: list[StoredRun], context: Any) -> None: ...

    async def compensate(self, run: StoredRun, context: Any) -> Compensation: ...


class Children:
    """Children start together when the parent pauses, since only then is it known how many share its budget."""

    def __init__(
        self,
        engine: Engine,
        driver: ChildDriver,
        run: StoredRun,
        scope: RunContext,
        ledger: Ledger,
        *,
        is_worker: bool,
        context: Any,
    ) -> None:
        self._context = context
        """What the run's caller gave. Without one, each child's is made for it."""
        self._db, self._programs, self._heartbeat = engine.db, engine.programs, engine.heartbeat
        self._driver, self._run, self.scope, self.ledger = driver, run, scope, ledger
        self._reserved = 0 if is_worker else transitions.RESERVED
        self._wanted: dict[str, tuple[CallRecord, NewRun | StoredRun]] = {}
        self.asking = False
        """Whether a child waits for a person."""

    @seam("child")
    async def run(self, call: CallRecord, tool: Tool[..., Any] | None, site: NodeTask | None) -> CallRecord:
        if call.status not in ("ready", "started"):
            return call
        if has_child(call):
            return await self._collect(call, retries=not getattr(tool, "failure_is_a_result", False))
        assert isinstance(tool, Delegation)
        self._programs.get(tool.graph)  # a graph that the App lacks is no mistake of the model's
        try:
            new = await self._new_run(call, tool, site)
        except Exception as error:
            return self.ledger.hold(lifecycle.failed(call, described(error, self.scope.context)))
        task = Task(
            task_id=new.id,
            thread_id=new.thread_id,
            graph=new.graph,
            parent_run_id=self._run.id,
            idempotency_key=call.id,
            status="queued",
            steps=0,
            usage={},
            artifacts=[],
            output=None,
        )
        self._wanted[call.id] = call.but(output=task), new
        wait()

    async def start(self) -> None:
        """Store each new child in one transaction with its call, so that neither exists without the other."""
        if not self._wanted:
            return
        self.scope.budget.check()
        if (shares := await self._shares()) is None:
            return
        batch = self.scope.batch
        calls = [
            lifecycle.started(call).but(process=None, version=call.version + 1)
            for call, _ in self._wanted.values()
        ]
        rows: Any = {call_rows.SAVE: {call.id: call_rows.row(call, batch.codec) for call in calls}}
        text, params = statement(batch.fence, rows)

        async def store(tx: Transaction) -> list[CallRecord]:
            if not (result := await tx.rows(text, params | batch.params)):
                raise batch.lost()
            started = [call for call in calls if call_rows.was_saved(call, result[0])]
            await run_rows.add_options(tx, self._run.id, {DELEGATES: True})
            for call in started:
                child = self._wanted[call.id][1]
                if isinstance(child, NewRun):
                    await transitions.enqueue_child(
                        tx, replace(child, options=child.options | shares), self._reserved
                    )
                else:
                    used = spent(asdict(child.usage))
                    await transitions.retry_child(
                        tx, child, {k: v + used.get(k, 0) for k, v in shares.items()}
                    )
            return started

        for call in await thread_rows.as_owner(batch, store):
            self.ledger.saved(call)

    async def give_up(self, calls: Sequence[CallRecord]) -> None:
        """Stop the children of a run that will not go on, and close their calls."""
        thread_id = self._run.thread_id
        await thread_rows.as_owner(
            self.scope.batch, lambda tx: transitions.stop_children(tx, thread_id, "cancelled")
        )
        going = await family.unfinished(self._db, thread_id)
        for child in going:
            self._heartbeat.stop_now(child.id)
        await self._driver.drive_all(going, self._context)
        for call in calls:
            await self._close(call, await self._child(call))

    async def undo(self, call: CallRecord) -> Compensation | None:
        """Undo the effects of the call's child. `None` if it has been erased."""
        child = await self._child(call)
        return await self._driver.compensate(child, self._context) if child else None

    async def _new_run(self, call: CallRecord, tool: Delegation, site: NodeTask | None) -> NewRun:
        scope, threads = self.scope, [*family.ancestors(self._run), self._run.thread_id]
        if len(threads) > MAX_DEPTH:
            raise TaskFailed(f"Delegation goes at most {MAX_DEPTH} deep. Do this without delegating.")
        input = await hook(partial(tool.fn, **tool.signature.bind(call.args, call_for(call, scope, site))))
        new = accept(
            self._programs,
            tool.graph,
            input,
            {
                "thread_id": derived_id(call.id, "thread"),
                "request_id": call.id,
                "user": scope.user,
                "tenant": scope.tenant,
                "tools": scope.options.get("tools"),
            },
        )
        link = {PARENT: {"run_id": self._run.id, "threads": threads}}
        inherited = {name: scope.options[name] for name in _INHERITED if name in scope.options}
        return replace(
            new, id=task_id(call), options=new.options | inherited | link, settings=self._run.settings
        )

    async def _shares(self) -> dict[str, Any] | None:
        """The limits of each child that is to start. `None` while those under way hold all that is left."""
        left, options = self.scope.budget.left(), self.scope.options
        for call in await call_rows.open_calls(self.scope.batch, self._run.thread_id) if left else ():
            if call.status == "started" and has_child(call) and call.id not in self._wanted:
                held = child.options if (child := await self._child(call)) else {}
                counted = spent(call.output["usage"])
                left = {k: v - (held.get(k, counted[k]) - counted[k]) for k, v in left.items()}
        if any(amount <= 0 for amount in left.values()):
            return None
        shares = {name: amount / len(self._wanted) for name, amount in left.items()}
        if "max_tokens" in shares:
            shares["max_tokens"] = math.ceil(shares["max_tokens"])
        return shares | ({"max_steps": options["max_steps"]} if "max_steps" in options else {})

    async def _collect(self, call: CallRecord, *, retries: bool) -> CallRecord:
        child = await self._child(call)
        if child and not child.status.ended:
            self.asking |= child.status == Status.AWAITING_HUMAN and not child.due
            wait()
        if child:
            self._programs.get(child.graph)  # its answer is read with its code
        failed = retries and child and child.status == Status.FAILED
        if not (child and failed and await family.can_retry(self._db, child)):
            return await self._close(call, child)
        # A model that was told would delegate again, and repeat what the child has done. So the parent fails too.
        if call.output["status"] != "failed":
            call = await self._record(call, await self._envelope(call, child))
            if child.stop_reason not in self.scope.budget.limits:  # or else it gets a share of what is left
                why = f"Its child {child.id[:8]} ({child.graph}) failed: {child.error}"
                raise OverBudget(why, "max_steps") if child.stop_reason == "max_steps" else TaskFailed(why)
        self._wanted[call.id] = call.but(output=call.output | {"status": "running"}), child
        wait()

    async def _close(self, call: CallRecord, child: StoredRun | None) -> CallRecord:
        if child is None:
            gone = "The task's thread was erased. What it had done by then is not known."
            return await self._record(lifecycle.failed(call, gone), call.output | {"status": "cancelled"})
        task = await self._envelope(call, child)
        if child.status == Status.SUCCEEDED:
            note = (
                call.note
                if child.graph in self._programs.graphs
                else "It finished. Its answer was not fetched."
            )
            return await self._record(lifecycle.succeeded(call.but(note=note), call.output), task)
        # With their arguments, or the model could not tell what is left to do.
        done = listed(await call_rows.effects_in_family(self._db, child.thread_id)) or "none"
        error = f"The task stopped before its end ({child.stop_reason}). Its calls with an effect:\n{done}"
        return await self._record(lifecycle.failed(call, error), task)

    async def _record(self, call: CallRecord, task: Task) -> CallRecord:
        """The usage goes in one statement with the envelope that says it was counted."""
        counted = call.output["usage"]
        self.scope.budget.spend({k: v - counted.get(k, 0) for k, v in task["usage"].items()})
        return self.ledger.hold(call.but(output={**task, SHOWN: task["output"]}))

    async def _envelope(self, call: CallRecord, child: StoredRun) -> Task:
        output = None
        if child.status == Status.SUCCEEDED:
            output = recordable((await with_state(self._db, self._programs, child)).output)
        artifacts = [
            Artifact(call_id=made.id, tool=made.tool, status=made.status)
            for made in await call_rows.search(self._db, thread_id=child.thread_id, run_id=child.id)
            if made.effect != "read" and (made.status == "succeeded" or made.unknown or has_child(made))
        ]
        task: Task = call.output | {
            "status": child.status.value,
            "steps": child.steps,
            "usage": asdict(child.usage),
            "artifacts": artifacts,
            "output": output,
        }
        return task

    async def _child(self, call: CallRecord) -> StoredRun | None:
        return await run_rows.find(self._db, task_id(call))
