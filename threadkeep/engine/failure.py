"""What is kept of a run's latest failure, so that an operator can find its cause. It outlasts a retry."""

import re
import traceback
from typing import TypedDict

from threadkeep.calls.context import Progress
from threadkeep.database.codec import printable

_TASK = re.compile(r"During task with name '(.*)' and id ")  # the note that LangGraph adds at each level
_MAX_FRAMES, _MAX_CAUSES = 40, 5


class Failure(TypedDict):
    step: int
    """The number, within the run, of the step that failed."""
    checkpoint_id: str | None
    """The state before that step."""
    nodes: list[str]
    """From the root graph down to the node that raised. Empty if the run was stopped between steps."""
    error: str
    traceback: str
    shown: str | None
    """The note of what a model was shown in that step."""


def failure(cause: BaseException, text: str, progress: Progress, checkpoint_id: str | None) -> Failure:
    tasks = [_TASK.match(str(note)) for note in getattr(cause, "__notes__", ())]
    step, note = progress.shown or (None, None)
    return {
        "step": progress.step,
        "checkpoint_id": checkpoint_id,
        "nodes": list(dict.fromkeys(task[1] for task in reversed(tasks) if task)),
        "error": text,
        "traceback": printable(_frames(cause)),
        "shown": note if step == progress.step else None,
    }


def _frames(error: BaseException | None) -> str:
    """Where each error of the chain was raised, the first cause first. No message, since one can hold a secret."""
    parts: list[str] = []
    while error is not None and len(parts) < _MAX_CAUSES:
        parts.append("".join(traceback.format_tb(error.__traceback__, -_MAX_FRAMES)) + type(error).__name__)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\n\nThat led to:\n".join(reversed(parts))
