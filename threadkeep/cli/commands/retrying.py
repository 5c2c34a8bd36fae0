"""`retry`."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from threadkeep.cli import filters, output
from threadkeep.cli.commands.running import MaxCost, MaxSeconds, MaxSteps, MaxTokens
from threadkeep.cli.context import Cli
from threadkeep.cli.frame import command
from threadkeep.errors import UsageError

if TYPE_CHECKING:
    from threadkeep.tables.run_record import RunRecord

_KINDS_SHOWN = 20


@command("Run")
def retry(
    cli: Cli,
    whose: filters.Whose,
    runs: Annotated[list[str] | None, Argument(help="Only these runs.")] = None,
    all: Annotated[bool, Option("--all", help="Every failed run that can be tried again.")] = False,
    graph: filters.Graph = None,
    since: filters.Since = None,
    until: filters.Until = None,
    error: Annotated[str | None, Option(metavar="TEXT", help="Only those whose error has this text.")] = None,
    stop_reason: Annotated[str | None, Option(metavar="REASON", help="Only those that stopped so.")] = None,
    limit: Annotated[int | None, Option("--limit", "-n", min=1, metavar="N", help="The oldest N.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would be handed back.")] = False,
    max_steps: MaxSteps = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_seconds: MaxSeconds = None,
) -> None:
    """Hand failed runs back to the workers, which go on from the step that failed."""
    if not (all or dry_run or any((runs, graph, whose, since, until, error, stop_reason))):
        raise UsageError(
            "Choose runs by id or by a filter such as --since 2h, or give --all. Try --dry-run first."
        )
    app = cli.open()
    found = app.runs.retry(
        runs or None,
        graph=graph,
        **whose,
        since=filters.moment("--since", since),
        until=filters.moment("--until", until),
        error=error,
        stop_reason=stop_reason,
        limit=limit,
        dry_run=dry_run,
        max_steps=max_steps,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_seconds=max_seconds,
    )
    if cli.json:
        return output.json(found)
    if dry_run and found:
        _show_errors(found)
    count = f"{len(found):,} failed run{'s' * (len(found) != 1)}"
    output.say(f"{'Would hand' if dry_run else 'Handed'} {count} back to the workers.")
    if len(found) < len(set(runs or ())):
        output.note(
            "A run is handed back only if it failed, is its thread's last, is no child and was not undone."
        )
    if found and not dry_run:
        served = {graph for worker in app.status().workers for graph in worker.graphs}
        if unserved := sorted({run.graph for run in found} - served):
            cli.suggest(f"No worker takes {', '.join(unserved)}. Start one", "worker", graphs=True)


def _show_errors(runs: "list[RunRecord]") -> None:
    kinds = Counter((run.graph, run.stop_reason, output.brief(run.error, 70)) for run in runs)
    rows = [(f"{count:,}", *kind) for kind, count in kinds.most_common(_KINDS_SHOWN)]
    output.table(["RUNS", "GRAPH", "STOP REASON", "ERROR"], rows)
    if len(kinds) > _KINDS_SHOWN:
        output.note(f"There are {len(kinds) - _KINDS_SHOWN:,} more kinds of error. --json lists every run.")
