"""Chooses runs by whose they are and by when, for what reads or changes many at once."""

from datetime import datetime
from typing import Any, TypedDict

from threadkeep.database.ids import checked_name
from threadkeep.database.times import checked_moment

THREAD_COLUMNS = {"graph": "graph", "user": "user_id", "tenant": "tenant"}
"""The filters that are a column of the run's thread."""


class RunFilter(TypedDict, total=False):
    graph: str | None
    user: str | None
    tenant: str | None
    since: Any
    """A `datetime` with a time zone, or a `timedelta` or seconds before now."""
    until: Any
    """Likewise. That moment itself is left out."""


def conditions(given: RunFilter, time: str, thread: str = "t") -> tuple[list[str], dict[str, Any]]:
    """SQL conditions and their parameters. `time` is the column that `since` and `until` bound."""
    values: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    where, params = [], dict[str, Any]()
    for name, column in THREAD_COLUMNS.items():
        if name in values:
            params[name] = checked_name(name, values[name])
            where.append(f"{thread}.{column} = %({name})s")
    for name, operator in (("since", ">="), ("until", "<")):
        if name in values:
            params[name] = checked_moment(name, values[name])
            where.append(f"{time} {operator} {moment(name, params[name])}")
    return where, params


def moment(name: str, value: object) -> str:
    return f"%({name})s" if isinstance(value, datetime) else f"now() - %({name})s"
