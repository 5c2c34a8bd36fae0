"""Stores a field that `append` or `merge` adds to as its writes, where it would be stored whole at each step.

Its channel stays an ordinary one: only a checkpoint's blob is left out. LangGraph reads such a field as it reads a
delta channel, from the last blob and every write since. So the first value is always whole, and so is any that
those writes would not give.
"""

from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel

from threadkeep._compat.langgraph import get_overwrite
from threadkeep.state import reducers
from threadkeep.state.messages import SNAPSHOT_EVERY
from threadkeep.state.serde import Packed
from threadkeep.state.values import same

# In a checkpoint's metadata: a `Log` for each field that has no blob.
LOGS = "logs"
REDUCERS: dict[type, Any] = {list: reducers.append, dict: reducers.merge}
# A value of fewer bytes takes about as much room as a write, and is quicker to read.
SMALL = 256


class Log(NamedTuple):
    """What has to be read since the field was last stored whole."""

    steps: int = 0
    bytes: int = 0

    def extended(self, old: Any, writes: Sequence[Packed], new: Packed) -> "Log | None":
        """The log after a step, or `None` if the step must store its value whole."""
        size, written = len(new.data), sum(len(write.data) for write in writes)
        log = Log(self.steps + 1, self.bytes + written)
        # A dict whose keys are set again and again must not cost much more to read than it holds.
        if size < SMALL or written * 2 > size or log.bytes > size * 2 or log.steps > SNAPSHOT_EVERY:
            return None
        values = [write.value for write in writes]
        if type(old) is not type(new.value) or any(get_overwrite(value)[0] for value in values):
            return None
        if not all(
            isinstance(value, type(old)) or (type(old) is list and _is_one(value)) for value in values
        ):
            return None
        result = replayed(old, values)
        in_order = type(old) is list or list(result) == list(new.value)
        return log if in_order and same(result, new.value) else None


def replayed(whole: Any, writes: Sequence[Any]) -> Any:
    """A list or a dict after these writes. Its type names the reducer, so a reader needs no graph."""
    if type(whole) is dict:
        return {key: value for part in (whole, *writes) for key, value in part.items()}
    return whole + [item for write in writes for item in reducers.append(None, write)]


def _is_one(item: Any) -> bool:
    """Whether a reader that lacks its class cannot take it for a list of items, as it would a `RootModel`."""
    if isinstance(item, BaseModel):
        return "root" not in vars(item)
    return type(item) in (str, int, float, dict, tuple) or is_dataclass(item)
