"""What a run has used, against the limits that it was given."""

import operator
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from threadkeep.errors import ThreadkeepError

_UNITS = {"max_tokens": "{:,} tokens", "max_cost": "${:g}", "max_seconds": "{:g} seconds"}


class OverBudget(ThreadkeepError):
    """The run has used up one of its limits, or cannot be held to one."""

    def __init__(self, message: str, stop_reason: str = "") -> None:
        super().__init__(message)
        self.stop_reason = stop_reason


def spent(usage: Mapping[str, float]) -> dict[str, float]:
    """What a usage counts against each limit."""
    return {
        "max_tokens": usage.get("input_tokens", 0) + usage.get("output_tokens", 0),
        "max_cost": usage.get("cost", 0),
        "max_seconds": usage.get("seconds", 0),
    }


class Budget:
    """A run's limits, and what it has `used`: the fields of `Usage`, which `save` is given after each change."""

    def __init__(
        self, options: Mapping[str, Any], used: dict[str, float], save: Callable[[dict[str, float]], None]
    ) -> None:
        self.limits: dict[str, float] = {name: options[name] for name in _UNITS if name in options}
        self.has_asked = False
        """Whether a `ModelNode` has had a reply since the run was started or resumed."""
        self._used = used
        self._save, self._lock = save, threading.Lock()
        self._began = time.monotonic() - used["seconds"]

    @property
    def used(self) -> dict[str, float]:
        used = self._used | {"seconds": round(time.monotonic() - self._began, 6)}
        return {name: amount for name, amount in used.items() if amount}

    def spend(self, used: Mapping[str, float], on_loop: Callable[..., Any] = operator.call) -> None:
        """Add the usage of a model call, or of a child. Another thread says how to reach the run's loop."""
        with self._lock:
            self._began -= used.get("seconds", 0)
            for name, amount in used.items():
                self._used[name] += amount
        on_loop(lambda: self._save(self.used))

    def left(self) -> dict[str, float]:
        """What remains of each limit, by the name of its option."""
        used = spent(self._used) | {"max_seconds": time.monotonic() - self._began}
        return {name: limit - used[name] for name, limit in self.limits.items()}

    def after_step(self) -> bool:
        """Whether the run must stop here."""
        if "max_seconds" in self.limits:
            self.spend({})
        return self._reached() is not None

    def check(self) -> None:
        if name := self._reached():
            raise self.over(name)

    def over(self, name: str) -> OverBudget:
        limit = _UNITS[name].format(self.limits[name])
        return OverBudget(f"It reached its limit of {limit}. Resume it with a higher {name}.", name)

    def _reached(self) -> str | None:
        if not self.limits:
            return None
        return next((name for name, left in self.left().items() if left <= 0), None)
