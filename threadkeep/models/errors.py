"""The ways in which a model can fail to reply."""

from threadkeep.errors import ThreadkeepError, UsageError


class ModelError(ThreadkeepError):
    """The model gave no finished reply. `status` is the provider's HTTP status, where there was one."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ContextOverflow(ModelError):
    """The prompt does not fit the model's context window. A shorter one may."""


class ModelUnavailable(ModelError):
    """A rate limit, an outage or a broken connection outlasted the retries. A later try may work."""


class MissingKey(ModelError, UsageError):
    """The provider's API key is not set."""


class RealModelForbidden(UsageError):
    """A provider was about to be called under `threadkeep.testing.forbid_real_models`."""
