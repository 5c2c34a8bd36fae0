"""Shares one worker's slots among graphs, tenants and users."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

_MOST_AT_ONCE = 16


class Taken(NamedTuple):
    """Whose job holds a slot. `sender` is the tenant and the user together. Either is empty for none."""

    queue: str
    tenant: str
    sender: str


class Slots:
    """Takes the lanes, each of one graph and one tenant, in rotation, and keeps the last slots for newcomers.

    Turns alone would leave a newcomer waiting for a long run to end.
    """

    def __init__(self, limits: Mapping[str, int], concurrency: int) -> None:
        """`limits` is by queue."""
        self._limits, self._concurrency = limits, concurrency
        self._taken: dict[int, Taken] = {}
        self._busy = Counter[str]()
        self._last: Taken | None = None

    def __len__(self) -> int:
        return len(self._taken)

    def take(self, job: int, taken: Taken) -> None:
        self._taken[job] = self._last = taken
        self._busy[taken.queue] += 1

    def free(self, job: int) -> bool:
        """Returns whether a job may have been left in the queue for want of this slot."""
        queue = self._taken[job].queue
        was_short = self._is_short(queue, 1)
        del self._taken[job]
        self._busy[queue] -= 1
        return was_short

    def stretches(self) -> list[dict[str, Any]]:
        """Where `threadkeep_take_job` is to look: once round, from the lane after the last that gave a job."""
        queues, last = list(self._limits), self._last
        ahead: list[tuple[str, str | None]] = []
        if last:
            place = queues.index(last.queue) + 1
            ahead, queues = [(last.queue, last.tenant)], queues[place:] + queues[:place]
        return [
            {"queue": queue, "after": after, **self._passed_over(queue)}
            for queue, after in [*ahead, *((queue, None) for queue in queues)]
            if self._busy[queue] < self._limits[queue] and len(self._taken) < self._concurrency
        ]

    def at_once(self) -> int:
        """How many jobs one statement may take. They can all be of one lane, so it is few of the free slots."""
        free = [limit - self._busy[queue] - spare(limit) for queue, limit in self._limits.items()]
        fewest = min([self._concurrency - len(self._taken) - spare(self._concurrency), *free])
        return min(max(fewest // 8, 1), _MOST_AT_ONCE)

    def _passed_over(self, queue: str) -> dict[str, list[str]]:
        """Spare slots are for users with no run here. The last half of them are for tenants with none."""
        tenants = {taken.tenant for taken in self._taken.values()} if self._is_short(queue, 2) else set()
        senders = {taken.sender for taken in self._taken.values()} if self._is_short(queue, 1) else set()
        return {"tenants": list(tenants - {""}), "senders": list(senders - {""})}

    def _is_short(self, queue: str, part: int) -> bool:
        """Whether no more than this part of the spare slots is left, of the worker's or of the graph's."""
        uses = (len(self._taken), self._concurrency), (self._busy[queue], self._limits[queue])
        return any(limit - busy <= spare(limit) // part for busy, limit in uses)


def spare(limit: int) -> int:
    """An eighth, to the nearest slot."""
    return (limit + 4) // 8
