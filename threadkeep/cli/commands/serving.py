"""`serve`."""

import gc
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from threadkeep.cli import output
from threadkeep.cli.commands.inbox import login_name
from threadkeep.cli.context import Cli
from threadkeep.cli.frame import command
from threadkeep.cli.logs import logging_to_stderr

CONFIG = "langgraph.json"
PORT = 2024


@command("Operate", json=False)
def serve(
    cli: Cli,
    host: Annotated[
        str, Option(help="The address to listen on. 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, help="0 picks a free one.")] = PORT,
    worker: Annotated[bool, Option(help="Carry runs on in this process.")] = True,
    concurrency: Annotated[
        int, Option("--concurrency", "-c", metavar="N", help="Carry on at most N runs at once.")
    ] = 16,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="Let pages on this origin call the API with a token. Repeat for more."),
    ] = None,
    user_setting: Annotated[
        list[str] | None,
        Option(
            metavar="KEY", help="Let end users set this key of a run's config and context. Repeat for more."
        ),
    ] = None,
    user_graph: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Let end users run only this graph. Repeat for more. By default, each that is not delegated to.",
        ),
    ] = None,
    max_open_runs: Annotated[
        int, Option(min=1, metavar="N", help="The most unfinished runs that one end user may have.")
    ] = 20,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Log each run's outcome.")] = False,
) -> None:
    """Start the HTTP API, the console and a worker. Graphs come from --app, or else from ./langgraph.json."""
    import asyncio

    from threadkeep.cli.loading import load_auth, load_origins
    from threadkeep.server import create_app
    from threadkeep.server.listening import listening

    # The file's variables may name the database, so a token must be made with the same file.
    implied = ("--app", CONFIG) if not cli.target and Path(CONFIG).is_file() else ()
    cli.target = CONFIG if implied else cli.target
    app = cli.open_async(create=True)
    origins = [*(allow_origin or ()), *load_origins(cli.target or "")]
    api = create_app(
        app,
        authenticate=load_auth(cli.target or ""),
        worker=worker and {"concurrency": concurrency},
        allow_origins=origins,
        user_settings=user_setting or (),
        user_graphs=user_graph or None,
        max_open_runs=max_open_runs,
    )

    async def run() -> None:
        from threadkeep.access import tokens
        from threadkeep.server import sessions

        async with listening(api, host, port) as (url, stopped):
            output.note(f"Serving {', '.join(cli.graphs) or 'no graph (name yours with --app)'} at {url}")
            if not any(token.kind == "token" for token in await tokens.search(app.engine.db)):
                if sys.stderr.isatty():  # anywhere else, the link would land in a log
                    link = await sessions.link(app.engine.db, url, login_name())
                    output.note(f"Sign in, once and within 15 minutes: {link}")
                cli.suggest("Make a token", "token", "create", "NAME", "--role", "admin", *implied)
            gc.freeze()  # as a worker does
            await stopped()

    with logging_to_stderr(verbose):
        asyncio.run(run())
