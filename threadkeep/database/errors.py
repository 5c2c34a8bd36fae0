"""What can go wrong with the database."""

from threadkeep.errors import ThreadkeepError


class DatabaseError(ThreadkeepError):
    """Postgres refused something, or is not one that this release can use."""


class DatabaseDown(DatabaseError):
    """Postgres cannot be reached."""


class ThreadLost(ThreadkeepError):
    """This process no longer owns the thread, so it may not write to it or start an effect."""
