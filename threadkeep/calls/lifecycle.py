"""A call's states, the name of each move between them, and the rules that choose a move. Nothing here does any I/O.

    pending --approved--> ready --started--> started --succeeded--> succeeded --compensated--> compensated
    pending --rejected--> rejected           started --failed-----> failed, timeout
    pending, ready --withdrawn--> withdrawn  started --put_off----> ready
    ready --sent_for_approval--> pending     started --in_doubt---> in_doubt --succeeded, not_applied--> ...

A call with a key is pending while it asks for that key, or follows the call that has it. So is a `wait_for`.
Each move returns a new record, and whoever made it stores it.
"""

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from psycopg.errors import DeadlockDetected, SerializationFailure

from threadkeep.database.process import this_process
from threadkeep.tables.call_rows import WAIT, CallRecord
from threadkeep.tools.errors import NoSignal, OutcomeUnknown, RetryLater, TimedOut, ToolError
from threadkeep.tools.failures import had_no_effect, looks_cut_off, throttled

if TYPE_CHECKING:
    from threadkeep.tools.tool import Tool

DEFAULT_RETRIES = 2
CONFLICT_RETRIES = 8
# A wait of up to so many seconds costs less than putting the run to sleep.
SHORT_WAIT = 2.0
# For how many seconds a call goes on being tried while the other system answers 429.
THROTTLED_FOR = 3600
_PAUSED = "Its sub-agent had paused part of the way."


def sent_for_approval(call: CallRecord) -> CallRecord:
    return call.but(status="pending")


def asks_for_key(call: CallRecord) -> CallRecord:
    return call.but(status="pending", follows=None, error=None)


def following(call: CallRecord, first: str) -> CallRecord:
    return call.but(status="pending", follows=first)


def approved(call: CallRecord, args: dict[str, Any], edit: str | None) -> CallRecord:
    """`edit` tells the model that the arguments are not those it gave."""
    return call.but(status="ready", args=args, note=edit or call.note)


def rejected(call: CallRecord, why: str) -> CallRecord:
    return call.but(status="rejected", error=why)


def withdrawn(call: CallRecord, why: str) -> CallRecord:
    return call.but(status="withdrawn", error=why)


def started(call: CallRecord) -> CallRecord:
    attempts = call.attempts + 1
    return call.but(status="started", attempts=attempts, process=this_process(), latency_ms=None, due_at=None)


def succeeded(call: CallRecord, output: Any) -> CallRecord:
    return call.but(
        status="succeeded", output=output, error=None, unknown=False, reported=False, process=None
    )


def failed(call: CallRecord, error: str, *, timed_out: bool = False) -> CallRecord:
    """It is known to have had no effect."""
    status = "timeout" if timed_out else "failed"
    return call.but(status=status, error=error, unknown=False, reported=False, process=None)


def put_off(call: CallRecord, until: datetime) -> CallRecord:
    """One that may have acted stays started, so that it is in doubt, and not withdrawn, if its run stops."""
    return call.but(status="started" if call.unknown else "ready", due_at=until, process=None)


def paused(call: CallRecord) -> CallRecord:
    """Its sub-agent has stopped with nothing under way. It stays started, since that may have acted already."""
    return call.but(error=_PAUSED, process=None)


def is_paused(call: CallRecord) -> bool:
    return call.status == "started" and call.error == _PAUSED


def carried_on(call: CallRecord) -> CallRecord:
    """The attempt that follows takes the paused sub-agent on from its checkpoint."""
    return call.but(status="ready", error=None)


def in_doubt(call: CallRecord, why: str) -> CallRecord:
    error = call.error or "It was cut off in mid-call."
    stop = "" if error[-1] in ".!?" else "."
    return call.but(status="in_doubt", unknown=True, error=f"{error}{stop} {why}")


def not_applied(call: CallRecord) -> CallRecord:
    """No attempt so far has had an effect, so another may follow."""
    return call.but(status="ready", error=None, unknown=False, reported=False, due_at=None)


def to_repeat(call: CallRecord, *, unknown: bool) -> CallRecord:
    """Its effect allows another attempt, whatever became of the last. This is never stored."""
    return call.but(status="ready", unknown=unknown, due_at=None)


def is_about_to_start(call: CallRecord) -> bool:
    """Whether a user's new message should stop it. Not so a node's call that waits its turn, as for a rate."""
    if call.status == "pending":
        return bool(call.follows) and not (call.place or call.on_message)
    return call.status == "ready" and not (call.on_message or (call.place and (call.due_at or call.attempts)))


def holds_messages(call: CallRecord) -> bool:
    """Whether a new message must wait for it, since it can neither withdraw it nor leave it behind."""
    has_unseen_signal = call.tool == WAIT and call.notice_due
    return (
        call.is_wait
        or has_unseen_signal
        or (call.on_message == "hold" and call.status in ("pending", "ready"))
    )


def compensated(call: CallRecord) -> CallRecord:
    return call.but(status="compensated", notice_due=True)


class Next(enum.Enum):
    """What follows an attempt that raised."""

    PUT_OFF = "the run sleeps, and the call is then tried again"
    REPEAT = "another attempt, after a moment"
    LOOK_UP = "ask `reconcile`; without its answer, the call is in doubt"
    FAIL = "nothing happened, and the model is told"


@dataclass(frozen=True)
class Verdict:
    next: Next
    unknown: bool
    """Whether this attempt or an earlier one may have acted."""
    retries_left: bool
    waited_for: bool
    """Whether a model's run should wait for a doubt. Both courses are safe, so this may go by the error's looks."""
    wait: float | None = None
    """The seconds that the error asked for, before another attempt."""


def after_error(
    call: CallRecord, tool: "Tool[..., Any]", error: Exception, tries: int, *, can_sleep: bool
) -> Verdict:
    """`tries` counts the retries that this owner has made."""
    harmless = had_no_effect(error, tool.fails_on)
    effects = {call.effect, tool.effect}  # a deploy may have changed it
    unknown = call.unknown or (not harmless and not effects.isdisjoint(("once", "idempotent")))
    retries_left = not harmless and tries < _retries(tool, error)
    if isinstance(error, RetryLater) and can_sleep and not unknown:
        following, wait = Next.PUT_OFF, None if error.after is None else error.after.total_seconds()
    elif "once" in effects:
        following, wait = Next.LOOK_UP if unknown else Next.FAIL, None
    elif waited := _after_429(call, tool, error, tries, can_sleep=can_sleep):
        following, wait = waited
    else:
        following, wait = Next.REPEAT if retries_left else Next.LOOK_UP if unknown else Next.FAIL, None
    # Workers can resolve an idempotent call while its run goes on.
    cut_off = isinstance(error, TimedOut | OutcomeUnknown) or (
        tool.effect != "idempotent" and looks_cut_off(error)
    )
    return Verdict(following, unknown, retries_left, cut_off, wait)


def _after_429(
    call: CallRecord, tool: "Tool[..., Any]", error: Exception, tries: int, *, can_sleep: bool
) -> tuple[Next, float | None] | None:
    """How to wait, and for how long. `None` if the error is no 429, or its author or the time says to give up."""
    if tool.retries == 0 or isinstance(error, ToolError) or (wait := throttled(error)) is None:
        return None
    age = (datetime.now(UTC) - call.started_at).total_seconds() if call.started_at else 0
    if age + wait > THROTTLED_FOR:
        return None
    if can_sleep and (wait > SHORT_WAIT or tries >= DEFAULT_RETRIES):
        return Next.PUT_OFF, wait or None
    return (Next.REPEAT, wait or None) if tries < DEFAULT_RETRIES else None


def survives_a_crash(call: CallRecord, tool: "Tool[..., Any] | None") -> bool:
    """Whether a call that was cut off with its process may simply be made again."""
    return tool is not None and "once" not in (call.effect, tool.effect)


def may_retry_in_doubt(call: CallRecord, tool: "Tool[..., Any] | None") -> bool:
    """A "read" is in doubt only for the effects of its sub-agent, which a retry carries on."""
    return (
        call.status == "in_doubt"
        and tool is not None
        and {call.effect, tool.effect} <= {"idempotent", "read"}
    )


def beside(call: CallRecord, reviewed: Iterable[CallRecord]) -> CallRecord | None:
    """What becomes of an ungated effect, which the model may have meant only if its reply's gated calls run as asked.

    It is returned as it is if it must wait for them, and `None` means that it may start.
    """
    for other in (others := list(reviewed)):
        if (refused := other.status in ("rejected", "withdrawn")) or other.note:
            what = "was not approved" if refused else "was changed by its reviewer"
            why = f"It waited for {other.tool} in the same reply, which {what}. Call it again if it is still right."
            return withdrawn(call, why)
    return call if any(other.status == "pending" for other in others) else None


def is_news(outcome: CallRecord, stored: CallRecord) -> bool:
    """Whether an outcome that was learned outside the call's run should replace what is stored."""
    if outcome.status != "succeeded":
        return stored.attempts == outcome.attempts and stored.status in ("started", "in_doubt")
    # A person can be wrong that nothing happened, and a failover can lose the start of an attempt. So a result
    # counts until a later attempt is under way, or has a result of its own.
    overtaken = stored.attempts > outcome.attempts and (stored.status == "started" or stored.effect == "once")
    return not overtaken and stored.status not in ("succeeded", "compensated")


def _retries(tool: "Tool[..., Any]", error: Exception) -> int:
    if isinstance(error, NoSignal):
        return 0  # a retry would wait again, and each pause starts the count afresh, so it would never end
    if tool.retries is not None:
        return tool.retries
    if tool.effect == "transaction" and isinstance(error, SerializationFailure | DeadlockDetected):
        return CONFLICT_RETRIES
    return DEFAULT_RETRIES if tool.effect == "idempotent" or looks_cut_off(error) else 0
