"""Decides many requests with one command: those that were named, or those that were shown and then confirmed."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import typer

from threadkeep.cli import output, views
from threadkeep.cli.context import Cli
from threadkeep.errors import NotFound, UsageError

if TYPE_CHECKING:
    from threadkeep.app.app import App
    from threadkeep.tables.request_rows import Request

Verb = Literal["approve", "reject"]

_PAGE = 500
_KINDS = {"approve": ("approval", "pause"), "reject": ("approval", "pause", "question")}


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The requests that a command was given: their `ids`, or `all` that match the filters."""

    ids: Sequence[str] = ()
    all: bool = False
    thread: str | None = None
    tool: str | None = None
    whose: Mapping[str, Any] = field(default_factory=dict)
    approver: str | None = None
    """Only what this person may decide, who is in the `groups`."""
    groups: Sequence[str] = ()

    def only_one(self, needed_by: Mapping[str, object]) -> str | None:
        """The id, if just one was given. `needed_by` has the values of options that make sense only then."""
        filtered = self.whose or self.thread is not None or self.tool is not None
        if bool(self.ids) == self.all or (filtered and not self.all):
            raise UsageError("Give either the requests' ids, or --all with any filters. Nothing was decided.")
        if len(self.ids) == 1:
            return self.ids[0]
        if option := next((name for name, given in needed_by.items() if given), None):
            raise UsageError(f"{option} is for one request. Nothing was decided.")
        return None

    def find(
        self, app: "App", status: str | None, limit: int, kinds: Collection[str] | None = None
    ) -> "list[Request]":
        """The oldest `limit` that match the filters."""
        found: list[Request] = []
        after, size = None, limit + 1 if self.tool is None and kinds is None else max(limit + 1, _PAGE)
        inbox = app.approvals
        listing: Callable[..., list[Request]] = (
            partial(inbox.pending, approver=self.approver, groups=self.groups)
            if status == "pending"
            else partial(inbox.list, status=status)
        )
        while len(found) <= limit:
            page = listing(self.thread, after=after, limit=size, **self.whose)
            found += [r for r in page if self.tool in (None, r.tool) and (kinds is None or r.kind in kinds)]
            if len(page) < size:
                break
            after = page[-1]
        return views.page(found, limit)


def decide_many(
    cli: Cli,
    app: "App",
    verb: Verb,
    choice: Choice,
    limit: int,
    *,
    by: str,
    groups: Sequence[str],
    reason: str | None,
) -> None:
    """One that cannot be decided is reported, and does not stop the rest. An id that is unknown stops them all."""
    from threadkeep.approvals.errors import AlreadyDecided, InvalidDecision, NotAllowed

    if choice.all:
        requests = _confirmed(cli, app, verb, choice, limit)
    else:
        requests = list({request.id: request for request in map(app.approvals.get, choice.ids)}.values())
    cli.next_step = ("See what still waits", "approvals")
    decided, refused = [], 0
    for request in requests:
        try:
            decided.append(
                done := getattr(app.approvals, verb)(request.id, by=by, groups=groups, reason=reason)
            )
        except (AlreadyDecided, InvalidDecision, NotAllowed, NotFound) as error:
            output.note(f"{request.id[:8]}: {error}")
            refused += 1
            continue
        if not cli.json:
            outcome = "needs someone else too" if done.status == "pending" else done.status
            output.say(f"{done.id[:8]}: {outcome}")
    cli.say(decided, f"Recorded {len(decided):,} of {len(requests):,} decisions.")
    if decided:
        cli.suggest("Workers carry the runs on. Without one", "resume", "--all", graphs=True)
    if refused:
        raise typer.Exit(1)


def _confirmed(cli: Cli, app: "App", verb: Verb, choice: Choice, limit: int) -> "list[Request]":
    """A request never changes its arguments, so what is decided by these ids is what was on the screen."""
    if cli.json:
        raise UsageError(
            "--all shows the requests to a person. A program names their ids, from `approvals --json`."
        )
    if choice.thread is not None:
        app.threads.get(choice.thread)
    if not (requests := choice.find(app, "pending", limit, _KINDS[verb])):
        return []
    for request in requests:
        views.request(request)
        output.say()
    if not _at_a_terminal():
        line = cli.line(verb, *(request.id[:8] for request in requests))
        raise UsageError(
            f"Nothing was decided: --all asks first, on a terminal. To {verb} just these: {line}"
        )
    _drop_typed_ahead()
    cancels = sum(request.call_id is None for request in requests) if verb == "reject" else 0
    warning = f" That cancels the runs of {cancels:,} of them." if cancels else ""
    typer.confirm(f"{verb.title()} these {len(requests):,}?{warning}", abort=True, err=True)
    return requests


def _at_a_terminal() -> bool:
    """If the output goes elsewhere, whoever answers has not seen it."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def _drop_typed_ahead() -> None:
    """A "y" that was typed before the requests were shown is no answer to them."""
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
