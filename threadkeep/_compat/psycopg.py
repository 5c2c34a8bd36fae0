"""Several statements in one round trip, by way of psycopg's private methods.

Its public pipeline would do, but ends with a Flush message after the Sync. If that reaches a pooler after the
answer has left, it ties up a server until the client's next statement.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from psycopg import AsyncConnection, AsyncCursor, AsyncPipeline, OperationalError, generators, pq, sql
from psycopg.abc import PQGen


async def execute_all(
    conn: AsyncConnection[Any], statements: Sequence[tuple[str, Mapping[str, Any] | None, bool | None]]
) -> list[AsyncCursor[Any] | None]:
    """Send each query, with its parameters and `prepare`, before any answer is read. An error skips the rest.

    One without parameters is a command such as BEGIN, and gets no cursor.
    """

    def steps() -> PQGen[list[AsyncCursor[Any] | None]]:
        pipeline, cursors = AsyncPipeline(conn), list[AsyncCursor[Any] | None]()
        # A value that cannot be sent raises here, before psycopg counts any statement as prepared.
        queries: list[Any] = []
        for query, params, _ in statements:
            cursors.append(cursor := None if params is None else conn.cursor())
            if cursor is not None:
                yield from cursor._start_query(query)
            queries.append(query.encode() if cursor is None else cursor._convert_query(query, params))
        yield from pipeline._enter_gen()
        conn._pipeline, failure = pipeline, None
        try:
            for cursor, converted, (*_, prepare) in zip(cursors, queries, statements, strict=True):
                if cursor is None:
                    yield from conn._exec_command(converted)
                else:
                    yield from cursor._maybe_prepare_gen(converted, prepare=prepare)
            pipeline._enqueue_sync()
            # psycopg would send one at each turn of the event loop. Until the Sync, no timeout frees their locks.
            while pipeline.command_queue:
                pipeline.command_queue.popleft()()
            yield from generators.send(conn.pgconn)
            yield from pipeline._fetch_gen(flush=False)
        except BaseException as error:
            failure = error
            raise
        finally:
            conn._pipeline = None
            pipeline._exit(failure)
        yield from conn._prepared.maintain_gen(conn)
        return cursors

    async with conn.lock:
        return await conn.wait(steps())


class LocalPathCursor(AsyncCursor[Any]):
    """Each statement runs under `search_path`, which ends with its transaction. It costs no round trip.

    `search_path` is a list of quoted names. No statement is prepared.
    """

    def __init__(self, connection: AsyncConnection[Any], *, search_path: str, **options: Any) -> None:
        super().__init__(connection, **options)
        self._path = search_path

    def _maybe_prepare_gen(
        self, pgq: Any, *, prepare: bool | None = None, binary: bool | None = None
    ) -> PQGen[None]:
        if self._pgconn.transaction_status == pq.TransactionStatus.INERROR or self._conn._pipeline:
            if self._conn._pipeline:
                yield from self._conn._exec_command(self._set_config())
            yield from super()._maybe_prepare_gen(pgq, prepare=False, binary=binary)
            return
        if pgq.params or binary or (binary is None and self.format == pq.Format.BINARY):
            results = yield from self._pipelined(pgq, binary)
        else:
            # The text may hold several statements. Unlike a SELECT, SET can come before a choice of isolation.
            self._query = pgq
            self._pgconn.send_query(f"SET LOCAL search_path = {self._path}; ".encode() + pgq.query)
            results = yield from generators.execute(self._pgconn)
        self._check_results(results)
        self._set_results(results[1:])

    def _set_config(self) -> bytes:
        return f"SELECT pg_catalog.set_config('search_path', {sql.quote(self._path)}, true)".encode()

    def _pipelined(self, pgq: Any, binary: bool | None) -> PQGen[list[Any]]:
        """All that comes before a Sync is one transaction."""
        pgconn = self._pgconn
        pgconn.enter_pipeline_mode()
        pgconn.send_query_params(self._set_config(), None)
        self._execute_send(pgq, force_extended=True, binary=binary)
        pgconn.pipeline_sync()
        yield from generators.send(pgconn)
        results: list[Any] = []
        while not results or results[-1].status != pq.ExecStatus.PIPELINE_SYNC:
            results += yield from generators.fetch_many(pgconn)
            if pgconn.status != pq.ConnStatus.OK:
                raise OperationalError(pgconn.get_error_message() or "the connection was lost")
        pgconn.exit_pipeline_mode()
        return results[:-1]
