'''The `threadkeep` command.

To add a command, put a module in `commands/`, where it is found by itself:

    @command("Look")                         # its section of --help; name="memory list" makes a subcommand
    def runs(cli: Cli, thread: Annotated[str, Argument(help="The thread's id.")]) -> None:
        """List a thread's runs."""
        found = cli.open().runs.list(thread)
        if cli.json:
            return output.json(found)
        output.table(["RUN", "STATUS"], [(run.id[:8], run.status) for run in found], empty="No runs.")
        cli.suggest("See the thread", "show", thread)

`command` adds `--app`, `--database` and `--json`, closes the App, and turns any error into one message. Print
only through `output`, which keeps other people's text from acting on the terminal. Every module in `commands/`
is imported for `--help`, so import psycopg, pydantic, LangGraph and whatever uses them inside the function.
In tests, the `cli` fixture runs a command in the test's process.
'''

import pkgutil
from collections.abc import Sequence
from importlib import import_module

from threadkeep.cli import commands, frame


def main(args: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}")
    frame.program()(args, prog_name="threadkeep")
