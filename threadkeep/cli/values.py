"""Reads the values that people type: JSON where it is asked for, and otherwise whatever the schema expects."""

import json
from collections import Counter
from decimal import Decimal
from typing import Any

from threadkeep.errors import UsageError

_YES_NO = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


def from_json(what: str, typed: str) -> Any:
    try:
        return json.loads(typed, object_pairs_hook=once_each, parse_constant=_no_constant)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"""{what} is not valid JSON: {error}. Write it like '{{"name": "text"}}'."""
        ) from None


def value(what: str, typed: str, schema: dict[str, Any] | None) -> Any:
    """JSON if that fits the schema, else the text: `42` is a number, unless only a string will do."""
    from threadkeep.approvals.checks import misfit

    def fits(data: object) -> bool:
        return schema is None or misfit(data, schema) is None

    word = typed.strip().lower()
    try:
        parsed = from_json(what, typed)
    except UsageError:
        if word in _YES_NO and not fits(typed):
            return _YES_NO[word]
        # As text, False would count as a yes.
        if fits(typed) and word in ("true", "false", "none") and fits(meant := _YES_NO.get(word)):
            raise UsageError(
                f"""{what} is ambiguous. Write {json.dumps(meant)}, or '"{typed}"' for the text."""
            ) from None
        if word.startswith(("{", "[")) and (not fits(typed) or fits({}) or fits([])):
            raise
        return typed
    rounded = isinstance(parsed, float) and Decimal(repr(parsed)) != Decimal(typed)
    return typed if (rounded or not fits(parsed)) and fits(typed) else parsed


def edits(pairs: list[str], schema: dict[str, Any] | None, option: str = "--set") -> dict[str, Any]:
    """The arguments that `--set NAME=VALUE` changes, or the values of another such option."""
    changed: dict[str, Any] = {}
    for pair in pairs:
        name, equals, typed = pair.partition("=")
        if not equals or not (name := name.strip()):
            raise UsageError(f"{option} takes NAME=VALUE, such as {option} cents=500; got {pair!r}.")
        if name in changed:
            raise UsageError(f"{option} gives {name} twice. Give it once.")
        own = (schema or {}).get("properties", {}).get(name)
        if schema and isinstance(own, dict):
            own = own | {key: schema[key] for key in ("$defs", "definitions") if key in schema}
        changed[name] = value(f"The value of {name}", typed, own)
    return changed


def metadata(pairs: list[str] | None) -> dict[str, Any] | None:
    return edits(pairs, None, "--metadata") if pairs else None


def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. Of a name that is given twice, either value could be the one that was meant."""
    if len(found := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"the name {name!r:.60} is given twice")
    return found


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")
