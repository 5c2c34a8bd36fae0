"""What the memory tools need of the run that calls them."""

from collections.abc import Mapping
from typing import Any, Protocol

from threadkeep.errors import UsageError
from threadkeep.memory.bank import Bank
from threadkeep.memory.item import InThread
from threadkeep.tables.batch import WriteBatch

KEY = "__threadkeep"
"""Where a run's context is, in a graph's config."""


class CallingRun(InThread, Protocol):
    @property
    def origins(self) -> list[str]: ...
    @property
    def memory(self) -> Bank: ...
    @property
    def batch(self) -> WriteBatch: ...


def run_in(config: Mapping[str, Any], who: str) -> Any:
    """The context of the run that a config belongs to."""
    if (found := config.get("configurable", {}).get(KEY)) is None:
        raise UsageError(
            f"{who} needs an App, which keeps its calls and approvals in Postgres. Run the graph with "
            "App({'name': graph}).run('name', ...) rather than with invoke."
        )
    return found
