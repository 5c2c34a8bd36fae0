"""The classes that a stored row may name: those that a graph's types and code declare."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import islice
from types import CodeType
from typing import Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from langgraph.pregel import Pregel
from pydantic import BaseModel, SecretBytes, SecretStr

from threadkeep._compat.nodes import FUNCTIONS
from threadkeep.state.errors import Violation

C = TypeVar("C", bound=type)

_STORABLE: dict[tuple[str, str], type] = {}


def storable(cls: C, *, formerly: str | None = None) -> C:
    """Let every graph store this class. `formerly` is a name that it had when older rows were written."""
    for found in _classes(cls, {}):
        _STORABLE[_key(found)] = found
    _STORABLE[_key(cls)] = cls
    if formerly:
        _STORABLE["", formerly.rpartition(".")[2]] = cls
    return cls


def hints(annotated: Any) -> dict[str, Any]:
    """A class's or function's annotations, with their metadata."""
    if isinstance(annotated, type) and issubclass(annotated, BaseModel):
        return {name: field.rebuild_annotation() for name, field in annotated.model_fields.items()}
    try:
        return get_type_hints(annotated, include_extras=True)
    except (NameError, TypeError):  # Names that exist only for a type checker declare nothing.
        return {}


class _Held(NamedTuple):
    """A graph in a collection or an attribute. Code that names the holder may run it, or another one."""

    graph: Any


class Declared:
    """Finds a class by its stored name, without importing anything."""

    def __init__(self) -> None:
        self._classes: dict[tuple[str, str], type] = {}
        self._seen: dict[int, Any] = {}

    def add_type(self, hint: Any) -> None:
        """Declare every class in a type, and in the fields of those classes."""
        for cls in _classes(hint, self._seen):
            self._classes[_key(cls)] = cls

    def add_code(self, code: Any) -> list[Pregel[Any, Any, Any, Any]]:
        """Declare the classes that a node's code names, and return the graphs that it names."""
        found = list(reached(code))
        for hint in found:
            if isinstance(hint, _Held):
                self._add_graph(hint.graph)
            elif not isinstance(hint, Pregel):
                self.add_type(hint)
        return [graph for graph in found if isinstance(graph, Pregel)]

    def _add_graph(self, graph: Any) -> None:
        """Declare the classes of a graph that gets no gate, whose checkpoints are stored all the same."""
        if id(graph) in self._seen:
            return
        self._seen[id(graph)] = graph
        for schema in graph.builder.schemas if hasattr(graph, "builder") else ():
            self.add_type(schema)
        for node in graph.nodes.values():
            for inner in self.add_code(node.bound):
                self._add_graph(inner)

    def check(self, cls: type) -> None:
        """Refuse to store what could not be loaded."""
        if cls not in (self._classes.get(_key(cls)), _STORABLE.get(_key(cls))):
            raise Violation(
                "",
                f"the class {cls.__qualname__} is not declared; "
                "name it in the field's type, or mark it with threadkeep.state.storable",
            )

    def find(self, module: str, name: str) -> Callable[..., Any]:
        """The declared class of that name. One that has moved is found, unless two have its name."""
        if cls := self._classes.get((module, name)) or _STORABLE.get((module, name)):
            return cls
        for classes in (self._classes, _STORABLE):
            moved = {c for (_, n), c in classes.items() if n.rpartition(".")[2] == name.rpartition(".")[2]}
            if len(moved) == 1:
                return moved.pop()
        raise Violation(
            "",
            f"a stored value is a {module}.{name}, which this graph does not declare; if the class is "
            f"yours, pass it to threadkeep.state.storable, with formerly={name!r} if it was renamed",
        )


def _key(cls: type) -> tuple[str, str]:
    return cls.__module__, cls.__qualname__


def _classes(hint: Any, seen: dict[int, Any]) -> Iterator[type]:
    if id(hint) in seen:
        return
    seen[id(hint)] = hint
    inner = [get_origin(hint), *get_args(hint)]
    if isinstance(hint, Enum):
        inner = [type(hint)]
    elif type(hint).__name__ == "TypeAliasType":
        inner = [hint.__value__]
    elif isinstance(hint, type):
        if (
            issubclass(hint, BaseModel | Enum | SecretStr | SecretBytes)
            or dataclasses.is_dataclass(hint)
            or hasattr(hint, "_fields")
        ):
            yield hint
        elif not issubclass(hint, dict):
            return
        inner = [*hints(hint).values(), *_private_hints(hint)]
    for part in inner:
        yield from _classes(part, seen)


def _private_hints(cls: type) -> list[Any]:
    """The types of a pydantic model's private attributes."""
    if not (private := getattr(cls, "__private_attributes__", None)):
        return []
    try:
        return [hint for name, hint in get_type_hints(cls).items() if name in private]
    except (NameError, TypeError):
        return []


def reached(code: Any) -> Iterator[Any]:
    """The types, graphs and tools that a node's code names."""
    return _reached(code, None, {})


def _reached(code: Any, package: str | None, seen: dict[int, Any]) -> Iterator[Any]:
    """The types, graphs and tools that a function names, or the functions of its own package that it calls."""
    if id(code) in seen or inspect.ismodule(code):
        return
    seen[id(code)] = code
    parts: list[Any] = []
    yield from (_Held(item) for item in _held_by(code) if isinstance(item, Pregel))
    if isinstance(code, type | Pregel):
        yield code
    elif _is_tool(code):
        yield code
        parts, package = [code.fn], None
    elif type(code) in (list, tuple, dict):
        parts = list(filter(_is_tool, _items(code)))
    elif inspect.isfunction(code):
        own = (code.__module__ or "").partition(".")[0]
        if package in (None, own):
            yield from hints(code).values()
            parts, package = list(_named(code)), own
    elif inspect.ismethod(code):
        parts = [code.__func__, getattr(code.__self__, "__dict__", None)]
    elif isinstance(code, partial):
        parts = [code.func, *code.args, *code.keywords.values()]
    else:
        # Runnables, tasks and tools hold a function; an agent's response format holds a schema.
        held = [inspect.getattr_static(code, name, None) for name in (*FUNCTIONS, "coroutine", "schema")]
        parts = [part for part in held if callable(part)] or [type(code).__call__]
        parts.append(getattr(code, "__dict__", None))  # for the tools among its attributes
        if type(code).__name__ == "ToolNode":
            parts, package = list(code.tools_by_name.values()), None
    for part in parts:
        yield from _reached(part, package, seen)


def _items(value: Any) -> Iterable[Any]:
    """What a plain collection has, up to a point. Anything else is its own only item."""
    if type(value) not in (list, tuple, dict):
        return [value]
    return islice(value.values() if type(value) is dict else value, 1000)


def _held_by(code: Any) -> Iterator[Any]:
    """A collection's items, or the attributes of an object or a method's object, and their items."""
    if not isinstance(code, type | Pregel):
        owner = code.__self__ if inspect.ismethod(code) else code
        attributes = vars(owner) if type(owner).__dictoffset__ else {}
        for value in (owner, *_items(attributes)):
            yield from _items(value)


def _is_tool(code: Any) -> bool:
    """Told by its methods, since tools are a layer above."""
    return hasattr(type(code), "acall") and hasattr(type(code), "reconcile")


def _named(function: Any) -> Iterator[Any]:
    """The globals and closure values that a function uses."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            yield cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes.extend(constant for constant in code.co_consts if isinstance(constant, CodeType))
        for name in code.co_names:
            yield (value := function.__globals__.get(name))
            if inspect.ismodule(value):
                yield from (vars(value).get(attribute) for attribute in code.co_names)
