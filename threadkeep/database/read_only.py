"""Reads the database as it was at one moment, so that a run or a prune cannot land between two statements."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from threadkeep.database.pool import Connection, Database, Transaction

T = TypeVar("T")


class View(Transaction):
    """It can stand in for the database under a `Reader`."""

    @classmethod
    async def of(cls, tx: Transaction) -> "View":
        return cls(await tx.connection(), tx.codec)

    async def run(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        return await work(await self.connection())


async def viewing(db: Database, work: Callable[[Any], Awaitable[T]]) -> T:
    """Run `work` on a `View`. It must not use `db` meanwhile, or many such readers could drain the pool."""

    async def attempt(conn: Connection) -> T:
        await conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", prepare=False)
        try:
            return await work(View(conn, db.codec))
        finally:
            if not conn.closed:
                await conn.execute("COMMIT", prepare=False)  # a rollback would drop the prepared statements

    return await db.run(attempt)
