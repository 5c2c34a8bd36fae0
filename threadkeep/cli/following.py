"""Follows a run to where it rests, and reports it."""

import sys
from collections.abc import Iterator
from contextlib import closing, redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer import Option

from threadkeep.cli import output, values, views
from threadkeep.cli.context import Cli, argument

if TYPE_CHECKING:
    from threadkeep.app.app import App
    from threadkeep.events.event import Event
    from threadkeep.tables.run_record import Run

Context = Annotated[
    str | None, Option(metavar="JSON", help="The run's context, which tools read. It is never stored.")
]


def context_of(typed: str | None) -> Any:
    return None if typed is None else values.from_json("--context", typed)


def follow(cli: Cli, app: "App", events: Iterator["Event"], thread: str | None) -> None:
    """The answer goes to stdout; calls, and whatever tools print, to stderr. Exits with 1 if the run failed."""
    from threadkeep.runs.errors import RunFailed

    last, calls = None, dict[str, str]()
    try:
        with redirect_stdout(sys.stderr), closing(cast(Any, events)):
            for event in events:
                if event.type == "status":
                    last = event.run
                    cli.next_step = ("Carry on", "resume", *argument(last.thread_id))
                elif event.type == "call" and not cli.json:
                    calls[event.call.id] = event.call.status
                    output.note(f"  {views.call_line(event.call)}", dim=True)
    except RunFailed as failure:
        if cli.debug:
            raise
        last = failure.run
    except KeyboardInterrupt:
        if "started" in calls.values():
            output.note("\nWaiting a little for a call in progress, so that its outcome is recorded.", end="")
        if thread is not None:  # A run that was waiting its turn has sent no event, and is still in line.
            cli.next_step = ("Carry on", "resume", *argument(thread))
        raise
    report(cli, app, cast("Run", last))


def report(cli: Cli, app: "App", run: "Run") -> None:
    requests = app.approvals.pending(run.thread_id) if not run.status.ended else []
    thread = argument(run.thread_id)
    if cli.json:
        output.json(summary(run) | {"requests": requests})
    elif run.status == "succeeded":
        output.say(run.output if isinstance(run.output, str) else output.data(run.output, indent=2))
        cli.suggest("See the thread", "show", *thread)
    elif run.status != "failed":
        output.say(f"Run {run.id[:8]} on thread {run.thread_id} is {run.status}.")
        if requests:
            output.say()
            views.waiting(cli, requests)
        elif not run.status.ended:
            if run.status == "awaiting_tool":
                views.unfinished_calls(app, run.thread_id)
            views.suggest_resume(cli, run.thread_id, "Carry on later")
    if run.status == "failed":
        output.note(f"Error: Run {run.id[:8]} on thread {run.thread_id} failed. {run.error}")
        limit = run.stop_reason or ""
        doubled = run.options.get(limit, run.steps) * 2
        more = (f"--{limit.replace('_', '-')}", str(doubled)) if limit.startswith("max_") else ()
        cli.suggest("Put that right, then try the step again", "resume", *more, *thread)
        raise typer.Exit(1)


def summary(run: "Run") -> dict[str, Any]:
    """The run as JSON data, without the thread's whole state."""
    return {key: value for key, value in output.plain(replace(run, state={})).items() if key != "state"}
