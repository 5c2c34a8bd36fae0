"""OpenTelemetry's counters and histograms of what this process does. `telemetry.py` says when."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadkeep.errors import ThreadkeepError

GRAPH, TOOL = "gen_ai.agent.name", "gen_ai.tool.name"

# The GenAI conventions' buckets, with longer times added.
_SECONDS = [0.01 * 2**n for n in range(17)]
_TOKENS = [4**n for n in range(14)]


class Meters:
    def __init__(self, meter: Any) -> None:
        def histogram(name: str, unit: str, description: str) -> Any:
            buckets = _SECONDS if unit == "s" else _TOKENS
            return meter.create_histogram(
                name, unit, description, explicit_bucket_boundaries_advisory=buckets
            )

        self.runs = meter.create_counter("threadkeep.runs.ended", "{run}", "Runs that have ended.")
        self.tokens = meter.create_counter(
            "threadkeep.tokens", "{token}", "Tokens of runs and their children."
        )
        self.cost = meter.create_counter("threadkeep.cost", "{USD}", "What those tokens cost, where known.")
        self.run_time = histogram("threadkeep.run.duration", "s", "A stretch of a run in one process.")
        self.call_time = histogram("threadkeep.call.duration", "s", "An attempt at a call.")
        self.reply_time = histogram("gen_ai.client.operation.duration", "s", "A model's reply.")
        self.reply_tokens = histogram(
            "gen_ai.client.token.usage", "{token}", "The tokens of a model's reply."
        )

    def stretch_ended(self, before: Any, now: Any) -> None:
        """A run's records at the start and the end of one owner's turn."""
        graph = {GRAPH: now.graph}
        if now.status.ended and not before.status.ended:  # one that is being undone had ended already
            self.runs.add(1, graph | {"threadkeep.run.status": now.status.value})
        if "parent" in now.options:  # a child's usage is counted once its parent has taken it in
            return
        for kind in ("input", "output"):
            used = getattr(now.usage, f"{kind}_tokens") - getattr(before.usage, f"{kind}_tokens")
            self.tokens.add(max(used, 0), graph | {"gen_ai.token.type": kind})
        self.cost.add(max(now.usage.cost - before.usage.cost, 0), graph)

    def replied(self, attributes: Mapping[str, Any], usage: Mapping[str, Any]) -> None:
        for kind in ("input", "output"):
            if (tokens := usage.get(f"{kind}_tokens")) is not None:
                self.reply_tokens.record(tokens, {**attributes, "gen_ai.token.type": kind})


def current() -> Meters | None:
    """`None` while no meter provider is set."""
    from opentelemetry import metrics  # on use, so that the command line starts quickly

    provider = metrics.get_meter_provider()
    is_the_apis_stand_in = type(provider).__module__.startswith(metrics.__name__)
    return None if is_the_apis_stand_in else _of(provider)


@contextmanager
def timed(histogram: Any, attributes: Mapping[str, Any]) -> Iterator[None]:
    began, failure = time.perf_counter(), {}
    try:
        yield
    except Exception as error:
        if is_failure(error):
            failure = {"error.type": type(error).__qualname__}
        raise
    finally:
        histogram.record(time.perf_counter() - began, {**attributes, **failure})


def is_failure(error: Exception) -> bool:
    """Anything but a pause."""
    from langgraph.errors import GraphBubbleUp

    return isinstance(error, ThreadkeepError) or not isinstance(error, GraphBubbleUp)


@lru_cache(maxsize=1)
def _of(provider: Any) -> Meters:
    return Meters(provider.get_meter("threadkeep"))
