"""Chooses runs by whose they are and by when, for what reads or changes many at once."""

from datetime import datetime
from typing import Any

from threadkeep.database.codec import Codec
from threadkeep.database.filters import Whose, of_threads
from threadkeep.database.ids import checked_name
from threadkeep.database.times import checked_moment


class RunFilter(Whose, total=False):
    graph: str | None
    since: Any
    """A `datetime` with a time zone, or a `timedelta` or seconds before now."""
    until: Any
    """Likewise. That moment itself is left out."""


def conditions(
    codec: Codec, given: RunFilter, time: str, thread: str = "t"
) -> tuple[list[str], dict[str, Any]]:
    """SQL conditions and their parameters. `time` is the column that `since` and `until` bound."""
    values: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    where, params = of_threads(codec, given, thread)
    if "graph" in values:
        params["graph"] = checked_name("graph", values["graph"])
        where.append(f"{thread}.graph = %(graph)s")
    for name, operator in (("since", ">="), ("until", "<")):
        if name in values:
            params[name] = checked_moment(name, values[name])
            where.append(f"{time} {operator} {moment(name, params[name])}")
    return where, params


def moment(name: str, value: object) -> str:
    return f"%({name})s" if isinstance(value, datetime) else f"now() - %({name})s"
