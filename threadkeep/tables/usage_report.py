"""Adds up what runs have used, by graph, user, tenant and time."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from threadkeep.database.filters import check_choice
from threadkeep.database.pool import Sql
from threadkeep.errors import UsageError
from threadkeep.tables.run_filter import RunFilter, conditions, moment
from threadkeep.tables.run_record import Usage

THREAD_COLUMNS = {"graph": "graph", "user": "user_id", "tenant": "tenant"}
PERIODS = ("hour", "day", "week", "month")
_AMOUNTS = {
    field.name: "float8" if field.name in ("cost", "seconds") else "bigint" for field in fields(Usage)
}

# A run's usage takes in its child's when their call ends, or the child fails. Only until then is the child's own
# row added, to the group of the thread at the top.
_RUNS = """
SELECT {groups} r.usage, 1 AS runs FROM threadkeep_threads t JOIN threadkeep_runs r ON r.thread_id = t.id
WHERE NOT r.options ? 'parent' AND r.start_at IS NULL AND {where} {active}
UNION ALL
SELECT {groups} r.usage, 0 FROM threadkeep_runs r
JOIN threadkeep_threads t ON t.id = r.options -> 'parent' -> 'threads' ->> 0
WHERE r.thread_id = ANY (ARRAY(SELECT unnest(threadkeep_descendants(
        ARRAY(SELECT DISTINCT thread_id FROM threadkeep_calls WHERE status = 'started')))))
    AND r.request_id IN (SELECT id::text FROM threadkeep_calls WHERE status = 'started')
    AND NOT r.moves @> '[["failed"]]' AND {where}
"""


@dataclass(frozen=True, kw_only=True)
class UsageTotal:
    """What one group of runs has used, their children included. What it was not grouped by is `None`."""

    graph: str | None = None
    user: str | None = None
    tenant: str | None = None
    """Also set when grouped by user: users of two tenants can have one name."""
    period: datetime | None = None
    """The start of the hour, day, week or month in which the runs were created."""
    runs: int
    usage: Usage


async def totals(sql: Sql, by: str | Sequence[str], timezone: str, only: RunFilter) -> list[UsageTotal]:
    """In order of time, and within that the most costly first."""
    groups, zone = _groups([by] if isinstance(by, str) else by), checked_zone(timezone)
    where, params = conditions(sql.codec, only, "r.created_at")
    runs = _RUNS.format(
        groups="".join(f'{value} AS "{name}", ' for name, value in groups.items()),
        where=" AND ".join(where) or "true",
        # Runs have no index by time, but a thread was active no earlier than its runs were created.
        active=f"AND t.updated_at >= {moment('since', params['since'])}" if "since" in params else "",
    )
    names = [f'"{name}"' for name in groups]
    sums = [
        f"coalesce(sum((usage -> '{name}')::numeric), 0)::{kind} AS {name}" for name, kind in _AMOUNTS.items()
    ]
    order = [*(["period"] if "period" in groups else []), "cost DESC", "input_tokens DESC", *names]
    query = f"""
        SELECT {", ".join([*names, *sums])}, coalesce(sum(runs), 0) AS runs FROM ({runs}) used
        GROUP BY ({", ".join(names)}) ORDER BY {", ".join(order)}
        """
    return [_total(row, zone) for row in await sql.rows(query, params | {"zone": timezone}, prepare=False)]


def checked_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, TypeError, OSError):
        raise UsageError(f"timezone is a name such as 'UTC' or 'Europe/Paris'; got {name!r}.") from None


def _groups(by: Sequence[str]) -> dict[str, str]:
    """The SQL for each field that rows are grouped by."""
    groups = {}
    for name in [*by, *(["tenant"] if "user" in by else [])]:
        check_choice("Each of by", str(name), [*THREAD_COLUMNS, *PERIODS])
        if name in THREAD_COLUMNS:
            groups[name] = f"t.{THREAD_COLUMNS[name]}"
        elif "period" in groups:
            raise UsageError(f"by takes only one of {', '.join(PERIODS)}.")
        else:
            groups["period"] = f"date_trunc('{name}', r.created_at, %(zone)s)"
    return groups


def _total(row: dict[str, Any], zone: ZoneInfo) -> UsageTotal:
    usage = Usage(**{name: row.pop(name) for name in _AMOUNTS})
    if "period" in row:
        row["period"] = row["period"].astimezone(zone)
    return UsageTotal(**row, usage=usage)
