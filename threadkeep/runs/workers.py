"""What `app.status()` returns: who is working, and what is waiting for them or for a person."""

from dataclasses import dataclass
from datetime import datetime

from threadkeep.database.origin import Restore
from threadkeep.tables.request_rows import Request


@dataclass(frozen=True, kw_only=True)
class WorkerRecord:
    """A live worker."""

    id: int
    host: str
    pid: int
    graphs: list[str]
    busy: int
    concurrency: int
    """0 while it is stopping."""
    started_at: datetime


@dataclass(frozen=True, kw_only=True)
class Overview:
    """The workers, and the work that waits, in the whole database or in the threads that were asked for."""

    workers: list[WorkerRecord]
    queued: dict[str, int]
    """For each graph, the runs that are in line and have not started."""
    oldest_queued_at: datetime | None
    """Since when the longest-waiting run has been ready for a worker."""
    delayed: int
    running: int
    stalled: int
    """Runs that have begun and could go on, but that no live process is carrying on."""
    failed_runs: dict[str, int]
    """For each graph, the runs that failed in the last 24 hours, and have not been tried again."""
    failed_calls: dict[str, int]
    """For each tool, the calls that failed or timed out in the last 24 hours."""
    retryable: int
    """The failed runs, of any age, that `app.runs.retry()` would hand back."""
    in_doubt: int
    requests: int
    oldest_request: Request | None
    restore: Restore | None
    """A restore, copy or failover that holds the runs from before it, until it is confirmed."""
