"""The typed events of a streamed run."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import RunRecord, Status

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage


@dataclass(frozen=True)
class _Event:
    cursor: str | None = field(default=None, kw_only=True, repr=False)
    """Set on the durable events of `app.events`. Give it as `after` to pick up from there."""


@dataclass(frozen=True)
class TextEvent(_Event):
    """A piece of the reply that a model is writing. Replies from parallel branches differ in `message_id`."""

    text: str
    message_id: str = ""
    subgraph: str | None = None
    node: str | None = None
    type: Literal["text"] = field(default="text", repr=False)


@dataclass(frozen=True)
class PartEvent(_Event):
    """What LangGraph's own `stream` yields in one of the run's modes. `namespace` is empty in the root graph."""

    mode: str
    data: Any
    namespace: tuple[str, ...] = ()
    type: Literal["part"] = field(default="part", repr=False)


@dataclass(frozen=True)
class CallEvent(_Event):
    """A call has started, ended or begun to wait."""

    call: CallRecord
    type: Literal["call"] = field(default="call", repr=False)


@dataclass(frozen=True)
class RequestEvent(_Event):
    """The run waits for a person."""

    request: Request
    type: Literal["request"] = field(default="request", repr=False)


@dataclass(frozen=True)
class StatusEvent(_Event):
    """The run has a new status. A stream's last event is one of these, and holds the whole `Run`."""

    run: RunRecord
    type: Literal["status"] = field(default="status", repr=False)

    @property
    def status(self) -> Status:
        return self.run.status


@dataclass(frozen=True)
class StepEvent(_Event):
    """A step is on disk; step 0 took in the input. Only `app.events` gives these.

    `update` has the new value of each field that it wrote, but of `messages` only those that it wrote.
    """

    step: int
    nodes: tuple[str, ...]
    update: dict[str, Any]
    checkpoint_id: str = field(repr=False)
    type: Literal["step"] = field(default="step", repr=False)

    @property
    def messages(self) -> "list[BaseMessage]":
        written = self.update.get("messages")
        return [m for m in written if hasattr(m, "text")] if isinstance(written, list) else []


Event = TextEvent | PartEvent | CallEvent | RequestEvent | StatusEvent | StepEvent
"""Whatever `app.stream` and `app.events` yield. Tell them apart by `type`."""
