"""Puts a worker's run to sleep while its model's provider is down."""

import random
import time
from datetime import timedelta

from langchain_core.runnables import RunnableConfig

from threadkeep.approvals.questions import wait
from threadkeep.calls.context import RunContext
from threadkeep.models import ModelUnavailable
from threadkeep.state.visit import Visit
from threadkeep.tables import request_rows

_SHORTEST, _LONGEST = 2, 60


async def sleep_through(scope: RunContext, config: RunnableConfig, error: Exception) -> None:
    """Pause the task, which has done nothing but ask the model. Returns if the run should fail instead."""
    if not isinstance(error, ModelUnavailable) or not scope.outage_limit:
        return
    if Visit.restarts_code(config):
        return
    scope.progress.outage = since = scope.progress.outage or time.time()
    if (age := time.time() - since) < scope.outage_limit:
        seconds = min(max(age / 2, _SHORTEST), _LONGEST) * random.uniform(0.5, 1)
        scope.wake_by(await request_rows.now(scope.batch.db) + timedelta(seconds=seconds))
        wait()
