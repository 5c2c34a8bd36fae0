"""A run's `configurable` and `context`, as they are kept with it for whichever process carries it on."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from threadkeep.errors import UsageError

MAX_BYTES = 1024 * 1024
# Among the options of a run that was given a `configurable`, and so of the run with which a fork of it goes on.
HAS_CONFIGURABLE = "has_configurable"

_SET_BY_THE_RUN = ("__", "checkpoint_", "thread_id")
_USE_A_HOOK = (
    "An object such as a client cannot reach another process. Have the App make it, as in "
    "App(graphs, context=lambda run: ...). Nothing was saved."
)


def checked_configurable(given: Any, user: str | None) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise UsageError(f"configurable is a dict, such as {{'model': 'small'}}; got {type(given).__name__}.")
    for key in given:
        if str(key).startswith(_SET_BY_THE_RUN):
            raise UsageError(f"configurable cannot set {key!r:.60}: the run does that itself.")
    if given.get("user_id", user) != user:
        raise UsageError("configurable['user_id'] is always the run's user. Give it as user=.")
    kept = {key: value for key, value in given.items() if key != "user_id"}
    if _through_json("configurable", kept) != kept:
        raise UsageError(f"configurable takes only JSON values. {_USE_A_HOOK}")
    return kept


def checked_context(given: Any, schema: Any, mirrored: Collection[str]) -> dict[str, Any]:
    """The settings from which `context_in` makes this context again.

    Keys that are `mirrored` in `configurable` need not be fields of the graph's `context_schema`.
    """
    settings = {"context": _through_json("context", given), "typed": not isinstance(given, dict)}
    fields = _fields(schema)
    for key in given if isinstance(given, dict) else ():
        if fields is not None and key not in fields and key not in mirrored:
            raise UsageError(f"The graph's context has no field {key!r:.60}. It has {', '.join(fields)}.")
    try:
        made = context_in(settings, schema)
        if fields is not None and isinstance(made, dict):
            schema(**made)
    except (TypeError, ValueError) as error:
        raise UsageError(f"The context does not fit {schema.__name__}: {error}") from None
    if settings["context"] != given and made != given:
        raise UsageError(f"The context does not come back from JSON as it was given. {_USE_A_HOOK}")
    return settings


def context_in(settings: Mapping[str, Any], schema: Any) -> Any:
    """A dict, or an instance of `schema`, whichever was given."""
    stored, fields = settings.get("context"), _fields(schema)
    if fields is None or not isinstance(stored, dict):
        return stored
    known = {key: value for key, value in stored.items() if key in fields}
    return schema(**known) if settings["typed"] else known


def default_context(schema: Any) -> Any:
    """An instance of a context class that has only defaults. Otherwise `None`, as on LangGraph."""
    try:
        return None if _fields(schema) is None else schema()
    except (TypeError, ValueError):
        return None


def _fields(schema: Any) -> list[str] | None:
    """`None` unless it is a class that LangGraph makes from a dict."""
    if dataclasses.is_dataclass(schema):
        return [field.name for field in dataclasses.fields(schema) if field.init]
    fields = getattr(schema, "model_fields", None)
    return None if fields is None else [field.alias or name for name, field in fields.items()]


def _through_json(name: str, value: Any) -> Any:
    try:
        data = to_json(value)
    except (PydanticSerializationError, ValueError):
        raise UsageError(f"{name} takes only JSON values. {_USE_A_HOOK}") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{name} may have {MAX_BYTES:,} bytes as JSON, and has {len(data):,}.")
    return from_json(data)
