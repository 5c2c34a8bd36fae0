"""An imported run goes on only at a person's word, since its original may have gone on after the export."""

from collections.abc import Iterable

from threadkeep.approvals.questions import Questions
from threadkeep.approvals.requests import Request
from threadkeep.database.ids import new_id
from threadkeep.database.pool import Transaction
from threadkeep.runs.run import RunRecord

# Among a run's options: the `task` of its pause. Each import has its own, so that no earlier approval counts.
IMPORTED = "imported"

_WHY = (
    "This run was imported. Its original may have gone on since the export, and made the calls that come next. "
    "Approve if it has not, and never will. Reject to cancel this copy."
)


async def hold(tx: Transaction, thread_ids: list[str]) -> None:
    """Mark each run that could go on. Undos that were due wait for `compensate`."""
    await tx.rows(
        f"""
        UPDATE threadkeep_runs SET options = options || jsonb_build_object('{IMPORTED}', %(task)s::text),
            undoing = CASE WHEN undoing IS NOT NULL THEN false END
        WHERE thread_id = ANY (%(ids)s) AND (ended_at IS NULL OR status = 'failed' OR undoing)
        """,
        {"ids": thread_ids, "task": f"{IMPORTED} {new_id()}"},
    )


def is_held(run: RunRecord, its_requests: Iterable[Request]) -> bool:
    task = run.options.get(IMPORTED)
    return task is not None and not any((r.task, r.status) == (task, "approved") for r in its_requests)


def ask(run: RunRecord, questions: Questions) -> None:
    questions.open("pause", run.options[IMPORTED], 0, description=_WHY)
