"""A thread's metadata: what may be stored as that, and how it is searched."""

import json
from collections.abc import Mapping
from typing import Any

from threadkeep.errors import UsageError

MAX_METADATA = 16_384
# LangGraph's protocol shows a thread's graph and user under these keys, so metadata cannot have them too.
_RESERVED = {"graph_id": "the graph's name", "user_id": "user="}


def checked_metadata(metadata: object) -> dict[str, Any]:
    """A copy of the metadata, as it will read once stored."""
    if not isinstance(metadata, Mapping | None):
        raise UsageError(f"metadata is a dict, such as {{'plan': 'pro'}}; got a {type(metadata).__name__}.")
    try:
        text = json.dumps(dict(metadata or {}), allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        size = len(text.encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"metadata must be plain JSON: {error}.") from None
    if size > MAX_METADATA:
        raise UsageError(f"Metadata may have {MAX_METADATA:,} bytes at most.")
    if "\\u0000" in text.replace("\\\\", ""):
        raise UsageError("Metadata cannot hold a NUL character.")
    copy: dict[str, Any] = json.loads(text)
    for key in _RESERVED.keys() & copy.keys():
        raise UsageError(f"metadata cannot have the key {key!r}, which stands for {_RESERVED[key]}.")
    return copy


def contains(thread: str, param: str) -> str:
    """SQL for whether a thread's metadata has all of a JSON parameter. It is spelled as its index is."""
    column = f"{thread}.metadata"
    return f"{column} IS NOT NULL AND (CASE WHEN {column} LIKE '{{%%' THEN {column}::jsonb END) @> %({param})s::jsonb"
