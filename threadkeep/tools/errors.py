"""What a tool can raise or return to say how its call went."""

import enum
from datetime import timedelta

from threadkeep.database.times import checked_span
from threadkeep.errors import ThreadkeepError
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.rates import retry_after


class ToolError(ThreadkeepError):
    """Raise it in a tool that certainly had no effect. The model is given the message. It is never retried."""


class RetryLater(ThreadkeepError):
    """Raise it in a tool that has had no effect yet. The run sleeps, and the call is then tried again.

    `after` is in seconds, a `timedelta`, or the text of a `Retry-After` header. Without it, or if that text names no
    time to come, the wait doubles with each attempt.
    """

    def __init__(self, after: float | timedelta | str | None = None) -> None:
        super().__init__("The tool asked to be tried again later.")
        if isinstance(after, str):
            seconds = retry_after({"retry-after": after})
            after = seconds if seconds > 0 else None
        self.after = None if after is None else checked_span("after", after)


class CallFailed(ThreadkeepError):
    """A call that a node or a tool made has no result. `call.status` says why: "failed", "rejected" and so on."""

    def __init__(self, call: CallRecord) -> None:
        why = "It has been undone." if call.status == "compensated" else call.error
        super().__init__(f"Call {call.id[:8]} of {call.tool} has the status {call.status}: {why}")
        self.call = call


class NoSignal(TimeoutError):
    """A `wait_for` has timed out."""

    def __init__(self, call: CallRecord) -> None:
        super().__init__(call.error)
        self.call = call


class OutcomeUnknown(ThreadkeepError):
    """Raise it in a tool whose request went unanswered. The run waits until the call's outcome is known."""


class ReportedError(ThreadkeepError):
    """A tool that was defined elsewhere answered with an error, which does not say what it had done by then."""


class TimedOut(TimeoutError):
    """An attempt outlasted its tool's `timeout`. It may still act."""


class Stopped(ThreadkeepError):
    """The run was asked to stop, so the call did not start."""


class NotApplied(enum.Enum):
    NOT_APPLIED = "NOT_APPLIED"

    def __repr__(self) -> str:
        return self.name


NOT_APPLIED = NotApplied.NOT_APPLIED
"""The answer of `reconcile`, or of a person, when a call left no trace in the other system."""
