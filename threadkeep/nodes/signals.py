"""`wait_for`, which pauses a run until another system has something to say."""

from datetime import timedelta
from typing import Any

from threadkeep.calls import waits
from threadkeep.calls.direct import DirectCalls
from threadkeep.calls.signals import Key, checked_key
from threadkeep.database.ids import checked_name
from threadkeep.database.times import checked_span
from threadkeep.errors import UsageError
from threadkeep.tools import direct


def wait_for(name: str, *, key: Key = None, timeout: float | timedelta | None = None) -> Any:
    """The value of the next `app.signal` with this name and key, in the run's tenant. The signal may have come first.

    It is called as `interrupt()` is, in sync or async code, and that code starts again when the run goes on.
    After `timeout` seconds, it raises `TimeoutError`.
    """
    if not isinstance(calls := direct.current.get(), DirectCalls):
        raise UsageError("wait_for needs a run. Call it in a node of a graph that an App runs.")
    span = None if timeout is None else checked_span("timeout", timeout)
    return waits.outcome(calls, checked_name("A signal's name", name), checked_key(key), span)
