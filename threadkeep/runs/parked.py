"""A forked or adopted thread has no run until someone resumes it, so that no worker carries it on unasked."""

from threadkeep.database.pool import Transaction
from threadkeep.runs import ownership, records
from threadkeep.runs.options import NewRun


async def take_up(tx: Transaction, thread: ownership.Locked) -> None:
    """Queue the run that goes on from the thread's head. The caller holds the thread's lock."""
    [row] = await tx.rows("SELECT parked FROM threadkeep_threads WHERE id = %(id)s", {"id": thread.id})
    if parked := row["parked"]:
        run = NewRun(
            id=parked["id"],
            thread_id=thread.id,
            graph=thread.graph,
            user=thread.user,
            request_id=None,
            on_busy="wait",
            options=parked["options"],
            input_type="null",
            input=b"",
        )
        await records.enqueue(tx, run, 0)
        await ownership.note_run(tx, thread.id, run.id, None)
