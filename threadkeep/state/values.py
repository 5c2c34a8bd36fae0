"""Copies of values: checked ones on their way into the state, and private ones on their way out."""

import copy
import dataclasses
from collections import deque
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from operator import is_
from typing import Any

from pydantic import BaseModel

from threadkeep._compat.pydantic import new_model
from threadkeep.database.codec import well_formed
from threadkeep.state import instances, numeric
from threadkeep.state.errors import Violation
from threadkeep.state.serde import MESSAGES, Recipe, Serializer

MAX_DEPTH = 64
MAX_MESSAGE_BYTES = 16 * 2**20
MAX_STATE_BYTES = 64 * 2**20
ITEM_BYTES = 32

_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


def too_large(what: str, limit: int) -> Violation:
    return Violation("", f"{what} is over the limit of {limit // 2**20} MiB; store a reference to it instead")


def normalize(value: Any, serde: Serializer) -> Any:
    """A copy that equals what storing and loading `value` gives. Raises a `Violation` if it can't be."""
    return _Normalizer(serde).copy(value, MAX_DEPTH)


class _Normalizer:
    """Walks one value, and counts the room that is left for it."""

    __slots__ = ("in_message", "room", "serde")

    def __init__(self, serde: Serializer) -> None:
        self.serde = serde
        self.room = MAX_STATE_BYTES
        self.in_message = False

    def copy(self, value: Any, depth: int) -> Any:
        cls = type(value)
        # Every item costs something, so that a structure which repeats itself runs out of room quickly.
        self.room -= len(value) + ITEM_BYTES if cls is str or cls is bytes else ITEM_BYTES
        if self.room < 0:
            if self.in_message:
                raise too_large("the message", MAX_MESSAGE_BYTES)
            raise too_large("the value", MAX_STATE_BYTES)
        if cls is str:
            return value if value.isascii() else self.text(value)
        if cls in _SCALARS:
            if cls is int and not -(2**63) <= value < 2**64:
                raise Violation("", "an integer beyond 64 bits cannot be stored; use a Decimal or a str")
            return value
        if depth == 0:
            raise Violation("", f"the value is nested more than {MAX_DEPTH} deep, or contains itself")
        if cls is dict or cls is list:
            return self.items(value, depth - 1) if value else cls()
        if cls in MESSAGES:
            return self.message(value, depth - 1)
        try:
            if cls in self.serde.models:
                fields, extras = instances.model_parts(value)
                return instances.build_model(
                    cls, self.items(fields, depth - 1), extras and self.items(extras, depth - 1)
                )
            return self.other(value, depth)
        except Exception as error:
            raise Violation.of(error) from None

    def other(self, value: Any, depth: int) -> Any:
        cls = type(value)
        if recipe := self.serde.describe(value):
            kind, arguments, extras = recipe
            copied = Recipe(kind, self.copy(arguments, depth), extras and self.copy(extras, depth))
            return self.serde.build(cls, copied)
        if isinstance(value, dict | list):
            # An attribute dict is its own `__dict__`, and loses nothing as a plain one.
            if (own := getattr(value, "__dict__", None)) and own != value:
                raise Violation("", f"a {cls.__name__} has attributes of its own; use a plain dict or list")
            return self.items(value, depth - 1)
        if isinstance(value, BaseException):
            raise Violation("", f"a {cls.__name__} cannot be stored; use its text")
        if (plain := numeric.plain_scalar(value)) is not value:
            return self.copy(plain, depth)
        return self.copy_bytes(value)

    def copy_bytes(self, value: Any) -> Any:
        stored = self.serde.dumps_typed(value)
        self.room -= len(stored[1])
        try:
            return self.serde.loads_typed(stored)
        except Exception:
            raise Violation("", f"a {type(value).__name__} cannot be stored") from None

    def items(self, value: Any, depth: int) -> Any:
        key: Any = None
        try:
            if isinstance(value, dict):
                entries = {}
                for key, item in value.items():
                    plain = type(key) is str and key.isascii() and len(key) < 64
                    entries[key if plain else self.copy(key, depth)] = (
                        None if item is None and plain else self.copy(item, depth)
                    )
                if len(entries) < len(value) and not self.in_message:
                    raise Violation("", "two keys are the same once they are stored")
                self.room -= ITEM_BYTES * len(entries)
                return entries
            items = []
            for key, item in enumerate(value):  # noqa: B007
                items.append(self.copy(item, depth))
            return items
        except Violation as violation:
            raise violation.under(str(key)[:64].encode(errors="replace").decode()) from None

    def message(self, message: Any, depth: int) -> Any:
        if not isinstance(message.content, str | list):
            raise Violation("content", "a message's content is a str or a list")
        outer, inside = self.room, self.in_message
        self.room = allowed = min(outer, MAX_MESSAGE_BYTES)
        self.in_message = True
        extra = message.__pydantic_extra__
        fields = self.items(message.__dict__, depth)
        message = new_model(type(message), fields, self.items(extra, depth) if extra else {})
        self.room, self.in_message = outer - (allowed - self.room), inside
        return message

    def text(self, text: str) -> str:
        try:
            self.room -= len(text.encode()) - len(text)
        except UnicodeEncodeError:
            if not self.in_message:
                raise Violation("", "the text has a lone surrogate, which no encoding can store") from None
            # Refusing would jam the thread on a reply or result that nobody can edit.
            text = well_formed(text)
        self.copy(None, 0)  # Checks the room that is left.
        return text


def clone(value: Any) -> Any:
    """A deep copy of a normalized value."""
    cls = type(value)
    if cls in _SCALARS:
        return value
    if cls is dict:
        return {k: v if type(v) in _SCALARS else clone(v) for k, v in value.items()} if value else {}
    if cls in MESSAGES:
        return new_model(cls, clone(value.__dict__), clone(value.__pydantic_extra__))
    if isinstance(value, list):
        return [clone(item) for item in value]
    if getattr(cls, "__deepcopy__", None) is BaseModel.__deepcopy__ and value.__pydantic_private__ is None:
        return new_model(cls, clone(vars(value)), clone(value.__pydantic_extra__), value.model_fields_set)
    return copy.deepcopy(value)


def private(value: Any) -> Any:
    """A copy that may be changed freely. A long list's items are copied only when they are read."""
    return LazyList(value) if isinstance(value, list) and len(value) > 8 else clone(value)


class LazyList(list[Any]):
    """A list that copies each of its source's items on first access."""

    __slots__ = ("_source",)

    def __init__(self, source: Any = ()) -> None:
        super().__init__(source)
        self._source: list[Any] = source if isinstance(source, list) else []

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[i] for i in range(*at.indices(len(self)))]
        item = super().__getitem__(at)
        at = int(at) % len(self)
        if at < len(self._source) and item is self._source[at]:
            item = clone(item)
            super().__setitem__(at, item)
        return item

    def __iter__(self) -> Iterator[Any]:
        at = 0
        while at < len(self):
            yield self[at]
            at += 1

    def __reversed__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self) - 1, -1, -1))

    def __radd__(self, other: Any) -> Any:
        self._own()
        return NotImplemented

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return list, (list(self),)

    def _own(self) -> None:
        for at in range(len(self._source)):
            self[at]
        self._source = []


def _owning(name: str) -> Any:
    def method(self: LazyList, *args: Any, **kwargs: Any) -> Any:
        self._own()
        return getattr(list, name)(self, *args, **kwargs)

    return method


# These move items, or hand them out unseen.
for _name in ["add", "mul", "rmul", "imul", "setitem", "delitem"]:
    setattr(LazyList, f"__{_name}__", _owning(f"__{_name}__"))
for _name in ["clear", "copy", "insert", "pop", "remove", "reverse", "sort"]:
    setattr(LazyList, _name, _owning(_name))


def same(a: Any, b: Any) -> bool:
    """Whether storing one value in place of the other would change nothing."""
    return type(a) is type(b) and _alike(a, b)


def _alike(a: Any, b: Any) -> bool:
    """`==` takes 1 for True, and overlooks a zone, a deque's limit and which of a model's fields were set."""
    if a is b:
        return True
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and (all(map(is_, a, b)) or all(map(_alike, a, b)))
    if type(a) is not type(b):
        return False
    if type(a) is dict:
        return a.keys() == b.keys() and all(_alike(item, b[key]) for key, item in a.items())
    if (parts := _parts(a)) is not None:
        return _alike(parts, _parts(b))
    try:
        return bool(a == b)
    except (TypeError, ValueError):  # Tables compare item by item.
        return False


def _parts(value: Any) -> list[Any] | None:
    """All that there is to a value for which `==` is not enough."""
    if type(value) in _SCALARS or type(value) in MESSAGES:
        return None
    if isinstance(value, tuple | deque):
        return [list(value), getattr(value, "maxlen", None)]
    if isinstance(value, dict):
        return [list(value.items()), getattr(value, "default_factory", None)]
    if isinstance(value, BaseModel):
        return list(instances.model_parts(value))
    if dataclasses.is_dataclass(type(value)):
        return list(instances.dataclass_parts(value))
    if isinstance(value, datetime | time | Decimal):
        return [repr(value)]
    if numeric.is_instance(value, "numpy", "ndarray"):
        return [value.dtype.str, value.shape, value.tobytes()]
    return None
