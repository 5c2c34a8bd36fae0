"""Where a process last read in a thread, so that the next page costs its distance from there, not the whole past.

A checkpoint's past never changes. Whether it is still there is asked of the database each time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Link(NamedTuple):
    """`input` marks a checkpoint that only holds a run's input, before the graph has taken it in."""

    id: str
    step: int
    input: bool


class TranscriptAt(NamedTuple):
    """The transcript at a checkpoint. The latest writes did nothing but add its last `appended` messages."""

    id: str
    step: int
    messages: Any
    appended: int


@dataclass
class Bookmark:
    """Readers share it, so each replaces these values, and never changes one."""

    links: Sequence[Link] = ()
    place: TranscriptAt | None = None
    moved: Callable[["Bookmark"], None] = lambda _: None
    """To be called after a change."""
