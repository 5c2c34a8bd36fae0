"""Three workers get through many runs while they are killed, paused and replaced, and Postgres is restarted."""

import argparse
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import psycopg
from langchain_core.messages import AIMessage, BaseMessage

from threadkeep import NOT_APPLIED, App, Approval, Call, tool
from threadkeep.database.embedded import EmbeddedServer
from threadkeep.database.embedded.cluster import Cluster
from threadkeep.database.process import is_dead
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls, kills

LEASE = 1.0
RUNS_A_THREAD = 4
PATIENCE = 90


class World:
    """The other system: a file with a line for each effect, which takes whatever it is sent."""

    def __init__(self, folder: Path) -> None:
        self.log, self.database = folder / "effects", folder / "database"

    def effects(self) -> list[str]:
        return self.log.read_text().splitlines() if self.log.exists() else []

    def act(self, item: str) -> str:
        time.sleep(0.01)
        with self.log.open("a") as log:
            log.write(f"{item}\n")
        time.sleep(0.01)
        return "ok"

    def app(self) -> App:
        """A message lists its run's calls, as "tool/thread/number". Only `send` cannot be looked up."""

        @tool(settle=0.05)
        def pay(item: str) -> str:
            return self.act(item)

        @tool(settle=0.05, approval=Approval())
        def refund(item: str) -> str:
            return self.act(item)

        @tool
        def send(item: str) -> str:
            return self.act(item)

        def find(call: Call) -> object:
            return "ok" if call.args["item"] in self.effects() else NOT_APPLIED

        def reply(messages: list[BaseMessage]) -> AIMessage | str:
            start = max(at for at, m in enumerate(messages) if m.type == "human" and not m.name)
            left = messages[start].text.split()[sum(m.type == "ai" for m in messages[start:]) :]
            return calls(left[0].partition("/")[0], item=left[0]) if left else "done"

        pay.reconcile(find)
        refund.reconcile(find)
        return App({"g": agent(FunctionModel(reply), tools=[pay, refund, send])}, self.database, LEASE)


def work(world: World) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    with world.app() as app, app.worker(concurrency=4):
        stop.wait()


@dataclass
class Findings:
    """`doubts` were cut off by a kill and cannot be looked up, so a person settled them. `faults` must be empty.

    A run is `superseded` when its call in doubt proves not to have happened, and a newer message is waiting.
    """

    runs: int
    effects: int = 0
    blows: Counter[str] = field(default_factory=Counter)
    doubts: int = 0
    superseded: int = 0
    faults: list[str] = field(default_factory=list)


def soak(folder: Path, runs: int, blows: int, seed: int = 0) -> Findings:
    world, dice, found = World(folder), random.Random(seed), Findings(runs)
    server, plan = EmbeddedServer(world.database), _plan(runs)
    kinds = [
        ("kill", "pause", "stop", "kill", "restart", "pause", "kill", "stop")[n % 8] for n in range(blows)
    ]
    dice.shuffle(kinds)
    with ExitStack() as stack:
        stack.callback(server.stop)
        app = stack.enter_context(world.app())
        ids = [app.submit("g", message, thread_id=thread).id for thread, message in plan]
        workers = [stack.enter_context(kills.Child(work, world)) for _ in range(3)]

        def attend(done: Callable[[], object]) -> None:
            """Approve what is asked, and settle nothing, until `done`."""
            deadline = time.monotonic() + PATIENCE
            while not done():
                if time.monotonic() > deadline:
                    raise TimeoutError(f"The workers got no further: {app.status()}")
                for request in app.approvals.pending():
                    if request.kind == "approval":
                        app.approvals.approve(request.id, by="ana")
                time.sleep(0.02)

        for number, kind in enumerate(kinds, 1):
            # Blows follow progress, so that they land on busy workers however fast the machine is.
            attend(lambda: len(world.effects()) >= 1.5 * runs * number / blows or _idle(app))  # noqa: B023
            victim = workers[place := dice.randrange(3)]
            if kind == "restart":
                _restart(server, signal.SIGQUIT if found.blows[kind] % 2 else signal.SIGINT)
            elif kind == "pause":
                victim.send(signal.SIGSTOP)
                (
                    waking := threading.Timer(LEASE * dice.uniform(1.3, 2), victim.send, [signal.SIGCONT])
                ).start()
                stack.callback(waking.join)
            else:
                victim.send(signal.SIGKILL if kind == "kill" else signal.SIGTERM)
                workers[place] = stack.enter_context(kills.Child(work, world))
            found.blows[kind] += 1
        attend(lambda: _idle(app))
        for request in app.approvals.pending():
            assert request.call_id and request.args
            result = "ok" if request.args["item"] in world.effects() else NOT_APPLIED
            app.calls.resolve(request.call_id, result, by="ana")
            found.doubts += 1
        attend(lambda: _idle(app))
        found.effects = len(world.effects())
        doubted = {request.run_id for request in app.approvals.list() if request.kind == "doubt"}
        for run in app.runs.list():
            if run.stop_reason == "superseded" and run.id in doubted:
                place, found.superseded = ids.index(run.id), found.superseded + 1
                made = [
                    c for c in app.calls.list(run.thread_id) if (c.run_id, c.status) == (run.id, "succeeded")
                ]
                plan[place] = run.thread_id, " ".join(call.args["item"] for call in made)
            elif run.status != "succeeded":
                found.faults.append(f"run {run.id} is {run.status} ({run.stop_reason}): {run.error}")
        found.faults += audit(plan, world.effects())
    return found


def audit(plan: list[tuple[str, str]], effects: list[str]) -> list[str]:
    """Each thread's effects must be those planned, once each and in order."""
    wanted: dict[str, list[str]] = {}
    seen: dict[str, list[str]] = {}
    for thread, message in plan:
        wanted.setdefault(thread, []).extend(message.split())
    for effect in effects:
        seen.setdefault(effect.split("/")[1], []).append(effect)
    return [
        f"{thread} had {seen.get(thread)}"
        for thread in wanted | seen
        if seen.get(thread, []) != wanted.get(thread)
    ]


def _plan(runs: int) -> list[tuple[str, str]]:
    """Each run has two effects. Only a thread's last needs approval, which a later message would withdraw."""
    plan = []
    for number in range(runs):
        thread, turn = divmod(number, RUNS_A_THREAD)
        second = "refund" if turn == RUNS_A_THREAD - 1 else "send"
        plan.append((f"t{thread}", f"pay/t{thread}/{turn} {second}/t{thread}/{turn}"))
    return plan


def _idle(app: App) -> bool:
    """Whether all that is left waits on a killed call that cannot be looked up. Any other must settle itself."""
    before = app.approvals.pending()
    if any(r.tool != "send" or not is_dead(app.calls.get(r.call_id or "").process or "") for r in before):
        return False
    now = app.status()
    if now.running or now.stalled or now.oldest_queued_at:
        return False
    blocked = {request.thread_id for request in before}
    left = [run for run in app.runs.list() if not run.status.ended]
    return all(run.thread_id in blocked and (run.status == "queued" or run.at_rest) for run in left)


def _restart(server: EmbeddedServer, how: signal.Signals) -> None:
    """SIGINT is a clean shutdown. After SIGQUIT, Postgres recovers from its log."""

    def started() -> object:
        try:
            with psycopg.connect(server.start()) as conn:
                return conn.execute("SELECT pg_postmaster_start_time()").fetchone()
        except psycopg.OperationalError:
            return None

    before = started()
    os.kill(int((Cluster(server.folder).data / "postmaster.pid").read_text().split()[0]), how)
    while started() in (None, before):
        time.sleep(0.05)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--blows", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    args, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        found = soak(Path(folder), args.runs, args.blows, args.seed)
    print(
        f"{found.runs} runs, {found.effects} effects, {time.monotonic() - began:.0f} s, load {os.getloadavg()[0]:.1f}"
    )
    print(f"blows: {dict(found.blows)}; calls in doubt: {found.doubts}; superseded: {found.superseded}")
    print(f"faults: {len(found.faults)}")
    raise SystemExit("\n".join(found.faults) or None)


if __name__ == "__main__":
    main()
