"""Holds a tool's attempts to its `rate`, across all processes."""

import asyncio
import random
import time
from collections import defaultdict
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import timedelta
from typing import Any

from threadkeep.calls.lifecycle import SHORT_WAIT
from threadkeep.database.pool import Database
from threadkeep.tables import rate_rows
from threadkeep.tools.rates import gap_of
from threadkeep.tools.tool import Tool


class Pacer:
    """One owner's calls take their turns one by one, so that a large batch does not shut out other runs."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._busy_until: dict[str, float] = {}

    def queue(self, tool: Tool[..., Any]) -> AbstractAsyncContextManager[Any]:
        """Held from a call's turn until its start is on disk. Starts that were held up would go in a burst."""
        return self._queues[tool.name.removesuffix(".undo")] if tool.rate else nullcontext()

    async def turn(self, tool: Tool[..., Any], *, can_sleep: bool) -> float | None:
        """Return `None` when it is the call's turn, or the seconds for which its run should sleep first."""
        if tool.rate is None:
            return None
        name, patience = tool.name.removesuffix(".undo"), timedelta(seconds=SHORT_WAIT)
        while True:
            if (left := self._busy_until.get(name, 0) - time.monotonic()) > 0:
                if can_sleep:
                    return left
                await asyncio.sleep(left)
            wait = await rate_rows.take_turn(self._db, name, gap_of(tool.rate), patience)
            if wait <= patience:
                await asyncio.sleep(wait.total_seconds())
                return None
            # Runs that were turned away together should not all come back together.
            self._busy_until[name] = time.monotonic() + wait.total_seconds() + random.uniform(-1, 1)
