"""The `runtime.store` of a graph that brings none: LangGraph's Postgres store, on the App's pool."""

import asyncio
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

from langgraph.store.base import (
    BaseStore,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from threadkeep._compat.store import CustomStore
from threadkeep.database.pool import Connection, Transaction
from threadkeep.errors import UsageError
from threadkeep.memory import store_owners, vectors
from threadkeep.memory.bank import Bank, fence
from threadkeep.memory.item import ROOT, label
from threadkeep.memory.sealing import seal, unseal
from threadkeep.tables.batch import WriteBatch

_ALL = 2**31 - 1
# Holds a value that is no dict. Earlier stores of LangGraph took those, and graphs rely on it.
_BARE = "threadkeep:value"
_NOT_OURS = "$outside_threadkeep"


class _Stock(CustomStore):
    """LangGraph's store, with a filter that hides memories, and a search by meaning that needs no pgvector."""

    operators: ClassVar = {_NOT_OURS: ("split_part(store.prefix, '.', 1) <> %s", [ROOT])}


class GraphStore(BaseStore):
    """One run's store, or with no `batch` a client's. It neither shows nor changes the memories in its table.

    A tenant's items are stored under a namespace of its own, which its graphs never see.
    """

    def __init__(self, bank: Bank, user: str | None, batch: WriteBatch | None, tenant: str | None) -> None:
        self._bank = bank
        self._user = user
        self._tenant = tenant
        self._home: tuple[str, ...] = () if tenant is None else (ROOT, "tenants", label(tenant))
        self._batch = batch
        self._db = bank.db

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        try:
            here = asyncio.get_running_loop()
        except RuntimeError:
            here = None
        if (loop := self._db.loop) is None or loop is here:
            raise UsageError(
                "In an async node or tool, await the store's async methods, such as aget and aput."
            )
        return asyncio.run_coroutine_threadsafe(self.abatch(ops), loop).result()

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        bank, asked = self._bank, list(ops)
        sent, index = list(map(self._sent, asked)), None
        await bank.make_tables()
        if bank.embedder and not self._db.codec.cipher:
            dims = (await bank.model(bank.embedder)).dims
            index = {"dims": dims, "embed": bank.embedder.documents, "fields": bank.embedder.fields}
        results = await self._db.run(partial(self._send, sent, index))
        return list(map(self._received, asked, results))

    async def _send(self, ops: list[Op], index: Any, conn: Connection) -> list[Result]:
        stock = _Stock(conn, index=index)
        tx = Transaction(conn, self._db.codec)
        if index and any(isinstance(op, SearchOp) and op.query for op in ops):
            stock.distance = await vectors.distance(tx, "sv.embedding", "%s")
        if not (written := [(op.namespace, op.key) for op in ops if isinstance(op, PutOp)]):
            return await stock.abatch(ops)
        async with conn.transaction():
            results = await stock.abatch(ops)
            # The limit and the thread's lock come last, since the embedder may have taken long.
            await tx.rows(self._db.limit_stall, {}, prepare=False)
            await store_owners.note_writes(tx, self._user, self._tenant, written)
            await fence(tx, self._batch)
        return results

    def _sent(self, op: Op) -> Op:
        codec = self._db.codec
        if isinstance(op, ListNamespacesOp):
            return self._within_home(op)._replace(limit=_ALL, offset=0)
        if isinstance(op, SearchOp):
            op = op._replace(namespace_prefix=self._stored(op.namespace_prefix))
        else:
            op = op._replace(namespace=self._stored(op.namespace))
        if isinstance(op, PutOp) and op.value is not None:
            value: Any = op.value
            return op._replace(
                value=seal(codec, dict(value) if isinstance(value, Mapping) else {_BARE: value})
            )
        if not isinstance(op, SearchOp):
            return op
        if codec.cipher and op.query and self._bank.embedder:
            raise UsageError(
                "With encryption on, runtime.store cannot search by meaning. Memory's recall can."
            )
        if codec.cipher and op.filter:
            op = op._replace(filter=None, limit=_ALL, offset=0)
        return op if op.namespace_prefix else op._replace(filter={**(op.filter or {}), ROOT: {_NOT_OURS: 1}})

    def _stored(self, namespace: tuple[str, ...]) -> tuple[str, ...]:
        # Labels are joined with periods, and LangGraph refuses one inside a label only in `put`.
        if ".".join(namespace).split(".")[0] == ROOT:
            raise UsageError(f"The namespace {ROOT!r} holds users' memories. Use the memory tools or nodes.")
        return (*self._home, *namespace)

    def _within_home(self, op: ListNamespacesOp) -> ListNamespacesOp:
        home, given = self._home, op.match_conditions or ()
        suffixes = [each for each in given if each.match_type != "prefix"]
        # The stars keep a suffix from matching the labels of the home itself.
        starts = [each.path if each.match_type == "prefix" else ("*",) * len(each.path) for each in given]
        prefixes = [MatchCondition("prefix", (*home, *path)) for path in starts or [()]]
        depth = None if op.max_depth is None else len(home) + op.max_depth
        return op._replace(match_conditions=(*prefixes, *suffixes), max_depth=depth)

    def _received(self, op: Op, result: Any) -> Any:
        depth = len(self._home)
        if isinstance(op, ListNamespacesOp):
            own = [namespace[depth:] for namespace in result if namespace[:depth] == self._home]
            return [namespace for namespace in own if namespace[:1] != (ROOT,)][op.offset :][: op.limit]
        items = [
            item for item in (result if isinstance(result, list) else [result]) if isinstance(item, Item)
        ]
        for item in items:
            item.namespace, item.value = item.namespace[depth:], unseal(self._db.codec, item.value)
        if isinstance(op, SearchOp) and op.filter and self._db.codec.cipher:
            # Postgres cannot read the values, so LangGraph's in-memory store applies the filter.
            opened = InMemoryStore()
            opened.batch(PutOp(("all",), str(place), item.value) for place, item in enumerate(result))
            kept = opened.search(("all",), filter=op.filter, limit=op.limit, offset=op.offset)
            result = [result[int(item.key)] for item in kept]
        for item in items:
            item.value = item.value.get(_BARE, item.value)
        return result
