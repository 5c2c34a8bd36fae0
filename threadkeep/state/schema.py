"""A graph's state as a whole: its fields, defaults and validators, and the state that a node is given."""

import dataclasses
import difflib
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from langgraph.channels import BaseChannel
from langgraph.pregel import Pregel
from pydantic import AfterValidator, BaseModel, BeforeValidator, PlainValidator, WrapValidator

from threadkeep._compat.langgraph import PREGEL, ROOT
from threadkeep._compat.pydantic import checks_whole_model, decorated_fields
from threadkeep.state.agent import RUN_FIELDS, AgentState
from threadkeep.state.declared import hints
from threadkeep.state.errors import Violation
from threadkeep.state.fields import Field, parts_of
from threadkeep.state.rules import Rules
from threadkeep.state.serde import Serializer
from threadkeep.state.values import clone, private, same

_VALIDATORS = (AfterValidator, BeforeValidator, PlainValidator, WrapValidator)


def is_model(schema: Any) -> bool:
    return isinstance(schema, type) and issubclass(schema, BaseModel)


class Schema:
    """The fields of one graph. A graph that is no `StateGraph` has untyped ones."""

    def __init__(self, graph: Pregel[Any, Any, Any, Any], serde: Serializer, parent: "Schema | None") -> None:
        self.nested = parent is not None
        self.rules: Rules = Rules(graph, getattr(parent, "rules", None))
        # Whether a nested graph keeps its state from one call to the next.
        self.resumes = graph.checkpointer is True
        self.builder: Any = getattr(graph, "builder", None)
        self.cls: Any = self.builder.state_schema if self.builder else None
        self.serde = serde
        channels = self.builder.channels if self.builder else graph.channels
        self.managed = set(self.builder.managed) if self.builder else set()
        self.keyed = bool(self.builder) and ROOT not in channels
        # A field with a validator is stored as written, so that the validator changes it only once.
        self.validated = _validated(self.cls)
        self.fields = {field.name: field for field in self._fields(channels)}
        self.defaults: dict[str, Any] = {}
        for name, default, factory in _defaults(self.cls):
            if name in self.fields:
                self._set_default(self.fields[name], channels[name], default, factory)
        for name, field in self.fields.items():
            if field.lifecycle and not field.start and self.defaults.get(name) is None:
                field.start = lambda _, phase=field.lifecycle.initial: phase
        self.starting = {name: field.start for name, field in self.fields.items() if field.start}
        self.required = [
            name for name in _required(self.cls) if name in self.fields and name not in self.starting
        ]
        # Whether a thread's first input must bring them. With an input schema, nodes may fill them in.
        self.required_at_start = (
            self.required if getattr(self.builder, "input_schema", None) is self.cls else []
        )
        self.run_fields = RUN_FIELDS if AgentState in getattr(self.cls, "__mro__", ()) else ()
        self.checked = bool(self.validated) or _has_own_checks(self.cls)

    def _fields(self, channels: Mapping[str, Any]) -> Iterable[Field]:
        declared: dict[str, Any] = {}
        for cls in [*self.builder.schemas, self.cls] if self.builder else ():
            declared |= hints(cls)
        for name, channel in channels.items():
            if isinstance(channel, BaseChannel) and (self.builder or not name.startswith(PREGEL)):
                self.serde.declared.add_type(declared.get(name, channel.ValueType))
                # LangGraph has a pydantic state check its own fields, before each node.
                rules = None if is_model(self.cls) and name in self.cls.model_fields else self.rules
                yield Field(
                    name, channel, declared.get(name, Any), self.serde, name not in self.validated, rules
                )

    def _set_default(self, field: Field, channel: Any, default: Any, factory: Any) -> None:
        """Have a default written when the thread starts, unless every reader would get it anyway."""
        if factory is not None:
            field.start = factory
            return
        empty = getattr(channel, "value", None) if not field.delta else channel.typ()
        if field.reducer and not same(default, empty) and default is not None:
            field.start = lambda _: clone(default)
        elif field.lifecycle and default not in (None, field.lifecycle.initial):
            field.start = lambda _: default
        else:
            self.defaults[field.name] = default

    def default(self, name: str, values: dict[str, Any]) -> Any:
        """A new value for a field that has a default."""
        start = self.starting.get(name)
        value = start(self.defaults | values) if start else self.defaults.get(name)
        return self.fields[name].check(value) if start or value else value

    def check_keys(self, keys: Iterable[Any], known: Collection[str]) -> None:
        """Refuse a key that is neither `known` nor a managed value, unless the graph is lenient."""
        for key in keys:
            if key not in known and key not in self.managed:
                self.rules.broken(self.unknown(key, known), "It is dropped")

    def unknown(self, key: Any, known: Iterable[str]) -> Violation:
        """The refusal of a key that is not among `known`."""
        known = sorted(known)
        close = difflib.get_close_matches(str(key)[:100], known, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(known)}"
        return Violation(str(key)[:100], f"there is no such field ({hint})")

    def view(self, values: Any, cls: Any) -> Any:
        """The values as an instance of `cls`, which a user's code may change freely."""
        if type(values) is Violation:
            raise values
        if not isinstance(values, dict):
            return private(values)
        copies = {}
        for name, value in values.items():
            if type(value) is Violation:
                raise value
            field = self.fields.get(name)
            copies[name] = value if field and field.untracked else private(value)
        if not is_model(cls) and not dataclasses.is_dataclass(cls):
            return copies
        if cls is self.cls and is_model(cls) and not self.checked and all(n in copies for n in self.required):
            return cls.model_construct(**copies)
        try:
            if not is_model(cls):
                return cls(**copies)
            state = cls.model_validate(copies, by_name=True, by_alias=False)
        except Exception as error:
            raise Violation.of(error) from error
        # Validation rebuilds a list from the shared items, unseen.
        for name, value in copies.items():
            if isinstance(value, list) and type(held := state.__dict__.get(name)) is list:
                state.__dict__[name] = private(held)
        return state

    def validate_fields(self, values: Mapping[str, Any]) -> None:
        """Run the validators of single fields. One of the whole state may need values that are not here."""
        try:
            self.validate(values)
        except Violation as violation:
            if violation.path:
                raise

    def validate(self, values: Mapping[str, Any]) -> Any:
        """Run the state class's own validators, once it has its required fields."""
        if self.checked and all(name in values for name in self.required):
            own = self.builder.schemas[self.cls]
            return self.view({name: value for name, value in values.items() if name in own}, self.cls)
        return None


def _defaults(cls: Any) -> Iterable[tuple[str, Any, Callable[[dict[str, Any]], Any] | None]]:
    """Each default as a constant, or as a factory that takes the other values."""
    found: list[tuple[str, Any, Any, bool]] = []
    if is_model(cls):
        found = [
            (name, info.default, info.default_factory, bool(info.default_factory_takes_validated_data))
            for name, info in cls.model_fields.items()
            if not info.is_required()
        ]
    elif dataclasses.is_dataclass(cls):
        found = [
            (
                f.name,
                f.default,
                None if f.default_factory is dataclasses.MISSING else f.default_factory,
                False,
            )
            for f in dataclasses.fields(cls)
            if f.name not in _required(cls)
        ]
    for name, default, factory, takes_values in found:
        if factory is None or factory in (list, dict, set, tuple):
            yield name, factory() if factory else default, None
        else:
            yield name, None, factory if takes_values else lambda _, make=factory: make()  # type: ignore[misc]


def _required(cls: Any) -> list[str]:
    if is_model(cls):
        return [name for name, info in cls.model_fields.items() if info.is_required()]
    if dataclasses.is_dataclass(cls):
        return [f.name for f in dataclasses.fields(cls) if f.default is f.default_factory]
    return []


def _validated(cls: Any) -> set[str]:
    """The fields of a pydantic state that have validators of their own."""
    if not is_model(cls):
        return set()
    names = decorated_fields(cls)
    for name, hint in hints(cls).items():
        if any(isinstance(part, _VALIDATORS) for part in parts_of(hint)):
            names.add(name)
    return names


def _has_own_checks(cls: Any) -> bool:
    if not is_model(cls):
        return hasattr(cls, "__post_init__")
    # Settings such as `strict` or `str_max_length` are rules too.
    settings = cls.model_config.keys() - {"arbitrary_types_allowed", "extra", "frozen", "title"}
    return bool(settings) or checks_whole_model(cls)
