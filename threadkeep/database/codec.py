"""Turns what users and models wrote into the text of a content column, and back."""

from typing import Any

from pydantic_core import from_json, to_json


class Codec:
    """Plain JSON, which has an escape for every character that Postgres text cannot hold."""

    def dump(self, value: Any) -> str | None:
        return None if value is None else to_json(value).decode()

    def load(self, text: str | None) -> Any:
        return None if text is None else from_json(text)


def printable(text: str) -> str:
    """The text with any lone surrogate, which no encoding can store, spelled out."""
    return text.encode(errors="backslashreplace").decode()
