"""Values to bytes and back, in the stock wire format, with nothing lost and only declared classes loaded.

Where the stock serializer loses something (a tuple, a time zone, a key's type, a nested model's class),
this one spells the value as a constructor call, which the stock serializer also reads. What no constructor
takes follows the arguments, where the stock serializer does not look.
"""

import dataclasses
import importlib
import threading
from collections import deque
from datetime import datetime, timezone
from enum import Enum
from operator import is_
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import ormsgpack
from langchain_core import messages as lc
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Interrupt, Send
from pydantic import BaseModel, RootModel

from threadkeep._compat.langgraph import (
    SAFE_MSGPACK_TYPES,
    DeltaSnapshot,
    msgpack_default,
    msgpack_ext_hook,
)
from threadkeep._compat.pydantic import new_model
from threadkeep.state import instances, numeric
from threadkeep.state.declared import Declared
from threadkeep.state.errors import UnreadableThread, Violation

ONE_ARG, ARGS, KEYWORDS, METHOD, MODEL_V1, MODEL, ARRAY, SNAPSHOT, TRANSCRIPT = range(9)

# How msgpack starts a list whose length takes two bytes, and a list and a dict whose length takes four.
_SHORT_ARRAY, _ARRAY, _MAP = b"\xdc", b"\xdd", b"\xdf"

_OPTIONS = (
    ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    | ormsgpack.OPT_PASSTHROUGH_TUPLE
    | ormsgpack.OPT_PASSTHROUGH_UUID
    | ormsgpack.OPT_REPLACE_SURROGATES
)
BUILTINS = {("builtins", "tuple"), ("builtins", "dict"), *SAFE_MSGPACK_TYPES}
# How an instance of a subclass becomes the plain type.
_BASES: dict[type, Any] = {
    list: list.copy,
    dict: dict,
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
}
_CLOCK = ("year", "month", "day", "hour", "minute", "second", "microsecond", "tzinfo", "fold")

# The plain message classes, each with its fields' defaults.
MESSAGES: dict[type, dict[str, Any]] = {
    type(blank): blank.__dict__ | {"id": None}
    for blank in (
        lc.HumanMessage(""),
        lc.AIMessage(""),
        lc.SystemMessage(""),
        lc.ToolMessage("", tool_call_id=""),
        lc.RemoveMessage(""),
    )
}
_MESSAGE_NAMED = {(cls.__module__, cls.__name__): cls for cls in MESSAGES}
_MUTABLE = {cls: [k for k, v in fields.items() if v in ([], {})] for cls, fields in MESSAGES.items()}
_ALWAYS = frozenset({"content", "type", "id", "tool_call_id"})
# ormsgpack drops what a hook raises, so the hook leaves it here.
_dropped = threading.local()


class Boxed(NamedTuple):
    """Keeps a scalar out of a checkpoint's JSON, which would change it. It is stored as the scalar."""

    value: Any


class Packed(NamedTuple):
    """A value that nobody will change, with its stored form. It is stored as the value."""

    value: Any
    kind: str
    data: bytes


class Accepted(dict[str, Any]):
    """A run's input, whose fields have been checked for `schema`, and packed."""

    __slots__ = ("packed", "schema")

    def __init__(self, schema: object, packed: dict[str, Packed]) -> None:
        super().__init__((name, field.value) for name, field in packed.items())
        self.schema, self.packed = schema, packed

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Recipe(NamedTuple):
    """How to rebuild a value: a kind of call, its arguments, and what to set on the result."""

    kind: int
    arguments: Any
    extras: dict[str, Any] | None = None


class Serializer(SerializerProtocol):
    """An App's serializer. It raises rather than store what it could not load, or load something else."""

    def __init__(self) -> None:
        self.declared = Declared()
        self.models: set[type] = set()
        """The pydantic classes that have been described. There may be thousands of each in one value."""
        self._stock = JsonPlusSerializer(allowed_msgpack_modules=None)

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        if type(obj) is Packed:
            return obj.kind, obj.data
        if type(obj) is Accepted:
            entries = (self._pack(name) + self._inside(field) for name, field in obj.packed.items())
            return "msgpack", _header(_MAP, len(obj)) + b"".join(entries)
        if type(obj) is Boxed:
            obj = obj.value
        elif type(obj) is tuple and obj and isinstance(obj[0], Interrupt):
            obj = list(obj)
        if obj is None or type(obj) is bytes:
            return self._stock.dumps_typed(obj)
        return "msgpack", self._pack(obj)

    def packed(self, value: Any, before: Packed | None = None) -> Packed:
        """Of a list that only adds to the one `before`, only the new items are packed."""
        if not (before and _adds_to(before.value, value)):
            return Packed(value, *self.dumps_typed(value))
        added = value[len(before.value) :]
        data = _header(_ARRAY, len(value)) + _items(before.data) + _items(self._pack(added))
        return Packed(value, before.kind, data)

    def _inside(self, packed: Packed) -> bytes:
        """A value as part of another. By themselves, `None` and bytes have formats of their own."""
        return packed.data if packed.kind == "msgpack" else self._pack(packed.value)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        try:
            if data[0] == "msgpack":
                return self._unpack(data[1])
            if data[0] in ("null", "bytes", "bytearray"):
                return self._stock.loads_typed(data)
            raise Violation("", f"a stored value is in the {data[0]} format, which can name any class")
        except (Violation, ValueError) as error:
            raise UnreadableThread(f"The thread cannot be read: {error}. Nothing was changed.") from error

    def describe(self, value: Any) -> Recipe | None:
        """How to rebuild a container or an instance of a user's class."""
        cls = type(value)
        if recipe := _standard(value):
            return recipe
        if isinstance(value, BaseException):
            return None
        if isinstance(value, BaseModel):
            recipe = Recipe(MODEL, *instances.model_parts(value))
        elif isinstance(value, Enum):
            recipe = Recipe(ONE_ARG, value.value)
        elif dataclasses.is_dataclass(cls):
            recipe = Recipe(KEYWORDS, *instances.dataclass_parts(value))
        elif hasattr(cls, "_asdict"):
            recipe = Recipe(KEYWORDS, value._asdict())
        elif hasattr(cls, "get_secret_value"):
            recipe = Recipe(ONE_ARG, value.get_secret_value())
        else:
            return None
        if (cls.__module__, cls.__name__) not in BUILTINS:
            self.declared.check(cls)
        if recipe.kind == MODEL:
            self.models.add(cls)
        return recipe

    def build(self, cls: Any, recipe: Recipe) -> Any:
        """The value that `describe` described."""
        kind, arguments, extras = recipe
        if kind == ONE_ARG:
            return instances.build_dict(arguments, extras) if extras else cls(arguments)
        if cls is Send:
            return Send(*arguments[:2], timeout=arguments[2] if arguments[2:] else None)
        if kind == ARGS:
            return cls(*arguments)
        if kind == MODEL:
            return instances.build_model(cls, arguments, extras or {})
        if dataclasses.is_dataclass(cls) and cls is not Interrupt:
            return instances.build_dataclass(cls, arguments, extras or {})
        return cls(**arguments)

    def _pack(self, value: Any, options: int = _OPTIONS) -> bytes:
        try:
            return ormsgpack.packb(value, default=self._on_object, option=options)
        except TypeError as error:
            fault = vars(_dropped).pop("error", error)
            if fault is error and options == _OPTIONS and "key" in str(error):
                return self._pack(self._with_keys(value), _OPTIONS | ormsgpack.OPT_NON_STR_KEYS)
            raise Violation.of(fault) from None

    def _on_object(self, value: Any) -> Any:
        try:
            return self._extend(value)
        except Exception as error:
            _dropped.error = error
            raise

    def _with_keys(self, value: Any) -> Any:
        """Spell as a list of pairs each dict with a key that would come back as another type."""
        if isinstance(value, list):
            return [self._with_keys(item) for item in value]
        if not isinstance(value, dict) or type(value) in instances.DICTS.values():
            return value
        if all(type(key) in (str, int, bool, float, bytes, type(None)) for key in value):
            return {key: self._with_keys(item) for key, item in value.items()}
        return ormsgpack.Ext(ONE_ARG, self._pack(["builtins", "dict", [list(p) for p in value.items()]]))

    def _extend(self, value: Any) -> Any:
        cls = type(value)
        if (defaults := MESSAGES.get(cls)) is not None:
            fields = {k: v for k, v in value.__dict__.items() if k in _ALWAYS or v != defaults.get(k)}
            return self._call(MODEL, cls, fields | (value.__pydantic_extra__ or {}))
        if cls in self.models:
            return self._call(MODEL, cls, *instances.model_parts(value))
        if cls is DeltaSnapshot:
            return ormsgpack.Ext(SNAPSHOT, self._pack(value.value))
        recipe = self.describe(value)
        if recipe is None:
            return self._simplified(value)
        # The stock serializer stores these as plain dicts, and so reads them.
        return self._call(recipe.kind, dict if cls in instances.DICTS.values() else cls, *recipe[1:])

    def _call(self, kind: int, cls: type, arguments: Any, extras: Any = None) -> Any:
        row = [cls.__module__, cls.__qualname__, arguments]
        return ormsgpack.Ext(kind, self._pack([*row, extras] if extras else row))

    def _simplified(self, value: Any) -> Any:
        """A value that has no recipe, in a form that msgpack or the stock serializer has."""
        if (plain := numeric.plain_scalar(value)) is not value:
            return plain
        if numeric.is_instance(value, "numpy", "ndarray"):
            return ormsgpack.Ext(ARRAY, self._pack(numeric.array_row(value)))
        for base, exact in _BASES.items():
            if isinstance(value, base):
                return exact(value)
        try:
            return repr(value) if isinstance(value, BaseException) else msgpack_default(value)
        except TypeError:
            raise Violation("", f"a {type(value).__name__} cannot be stored") from None

    def _unpack(self, data: bytes) -> Any:
        try:
            return ormsgpack.unpackb(data, ext_hook=self._on_extension, option=ormsgpack.OPT_NON_STR_KEYS)
        except ValueError as error:
            raise Violation.of(vars(_dropped).pop("error", error)) from None

    def _on_extension(self, kind: int, data: bytes) -> Any:
        try:
            if kind not in (ARRAY, TRANSCRIPT):
                return self._revive(kind, self._unpack(data))
            if (value := msgpack_ext_hook(kind, data)) is None:
                raise Violation("", "a stored array cannot be loaded; it needs numpy, and holds no objects")
            return value
        except Exception as error:
            _dropped.error = error
            raise

    def _revive(self, kind: int, row: Any) -> Any:
        if kind == SNAPSHOT:
            return DeltaSnapshot(row)
        module, name, arguments = row[:3]
        if kind == MODEL and (message := _MESSAGE_NAMED.get((module, name))):
            return _message(message, arguments)
        if kind == METHOD and [module, name, *row[3:]] == ["datetime", "datetime", "fromisoformat"]:
            return datetime.fromisoformat(arguments)
        if kind not in (ONE_ARG, ARGS, KEYWORDS, MODEL):
            raise Violation("", f"a stored {module}.{name} is in a form that is not loaded")
        if (module, name) in BUILTINS:
            cls = getattr(importlib.import_module(module.removesuffix("._local")), name)
        else:
            cls = self.declared.find(module, name)
        try:
            extras = row[3] if len(row) > 3 else None
            # The stock serializer names a method there, and has written nested models as dicts.
            if isinstance(extras, str):
                fields = {"root": arguments} if issubclass(cls, RootModel) else arguments
                return instances.validated_model(cls, fields)
            return self.build(cls, Recipe(kind, arguments, extras))
        except Exception as error:
            raise Violation("", f"a stored {name} no longer fits its class ({Violation.of(error)})") from None


def _adds_to(old: Any, new: Any) -> bool:
    return type(old) is type(new) is list and len(old) < len(new) and all(map(is_, old, new))


def _header(kind: bytes, length: int) -> bytes:
    return kind + length.to_bytes(4)


def _items(array: bytes) -> bytes:
    """A packed list without its header, whose first byte tells how long that is."""
    return array[{_ARRAY: 5, _SHORT_ARRAY: 3}.get(array[:1], 1) :]


def _standard(value: Any) -> Recipe | None:
    """The recipe of a value that needs no declaring, if the stock serializer would lose a part of it."""
    cls = type(value)
    if cls is deque and value.maxlen is not None:
        return Recipe(ARGS, [list(value), value.maxlen])
    if cls in (tuple, set, frozenset, deque):
        return Recipe(ONE_ARG, list(value))
    if cls in instances.DICTS.values():
        return Recipe(ONE_ARG, dict(value), instances.dict_extras(value))
    if cls is datetime and (value.fold or _has_name(value.tzinfo)):
        return Recipe(KEYWORDS, {name: getattr(value, name) for name in _CLOCK})
    if isinstance(value, Send):
        timeout = [] if value.timeout is None else [value.timeout]
        return Recipe(ARGS, [value.node, value.arg, *timeout])
    return None


def _has_name(zone: Any) -> bool:
    if type(zone) is timezone:
        return zone.tzname(None) != timezone(zone.utcoffset(None)).tzname(None)
    return isinstance(zone, ZoneInfo)


def _message(cls: type, stored: dict[str, Any]) -> Any:
    defaults = MESSAGES[cls]
    fields = defaults | stored
    for name in _MUTABLE[cls]:
        if name not in stored:
            fields[name] = defaults[name].copy()
    extra = (
        {name: fields.pop(name) for name in list(fields)[len(defaults) :]}
        if len(fields) > len(defaults)
        else {}
    )
    return new_model(cls, fields, extra)


def boxed(values: dict[str, Any], *, everything: bool = False) -> dict[str, Any]:
    """Channel values, with each scalar that Postgres's JSON would change or reject in a box, or with every one."""
    if everything:
        return {name: Boxed(v) if isinstance(v, str | int | float) else v for name, v in values.items()}
    return {name: Boxed(value) if _unfit(value) else value for name, value in values.items()}


def _unfit(value: Any) -> bool:
    cls = type(value)
    if cls is float:
        return not abs(value) < 1e16 or (value == 0 and str(value) == "-0.0")
    if cls is str:
        return "\0" in value
    return cls is not int and cls is not bool and isinstance(value, str | int | float)
