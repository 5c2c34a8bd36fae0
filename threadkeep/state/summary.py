"""The summary that stands for a thread's older messages in a model's context."""

from collections.abc import Sequence
from typing import Annotated, Any

from langgraph.channels import LastValue
from typing_extensions import TypedDict

FIELD = "history_summary"


class Summary(TypedDict):
    """What a model is shown in place of a transcript's early messages."""

    text: str
    covers: int
    """How many messages it stands for, from the first."""
    through: str | None
    """The id of the last of those."""
    check: int
    """Their checksum. The summary counts only while none of them has been changed or removed."""
    turns: int
    """How many of the user's turns begin among them."""
    kept: list[int]
    """The places of those that are still shown as they are."""
    tokens_saved: int
    written_at: int
    """How many messages the thread had."""
    memories: list[str]
    """The memories that the thread had cited by then."""
    forgotten: list[str]
    """Those of them that had been revoked, and so are not in the text."""


class First(LastValue[Any]):
    """The last value. Of those written in one step, the first."""

    __slots__ = ()

    def update(self, values: Sequence[Any]) -> bool:
        return super().update(values[:1])


HistorySummary = Annotated[Summary | None, First]
"""The type of the field `history_summary`, which holds the summary of older messages."""
