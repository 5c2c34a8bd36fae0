"""What pydantic keeps about a model and does not document."""

from collections.abc import Iterable
from typing import Any

_set = object.__setattr__


def new_model(
    cls: Any, fields: dict[str, Any], extra: dict[str, Any] | None, given: Iterable[str] | None = None
) -> Any:
    """A model from all of its fields, without validation. It is quicker than `model_construct`.

    `given` names the fields that count as set, if not all do.
    """
    model = cls.__new__(cls)
    _set(model, "__dict__", fields)
    _set(model, "__pydantic_fields_set__", set(fields if given is None else given))
    _set(model, "__pydantic_extra__", extra)
    _set(model, "__pydantic_private__", None)
    return model


def decorated_fields(cls: Any) -> set[str]:
    """The fields of a model that one of its validator methods may change before it is built."""
    decorators = cls.__pydantic_decorators__
    names = {
        name
        for decorator in (*decorators.field_validators.values(), *decorators.validators.values())
        for name in decorator.info.fields
    }
    if "*" in names or any(d.info.mode != "after" for d in decorators.model_validators.values()):
        return set(cls.model_fields)
    return names


def checks_whole_model(cls: Any) -> bool:
    decorators = cls.__pydantic_decorators__
    return bool(decorators.model_validators or decorators.root_validators or cls.__pydantic_post_init__)


def validation_runs_code(cls: Any) -> bool:
    """Whether validating the class, or any class inside it, calls a Python function."""
    schema = repr(getattr(cls, "__pydantic_core_schema__", ""))
    return any(sign in schema for sign in ("'function-", "'post_init': '", "'custom_init': True"))
