"""`memory list`, `show`, `recall`, `remember` and `forget`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from threadkeep.cli import filters, output, values
from threadkeep.cli.commands.inbox import login_name
from threadkeep.cli.context import Cli
from threadkeep.cli.frame import Limit, command, group

if TYPE_CHECKING:
    from threadkeep.memory import Memory

group("memory", "List, search, add and forget long-term memories.")

Id = Annotated[str, Argument(help="The memory's id, or its first 8 characters.")]
User = Annotated[str | None, Option(help="Whose memory.")]
Tenant = Annotated[str | None, Option(help="The tenant of the user, or of the shared memory.")]
Shared = Annotated[bool, Option("--shared", help="The memory that every run of the tenant may read.")]
OnlyKind = Annotated[str | None, Option(help="Only semantic, episodic or procedural ones.")]


@command("Look", name="memory list")
def list_(
    cli: Cli,
    whose: filters.Whose,
    shared: Shared = False,
    kind: OnlyKind = None,
    thread: Annotated[str | None, Option(help="Only those that came from this thread.")] = None,
    forgotten: Annotated[bool, Option("--forgotten", help="List the forgotten ones instead.")] = False,
    limit: Limit = 50,
) -> None:
    """List memories, newest first."""
    only: dict[str, Any] = {"scope": "shared" if shared else None, "kind": kind, "thread_id": thread}
    _table(cli, cli.open().memory.list(**whose, **only, forgotten=forgotten, limit=limit, newest_first=True))


@command("Look", name="memory show")
def show(cli: Cli, id: Id) -> None:
    """Show a memory whole, with where it came from."""
    memory = cli.open().memory.get(id)
    if cli.json:
        return output.json(memory)
    fields = {
        name.replace("_", " "): value for name, value in vars(memory).items() if name not in ("id", "seq")
    }
    output.detail(fields, title=f"Memory {memory.id}")


@command("Look", name="memory recall")
def recall(
    cli: Cli,
    query: Annotated[str, Argument(help="A question, or some words.")],
    user: User = None,
    tenant: Tenant = None,
    shared: Shared = False,
    kind: OnlyKind = None,
    limit: Limit = 5,
) -> None:
    """Search as a run would. With --app, its embedder is used."""
    only: dict[str, Any] = {"kind": kind}
    _table(cli, cli.open().memory.recall(query, user=user, tenant=tenant, shared=shared, limit=limit, **only))


@command("Look", name="memory remember")
def remember(
    cli: Cli,
    text: Annotated[str | None, Argument(help="What to remember.")] = None,
    user: User = None,
    tenant: Tenant = None,
    shared: Shared = False,
    data: Annotated[
        str | None, Option(metavar="JSON", help="An object to keep, with or without text.")
    ] = None,
    kind: Annotated[str, Option(help="semantic, episodic or procedural.")] = "semantic",
) -> None:
    """Add a memory."""
    given: dict[str, Any] = {"kind": kind, "data": None if data is None else values.from_json("--data", data)}
    memory = cli.open(create=True).memory.remember(text, user=user, tenant=tenant, shared=shared, **given)
    cli.say(memory, f"Remembered as {memory.id[:8]}.")


@command("Look", name="memory forget")
def forget(
    cli: Cli,
    id: Id,
    by: Annotated[str | None, Option(metavar="NAME", help="Who asks. Default: your login name.")] = None,
) -> None:
    """Delete what a memory says, for good."""
    memory = cli.open().memory.forget(id, by=login_name(by))
    cli.say(memory, f"Memory {memory.id[:8]} is forgotten.")


def _table(cli: Cli, found: Sequence["Memory"]) -> None:

    def row(m: "Memory") -> tuple[object, ...]:
        says = output.brief(m.text or m.data)
        return m.id[:8], m.tenant, m.user or f"({m.scope})", m.kind, m.source, m.created_at, says

    cli.table(found, "MEMORY TENANT? USER KIND SOURCE MADE SAYS", row, "No memories.")
    if found:
        cli.suggest("Read one", "memory", "show", found[0].id[:8])
