"""What the protocol's routes share: its JSON, its paging, and the refusal of what is not offered."""

from collections.abc import Collection
from typing import Annotated, Any

from fastapi import Response
from pydantic import Field, model_validator
from pydantic_core import to_json

from threadkeep.server.errors import Unsupported
from threadkeep.server.routing import MAX_PAGE, Body

MAX_OFFSET = 10_000

Count = Annotated[int, Field(ge=1, le=MAX_PAGE)]
Offset = Annotated[int, Field(ge=0, le=MAX_OFFSET)]


def dumps(value: Any) -> bytes:
    return to_json(value, bytes_mode="base64", inf_nan_mode="strings", fallback=str)


class Reply(Response):
    """JSON with messages in it, each with all its fields, as LangChain writes them."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return dumps(content)


class Payload(Body):
    """Clients send the options that they were not given as empty values. Any other unknown one is refused."""

    @model_validator(mode="before")
    @classmethod
    def _only_what_is_offered(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if unknown := [key for key, value in given.items() if value and key not in cls.model_fields]:
            raise Unsupported(f"This server does not support {unknown[0][:60]!r} here. Leave it out.")
        return {key: value for key, value in given.items() if key in cls.model_fields and value is not None}


def selected(fields: dict[str, Any], select: Collection[str] | None) -> dict[str, Any]:
    if unknown := [name for name in select or () if name not in fields]:
        raise Unsupported(f"select takes {', '.join(fields)}; got {unknown[0][:60]!r}.")
    return {name: fields[name] for name in select} if select else fields
