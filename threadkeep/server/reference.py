"""The OpenAPI document, and a page made from it that needs no script."""

import json
from collections.abc import Iterator
from html import escape
from typing import Any

from fastapi import APIRouter, Request, Response

from threadkeep.server.guard import HEALTH
from threadkeep.server.routing import Json, Reader, root
from threadkeep.server.sessions import html

router = APIRouter(include_in_schema=False)

_SCHEMES = {
    "key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
    "bearer": {"type": "http", "scheme": "bearer"},
}
_REFUSAL = {
    "description": "Refused. `error` is the kind, and `detail` says what to do.",
    "content": {
        "application/json": {
            "schema": {
                "type": "object",
                "properties": {"error": {"type": "string"}, "detail": {"type": "string"}},
            }
        }
    },
}


def document(request: Request) -> dict[str, Any]:
    spec: dict[str, Any] = json.loads(json.dumps(request.app.openapi()))
    for path, operations in spec["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = _REFUSAL
            operation["security"] = [] if path == HEALTH else [{name: []} for name in _SCHEMES]
    spec["components"]["securitySchemes"] = _SCHEMES
    return spec | {"servers": [{"url": root(request) or "/"}]}


@router.get("/openapi.json")
async def openapi(request: Request, caller: Reader) -> Json:
    return Json(document(request))


@router.get("/docs")
async def docs(request: Request, caller: Reader) -> Response:
    spec = document(request)
    sections: dict[str, list[str]] = {}
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            entry = _entry(method, path, operation, spec["components"]["schemas"])
            sections.setdefault(operation.get("tags", ["Console"])[0], []).append(entry)
    routes = "".join(f"<h2>{escape(tag)}</h2>{''.join(entries)}" for tag, entries in sections.items())
    return html("reference.html", routes=routes)


def inputs(operation: dict[str, Any], schemas: dict[str, Any]) -> Iterator[tuple[str, str, str, str]]:
    """The name, place, type and default of each parameter of a route, and of each field of its body."""
    fields = [(p["name"], p["in"], p["schema"], p["required"]) for p in operation.get("parameters", ())]
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    body = _resolved(body.get("anyOf", [body])[0], schemas)
    for name, schema in body.get("properties", {}).items():
        fields.append((name, "body", schema, name in body.get("required", ())))
    for name, place, schema, required in fields:
        default = json.dumps(schema["default"]) if "default" in schema else ""
        yield name, place, _type(schema, schemas), "required" if required else default


def _entry(method: str, path: str, operation: dict[str, Any], schemas: dict[str, Any]) -> str:
    rows = "".join(
        f"<tr><th><code>{escape(name)}</code><td>{place}<td>{escape(kind)}<td>{escape(default)}"
        for name, place, kind, default in inputs(operation, schemas)
    )
    pieces = escape(operation.get("description", "")).split("`")
    about = "".join(f"<code>{piece}</code>" if at % 2 else piece for at, piece in enumerate(pieces))
    return (
        f"<details><summary><b>{method.upper()}</b> <code>{escape(path)}</code><p>{about}</p></summary>"
        f"<table>{rows or '<tr><td>It takes nothing.'}</table></details>"
    )


def _resolved(schema: dict[str, Any], schemas: dict[str, Any]) -> Any:
    return schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _type(schema: dict[str, Any], schemas: dict[str, Any]) -> str:
    match schema := _resolved(schema, schemas):
        case {"anyOf": choices}:
            return " or ".join(_type(one, schemas) for one in choices if one.get("type") != "null")
        case {"enum": values}:
            return " | ".join(map(json.dumps, values))
        case {"const": value}:
            return json.dumps(value)
        case {"items": items}:
            return f"list of {_type(items, schemas)}"
        case {"properties": properties}:
            return f"{{{', '.join(properties)}}}"
    return str(schema.get("type", "any JSON"))
