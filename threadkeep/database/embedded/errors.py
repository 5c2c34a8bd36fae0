"""What can go wrong with the embedded server."""

from threadkeep.errors import ThreadkeepError, UsageError


class NoDatabase(UsageError):
    """The folder holds no database, and the caller asked not to make one."""


class EmbeddedError(ThreadkeepError):
    """The embedded server could not be started or stopped."""
