"""What the gate raises."""

from threadkeep.errors import ThreadkeepError, UsageError


class StateRefused(ThreadkeepError):
    """An update broke a rule of the state, so it was not saved."""

    def __init__(self, node: str, path: str, rule: str) -> None:
        super().__init__(node, path, rule)
        self.node = node
        self.path = path
        self.rule = rule

    def __str__(self) -> str:
        where = f" at {self.path!r}" if self.path else ""
        return (
            f"The update from {self.node!r} was refused{where}: {self.rule}. "
            "The thread keeps its previous state. Fix the cause, then resume it."
        )


class InvalidInput(UsageError):
    """A run's input does not fit the graph's state."""

    def __init__(self, path: str, rule: str) -> None:
        super().__init__(path, rule)
        self.path = path
        self.rule = rule

    def __str__(self) -> str:
        where = f" at {self.path!r}" if self.path else ""
        return f"The input was refused{where}: {self.rule}. Nothing was saved."


class UnreadableThread(ThreadkeepError):
    """The running code cannot read a stored thread faithfully."""


class Violation(ValueError):
    """A broken rule, before the gate has said whose update broke it."""

    def __init__(self, path: str, rule: str) -> None:
        super().__init__(path, rule)
        self.path = path
        self.rule = rule
