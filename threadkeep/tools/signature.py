"""A tool's arguments: their JSON Schema, from type hints and the docstring, and their validation."""

import inspect
from collections.abc import Callable
from functools import partial
from types import UnionType
from typing import (
    Annotated,
    Any,
    NotRequired,
    Protocol,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from threadkeep.errors import UsageError
from threadkeep.tools.arguments import Arguments as Arguments
from threadkeep.tools.arguments import Validator
from threadkeep.tools.call import Call
from threadkeep.tools.shapes import Shape


class Signature(Protocol):
    """A tool's arguments: their JSON Schema, and how they are checked and passed."""

    schema: dict[str, Any]

    def parse(self, given: dict[str, Any]) -> Arguments:
        """Validate, or raise a `ValueError` that a model can act on."""

    def bind(self, data: dict[str, Any], call: Call) -> dict[str, Any]:
        """The keyword arguments for the function."""


class FunctionSignature:
    """The signature of a Python function. A parameter of type `Call` is filled in by Threadkeep."""

    def __init__(self, fn: Callable[..., Any], name: str) -> None:
        doc = docstring_parser.parse(inspect.getdoc(fn) or "")
        self.description = "\n\n".join(filter(None, (doc.short_description, doc.long_description)))
        notes = {param.arg_name: param.description for param in doc.params}
        try:
            parameters = inspect.signature(fn).parameters
            hints = _hints(fn)
        except NameError as error:
            raise UsageError(f"A type hint of the tool {name!r} cannot be resolved: {error}.") from None
        self.returns: Any = hints.get("return", Any)
        self.hidden: list[str] = []
        self._names: list[str] = []
        fields: dict[str, Any] = {}
        for parameter in parameters.values():
            hint = hints.get(parameter.name, Call if parameter.name == "call" else Any)
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise UsageError(
                    f"The tool {name!r} takes {parameter}. A model can give only named arguments."
                )
            if hint is Call or Call in get_args(hint):
                self.hidden.append(parameter.name)
                continue
            default = ... if parameter.default is parameter.empty else parameter.default
            # A `Field` that is given as the default has the last word, so it goes before ours.
            if isinstance(default, FieldInfo):
                hint, default = Annotated[hint, default], ...
            said = _description(notes.get(parameter.name), *_annotations(hint))
            note: dict[str, Any] = {"description": said} if said else {}
            # The alias lets an argument be called `schema`, `json` or `_id`, which a pydantic field cannot.
            hint = Annotated[hint, Field(alias=parameter.name, **note)]
            fields[f"f{len(fields)}"] = hint if default is ... else (hint, default)
            self._names.append(parameter.name)
        try:
            config = ConfigDict(extra="forbid", allow_inf_nan=False)
            model: type[BaseModel] = create_model(name, __config__=config, **fields)
            self.schema = model.model_json_schema(schema_generator=_ForModels)
        except PydanticUserError as error:
            problem = error.message.partition(". ")[0]
            raise UsageError(f"An argument of the tool {name!r} has no JSON form: {problem}.") from None
        self.schema.pop("title", None)
        # Through JSON, so that the function shares no list or dict with the message or the record.
        self._validator = Validator(
            Shape(self.schema), lambda data: model.model_validate_json(to_json(data)), self._values
        )

    def parse(self, given: dict[str, Any]) -> Arguments:
        return self._validator.parse(given)

    def bind(self, data: dict[str, Any], call: Call) -> dict[str, Any]:
        return self._validator.load(data) | dict.fromkeys(self.hidden, call)

    def _values(self, model: BaseModel) -> dict[str, Any]:
        return {name: getattr(model, f"f{place}") for place, name in enumerate(self._names)}


class _ForModels(GenerateJsonSchema):
    """No titles, which only repeat the names, and the descriptions that pydantic does not look for."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Any:
        fields = schema["cls"].model_fields
        hints = {field.alias or name: field.rebuild_annotation() for name, field in fields.items()}
        return _described(super().model_schema(schema), hints)

    def dataclass_schema(self, schema: Any) -> Any:
        return _described(super().dataclass_schema(schema), _class_hints(schema.get("cls")))

    def typed_dict_schema(self, schema: Any) -> Any:
        return _described(super().typed_dict_schema(schema), _class_hints(schema.get("cls")))


def _described(schema: dict[str, Any], hints: dict[str, Any]) -> dict[str, Any]:
    for name, part in schema.get("properties", {}).items():
        if "description" not in part and (said := _description(*_annotations(hints.get(name)))):
            part["description"] = said
    return schema


def _annotations(hint: Any) -> list[Any]:
    """What `Annotated` says of a value, also under `| None` or `NotRequired`."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return [*_annotations(arguments[0]), *arguments[1:]]
    optional = origin in (Union, UnionType) and len(arguments) == 2 and type(None) in arguments
    if optional or origin in (Required, NotRequired):
        return [note for argument in arguments for note in _annotations(argument)]
    return []


def _description(*notes: Any) -> str:
    """Each different text among these: a plain one, or that of a `Doc` or a `Field`."""
    texts = (n.description if isinstance(n, FieldInfo) else getattr(n, "documentation", n) for n in notes)
    return "\n".join(dict.fromkeys(text for text in texts if isinstance(text, str) and text))


def _class_hints(cls: Any) -> dict[str, Any]:
    try:
        return get_type_hints(cls, include_extras=True)
    except (NameError, TypeError):  # Pydantic resolves names that are out of reach here.
        return {}


def _hints(fn: Callable[..., Any]) -> dict[str, Any]:
    while isinstance(fn, partial):
        fn = fn.func
    return get_type_hints(fn if inspect.isroutine(fn) else type(fn).__call__, include_extras=True)
