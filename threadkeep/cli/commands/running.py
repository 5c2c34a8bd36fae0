"""`run`, `resume`, `cancel` and `compensate`."""

import sys
import uuid
from contextlib import redirect_stdout
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from threadkeep.cli import filters, output, values
from threadkeep.cli.context import Cli, argument
from threadkeep.cli.following import Context, context_of, follow, summary
from threadkeep.cli.frame import ThreadId, command
from threadkeep.errors import UsageError

MaxSteps = Annotated[int | None, Option(min=1, metavar="N", help="Fail rather than take more steps.")]
MaxTokens = Annotated[int | None, Option(metavar="N", help="Stop after this many tokens.")]
MaxCost = Annotated[float | None, Option(metavar="USD", help="Stop once the models have cost this much.")]
MaxSeconds = Annotated[float | None, Option(metavar="N", help="Stop after this long at work.")]


@command("Run")
def run(
    cli: Cli,
    message: Annotated[str | None, Argument(help="The user's message, or - to read it from stdin.")] = None,
    input: Annotated[str | None, Option(metavar="JSON", help="State to start from, in its place.")] = None,
    graph: Annotated[str | None, Option(metavar="NAME", help="Needed if the App has several.")] = None,
    thread: Annotated[str | None, Option(metavar="ID", help="The thread to start or go on with.")] = None,
    user: Annotated[str | None, Option(metavar="NAME", help="Who owns the thread.")] = None,
    tenant: Annotated[str | None, Option(metavar="NAME", help="The tenant that it belongs to.")] = None,
    metadata: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Add to its metadata. May be repeated.")
    ] = None,
    by: Annotated[str | None, Option(metavar="NAME", help="Who sends it, if not the user.")] = None,
    context: Context = None,
    max_steps: MaxSteps = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_seconds: MaxSeconds = None,
    request_id: Annotated[
        str | None, Option(metavar="ID", help="Sent again with the same id, it gets the first run.")
    ] = None,
    on_busy: Annotated[
        Literal["wait", "reject", "supersede"], Option(help="What to do behind an unfinished run.")
    ] = "wait",
) -> None:
    """Run a graph until it ends or waits for a person."""
    if (message is None) == (input is None):
        raise UsageError('Give either a message, as in: threadkeep run "Hello", or --input with JSON.')
    if message == "-":
        try:
            message = sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
        except UnicodeDecodeError:
            raise UsageError("The message on stdin is not UTF-8. Save it as UTF-8, and try again.") from None
    if message is not None and not message.strip():
        raise UsageError("The message is empty, so nothing was run.")
    given = message if input is None else values.from_json("--input", input)
    if thread is None and request_id is None:
        thread = str(uuid.uuid4())  # Known from the start, so that Ctrl-C can always name it.
    app = cli.open(graphs=True, create=True)
    events = app.stream(
        cli.graph(graph),
        given,
        thread_id=thread,
        user=user,
        tenant=tenant,
        metadata=values.metadata(metadata),
        by=by,
        context=context_of(context),
        max_steps=max_steps,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_seconds=max_seconds,
        request_id=request_id,
        on_busy=on_busy,
    )
    follow(cli, app, events, thread)


@command("Run")
def resume(
    cli: Cli,
    whose: filters.Whose,
    thread: Annotated[str | None, Argument(help="The thread's id.")] = None,
    all: Annotated[bool, Option("--all", help="Every stalled run of the App's graphs.")] = False,
    context: Context = None,
    max_steps: MaxSteps = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_seconds: MaxSeconds = None,
) -> None:
    """Carry a thread on after a decision, a crash or a failure."""
    if (thread is not None) == all or (whose and not all):
        raise UsageError("Give either a thread's id, or --all, with any filters, for every stalled run.")
    if all and (context is not None or any((max_steps, max_tokens, max_cost, max_seconds))):
        raise UsageError("--context and the limits are for one thread. With --all, use App(context=...).")
    app = cli.open(graphs=True)
    if thread is not None:
        events = app.stream_resume(
            thread,
            context=context_of(context),
            max_steps=max_steps,
            max_tokens=max_tokens,
            max_cost=max_cost,
            max_seconds=max_seconds,
        )
        return follow(cli, app, events, thread)
    cli.next_step = ("Carry on", "resume", "--all")
    with redirect_stdout(sys.stderr):
        runs = app.recover(**whose)
    if cli.json:
        output.json([summary(run) for run in runs])
    else:
        rows = [(r.thread_id, r.id[:8], r.status, output.brief(r.error or r.output)) for r in runs]
        output.table(["THREAD", "RUN", "STATUS", "RESULT"], rows, empty="No run was carried on.")
    if left := app.runs.stalled(**whose):
        graphs = ", ".join(sorted({run.graph for run in left}))
        output.note(f"Runs still stalled: {len(left):,}, of these graphs: {graphs}.")
    if any(run.status == "awaiting_human" for run in runs):
        cli.suggest("See what waits", "approvals")
    if any(run.status == "failed" for run in runs) or any(run.graph in cli.graphs for run in left):
        raise typer.Exit(1)


@command("Run")
def cancel(
    cli: Cli,
    thread: ThreadId,
    run: Annotated[str | None, Option(metavar="ID", help="A run other than the current one.")] = None,
) -> None:
    """Stop a thread's run, in whichever process it is."""
    stopped = cli.open().cancel(thread, run_id=run)
    said = (
        "is cancelled"
        if stopped.status == "cancelled"
        else f"had already {stopped.status}. Nothing was stopped"
    )
    cli.say(summary(stopped), f"Run {stopped.id[:8]} {said}.")
    cli.suggest("See what it did", "calls", "--thread", thread)
    cli.suggest("Undo that", "compensate", stopped.id[:8], graphs=True)


@command("Run")
def compensate(
    cli: Cli, run: Annotated[str, Argument(help="The run's id.")], context: Context = None
) -> None:
    """Undo the effects of a run that has ended, newest first."""
    app = cli.open(graphs=True)
    with redirect_stdout(sys.stderr):
        report = app.compensate(run, context=context_of(context))
    if cli.json:
        output.json(output.plain(report) | {"complete": report.complete})
    else:
        groups: dict[str, list[Any]] = {
            "undone": report.undone,
            "its undo did not succeed": report.failed,
            "not undone yet": report.remaining,
            "has no undo": report.irreversible,
            "may have taken effect": report.unsettled,
        }
        output.table(
            ["CALL", "TOOL", "OUTCOME", "ERROR"],
            [
                (call.id[:8], call.tool, outcome, output.brief(call.error))
                for outcome, calls in groups.items()
                for call in calls
            ],
            empty="The run had no effect to undo.",
        )
    doubts = [call for call in (*report.failed, *report.unsettled) if call.unknown]
    if doubts:
        cli.suggest("Resolve what is in doubt", "approvals", "--thread", doubts[0].thread_id)
    if report.failed or doubts:
        cli.suggest("Try again", "compensate", *argument(run))
    if not report.complete:
        raise typer.Exit(1)
