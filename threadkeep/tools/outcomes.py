"""Turns whatever a tool returned or raised into something that can always be recorded."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json, to_json

from threadkeep.database.codec import printable
from threadkeep.tools.errors import OutcomeUnknown, ToolError

MAX_RESULT = 1_000_000
MAX_ERROR = 10_000
SHOWN = "__shown__"
"""In an output that holds more than the model should see: the part that it is given."""

# Client libraries share no base class for these, but they do share the words.
_UNANSWERED = re.compile(
    "Timeout|TimedOut|Deadline|Connection|Disconnect|Transport|Network|Protocol|IncompleteRead|ChunkedEncoding"
    "|ClientPayload|ClientOSError|OperationalError|SSLError|EOFError|Unavailable|Cancelled|JSONDecodeError"
)


def recordable(result: object) -> Any:
    """A tool's result as JSON data. What has no JSON form, or is too large, is kept as text."""
    if isinstance(result, str):
        return shortened(result, MAX_RESULT)
    try:
        text = to_json(result, fallback=_shown, bytes_mode="base64", inf_nan_mode="strings")
        if len(text) <= MAX_RESULT:
            return from_json(text)
        return shortened(text.decode(), MAX_RESULT)
    except Exception:
        return shortened(_shown(result), MAX_RESULT)


def describe(error: BaseException) -> str:
    """An error in one piece of text."""
    message = _shown(error, str)
    if isinstance(error, ToolError):
        return shortened(message, MAX_ERROR)
    return shortened(f"{type(error).__name__}: {message}".removesuffix(": "), MAX_ERROR)


def shortened(text: str, limit: int) -> str:
    if len(text) > limit:
        text = (
            f"{text[:limit]}\n[Cut here: the whole had {len(text):,} characters, and the limit is {limit:,}.]"
        )
    return printable(text)


def leaves_doubt(error: BaseException) -> bool:
    """Whether the error, or one that led to it, means that a request went out and its fate is not known."""
    return not isinstance(error, ToolError) and any(map(_unanswered, _chain(error, set())))


def _unanswered(error: BaseException) -> bool:
    if isinstance(error, OutcomeUnknown) or any(_UNANSWERED.search(c.__name__) for c in type(error).__mro__):
        return True
    # A server that fails, or a gateway that gives up on it, does not say what was done first.
    holders = (error, getattr(error, "response", None))
    statuses = (getattr(h, name, None) for h in holders for name in ("status_code", "http_status", "status"))
    return any(isinstance(status, int) and 500 <= status < 600 for status in statuses)


def _chain(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    yield error
    for inner in (
        error.__cause__,
        error.__context__,
        *(error.exceptions if isinstance(error, BaseExceptionGroup) else ()),
    ):
        yield from _chain(inner, seen)


def _shown(value: object, show: Any = repr) -> str:
    try:
        return str(show(value))
    except Exception:
        return f"<{type(value).__name__}>"
