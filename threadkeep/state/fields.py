"""One field of a state: what may be written to it, and what it may become."""

import math
import operator
import types
import typing
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Annotated, Any, ClassVar, NamedTuple, get_args, get_origin

import typing_extensions
from langchain_core.messages import BaseMessage
from langgraph.channels import BaseChannel, BinaryOperatorAggregate, DeltaChannel, LastValue, UntrackedValue
from langgraph.types import Overwrite
from pydantic import ConfigDict, PydanticUserError, TypeAdapter

from threadkeep._compat.langgraph import MISSING, adds_messages, get_overwrite, reducer_of
from threadkeep.state import logs, reducers
from threadkeep.state.agent import Highest
from threadkeep.state.declared import hints
from threadkeep.state.errors import Violation
from threadkeep.state.lifecycle import Lifecycle
from threadkeep.state.messages import Transcript, as_messages, merge_messages
from threadkeep.state.numeric import plain_scalars
from threadkeep.state.rules import Rules
from threadkeep.state.serde import Serializer
from threadkeep.state.values import MAX_DEPTH, clone, normalize, same

Update = Callable[[Sequence[Any]], bool]

_PURE = (reducers.append, reducers.merge, reducers.add, reducers.union, operator.add)
_ADDING = (reducers.append, reducers.merge, operator.add)
_CONFIG = ConfigDict(arbitrary_types_allowed=True, extra="forbid")


class Unstored(NamedTuple):
    """A delta channel's value, put in a checkpoint for the state's validators. It is never stored."""

    value: Any


class Field:
    """The rules of one field. With `converts`, values are checked against the type `hint`, and converted to it.

    Without `rules`, a lenient graph enforces the type too.
    """

    def __init__(
        self,
        name: str,
        channel: BaseChannel[Any, Any, Any],
        hint: Any,
        serde: Serializer,
        converts: bool,
        rules: Rules | None,
    ) -> None:
        self.name = name
        self._rules = rules
        self.serde = serde
        self.untracked = isinstance(channel, UntrackedValue)
        self.delta = isinstance(channel, DeltaChannel)
        self.last_value = isinstance(channel, LastValue)
        self.rises = isinstance(channel, Highest)
        self.reducer: Any = reducer_of(channel)
        self._pure = self.reducer in _PURE
        self.is_log = not self.delta and self.reducer in logs.REDUCERS.values()
        # Whether writes are messages, merged by id.
        self.by_id = self.reducer is merge_messages or adds_messages(channel)
        self.lifecycle = next((part for part in parts_of(hint) if isinstance(part, Lifecycle)), None)
        chat = self.delta and _holds_messages(hint)
        typed = converts and (self.last_value or self.reducer) and not (self.by_id or chat)
        self._validate = _validator(hint) if typed else None
        self._by_item = self._validate and _fits_item_by_item(hint, self.reducer)
        # Makes the value that is written when a thread starts, if the field needs one.
        self.start: Callable[[dict[str, Any]], Any] | None = None

    def check(self, write: Any) -> Any:
        """The write as it will be stored."""
        if self.untracked:
            return write
        try:
            overwrites, value = get_overwrite(write)
            if not overwrites:
                value = write
            if self.by_id:
                value = self._messages(value)
            elif self.last_value:
                # Pydantic would take numpy's 1 for True, or 3 for 3.0, where a type allows both.
                value = plain_scalars(value, MAX_DEPTH) if self._validate else value
                return _storable_alone(normalize(self.convert(value), self.serde))
            else:
                value = normalize(value, self.serde)
                if self._by_item and self.is_log and not overwrites:
                    value = self._as_added(value)
            return Overwrite(value) if overwrites else value
        except Exception as error:
            raise Violation.of(error).under(self.name) from error

    def accepted(self, write: Any) -> Any:
        """A part of a run's input, which is stored even if its field is not."""
        return self.normalized(write) if self.untracked else self.check(write)

    def _as_added(self, write: Any) -> Any:
        """The write with its items converted, so that it can be stored in place of the value that it leads to."""
        with suppress(Violation, TypeError):  # It is refused when it is merged, with its place in the whole.
            if not same(converted := self.convert(items := self.reducer(None, write)), items):
                return normalize(converted, self.serde)
        return write

    def normalized(self, value: Any) -> Any:
        """A whole value of the field, as it will be stored."""
        try:
            return _storable_alone(normalize(value, self.serde))
        except Violation as violation:
            raise violation.under(self.name) from None

    def convert(self, value: Any) -> Any:
        """The value as the field's type, or in a lenient graph as it is."""
        if self._validate is None:
            return value
        try:
            converted = self._validate([value])[0]
        except Violation as violation:
            if self._rules is None:
                raise
            self._rules.broken(violation, "It is stored as it is", self.name)
            return value
        return value if self._rules and self._rules.lenient else converted

    def _messages(self, write: Any) -> list[Any]:
        if type(write) is Transcript:  # It comes from a channel, so it was checked before.
            return list(write)
        messages = []
        for at, message in enumerate(as_messages(write)):
            try:
                message = normalize(message, self.serde)
            except Violation as violation:
                raise violation.under(at) from None
            if message.id is None:
                message.id = str(uuid.uuid4())
            messages.append(message)
        return messages

    def merge(self, channel: Any, writes: Sequence[Any], update: Update) -> None:
        """Apply a step's writes to the channel, and check what it becomes."""
        old = None if channel.value is MISSING else channel.value
        if self.last_value:
            # Only the gate can write an Overwrite here: it starts a run, or hands back a subgraph's moves.
            update([w.value if type(w) is Overwrite else w for w in writes])
            if not any(type(w) is Overwrite for w in writes):
                self.check_move(old, channel.value)
        elif self.by_id:
            update(writes)
        else:
            self._reduce(channel, old, writes, update)
            self.check_move(old, channel.value)

    def _reduce(self, channel: Any, old: Any, writes: Sequence[Any], update: Update) -> None:
        """A user's reducer may change what it is given, so it gets copies."""
        if self._by_item and (added := self._converted_items(old, writes)):
            update(added)
            return
        pure = self._pure
        if not pure and not self.delta:
            writes = clone(writes)
        if channel.value is MISSING and not self.delta:
            if self.start is None and pure and self.reducer is not operator.add:
                channel.value = None
            elif (first := get_overwrite(writes[0]))[0]:
                writes = [first[1]]
        elif not pure:
            channel.value = clone(old) if not self.delta else type(old)(old) if old else channel.value
        update(writes)
        value = self.convert(channel.value)
        if not self.delta:  # A delta channel is rebuilt from its writes, so its value must stay as it is.
            channel.value = _storable_alone(value if pure else normalize(value, self.serde))

    def _converted_items(self, old: Any, writes: Sequence[Any]) -> list[Any] | None:
        """What each write adds to `old`, whose own items have been checked. `None` if the whole must be."""
        if self.delta or type(old) not in (list, dict) or any(get_overwrite(write)[0] for write in writes):
            return None
        try:
            return [self.convert(self.reducer(type(old)(), write)) for write in writes]
        except (Violation, TypeError):
            return None

    def check_move(self, old: Any, new: Any) -> None:
        """Refuse an illegal move of a lifecycle, or a step that falls."""
        if self.lifecycle and not self.lifecycle.allows(old, new) and (old, new) != (None, None):
            raise Violation("", self.lifecycle.explain(old, new))
        if self.rises and old is not None and new < old:
            raise Violation("", f"the step only rises, and {new} is below {old}")

    def jump(self, old: Any, new: Any) -> Any:
        """The write that sets a last-value field to `new`, even if that is no legal move from `old`."""
        try:
            self.check_move(old, new)
        except Violation:
            return Overwrite(new) if self.rises or (self.lifecycle and new in self.lifecycle.phases) else new
        return new

    def guard(self, channel: Any, *, saved: bool, shown: bool) -> Any:
        """A copy of the channel that applies this field's rules."""
        if not isinstance(channel, LastValue | BinaryOperatorAggregate | DeltaChannel):
            return channel
        base = type(channel)
        settings = {"__slots__": (), "field": self, "saved": saved, "shown": shown and self.delta}
        guarded = channel.from_checkpoint(MISSING)
        guarded.__class__ = type(base.__name__, (_Guard, base), settings)
        return guarded


class _Guard:
    """Turns a broken rule into the channel's value.

    The step's writes are on disk by now. Raising here would leave them to fail every resume, so the
    violation travels in the checkpoint to the saver, which refuses it and deletes them.
    """

    __slots__ = ()
    field: ClassVar[Field]
    saved: ClassVar[bool]
    shown: ClassVar[bool]

    def update(self: Any, values: Sequence[Any]) -> bool:
        if not values:
            return False
        before = self.value
        try:
            self.field.merge(self, values, super().update)  # type: ignore[misc]
        except Exception as error:
            self.value = Violation.of(error).under(self.field.name)
            self.value.kept = before
            if not self.saved:
                raise self.value.by("a subgraph without checkpoints") from error
        return True

    def checkpoint(self: Any) -> Any:
        if type(self.value) is Violation:
            return self.value
        return Unstored(self.value) if self.shown else super().checkpoint()  # type: ignore[misc]

    def from_checkpoint(self: Any, checkpoint: Any) -> Any:
        channel = super().from_checkpoint(checkpoint)  # type: ignore[misc]
        if checkpoint is MISSING and self.field.start and not self.field.delta:
            channel.value = MISSING  # A reducer's channel would start at its type's empty value.
        return channel


def _storable_alone(value: Any) -> Any:
    """The stock saver keeps a field's own scalar in JSON, and could not carry on a thread with these."""
    if isinstance(value, str) and "\0" in value:
        raise Violation("", "a text field cannot hold a NUL character; remove it, or use bytes")
    if isinstance(value, float) and not math.isfinite(value):
        raise Violation("", f"a number field cannot hold {value}; use None")
    return value


def parts_of(hint: Any) -> Iterator[Any]:
    """A type, and every type and annotation inside it."""
    yield hint
    for argument in get_args(hint):
        yield from parts_of(argument)


def _holds_messages(hint: Any) -> bool:
    return any(isinstance(part, type) and issubclass(part, BaseMessage) for part in parts_of(hint))


def _fits_item_by_item(hint: Any, reducer: Any) -> bool:
    """Whether the reducer only adds items to a list or a dict, and the type has no rule about the whole."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Annotated, typing.Required, typing.NotRequired):
        return all(note is reducer for note in arguments[1:]) and _fits_item_by_item(arguments[0], reducer)
    return reducer in _ADDING and (origin or hint) in (list, dict, Sequence, Mapping)


def _validator(hint: Any) -> Callable[[list[Any]], list[Any]] | None:
    if hint is Any:
        return None
    try:
        # In a list, because a config cannot be given for a model or TypedDict by itself.
        listed: Any = types.GenericAlias(list, _portable(hint, ()))
        adapter: Any = TypeAdapter(listed, config=_CONFIG)
        adapter.rebuild()
        adapter.validate_python([])
    except (PydanticUserError, NameError, TypeError):  # Pydantic cannot check this type, such as a protocol.
        return None

    def validate(values: list[Any]) -> Any:
        try:
            return adapter.validator.validate_python(values)
        except ValueError as error:
            violation = Violation.of(error)
            raise Violation(violation.path.partition(".")[2], violation.rule) from None

    return validate


def _portable(hint: Any, within: tuple[Any, ...]) -> Any:
    """The type as pydantic takes it: before Python 3.12 it rejects `typing.TypedDict`."""
    origin, arguments = get_origin(hint), get_args(hint)
    if typing.is_typeddict(hint):
        if hint in within:
            return dict
        keys = {key: _portable(value, (*within, hint)) for key, value in hints(hint).items()}
        keys = {k: v if k in hint.__required_keys__ else typing.NotRequired[v] for k, v in keys.items()}
        return typing_extensions.TypedDict(hint.__name__, keys) if keys else dict  # type: ignore[operator]
    if origin in (typing.Required, typing.NotRequired, typing_extensions.ReadOnly):
        return _portable(arguments[0], within)
    if origin is Annotated:
        return Annotated[(_portable(arguments[0], within), *arguments[1:])]
    inner = tuple(_portable(argument, within) for argument in arguments)
    if inner == arguments:
        return hint
    return reduce(operator.or_, inner) if origin in (typing.Union, types.UnionType) else origin[inner]
