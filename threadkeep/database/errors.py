"""What can go wrong with the database."""

from threadkeep.errors import ThreadkeepError, UsageError


class DatabaseError(ThreadkeepError):
    """Postgres refused something, or is not one that this release can use."""


class DatabaseDown(DatabaseError):
    """Postgres cannot be reached."""


class UserErased(UsageError):
    """The user has been erased, so nothing more is stored for them."""

    SQLSTATE = "TK002"
    """What the trigger `threadkeep_refuse_erased` raises."""


class ThreadLost(ThreadkeepError):
    """This process no longer owns the thread, so it may not write to it or start an effect."""
