"""Brings a database's tables up to date, safely from many processes at once."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from psycopg import AsyncConnection, IsolationLevel, errors, sql

from threadkeep._compat.migrations import count_saver_migrations, saver_migrations, store_migrations
from threadkeep.database import queue
from threadkeep.database.embedded import NoDatabase
from threadkeep.database.errors import DatabaseError

_LOCK = int.from_bytes(b"thrdkeep")
_OLDEST_SERVER = 14
_LEDGER, _SAVER_LEDGER = "threadkeep_migrations", "checkpoint_migrations"
STORE_LEDGER = "store_migrations"
MIGRATE_FIRST = (
    "If this role may not make tables, run `threadkeep migrate` as one that may, with the same App and key. Then "
    "give this role the grants that docs/how-to/existing-app.md lists."
)
# What else may have these names is the app's, or a store that stock LangGraph made.
_STORE_NAMES_ARE_FREE = f"SELECT to_regtype('store') IS NULL AND to_regclass('{STORE_LEDGER}') IS NULL AS v"
_USABLE = "SELECT has_schema_privilege(oid, 'USAGE') AS usable FROM pg_namespace WHERE nspname = %s"
_ELSEWHERE = f"SELECT schemaname AS name FROM pg_tables WHERE tablename = '{_LEDGER}' ORDER BY 1"


def migration_script(ledger: str, migrations: Sequence[str], first: int = 0) -> bytes:
    """One statement that applies whichever `migrations` the table `ledger` does not list yet.

    It holds a transaction's lock, since a session's would not survive PgBouncer. So indexes are built
    without CONCURRENTLY, which also keeps it from deadlocking with whoever waits for that lock.
    """
    steps = "".join(
        f"IF NOT EXISTS (SELECT FROM {ledger} WHERE v >= {number}) THEN "
        f"EXECUTE {sql.quote(text.replace(' CONCURRENTLY', ''))}; INSERT INTO {ledger} (v) VALUES ({number}); "
        "END IF;"
        for number, text in enumerate(migrations, first)
    )
    return (
        f"DO $migrate$ BEGIN PERFORM pg_advisory_xact_lock({_LOCK}); "
        f"IF NOT {_is_here(ledger)} THEN CREATE TABLE IF NOT EXISTS {ledger} (v integer PRIMARY KEY); "
        f"END IF; {steps} END $migrate$"
    ).encode()


def _is_here(table: str) -> str:
    """Whether the first schema of the search path has the table. One further along belongs to someone else."""
    return f"EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = '{table}')"


def checkpoint_script() -> bytes:
    """The script for LangGraph's own tables."""
    return migration_script(_SAVER_LEDGER, saver_migrations())


async def _applied(conn: AsyncConnection[Any], *ledgers: str) -> list[int]:
    """The number of the last migration in each ledger. All are 0 if one of the ledgers is missing."""
    latest = ", ".join(f"(SELECT coalesce(max(v), 0) FROM {one} WHERE {_is_here(one)})" for one in ledgers)
    try:
        [row] = await (await conn.execute(f"SELECT ARRAY[{latest}] AS v")).fetchall()
    except errors.UndefinedTable:
        return [0] * len(ledgers)
    return list(row["v"])


async def migrate(conn: AsyncConnection[Any], *, create: bool, schema: str | None = None) -> None:
    """Apply the numbered files in `migrations/`, and the saver's and the queue's own new migrations.

    Without `create`, only to a database that has some of ours. If all are applied, this is one statement.
    """
    if (server := conn.info.server_version // 10_000) < _OLDEST_SERVER:
        raise DatabaseError(f"This is Postgres {server}; Threadkeep needs {_OLDEST_SERVER} or later.")
    if (encoding := conn.info.parameter_status("server_encoding")) != "UTF8":
        raise DatabaseError(
            f"The database {conn.info.dbname!r} has the encoding {encoding}; Threadkeep needs UTF8. Nothing was "
            "changed. Make one with `createdb --encoding=UTF8 --template=template0`, and move any data into it "
            "with `pg_dump --encoding=UTF8`."
        )
    if schema is not None and not await _is_current(conn, schema):
        if not create:
            raise await _nothing_here(conn)
        await _make_schema(conn, schema)
    scripts = sorted(files(__package__).joinpath("migrations").iterdir(), key=lambda file: file.name)
    version, saver, jobs = await _applied(conn, _LEDGER, _SAVER_LEDGER, queue.LEDGER)
    # The saver numbers its migrations from 0. A first install of the queue is numbered as its last migration.
    behind = saver < count_saver_migrations() - 1 or jobs < queue.migrations(installed=False)[1]
    if version == len(scripts) and not behind:
        return
    [version] = await _applied(conn, _LEDGER)
    if version > len(scripts):
        raise DatabaseError(
            f"A newer Threadkeep wrote this database (format {version}; this release reads up to "
            f"{len(scripts)}). Upgrade Threadkeep. Nothing was changed."
        )
    if not version and not create:
        raise await _nothing_here(conn)
    await conn.set_isolation_level(IsolationLevel.READ_COMMITTED)
    async with conn.transaction():
        await conn.execute(checkpoint_script())
        [row] = await (await conn.execute(f"SELECT {_is_here(queue.LEDGER)} AS v")).fetchall()
        await conn.execute(migration_script(queue.LEDGER, *queue.migrations(installed=row["v"])))
        await conn.execute(migration_script(_LEDGER, [s.read_text("utf-8") for s in scripts], 1))
        [row] = await (await conn.execute(_STORE_NAMES_ARE_FREE)).fetchall()
        if row["v"]:
            await conn.execute(migration_script(STORE_LEDGER, store_migrations()))


async def _is_current(conn: AsyncConnection[Any], schema: str) -> bool:
    """Postgres passes over a schema that is missing or closed to the role, and takes the next on the path."""
    [row] = await (await conn.execute("SELECT current_schema() AS name")).fetchall()
    return bool(row["name"] == schema)


async def _make_schema(conn: AsyncConnection[Any], schema: str) -> None:
    name = sql.Identifier(schema).as_string()
    await conn.set_isolation_level(IsolationLevel.READ_COMMITTED)
    async with conn.transaction():
        await conn.execute(f"SELECT pg_advisory_xact_lock({_LOCK})")
        if found := await (await conn.execute(_USABLE, [schema])).fetchone():
            if not found["usable"]:
                raise DatabaseError(f"This role has no USAGE on the schema {schema!r}. {MIGRATE_FIRST}")
        elif "public" in await _schemas_in_use(conn):
            # Most likely schema= was added to an App that has runs. It would start afresh, and forget what they did.
            raise DatabaseError(
                f"This database has Threadkeep's tables in the schema 'public', and no schema {schema!r}. Nothing "
                "was changed. To keep their data, move them as docs/how-to/existing-app.md shows. To start a second, "
                f"empty set, run: CREATE SCHEMA {name}"
            )
        else:
            await conn.execute(f"CREATE SCHEMA {name}")


async def _schemas_in_use(conn: AsyncConnection[Any]) -> list[str]:
    return [row["name"] for row in await (await conn.execute(_ELSEWHERE)).fetchall()]


async def _nothing_here(conn: AsyncConnection[Any]) -> NoDatabase:
    message = f"The database {conn.info.dbname!r} holds no Threadkeep data yet. Run an agent first."
    if others := await _schemas_in_use(conn):
        message += (
            f" If you meant the tables in the schema {others[0]!r}, name it with schema= in the App or in the URL's "
            "query. This role needs USAGE on it."
        )
    return NoDatabase(message)
