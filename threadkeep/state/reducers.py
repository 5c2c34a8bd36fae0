"""Reducers: how a node's update is combined with a field's value. None of them changes its arguments."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from threadkeep.errors import UsageError

T = TypeVar("T")


def append(current: list[T] | None, update: list[T] | T) -> list[T]:
    """Add a list of items, or one item, to the end."""
    return [*(current or ()), *(update if isinstance(update, list) else [update])]


def merge(current: Mapping[str, T] | None, update: Mapping[str, T]) -> dict[str, T]:
    """Set the update's keys, and keep the others."""
    return {**(current or {}), **update}


def add(current: Any, update: Any) -> Any:
    """Add a number to a total."""
    return update if current is None else current + update


def keep_last(count: int) -> Callable[[Any, Any], list[Any]]:
    """Append, and keep only the newest `count` items."""
    if not isinstance(count, int) or count < 1:
        raise UsageError(f"keep_last needs a whole number of 1 or more, not {count!r}.")
    return lambda current, update: append(current, update)[-count:]


def union(current: list[T] | None, update: list[T] | T) -> list[T]:
    """Append the items that are not there yet."""
    return list(dict.fromkeys(append(current, update)))
