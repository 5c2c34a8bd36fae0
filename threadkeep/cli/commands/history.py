"""A thread's past: `snapshot`, `history`, `state`, `diff`, `turns` and `timeline`; and `edit` and `fork`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from threadkeep.cli import output, values
from threadkeep.cli.commands.inbox import login_name
from threadkeep.cli.context import Cli, argument
from threadkeep.cli.frame import Limit, ThreadId, command

if TYPE_CHECKING:
    from threadkeep.history.results import Turn

At = Annotated[str | None, Option(metavar="STEP", help="A step from `history`, or a checkpoint's id.")]
After = Annotated[int | None, Option(min=0, metavar="N", help="Go on from the page before.")]
NewestFirst = Annotated[bool, Option("--newest-first", help="Start from the end.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="FIELD=VALUE", help="Update a field, with JSON or else text.")
]
Author = Annotated[str | None, Option(metavar="NAME", help="Who makes it. Default: your login name.")]


@command("Look")
def snapshot(cli: Cli, thread: ThreadId) -> None:
    """Print where a thread stands, as small JSON."""
    output.json(cli.open().threads.snapshot(thread))


@command("Look")
def history(
    cli: Cli, thread: ThreadId, after: After = None, limit: Limit = 50, newest_first: NewestFirst = False
) -> None:
    """List each change of a thread's state, with what was behind it."""
    found = cli.open().threads.history(thread, after=after, limit=limit + 1, newest_first=newest_first)
    cli.table(
        found[:limit],
        "STEP TIME TRIGGER CHANGED",
        lambda t: (t.step, t.time, str(t.trigger), output.brief(" ".join(op["path"] for op in t.patch))),
        "No steps.",
    )
    _more(found, limit, "step")


@command("Look")
def state(cli: Cli, thread: ThreadId, at: At = None) -> None:
    """Print a thread's state as JSON, now or at a step."""
    output.json(cli.open().threads.state(thread, _point(at), json=True))


@command("Look")
def diff(
    cli: Cli,
    thread: ThreadId,
    start: Annotated[str, Argument(help="A step from `history`, or a checkpoint's id.")],
    end: Annotated[str | None, Argument(help="Another. Default: now.")] = None,
) -> None:
    """Show what changed between two steps. With --json, as a JSON Patch."""
    cli.table(
        cli.open().threads.diff(thread, _point(start), _point(end)),
        "CHANGE PATH VALUE",
        lambda op: (op["op"], op["path"], output.data(op["value"]) if "value" in op else ""),
        "Nothing changed.",
    )


@command("Look")
def turns(
    cli: Cli, thread: ThreadId, after: After = None, limit: Limit = 50, newest_first: NewestFirst = False
) -> None:
    """List what was asked and answered in a thread, and how long each turn took."""
    found = cli.open().threads.turns(thread, after=after, limit=limit + 1, newest_first=newest_first)

    def row(t: "Turn") -> tuple[object, ...]:
        took = t.ended_at and f"{(t.ended_at - t.started_at).total_seconds():.2f} s"
        return (
            t.run_id[:8],
            t.started_at,
            took,
            t.status,
            t.by,
            output.brief(t.input, 40),
            output.brief(t.reply, 40),
        )

    cli.table(found[:limit], "RUN STARTED TOOK STATUS BY? INPUT REPLY", row, "No turns.")
    _more(found, limit, "seq")


@command("Look")
def timeline(
    cli: Cli,
    thread: ThreadId,
    run: Annotated[str | None, Option(metavar="ID", help="Only this run's.")] = None,
    after: Annotated[str | None, Option(metavar="CURSOR", help="Go on from the page before.")] = None,
    limit: Limit = 50,
    newest_first: NewestFirst = False,
) -> None:
    """List a thread's turns, calls, votes, decisions, edits and status changes, in order."""
    threads = cli.open().threads
    found = threads.timeline(thread, run_id=run, after=after, limit=limit + 1, newest_first=newest_first)
    cli.table(
        found[:limit],
        "TIME RUN EVENT NAME STATUS BY DATA",
        lambda e: (
            e.time,
            e.run_id and e.run_id[:8],
            e.kind,
            e.name,
            e.status,
            e.by,
            output.brief(e.data, 40),
        ),
        "No events.",
    )
    _more(found, limit, "cursor")


@command("Operate")
def edit(
    cli: Cli,
    thread: ThreadId,
    expected: Annotated[
        str, Option(metavar="CHECKPOINT", help="The checkpoint_id that you saw, as `snapshot` prints it.")
    ],
    set: Set = None,
    by: Author = None,
) -> None:
    """Change a thread's state, unless it has moved on. No node runs."""
    changes, threads = values.edits(set or [], None), cli.open(graphs=True).threads
    checkpoint_id = threads.edit(thread, changes, by=login_name(by), expected=expected)
    said = f"Edited {', '.join(changes)}. The thread is now at checkpoint {checkpoint_id}."
    cli.say({"thread_id": thread, "checkpoint_id": checkpoint_id}, said)
    cli.suggest("See it", "show", *argument(thread))


@command("Operate")
def fork(
    cli: Cli,
    thread: ThreadId,
    at: At = None,
    set: Set = None,
    to: Annotated[str | None, Option(metavar="ID", help="The new thread's id.")] = None,
    by: Author = None,
) -> None:
    """Copy a thread up to a step, to try another way. Its effects will need approval."""
    changes, threads = values.edits(set or [], None), cli.open(graphs=True).threads
    made = threads.fork(thread, _point(at), changes, by=login_name(by), thread_id=to)
    cli.say(made, made.id)
    cli.suggest("Carry it on", "resume", *argument(made.id))


def _point(typed: str | None) -> Any:
    return int(typed) if typed and typed.strip().isdecimal() and len(typed) < 19 else typed


def _more(found: list[Any], limit: int, cursor: str) -> None:
    if len(found) > limit:
        output.note(f"There are more. Add: --after {getattr(found[limit - 1], cursor)}")
