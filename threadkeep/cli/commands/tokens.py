"""`token create`, `list` and `revoke`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from typer import Argument, Option

from threadkeep.cli import output
from threadkeep.cli.context import Cli
from threadkeep.cli.frame import command, group

if TYPE_CHECKING:
    from threadkeep.database.pool import Database

T = TypeVar("T")

group("token", "Make, list and revoke the tokens that the server accepts.")


@command("Operate", name="token create", json=False)
def create(
    cli: Cli,
    name: Annotated[str, Argument(help="Whose it is. Their decisions are recorded under this name.")],
    role: Annotated[
        Literal["viewer", "approver", "user", "admin"],
        Option(
            help="A viewer reads; an approver also decides; a user runs their own threads; an admin does all."
        ),
    ] = "viewer",
    tenant: Annotated[str | None, Option(help="Keep its holder to this tenant.")] = None,
    groups: Annotated[
        list[str] | None,
        Option("--group", metavar="NAME", help="A group that its holder decides for. Repeat for more."),
    ] = None,
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from threadkeep.access import tokens

    output.say(
        _on_database(
            cli, lambda db: tokens.create(db, name, role, tenant=tenant, groups=groups or ()), create=True
        )
    )


@command("Operate", name="token list")
def list_(cli: Cli, tenant: Annotated[str | None, Option(help="Only this tenant's.")] = None) -> None:
    """List tokens, the browsers that signed in by a link, and live links to a request."""
    from threadkeep.access import tokens

    cli.table(
        _on_database(cli, lambda db: tokens.search(db, tenant)),
        "ID NAME ROLE TENANT GROUPS KIND CREATED",
        lambda token: (
            token.id[:8],
            token.name,
            token.role,
            token.tenant or "",
            ",".join(token.groups),
            token.kind,
            token.created_at,
        ),
        "No tokens.",
    )


@command("Operate", name="token revoke")
def revoke(
    cli: Cli,
    which: Annotated[str, Argument(metavar="NAME|ID", help="All of a name's tokens, or one by its id.")],
    tenant: Annotated[str | None, Option(help="The tenant that the name belongs to.")] = None,
) -> None:
    """Revoke tokens, and sign out the browsers that used them."""
    from threadkeep.access import tokens

    revoked = _on_database(cli, lambda db: tokens.revoke(db, which, tenant))
    cli.say(revoked, "\n".join(f"Revoked {token.id[:8]} ({token.name}, {token.role})." for token in revoked))


def _on_database(cli: Cli, work: "Callable[[Database], Awaitable[T]]", *, create: bool = False) -> T:
    import asyncio

    async def run() -> T:
        async with cli.open_async(create=create) as app:
            return await work(app.engine.db)

    return asyncio.run(run())
