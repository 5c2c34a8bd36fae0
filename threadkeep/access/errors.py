"""Why a caller is refused."""

from threadkeep.errors import ThreadkeepError


class Forbidden(ThreadkeepError):
    """The caller's role does not allow this."""
