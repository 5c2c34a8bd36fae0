"""The insides of LangGraph's compiled nodes, which the gate rebuilds."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.runnables.config import run_in_executor, var_child_runnable_config
from langgraph._internal._constants import CONF, CONFIG_KEY_SEND
from langgraph._internal._runnable import RunnableCallable, RunnableSeq
from langgraph.pregel._read import DEFAULT_BOUND, PregelNode
from langgraph.pregel._write import ChannelWrite

# The attributes in which a runnable holds its functions.
FUNCTIONS = ("func", "afunc")


def writers_of(node: PregelNode) -> list[Any]:
    """What runs after a node's own code: its `ChannelWrite`s, and its routers."""
    return node.flat_writers


def rebuilt(node: PregelNode, changed: dict[str, Any], writers: list[Any], runs: Any) -> PregelNode:
    """A copy of a node, for which LangGraph calls `runs` rather than the node's code and then its writers."""
    node = node.copy(changed)
    vars(node).update(flat_writers=writers, node=runs)
    return node


def mapped_class(mapper: Any) -> Any:
    """The state class that a node's or a router's mapper builds, if any."""
    return mapper.args[0] if isinstance(mapper, partial) else None


def is_blocking(runnable: Any) -> bool:
    """Whether it wraps a plain function, which LangGraph would run on the event loop's few threads."""
    if isinstance(runnable, RunnableCallable):
        return getattr(runnable.afunc, "func", None) is run_in_executor
    return type(runnable) is RunnableLambda and not hasattr(runnable, "afunc")


def function_of(runnable: Any) -> Any:
    """The user's plain or async function that a node or a router's path wraps, if any."""
    if isinstance(runnable, RunnableCallable) or type(runnable) is RunnableLambda:
        return runnable.func if is_blocking(runnable) else runnable.afunc
    return None


def functions_in(runnable: Any) -> list[Any]:
    """Both of the functions that it may wrap, with any that LangGraph made to run the other in a thread."""
    return [found for name in FUNCTIONS if (found := getattr(runnable, name, None))]


def with_function(runnable: Any, function: Any) -> Any:
    """A copy that awaits another function."""
    own = copy.copy(runnable)
    own.afunc = function
    return own


def owner_of(runnable: Any) -> Any:
    """The object whose async method it wraps, if any: a node's middleware, or a router's branch."""
    return getattr(getattr(runnable, "afunc", None), "__self__", None)


def untraced(step: Any) -> Any:
    """A node's step that tells no callback when its function, or its router's, starts and ends."""
    if not isinstance(step, RunnableCallable):
        return step
    step = _with_path(step, untraced(owner_of(step).path)) if "reader" in step.kwargs else copy.copy(step)
    step.trace = False
    return step


def _with_path(router: Any, path: Any) -> Any:
    return with_function(router, getattr(owner_of(router)._replace(path=path), router.afunc.__name__))


class Router:
    """A compiled conditional edge, taken apart. It calls `read`, gives that to `path`, and its answer to `write`."""

    def __init__(self, stock: Any) -> None:
        self._stock = stock
        self.path = owner_of(stock).path
        self.write = stock.kwargs["writer"]
        reader = stock.kwargs["reader"]
        self.read = reader and partial(reader, mapper=None)
        """Gives the channels' own values, rather than a `state_class`."""
        self.state_class = reader and mapped_class(reader.keywords["mapper"])

    @classmethod
    def of(cls, writer: Any) -> "Router | None":
        return cls(writer) if "reader" in getattr(writer, "kwargs", ()) else None

    def rebuilt(self, read: Callable[..., Any], path: Any, write: Callable[..., Any]) -> Any:
        router = _with_path(self._stock, path)
        router.kwargs = {"reader": read, "writer": write}
        return router


class CustomWrite(ChannelWrite):
    """A `ChannelWrite` whose subclass sees the writes, and sends them itself."""

    def write(self, input: Any, config: RunnableConfig) -> Any:
        raise NotImplementedError

    def stock_writes(self, input: Any) -> list[tuple[str, Any]]:
        """What LangGraph would write for a node's result."""
        writes: list[tuple[str, Any]] = []
        super()._write(input, {CONF: {CONFIG_KEY_SEND: writes.extend}})
        return writes

    def _write(self, input: Any, config: RunnableConfig) -> Any:
        return self.write(input, config)
