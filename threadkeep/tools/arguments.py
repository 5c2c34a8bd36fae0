"""Validates a call's arguments, and writes them as the JSON that is recorded, reviewed and run.

That JSON shows what the validators made of the arguments, and validating it gives the same values again.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, time
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, RootModel, SecretStr, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_json

from threadkeep.errors import problems
from threadkeep.tools.shapes import Shape

T = TypeVar("T")
Data = dict[str, Any]
Path = tuple[Any, ...]

# Each of these costs a validation of all the arguments.
_MAX_TRIALS = 200
_MASK = str(SecretStr("secret"))
_ABSENT: Any = object()


@dataclass(frozen=True)
class Arguments:
    """Validated arguments: `values` for the function, and `data`, the JSON that gives those values again."""

    values: Data
    data: Data
    converted: tuple[str, ...] = ()
    """In words, each value that `data` has to hold as it was before a validator converted it."""

    def explained(self, description: str | None) -> str | None:
        """A request's description, with what its arguments do not show."""
        if not self.converted:
            return description
        return f"{description or ''}\nWhen it runs, the tool makes {', and '.join(self.converted)}.".lstrip()


def accepted(given: Data, shape: Shape, validate: Callable[[Data], T]) -> tuple[Data, T]:
    """The arguments, decoded if a model wrote a part of them as JSON text, and what `validate` makes of them."""
    try:
        valid = validate(given)
    except ValueError:
        if (plain := shape.decoded(given)) == given:
            raise
        given, valid = plain, validate(plain)
    if path := shape.unknown_key(given):
        raise ValueError(f"there is no argument {path!r}")
    return given, valid


@dataclass(frozen=True)
class Validator:
    """Arguments that a pydantic model checks, with one field for each."""

    shape: Shape
    make: Callable[[Data], BaseModel]
    values: Callable[[BaseModel], Data]
    """The function's keyword arguments."""

    def parse(self, given: Data) -> Arguments:
        """Validate, or raise a `ValueError` that a model can act on."""
        given, model = accepted(given, self.shape, self._validated)
        return Arguments(self.values(model), *self._recorded(given, model))

    def load(self, data: Data) -> Data:
        """The values of recorded arguments, unless the validators would now change one.

        They may have been edited in a process that lacks the tool, or recorded before a deploy.
        """
        model = self._validated(data)
        if rewritten := dict(_differences(data, self._recorded(data, model)[0])):
            for path, new in _differences(data, model.model_dump(by_alias=True, warnings=False)):
                # A text that becomes a date, say, has only changed its form.
                if path in rewritten and _kind(new) is _kind(_at(data, path)):
                    raise ValueError(
                        f"{_dotted(path)} was recorded as {_brief(_at(data, path))}, "
                        f"but the tool's validators make it {_brief(new)}"
                    )
        # The first model has been read, which uses up an iterator.
        return self.values(self._validated(data))

    def _validated(self, data: Data) -> BaseModel:
        try:
            return self.make(data)
        except ValidationError as error:
            raise ValueError(problems(error)) from None

    def _recorded(self, given: Data, model: BaseModel) -> tuple[Data, tuple[str, ...]]:
        """The `data` and `converted` of `Arguments`."""
        _prepare(model, ())
        # An argument's own default is recorded. One inside an object is not, so that it stays unset.
        model.model_fields_set.update(_fields(model))
        dumped = model.model_dump(
            mode="json", by_alias=True, exclude_unset=True, round_trip=True, warnings=False, fallback=repr
        )
        named = self.shape.schema["properties"]
        dumped = {name: value for name, value in dumped.items() if name in named or name in given}
        if dumped == given or self._errors(dumped, model) == set():
            return dumped, ()
        return self._piecemeal(given, dumped, model)

    def _piecemeal(self, given: Data, dumped: Data, model: BaseModel) -> tuple[Data, tuple[str, ...]]:
        """Some part of `dumped` would not give its value again: a secret, or what a validator converts each time.

        That part stays as it was given, and the others are taken one by one.
        """
        data, errors = given, self._errors(given, model) or set()
        for path, value in islice(_differences(given, dumped), _MAX_TRIALS):
            left = self._errors(trial := _put(data, path, value), model)
            if left is not None and left <= errors and not any(_overlap(path, other) for other in left):
                data, errors = trial, left
        converted = (
            f"{_dotted(path)} {_brief(value)}"
            for path, value in _differences(data, dumped)
            if _at(data, path) is not _ABSENT and value != _MASK
            if not any(_overlap(path, other) for other in errors)
        )
        return data, tuple(converted)

    def _errors(self, data: Data, model: BaseModel) -> set[Path] | None:
        """Where the values of `data` differ from the model's. `None` if it is not valid."""
        try:
            _prepare(again := self.make(data), ())
        except Exception:  # a validator that is given its own result can raise anything
            return None
        if self.shape.unknown_key(data):
            return None
        again.model_fields_set.update(_fields(model))
        return set(_mismatches(model, again, ()))


def _fields(model: BaseModel) -> dict[str, FieldInfo]:
    return model.__pydantic_fields__  # `model_fields` is this, behind a slow check for deprecated use


def _parts(value: Any) -> dict[Any, Any] | None:
    """What a container or an instance holds, by the keys of its JSON. Of a model, the fields that are set."""
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, RootModel):
        return _parts(value.root)
    if isinstance(value, BaseModel):
        fields, given = _fields(value), value.model_fields_set
        held = {
            fields[name].serialization_alias or name: vars(value)[name] for name in fields if name in given
        }
        return held | (value.model_extra or {})
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _prepare(value: Any, path: Path) -> None:
    """Refuse NaN, which passes under any threshold, and count as set each default that will not come again."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{_dotted(path)}: Input should be a finite number")
    for name, field in _fields(value).items() if isinstance(value, BaseModel) else ():
        if field.default_factory and name not in value.model_fields_set:
            again = field.get_default(call_default_factory=True, validated_data=vars(value))
            if isinstance(again, date | time) or not _equal(again, vars(value)[name]):
                value.model_fields_set.add(name)
    for key, item in (_parts(value) or {}).items():
        if not isinstance(item, str | int):
            _prepare(item, (*path, key))


def _equal(a: Any, b: Any) -> bool:
    return (a == b) is True


def _mismatches(a: Any, b: Any, path: Path) -> Iterator[Path]:
    if type(a) is type(b) and (ours := _parts(a)) is not None and (theirs := _parts(b)) is not None:
        for key in ours.keys() | theirs.keys():
            yield from _mismatches(ours.get(key, _ABSENT), theirs.get(key, _ABSENT), (*path, key))
    elif not _equal(a, b):
        yield path


def _overlap(a: Path, b: Path) -> bool:
    """Whether one path leads through the other."""
    return all(str(x) == str(y) for x, y in zip(a, b, strict=False))


def _differences(old: Any, new: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The smallest parts of `new` that JSON data `old` lacks, or has another value for."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, item in new.items():
            yield from _differences(old.get(key, _ABSENT), item, (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, item in enumerate(new):
            yield from _differences(old[at], item, (*path, at))
    elif not _equal(old, new):
        yield path, new


def _at(data: Any, path: Path) -> Any:
    for key in path[:-1]:
        data = data[key]
    return data.get(path[-1], _ABSENT) if isinstance(data, dict) else data[path[-1]]


def _put(data: Any, path: Path, value: Any) -> Any:
    """A copy of the data, with the value at the path."""
    copied = data.copy()
    copied[path[0]] = _put(data[path[0]], path[1:], value) if path[1:] else value
    return copied


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _brief(value: Any) -> str:
    return to_json(value, fallback=repr).decode()[:100]
