"""The message channel: `add_messages` semantics, stored in linear space."""

import uuid
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

from langchain_core.messages import (
    AnyMessage,
    BaseMessage,
    BaseMessageChunk,
    convert_to_messages,
    message_chunk_to_message,
)
from langgraph.channels import DeltaChannel
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from pydantic import SkipValidation

SNAPSHOT_EVERY = 5000


class Transcript(list[Any]):
    """A list of messages that knows where each id is.

    A transcript shares `positions` with those that grow from it, so an append indexes only what is new.
    An entry is never changed, and may belong to a relative: it counts only if the message is there.
    """

    __slots__ = ("indexed", "positions")

    def __init__(self, messages: Iterable[Any] = (), positions: dict[str, int] | None = None) -> None:
        super().__init__(messages)
        self.positions = {m.id: at for at, m in enumerate(self)} if positions is None else positions
        self.indexed = len(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def position(self, id: str) -> int | None:
        """Where the message with this id is."""
        at = self.positions.get(id)
        return at if at is not None and at < len(self) and self[at].id == id else None

    def put(self, message: Any) -> None:
        """Replace the message with the same id, or append."""
        if (at := self.position(message.id)) is not None:
            self[at] = message
            return
        self.append(message)
        if self.positions.setdefault(message.id, self.indexed) != self.indexed:
            self.positions = {m.id: at for at, m in enumerate(self)}
        self.indexed += 1


def as_messages(update: Any) -> list[BaseMessage]:
    """Whatever `add_messages` accepts, as a list of whole messages."""
    messages = []
    for item in update if isinstance(update, list) else [update]:
        if type(item) not in _WHOLE:
            [item] = convert_to_messages([item])
            if isinstance(item, BaseMessageChunk):
                item = message_chunk_to_message(item)
            _WHOLE.add(type(item))
        messages.append(item)
    return messages


# Classes known to need no conversion: `isinstance` is slow on pydantic models.
_WHOLE: set[type] = set()


def merge_messages(current: Sequence[Any] | None, writes: Sequence[Any]) -> Transcript:
    """Apply writes in order: a new id is appended, a known id is replaced, a `RemoveMessage` removes."""
    if type(current) is Transcript and current.indexed == len(current):
        merged = Transcript(current, current.positions)
    else:
        merged = _apply(Transcript(), list(current or ()))
    for write in writes:
        merged = _apply(merged, write)
    return merged


def _apply(merged: Transcript, write: Any) -> Transcript:
    removed: set[str | None] = set()
    for message in as_messages(write):
        if message.type != "remove":
            if message.id is None:
                message = message.model_copy(update={"id": _next_id(merged, message)})
            merged.put(message)
            removed.discard(message.id)
        elif message.id == REMOVE_ALL_MESSAGES:
            merged, removed = Transcript(), set()
        elif merged.position(message.id or "") is None:
            raise ValueError(f"there is no message with the id {message.id!r} to remove")
        else:
            removed.add(message.id)
    return Transcript(m for m in merged if m.id not in removed) if removed else merged


def _next_id(merged: Transcript, message: BaseMessage) -> str:
    """An id that follows from the message and its place, so that a replay gives the same one."""
    id = ascii([merged[-1].id if merged else None, message.type, message.content])
    while merged.position(id := str(uuid.uuid5(uuid.NAMESPACE_OID, f"{len(merged)}:{id}"))) is not None:
        pass
    return id


class MessagesChannel(DeltaChannel[Any]):
    """Stores each write once, and rebuilds the transcript from them."""

    __slots__ = ()

    def copy(self) -> Self:
        # The reducer never changes a list, so copies may share one.
        return self.from_checkpoint(self.value)


Messages = Annotated[
    list[AnyMessage], SkipValidation, MessagesChannel(merge_messages, snapshot_frequency=SNAPSHOT_EVERY)
]
"""The field type of a transcript. It merges as `add_messages` does, and stores each message once."""
