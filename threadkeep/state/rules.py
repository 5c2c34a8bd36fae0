"""Whether a graph's type hints and keys are enforced, or left as loose as LangGraph leaves them."""

import logging
from typing import Any, TypeVar

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from threadkeep.errors import UsageError
from threadkeep.state.errors import Violation

log = logging.getLogger("threadkeep")

T = TypeVar("T")

# An input's keys are its sender's to choose, so there could be any number of them.
MAX_WARNINGS = 100
_ADVICE = " To run the graph by LangGraph's own looser rules, pass it to threadkeep.state.lenient."
_LENIENT = "__threadkeep_lenient__"


def lenient(graph: T) -> T:
    """Run the graph by LangGraph's own rules: type hints are not enforced, and unknown keys are dropped.

    Each field that the gate would have refused is logged once. Subgraphs follow their parent, unless they are marked.
    """
    return _marked(graph, True)


def strict(graph: T) -> T:
    """Enforce the graph's type hints and keys, even under a lenient parent or in a `langgraph.json`."""
    return _marked(graph, False)


def lenient_by_default(graph: T) -> T:
    """`lenient`, unless its author has chosen."""
    return graph if hasattr(holder_of(graph), _LENIENT) else lenient(graph)


def holder_of(target: Any) -> Any:
    """What carries the marks of a state class or a graph. A compiled graph's copies share its builder."""
    return target if isinstance(target, type) else getattr(target, "builder", target)


def _marked(graph: T, is_lenient: bool) -> T:
    if not isinstance(graph, StateGraph | Pregel):
        raise UsageError(f"lenient and strict take a graph, compiled or not; got {graph!r:.80}.")
    setattr(holder_of(graph), _LENIENT, is_lenient)
    return graph


class Rules:
    """One graph's answer to an update that only the gate objects to."""

    def __init__(self, graph: Any, parent: "Rules | None") -> None:
        self.lenient: bool = getattr(holder_of(graph), _LENIENT, bool(parent and parent.lenient))
        self._warned: set[str] = parent._warned if parent else set()

    def broken(self, violation: Violation, outcome: str, field: str | None = None) -> None:
        """Raise, or in a lenient graph warn of the `outcome`. `field` is the one that the violation lies under."""
        if not self.lenient:
            raise Violation(violation.path, violation.rule, _ADVICE) from None
        name = field or violation.path
        if name not in self._warned and len(self._warned) < MAX_WARNINGS:
            self._warned.add(name)
            log.warning(
                "A value for %r does not fit the state: %s. %s, as in LangGraph.",
                name,
                violation.rule,
                outcome,
            )
