"""Keeps the values of a run's context, which is where secrets go, out of the errors that are stored."""

import inspect
import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from threadkeep.tools.outcomes import describe

MASK = "[from the context]"

_SHORTEST, _DEPTH, _MOST = 4, 4, 5000
_PASSWORD = re.compile(r"://[^/:@]*:([^@]+)@|password=(\S+)")
# Pydantic quotes what it was given, and cuts out the middle of a long value.
_QUOTED = re.compile(r"input_value=.*?, (?=input_type=)", re.DOTALL)


def described(error: BaseException, context: Any) -> str:
    return describe(error, partial(masked, context=context))


def masked(text: str, context: Any) -> str:
    if context is None:
        return text
    found = {form for value in islice(_texts(context, _DEPTH), _MOST) for form in _forms(value)}
    # A short one counts only as a word by itself, or ordinary words would be torn up.
    patterns = [
        re.escape(value) if len(value) >= 2 * _SHORTEST else rf"(?<!\w){re.escape(value)}(?!\w)"
        for value in sorted(found, key=len, reverse=True)
        if len(value) >= _SHORTEST and value in text
    ]
    return _QUOTED.sub("", re.sub("|".join(patterns), MASK, text) if patterns else text)


def _forms(value: str) -> Iterator[str]:
    """The value as an error may quote it, and the parts of it that an error may quote alone."""
    yield from (value, repr(value)[1:-1], value.removeprefix("Bearer "))
    yield from (encode(value, errors="replace") for encode in (quote, partial(quote, safe=""), quote_plus))
    for found in _PASSWORD.finditer(value):
        yield from (found[1] or found[2], unquote(found[1] or found[2]))


def _texts(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str | bytes):
        yield value if isinstance(value, str) else value.decode(errors="replace")
    elif depth and not (callable(value) or inspect.ismodule(value)):
        for part in _parts(value):
            yield from _texts(part, depth - 1)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(islice(value.values(), _MOST))
    if isinstance(value, list | tuple | set | frozenset):
        return list(islice(value, _MOST))
    slots = [getattr(value, name, None) for name in getattr(type(value), "__dataclass_fields__", ())]
    return [*slots, *getattr(value, "__dict__", {}).values()]
