"""`threads`."""

from typing import Annotated

from typer import Option

from threadkeep.cli import output
from threadkeep.cli.context import Cli, argument
from threadkeep.cli.frame import Limit, command


@command("Look")
def threads(
    cli: Cli,
    status: Annotated[str | None, Option(help="Only those whose current run has this status.")] = None,
    user: Annotated[str | None, Option(help="Only this user's.")] = None,
    limit: Limit = 50,
) -> None:
    """List threads, the most recently active first."""
    found = cli.open().threads.list(user=user, status=status, limit=limit)
    if cli.json:
        return output.json(found)
    output.table(
        ["THREAD", "GRAPH", "STATUS", "USER", "ACTIVE"],
        [(t.id, t.graph, t.status, t.user, t.updated_at) for t in found],
        empty="No threads.",
    )
    if found:
        cli.suggest("Read one", "show", *argument(found[0].id))
