"""Reads the JSON files that commands are given."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from threadkeep.cli.values import from_json
from threadkeep.errors import UsageError


def read_json(file: str, limit: int) -> Any:
    """The file's data. "-" is stdin."""
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as source:
            data: Any = source.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise UsageError(f"{file} is over the limit of {limit // 2**20:,} MiB.")
    return from_json("The input" if file == "-" else file, data)
