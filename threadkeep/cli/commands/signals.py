"""`signal`."""

from typing import Annotated

from typer import Argument, Option

from threadkeep.cli import output, values
from threadkeep.cli.context import Cli
from threadkeep.cli.frame import command


@command("Run")
def signal(
    cli: Cli,
    name: Annotated[str, Argument(help="The name that wait_for was given.")],
    value: Annotated[str | None, Argument(help="What wait_for returns: text, or JSON.")] = None,
    key: Annotated[str | None, Option("--key", metavar="KEY", help="The key that it was given.")] = None,
    tenant: Annotated[str | None, Option(metavar="NAME", help="The tenant of the run that waits.")] = None,
    request_id: Annotated[
        str | None, Option(metavar="ID", help="Sent again with this id, the signal counts once.")
    ] = None,
) -> None:
    """Send a signal to a run that waits for it, or keep it for the first that will."""
    from threadkeep.tables.signal_rows import KEPT_FOR

    data = None if value is None else values.value("The value", value, None)
    delivered = cli.open().signal(name, data, key=key, tenant=tenant, request_id=request_id)
    if cli.json:
        output.json({"delivered": delivered})
    elif delivered:
        output.say("Delivered. A worker, or resume, carries the run on.")
    else:
        output.say(
            f"No run waits for this name, key and tenant. The signal is kept for {KEPT_FOR.days} days."
        )
