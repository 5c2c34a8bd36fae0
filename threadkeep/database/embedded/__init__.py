"""A real Postgres in a folder, which starts on demand and stops when nobody uses it.

`server` is what a program holds. It launches `watcher`, a detached process that is the parent of Postgres.
They agree through the files and locks that `cluster` names. `account` lets root run Postgres.
"""

from threadkeep.database.embedded.errors import EmbeddedError, NoDatabase
from threadkeep.database.embedded.server import EmbeddedServer

__all__ = ["EmbeddedError", "EmbeddedServer", "NoDatabase"]
