"""`worker`, `status` and `metrics`."""

import gc
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

from typer import Option

from threadkeep.cli import filters, output
from threadkeep.cli.context import Cli
from threadkeep.cli.frame import command
from threadkeep.cli.logs import logging_to_stderr
from threadkeep.errors import UsageError, needs_extra

if TYPE_CHECKING:
    from threadkeep.app.app import App
    from threadkeep.runs.workers import Overview

_PARTS_SHOWN = 8


@command("Operate", json=False)
def worker(
    cli: Cli,
    concurrency: Annotated[
        int, Option("--concurrency", "-c", metavar="N", help="Carry on at most N runs at once.")
    ] = 16,
    graph: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take only this graph's runs. May be repeated.")
    ] = None,
    limit: Annotated[
        list[str] | None,
        Option(metavar="GRAPH=N", help="At most N runs of this graph at once. May be repeated."),
    ] = None,
    grace: Annotated[
        float, Option(metavar="SECONDS", help="On SIGTERM or Ctrl-C, how long steps under way have to end.")
    ] = 25,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Log each run's outcome.")] = False,
    metrics_port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="Serve metrics for Prometheus at this port.")
    ] = None,
    metrics_host: Annotated[str, Option(metavar="HOST", help="The address to serve them at.")] = "127.0.0.1",
) -> None:
    """Carry on queued, decided and abandoned runs, and keep timers and schedules, until stopped."""
    app, limits = cli.open(graphs=True, create=True), dict(map(_limit, limit or ()))
    graphs = graph or cli.graphs
    with (
        logging_to_stderr(verbose),
        _reporting(app, metrics_host, metrics_port),
        app.worker(concurrency=concurrency, graphs=graphs, limits=limits, grace=grace),
    ):
        gc.freeze()  # or each full collection would stop every run, to sweep all that has been imported
        with _first_signal() as stop:
            output.note(f"Working on {', '.join(graphs)}, {concurrency} at a time. Ctrl-C stops.")
            stop.wait()
        output.note("Handing runs over as their steps end. Ctrl-C again interrupts them.")


@command("Operate", json=False)
def metrics(
    cli: Cli,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port to serve at.")] = 9464,
    host: Annotated[str, Option("--host", metavar="HOST", help="The address to serve at.")] = "127.0.0.1",
) -> None:
    """Serve what `status` shows for Prometheus, until stopped. It goes on when no worker does."""
    with _first_signal() as stop, logging_to_stderr(False), _reporting(cli.open(), host, port):
        stop.wait()


@contextmanager
def _reporting(app: "App", host: str, port: int | None) -> Iterator[None]:
    """Report the gauges: at the port if there is one, or else to a meter provider that the user's code has set."""
    from threadkeep import meters

    with ExitStack() as closing:
        if port is not None:
            try:
                from threadkeep.cli.prometheus import serving
            except ImportError:
                raise UsageError(needs_extra("Serving metrics", "prometheus")) from None
            port = closing.enter_context(serving(host, port))
        if meters.current():
            closing.enter_context(app.metrics())
        if port is not None:
            output.note(f"Metrics are at http://{f'[{host}]' if ':' in host else host}:{port}/metrics")
        yield


@command("Operate")
def status(cli: Cli, whose: filters.Whose) -> None:
    """Show the workers, what waits for them or for a person, and what has failed."""
    now = cli.open().status(**whose)
    if cli.json:
        return output.json(now)
    output.table(
        ["HOST", "PID", "BUSY", "STARTED", "GRAPHS"],
        [
            (w.host, w.pid, f"{w.busy}/{w.concurrency}", w.started_at, ", ".join(w.graphs))
            for w in now.workers
        ],
        empty="No worker is running.",
    )
    output.say()
    request = now.oldest_request
    output.detail(
        {
            "running": now.running,
            "queued": _counts(now.queued),
            "longest in the queue": now.oldest_queued_at and _age(now.oldest_queued_at),
            "delayed": now.delayed,
            "stalled": now.stalled,
            "failed runs, 24 h": _counts(now.failed_runs),
            "failed calls, 24 h": _counts(now.failed_calls),
            "runs to retry": now.retryable,
            "calls in doubt": now.in_doubt,
            "waiting requests": now.requests,
            "oldest request": request
            and request.created_at
            and f"{request.id[:8]} ({request.tool or request.kind}), {_age(request.created_at)}",
        }
    )
    _advise(cli, now)


def _advise(cli: Cli, now: "Overview") -> None:
    if now.restore:
        output.say()
        output.say(
            f"{now.restore.reason} The runs that were open then start no effect, and no schedule ticks."
        )
        cli.suggest("Once you have checked those runs", "confirm-restore")
    served = {graph for worker in now.workers for graph in worker.graphs}
    if unserved := sorted(now.queued.keys() - served):
        cli.suggest(f"No worker takes {', '.join(unserved)}. Start one", "worker", graphs=True)
    elif not now.workers and (now.stalled or now.delayed):
        cli.suggest("Start a worker", "worker", graphs=True)
    if now.oldest_request:
        cli.suggest("See what waits", "approvals")
    if now.retryable:
        cli.suggest("See why runs failed", "retry", "--dry-run")


def _counts(counts: dict[str, int]) -> str:
    """The total, and the largest parts."""
    largest = sorted(counts.items(), key=lambda part: -part[1])[:_PARTS_SHOWN]
    parts = [f"{output.brief(name)} {count:,}" for name, count in largest] + ["…"] * (
        len(counts) > _PARTS_SHOWN
    )
    return f"{sum(counts.values()):,} ({', '.join(parts)})" if counts else "0"


def _limit(text: str) -> tuple[str, int]:
    graph, _, count = text.rpartition("=")
    if not graph or not count.strip().isdecimal() or len(count) > 9:
        raise UsageError(f"--limit takes a graph and a number, such as support=4; got {text!r}.")
    return graph.strip(), int(count)


def _age(since: datetime) -> str:
    seconds = max(0, (datetime.now(UTC) - since).total_seconds())
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.0f} s"


@contextmanager
def _first_signal() -> Iterator[threading.Event]:
    """Set by SIGTERM or Ctrl-C. After the block, those interrupt again."""
    stop = threading.Event()
    with ExitStack() as restore:
        for number in (signal.SIGTERM, signal.SIGINT):
            restore.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield stop
