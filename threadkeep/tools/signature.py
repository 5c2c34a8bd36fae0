"""A tool's arguments: their JSON Schema, from type hints and the docstring, and their validation."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Protocol, get_args, get_type_hints

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from threadkeep.errors import UsageError, problems
from threadkeep.tools.call import Call


@dataclass(frozen=True)
class Arguments:
    """Validated arguments: `values` for the function, and `data`, the JSON that gives those values again."""

    values: dict[str, Any]
    data: dict[str, Any]


class Signature(Protocol):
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
        self._hidden: list[str] = []
        self._names: list[str] = []
        fields: dict[str, Any] = {}
        for parameter in parameters.values():
            hint = hints.get(parameter.name, Call if parameter.name == "call" else Any)
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise UsageError(
                    f"The tool {name!r} takes {parameter}. A model can give only named arguments."
                )
            if hint is Call or Call in get_args(hint):
                self._hidden.append(parameter.name)
                continue
            # The alias lets an argument be called `schema`, `json` or `_id`, which a pydantic field cannot.
            note: dict[str, Any] = {"description": notes[parameter.name]} if notes.get(parameter.name) else {}
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"f{len(fields)}"] = (Annotated[hint, Field(alias=parameter.name, **note)], default)
            self._names.append(parameter.name)
        try:
            config = ConfigDict(extra="forbid", allow_inf_nan=False)
            self._model: type[BaseModel] = create_model(name, __config__=config, **fields)
            self.schema = self._model.model_json_schema(schema_generator=_Untitled)
        except PydanticUserError as error:
            problem = error.message.partition(". ")[0]
            raise UsageError(f"An argument of the tool {name!r} has no JSON form: {problem}.") from None
        self.schema.pop("title", None)

    def parse(self, given: dict[str, Any]) -> Arguments:
        model = self._validate(given)
        data = model.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)
        if data != given and not self._means(data, model):
            # A secret, or a validator that converts: validating the result again would give other values.
            data |= given
        return Arguments(self._values(model), data)

    def bind(self, data: dict[str, Any], call: Call) -> dict[str, Any]:
        return self._values(self._validate(data)) | dict.fromkeys(self._hidden, call)

    def _values(self, model: BaseModel) -> dict[str, Any]:
        return {name: getattr(model, f"f{place}") for place, name in enumerate(self._names)}

    def _means(self, data: dict[str, Any], model: BaseModel) -> bool:
        try:
            return vars(self._validate(data)) == vars(model)
        except ValueError:
            return False

    def _validate(self, data: dict[str, Any]) -> BaseModel:
        try:
            # Through JSON, so that the function shares no list or dict with the message or the record.
            return self._model.model_validate_json(to_json(data))
        except ValidationError as error:
            raise ValueError(problems(error)) from None


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _hints(fn: Callable[..., Any]) -> dict[str, Any]:
    while isinstance(fn, partial):
        fn = fn.func
    return get_type_hints(fn if inspect.isroutine(fn) else type(fn).__call__, include_extras=True)
