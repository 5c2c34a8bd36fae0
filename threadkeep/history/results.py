"""What the history of a thread, and its upkeep, give back."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from threadkeep.errors import ThreadkeepError, UsageError
from threadkeep.tables.run_record import Status

At = int | str
"""A point in a thread: the `step` of one of its transitions, or that one's checkpoint id."""
Patch = list[dict[str, Any]]
EventKind = Literal["turn", "status", "call", "result", "request", "vote", "decision", "edit", "fork"]


class Conflict(ThreadkeepError):
    """The thread is not as the caller expected: it has moved on, or it exists already."""


class EditRefused(UsageError):
    """An edit or a fork would repeat an effect, or lose track of one."""


@dataclass(frozen=True, kw_only=True)
class Trigger:
    """What was behind a transition. `calls` maps ids to tools. `by` names its sender, voters or author.

    The kind "system" closes a step that a stopped run left open, and "prune" stands for all that was pruned.
    """

    kind: Literal["input", "node", "edit", "fork", "system", "prune"]
    nodes: tuple[str, ...] = ()
    calls: dict[str, str] = field(default_factory=dict)
    by: tuple[str, ...] = ()

    def __str__(self) -> str:
        calls = f" ({', '.join(self.calls.values())})" if self.calls else ""
        return (", ".join(self.nodes) or self.kind) + calls + (f" by {', '.join(self.by)}" if self.by else "")


@dataclass(frozen=True, kw_only=True)
class Transition:
    """One change of state, as a JSON Patch. `step` rises through the thread; `run_step` counts within its run."""

    step: int
    checkpoint_id: str
    run_id: str | None
    run_step: int | None
    time: datetime
    trigger: Trigger
    patch: Patch


@dataclass(frozen=True, kw_only=True)
class Turn:
    """A run as part of the conversation: the user's text, or else the whole input, and the model's last words."""

    run_id: str
    seq: int
    status: Status
    by: str | None
    """Who sent the input: the run's `sent_by`, or else the thread's user."""
    input: Any
    reply: str | None
    steps: int
    started_at: datetime
    ended_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class TimelineEvent:
    """`id` is that of the run, call, request or checkpoint. `name` is a tool's, or a request's kind."""

    time: datetime
    kind: EventKind
    run_id: str | None
    id: str
    name: str | None
    status: str | None
    by: str | None
    data: Any
    cursor: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class AuditEvent:
    """An event of a timeline, with whose thread it is in. `args` are those asked for, voted on, approved or run."""

    time: datetime
    tenant: str | None
    user: str | None
    graph: str
    thread_id: str
    kind: EventKind
    by: str | None
    name: str | None
    status: str | None
    args: dict[str, Any] | None
    data: Any
    run_id: str | None
    call_id: str | None
    id: str


@dataclass(frozen=True)
class Outcome:
    """What became of one of many threads. With a `problem`, nothing was done to it."""

    thread_id: str
    problem: str | None = None
    requests: int = 0
    """From `adopt`: how many were put in the inbox."""
    checkpoints: int = 0
    """From `prune`: how many were deleted."""
