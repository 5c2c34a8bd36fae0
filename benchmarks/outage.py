"""Queues runs while their model's provider is down, and exits with 1 unless all succeed by themselves."""

import argparse
import json
import os
import random
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from benchmarks.loopback import Response, serving
from benchmarks.sites import machine, new_server, new_site, until
from tests.models import rules
from tests.models.servers import answer, events
from threadkeep import App
from threadkeep.graphs import agent
from threadkeep.models import OpenAIChat

API = "openai-chat"
_JSON = {"content-type": "application/json"}

GRAPHS = {"g": agent(OpenAIChat("m", api_key="none", base_url=os.environ.get("PROVIDER_URL")))}
worker_app = App(GRAPHS)


@dataclass
class Provider:
    """While it is down, it answers with a server's errors, or hangs up. Then it echoes the user."""

    is_up: bool = False
    refused: list[float] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)

    def respond(self, body: Any) -> Response | None:
        if problem := rules.problem(API, "127.0.0.1", body):
            return 400, _JSON, json.dumps({"error": {"message": problem}})
        if not self.is_up:
            self.refused.append(time.monotonic())
            status = random.choice((503, 503, 500, 502, None))
            return (status, _JSON, json.dumps({"error": {"message": "Overloaded."}})) if status else None
        self.answered.append(text := body["messages"][-1]["content"])
        if body.get("stream"):
            return 200, {"content-type": "text/event-stream"}, "".join(events(API, answer(API, text)))
        return 200, _JSON, json.dumps(answer(API, text))


@dataclass(frozen=True)
class Outcome:
    statuses: Counter[str]
    right: int
    """How many runs have the reply to their own message."""
    refused: int
    answered: int
    seconds: float
    """From the end of the outage to the end of the last run."""


def trial(database: str, runs: int, seconds: float, workers: int) -> Outcome:
    """The outage lasts for `seconds` from the first request."""
    provider = Provider()
    with ExitStack() as stack:
        url = stack.enter_context(serving(provider.respond))
        site = stack.enter_context(new_site(database, GRAPHS, "benchmarks.outage:worker_app"))
        ids = {f"Message {n}": site.app.submit("g", f"Message {n}").id for n in range(runs)}
        for _ in range(workers):
            stack.enter_context(site.worker(PROVIDER_URL=url, no_proxy="127.0.0.1"))
        until(lambda: provider.refused)
        time.sleep(max(0, provider.refused[0] + seconds - time.monotonic()))
        provider.is_up, began = True, time.monotonic()
        until(lambda: not site.value("SELECT count(*) FROM threadkeep_runs WHERE ended_at IS NULL"), 0.25)
        took, ended = time.monotonic() - began, {text: site.app.runs.get(id) for text, id in ids.items()}
        statuses = Counter(str(run.status) for run in ended.values())
        right = sum(run.output == text for text, run in ended.items())
    return Outcome(statuses, right, len(provider.refused), len(provider.answered), took)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.outage", description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=300, help="how long the outage lasts")
    parser.add_argument("--workers", type=int, default=3)
    args = parser.parse_args()
    with new_server() as database:
        outcome = trial(database, args.runs, args.seconds, args.workers)
    print(f"Runs: {dict(outcome.statuses)}; {outcome.right:,} have the right reply.")
    print(f"The provider refused {outcome.refused:,} requests, and answered {outcome.answered:,}.")
    print(f"The last run ended {outcome.seconds:.0f} s after the outage ({machine()}).")
    return int(outcome.right != args.runs)


if __name__ == "__main__":
    sys.exit(main())
