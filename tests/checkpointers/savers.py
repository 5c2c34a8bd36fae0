"""Stock and drop-in savers on each kind of connection, and one blocking way to drive a graph on any of them."""

import asyncio
from contextlib import AsyncExitStack, ExitStack, contextmanager

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg import AsyncConnection, Connection
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from threadkeep.checkpointers import AsyncPostgresCheckpointer, PostgresCheckpointer

STOCK = {"sync": PostgresSaver, "async": AsyncPostgresSaver}
OURS = {"sync": PostgresCheckpointer, "async": AsyncPostgresCheckpointer}
SETTINGS = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}


def thread(id):
    return {"configurable": {"thread_id": id}}


class Blocking:
    """A graph or saver whose async methods answer to their blocking names."""

    def __init__(self, inner, runner):
        self.inner, self.runner = inner, runner

    def __getattr__(self, name):
        def call(*args, **kwargs):
            if self.runner is None:
                result = getattr(self.inner, name)(*args, **kwargs)
                return list(result) if hasattr(result, "__next__") else result
            result = getattr(self.inner, name if name == "setup" else f"a{name}")(*args, **kwargs)
            return self.runner.run(_collect(result) if hasattr(result, "__anext__") else result)

        return call

    def graph(self, build):
        """`build(saver)`, driven the same way as this saver."""
        return Blocking(build(self.inner), self.runner)


async def _collect(items):
    return [item async for item in items]


@contextmanager
def opened(saver, url, link="url"):
    """The class `saver` on a "connection", a "pool" or a "pipeline", or made from the "url"."""
    if not issubclass(saver, AsyncPostgresSaver):
        with ExitStack() as stack:
            yield Blocking(_open(saver, url, link, stack.enter_context), None)
        return
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        try:
            yield Blocking(runner.run(_aopen(saver, url, link, stack.enter_async_context)), runner)
        finally:
            runner.run(stack.aclose())


def _open(saver, url, link, enter):
    if link == "url":
        return enter(saver.from_conn_string(url))
    if link == "pool":
        return saver(enter(ConnectionPool(url, kwargs=SETTINGS, min_size=1, max_size=4, open=False)))
    conn = enter(Connection.connect(url, **SETTINGS))
    return saver(conn, enter(conn.pipeline()) if link == "pipeline" else None)


async def _aopen(saver, url, link, enter):
    if link == "url":
        return await enter(saver.from_conn_string(url))
    if link == "pool":
        return saver(
            await enter(AsyncConnectionPool(url, kwargs=SETTINGS, min_size=1, max_size=4, open=False))
        )
    conn = await enter(await AsyncConnection.connect(url, **SETTINGS))
    return saver(conn, await enter(conn.pipeline()) if link == "pipeline" else None)
