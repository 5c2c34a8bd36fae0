"""One job: a single claim on a thread, if it is free and this code can read it."""

import logging
from functools import partial

from threadkeep.engine import claims, readable
from threadkeep.engine.claims import Claim, Claimant
from threadkeep.engine.driver import Driver
from threadkeep.engine.engine import Engine
from threadkeep.events.relay import Relay
from threadkeep.tables.run_record import Status

log = logging.getLogger("threadkeep")


class Job:
    """One delivery of a thread. It never waits for another owner, whose letting go queues what is next."""

    def __init__(self, engine: Engine, relay: Relay, graph: str, thread_id: str) -> None:
        self._graph = graph
        self._engine = engine
        self._relay = relay
        self._claimant = Claimant(thread_id=thread_id, is_worker=True)

    def hand_over(self) -> None:
        """Let go of the run at the end of the step that is under way."""
        self._claimant.leave()

    async def do(self) -> None:
        """Raises `UnreadableThread` if the thread is for other code."""
        engine, claimant = self._engine, self._claimant
        await readable.check(engine, self._graph, claimant.thread_id)
        claim = await engine.db.transaction(partial(claims.claim, engine, claimant))
        if not isinstance(claim, Claim):
            return
        with self._relay.of(claim.run, self._step) as feed:
            claimant.emit, claimant.feed = feed.emit, feed
            end = await Driver(engine).execute(claimant, claim)
        run = end.run
        ids = {"thread_id": run.thread_id, "run_id": run.id}
        if end.cause:
            # Not the error's text, which can quote what a user wrote. That is stored with the run.
            kind = type(end.cause).__name__
            log.error("Run %s stopped on %s.", run.id[:8], kind, extra=ids)
        else:
            log.info("Run %s: %s.", run.id[:8], run.status, extra=ids)
        if run.status != Status.SUCCEEDED:
            await engine.hooks.announce(run.thread_id)

    def _step(self) -> int:
        return self._claimant.tracker.progress.step if self._claimant.tracker else 0
