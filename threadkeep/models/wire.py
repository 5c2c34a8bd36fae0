"""JSON as it goes over the wire."""

import json
from typing import Any, TypeAlias

from pydantic_core import to_jsonable_python

Json: TypeAlias = dict[str, Any]

compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=to_jsonable_python).encode
spaced = json.JSONEncoder(ensure_ascii=False, default=to_jsonable_python).encode


def encode(value: object) -> bytes:
    # Providers refuse a lone surrogate even when it is escaped, and would do so on every later turn.
    return compact(value).encode(errors="replace")


def present(source: Json, *keys: str) -> Json:
    """Those of the keys that have a value."""
    return {key: source[key] for key in keys if source.get(key)}
