"""`app.threads`."""

import builtins
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from threadkeep.database.filters import checked_count
from threadkeep.database.ids import checked_name
from threadkeep.errors import NotFound
from threadkeep.runs import ownership, records
from threadkeep.runs.blocking import Facade, blocking
from threadkeep.runs.host import Host
from threadkeep.runs.run import Status


@dataclass(frozen=True, kw_only=True)
class Thread:
    """A conversation. `status` and `run_id` are of its current run; it is `stalled` if that needs a resume."""

    id: str
    graph: str
    user: str | None
    status: Status | None
    run_id: str | None
    stalled: bool
    created_at: datetime
    updated_at: datetime


_SELECT = f"""
SELECT t.id, graph, user_id AS user, r.status, r.id AS run_id, t.created_at, updated_at, {ownership.HOLDER} AS holder,
    coalesce(r.status = 'running' OR (r.due_at <= now() AND (r.ended_at IS NULL OR undoing)), false) AS stalled
FROM threadkeep_threads t LEFT JOIN threadkeep_runs r ON r.id = coalesce(
    (SELECT id FROM threadkeep_runs WHERE thread_id = t.id AND (ended_at IS NULL OR undoing) ORDER BY seq LIMIT 1),
    last_run)
"""


class AsyncThreads:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def list(
        self,
        *,
        user: str | None = None,
        status: str | None = None,
        after: Thread | None = None,
        limit: int | None = None,
    ) -> builtins.list[Thread]:
        """Threads, the most recently active first. `after` is the last one seen."""
        where, params = ["true"], dict[str, Any](limit=checked_count("limit", limit))
        if user is not None:
            where.append("user_id = %(user)s")
            params["user"] = checked_name("user", user)
        if status is not None:
            where.append("r.status = %(status)s AND r.thread_id = t.id")
            params["status"] = records.checked_status(status).value
        if after is not None:
            where.append("(updated_at, t.id) < (%(updated_at)s, %(id)s)")
            params.update(updated_at=after.updated_at, id=after.id)
        order = "ORDER BY updated_at DESC, t.id DESC LIMIT %(limit)s"
        return await self._select(f"WHERE {' AND '.join(where)} {order}", params)

    async def get(self, id: str) -> Thread:
        if not (found := await self._select("WHERE t.id = %(id)s", {"id": checked_name("thread_id", id)})):
            raise NotFound(f"No thread has the id {id!r}.")
        return found[0]

    async def state(self, id: str) -> dict[str, Any]:
        """The graph's values."""
        from threadkeep.runs.stored import load_values

        thread = await self.get(id)
        values = await load_values(self._host, thread.graph, thread.id)
        return self._host.program(thread.graph).gate.values(values) if isinstance(values, dict) else {}

    async def _select(self, rest: str, params: dict[str, Any]) -> builtins.list[Thread]:
        rows = await self._host.db.rows(_SELECT + rest, params, prepare=False)
        for row in rows:
            holder = row.pop("holder")
            row.update(
                status=row["status"] and Status(row["status"]),
                stalled=row["stalled"] and not ownership.is_live(holder),
            )
        return [Thread(**row) for row in rows]


class Threads(Facade[AsyncThreads]):
    list = blocking(AsyncThreads.list)
    get = blocking(AsyncThreads.get)
    state = blocking(AsyncThreads.state)
