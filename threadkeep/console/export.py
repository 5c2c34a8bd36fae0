"""The registry of calls as CSV in which a spreadsheet finds no formula."""

import csv
import io
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from functools import partial

from pydantic_core import to_json

from threadkeep.app.json_data import plain
from threadkeep.tables.call_rows import CallRecord

COLUMNS = (
    *("created_at", "ended_at", "tool", "status", "effect", "args", "output", "error", "reasoning", "note"),
    *("attempts", "latency_ms", "thread_id", "run_id", "id", "key"),
)
BATCH = 500
# Where a cell may start: a spreadsheet that splits at semicolons or tabs loses track of the quotes.
_START = re.compile(r'((?:^|[;\t\r\n])[\s"\x00-\x1f\ufeff]*)([-=+@\uff0d\uff1d\uff0b\uff20]?)')


async def lines(page: Callable[..., Awaitable[list[CallRecord]]]) -> AsyncIterator[str]:
    """Every call that `page` lists, newest first. The first are read here, while a refusal can still be the answer."""
    page = partial(page, limit=BATCH, newest_first=True)

    async def rest(calls: list[CallRecord]) -> AsyncIterator[str]:
        yield "\ufeff" + _csv([COLUMNS])  # without the mark, Excel does not read UTF-8
        while calls:
            yield _csv(map(_row, calls))
            calls = await page(after=calls[-1].seq)

    return rest(await page())


def inert(text: str) -> str:
    """The text, with an apostrophe before whatever could start a formula."""
    return _START.sub(lambda found: f"{found[1]}'{found[2]}" if found[2] else found[0], text)


def _row(call: CallRecord) -> list[str]:
    values = (plain(getattr(call, name)) for name in COLUMNS)
    return [inert(v if isinstance(v, str) else "" if v is None else to_json(v).decode()) for v in values]


def _csv(rows: Iterable[Sequence[str]]) -> str:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
