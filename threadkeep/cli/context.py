"""What a command is given: the shared options, and the App that they name."""

import copy
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from threadkeep.cli import output
from threadkeep.errors import UsageError

if TYPE_CHECKING:
    from threadkeep.app.app import App, AsyncApp

T = TypeVar("T")

APP_VARIABLE = "THREADKEEP_APP"
DEBUG_VARIABLE = "THREADKEEP_DEBUG"
_UNUSED = "unused"  # The database of an App that is given another address before it connects.


class Cli:
    """One command's shared options and its App. `target` is the text of `--app`, or of its variable."""

    def __init__(self, app: str | None, database: str | None, json: bool, closing: ExitStack) -> None:
        self.target = app or os.environ.get(APP_VARIABLE) or None
        self.database = database
        self.json = json
        self.debug = bool(os.environ.get(DEBUG_VARIABLE))
        self.next_step: tuple[str, ...] | None = None
        """What to `suggest` if the command is stopped or fails."""
        self.whose: Mapping[str, Any] = {}
        """The filters `--tenant`, `--user` and `--metadata`, if they were given."""
        self._app_option = app
        self._closing = closing

    def open(self, *, graphs: bool = False, create: bool = False) -> "App":
        """The user's App, or else one with no graphs. It is closed when the command ends.

        `graphs` says that the command needs the user's code. Without `create`, a database that Threadkeep has
        not used yet is an error, and is left untouched.
        """
        from threadkeep.app.app import App

        inner = self.open_async(graphs=graphs, create=create)
        if not isinstance(app := self._loaded, App):
            app = App(inner.engine.programs.graphs, _UNUSED, inner.engine.settings.lease, **inner.options)
            app._inner.engine.db.address = inner.engine.db.address
        return self._closing.enter_context(app)

    def open_at(self, thread: str | None) -> "App":
        """`open`, for a listing. A mistyped thread is an error: an empty list would say that nothing was done."""
        app = self.open()
        if thread is not None:
            app.threads.get(thread)
        return app

    def open_async(self, *, graphs: bool = False, create: bool = False) -> "AsyncApp":
        """`open`, for a command with its own event loop, which must close it: use `async with`."""
        from threadkeep.app.app import App
        from threadkeep.database.address import Address

        if graphs and not self.target:
            raise UsageError(
                f"This command runs your code, so it needs --app MODULE:NAME (such as --app agent:app) "
                f"or ${APP_VARIABLE}."
            )
        if isinstance(app := self._loaded, App):
            app.close()  # its module may have used it
        inner = self._inner
        # The App itself is pointed elsewhere, so that tools which use it by name see the same database.
        db, own = inner.engine.db, inner.engine.db.address
        db.address = copy.copy(own)
        if self.database is not None:
            db.address = Address(self.database, schema=inner.options.get("schema"))
        db.address.create = create and inner.options.get("create", True)
        self._closing.callback(setattr, db, "address", own)
        return inner

    @property
    def graphs(self) -> list[str]:
        return list(self._inner.engine.programs.graphs)

    def graph(self, name: str | None) -> str:
        """The graph that was named, or else the App's only one."""
        graphs = self.graphs
        if name is None and len(graphs) != 1:
            raise UsageError(f"Say which graph with --graph. This App has: {', '.join(graphs) or 'none'}.")
        return graphs[0] if name is None else name

    def line(self, *words: str, graphs: bool = False) -> str:
        """A command to paste, for the same App and database. `graphs` says that it needs the user's code."""
        shared = []
        if self._app_option or (graphs and not self.target):
            shared += ["--app", self._app_option or "MODULE:NAME"]
        if self.database is not None:
            secret = re.search(r"password|://.*:.*@", self.database, re.DOTALL)
            shared += ["--database", "URL" if secret else self.database]
        # Options go first if there is a "--", after which everything is an argument.
        ordered = [*shared, *words] if "--" in words else [*words, *shared]
        return " ".join(["threadkeep", *map(_quoted, ordered)])

    def suggest(self, what: str, *words: str, graphs: bool = False) -> None:
        """Tell a person the next command. It goes to stderr, and is left out under `--json`."""
        if not self.json:
            output.note(f"{what}: {self.line(*words, graphs=graphs)}", dim=True)

    def say(self, result: object, text: object) -> None:
        """Print a command's result: under `--json` as JSON, and otherwise as this text."""
        if self.json:
            output.json(result)
        else:
            output.say(text)

    def table(
        self, found: Sequence[T], header: str, row: Callable[[T], Sequence[object]], empty: str
    ) -> None:
        """Print a listing: under `--json` as JSON, and otherwise as a table. `header` has a word for each column.

        A column whose word ends in "?" is left out if it has no value.
        """
        if self.json:
            return output.json(found)
        words, rows = header.split(), list(map(row, found))
        kept = [at for at, word in enumerate(words) if word[-1] != "?" or any(cells[at] for cells in rows)]
        lines = ([cells[at] for at in kept] for cells in rows)
        output.table([words[at].removesuffix("?") for at in kept], lines, empty=empty)
        if not found:
            self.explain_no_rows()

    def explain_no_rows(self) -> None:
        if "user" in self.whose and "tenant" not in self.whose:
            output.note("If this user belongs to a tenant, add --tenant NAME.", dim=True)

    def suggest_next_step(self) -> None:
        if self.next_step:
            self.suggest(*self.next_step)

    @property
    def _inner(self) -> "AsyncApp":
        from threadkeep.app.app import App

        return self._loaded._inner if isinstance(self._loaded, App) else self._loaded

    @cached_property
    def _loaded(self) -> "App | AsyncApp":
        from threadkeep.app.app import App
        from threadkeep.cli.loading import load_app

        return load_app(self.target) if self.target else App({}, self.database)


def argument(value: Any) -> tuple[str, ...]:
    """The words that give an id as a command's last argument, even if it looks like an option."""
    return ("--", str(value)) if str(value).startswith("-") else (str(value),)


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"
