"""Notices that the database is a copy, or may have lost commits, and so may have forgotten effects."""

import logging
import re
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from psycopg import AsyncConnection
from psycopg.rows import DictRow
from psycopg.types.json import Jsonb

from threadkeep.database.transaction import Transaction

log = logging.getLogger("threadkeep")

MOVED = "TK001"
"""The SQLSTATE with which the commit before an effect finds itself on another server."""
RESTORED_AT = "(SELECT restored_at FROM threadkeep_origin)"
STARTED = "extract(epoch FROM pg_postmaster_start_time())::text"

_IDENTITY = ("system", "database", "table", "timeline", "directory", "port", "backup")
_LOOK = f"""
SELECT (SELECT place FROM threadkeep_origin) AS seen, system, streamed, threadkeep_timeline() AS timeline,
    threadkeep_backup() AS backup,
    (SELECT oid::bigint FROM pg_database WHERE datname = current_database()) AS database,
    'threadkeep_origin'::regclass::oid::bigint AS table,
    (SELECT setting FROM pg_settings WHERE name = 'data_directory') AS directory, current_setting('port') AS port,
    {STARTED} AS started,
    (SELECT setting FROM pg_settings WHERE name = 'primary_conninfo') AS followed,
    current_setting('cluster_name') AS cluster, current_setting('synchronous_standby_names') AS waits_for,
    ARRAY(SELECT lower(r.application_name) FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid)
        WHERE a.datid IS NULL AND r.application_name <> 'pg_basebackup') AS standbys,
    current_setting('transaction_read_only') = 'on' AS read_only
FROM threadkeep_server()
"""
# Runs older than `restored_at` are held, and the last server's clock may have been ahead of this one's.
_HOLD = """
UPDATE threadkeep_origin SET reason = %(reason)s, restored_at = greatest(
    clock_timestamp(), (SELECT max((moves -> 0 ->> 1)::timestamptz) + interval '1 microsecond' FROM threadkeep_runs))
"""


@dataclass(frozen=True, kw_only=True)
class Place:
    """Which database on which server. `None` is what this role may not see.

    `folder` marks an embedded server's files, and no copy of them. `synchronous` names the standbys that every
    commit waits for, with "*" if there is no other. `started` tells the commit before an effect that this server
    has been checked.
    """

    system: str | None = None
    database: int | None = None
    table: int | None = None
    timeline: int | None = None
    directory: str | None = None
    port: str | None = None
    backup: str | None = None
    folder: str | None = None
    started: str | None = None
    synchronous: list[str] | None = None


@dataclass(frozen=True)
class Restore:
    """Why the database may have forgotten effects, and when that was noticed."""

    reason: str
    noticed_at: datetime


async def check(conn: AsyncConnection[DictRow], folder: str | None, last: Place | None) -> Place:
    """Compare the server with the one that was last seen, and hold the open runs if commits may be missing.

    `last` is what this returned before. It can be newer than what a standby got to hear of.
    """
    [row] = await (await conn.execute(_LOOK)).fetchall()
    seen, now = _places(row, folder, last)
    if seen == now or (row["read_only"] and not (seen and why_suspect(seen, now, row))):
        return now
    async with conn.transaction():
        await conn.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        await conn.execute("LOCK TABLE threadkeep_origin IN EXCLUSIVE MODE")
        [row] = await (await conn.execute(_LOOK)).fetchall()
        seen, now = _places(row, folder, last)
        reason = seen and why_suspect(seen, now, row)
        if seen and not reason and seen.timeline == now.timeline:
            # A standby that is away must not block this.
            await conn.execute("SET LOCAL synchronous_commit = local")
        await conn.execute(
            "INSERT INTO threadkeep_origin (place) VALUES (%s) "
            "ON CONFLICT (only_row) DO UPDATE SET place = excluded.place",
            [Jsonb(asdict(now))],
        )
        if reason:
            await hold(conn, reason)
    return now


async def hold(conn: AsyncConnection[DictRow], reason: str) -> None:
    """Shut out every owner, and keep the runs so far from starting an effect until `confirm`."""
    await conn.execute("SELECT setval('threadkeep_epochs', nextval('threadkeep_epochs') + 1000000000)")
    await conn.execute(_HOLD, {"reason": reason})
    log.error("%s Its open runs start no effect until you run `threadkeep confirm-restore`.", reason)


async def report(reason: str, tx: Transaction) -> None:
    await hold(await tx.connection(), reason)


async def unconfirmed(conn: AsyncConnection[DictRow]) -> Restore | None:
    query = "SELECT reason, restored_at AS noticed_at FROM threadkeep_origin WHERE restored_at IS NOT NULL"
    row = await (await conn.execute(query)).fetchone()
    return Restore(**row) if row else None


async def confirm(conn: AsyncConnection[DictRow]) -> None:
    await conn.execute("UPDATE threadkeep_origin SET restored_at = NULL, reason = NULL")


def why_suspect(seen: Place, now: Place, server: dict[str, Any]) -> str | None:
    """Why commits may be missing. `server` is the row that `_LOOK` gave."""
    if _differ(seen, now, "system", "database", "table", "folder"):
        return "This database was restored from a backup, or is a copy."
    if not _differ(seen, now, "timeline"):
        moved = _differ(seen, now, "directory", "port", "backup") and not now.folder
        return "This server runs on a copy of another's files." if moved else None
    if not server["streamed"]:
        return "This database was recovered from a backup, or promoted and then restarted."
    if _names_as_standby(server) & set(seen.synchronous or ()) and now.timeline == (seen.timeline or 0) + 1:
        return None
    return "This server was promoted, and is not known to have been a synchronous standby."


def _places(row: dict[str, Any], folder: str | None, last: Place | None) -> tuple[Place | None, Place]:
    """Where the database was last seen, and where it is."""
    found = {name: row[name] for name in (*_IDENTITY, "started")}
    now = Place(**found, folder=folder, synchronous=_synchronous(row["waits_for"], row["standbys"]))
    if row["seen"] is None:
        return None, now
    seen = Place(**row["seen"])
    if _differ(seen, now, *_IDENTITY, "folder"):
        if last and last.timeline == seen.timeline and last.synchronous is not None:
            seen = replace(seen, synchronous=[n for n in seen.synchronous or () if n in last.synchronous])
        return seen, now
    # The same place, of which another role may have seen more.
    return seen, replace(seen, **{name: value for name, value in asdict(now).items() if value is not None})


def _synchronous(waits_for: str, standbys: list[str]) -> list[str] | None:
    """The standbys without which nothing commits. One that another can stand in for may fall behind unawares.

    `None` while no standby is connected: commits then wait, so what was known still holds.
    """
    if not waits_for.strip():
        return []
    if not standbys:
        return None
    counted = re.match(r"\s*(?:(?:FIRST|ANY)\s+)?(\d+)\s*\((.*)\)", waits_for, re.IGNORECASE)
    count, names = (int(counted[1]), counted[2]) if counted else (1, waits_for)
    listed = {name.strip().strip('"').lower() for name in names.split(",")}
    eligible = [name for name in standbys if name in listed or "*" in listed]
    if max(len(listed - {"*"}), len(eligible)) > count:
        return []
    return sorted(eligible) + (["*"] if eligible == standbys else [])


def _names_as_standby(server: dict[str, Any]) -> set[str]:
    """What a promoted server was called. Where that is hidden or was erased, "*" takes it for the known standby."""
    if not server["followed"]:
        return {"*", server["cluster"].lower()}
    given = re.search(r"application_name *= *'?([^ '&]+)", server["followed"])
    return {(given[1] if given else server["cluster"] or "walreceiver").lower()}


def _differ(seen: Place, now: Place, *names: str) -> bool:
    pairs = ((getattr(seen, name), getattr(now, name)) for name in names)
    return any(old is not None and new is not None and old != new for old, new in pairs)
