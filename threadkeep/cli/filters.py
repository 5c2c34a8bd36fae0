"""The options by which several commands choose what they show or act on."""

import re
from datetime import datetime, timedelta, tzinfo
from typing import Annotated, Any

from typer import Option

from threadkeep.cli import values
from threadkeep.errors import UsageError

Thread = Annotated[str | None, Option("--thread", metavar="ID", help="Only this thread's.")]
Graph = Annotated[str | None, Option("--graph", metavar="NAME", help="Only this graph's.")]
User = Annotated[
    str | None, Option("--user", metavar="NAME", help="Only this user's. A tenant's user needs --tenant too.")
]
Tenant = Annotated[str | None, Option("--tenant", metavar="NAME", help="Only this tenant's.")]
Metadata = Annotated[
    list[str] | None,
    Option("--metadata", metavar="KEY=VALUE", help="Only those of threads with this. May be repeated."),
]
Whose = dict[str, Any]
"""A command's parameter `whose` stands for the options in `WHOSE`, and gets them as a listing takes them."""
WHOSE = {"tenant": Tenant, "user": User, "metadata": Metadata}
Tool = Annotated[str | None, Option("--tool", metavar="NAME", help="Only this tool's.")]
Since = Annotated[
    str | None,
    Option("--since", metavar="TIME", help="From this age or time on: 90m, 12h, 7d or 2027-01-31."),
]
Until = Annotated[str | None, Option("--until", metavar="TIME", help="Before this age or time.")]

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def whose(tenant: str | None, user: str | None, metadata: list[str] | None) -> Whose:
    """Those that were given."""
    given = {"tenant": tenant, "user": user, "metadata": values.metadata(metadata)}
    return {name: value for name, value in given.items() if value is not None}


def moment(option: str, typed: str | None, zone: tzinfo | None = None) -> timedelta | datetime | None:
    """An age, or an ISO 8601 time. One with no offset is in `zone`, or else local."""
    if typed is None:
        return None
    if age := re.fullmatch(r"([0-9]{1,4}) ?([mhdw])", typed.strip()):
        return timedelta(**{_UNITS[age[2]]: int(age[1])})
    try:
        time = datetime.fromisoformat(typed.strip())
        return time if time.tzinfo else time.replace(tzinfo=zone) if zone else time.astimezone()
    except (ValueError, OverflowError):
        raise UsageError(
            f"{option} takes an age, as 90m, 12h, 7d or 4w, or a time, as 2027-01-31T09:00; got {typed!r}."
        ) from None
