"""Checks a new run before anything is stored, and queues one for a worker."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from threadkeep import telemetry
from threadkeep.database.ids import checked_by
from threadkeep.database.pool import Database, Transaction
from threadkeep.database.times import checked_moment
from threadkeep.engine import transitions
from threadkeep.engine.programs import Programs
from threadkeep.engine.stored_state import with_state
from threadkeep.errors import UsageError
from threadkeep.runs.options import SENT_BY, STATE_VERSION, RunOptions, new_run
from threadkeep.runs.settings import HAS_CONFIGURABLE, checked_context
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import NewRun, Run, Status, StoredRun


class SubmitOptions(RunOptions, total=False):
    start: float | timedelta | datetime | None
    """Start no sooner than this: seconds or a `timedelta` from now, or a `datetime` with a time zone."""


def accept(programs: Programs, graph: str, input: Any, options: RunOptions) -> NewRun:
    """Check a run's input and options, and return the run to store."""
    gate = (program := programs.get(graph)).gate
    accepted = gate.accept(input)
    if (by := options.get("by")) not in (None, options.get("user")) and program.has_transcript:
        accepted = _signed(accepted, checked_by(by))
    new = replace(new_run(graph, gate.serde.dumps_typed(accepted), options), accepted=accepted)
    new.options.update(telemetry.origin())
    if new.settings:
        new.options[HAS_CONFIGURABLE] = True
    if gate.version > 1:
        new.options[STATE_VERSION] = gate.version
    return new


def _signed(input: dict[str, Any], by: str) -> dict[str, Any]:
    """The input, with its sender's name on each message."""
    from threadkeep.state.messages import as_messages  # imported on use, with LangGraph

    signed = [
        message.model_copy(update={"response_metadata": message.response_metadata | {SENT_BY: by}})
        for message in as_messages(input.get("messages", []))
    ]
    return input | {"messages": signed} if signed else input


def accept_for_worker(
    programs: Programs, graph: str, input: Any, options: RunOptions, *, delayed: bool
) -> NewRun:
    new = accept(programs, graph, input, options)
    keep_context(programs, new, options)
    if delayed and new.on_busy != "wait":
        raise UsageError("A run that starts later always waits until its thread is free. Leave out on_busy.")
    return new


def keep_context(programs: Programs, new: NewRun, options: RunOptions) -> None:
    """Put the context in the run's settings, for the worker."""
    if (context := options.get("context")) is not None:
        schema = programs.get(new.graph).graph.context_schema
        new.settings.update(checked_context(context, schema, options.get("configurable") or ()))


async def submit(db: Database, programs: Programs, graph: str, input: Any, options: SubmitOptions) -> Run:
    start = None if (given := options.pop("start", None)) is None else checked_moment("start", given)
    new = accept_for_worker(programs, graph, input, options, delayed=start is not None)
    if (
        start is None
        and new.request_id is None
        and (queued := await run_rows.enqueue_on_idle_thread(db, new))
    ):
        return queued.result()

    async def store(tx: Transaction) -> StoredRun:
        if start is None:
            return await run_rows.get(tx, await transitions.enqueue(tx, new, 0))
        return await run_rows.get(tx, await transitions.enqueue_later(tx, new, start))

    run = await db.transaction(store)  # or the one that this request has started before
    return run.result() if run.status == Status.QUEUED else await with_state(db, programs, run)
