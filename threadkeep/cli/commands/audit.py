"""`audit`."""

import sys
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from threadkeep.cli import files, filters, output
from threadkeep.cli.context import Cli
from threadkeep.cli.frame import command


@command("Operate")
def audit(
    cli: Cli,
    whose: filters.Whose,
    file: Annotated[
        Path | None, Argument(help="A new file, which only you can read. Default: stdout.")
    ] = None,
    graph: filters.Graph = None,
    since: filters.Since = None,
    until: filters.Until = None,
) -> None:
    """Export who sent, voted, decided and edited, and what was called, as CSV. With --json, as JSON Lines."""
    only: dict[str, Any] = whose | {"graph": graph}
    only |= {"since": filters.moment("--since", since), "until": filters.moment("--until", until)}
    record = cli.open().audit
    pieces = (
        (output.data(event) + "\n" for event in record.events(**only)) if cli.json else record.csv(**only)
    )
    text = chain([next(pieces, "")], pieces)  # a bad filter must leave no file
    if file is not None:
        return files.write_new(file, text)
    for piece in text:
        if sys.stdout.isatty():
            output.say(piece.removeprefix("\ufeff"), end="")
        else:
            sys.stdout.buffer.write(piece.encode())
