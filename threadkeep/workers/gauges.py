"""Reports `status` as OpenTelemetry gauges. It is read by the clock, so that a scrape never waits for Postgres."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

from threadkeep.database.pool import Database
from threadkeep.database.times import checked_span
from threadkeep.errors import ThreadkeepError, UsageError
from threadkeep.meters import GRAPH, TOOL
from threadkeep.runs.workers import Overview
from threadkeep.workers.status import overview

log = logging.getLogger("threadkeep")

UP = "threadkeep.database.up"
# How long after it was due a reading may be, before the last one is no longer reported.
_LATE = 15


class _Gauge(NamedTuple):
    """With `by`, `read` gives a number for each value of that attribute."""

    unit: str
    description: str
    read: Callable[[Overview], Any]
    by: str | None = None


def _age(since: datetime | None) -> float:
    return max(0, (datetime.now(UTC) - since).total_seconds()) if since else 0


def _workers(now: Overview) -> dict[str, int]:
    graphs = [graph for worker in now.workers for graph in worker.graphs]
    return {graph: graphs.count(graph) for graph in graphs}


GAUGES = {
    "threadkeep.workers": _Gauge("{worker}", "Live workers that take a graph.", _workers, GRAPH),
    "threadkeep.workers.slots": _Gauge(
        "{run}", "The workers' concurrency, added up.", lambda now: sum(w.concurrency for w in now.workers)
    ),
    "threadkeep.workers.busy": _Gauge("{run}", "Slots in use.", lambda now: sum(w.busy for w in now.workers)),
    "threadkeep.queue.length": _Gauge("{run}", "Runs that are in line.", lambda now: now.queued, GRAPH),
    "threadkeep.queue.age": _Gauge(
        "s", "The longest that a run has been ready for a worker.", lambda now: _age(now.oldest_queued_at)
    ),
    "threadkeep.runs.running": _Gauge("{run}", "Runs with a live owner.", lambda now: now.running),
    "threadkeep.runs.delayed": _Gauge("{run}", "Runs that wait for their start.", lambda now: now.delayed),
    "threadkeep.runs.stalled": _Gauge("{run}", "Runs that nobody is carrying on.", lambda now: now.stalled),
    "threadkeep.runs.retryable": _Gauge(
        "{run}", "Failed runs that can be retried.", lambda now: now.retryable
    ),
    "threadkeep.runs.failed": _Gauge("{run}", "Of the last 24 hours.", lambda now: now.failed_runs, GRAPH),
    "threadkeep.calls.failed": _Gauge("{call}", "Of the last 24 hours.", lambda now: now.failed_calls, TOOL),
    "threadkeep.calls.in_doubt": _Gauge(
        "{call}", "Calls whose outcome is unknown.", lambda now: now.in_doubt
    ),
    "threadkeep.requests.waiting": _Gauge("{request}", "Requests in the inbox.", lambda now: now.requests),
    "threadkeep.requests.age": _Gauge(
        "s",
        "That of the oldest.",
        lambda now: _age(now.oldest_request.created_at if now.oldest_request else None),
    ),
    "threadkeep.restore.unconfirmed": _Gauge(
        "", "1 while a restore holds runs.", lambda now: int(bool(now.restore))
    ),
}

# OpenTelemetry cannot take a callback back. So each gauge has one, for good, which asks whoever is here.
_reporting: list["AsyncGauges"] = []


class AsyncGauges:
    """Reports from the start of an `async with` block to its end."""

    def __init__(self, db: Database, graphs: Collection[str], every: object) -> None:
        self._db, self._graphs = db, list(graphs)
        self._every = checked_span("every", every).total_seconds()
        if self._every < 0.05:
            raise UsageError(f"every is at least 0.05 seconds; got {every!r}.")
        self._now: Overview | None = None
        self._read_at = 0.0
        self.place = ""

    async def __aenter__(self) -> Self:
        from opentelemetry import metrics

        if self in _reporting:
            raise UsageError("These metrics are being reported already.")
        [row] = await self._db.rows("SELECT current_database() || '|' || current_schema() AS place", {})
        self.place = row["place"]
        await self._read()
        _register(metrics.get_meter_provider())
        _reporting.append(self)
        self._task = asyncio.create_task(self._keep_reading(), context=contextvars.Context())
        return self

    async def __aexit__(self, *_: object) -> None:
        _reporting.remove(self)
        self._task.cancel()
        await asyncio.wait([self._task])

    def readings(self, name: str) -> list[tuple[float, Mapping[str, str]]]:
        """Old figures would say that all is well, so without fresh ones there is only `UP`."""
        now = self._now if time.monotonic() < self._read_at + self._every + _LATE else None
        if name == UP or now is None:
            return [(int(now is not None), {})] if name == UP else []
        gauge = GAUGES[name]
        if gauge.by is None:
            return [(gauge.read(now), {})]
        counts = dict.fromkeys(self._graphs if gauge.by == GRAPH else (), 0) | gauge.read(now)
        return [(count, {gauge.by: key}) for key, count in counts.items()]

    async def _read(self) -> None:
        self._now, self._read_at = await overview(self._db), time.monotonic()

    async def _keep_reading(self) -> None:
        while True:
            await asyncio.sleep(self._every)
            try:
                await self._read()
            except ThreadkeepError as error:
                if self._now:
                    log.warning("The gauges have no figures for now: %s", error)
                self._now = None


@lru_cache(maxsize=1)
def _register(provider: Any) -> None:
    meter = provider.get_meter("threadkeep")
    meter.create_observable_gauge(UP, [partial(_observe, UP)], "", "1 while the database answers.")
    for name, gauge in GAUGES.items():
        meter.create_observable_gauge(name, [partial(_observe, name)], gauge.unit, gauge.description)


def _observe(name: str, _: object) -> Iterator[Any]:
    from opentelemetry.metrics import Observation

    for gauges in _reporting.copy():
        for value, attributes in gauges.readings(name):
            yield Observation(value, {**attributes, "db.namespace": gauges.place})
