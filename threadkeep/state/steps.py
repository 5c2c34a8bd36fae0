"""The managed values that count a graph's steps."""

import dataclasses
from typing import Any

from langgraph.managed.is_last_step import IsLastStepManager, RemainingStepsManager

# An App counts a run's steps itself, and sets LangGraph's own limit this much higher, to stay out of the way.
SPARE_STEPS = 2


def without_spare_steps(manager: Any) -> Any:
    """`RemainingSteps` and `IsLastStep` as they count towards the run's real limit. Any other as it is."""
    if manager not in (IsLastStepManager, RemainingStepsManager):
        return manager

    def get(scratchpad: Any) -> Any:
        return manager.get(dataclasses.replace(scratchpad, stop=scratchpad.stop - SPARE_STEPS))

    return type(manager.__name__, (manager,), {"get": staticmethod(get)})
