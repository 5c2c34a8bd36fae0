"""The arguments that code gives a tool, as a record holds them, and the result as that code gets it back."""

import copy
import logging
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import ConfigDict, PydanticUserError, SecretBytes, SecretStr, TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from threadkeep.errors import UsageError
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.delegation import Delegation
from threadkeep.tools.outcomes import MAX_RESULT, shown_part
from threadkeep.tools.signature import FunctionSignature
from threadkeep.tools.tool import Tool

log = logging.getLogger("threadkeep")

_MASK = str(SecretStr("secret")).encode()
_adapters: WeakKeyDictionary[Tool[..., Any], TypeAdapter[Any]] = WeakKeyDictionary()


def as_json(tool: Tool[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    data = {}
    for name, value in given.items():
        try:
            data[name] = to_jsonable_python(in_order(value), by_alias=True, round_trip=True)
        except ValueError as error:
            raise UsageError(f"{tool.name} was not run: {name} cannot be recorded as JSON. {error}") from None
        if _MASK in to_json(data[name]) and _has_secret(value):
            raise UsageError(
                f"{tool.name} was not run: {name} holds a secret. Pass that in the run's context."
            )
    return data


def result_type(tool: Tool[..., Any]) -> TypeAdapter[Any]:
    """Ask before the call starts: afterwards, a type that cannot be rebuilt would leave its caller with no result."""
    if tool not in _adapters:
        own = isinstance(tool.signature, FunctionSignature) and not isinstance(tool, Delegation)
        hint = getattr(tool.signature, "returns", Any) if own else Any
        try:
            # In a list, since a model or a dataclass takes no config from outside.
            _adapters[tool] = TypeAdapter(list[hint], config=ConfigDict(val_json_bytes="base64"))  # type: ignore[valid-type]
        except PydanticUserError as error:
            raise UsageError(
                f"{tool.name} was not run: its return type cannot be rebuilt from its record after a restart "
                f"({error.message.partition('. ')[0]}). Return data, such as a dict or a pydantic model."
            ) from None
    return _adapters[tool]


def result_of(tool: Tool[..., Any], call: CallRecord) -> Any:
    output = shown_part(call.output)
    if isinstance(output, str) and len(output) > MAX_RESULT:
        raise UsageError(
            f"Call {call.id[:8]} of {tool.name} succeeded, but its result has over {MAX_RESULT:,} characters, and was "
            "cut. Have the tool store it elsewhere, and return a reference."
        )
    try:
        return result_type(tool).validate_json(to_json([output]))[0]
    except ValidationError:
        # As Python would have it. The effect has happened, and no retry could change its result.
        log.warning("The result of call %s does not fit the return type of %s.", call.id[:8], tool.name)
        return copy.deepcopy(output)


def in_order(value: Any) -> Any:
    """A set's order differs from one process to the next, and a call is known by its arguments and its key."""
    if isinstance(value, set | frozenset):
        return sorted(map(in_order, value), key=to_json)
    if type(value) in (list, tuple):
        return list(map(in_order, value))
    return {key: in_order(item) for key, item in value.items()} if type(value) is dict else value


def _has_secret(value: Any) -> bool:
    if isinstance(value, SecretStr | SecretBytes):
        return True
    if isinstance(value, list | tuple | set | frozenset):
        return any(map(_has_secret, value))
    parts = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return not isinstance(value, type) and any(map(_has_secret, parts.values()))
