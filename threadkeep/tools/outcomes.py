"""Turns whatever a tool returned or raised into something that can always be recorded."""

from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

from threadkeep.database.codec import printable
from threadkeep.tools.blocks import MAX_BLOCK_BYTES, blocks_in, with_images, within_limit
from threadkeep.tools.errors import ReportedError, RetryLater, TimedOut, ToolError
from threadkeep.tools.jsonable import Converter, text_of

MAX_RESULT = 1_000_000
MAX_ERROR = 10_000
SHOWN = "__shown__"
"""In an output that holds more than the model should see: the part that it is given."""


def recordable(result: object) -> Any:
    """A tool's result as JSON data. What has no JSON form, or is too large, is kept as text."""
    if isinstance(result, str):
        return shortened(result, MAX_RESULT)
    try:
        # A value takes at least two characters, so this many are more than can be kept.
        converter = Converter(MAX_RESULT // 2)
        data = converter.convert(with_images(result))
        text = to_json(data)
    except Exception:
        return shortened(text_of(result), MAX_RESULT)
    if converter.room < 0:
        return f"{text.decode()[:MAX_RESULT]}\n[Cut here: the whole is over the limit of {MAX_RESULT:,} characters.]"
    if len(text) <= MAX_RESULT:
        return data
    if blocks := blocks_in(data):
        return data if len(text) <= MAX_BLOCK_BYTES else within_limit(blocks)
    # Blocks that are shown in place of the rest have been limited, and may be in the rest once more.
    if blocks_in(shown_part(data)) and len(text) <= 3 * MAX_BLOCK_BYTES:
        return data
    return shortened(text.decode(), MAX_RESULT)


def shown_part(output: Any) -> Any:
    """What the model is given of a recorded result."""
    return output.get(SHOWN, output) if isinstance(output, dict) else output


def describe(error: BaseException, mask: Callable[[str], str] = str) -> str:
    """An error in one piece of text. `mask` sees all of its message, before that is cut."""
    message = mask(text_of(error, str))
    if isinstance(error, ToolError | ReportedError | RetryLater | TimedOut):
        return shortened(message, MAX_ERROR)
    return shortened(f"{type(error).__name__}: {message}".removesuffix(": "), MAX_ERROR)


def shortened(text: str, limit: int) -> str:
    if len(text) > limit:
        text = (
            f"{text[:limit]}\n[Cut here: the whole had {len(text):,} characters, and the limit is {limit:,}.]"
        )
    return printable(text)
