"""What the gate raises."""

from langgraph.errors import GraphBubbleUp
from pydantic import ValidationError

from threadkeep.errors import ThreadkeepError, UsageError


class StateRefused(ThreadkeepError, GraphBubbleUp):
    """An update broke a rule of the state, so it was not saved.

    As a `GraphBubbleUp` it passes retry policies and error handlers, and lets parallel nodes finish.
    """

    def __init__(self, node: str, path: str, rule: str, advice: str = "") -> None:
        super().__init__(node, path, rule, advice)
        self._advice = advice
        self.node = node
        self.path = path
        self.rule = rule

    def __str__(self) -> str:
        where = f" at {self.path!r}" if self.path else ""
        return (
            f"The update from {self.node!r} was refused{where}: {self.rule}. "
            f"The thread keeps its previous state. Fix the cause, then resume it.{self._advice}"
        )


class InvalidInput(UsageError):
    """A run's input does not fit the graph's state."""

    def __init__(self, path: str, rule: str, advice: str = "") -> None:
        super().__init__(path, rule, advice)
        self._advice = advice
        self.path = path
        self.rule = rule

    def __str__(self) -> str:
        where = f" at {self.path!r}" if self.path else ""
        return f"The input was refused{where}: {self.rule}. Nothing was saved.{self._advice}"


class UnreadableThread(ThreadkeepError, GraphBubbleUp):
    """The running code cannot read a stored thread faithfully."""


class Violation(ThreadkeepError, GraphBubbleUp):
    """A broken rule, before the gate has said whose update broke it."""

    # When it stands in for a channel's value: the value before the update.
    kept: object = None

    def __init__(self, path: str, rule: str, advice: str = "") -> None:
        super().__init__(path, rule, advice)
        self.advice = advice
        self.path = path
        self.rule = rule

    def __str__(self) -> str:
        return f"{self.path}: {self.rule}" if self.path else self.rule

    def under(self, key: object) -> "Violation":
        """The same violation, seen from the container that has the value at `key`."""
        return Violation(f"{key}.{self.path}" if self.path else str(key), self.rule, self.advice)

    def by(self, node: str) -> StateRefused:
        """The refusal of this node's update."""
        return StateRefused(node, self.path, self.rule, self.advice)

    def in_input(self) -> InvalidInput:
        """The refusal of a run's input."""
        return InvalidInput(self.path, self.rule, self.advice)

    @classmethod
    def of(cls, error: Exception) -> "Violation":
        """What a validator, reducer or constructor raised. A pydantic error gives its first path."""
        if isinstance(error, Violation):
            return error
        if not isinstance(error, ValidationError):
            return cls("", f"{type(error).__name__}: {str(error).partition(chr(10))[0]}".rstrip("."))
        first = error.errors(include_url=False)[0]
        return cls(".".join(map(str, first["loc"])), first["msg"].rstrip("."))
