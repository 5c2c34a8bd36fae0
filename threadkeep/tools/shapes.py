"""Reads arguments beside their JSON Schema: finds keys that it does not name, and decodes JSON text."""

from typing import Any

from pydantic_core import from_json

Schema = dict[str, Any]

_KINDS: dict[type, str] = {str: "string", list: "array", dict: "object"}
_NESTED = (dict, list)
_COMBINED = ("anyOf", "oneOf", "allOf")
_OPENING = ("additionalProperties", "patternProperties", "unevaluatedProperties")


class Shape:
    """A tool's schema. Each of its parts is worked out once, when data first reaches it."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        # By the identity of a part, which `schema` keeps alive, and the kind of value.
        self._known: dict[tuple[int, str | None], list[Schema]] = {}

    def unknown_key(self, data: Any) -> str | None:
        """The path of a key that the tool would ignore, at any depth. A reviewer would take it at its word."""
        return self._unknown(data, [self.schema]) if isinstance(data, _NESTED) else None

    def decoded(self, data: Any) -> Any:
        """The data, with each JSON text decoded that stands where the schema allows no text."""
        return self._decoded(data, [self.schema])

    def _unknown(self, value: Any, schemas: list[Any]) -> str | None:
        forms = self._forms_for(value, schemas)
        if isinstance(value, dict) and forms:
            strays = min([_strays(form, value) for form in forms], key=len)
            if strays:
                return str(strays[0])[:64]
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, _NESTED) and (path := self._unknown(item, _inner(forms, key))) is not None:
                return f"{key}.{path}"
        return None

    def _decoded(self, value: Any, schemas: list[Any]) -> Any:
        forms = self._forms_for(value, schemas)
        if isinstance(value, dict):
            return {key: self._decoded(item, _inner(forms, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._decoded(item, _inner(forms, at)) for at, item in enumerate(value)]
        if not isinstance(value, str) or forms or not schemas:
            return value
        try:
            return self._decoded(from_json(value, allow_inf_nan=False), schemas)
        except ValueError:
            return value

    def _forms_for(self, value: Any, schemas: list[Any]) -> list[Schema]:
        """The alternatives that a text, list or object could be meant for."""
        kind, forms = _KINDS.get(type(value)), []
        for schema in schemas:
            if (known := self._known.get(place := (id(schema), kind))) is None:
                known = [form for form in _forms(schema, self.schema, ()) if _takes(form, kind)]
                self._known[place] = known
            forms += known
        if kind == "object" and len(forms) > 1:
            return [form for form in forms if _tags_match(form, value)] or forms
        return forms


def _forms(schema: Any, root: Schema, followed: tuple[str, ...]) -> list[Schema]:
    """A schema's alternatives, with its references followed and its `allOf` merged."""
    if not isinstance(schema, dict):
        return [{}] if schema else []
    forms = [{key: part for key, part in schema.items() if key not in (*_COMBINED, "$ref")}]
    choices = [[part] for part in schema.get("allOf", ())]
    choices += [schema[word] for word in ("anyOf", "oneOf") if word in schema]
    if isinstance(reference := schema.get("$ref"), str) and reference not in followed:
        choices.append([_referred(reference, root)])
        followed = (*followed, reference)
    for options in choices:
        others = [form for option in options for form in _forms(option, root, followed)]
        forms = [_merged(form, other) for form in forms for other in others]
    return forms


def _merged(form: Schema, other: Schema) -> Schema:
    if "properties" in form and "properties" in other:
        return form | other | {"properties": form["properties"] | other["properties"]}
    return form | other


def _referred(reference: str, root: Schema) -> Any:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        return Registry().resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except Unresolvable:  # Validation says so, if the data reaches it.
        return True


def _takes(form: Schema, kind: str | None) -> bool:
    types = form.get("type", kind)
    return kind in types if isinstance(types, list) else kind == types


def _tags_match(form: Schema, value: dict[str, Any]) -> bool:
    """Whether an object has the constants that tell this alternative from the others."""
    for key, part in form.get("properties", {}).items():
        if key in value and isinstance(part, dict):
            allowed = [part["const"]] if "const" in part else part.get("enum")
            if allowed is not None and value[key] not in allowed:
                return False
    return True


def _strays(form: Schema, value: dict[str, Any]) -> list[str]:
    """An object that lists its properties is closed, unless it says otherwise."""
    if not (named := form.get("properties")) or value.keys() <= named.keys():
        return []
    # A condition can bring in further properties.
    if any(form.get(word, False) is not False for word in (*_OPENING, "if", "dependentSchemas")):
        return []
    return [key for key in value if key not in named and key not in form.get("required", ())]


def _inner(forms: list[Schema], key: str | int) -> list[Any]:
    """The schemas of an object's value, or of a list's item."""
    if isinstance(key, int):
        return [[*form.get("prefixItems", ())[key : key + 1], form.get("items", True)][0] for form in forms]
    named = [form["properties"][key] for form in forms if key in form.get("properties", ())]
    return named or [form.get("additionalProperties", True) for form in forms]
