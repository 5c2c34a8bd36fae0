"""`app.calls`, `app.runs` and the blocking form of `app.approvals`."""

import builtins
from collections.abc import Collection, Sequence
from typing import Unpack

from threadkeep.app.blocking import Facade, blocking
from threadkeep.approvals.checks import Decider
from threadkeep.calls import doubts
from threadkeep.database.filters import Filters, Whose
from threadkeep.database.ids import check_options
from threadkeep.database.pool import Database
from threadkeep.engine.inbox import AsyncApprovals
from threadkeep.engine.programs import Programs
from threadkeep.engine.stored_state import with_state
from threadkeep.exports import lists_options
from threadkeep.runs.options import Limits, limits
from threadkeep.tables import call_rows, run_rows, usage_report
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.run_filter import RunFilter
from threadkeep.tables.run_record import Run, RunRecord
from threadkeep.tables.usage_report import UsageTotal
from threadkeep.workers import requeue


class RetryOptions(RunFilter, Limits, total=False):
    """Which failed runs, and their new limits."""


class AsyncCalls:
    """`app.calls`: the registry."""

    def __init__(self, db: Database) -> None:
        self._db = db

    @lists_options
    async def list(
        self,
        thread_id: str | None = None,
        tool: str | None = None,
        status: str | None = None,
        **filters: Unpack[Filters],
    ) -> builtins.list[CallRecord]:
        """The tool calls in the registry, oldest first."""
        return await call_rows.search(self._db, thread_id=thread_id, tool=tool, status=status, **filters)

    async def get(self, id: str) -> CallRecord:
        """A call, by its id or the first 8 characters of it."""
        return await call_rows.get(self._db, id)

    @lists_options
    async def resolve(self, id: str, result: object, *, by: str, **who: Unpack[Decider]) -> CallRecord:
        """Resolve a call in doubt with its real result, or with `NOT_APPLIED`, which lets it run again."""
        return await doubts.resolve(self._db, id, result, by, **who)


class AsyncRuns:
    """`app.runs`: the records of runs."""

    def __init__(self, db: Database, programs: Programs) -> None:
        self._db, self._programs = db, programs

    @lists_options
    async def list(
        self,
        thread_id: str | None = None,
        status: str | None = None,
        **filters: Unpack[Filters],
    ) -> builtins.list[RunRecord]:
        """Runs, oldest first, without their state and output."""
        found = await run_rows.search(self._db, thread_id=thread_id, status=status, **filters)
        return [run.public() for run in found]

    async def get(self, id: str) -> Run:
        """The run, with its state and output if this App has its graph."""
        return await with_state(self._db, self._programs, await run_rows.get(self._db, id))

    @lists_options
    async def stalled(self, **whose: Unpack[Whose]) -> builtins.list[RunRecord]:
        """Runs that could go on, but that no live process is carrying on."""
        return [run.public() for run in await run_rows.stalled(self._db, **whose)]

    @lists_options
    async def retry(
        self,
        ids: Collection[str] | None = None,
        *,
        error: str | None = None,
        stop_reason: str | None = None,
        limit: int | None = None,
        dry_run: bool = False,
        **options: Unpack[RetryOptions],
    ) -> builtins.list[RunRecord]:
        """Hand failed runs back to the workers, oldest first, and return them. Each goes on as `resume` would.

        `error` is a text that their errors have, in any case. `since` and `until` bound when they failed. A limit
        such as `max_cost` replaces each run's own.
        """
        check_options("A retry", options, RetryOptions)
        raised = limits({name: value for name, value in options.items() if name in Limits.__annotations__})
        found = await requeue.find(
            self._db, options, ids=ids, error=error, stop_reason=stop_reason, limit=limit
        )
        return [
            run.public() for run in (found if dry_run else await requeue.requeue(self._db, found, raised))
        ]

    @lists_options
    async def usage(
        self, by: str | Sequence[str] = (), *, timezone: str = "UTC", **only: Unpack[RunFilter]
    ) -> builtins.list[UsageTotal]:
        """Tokens and cost, for each group of runs. A child counts once, under the run that began its family.

        `by` is any of "graph", "user" and "tenant", and one of "hour", "day", "week" and "month". Those,
        `since` and `until` go by when a run was created.
        """
        check_options("A usage report", only, RunFilter)
        return await usage_report.totals(self._db, by, timezone, only)


class Calls(Facade[AsyncCalls]):
    list = blocking(AsyncCalls.list)
    get = blocking(AsyncCalls.get)
    resolve = blocking(AsyncCalls.resolve)


class Runs(Facade[AsyncRuns]):
    list = blocking(AsyncRuns.list)
    get = blocking(AsyncRuns.get)
    stalled = blocking(AsyncRuns.stalled)
    retry = blocking(AsyncRuns.retry)
    usage = blocking(AsyncRuns.usage)


class Approvals(Facade[AsyncApprovals]):
    pending = blocking(AsyncApprovals.pending)
    list = blocking(AsyncApprovals.list)
    get = blocking(AsyncApprovals.get)
    approve = blocking(AsyncApprovals.approve)
    reject = blocking(AsyncApprovals.reject)
    answer = blocking(AsyncApprovals.answer)
