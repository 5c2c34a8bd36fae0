"""Makes commands of functions: the options that all share, and how each ends."""

import inspect
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any, Literal, TypeVar, get_args

import typer
from typer import Argument, Option

from threadkeep.cli import filters, output
from threadkeep.cli.context import APP_VARIABLE, DEBUG_VARIABLE, Cli
from threadkeep.errors import ThreadkeepError

F = TypeVar("F", bound=Callable[..., None])
Section = Literal["Start", "Run", "Decide", "Look", "Operate"]

ThreadId = Annotated[str, Argument(help="The thread's id.")]
Limit = Annotated[int, Option("--limit", "-n", min=1, max=1_000_000, metavar="N", help="Show at most N.")]
_APP = Option(
    "--app",
    metavar="MODULE:NAME",
    help=f"Your App, graph or dict of graphs. Default: ${APP_VARIABLE}.",
    show_default=False,
)
_DATABASE = Option(
    "--database",
    metavar="URL|FOLDER",
    help="Default: the App's own, else $THREADKEEP_DATABASE_URL, else .threadkeep/.",
    show_default=False,
)
_JSON = Option("--json", help="Print JSON.")


_commands: dict[str, tuple[Section, Callable[..., None]]] = {}
_groups: dict[str, str] = {}


def command(
    section: Section, *, name: str | None = None, json: bool = True, app: bool = True, database: bool = True
) -> Callable[[F], F]:
    """Register `fn(cli, ...)`, whose other parameters are Typer's. The flags say which shared options it takes."""

    takes = {"app": app, "database": database, "json": json}

    def register(fn: F) -> F:
        def callback(_context: typer.Context, **given: Any) -> None:
            # An option after the command's name wins over the same one before it.
            before = _context.find_root().params
            shared = {key: given.pop(f"_{key}", None) for key in ("app", "database")}
            shared |= {key: before[key] for key, value in shared.items() if value is None}
            shared["json"] = given.pop("_json", False) or before["json"] or None
            for key, value in shared.items():
                if value is not None and not takes[key]:
                    _context.fail(f"This command takes no --{key}.")
            closing = ExitStack()
            cli = Cli(shared["app"], shared["database"], bool(shared["json"]), closing)
            with _ending(cli), closing:
                if takes_whose:
                    given["whose"] = cli.whose = filters.whose(*map(given.pop, filters.WHOSE))
                fn(cli, **given)

        def keyword(key: str, annotation: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
            return inspect.Parameter(
                key, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default
            )

        own = list(inspect.signature(fn, eval_str=True).parameters.values())[1:]
        takes_whose = any(p.name == "whose" for p in own)
        parameters = [
            keyword("_context", typer.Context),
            *(keyword(p.name, p.annotation, p.default) for p in own if p.name != "whose"),
            *(keyword(key, option, None) for key, option in filters.WHOSE.items() if takes_whose),
            *([keyword("_app", Annotated[str | None, _APP], None)] if app else []),
            *([keyword("_database", Annotated[str | None, _DATABASE], None)] if database else []),
            *([keyword("_json", Annotated[bool, _JSON], False)] if json else []),
        ]
        vars(callback)["__signature__"] = inspect.Signature(parameters)
        callback.__annotations__ = {p.name: p.annotation for p in parameters}
        callback.__doc__ = fn.__doc__
        called = name or fn.__name__.strip("_").replace("_", "-")
        _commands[called] = section, callback
        return fn

    return register


def group(name: str, help: str) -> None:
    """Give the help of the commands that are named "NAME something"."""
    _groups[name] = help


def program() -> Callable[..., Any]:
    root = typer.Typer(
        add_completion=False, no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]}
    )
    root.callback()(_root)
    groups: dict[str, typer.Typer] = {}
    for called in sorted(_commands, key=lambda called: get_args(Section).index(_commands[called][0])):
        section, callback = _commands[called]
        parent, _, name = called.rpartition(" ")
        if not parent:
            root.command(name, rich_help_panel=section)(callback)
            continue
        if parent not in groups:
            groups[parent] = typer.Typer(no_args_is_help=True, help=_groups.get(parent))
            root.add_typer(groups[parent], name=parent, rich_help_panel=section)
        groups[parent].command(name)(callback)
    return typer.main.get_command(root).main


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        output.say(f"threadkeep {version('threadkeep')}")
        raise typer.Exit


def _root(
    app: Annotated[str | None, _APP] = None,
    database: Annotated[str | None, _DATABASE] = None,
    json: Annotated[bool, _JSON] = False,
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run LangGraph agents whose actions matter. New here? Try: threadkeep demo"""


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which takes the same way out as Ctrl-C."""


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        output.note(record.getMessage() + (f" ({type(error).__name__}: {error})" if error else ""))


@contextmanager
def _ending(cli: Cli) -> Iterator[None]:
    """End with one message and a status, whatever goes wrong."""

    def terminate(*_: object) -> None:
        raise _Terminated

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
        if not cli.debug:
            restore.callback(setattr, logging, "lastResort", logging.lastResort)
            logging.lastResort = _Log(logging.WARNING)
        try:
            yield
            sys.stdout.flush()
        except KeyboardInterrupt as stop:
            output.note("\nStopped.")
            cli.suggest_next_step()
            raise typer.Exit(
                128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)
            ) from None
        except (typer.Exit, typer.Abort, typer.TyperException, BrokenPipeError):
            raise
        except Exception as error:
            if cli.debug:
                raise
            if isinstance(error, ThreadkeepError):
                output.note(f"Error: {error}")
            else:
                output.note(
                    f"Error: {type(error).__name__}: {error}\nSet {DEBUG_VARIABLE}=1 for the traceback."
                )
            cli.suggest_next_step()
            raise typer.Exit(1) from None
