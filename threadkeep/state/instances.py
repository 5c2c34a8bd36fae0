"""Takes pydantic models, dataclasses and special dicts apart, and puts them together as they were.

Besides its fields, an instance has `extras`: what its constructor cannot be told, such as private attributes.
"""

import copy
import dataclasses
from collections import Counter, OrderedDict, defaultdict, deque
from decimal import Decimal
from functools import cached_property, lru_cache
from types import GenericAlias
from typing import Any

from pydantic import BaseModel, ConfigDict, PydanticUserError, RootModel, TypeAdapter

from threadkeep._compat.pydantic import validation_runs_code
from threadkeep.state.errors import Violation

Fields = dict[str, Any]

DICTS: dict[str, type] = {cls.__name__: cls for cls in (Counter, OrderedDict, defaultdict)}
_FACTORIES = {
    cls.__name__: cls for cls in (list, dict, set, tuple, int, float, bool, str, Decimal, deque, Counter)
}
_UNSET = "__unset__"


def dict_extras(value: dict[Any, Any]) -> Fields:
    """What tells one of `DICTS` from a plain dict."""
    extras = {"class": type(value).__name__}
    if (factory := getattr(value, "default_factory", None)) is not None:
        if factory not in _FACTORIES.values():
            raise Violation("", "a defaultdict's factory cannot be stored unless it is a type such as list")
        extras["factory"] = factory.__name__
    return extras


def build_dict(items: dict[Any, Any], extras: Fields) -> Any:
    value = DICTS[extras["class"]]()
    value.update(items)
    if "factory" in extras:
        value.default_factory = _FACTORIES[extras["factory"]]
    return value


def model_parts(model: BaseModel) -> tuple[Fields, Fields]:
    """A model's fields and extras. Do not change them: they may be the model's own."""
    held, declared, given = vars(model), _field_names(type(model)), model.__pydantic_fields_set__
    if held.keys() == declared == given and not (model.__pydantic_private__ or model.__pydantic_extra__):
        return held, {}
    fields = {name: value for name, value in held.items() if name in declared}
    extras = _attributes(model, fields) | (model.__pydantic_private__ or {})
    if unset := [name for name in fields if name not in given]:
        extras[_UNSET] = unset
    return fields | (model.__pydantic_extra__ or {}), extras


def validated_model(cls: Any, fields: Fields) -> Any:
    """A model as its class makes it of these fields."""
    if RootModel in cls.__mro__:
        return cls.model_validate(fields["root"])
    if not fields.keys() <= _field_names(cls) and cls.model_config.get("extra") != "allow":
        fields = {name: value for name, value in fields.items() if name not in cls.model_computed_fields}
        for name in fields.keys() - _field_names(cls):
            raise Violation(name, "the class has no such field")
    return cls.model_validate(dict(fields), by_name=True, by_alias=False)


def build_model(cls: Any, fields: Fields, extras: Fields) -> Any:
    """The class checks the fields and fills in new ones, but its own code has had its turn at changing them."""
    model = validated_model(cls, copy.deepcopy(fields) if _runs_own_code(cls) else fields)
    held, more, declared = vars(model), model.__pydantic_extra__, _field_names(cls)
    for name, value in fields.items():
        if name in declared:
            if type(held.get(name)) is type(value) or _is_of_type(cls, name, value):
                held[name] = value
        elif more is not None:
            more[name] = value
    object.__setattr__(model, "__pydantic_fields_set__", fields.keys() - extras.get(_UNSET, ()))
    for name, value in extras.items():
        if name != _UNSET:
            (model.__pydantic_private__ if name in cls.__private_attributes__ else held)[name] = value
    return model


def dataclass_parts(instance: Any) -> tuple[Fields, Fields]:
    """A dataclass's fields and extras."""
    fields = {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}
    return fields, _attributes(instance, fields)


def build_dataclass(cls: Any, fields: Fields, extras: Fields) -> Any:
    """As with a model, `__post_init__` may refuse the fields, but not change them a second time."""
    late = {field.name for field in dataclasses.fields(cls) if not field.init}
    given = {name: value for name, value in fields.items() if name not in late}
    instance = cls(**(copy.deepcopy(given) if _runs_own_code(cls) else given))
    for name, value in (fields | extras).items():
        object.__setattr__(instance, name, value)
    return instance


def _attributes(instance: Any, fields: Fields) -> Fields:
    """What was set on an instance besides its fields. A cached property is worked out again."""
    return {
        name: value
        for name, value in getattr(instance, "__dict__", {}).items()
        if name not in fields
        and not name.startswith("__")
        and not isinstance(getattr(type(instance), name, None), cached_property)
    }


@lru_cache(1024)
def _field_names(cls: Any) -> frozenset[str]:
    return frozenset(cls.model_fields)


@lru_cache(1024)
def _runs_own_code(cls: Any) -> bool:
    """Whether making an instance calls a user's function, which could change a field's value in place."""
    return hasattr(cls, "__post_init__") or validation_runs_code(cls)


def _is_of_type(cls: Any, name: str, value: Any) -> bool:
    """Whether a field's type takes the value unconverted. If not, the class has changed, or it was mistyped."""
    try:
        return type(_adapter(cls, name).validate_python([value], strict=True)[0]) is type(value)
    except (ValueError, PydanticUserError):
        return False


@lru_cache(1024)
def _adapter(cls: Any, name: str) -> TypeAdapter[Any]:
    # In a list, because a config cannot be given for a model by itself.
    listed: Any = GenericAlias(list, cls.model_fields[name].annotation)
    return TypeAdapter(listed, config=ConfigDict(arbitrary_types_allowed=True))
