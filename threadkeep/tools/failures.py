"""What an exception from a tool says about its call.

Only the tool's author can say that nothing happened. An exception's looks decide no more than which of two safe
courses to take: whether to try again, and whether the run waits or the model is told.
"""

import re
from collections.abc import Iterator
from typing import Any

from threadkeep.invoke import Aborted
from threadkeep.tools.errors import OutcomeUnknown, RetryLater, TimedOut, ToolError
from threadkeep.tools.rates import retry_after

_STATUSES = ("status_code", "http_status", "status")

# Client libraries share no base class for these, but they do share the words.
_UNANSWERED = re.compile(
    "Timeout|TimedOut|Deadline|Connection|Disconnect|Transport|Network|Protocol|IncompleteRead|ChunkedEncoding"
    "|ClientPayload|ClientOSError|OperationalError|SSLError|EOFError|Unavailable|Cancelled|JSONDecodeError"
)


def had_no_effect(error: BaseException, fails_on: Any) -> bool:
    """Whether the author has said that an attempt which raises this did nothing."""
    if isinstance(error, TimedOut | Aborted | OutcomeUnknown):  # however wide `fails_on` is
        return False
    return isinstance(error, (ToolError, RetryLater, fails_on))


def looks_cut_off(error: BaseException) -> bool:
    """Whether the error, or one that led to it, looks like a request that went unanswered."""
    return any(map(_unanswered, chain(error)))


def throttled(error: BaseException) -> float | None:
    """If the error holds an HTTP 429: the seconds that its `Retry-After` asks for, or 0."""
    for cause in chain(error):
        if 429 in _found(cause, _STATUSES):
            asked = (retry_after(found) for found in _found(cause, ("headers",)) if hasattr(found, "items"))
            return max((seconds for seconds in asked if seconds > 0), default=0)
    return None


def _unanswered(error: BaseException) -> bool:
    if isinstance(error, OutcomeUnknown) or any(_UNANSWERED.search(c.__name__) for c in type(error).__mro__):
        return True
    return any(isinstance(status, int) and 500 <= status < 600 for status in _found(error, _STATUSES))


def _found(error: BaseException, names: tuple[str, ...]) -> list[Any]:
    """These attributes of the error and of its response, as far as they are numbers or have items."""
    try:
        found = [getattr(h, name, None) for h in (error, getattr(error, "response", None)) for name in names]
    except Exception:  # another library's property can raise anything
        return []
    return [value for value in found if isinstance(value, int) or hasattr(value, "items")]


def chain(error: BaseException) -> Iterator[BaseException]:
    """The error, and those that led to it."""
    return _chain(error, set())


def _chain(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    yield error
    grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for inner in (error.__cause__, error.__context__, *grouped):
        yield from _chain(inner, seen)
