"""The operators' first page: what is queued, stalled, failed and in doubt."""

from dataclasses import replace
from typing import Any

from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.console import search
from threadkeep.tables.call_rows import WAIT

MOST_FAILED = 200
MOST_STALLED = 20


async def overview(app: AsyncApp, caller: Principal) -> dict[str, Any]:
    status = await app.status(**caller.scope)
    where, params = search.in_scope(app.engine.db, caller)
    ours = " AND ".join(["true", *where])
    [waits] = await app.engine.db.rows(
        f"""
        SELECT (SELECT count(*) FROM threadkeep_calls c JOIN threadkeep_threads t ON t.id = c.thread_id
                WHERE tool = '{WAIT}' AND status = 'pending' AND {ours}) AS signals,
            (SELECT count(*) FROM threadkeep_threads t WHERE standing = 'awaiting_tool' AND {ours}) AS sleeping
        """,
        params,
        prepare=False,
    )
    stalled = await app.runs.stalled(**caller.scope) if status.stalled else []
    if where:  # the workers and a restore are everyone's
        status = replace(status, workers=[], restore=None)
    return {
        **waits,
        "status": status,
        "stalled": stalled[:MOST_STALLED],
        "failed": await app.runs.retry(dry_run=True, limit=MOST_FAILED, **caller.scope),
    }
