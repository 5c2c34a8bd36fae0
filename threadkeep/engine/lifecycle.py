"""A run's states, and every rule that decides what happens to it next. Nothing here does any I/O.

`transitions.py` stores each move, `claims.py` gathers the facts for `next_move`, and `execution.py` does the work.
"""

import enum
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from threadkeep.tables.run_record import OnBusy, Status, StoredRun

MOVES: dict[Status | None, set[Status]] = {
    None: {Status.QUEUED, Status.RUNNING},
    Status.QUEUED: {Status.RUNNING, Status.CANCELLED},
    Status.RUNNING: {
        Status.AWAITING_TOOL,
        Status.AWAITING_HUMAN,
        Status.SUCCEEDED,
        Status.FAILED,
        Status.CANCELLED,
    },
    Status.AWAITING_TOOL: {Status.RUNNING},
    Status.AWAITING_HUMAN: {Status.RUNNING},
    Status.FAILED: {Status.RUNNING},
    Status.SUCCEEDED: set(),
    Status.CANCELLED: set(),
}
"""The statuses that can follow each. The trigger `threadkeep_move_run` refuses all others."""


class Arrival(enum.Enum):
    """What a new run does about the unfinished one ahead of it."""

    QUEUE = "wait behind it"
    REFUSE = "raise `ThreadBusy`"
    SUPERSEDE = "cancel it"
    MAKE_WAY = "see `make_way`"


def on_arrival(ahead: StoredRun | None, on_busy: OnBusy) -> Arrival:
    if ahead and on_busy != "wait":
        return Arrival.REFUSE if on_busy == "reject" else Arrival.SUPERSEDE
    return Arrival.MAKE_WAY if ahead and ahead.status == Status.AWAITING_HUMAN else Arrival.QUEUE


class Way(enum.Enum):
    """What becomes of a paused or stalled run with a message behind it, which may say "no, don't"."""

    GO_ON = "it finishes first"
    WITHDRAW = "what it has not started is withdrawn, and it goes on waiting for its doubt or its signal"
    STOP = "it is cancelled"


def make_way(*, restored: bool, must_wait: bool, has_unstarted: bool) -> Way:
    """A run `must_wait` for a doubt or a signal. `has_unstarted` counts requests, and calls that are ready.

    Both count the run's children too.
    """
    if restored:  # the model would be told that calls were not made, which nobody knows
        return Way.GO_ON
    if must_wait:
        return Way.WITHDRAW
    return Way.STOP if has_unstarted else Way.GO_ON


@dataclass(frozen=True, kw_only=True)
class Situation:
    """A locked thread, as one claimant finds it."""

    first: StoredRun | None
    """The first run with something left to do, or the failed run that the claimant wants retried."""
    mine: StoredRun | None
    """The run that the claimant has come for, if it names one."""
    taken: bool
    """Whether another live process owns the thread."""
    has_code: bool
    rechecks: bool
    """Whether the claimant wants the doubts that `first` waits for looked into again."""


class Move(enum.Enum):
    TAKE = "own the thread, and work on its first run"
    WAIT = "someone else is, or is about to be, at work on the thread"
    BLOCKED = "the first run waits for something that has not happened"
    DONE = "there is nothing to do"
    NEEDS_CODE = "the first run could go on, but only where its graph is"


def next_move(found: Situation) -> Move:
    run, mine = found.first, found.mine
    if mine and mine.status.ended and mine.at_rest:
        return Move.DONE
    if found.taken:
        return Move.WAIT
    if run is None:
        return Move.DONE
    if run.status.waiting and not (run.due or found.rechecks):
        return Move.BLOCKED
    if run.status == Status.QUEUED and not run.due and (mine is None or mine.id != run.id):
        return Move.WAIT  # it is reserved for its own caller
    if found.has_code or is_being_cancelled(run):
        return Move.TAKE
    return Move.DONE if mine and mine.status.ended else Move.NEEDS_CODE


def is_being_cancelled(run: StoredRun) -> bool:
    return bool(run.stop_reason) and not run.status.ended


def can_be_retried(run: StoredRun) -> bool:
    """Of a thread's last run. One that has been compensated is over."""
    return run.status == Status.FAILED and run.undoing is None


class Work(enum.Enum):
    """What an owner does with the run that it has claimed."""

    GIVE_UP = "it has killed too many processes"
    UNDO = "compensate its effects"
    CANCEL = "close its open step"
    ADVANCE = "run its graph"


def work_for(run: StoredRun, max_crashes: int) -> Work:
    if run.crashes >= max_crashes:
        return Work.GIVE_UP
    if run.undoing:
        return Work.UNDO
    return Work.CANCEL if run.stop_reason else Work.ADVANCE


@dataclass(frozen=True)
class Succeeded:
    status: ClassVar = Status.SUCCEEDED


@dataclass(frozen=True)
class Failed:
    status: ClassVar = Status.FAILED
    stop_reason: str
    error: str


@dataclass(frozen=True)
class Cancelled:
    status: ClassVar = Status.CANCELLED
    error: str | None = None


@dataclass(frozen=True)
class Paused:
    """With `asks`, it waits for a person. So it does without, if the database finds a request of its own open."""

    asks: bool = False
    due_at: datetime | None = None

    @property
    def status(self) -> Status:
        return Status.AWAITING_HUMAN if self.asks else Status.AWAITING_TOOL


@dataclass(frozen=True)
class HandedOver:
    """A worker that is stopping leaves it, at the end of a step, for another."""

    status: ClassVar = Status.RUNNING


@dataclass(frozen=True)
class UndoEnded:
    """The run had ended before it was claimed, and stays as it was."""

    status: Status


Outcome = Succeeded | Failed | Cancelled | Paused | HandedOver | UndoEnded
"""How an owner's claim on a run ends."""


def after_error(run: StoredRun, *, stopping: bool, stop_reason: str, error: str) -> Outcome:
    if run.undoing:
        return UndoEnded(run.status)
    return Cancelled(error) if stopping else Failed(stop_reason, error)


def columns(run: StoredRun, outcome: Outcome, *, held: bool) -> dict[str, Any]:
    """What an outcome changes in the run's row. A `held` run is not undone unasked: its original may have succeeded."""
    if isinstance(outcome, UndoEnded):
        return {
            "status": run.status,
            "error": run.error,
            "undoing": False,
            "checkpoint_id": run.checkpoint_id,
        }
    undoes = isinstance(outcome, Failed | Cancelled) and run.options.get("compensate") and not held
    return {**vars(outcome), "status": outcome.status, "undoing": undoes or None}
