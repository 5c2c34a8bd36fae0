"""A checksum of a JSON document that survives the tools which reformat JSON.

Many of them hold every number as a double, so they write 1.0 as 1 and round a long integer. The document
lists such numbers as text, by their JSON Pointers, and they are put back before it is checked and used.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from typing import Any

from threadkeep.history.plain import pointer

_NUMBERS = "exact_numbers"
_EXACT_IN_A_DOUBLE = 2**53


def added(document: dict[str, Any]) -> dict[str, Any]:
    """The document, with what `verified` needs."""
    texts: dict[str, str] = {}

    def note(number: float, path: str) -> float:
        if number.is_integer() if isinstance(number, float) else abs(number) > _EXACT_IN_A_DOUBLE:
            texts[path] = repr(number)
        return number

    _with_numbers(document, note)
    document = document | {_NUMBERS: texts}
    return document | {"checksum": _digest(document)}


def verified(document: Mapping[str, Any]) -> dict[str, Any] | None:
    """The document as it was written, or `None` if any of its values has been changed."""

    def restore(number: float, path: str) -> Any:
        if (text := document[_NUMBERS].get(path)) is not None:
            return json.loads(text) if float(text) == float(number) else number
        return int(number) if isinstance(number, float) and number.is_integer() else number

    try:
        if document.get("checksum") == _digest(document):
            return dict(document)
        original = _with_numbers(document, restore)
        return original if original.get("checksum") == _digest(original) else None
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
        return None


def _digest(document: Mapping[str, Any]) -> str:
    rest = {name: value for name, value in document.items() if name != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True, default=dict).encode()).hexdigest()


def _with_numbers(value: Any, change: Callable[[float, str], Any], path: str = "") -> Any:
    if isinstance(value, Mapping):
        return {key: _with_numbers(item, change, pointer(path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_numbers(item, change, f"{path}/{at}") for at, item in enumerate(value)]
    return change(value, path) if type(value) in (int, float) else value
