"""Graphs that a function makes for each run, from the run's config."""

import asyncio
import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from threadkeep.errors import UsageError
from threadkeep.invoke import hook, in_thread


class User(NamedTuple):
    identity: str
    display_name: str
    is_authenticated: bool = True
    permissions: tuple[str, ...] = ()


@dataclass(frozen=True)
class FactoryRuntime:
    """Has the attributes of `langgraph_sdk.runtime.ServerRuntime`, whose own classes are private."""

    access_context: str = "assistants.read"
    user: User | None = None
    store: Any = None
    context: Any = None

    @property
    def execution_runtime(self) -> "FactoryRuntime | None":
        return self if self.access_context == "threads.create_run" else None

    def ensure_user(self) -> User:
        if self.user is None:
            raise PermissionError("This run has no user.")
        return self.user


class Factory:
    """A function, sync or async, that takes a config, a runtime, both or neither.

    It returns a graph, or a context manager that gives one. Each graph passes through `then`.
    """

    def __init__(self, name: str, make: Callable[..., Any], then: Callable[[Any], Any] = lambda g: g) -> None:
        self._name, self._make, self._then = name, make, then
        self._parameters = [
            found
            for place, found in enumerate(inspect.signature(make).parameters.values())
            if found.kind not in (found.VAR_POSITIONAL, found.VAR_KEYWORD)
            and (place == 0 or found.default is found.empty or _is_runtime(found))
        ]
        if len({_is_runtime(found) for found in self._parameters}) < len(self._parameters):
            names = ", ".join(found.name for found in self._parameters)
            raise UsageError(
                f"The function that makes the graph {name!r} takes ({names}). It can take a config and a runtime."
            )
        self.is_per_run = bool(self._parameters)

    def example(self) -> Any:
        """The graph for an empty config. It serves to check inputs and to read threads, and runs nothing."""

        async def make() -> Any:
            async with AsyncExitStack() as stack:
                return await self.made(stack, {"configurable": {}}, FactoryRuntime())

        return in_thread(lambda: asyncio.run(make())).result()

    async def made(self, stack: AsyncExitStack, config: Any, runtime: FactoryRuntime) -> Any:
        given = {found.name: runtime if _is_runtime(found) else config for found in self._parameters}
        made = await hook(partial(self._make, **given))
        graph = await entered(stack, made)
        self.is_per_run |= graph is not made
        if not hasattr(graph, "channels"):
            raise UsageError(
                f"The function that makes the graph {self._name!r} gave a {type(graph).__name__}."
            )
        return self._then(graph)


async def entered(stack: AsyncExitStack, made: Any) -> Any:
    """What a context manager gives, until the stack closes. Anything else as it is."""
    if isinstance(made, AbstractAsyncContextManager):
        return await stack.enter_async_context(made)
    if isinstance(made, AbstractContextManager):
        value = await hook(made.__enter__)
        stack.push_async_exit(partial(hook, made.__exit__))
        return value
    return made


def _is_runtime(parameter: inspect.Parameter) -> bool:
    return parameter.name == "runtime" or "Runtime" in str(parameter.annotation)
