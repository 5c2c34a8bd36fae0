"""`migrate`."""

from threadkeep.cli.context import Cli
from threadkeep.cli.frame import command


@command("Operate")
def migrate(cli: Cli) -> None:
    """Make or upgrade every table, so that your processes need no right to. Give --app if it has an embedder."""
    app = cli.open(create=True)
    app._inner.engine.db.address.create = True  # an App that may create nothing is what this is for
    app.migrate()
    cli.say({"migrated": True}, "The tables are up to date.")
