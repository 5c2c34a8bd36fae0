"""What a run streams while a step is under way."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, get_args

from threadkeep.errors import UsageError

# In a run's `configurable`: how many of its callback handlers need not hear of Threadkeep's own nodes.
OWN_HANDLERS = "__threadkeep_handlers"

StreamMode = Literal[
    "values", "updates", "messages", "custom", "tasks", "checkpoints", "debug", "tools", "events", "lifecycle"
]


class Text(NamedTuple):
    """A piece of a reply of one of our own models. `task` is the checkpoint namespace of the node that asked."""

    text: str
    message_id: str
    task: str


class Part(NamedTuple):
    """What LangGraph's own `stream` yields."""

    mode: str
    namespace: tuple[str, ...]
    data: Any


class Wanted(NamedTuple):
    """Which parts a caller gets."""

    modes: frozenset[str]
    subgraphs: bool

    @classmethod
    def by(cls, options: Mapping[str, Any]) -> "Wanted":
        """A run that names no mode streams what its nodes and tools report, at any depth."""
        named = "stream_mode" in options
        return cls(frozenset(options.get("stream_mode", ["custom"])), options.get("subgraphs", not named))

    def takes(self, mode: str, namespace: tuple[str, ...]) -> bool:
        return mode in self.modes and (self.subgraphs or not namespace)


def stream_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """`stream_mode` and `subgraphs`, as they are stored."""
    stored: dict[str, Any] = {}
    if (modes := given.get("stream_mode")) is not None:
        modes = list(modes) if isinstance(modes, list | tuple | set | frozenset) else [modes]
        for mode in modes:
            if mode not in get_args(StreamMode):
                raise UsageError(f"stream_mode takes {', '.join(get_args(StreamMode))}; got {mode!r:.60}.")
        stored["stream_mode"] = sorted(set(modes))
    if given.get("subgraphs") is not None:
        stored["subgraphs"] = bool(given["subgraphs"])
    return stored
