"""Phases that a field may be in, and the legal moves between them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, get_args, get_type_hints

from threadkeep.errors import UsageError


class Lifecycle:
    """The moves that a field of the state may make.

    Write `Annotated[str, Lifecycle({"idle": ["searching"], "searching": ["done"]})]`.

    Each key is a phase, with the phases it may move to. The first key is where a thread starts, unless
    the field has a default. Staying in a phase is always legal.
    """

    def __init__(self, moves: Mapping[str, Iterable[str]]) -> None:
        if not moves or any(isinstance(targets, str) for targets in moves.values()):
            raise UsageError(
                "A Lifecycle maps each phase to a list of the next ones, such as {'idle': ['searching']}."
            )
        self.moves = {phase: tuple(targets) for phase, targets in moves.items()}
        for targets in list(self.moves.values()):
            for target in targets:
                self.moves.setdefault(target, ())
        self.phases = tuple(self.moves)
        self.initial = self.phases[0]

    def __repr__(self) -> str:
        return f"Lifecycle({self.moves!r})"

    def allows(self, old: str | None, new: str) -> bool:
        """Whether the field may go from `old` to `new`. `None` stands for the first phase."""
        old = self.initial if old is None else old
        return new in self.phases and (new == old or new in self.moves.get(old, ()))

    def explain(self, old: str | None, new: str) -> str:
        """Why a move is illegal."""
        if new not in self.phases:
            return f"{new!r} is not one of the phases {', '.join(self.phases)}"
        old = self.initial if old is None else old
        legal = ", ".join(self.moves.get(old, ())) or "no other phase"
        return f"the lifecycle does not allow {old!r} to {new!r}; {old!r} leads to {legal}"


TASK_LIFECYCLE = Lifecycle(
    {
        "idle": ["gathering_information", "cancelled"],
        "gathering_information": ["decision_pending", "executing", "complete", "error", "cancelled"],
        "decision_pending": ["executing", "gathering_information", "error", "cancelled"],
        "executing": ["complete", "gathering_information", "decision_pending", "error", "cancelled"],
        "error": ["gathering_information", "executing", "cancelled"],
        "complete": ["idle"],
        "cancelled": ["idle"],
    }
)
"""The moves of `TaskPhase`."""
TaskPhase = Annotated[str, TASK_LIFECYCLE]
"""A ready-made field type for the phase of a task, from "idle" to "complete"."""


def lifecycles(schema: Any) -> dict[str, Lifecycle]:
    """The fields of a state class that have a lifecycle."""
    hints = get_type_hints(schema, include_extras=True) if hasattr(schema, "__annotations__") else {}
    return {name: lifecycle for name, hint in hints.items() for lifecycle in _declared(hint)}


def _declared(hint: Any) -> Iterator[Lifecycle]:
    for argument in get_args(hint):
        if isinstance(argument, Lifecycle):
            yield argument
        else:
            yield from _declared(argument)
