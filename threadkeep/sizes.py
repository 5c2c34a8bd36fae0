"""Estimates the memory that stored values take, without going over a growing list again each time."""

import random
from collections import deque
from collections.abc import Iterable, Sequence
from sys import getsizeof
from typing import Any, NamedTuple

_SHARED = frozenset({type(None), bool})
_FLAT = frozenset({str, bytes, int, float})
_PLAIN = frozenset({dict, list})
_EMPTY = getsizeof({})
_MODEL = 160  # the object, and what the allocator adds to its parts
_SAMPLE = 64
_COLLECTIONS = (list, tuple, set, frozenset, deque)


class Measured(NamedTuple):
    """`length` is that of a collection when it was measured, and `last` a list's last item then."""

    value: object
    bytes: int
    length: int = 0
    last: object = None
    shortcuts: int = 0
    """How often it has been measured in part since it was measured whole."""


class Estimate(NamedTuple):
    """Stands in for a value whose size has been worked out."""

    bytes: int


def estimated(value: object, stored_bytes: int) -> object:
    """A long list by a sample of its items, and no less than its stored form, which counts any large one."""
    if not isinstance(value, list) or len(value) < 4 * _SAMPLE:
        return value
    sample = random.Random(0).sample(value, _SAMPLE)
    return Estimate(max(size_of(sample) * len(value) // _SAMPLE, stored_bytes))


def measure(value: object, before: Measured | None = None) -> Measured:
    """A value's size. `before` is that of the value which it replaces, and saves work if this only adds to it."""
    if type(value) is Estimate:
        return Measured(value, value.bytes)
    if not isinstance(value, list | tuple):
        length = len(value) if isinstance(value, dict | set | deque) else 0
        same = before and before.value is value and before.length == length
        return before if before and same else Measured(value, size_of([value]), length)
    length, last = len(value), value[-1] if value else None
    if before and _continues(value, before):
        added = size_of(value[before.length :])
        return Measured(value, before.bytes + added, length, last, before.shortcuts + 1)
    return Measured(value, size_of(value), length, last)


def size_of(values: Iterable[object]) -> int:
    """It follows containers, dataclasses and pydantic models, and no other object: that could lead anywhere."""
    total, seen = 0, set()
    groups: list[Iterable[Any]] = [values]
    for group in groups:  # which grows meanwhile
        for value in group:
            # `__sizeof__` takes a fraction of the time of `getsizeof`.
            if (kind := type(value)) in _FLAT:
                total += value.__sizeof__()
            elif kind in _SHARED:
                continue
            elif kind in _PLAIN and not value:
                total += _EMPTY
            elif (place := id(value)) not in seen:
                seen.add(place)
                total += _follow(value, groups)
    return total


def _follow(value: Any, groups: list[Iterable[Any]]) -> int:
    """Add what an object holds to `groups`. Returns its own bytes."""
    kind = type(value)
    if issubclass(kind, dict):
        groups += value.keys(), value.values()
    elif issubclass(kind, _COLLECTIONS):
        groups.append(value)
    elif hasattr(kind, "__pydantic_fields_set__"):
        fields = value.__dict__
        groups.append(fields.values())
        if extra := value.__pydantic_extra__:
            groups.append((extra,))
        return int(_MODEL + fields.__sizeof__() + value.__pydantic_fields_set__.__sizeof__())
    elif hasattr(kind, "__dataclass_fields__"):
        groups.append([getattr(value, name, None) for name in kind.__dataclass_fields__])
    elif hasattr(kind, "nbytes") and getattr(value, "base", None) is not None:  # an array on another's memory
        return int(value.nbytes)
    return getsizeof(value, 0)


def _continues(items: Sequence[object], before: Measured) -> bool:
    """An item in the middle may have been replaced. So a list of n is measured whole after n / 2 shortcuts."""
    return before.shortcuts * 2 < before.length <= len(items) and items[before.length - 1] is before.last
