"""numpy's and pandas' values. Neither library is imported here: a value of theirs shows that it is loaded."""

import sys
from typing import Any

from pydantic import BaseModel

from threadkeep.state.errors import Violation

_PLAIN = frozenset({str, int, float, bool, type(None)})
_FINER_THAN_PYTHON = ("ns", "ps", "fs", "as")


def is_instance(value: Any, library: str, *classes: str) -> bool:
    """Whether the value is of one of a library's classes."""
    module = sys.modules.get(library)
    # Another thread may be halfway through importing it.
    return module is not None and any(isinstance(value, getattr(module, name, ())) for name in classes)


def plain_scalar(value: Any) -> Any:
    """The Python value that equals a scalar of numpy or pandas, with `None` for a missing one.

    Anything else is returned as it is. Raises a `Violation` for a scalar that no Python value equals.
    """
    if is_instance(value, "numpy", "generic"):
        return _from_numpy(value)
    if is_instance(value, "pandas", "Timestamp"):
        return _exactly(value.to_pydatetime(warn=False), value)
    if is_instance(value, "pandas", "Timedelta"):
        return _exactly(value.to_pytimedelta(), value)
    pandas = sys.modules.get("pandas")
    return None if any(value is getattr(pandas, name, None) for name in ("NA", "NaT")) else value


def plain_scalars(value: Any, max_depth: int) -> Any:
    """The value with plain scalars in its lists, tuples and dicts, where they have a plain form."""
    # A container may be reached many times, or from itself.
    seen: dict[int, Any] = {}

    def walk(item: Any, depth: int) -> Any:
        cls = type(item)
        if depth > max_depth or BaseModel in cls.__mro__:
            return item
        if cls not in (dict, list, tuple):
            try:
                return plain_scalar(item)
            except Violation:  # Storing it will refuse it, with its path.
                return item
        if id(item) not in seen:
            seen[id(item)] = item
            parts = item.values() if cls is dict else item
            if _PLAIN.issuperset(map(type, parts)):
                return item
            parts = [part if type(part) in _PLAIN else walk(part, depth + 1) for part in parts]
            seen[id(item)] = dict(zip(item, parts, strict=True)) if cls is dict else cls(parts)
        return seen[id(item)]

    return walk(value, 0) if "numpy" in sys.modules and type(value) not in _PLAIN else value


def array_row(array: Any) -> list[Any]:
    """An array as the stock serializer reads it. That form holds a plain array's bytes, and nothing more."""
    if type(array) is not sys.modules["numpy"].ndarray:
        what = f"a {type(array).__name__}"
    elif array.dtype.hasobject:
        what = "an array of objects"
    elif array.dtype.names or array.dtype.metadata:
        what = "an array of records"
    else:
        order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
        return [array.dtype.str, list(array.shape), order, array.tobytes(order)]
    raise Violation("", f"{what} cannot be stored; use its tolist()")


def _from_numpy(scalar: Any) -> Any:
    kind = scalar.dtype.kind
    if kind in "biuSU":
        return scalar.item()
    if kind == "f":
        return _exactly(float(scalar), scalar) if scalar == scalar else float("nan")
    if kind in "mM":
        if sys.modules["numpy"].datetime_data(scalar.dtype)[0] in _FINER_THAN_PYTHON and scalar == scalar:
            scalar = _exactly(scalar.astype(f"{kind}8[us]"), scalar)
        # numpy gives a bare count for a span of months, and for a year that Python does not have.
        if not isinstance(plain := scalar.item(), int):
            return plain
    raise Violation("", f"a numpy {scalar.dtype} of this value has no plain form; convert it first")


def _exactly(plain: Any, scalar: Any) -> Any:
    # A time in an hour that repeats is unequal to any in another zone, so compare a difference.
    if plain != scalar and plain - scalar:
        raise Violation("", f"{scalar} is more precise than Python's own type; round it first")
    return plain
