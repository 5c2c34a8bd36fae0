"""Records as CSV in which a spreadsheet finds no formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from pydantic_core import to_json

from threadkeep.app.json_data import plain

# Where a cell may start: a spreadsheet that splits at semicolons or tabs loses track of the quotes.
_START = re.compile(r'((?:^|[;\t\r\n])[\s"\x00-\x1f\ufeff]*)([-=+@\uff0d\uff1d\uff0b\uff20]?)')


def header(columns: Sequence[str]) -> str:
    """The start of a file."""
    return "\ufeff" + _csv([columns])  # without the mark, Excel does not read UTF-8


def rows(records: Iterable[object], columns: Sequence[str]) -> str:
    """A line for each record, with these of its fields. What is not text is written as JSON."""
    return _csv([_cell(plain(getattr(record, name))) for name in columns] for record in records)


def inert(text: str) -> str:
    """The text, with an apostrophe before whatever could start a formula."""
    return _START.sub(lambda found: f"{found[1]}'{found[2]}" if found[2] else found[0], text)


def _cell(value: object) -> str:
    return inert(value if isinstance(value, str) else "" if value is None else to_json(value).decode())


def _csv(lines: Iterable[Sequence[str]]) -> str:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(lines)
    return text.getvalue()
