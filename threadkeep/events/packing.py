"""A run's streamed parts as JSON, and back."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from threadkeep.database.codec import printable, well_formed
from threadkeep.runs.streams import Part, Text


class Packer:
    """Gathers one row's parts. Each is copied at once, since its node may go on to change it."""

    def __init__(self) -> None:
        self._parts: list[list[Any]] = []
        self._metadata: object = None

    def add(self, item: Text | Part) -> None:
        parts = self._parts
        if isinstance(item, Text):
            if parts and parts[-1][:3] == ["text", item.message_id, item.task]:
                parts[-1][3] += item.text
            else:
                parts.append(["text", item.message_id, item.task, item.text])
        elif item.mode == "messages":
            # Every token of a reply has the same metadata, which is many times its size.
            message, metadata = item.data
            changed, self._metadata = metadata is not self._metadata, metadata
            parts.append([item.mode, item.namespace, _copy(message), _copy(metadata) if changed else None])
        else:
            parts.append([item.mode, item.namespace, _copy(item.data)])

    def take(self) -> list[list[Any]]:
        parts, self._parts, self._metadata = self._parts, [], None
        return [[*part[:3], well_formed(part[3])] if part[0] == "text" else part for part in parts]


def unpacked(parts: list[list[Any]]) -> Iterator[Text | Part]:
    """Messages are objects again. All other data stays JSON."""
    from langchain_core.messages import messages_from_dict  # imported on use, as it is slow to load

    metadata = None
    for mode, *rest in parts:
        if mode == "text":
            yield Text(rest[2], rest[0], rest[1])
        elif mode == "messages":
            metadata = metadata if rest[2] is None else rest[2]
            try:
                [message] = messages_from_dict([{"type": rest[1]["type"], "data": rest[1]}])
            except (ValueError, TypeError):
                continue  # one of the user's own class, which comes with the end of its step
            yield Part(mode, tuple(rest[0]), (message, metadata))
        else:
            yield Part(mode, tuple(rest[0]), rest[1])


def _copy(value: Any) -> Any:
    try:
        return from_json(to_json(value, bytes_mode="base64", inf_nan_mode="strings", fallback=str))
    except (PydanticSerializationError, ValueError):  # a stream is no reason for a run to fail
        return printable(repr(value))
