"""One pass through a node's code, or a tool's. The same code starts again after a pause, a crash or a retry."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

VISIT = "__threadkeep_visit"


@dataclass
class Visit:
    """It travels in the task's config. `notes` and `on_error` are for whatever the code calls."""

    input: Any
    can_pause: bool = True
    code: str | None = None
    """The checkpoint namespace of its task, if that runs a user's own code."""
    is_under_code: bool = False
    attempt: Any = None
    """The attempt at a call, if the code is a tool's."""
    is_over: bool = False
    """A thread goes on after its timeout, and a task after its node. Neither may then start a call."""
    notes: dict[tuple[int, int], Any] = field(default_factory=dict)
    on_error: Callable[[BaseException], object] | None = None

    @staticmethod
    def restarts_code(config: Any) -> bool:
        """Whether a pause in this task would start a user's code above it again, with whatever that does unrecorded."""
        conf = config.get("configurable", {})
        visit: Visit | None = conf.get(VISIT)
        return bool(visit and (visit.is_under_code or visit.code not in (None, conf["checkpoint_ns"])))

    def ended_in(self, error: BaseException) -> None:
        if self.on_error:
            self.on_error(error)
