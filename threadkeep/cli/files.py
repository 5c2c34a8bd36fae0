"""Reads the JSON files that commands are given, and writes those that they make."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from threadkeep.cli import output
from threadkeep.cli.values import once_each
from threadkeep.errors import UsageError


def write_new(file: Path, pieces: Iterable[str]) -> None:
    """Make a file that only this account can read. One that could not be finished is not left behind."""
    try:
        with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as new:
            try:
                new.writelines(piece.encode() for piece in pieces)
                new.flush()
            except BaseException:
                file.unlink()
                raise
    except OSError as error:
        raise UsageError(f"{file} was not written: {error.strerror}.") from None
    output.note(f"Wrote {file}.")


def read_json(file: str, limit: int) -> Any:
    """The file's data. "-" is stdin. NaN is taken, since Python's own `json` writes it."""
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as source:
            data = source.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise UsageError(f"{file} is over the limit of {limit // 2**20:,} MiB.")
    try:
        return json.loads(data, object_pairs_hook=once_each)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{'The input' if file == '-' else file} is not valid JSON: {error}.") from None
