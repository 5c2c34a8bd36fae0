"""When a failed request is sent again. The SDKs would also repeat one that an exhausted quota refused."""

from typing import Any

from threadkeep.backoff import Backoff
from threadkeep.models.errors import ModelError, ModelUnavailable, QuotaExhausted
from threadkeep.tools.rates import retry_after

BACKOFF = Backoff(0.5, 8, jitter=(0.75, 1))
LONGEST_DELAY = 60


def delay(error: ModelError, attempt: int, client: Any) -> float | None:
    """The seconds to wait after this attempt, counting from 0, or None if another would not help."""
    headers = getattr(getattr(error.__cause__, "response", None), "headers", {})
    if error.status == 401 and attempt == 0 and getattr(client, "credentials", None):
        return 0  # the client has dropped its expired token, and will fetch another
    advice = headers.get("x-should-retry")
    if isinstance(error, QuotaExhausted) or advice == "false":
        return None
    if not (isinstance(error, ModelUnavailable) or advice == "true"):
        return None
    if (asked := retry_after(headers)) > 0:
        return asked if asked <= LONGEST_DELAY else None
    return BACKOFF.delay(attempt)
