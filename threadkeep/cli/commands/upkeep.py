"""`check`, `adopt`, `prune`, `export`, `import` and `erase`."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from threadkeep.cli import filters, output
from threadkeep.cli.context import Cli, argument
from threadkeep.cli.files import read_json, write_new
from threadkeep.cli.frame import ThreadId, command
from threadkeep.errors import UsageError

if TYPE_CHECKING:
    from threadkeep.history.results import Outcome

MAX_EXPORT_BYTES = 2**30
_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


@command("Operate")
def check(
    cli: Cli,
    whose: filters.Whose,
    graph: Annotated[str | None, Option(metavar="NAME", help="Only this graph's threads.")] = None,
    all: Annotated[
        bool, Option("--all", help="Finished threads too, which a new message would load.")
    ] = False,
) -> None:
    """Try every unfinished thread against your code, before a deploy. Exits with 1 if any would fail."""
    threads = cli.open(graphs=True).threads
    with _progress("Checking") as progress:
        outcomes = threads.check(graph=graph, finished=all, progress=progress, **whose)
    _report(cli, outcomes, "This code can carry on {} of {} threads.")


@command("Operate")
def adopt(
    cli: Cli,
    threads: Annotated[
        list[str] | None, Argument(help="Default: every thread that is not listed yet.")
    ] = None,
    graph: Annotated[str | None, Option(metavar="NAME", help="The graph that wrote them.")] = None,
    user_key: Annotated[
        str | None, Option(metavar="KEY", help="The key in their config that names their user.")
    ] = None,
    tenant_key: Annotated[str | None, Option(metavar="KEY", help="The one that names their tenant.")] = None,
    metadata_key: Annotated[
        list[str] | None, Option(metavar="KEY", help="One to keep as metadata. May be repeated.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would be adopted.")] = False,
) -> None:
    """Take in stock LangGraph's threads, and put their interrupts in the inbox. No node runs."""
    app = cli.open(graphs=True, create=True)
    with _progress("Adopting") as progress:
        outcomes = app.threads.adopt(
            cli.graph(graph),
            threads or None,
            user_key=user_key,
            tenant_key=tenant_key,
            metadata_keys=metadata_key or (),
            dry_run=dry_run,
            progress=progress,
        )
    if not cli.json:
        taken = [(each.thread_id, each.requests) for each in outcomes if not each.problem]
        output.table(["THREAD", "REQUESTS"], taken, empty="No thread to adopt.")
        if not dry_run and any(requests for _, requests in taken):
            cli.suggest("See what waits", "approvals")
    _report(cli, outcomes, ("Would adopt" if dry_run else "Adopted") + " {} of {} threads.")


@command("Operate")
def prune(
    cli: Cli,
    whose: filters.Whose,
    thread: Annotated[str | None, Argument(help="Default: every thread of the App's graphs.")] = None,
    keep: Annotated[int | None, Option(min=1, metavar="N", help="Keep each thread's last N steps.")] = None,
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Keep the steps that are younger, such as 12h, 30d or 4w.")
    ] = None,
) -> None:
    """Delete old steps. The state, the transcript, the calls and the decisions stay."""
    age = None
    if older_than is not None:
        if not (typed := re.fullmatch(r"([0-9]{1,4}) ?([hdw])", older_than.strip().lower())):
            raise UsageError(
                f"--older-than takes hours, days or weeks, as 12h, 30d or 4w; got {older_than!r}."
            )
        age = timedelta(**{_UNITS[typed[2]]: int(typed[1])})
    threads = cli.open(graphs=True).threads
    with _progress("Pruning") as progress:
        outcomes = threads.prune(thread, keep=keep, older_than=age, progress=progress, **whose)
    deleted = sum(each.checkpoints for each in outcomes)
    _report(cli, outcomes, f"Deleted {deleted:,} checkpoints, from {{}} of {{}} threads.")


@command("Operate")
def export(
    cli: Cli,
    thread: ThreadId,
    file: Annotated[
        Path | None, Argument(help="A new file, which only you can read. Default: stdout.")
    ] = None,
) -> None:
    """Write a whole thread as JSON, decrypted."""
    text = json.dumps(cli.open().threads.export(thread), indent=1)
    if file is None:
        return output.say(text)
    write_new(file, [text, "\n"])


@command("Operate")
def import_(cli: Cli, file: Annotated[str, Argument(help="What `export` wrote, or - for stdin.")]) -> None:
    """Store an exported thread, under its own id."""
    document = read_json(file, MAX_EXPORT_BYTES)
    thread = cli.open(create=True).threads.import_(document)
    cli.say(thread, f"Imported thread {thread.id}.")
    cli.suggest("Read it", "show", *argument(thread.id))


@command("Operate")
def erase(
    cli: Cli,
    thread: Annotated[str | None, Argument(help="The thread's id.")] = None,
    user: Annotated[
        str | None, Option(metavar="NAME", help="All of this user's threads, memories and tokens.")
    ] = None,
    tenant: Annotated[str | None, Option(metavar="NAME", help="The tenant of that user or thread.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    force: Annotated[bool, Option("--force", help="Even if a call is in doubt or under way.")] = False,
) -> None:
    """Delete a thread, or all of a user's data, for good."""
    if (thread is None) == (user is None):
        raise UsageError("Give either a thread's id or --user NAME.")
    threads = cli.open().threads
    if not yes:
        what = f"thread {thread!r}" if user is None else f"all data of the user {user!r}"
        what += "" if tenant is None else f" of the tenant {tenant!r}"
        if not sys.stdin.isatty():
            raise UsageError(f"This would erase {what} for good. Add --yes to do that.")
        typer.confirm(output.text(f"Erase {what} for good?"), abort=True, err=True)
    erased = threads.erase(thread, user=user, tenant=tenant, force=force)
    cli.say(erased, f"Erased {len(erased):,} thread{'s' * (len(erased) != 1)}.")


@command("Operate")
def readmit(
    cli: Cli,
    user: Annotated[str, Argument(help="The user's name.")],
    tenant: Annotated[str | None, Option(metavar="NAME", help="Their tenant.")] = None,
) -> None:
    """Let a user who was erased start afresh."""
    was = cli.open().threads.readmit(user, tenant=tenant)
    cli.say({"readmitted": was}, f"{user} may start afresh." if was else f"{user} had not been erased.")


@contextmanager
def _progress(doing: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on stderr, if that is a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _report(cli: Cli, outcomes: "list[Outcome]", summary: str) -> None:
    problems = [(each.thread_id, each.problem) for each in outcomes if each.problem]
    if cli.json:
        output.json(outcomes)
    else:
        if problems:
            output.table(["THREAD", "PROBLEM"], problems)
        output.say(summary.format(f"{len(outcomes) - len(problems):,}", f"{len(outcomes):,}"))
    if problems:
        raise typer.Exit(1)
