"""Where a tool goes when code calls it: to the run that the code is in, or else straight to its function."""

import contextlib
import threading
from collections import Counter
from collections.abc import Collection, Iterator
from contextvars import ContextVar
from typing import Any, Protocol

from threadkeep.errors import UsageError

WITHDRAW = "withdraw_call"


class Run(Protocol):
    """What a tool needs of a run. See `calls/direct.py`."""

    def call(self, tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    async def acall(self, tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...


current: ContextVar[Run | None] = ContextVar("run", default=None)

# The tools that the nodes of this process's running graphs call, each with the number of those runs. `None` counts all.
_in_use: Counter[object] = Counter()
_lock = threading.Lock()


@contextlib.contextmanager
def inside(run: Run, tools: Collection[object] = ()) -> Iterator[None]:
    """Send the calls of the present code to `run`. `tools` are those that it is known to call."""
    token, tools = current.set(run), [*tools, None]
    with _lock:
        _in_use.update(tools)
    try:
        yield
    finally:
        current.reset(token)
        with _lock:
            for tool in tools:
                _in_use[tool] -= 1
                if not _in_use[tool]:
                    del _in_use[tool]


async def withdraw_call(id: str) -> str:
    """Take back a call of yours that still awaits review, so that it never runs.

    Args:
        id: The id that its result gave.
    """
    run: Any = current.get()
    return str(await run.withdraw(id))


def run_for(tool: Any) -> Run | None:
    """A thread that a node starts knows nothing of the run, and cannot be told from one that is outside any."""
    run = current.get()
    is_guarded = (tool in _in_use and not tool.is_harmless) or (_in_use and (tool.approval or tool.key))
    if run is None and is_guarded and threading.current_thread() is not threading.main_thread():
        raise UsageError(
            f"{tool.name} was not run: it was called from a thread that knows of no run, while a run that may call it "
            "is under way. In a node, use asyncio.to_thread, LangChain's ContextThreadPoolExecutor or "
            f"`await {tool.name}.acall(...)`. Outside a run, call {tool.name}.fn."
        )
    return run
