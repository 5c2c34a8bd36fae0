"""How often a tool may be called, and when another system has said to come back."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from threadkeep.errors import UsageError

_RATE = re.compile(r"\s*(\d{1,9})\s*/\s*(\d{0,9})\s*([a-z]+)\s*", re.ASCII)
_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86_400),
}


def gap_of(rate: object) -> timedelta:
    """The time between two attempts at a rate such as "20/s" or "100/15min"."""
    found = _RATE.fullmatch(rate) if isinstance(rate, str) else None
    unit = found and (
        _SECONDS.get(found[3]) or (len(found[3]) > 3 and _SECONDS.get(found[3].removesuffix("s")))
    )
    if not (found and unit and int(found[1]) and int(found[2] or 1)):
        raise UsageError(f'rate is a count and a time, such as "20/s", "100/15min" or "5/h"; got {rate!r}.')
    return timedelta(seconds=unit * int(found[2] or 1) / int(found[1]))


def retry_after(headers: Mapping[str, Any]) -> float:
    """The seconds that a response asks to be left alone for, or 0."""
    named = {str(name).lower(): value for name, value in headers.items()}
    with suppress(KeyError, ValueError, TypeError):
        return float(named["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError, TypeError):
        return float(named["retry-after"])
    with suppress(KeyError, ValueError, TypeError):
        return parsedate_to_datetime(named["retry-after"]).timestamp() - time.time()
    return 0
