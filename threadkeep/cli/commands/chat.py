"""`chat`."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from threadkeep.cli import output, values, views
from threadkeep.cli.commands.inbox import By, Groups, login_name
from threadkeep.cli.context import Cli
from threadkeep.cli.following import Context, context_of
from threadkeep.cli.frame import command
from threadkeep.database.ids import checked_name, new_id
from threadkeep.errors import NotFound, ThreadkeepError, UsageError

if TYPE_CHECKING:
    from threadkeep.app.app import App
    from threadkeep.events.event import Event
    from threadkeep.tables.request_rows import Request

RECAP = 6
_HELP = "Ctrl-C stops a reply, /resume tries a failed step again, and Ctrl-D or /exit leaves."
_CHOICES = {
    "approval": "Approve? (y)es, (n)o, (e)dit or (l)ater: ",
    "pause": "Go on? (y)es, (n)o or (l)ater: ",
    "doubt": "Did it take effect? (y)es, (n)o or (l)ater: ",
}


@command("Run", json=False)
def chat(
    cli: Cli,
    thread: Annotated[str | None, Option(metavar="ID", help="The thread to start or go on with.")] = None,
    graph: Annotated[str | None, Option(metavar="NAME", help="Needed if the App has several.")] = None,
    user: Annotated[str | None, Option(metavar="NAME", help="Who owns the thread.")] = None,
    tenant: Annotated[str | None, Option(metavar="NAME", help="The tenant that it belongs to.")] = None,
    by: By = None,
    group: Groups = None,
    context: Context = None,
) -> None:
    """Talk to a graph, and decide its requests as they come."""
    app, old = cli.open(graphs=True, create=True), None
    thread = new_id() if thread is None else checked_name("thread_id", thread)
    try:
        old = app.threads.get(thread)
    except NotFound:
        graph = cli.graph(graph)
    if old and (graph not in (None, old.graph) or (user is not None and old.user not in (None, user))):
        raise UsageError(f"Thread {thread!r} belongs to another graph or user. Use another --thread.")
    if old and (tenant or user) and tenant != old.tenant:
        raise UsageError(f"Thread {thread!r} does not belong to this tenant. Check --tenant.")
    talk = _Chat(app, thread, by, group or [], context_of(context))
    cli.next_step = ("Come back", "chat", f"--thread={thread}")
    output.note(f"Thread {thread}. {_HELP}", dim=True)
    try:
        if old:
            talk.recap()
            if old.status and not old.status.ended:
                talk.resume()
        while (line := _read("> ")) != "/exit":
            if line == "/resume":
                talk.resume()
            elif line:
                name = old.graph if old else str(graph)
                talk.follow(
                    app.stream(
                        name, line, thread_id=thread, user=user, tenant=tenant, by=by, context=talk.context
                    )
                )
    except EOFError:
        output.note()
    cli.suggest_next_step()


class _Chat:
    """A conversation with one thread, on the terminal."""

    def __init__(self, app: "App", thread: str, by: str | None, groups: list[str], context: Any) -> None:
        self.app, self.thread, self.by, self.context = app, thread, by, context
        self.groups = groups
        self._writing: str | None = None

    def recap(self) -> None:
        messages = self.app.threads.state(self.thread).get("messages", [])
        said = [m for m in messages if m.type in ("human", "ai") and m.text and m.name != "threadkeep"]
        for message in said[-RECAP:]:
            output.say(f"> {message.text}" if message.type == "human" else message.text)

    def resume(self) -> None:
        self.follow(self.app.stream_resume(self.thread, context=self.context))

    def follow(self, events: Iterator["Event"]) -> None:
        """Show a run, and carry it on for as long as its requests are decided."""
        while any([self._ask_until_decided(request) for request in self._show(events)]):  # noqa: C419
            events = self.app.stream_resume(self.thread, context=self.context)

    def _show(self, events: Iterator["Event"]) -> list["Request"]:
        from threadkeep.runs.errors import RunFailed

        requests, run, streamed = [], None, False
        try:
            with self._cancelling():
                for event in events:
                    if event.type == "text":
                        if event.message_id != self._writing:
                            self._end_line()
                        self._writing, streamed = event.message_id, True
                        output.say(event.text, end="")
                    elif event.type == "call":
                        self._end_line()
                        output.note(f"  {views.call_line(event.call)}", dim=True)
                    elif event.type == "request":
                        requests.append(event.request)
                    elif event.type == "status":
                        run = event.run
        except (RunFailed, NotFound) as error:
            self._end_line()
            output.note(f"Error: {error}")
            return []
        self._end_line()
        if run and run.status != "succeeded" and not requests:
            output.note(f"The run is {run.status}.", dim=True)
        elif (answer := getattr(run, "output", None)) is not None and not streamed:
            output.say(answer if isinstance(answer, str) else output.data(answer, indent=2))
        return requests

    def _ask_until_decided(self, request: "Request") -> bool:
        """Ask until the request is decided or put off, and say whether it is closed."""
        views.request(request)
        while (current := self.app.approvals.get(request.id)).status == "pending":
            try:
                if not self._decide(current):
                    return False
                if self.app.approvals.get(request.id).status == "pending":
                    output.note("It needs someone else too. Type /resume once they have decided.")
                    return False
            except ThreadkeepError as error:
                output.note(f"Error: {error}")
        return True

    def _decide(self, request: "Request") -> bool:
        from threadkeep.tools.errors import NOT_APPLIED

        inbox, id = self.app.approvals, request.id
        who: dict[str, Any] = {"by": self.by or login_name(), "groups": self.groups}
        if request.kind == "question":
            if typed := _read("Answer, or nothing to leave it for later: "):
                inbox.answer(id, values.value("The answer", typed, request.schema), **who)
            return bool(typed)
        choices = ["yes", "no", "later", *["edit"] * (request.kind == "approval")]
        choice = None
        while choice is None:
            typed = _read(_CHOICES[request.kind]).lower()
            choice = next((word for word in choices if typed in (word, word[0])), None)
        if choice == "later":
            return False
        if request.kind == "doubt":
            result = (
                values.value("The result", _read("Its result: "), None) if choice == "yes" else NOT_APPLIED
            )
            self.app.calls.resolve(id, result, **who)
        elif choice == "no":
            inbox.reject(id, **who, reason=_read("Why? ") or None)
        elif choice == "yes":
            inbox.approve(id, **who)
        elif edits := list(
            iter(lambda: _read("NAME=VALUE, or nothing to approve with the changes so far: "), "")
        ):
            inbox.approve(id, **who, args=values.edits(edits, request.schema))
        else:
            raise UsageError("Nothing was changed, so nothing was approved.")
        return True

    def _end_line(self) -> None:
        if self._writing is not None:
            output.say()
        self._writing = None

    @contextmanager
    def _cancelling(self) -> Iterator[None]:
        """Within the block, Ctrl-C cancels the run, which keeps what was written. A second one leaves."""
        cancel = threading.Thread(target=self.app.cancel, args=[self.thread], daemon=True)

        def interrupted(*_: object) -> None:
            signal.signal(signal.SIGINT, before)
            cancel.start()

        before = signal.signal(signal.SIGINT, interrupted)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)
        if cancel.ident:
            cancel.join()


def _read(prompt: str) -> str:
    if sys.stdin.isatty() and sys.stdout.isatty():
        import readline  # noqa: F401 - gives `input` line editing and history

        return input(prompt).strip()
    output.note(prompt, end="")
    if not (line := sys.stdin.buffer.readline()):
        raise EOFError
    return line.decode("utf-8-sig").strip()
