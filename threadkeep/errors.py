"""The roots of every error that Threadkeep raises. Each package keeps its own errors beside its code."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class ThreadkeepError(Exception):
    """Says what happened and what to do next."""


class UsageError(ThreadkeepError):
    """A mistake in the calling code or its settings. Trying again will not help."""


class NotFound(UsageError):
    """No thread, run, call or request has the id that was given."""


def problems(error: "ValidationError", whole: str = "") -> str:
    """What pydantic refused, without the values. `whole` names the place of a problem that is in no field."""
    return "; ".join(f"{'.'.join(map(str, e['loc'])) or whole}: {e['msg']}" for e in error.errors()[:20])
