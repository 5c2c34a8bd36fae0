"""The roots of every error that Threadkeep raises. Each package keeps its own errors beside its code."""


class ThreadkeepError(Exception):
    """Says what happened and what to do next."""


class UsageError(ThreadkeepError):
    """A mistake in the calling code or its settings. Trying again will not help."""


class NotFound(UsageError):
    """No thread, run, call or request has the id that was given."""
