"""Has a call in doubt looked up again once its process is gone, since only then can "not applied" be believed."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from threadkeep.database.pool import Transaction
from threadkeep.database.process import is_dead
from threadkeep.errors import NotFound
from threadkeep.runs.host import Host


class Doubts:
    def __init__(self, host: Host, graphs: Collection[str]) -> None:
        self._host, self._graphs = host, graphs
        self._woken: set[tuple[str, int]] = set()

    async def wake_provable(self) -> None:
        """Wake the run of each such attempt, once."""
        host = self._host
        tools = {g: [n for n, tool in host.program(g).tools.items() if tool.reconciler] for g in self._graphs}
        if not (names := [name for found in tools.values() for name in found]):
            return
        rows = await host.db.rows(
            """
            SELECT c.id, c.attempts, c.tool, c.process, c.thread_id, c.run_id, t.graph FROM threadkeep_calls c
            JOIN threadkeep_runs r ON r.id = c.run_id JOIN threadkeep_threads t ON t.id = c.thread_id
            WHERE c.status = 'in_doubt' AND c.tool = ANY (%(names)s) AND c.process IS NOT NULL AND r.ended_at IS NULL
            """,
            {"names": names},
            prepare=False,
        )
        found = {
            (row["id"], row["attempts"]): row for row in rows if row["tool"] in tools.get(row["graph"], ())
        }
        self._woken &= found.keys()
        for attempt, row in found.items():
            if attempt not in self._woken and is_dead(row["process"]):
                with suppress(NotFound):  # the thread was erased
                    await host.db.transaction(partial(self._wake, row["thread_id"], row["run_id"]))
                self._woken.add(attempt)

    async def _wake(self, thread_id: str, run_id: str, tx: Transaction) -> None:
        await self._host.lock(tx, thread_id)
        await self._host.wake(tx, run_id)
