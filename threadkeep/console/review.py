"""What an approver needs beside a request: the call, its tool, and how the run went on."""

from typing import Any

from threadkeep.app.app import AsyncApp
from threadkeep.database.ids import derived_id
from threadkeep.tables import run_rows
from threadkeep.tables.request_rows import Request


async def review(app: AsyncApp, request: Request) -> dict[str, Any]:
    run = await run_rows.get(app.engine.db, request.run_id)
    tool = await app.engine.programs.tool_for(app.engine.db, request) if request.tool else None
    waiting = await app.approvals.pending(request.thread_id, limit=1)
    return {
        "request": request,
        "run": run,
        "call": await app.calls.get(request.call_id) if request.call_id else None,
        "tool": {"description": tool.description} if tool else None,
        "successor": derived_id(request.id, "edited") if request.status == "edited" else None,
        "waiting": waiting[0].id if waiting else None,
    }
