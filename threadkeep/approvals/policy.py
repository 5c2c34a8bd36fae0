"""Says which calls of a tool wait for a person, and for whom."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from threadkeep.approvals import approvers as entries
from threadkeep.database.filters import check_choice
from threadkeep.errors import UsageError
from threadkeep.invoke import hook
from threadkeep.tools.call import Call

log = logging.getLogger("threadkeep")

Names = Collection[str] | Callable[..., Collection[str] | Awaitable[Collection[str]]]
Time = float | timedelta | None


@dataclass(frozen=True, kw_only=True)
class Approval:
    """A tool's approval policy. Each request keeps the answers that it gave when the request was opened.

    A function here takes the validated arguments, and the `Call` if it has a second parameter. It may be async.
    Times are in seconds, or a `timedelta`.
    """

    when: Callable[..., object] | None = None
    """Only `False` skips review."""
    description: str | Callable[..., str | Awaitable[str]] | None = None
    approvers: Names | None = None
    """Names, "group:NAME" or `USER`. Left out, any of the staff."""
    quorum: int | Callable[..., int | Awaitable[int]] = 1
    """How many different people must approve. One rejection is enough."""
    allow_self: bool = True
    """Whether the thread's user, and whoever sent the run's input, may decide."""
    editable: Collection[str] | None = None
    """The arguments that an approver may change. Left out, staff may change any, and a customer none."""
    on_message: Literal["withdraw", "keep"] = "withdraw"
    """What the user's next message does to the request."""
    expires: Time = None
    """A request that expires is rejected."""
    remind: Time = None
    """How often a request that still waits gets a "request.reminded" event."""
    escalate_after: Time = None
    escalate_to: Names | None = None
    """Who else may decide from then on."""

    def __post_init__(self) -> None:
        if self.when is not None and not callable(self.when):
            raise UsageError(
                "when is a function of the call's arguments, such as lambda args: args['cents'] > 100."
            )
        fixed = [None if who is None or callable(who) else entries.checked(who) for who in self._who]
        if not callable(self.quorum):
            entries.check_quorum(self.quorum, fixed[0])
        if isinstance(self.editable, str):
            raise UsageError(f"editable is a list of arguments: write [{self.editable!r}].")
        check_choice("on_message", self.on_message, ("withdraw", "keep"))
        for name in ("expires", "remind", "escalate_after"):
            _seconds(name, getattr(self, name))
        escalation = {self.escalate_after is None, self.escalate_to is None}
        if False in escalation and (True in escalation or self.approvers is None):
            raise UsageError("An escalation needs approvers, escalate_after and escalate_to.")

    @property
    def _who(self) -> tuple[Names | None, Names | None]:
        return self.approvers, self.escalate_to

    @property
    def seconds(self) -> float | None:
        return _seconds("expires", self.expires)

    @property
    def asks_code(self) -> bool:
        """Whether the user's code decides anything of it, before the request is opened."""
        return any(map(callable, (self.when, self.quorum, *self._who)))

    async def applies(self, args: dict[str, Any], call: Call) -> bool:
        if self.when is None:
            return True
        try:
            return await _answer(self.when, args, call) is not False
        except Exception:
            log.exception("An approval's `when` raised, so the call goes to review.")
            return True

    async def describe(self, args: dict[str, Any], call: Call) -> str | None:
        try:
            return None if self.description is None else str(await _answer(self.description, args, call))
        except Exception:
            log.exception("An approval's `description` raised, so the request has none.")
            return None

    async def terms(self, args: dict[str, Any], call: Call, sender: str | None) -> dict[str, Any]:
        """The fields of a request that say who decides it, and how. Raises if nobody could."""
        approvers, later = [
            None if who is None else entries.addressed(await _answer(who, args, call), call.user)
            for who in self._who
        ]
        barred = () if self.allow_self else sorted({name.casefold() for name in (call.user, sender) if name})
        entries.check_quorum(quorum := await _answer(self.quorum, args, call), approvers, barred)
        return {
            "approvers": approvers,
            "quorum": quorum,
            "barred": tuple(barred),
            "editable": None if self.editable is None else tuple(self.editable),
            "on_message": self.on_message,
            "varies": any(map(callable, (self.quorum, *self._who))),
            "remind": _seconds("remind", self.remind),
            "escalate_after": _seconds("escalate_after", self.escalate_after),
            "escalate_to": tuple(later or ()),
        }


async def _answer(given: Any, args: dict[str, Any], call: Call) -> Any:
    if not callable(given):
        return given
    return await hook(given, args, call) if _takes_call(given) else await hook(given, args)


def _takes_call(fn: Callable[..., Any]) -> bool:
    """A second parameter with a default is the function's own, as in `lambda args, limit=limit: ...`."""
    try:
        second = list(inspect.signature(fn).parameters.values())[1]
    except (IndexError, ValueError):
        return False
    is_positional = second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
    return is_positional and (second.default is second.empty or second.name == "call")


def _seconds(name: str, time: Time) -> float | None:
    seconds = time.total_seconds() if isinstance(time, timedelta) else time
    if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < 1e10):
        raise UsageError(f"{name} must be a positive time, in seconds or as a timedelta; got {time!r}.")
    return seconds
