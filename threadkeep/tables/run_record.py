"""A run: one task in a thread."""

import enum
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

OnBusy = Literal["wait", "reject", "supersede"]
_PUBLIC_OPTIONS = {"max_steps", "max_tokens", "max_cost", "max_seconds", "tools", "compensate", "schedule"}
_PUBLIC_OPTIONS |= {"stream_mode", "subgraphs", "by", "follow_up", "error_is_for_user"}


class Status(enum.StrEnum):
    """A run's status. Each member equals its text."""

    QUEUED = "queued"
    RUNNING = "running"
    AWAITING_TOOL = "awaiting_tool"
    AWAITING_HUMAN = "awaiting_human"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def waiting(self) -> bool:
        return self in (Status.AWAITING_TOOL, Status.AWAITING_HUMAN)

    @property
    def ended(self) -> bool:
        return self in (Status.SUCCEEDED, Status.FAILED, Status.CANCELLED)


@dataclass(frozen=True)
class Usage:
    """What a run's model calls used. `input_tokens` includes the cached ones.

    `cost` is in US dollars, and leaves out the `unpriced_tokens`. `seconds` leaves out waits and downtime.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float = 0
    unpriced_tokens: int = 0
    seconds: float = field(default=0, compare=False)

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """A run as listings give it. `moves` holds each status that it has had, with the time."""

    id: str
    thread_id: str
    graph: str
    status: Status
    user: str | None = None
    tenant: str | None = None
    stop_reason: str | None = None
    error: str | None = None
    usage: Usage = Usage()
    steps: int = 0
    request_id: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    moves: tuple[tuple[Status, datetime], ...] = field(default=(), repr=False)
    checkpoint_id: str | None = field(default=None, repr=False)
    seq: int = field(default=0, repr=False)
    at_rest: bool = field(default=False, repr=False, compare=False)
    """Whether the run has ended, or waits for something that has not happened yet."""

    @property
    def sent_by(self) -> str | None:
        """Who sent its input, if the caller said that: an operator, say, on a customer's thread."""
        return self.options.get("by")

    @property
    def created_at(self) -> datetime:
        return self.moves[0][1]

    @property
    def ended_at(self) -> datetime | None:
        return self.moves[-1][1] if self.status.ended else None


@dataclass(frozen=True, kw_only=True)
class Run(RunRecord):
    """A run with its thread's `state` as the run left it. `output` is its answer, once it has succeeded."""

    output: Any = None
    state: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, kw_only=True)
class StoredRun(RunRecord):
    """A run with what only the engine needs. Its `options` have the engine's own keys too."""

    due: bool = False
    undoing: bool | None = None
    """`None` if it was never compensated, and `True` while undos are due."""
    crashes: int = 0
    epoch: int | None = None
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    """Its "configurable" and its "context", while it can still go on."""

    @property
    def of_thread(self) -> dict[str, Any]:
        """The fields that come from its thread's row."""
        return {"graph": self.graph, "user": self.user, "tenant": self.tenant}

    def public(self) -> RunRecord:
        return RunRecord(**self._public())

    def result(self, state: dict[str, Any] | None = None, output: Any = None) -> Run:
        return Run(**self._public(), state=state or {}, output=output)

    def _public(self) -> dict[str, Any]:
        options = {name: value for name, value in self.options.items() if name in _PUBLIC_OPTIONS}
        return {name: getattr(self, name) for name in RunRecord.__dataclass_fields__} | {"options": options}


@dataclass(frozen=True, kw_only=True)
class NewRun:
    """A run that has been checked, and is about to be stored."""

    id: str
    thread_id: str
    graph: str
    user: str | None
    tenant: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    request_id: str | None = None
    on_busy: OnBusy = "wait"
    take_over: bool = False
    options: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    input_type: str = "null"
    input: bytes = b""
    accepted: Any = None
    """The input as loading it would give."""
