"""What one App needs to own threads and execute their runs."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from threadkeep.database.forking import reset_now_and_in_children
from threadkeep.database.pool import Database
from threadkeep.engine import lifecycle
from threadkeep.engine.heartbeat import Heartbeat
from threadkeep.engine.hooks import AppEvent, Hooks
from threadkeep.engine.programs import Programs
from threadkeep.errors import UsageError
from threadkeep.lru import LRUCache
from threadkeep.memory.bank import Bank
from threadkeep.runs.options import HAS_CONTEXT
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import RunRecord, StoredRun

if TYPE_CHECKING:
    from threadkeep.checkpointers.reader import WarmHead

WARM_THREADS = 256


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The App's options that concern its runs."""

    lease: float
    max_crashes: int
    outage: float
    limits: dict[str, Any]
    """The budgets of each run that gives none."""
    on_request: Callable[[Request], Any] | None
    on_event: Callable[[AppEvent], Any] | None
    context: Callable[[RunRecord], Any] | None


class Engine:
    """Code that only reads threads takes the `db` and the `programs`, and not all of this."""

    def __init__(self, db: Database, programs: Programs, memory: Bank, settings: Settings) -> None:
        self.db, self.programs, self.memory, self.settings = db, programs, memory, settings
        self.heartbeat = Heartbeat(db, settings.lease)
        self.hooks = Hooks(db, list(programs.graphs), settings.lease, settings.on_event, settings.on_request)
        reset_now_and_in_children(self)

    def reset(self) -> None:
        self.warm: LRUCache[WarmHead] = LRUCache(WARM_THREADS)
        self._background: set[asyncio.Task[Any]] = set()

    def has_context(self, run: StoredRun) -> bool:
        """Whether the run's context, if it had one, is stored or can be made again."""
        return HAS_CONTEXT not in run.options or bool(self.settings.context) or "context" in run.settings

    def check_context(self, run: StoredRun) -> None:
        """For a caller who gave no context. The run's tools would get `None` where they had one."""
        if not (self.has_context(run) or lifecycle.is_being_cancelled(run)):
            raise UsageError(
                f"Run {run.id[:8]} was started with a context, which is not stored. Resume it with one, or "
                "give this App a function that makes it, as in App(graphs, context=lambda run: ...)."
            )

    def background(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def close(self) -> None:
        """Give calls that outlived their run one lease to end and be recorded."""
        deadline = asyncio.get_running_loop().time() + self.settings.lease
        while self._background and (left := deadline - asyncio.get_running_loop().time()) > 0:
            await asyncio.wait(self._background, timeout=left)
        for task in list(self._background):
            task.cancel()
        await self.heartbeat.close()
        self.warm.clear()
        await self.db.close()
