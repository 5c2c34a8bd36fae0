"""`demo` and `new`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from threadkeep.cli import output
from threadkeep.cli.context import Cli
from threadkeep.cli.frame import command
from threadkeep.errors import UsageError

STARTER = Path(__file__).parent.parent / "starter"


@command("Start", json=False, app=False)
def demo(
    cli: Cli,
    model: Annotated[
        str | None, Option(metavar="PROVIDER:NAME", help="A real model, in place of the scripted one.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Approve without asking.")] = False,
    serve: Annotated[bool, Option("--serve", help="Serve the console on sample threads instead.")] = False,
    port: Annotated[int, Option(min=0, max=65_535, help="For --serve. 0 picks a free one.")] = 0,
) -> None:
    """Watch an agent wait for approval, be killed as it pays, and pay only once."""
    if serve:
        import asyncio

        from threadkeep.cli.demo import showroom

        return asyncio.run(showroom.serve(cli.database, model, port))
    from threadkeep.cli.demo.story import Story

    Story(cli, model, ask=not yes and sys.stdin is not None and sys.stdin.isatty()).tell()


@command("Start", json=False, app=False, database=False)
def new(cli: Cli, folder: Annotated[Path, Argument(help="Where to write it.")]) -> None:
    """Write a small starter project, with a test."""
    folder = folder.expanduser()
    files = {folder / source.stem: source.read_bytes() for source in sorted(STARTER.glob("*.template"))}
    if taken := [str(path) for path in files if path.exists() or path.is_symlink()]:
        raise UsageError(
            f"Nothing was written, because these exist: {', '.join(taken)}. Name another folder."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
            output.say(f"Wrote {path}")
    except OSError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror}. Name another folder.") from None
    output.note(f"Go there: cd {shlex.quote(str(folder))}", dim=True)
    cli.suggest("Then run it", "run", "Refund order 42", "--app", "agent:app")
