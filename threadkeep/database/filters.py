"""Builds the end of a listing query from the filters that were given."""

from typing import Any

from threadkeep.database.ids import checked_name
from threadkeep.errors import UsageError


def listing(
    equal: dict[str, object],
    *conditions: str,
    after: int | None,
    limit: int | None,
    newest_first: bool = False,
    user: str | None = None,
) -> tuple[str, dict[str, Any]]:
    """WHERE, ORDER BY and LIMIT for a table with a `seq` column. `after` is the last `seq` seen.

    A filter that was not given is left out of the text, so that Postgres picks the index for the rest.
    """
    params: dict[str, Any] = {k: checked_name(k, v) for k, v in equal.items() if v is not None}
    where = [*conditions, *(f"{column} = %({column})s" for column in params)]
    if user is not None:
        where.append("thread_id IN (SELECT id FROM threadkeep_threads WHERE user_id = %(user)s)")
        params["user"] = checked_name("user", user)
    if after is not None:
        where.append("seq < %(after)s" if newest_first else "seq > %(after)s")
    order = "seq DESC" if newest_first else "seq"
    text = f" WHERE {' AND '.join(where) or 'true'} ORDER BY {order} LIMIT %(limit)s"
    return text, {**params, "after": checked_count("after", after), "limit": checked_count("limit", limit)}


def checked_count(what: str, value: int | None) -> int | None:
    if value is not None and (not isinstance(value, int) or not 0 <= value < 2**63):
        raise UsageError(f"{what} must be a whole number, zero or more; got {value!r}.")
    return value
