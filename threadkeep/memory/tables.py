"""Brings LangGraph's store tables up to date when memory is first used, and makes the one for vectors."""

from collections.abc import Sequence
from typing import NamedTuple

from threadkeep._compat.migrations import store_migrations, vector_migrations
from threadkeep.database.errors import DatabaseDown, DatabaseError
from threadkeep.database.pool import Database, Sql, Transaction
from threadkeep.database.schema import STORE_LEDGER, migration_script
from threadkeep.memory.embedder import Embedder, similarity
from threadkeep.memory.item import EmbedderError

_PROBE = "Ana keeps 3 green kites in the attic, and flies them on windy Sundays."
_SAME_MODEL = 0.98
_COLUMN = """
SELECT atttypmod AS dims, atttypid <> 'real[]'::regtype AS pgvector FROM pg_attribute
WHERE attrelid = to_regclass(quote_ident(current_schema()) || '.store_vectors') AND attname = 'embedding'
"""
_HAS_PGVECTOR = "SELECT FROM pg_available_extensions WHERE name = 'vector'"
_ARRAY_SIZE = "SELECT cardinality(embedding) AS dims FROM store_vectors LIMIT 1"


class KnownEmbedder(NamedTuple):
    """An embedder, as the database knows it."""

    id: int
    dims: int


async def make_store(db: Database) -> None:
    advice = "Memory needs to create LangGraph's `store` table. If a table of yours has that name, use another schema."
    await _migrate(db, STORE_LEDGER, store_migrations(), advice)


async def make_vectors(db: Database, embedder: Embedder) -> KnownEmbedder:
    [probe] = await embedder.documents([_PROBE])
    if not db.codec.cipher:
        await _make_vector_table(db, len(probe))

    async def identify(tx: Transaction) -> int:
        await tx.rows("LOCK threadkeep_embedders IN EXCLUSIVE MODE", {})
        known = await tx.rows("SELECT * FROM threadkeep_embedders ORDER BY id", {})
        same = [row for row in known if similarity(row["probe"], probe) > _SAME_MODEL]
        insert = "INSERT INTO threadkeep_embedders (probe) VALUES (%(probe)s) RETURNING id"
        return int((same or await tx.rows(insert, {"probe": probe}))[0]["id"])

    return KnownEmbedder(await db.transaction(identify), len(probe))


async def uses_pgvector(db: Sql) -> bool:
    """Whether `store_vectors` has pgvector's type, rather than arrays."""
    return any(column["pgvector"] for column in await db.rows(_COLUMN, {}))


async def _make_vector_table(db: Database, dims: int) -> None:
    """Make `store_vectors`, with pgvector if the server offers it, or check that it takes vectors of this size."""
    if not await db.rows(_COLUMN, {}):
        await db.rows("DELETE FROM threadkeep_embedders", {})  # their vectors went with the table
        extension, table = vector_migrations(dims)
        if not await db.rows(_HAS_PGVECTOR, {}):
            extension, table = "SELECT", table.replace(f"vector({dims})", "real[]")
        advice = "This server has pgvector: run `CREATE EXTENSION vector`, in a schema on the search path."
        await _migrate(db, "vector_migrations", [extension, table], advice)
    for kept in await db.rows(_COLUMN if await uses_pgvector(db) else _ARRAY_SIZE, {}):
        if kept["dims"] not in (dims, -1):
            raise EmbedderError(
                f"The embedder gives {dims} numbers a text, and this database keeps {kept['dims']}. To "
                "change models, run `DROP TABLE store_vectors, vector_migrations`. Memories are embedded again."
            )


async def _migrate(db: Database, ledger: str, steps: Sequence[str], advice: str) -> None:
    async def apply(tx: Transaction) -> None:
        await (await tx.connection()).execute(migration_script(ledger, steps), prepare=False)

    await db.rows("SELECT", {})  # a database that cannot be opened is no case for the advice
    try:
        await db.transaction(apply)
    except DatabaseError as error:
        if isinstance(error, DatabaseDown):
            raise
        raise DatabaseError(f"{str(error).removesuffix('.')}. {advice}") from error
