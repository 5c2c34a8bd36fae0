"""Builds the end of a listing query from the filters that were given."""

import json
from collections.abc import Collection, Mapping
from typing import Any, TypedDict, Unpack

from threadkeep.database.codec import Codec
from threadkeep.database.ids import check_options, checked_name
from threadkeep.database.metadata import checked_metadata, contains
from threadkeep.errors import UsageError


class Paging(TypedDict, total=False):
    """How every listing is paged."""

    after: Any
    """The last item of the page before."""
    limit: int | None
    """The most items to return. Left out, all."""
    newest_first: bool
    """Whether to start with the newest item."""


class Whose(TypedDict, total=False):
    """Which threads' rows to take."""

    tenant: str | None
    """Only this tenant's. Left out, everyone's."""
    user: str | None
    """Only this user's. A name means something within one tenant: with no `tenant`, it is the user who has none."""
    metadata: Mapping[str, Any] | None
    """Only those of threads whose metadata contains all of this."""


class Filters(Whose, Paging, total=False):
    """What every listing takes."""


def of_threads(codec: Codec, whose: Whose, thread: str = "t") -> tuple[list[str], dict[str, Any]]:
    """SQL conditions on the row of a thread, and their parameters."""
    where, params = [], dict[str, Any]()
    if (user := whose.get("user")) is not None:
        where.append(f"{thread}.user_id = %(user)s")
        params["user"] = checked_name("user", user)
    if (tenant := whose.get("tenant")) is not None:
        where.append(f"{thread}.tenant = %(tenant)s")
        params["tenant"] = checked_name("tenant", tenant)
    elif user is not None:
        where.append(f"{thread}.tenant IS NULL")
    if metadata := checked_metadata(whose.get("metadata")):
        if codec.cipher:
            raise UsageError(
                "This database is encrypted, and metadata with it, so it cannot be searched. Filter by tenant or user."
            )
        where.append(contains(thread, "metadata"))
        params["metadata"] = json.dumps(metadata)
    return where, params


def in_threads(codec: Codec, whose: Whose) -> tuple[str, dict[str, Any]]:
    """One SQL condition on a row that has a `thread_id`, and its parameters."""
    where, params = of_threads(codec, whose)
    threads = f"SELECT t.id FROM threadkeep_threads t WHERE {' AND '.join(where)}"
    return f"thread_id IN ({threads})" if where else "true", params


def paging(page: Paging, key: str = "seq", known: type = Paging) -> tuple[Any, int | None, bool]:
    """The page's `after`, `limit` and `newest_first`. Of an item, `after` is the field that orders them."""
    check_options("A listing", page, known)
    after, limit = page.get("after"), checked_count("limit", page.get("limit"))
    return getattr(after, key, after), limit, page.get("newest_first", False)


def listing(
    equal: dict[str, object], *conditions: str, codec: Codec, **filters: Unpack[Filters]
) -> tuple[str, dict[str, Any]]:
    """WHERE, ORDER BY and LIMIT for a table with `seq` and `thread_id`.

    A filter that was not given is left out of the text, so that Postgres picks the index for the rest.
    Filtering by tenant or user needs the columns `of_tenant` and `of_user` too.
    """
    after, limit, newest_first = paging(filters, known=Filters)
    params: dict[str, Any] = {k: checked_name(k, v) for k, v in equal.items() if v is not None}
    theirs, whose = in_threads(codec, filters)
    order = "seq DESC" if newest_first else "seq"
    if whose.keys() & {"tenant", "user"} and not conditions and _is_broad(params):
        column = "of_user" if "user" in whose else "of_tenant"
        # Spelled so that only the index on this column gives the order. That on `seq` alone may pass over most rows.
        own = f"{column} = ANY (ARRAY[threadkeep_user_digest(%(tenant)s, %(user)s)])"
        theirs = f"{own} AND {theirs}" if "metadata" in whose else own
        whose, order = {"tenant": None, "user": None} | whose, f"{order.replace('seq', column)}, {order}"
    where = [*conditions, *(f"{column} = %({column})s" for column in params), theirs]
    if after is not None:
        where.append("seq < %(after)s" if newest_first else "seq > %(after)s")
    text = f" WHERE {' AND '.join(where)} ORDER BY {order} LIMIT %(limit)s"
    return text, {**params, **whose, "after": checked_count("after", after), "limit": limit}


def _is_broad(equal: dict[str, Any]) -> bool:
    """Whether these filters leave many rows. Any other has a small index of its own to start from."""
    return equal.keys() <= {"tool", "status"} and equal.get("status") in (None, "succeeded")


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is given, and is none of the choices."""
    if value is not None and value not in list(choices):
        raise UsageError(f"{what} is one of {', '.join(choices)}; got {value!r}.")


def checked_count(what: str, value: int | None) -> int | None:
    if value is not None and (not isinstance(value, int) or not 0 <= value < 2**63):
        raise UsageError(f"{what} must be a whole number, zero or more; got {value!r}.")
    return value
