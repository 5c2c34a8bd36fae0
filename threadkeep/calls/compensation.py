"""Undoes a run's effects, newest first. Each undo is a call in the registry like any other."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from threadkeep.calls import lifecycle
from threadkeep.calls.context import RunContext
from threadkeep.calls.executor import AnyTool, Executor
from threadkeep.database.ids import derived_id
from threadkeep.tables import call_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.delegation import has_child

# What an undo takes from the call that it undoes.
_SHARED = ("thread_id", "run_id", "step", "args", "subgraph", "node", "place")


@dataclass(frozen=True)
class Compensation:
    """Where the undoing of a run stands.

    `failed` holds the undo that failed or is in doubt, and `remaining` the calls that wait behind it, its own
    first. `irreversible` calls have no undo. `unsettled` ones may have taken effect; nobody knows yet.
    """

    undone: list[CallRecord]
    failed: list[CallRecord]
    remaining: list[CallRecord]
    irreversible: list[CallRecord]
    unsettled: list[CallRecord]

    @property
    def complete(self) -> bool:
        """Whether nothing that the run did is left."""
        return not (self.failed or self.remaining or self.irreversible or self.unsettled)


async def compensate(
    scope: RunContext, executor: Executor, undo_child: Callable[[CallRecord], Awaitable[Compensation | None]]
) -> Compensation:
    """Stops at the first undo that does not succeed, since an earlier effect may be what a later one rests on."""
    calls = await call_rows.search(scope.batch, thread_id=scope.thread_id, run_id=scope.run_id)
    undos = {call.undoes: call for call in calls}
    effects = [call for call in calls if call.effect != "read" and not (call.undoes or call.follows)]
    report = Compensation([], [], [], [], [call for call in effects if call.unknown])
    done = [call for call in effects if call.status in ("succeeded", "compensated") or has_child(call)]
    for call in sorted(done, key=lambda call: (call.ended_at or call.created_at, call.seq), reverse=True):
        if has_child(call) and report.failed:
            report.remaining.append(call)
        elif has_child(call) and (below := await undo_child(call)):
            await _add_child(report, call, below, executor)
        else:
            await _undo(report, call, undos.get(call.id), scope.tools.find(call), executor)
    return report


async def _add_child(report: Compensation, call: CallRecord, below: Compensation, executor: Executor) -> None:
    for name, found in vars(below).items():
        getattr(report, name).extend(found)
    if below.undone and below.complete and call.status != "compensated":
        await executor.ledger.save(lifecycle.compensated(call))


async def _undo(
    report: Compensation, call: CallRecord, undo: CallRecord | None, tool: AnyTool | None, executor: Executor
) -> None:
    """`undo` is the undo's own call, if it has been tried before."""
    if call.status == "compensated":
        report.undone.append(call)
    elif tool is None or tool.undo is None:
        report.irreversible.append(call)
    elif report.failed:
        report.remaining.append(call)
    else:
        id, place = derived_id(call.id, "undo"), {name: getattr(call, name) for name in _SHARED}
        undo = undo or CallRecord(
            id=id,
            key=id,
            tool=tool.undo.name,
            effect=tool.undo.effect,
            status="ready",
            undoes=call.id,
            **place,
        )
        undo = lifecycle.not_applied(undo) if undo.status in ("failed", "timeout") else undo
        undo = await executor.protect(
            id, executor.runner.run(undo, tool.undo, None, call.output, by_model=False)
        )
        if undo.status == "succeeded":
            report.undone.append(await executor.ledger.save(lifecycle.compensated(call)))
        else:
            report.failed.append(undo)
            report.remaining.append(call)
