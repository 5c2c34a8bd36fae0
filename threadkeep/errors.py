"""The roots of every error that Threadkeep raises. Each package keeps its own errors beside its code."""

import shlex
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class ThreadkeepError(Exception):
    """The base of all of Threadkeep's errors. Each message says what happened, and what to do next."""


class UsageError(ThreadkeepError):
    """A mistake in the calling code or its settings. Trying again will not help."""


class NotFound(UsageError):
    """No thread, run, call or request has the id that was given."""


def needs_extra(feature: str, extra: str) -> str:
    """What to say when an optional dependency is missing.

    The command names the extra's own packages. Threadkeep is not on PyPI, where its name may be a stranger's.
    """
    from importlib.metadata import distributions

    listed = (line.partition(";") for own in distributions(name="threadkeep") for line in own.requires or ())
    packages = {
        name.strip() for name, _, marker in listed if f"extra == {extra!r}" in marker.replace('"', "'")
    }
    wanted = sorted(packages) or [f"path/to/the/clone[{extra}]"]
    return f"{feature} needs the {extra} extra. Run: pip install {shlex.join(wanted)}"


def problems(error: "ValidationError", whole: str = "") -> str:
    """What pydantic refused, without the values. `whole` names the place of a problem that is in no field."""
    return "; ".join(f"{'.'.join(map(str, e['loc'])) or whole}: {e['msg']}" for e in error.errors()[:20])
