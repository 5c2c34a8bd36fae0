"""What a tool can raise or return to say how its call went."""

import enum

from threadkeep.errors import ThreadkeepError


class ToolError(ThreadkeepError):
    """Raise it in a tool that certainly had no effect. The model is given the message. It is never retried."""


class OutcomeUnknown(ThreadkeepError):
    """Raise it in a tool that cannot tell whether its effect happened."""


class Stopped(ThreadkeepError):
    """The run was asked to stop, so the call did not start."""


class NotApplied(enum.Enum):
    NOT_APPLIED = "NOT_APPLIED"

    def __repr__(self) -> str:
        return self.name


NOT_APPLIED = NotApplied.NOT_APPLIED
"""The answer of `reconcile`, or of a person, when a call left no trace in the other system."""
