"""The registry of calls as CSV in which a spreadsheet finds no formula."""

from collections.abc import AsyncIterator
from types import SimpleNamespace
from typing import Any

from threadkeep.access.principal import Principal
from threadkeep.app import csv_text
from threadkeep.console import calls
from threadkeep.database.pool import Sql

COLUMNS = (
    *("created_at", "ended_at", "tool", "status", "effect", "args", "output", "error", "reasoning", "note"),
    *("attempts", "latency_ms", "thread_id", "run_id", "id", "key", "decisions"),
)
BATCH = 500


async def lines(sql: Sql, caller: Principal, query: calls.Query) -> AsyncIterator[str]:
    """Every call that fits, newest first. The first are read here, while a refusal can still be the answer."""

    async def page(after: int | None) -> list[dict[str, Any]]:
        return await calls.find(sql, caller, query.model_copy(update={"after": after, "limit": BATCH}))

    async def rest(found: list[dict[str, Any]]) -> AsyncIterator[str]:
        yield csv_text.header(COLUMNS)
        while found:
            yield csv_text.rows(map(_row, found), COLUMNS)
            found = await page(found[-1]["seq"])

    return rest(await page(None))


def _row(call: dict[str, Any]) -> SimpleNamespace:
    lines = [line for request in call["requests"] for line in _decisions(request)]
    return SimpleNamespace(**call, decisions="\n".join(lines))


def _decisions(request: dict[str, Any]) -> list[str]:
    """A line for each vote, and one for how the request ended, unless that was by the last vote."""
    made = [(f"approved by {vote.by}", vote.reason) for vote in request["votes"]]
    if request["status"] not in ("pending", "approved"):
        by = f" by {request['decided_by']}" if request["decided_by"] else ""
        made.append((request["status"] + by, request["reason"]))
    return [f"{what}: {note}" if note else what for what, note in made]
