"""Runs that go on only at a person's word, since their originals may have gone further than this database knows.

That is so after an import, and after a restore, a copy or a failover that may have lost commits.
"""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from threadkeep.calls import lifecycle
from threadkeep.calls.forks import MAY_HAVE_GAP
from threadkeep.database import origin
from threadkeep.database.ids import new_id
from threadkeep.database.pool import Database, Sql, Transaction
from threadkeep.errors import UsageError
from threadkeep.tables import call_rows, request_rows, run_rows
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import StoredRun
from threadkeep.tables.thread_rows import Locked

# Among a run's options: the `task` of its pause. Each hold has its own, so that no earlier approval counts.
IMPORTED = "imported"
RESTORED = "restored"

REASONS = {
    IMPORTED: (
        "This run was imported. Its original may have gone on since the export, and made the calls that come next. "
        "Approve if it has not, and never will. Reject to cancel this copy."
    ),
    RESTORED: (
        "The database was restored or copied, or may have lost commits, so this run may have made the calls that "
        "come next. Approve if it has not, or reject to cancel it. `threadkeep confirm-restore` approves them all."
    ),
}

_APPROVED = (
    "This call was approved before it was imported. Approve it again only if the original never made it."
)

# Runs that were claimed under the hold, and whose requests are yet to be written.
_PAUSING = f"""
SELECT 1 FROM threadkeep_runs r JOIN threadkeep_threads t ON t.id = r.thread_id
WHERE r.ended_at IS NULL AND r.status = 'running' AND t.lease_until > now() AND r.options ->> '{RESTORED}' IS NOT NULL
    AND NOT EXISTS (SELECT FROM threadkeep_requests WHERE thread_id = t.id AND task = r.options ->> '{RESTORED}')
"""
_PAUSING_SECONDS = 10


async def hold_imported(tx: Transaction, thread_ids: list[str]) -> None:
    """Mark each run that could go on. Undos that were due wait for `compensate`."""
    await run_rows.hold(tx, thread_ids, {IMPORTED: f"{IMPORTED} {new_id()}"})
    for call in [call for id in thread_ids for call in await call_rows.open_calls(tx, id)]:
        if call.on_message == "detached" and call.status == "ready":  # it has no run to hold
            *_, last = await request_rows.search(tx, thread_id=call.thread_id, call_id=call.id)
            await call_rows.amend(tx, lifecycle.sent_for_approval(call))
            again = replace(
                last, id=new_id(), replaces=last.id, args=call.args, votes=(), description=_APPROVED
            )
            await request_rows.reopen(tx, again)


def after_restore(run: StoredRun, thread: Locked) -> dict[str, Any]:
    """The options that a run gets as it is claimed, while a restore is unconfirmed.

    One that is older than the restore is held. A newer one, on a thread that may have lost turns, goes on, but
    its effects need approval. A child has that from its parent.
    """
    if (task := _restore_task(run, restored_at := thread.restored_at)) and run.undoing:
        raise UsageError(
            f"Run {run.id[:8]} is not undone for now: the database was restored, and may not know of undos that "
            "were made. Check that, then run `threadkeep confirm-restore`."
        )
    has_gap = restored_at and not task and (thread.created_at < restored_at or run.options.get(MAY_HAVE_GAP))
    options = {RESTORED: task, MAY_HAVE_GAP: True if has_gap else None}
    return {name: value for name, value in options.items() if value != run.options.get(name)}


def unapproved(run: StoredRun, its_requests: Iterable[Request]) -> dict[str, str]:
    """The description of each of the run's holds that still stands, by the task of its pause."""
    approved = {request.task for request in its_requests if request.status == "approved"}
    return {
        task: why for kind, why in REASONS.items() if (task := run.options.get(kind)) and task not in approved
    }


async def bars_effects(sql: Sql, run: StoredRun, *, imports: bool = True) -> bool:
    """Whether the run is held, or would be if it were claimed."""
    [row] = await sql.rows(f"SELECT {origin.RESTORED_AT} AS at", {})
    tasks = {_restore_task(run, row["at"]), run.options.get(IMPORTED) if imports else None} - {None}
    asked = await request_rows.search(sql, thread_id=run.thread_id, run_id=run.id) if tasks else []
    return bool(tasks - {request.task for request in asked if request.status == "approved"})


async def end_restore(db: Database) -> None:
    """Hold no more runs, and return once those that were held have their pauses in the inbox."""
    await db.run(origin.confirm)
    deadline = time.monotonic() + _PAUSING_SECONDS
    while await db.rows(_PAUSING, {}) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)


def _restore_task(run: StoredRun, restored_at: datetime | None) -> str | None:
    return f"{RESTORED} {restored_at.timestamp()}" if restored_at and run.created_at < restored_at else None
