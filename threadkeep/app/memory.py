"""`app.memory`."""

import builtins
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from threadkeep.app.blocking import Facade, blocking
from threadkeep.database.filters import Filters, Paging
from threadkeep.database.ids import checked_name
from threadkeep.errors import UsageError
from threadkeep.exports import lists_options
from threadkeep.memory import records
from threadkeep.memory.bank import Bank
from threadkeep.memory.item import Draft, Kind, Memory, MemoryScope, Owner, Source

_FIELDS = ("text", "data", "kind", "source", "thread_id")


class AsyncMemories:
    """`app.memory`. It acts for any user, so check who is asking before you call it."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank

    async def remember(
        self,
        text: str | None = None,
        *,
        user: str | None = None,
        tenant: str | None = None,
        shared: bool = False,
        data: dict[str, Any] | None = None,
        kind: Kind = "semantic",
        source: Source = "user",
        thread_id: str | None = None,
    ) -> Memory:
        """Store a memory for a user, or with `shared` for a whole tenant. A repeat returns the first one."""
        draft = Draft(text=text, data=data, kind=kind, source=source, thread_id=thread_id)
        return (await self._bank.remember(_owner(user, tenant, shared), [draft]))[0]

    async def remember_many(
        self,
        items: Iterable[str | Mapping[str, Any]],
        *,
        user: str | None = None,
        tenant: str | None = None,
        shared: bool = False,
    ) -> builtins.list[Memory]:
        """Store several memories, each a text or a dict of `remember`'s arguments. All are checked first."""
        if isinstance(items, str | Mapping):
            raise UsageError("remember_many takes a list. Put this one in a list, or use remember.")
        given = [item if isinstance(item, Mapping) else {"text": item} for item in items]
        if unknown := [key for item in given for key in item if key not in _FIELDS]:
            raise UsageError(f"A memory has no {unknown[0]!r}. It has {', '.join(_FIELDS)}.")
        return await self._bank.remember(_owner(user, tenant, shared), [Draft(**item) for item in given])

    async def recall(
        self,
        query: str,
        *,
        user: str | None = None,
        tenant: str | None = None,
        shared: bool = False,
        kind: Kind | None = None,
        limit: int = 5,
    ) -> builtins.list[Memory]:
        """The best matches among what a run for `user` would search, or with `shared` among shared ones alone."""
        owners = dict.fromkeys([_owner(None, tenant, True), _owner(user, tenant, shared)])
        return await self._bank.recall([*owners], query, kind, limit)

    async def forget(
        self, id: str, *, user: str | None = None, tenant: str | None = None, by: str | None = None
    ) -> Memory:
        """Delete what a memory says, for good. With `user` or `tenant`, anyone else's memory is not found."""
        by = None if by is None else checked_name("by", by)
        return await self._bank.forget((await self.get(id, user=user, tenant=tenant)).id, None, by)

    async def get(self, id: str, *, user: str | None = None, tenant: str | None = None) -> Memory:
        """A memory, by its id or its first 8 characters. With `user` or `tenant`, anyone else's memory is not found."""
        owner = _owner(user, tenant, user is None)
        return await records.get(self._bank.db, id, None if user is None else [owner], owner.tenant)

    @lists_options
    async def list(
        self,
        user: str | None = None,
        *,
        tenant: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        scope: MemoryScope | None = None,
        kind: Kind | None = None,
        thread_id: str | None = None,
        forgotten: bool = False,
        **page: Unpack[Paging],
    ) -> builtins.list[Memory]:
        """Memories, or the forgotten ones, oldest first. `metadata` is that of the thread that they came from."""
        filters = Filters(user=user, tenant=tenant, metadata=metadata, **page)
        return await records.search(
            self._bank.db, scope=scope, kind=kind, thread_id=thread_id, forgotten=forgotten, **filters
        )


class Memories(Facade[AsyncMemories]):
    remember = blocking(AsyncMemories.remember)
    remember_many = blocking(AsyncMemories.remember_many)
    recall = blocking(AsyncMemories.recall)
    forget = blocking(AsyncMemories.forget)
    get = blocking(AsyncMemories.get)
    list = blocking(AsyncMemories.list)


def _owner(user: str | None, tenant: str | None, shared: bool) -> Owner:
    if (user is None) != bool(shared):
        raise UsageError("Say whose memory it is: either a user, or shared for one that every run may read.")
    tenant = None if tenant is None else checked_name("tenant", tenant)
    return Owner.shared(tenant) if shared else Owner("user", checked_name("user", user), tenant)
