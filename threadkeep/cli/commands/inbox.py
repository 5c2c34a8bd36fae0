"""`approvals`, and the decisions: `approve`, `reject`, `answer` and `resolve`."""

import getpass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from threadkeep.cli import filters, output, values, views
from threadkeep.cli.context import Cli, argument
from threadkeep.cli.deciding import Choice, decide_many
from threadkeep.cli.following import Context, context_of, follow
from threadkeep.cli.frame import Limit, command
from threadkeep.errors import UsageError

if TYPE_CHECKING:
    from threadkeep.tables.call_rows import CallRecord
    from threadkeep.tables.request_rows import Request

RequestId = Annotated[str, Argument(help="The request's id, or its first 8 characters.")]
RequestIds = Annotated[list[str] | None, Argument(help="The requests' ids, or their first 8 characters.")]
All = Annotated[bool, Option("--all", help="Show the requests that match, ask, and decide just those.")]
By = Annotated[str | None, Option(metavar="NAME", help="Who decides. Default: your login name.")]
Groups = Annotated[
    list[str] | None, Option("--group", metavar="NAME", help="A group that they are in. May be repeated.")
]
Resume = Annotated[bool, Option("--resume", help="Then carry the run on here. Needs --app.")]


@command("Decide")
def approvals(
    cli: Cli,
    whose: filters.Whose,
    id: Annotated[str | None, Argument(help="Show this request alone, open or not.")] = None,
    thread: filters.Thread = None,
    tool: filters.Tool = None,
    approver: Annotated[str | None, Option(metavar="NAME", help="Only what this person may decide.")] = None,
    group: Groups = None,
    all: Annotated[bool, Option("--all", help="Closed requests too.")] = False,
    limit: Limit = 50,
) -> None:
    """Show what waits for a person, oldest first."""
    if (group and approver is None) or (all and approver is not None):
        raise UsageError("--approver lists open requests, so it takes no --all. --group needs --approver.")
    app = cli.open_at(thread)
    if id is not None:
        found = [app.approvals.get(id)]
    else:
        choice = Choice(thread=thread, tool=tool, whose=whose, approver=approver, groups=group or ())
        found = choice.find(app, None if all else "pending", limit)
    if cli.json:
        return output.json(found if id is None else found[0])
    if not found:
        output.say("Nothing waits for a person.")
        cli.explain_no_rows()
    views.waiting(cli, found)


@command("Decide")
def approve(
    cli: Cli,
    whose: filters.Whose,
    ids: RequestIds = None,
    set: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Change an argument. May be repeated.")
    ] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why, for the record.")] = None,
    all: All = False,
    thread: filters.Thread = None,
    tool: filters.Tool = None,
    limit: Limit = 50,
    by: By = None,
    group: Groups = None,
    resume: Resume = False,
    context: Context = None,
) -> None:
    """Approve calls, or one with changes, or let paused runs go on."""
    choice = Choice(ids=ids or [], all=all, thread=thread, tool=tool, whose=whose)
    id = choice.only_one(needed_by={"--set": set, "--resume": resume})
    decision = _Decision(cli, by, group, resume, context)
    inbox = decision.app.approvals
    if id is None:
        return decide_many(cli, decision.app, "approve", choice, limit, **decision.who, reason=reason)
    args = values.edits(set, inbox.get(id).schema) if set else None
    decision.made(inbox.approve(id, **decision.who, args=args, reason=reason))


@command("Decide")
def reject(
    cli: Cli,
    whose: filters.Whose,
    ids: RequestIds = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why. The model is told.")] = None,
    all: All = False,
    thread: filters.Thread = None,
    tool: filters.Tool = None,
    limit: Limit = 50,
    by: By = None,
    group: Groups = None,
    resume: Resume = False,
    context: Context = None,
) -> None:
    """Reject calls. Rejecting a question or a pause cancels its run."""
    choice = Choice(ids=ids or [], all=all, thread=thread, tool=tool, whose=whose)
    id = choice.only_one(needed_by={"--resume": resume})
    decision = _Decision(cli, by, group, resume, context)
    if id is None:
        return decide_many(cli, decision.app, "reject", choice, limit, **decision.who, reason=reason)
    decision.made(decision.app.approvals.reject(id, **decision.who, reason=reason))


@command("Decide")
def answer(
    cli: Cli,
    id: RequestId,
    value: Annotated[str, Argument(help="Text, or JSON.")],
    by: By = None,
    group: Groups = None,
    resume: Resume = False,
    context: Context = None,
) -> None:
    """Answer a question."""
    decision = _Decision(cli, by, group, resume, context)
    inbox = decision.app.approvals
    decision.made(inbox.answer(id, values.value("The answer", value, inbox.get(id).schema), **decision.who))


@command("Decide")
def resolve(
    cli: Cli,
    id: Annotated[str, Argument(help="The id of the call, or of its request.")],
    result: Annotated[str | None, Argument(help="It took effect, with this result: text, or JSON.")] = None,
    not_applied: Annotated[
        bool, Option("--not-applied", help="It did not take effect, so it may run again.")
    ] = False,
    by: By = None,
    group: Groups = None,
    resume: Resume = False,
    context: Context = None,
) -> None:
    """Resolve a call in doubt, once you have looked in the other system."""
    from threadkeep.tools.errors import NOT_APPLIED

    # Taken as a result, these words would record as done a call that never happened.
    if (result is not None) == not_applied or (result or "").upper().replace("-", "_") == "NOT_APPLIED":
        raise UsageError("Give either the call's result, if it took effect, or --not-applied if it did not.")
    found = NOT_APPLIED if result is None else values.value("The result", result, None)
    decision = _Decision(cli, by, group, resume, context)
    decision.made(decision.app.calls.resolve(id, found, **decision.who))


class _Decision:
    """What the four decisions share. All that they were given is checked before anything is recorded."""

    def __init__(
        self, cli: Cli, by: str | None, groups: list[str] | None, resume: bool, context: str | None
    ) -> None:
        if context is not None and not resume:
            raise UsageError("A context is never stored, so --context needs --resume.")
        self.cli, self.resume, self.context = cli, resume, context_of(context)
        self.who: dict[str, Any] = {"by": login_name(by), "groups": groups or ()}
        self.app = cli.open(graphs=resume)

    def made(self, record: "Request | CallRecord") -> None:
        from threadkeep.tables.request_rows import Request

        cli, thread = self.cli, record.thread_id
        if cli.json:
            if not self.resume:
                output.json(record)
        elif isinstance(record, Request):
            views.request(record)
        else:
            said = "took effect" if record.status == "succeeded" else "did not take effect"
            output.say(f"Recorded that call {record.id[:8]} of {record.tool} {said}.")
        if record.status == "pending" and not (cli.json and self.resume):
            cli.suggest("It needs someone else too", "approve", record.id[:8], "--by", "NAME")
        elif self.resume:
            cli.next_step = ("The decision is recorded. Carry on", "resume", *argument(thread))
            follow(cli, self.app, self.app.stream_resume(thread, context=self.context), thread)
        elif not cli.json and self.app.approvals.pending(thread, limit=1):
            cli.suggest("More waits on this thread", "approvals", "--thread", thread)
        else:
            views.suggest_resume(cli, thread)


def login_name(given: str | None = None) -> str:
    """The name that was given with --by, or else the account's."""
    try:
        return getpass.getuser() if given is None else given
    except (KeyError, OSError):
        raise UsageError("This account has no login name. Say who decides with --by NAME.") from None
