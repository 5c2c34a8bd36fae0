"""Values to bytes and back, in the stock wire format, with nothing lost and only declared classes loaded.

Where the stock serializer loses something (a tuple, a time zone, a key's type, a nested model's class),
this one spells the value as a constructor call, which the stock serializer also reads.
"""

import dataclasses
import importlib
import threading
from collections import deque
from datetime import datetime
from enum import Enum
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import ormsgpack
from langchain_core import messages as lc
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Interrupt, Send
from pydantic import BaseModel, RootModel

from threadkeep.state._langgraph import (
    SAFE_MSGPACK_TYPES,
    _DeltaSnapshot,
    _msgpack_default,
    _msgpack_ext_hook,
)
from threadkeep.state.declared import Declared
from threadkeep.state.errors import UnreadableThread, Violation

ONE_ARG, ARGS, KEYWORDS, METHOD, MODEL_V1, MODEL, ARRAY, SNAPSHOT, TRANSCRIPT = range(9)

_OPTIONS = (
    ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_TUPLE
    | ormsgpack.OPT_PASSTHROUGH_UUID
    | ormsgpack.OPT_REPLACE_SURROGATES
)
BUILTINS = {("builtins", "tuple"), ("builtins", "dict"), *SAFE_MSGPACK_TYPES}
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
_set = object.__setattr__
# ormsgpack drops what a hook raises, so the hook leaves it here.
_dropped = threading.local()


class Boxed(NamedTuple):
    """Keeps a scalar out of a checkpoint's JSON, which would change it. It is stored as the scalar."""

    value: Any


def new_message(cls: Any, fields: dict[str, Any], extra: dict[str, Any]) -> Any:
    """A message from all of its fields, without validation."""
    message = cls.__new__(cls)
    _set(message, "__dict__", fields)
    _set(message, "__pydantic_fields_set__", set(fields))
    _set(message, "__pydantic_extra__", extra)
    _set(message, "__pydantic_private__", None)
    return message


class Serializer(SerializerProtocol):
    """Raises a `ThreadkeepError` rather than store what it could not load, or load something else."""

    def __init__(self) -> None:
        self.declared = Declared()
        self._stock = JsonPlusSerializer(allowed_msgpack_modules=None)

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        if type(obj) is Boxed:
            obj = obj.value
        elif type(obj) is tuple and obj and isinstance(obj[0], Interrupt):
            obj = list(obj)
        if obj is None or type(obj) is bytes:
            return self._stock.dumps_typed(obj)
        return "msgpack", self._pack(obj)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        try:
            if data[0] == "msgpack":
                return self._unpack(data[1])
            if data[0] in ("null", "bytes", "bytearray"):
                return self._stock.loads_typed(data)
            raise Violation("", f"a stored value is in the {data[0]} format, which can name any class")
        except (Violation, ValueError) as error:
            raise UnreadableThread(f"The thread cannot be read: {error}. Nothing was changed.") from error

    def describe(self, value: Any) -> tuple[int, Any] | None:
        """How to rebuild a container or an instance of a user's class: a kind of call and its arguments."""
        cls = type(value)
        if isinstance(value, BaseException):
            return None
        if cls in (tuple, set, frozenset, deque):
            return ONE_ARG, list(value)
        if cls is datetime and (value.fold or isinstance(value.tzinfo, ZoneInfo)):
            return KEYWORDS, {name: getattr(value, name) for name in _CLOCK}
        if isinstance(value, BaseModel):
            call: tuple[int, Any] = MODEL, {**value.__dict__, **(value.__pydantic_extra__ or {})}
            for name in value.__dict__.keys() - cls.model_fields.keys():
                del call[1][name]
        elif isinstance(value, Enum):
            call = ONE_ARG, value.value
        elif isinstance(value, Send):
            timeout = [] if value.timeout is None else [value.timeout]
            return ARGS, [value.node, value.arg, *timeout]
        elif dataclasses.is_dataclass(cls):
            call = KEYWORDS, {field.name: getattr(value, field.name) for field in dataclasses.fields(cls)}
        elif hasattr(cls, "_asdict"):
            call = KEYWORDS, value._asdict()
        elif hasattr(cls, "get_secret_value"):
            call = ONE_ARG, value.get_secret_value()
        else:
            return None
        if (cls.__module__, cls.__name__) not in BUILTINS:
            self.declared.check(cls)
        return call

    def build(self, kind: int, cls: Any, arguments: Any) -> Any:
        """The value that `describe` described."""
        if kind == ONE_ARG:
            return cls(arguments)
        if cls is Send:
            return Send(*arguments[:2], timeout=arguments[2] if arguments[2:] else None)
        if kind == ARGS:
            return cls(*arguments)
        if kind == KEYWORDS:
            return _instance(cls, arguments)
        model = _model(cls, arguments)
        # These fields were validated once already, and a validator may change a value each time.
        for name, value in arguments.items():
            if name in model.__dict__ and type(model.__dict__[name]) is type(value):
                model.__dict__[name] = value
        return model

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
        if not isinstance(value, dict):
            return value
        if all(type(key) in (str, int, bool, float, bytes, type(None)) for key in value):
            return {key: self._with_keys(item) for key, item in value.items()}
        return ormsgpack.Ext(ONE_ARG, self._pack(["builtins", "dict", [list(p) for p in value.items()]]))

    def _extend(self, value: Any) -> Any:
        cls = type(value)
        if (defaults := MESSAGES.get(cls)) is not None:
            fields = {k: v for k, v in value.__dict__.items() if k in _ALWAYS or v != defaults.get(k)}
            call: tuple[int, Any] | None = MODEL, fields | (value.__pydantic_extra__ or {})
        elif cls is _DeltaSnapshot:
            return ormsgpack.Ext(SNAPSHOT, self._pack(value.value))
        else:
            call = self.describe(value)
        if call is not None:
            return ormsgpack.Ext(call[0], self._pack([cls.__module__, cls.__qualname__, call[1]]))
        try:
            return repr(value) if isinstance(value, BaseException) else _msgpack_default(value)
        except TypeError:
            raise Violation("", f"a {cls.__name__} cannot be stored") from None

    def _unpack(self, data: bytes) -> Any:
        try:
            return ormsgpack.unpackb(data, ext_hook=self._on_extension, option=ormsgpack.OPT_NON_STR_KEYS)
        except ValueError as error:
            raise Violation.of(vars(_dropped).pop("error", error)) from None

    def _on_extension(self, kind: int, data: bytes) -> Any:
        try:
            if kind in (ARRAY, TRANSCRIPT):
                return _msgpack_ext_hook(kind, data)
            return self._revive(kind, self._unpack(data))
        except Exception as error:
            _dropped.error = error
            raise

    def _revive(self, kind: int, row: Any) -> Any:
        if kind == SNAPSHOT:
            return _DeltaSnapshot(row)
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
            if kind == MODEL and len(row) > 3:  # The stock serializer wrote it, with nested models as dicts.
                return _model(cls, {"root": arguments} if issubclass(cls, RootModel) else arguments)
            return self.build(kind, cls, arguments)
        except Exception as error:
            raise Violation("", f"a stored {name} no longer fits its class ({Violation.of(error)})") from None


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
    return new_message(cls, fields, extra)


def _model(cls: Any, fields: dict[str, Any]) -> Any:
    if issubclass(cls, RootModel):
        return cls.model_validate(fields["root"])
    if cls.model_config.get("extra") != "allow":
        fields = {name: value for name, value in fields.items() if name not in cls.model_computed_fields}
        for name in fields.keys() - cls.model_fields.keys():
            raise Violation(name, "the class has no such field")
    return cls.model_validate(dict(fields), by_name=True, by_alias=False)


def _instance(cls: Any, fields: dict[str, Any]) -> Any:
    if not dataclasses.is_dataclass(cls) or cls is Interrupt:
        return cls(**fields)
    late = {field.name for field in dataclasses.fields(cls) if not field.init}
    instance = cls(**{name: value for name, value in fields.items() if name not in late})  # type: ignore[operator]
    for name, value in fields.items():  # `__post_init__` has had its turn already.
        _set(instance, name, value)
    return instance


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
