"""The places where a run reaches the world, and where a replay answers from its record instead."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any, Literal, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])
Seam = Literal[
    "attempt",
    "retry",
    "look_up",
    "child",
    "model",
    "model_node",
    "summary",
    "skipped_node",
    "uncitable",
    "signal",
]

stand_ins: ContextVar[Mapping[Seam, Callable[..., Any]] | None] = ContextVar("stand_ins", default=None)
"""Set only within a replay, so other runs in the process go on as before. `testing/tape.py` has one for each seam."""


def seam(name: Seam) -> Callable[[F], F]:
    """Mark an async function that a replay must not run. Its stand-in gets the same arguments."""

    def mark(real: F) -> F:
        @functools.wraps(real)
        async def call(*args: Any, **options: Any) -> Any:
            if (replay := stand_ins.get()) is None:
                return await real(*args, **options)
            answer = replay[name](*args, **options)
            return await answer if inspect.isawaitable(answer) else answer

        return cast(F, call)

    return mark
