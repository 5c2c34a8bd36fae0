"""Checks the lengths of time and the moments that callers give."""

from datetime import datetime, timedelta

from threadkeep.errors import UsageError

_LONGEST = timedelta(days=36_500)


def checked_span(what: str, value: object) -> timedelta:
    """A number of seconds or a `timedelta`, from none to a century."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise UsageError(f"{what} is a number of seconds or a timedelta, not {type(value).__name__}.")
    if not 0 <= seconds <= _LONGEST.total_seconds():
        raise UsageError(f"{what} must be between 0 seconds and 100 years; got {value}.")
    return timedelta(seconds=seconds)


def checked_moment(what: str, value: object) -> timedelta | datetime:
    """A span from now, or a `datetime`."""
    if not isinstance(value, datetime):
        return checked_span(what, value)
    if value.utcoffset() is None:
        raise UsageError(f"{what} has no time zone, so machines could disagree on it. Give it a tzinfo.")
    return value
