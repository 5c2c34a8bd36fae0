"""How an item of LangGraph's store is written with encryption on."""

from typing import Any

from threadkeep.database.codec import Codec

_SEALED = "threadkeep:sealed"


def seal(codec: Codec, value: dict[str, Any]) -> dict[str, Any]:
    return {_SEALED: codec.dump(value)} if codec.cipher else value


def unseal(codec: Codec, value: dict[str, Any]) -> dict[str, Any]:
    opened: dict[str, Any] = codec.load(value[_SEALED]) if _SEALED in value else value
    return opened
