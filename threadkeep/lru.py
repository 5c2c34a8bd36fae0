"""Caches of recent threads. All of a process's share one budget of bytes."""

import os
import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary, ref

from threadkeep.errors import UsageError
from threadkeep.sizes import Measured, measure

V = TypeVar("V")

ENVIRONMENT = "THREADKEEP_CACHE_MB"
DEFAULT_MB = 64
_OVERHEAD = 2048  # of an entry, apart from what it holds


def _configured_limit() -> int:
    given = os.environ.get(ENVIRONMENT, "").strip() or str(DEFAULT_MB)
    if not given.isdecimal():
        raise UsageError(f"${ENVIRONMENT} is a whole number of megabytes, such as 256; got {given!r}.")
    return int(given) << 20


@dataclass(frozen=True)
class _Entry:
    value: Any
    parts: dict[str, Measured]


class _Budget:
    """The size of each entry of each cache, oldest first. It keeps no cache alive."""

    def __init__(self) -> None:
        self.limit = _configured_limit()
        self.lock = threading.RLock()
        self.sizes: OrderedDict[tuple[ref[LRUCache[Any]], str], int] = OrderedDict()
        self.total = 0
        self.latest = WeakValueDictionary[str, _Entry]()
        """Each thread's last entry, in whichever cache. Another cache may be about to hold the same messages."""

    def after_fork(self) -> None:
        """Another thread may have been halfway through a change."""
        self.lock, self.total = threading.RLock(), sum(self.sizes.values())

    def trim(self, newest: str) -> None:
        """The newest thread stays whatever its size, or each of its steps would start from nothing."""
        while self.total > self.limit:
            if (oldest := next((place for place in self.sizes if place[1] != newest), None)) is None:
                return
            self.total -= self.sizes.pop(oldest)
            if (cache := oldest[0]()) is not None:
                cache.pop(oldest[1])


BUDGET = _Budget()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=BUDGET.after_fork)


class LRUCache(Generic[V]):
    """Drops the entry that was `put` longest ago, when it has more than `size` or the budget is used up."""

    def __init__(self, size: int = 256) -> None:
        self._size = size
        self._entries: OrderedDict[str, _Entry] = OrderedDict()

    def get(self, key: str) -> V | None:
        entry = self._entries.get(key)
        return entry.value if entry else None

    def put(self, key: str, value: V, holds: Mapping[str, object] | None = None, extra: int = 0) -> V:
        """`holds` names the large things that `value` keeps alive. Left out, they are those of the last `put`.

        Only what they have gained since then is measured. `extra` is further bytes, which the caller has counted.
        """
        parts = entry.parts if (entry := self._entries.get(key)) else {}
        if holds is not None:
            known = other.parts | parts if (other := BUDGET.latest.get(key)) else parts
            parts = {name: measure(held, known.get(name)) for name, held in holds.items()}
        size = _OVERHEAD + extra + sum(part.bytes for part in parts.values())
        with BUDGET.lock:
            self.pop(key)
            self._entries[key] = BUDGET.latest[key] = _Entry(value, parts)
            BUDGET.sizes[ref(self), key] = size
            BUDGET.total += size
            if len(self._entries) > self._size:
                self.pop(next(iter(self._entries)))
            BUDGET.trim(key)
        return value

    def pop(self, key: str, default: V | None = None) -> V | None:
        with BUDGET.lock:
            BUDGET.total -= BUDGET.sizes.pop((ref(self), key), 0)
            entry = self._entries.pop(key, None)
        return entry.value if entry else default

    def clear(self) -> None:
        with BUDGET.lock:
            for key in list(self._entries):
                self.pop(key)
