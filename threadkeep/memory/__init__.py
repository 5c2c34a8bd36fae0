"""Long-term memory: what outlives a thread, on LangGraph's Postgres store."""

from typing import TYPE_CHECKING, Any

from threadkeep.memory.item import EmbedderError, Memory

if TYPE_CHECKING:
    from threadkeep.memory.tools import memory_tools

__all__ = ["EmbedderError", "Memory", "memory_tools"]


def __getattr__(name: str) -> Any:
    if name != "memory_tools":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # On use, since the tools load LangGraph and a listing does not need it.
    from threadkeep.memory.tools import memory_tools

    return memory_tools
