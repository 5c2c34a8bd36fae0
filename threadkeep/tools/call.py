"""What a tool is told about the call that it serves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from threadkeep.database.ids import new_id
from threadkeep.database.sessions import session_on


@dataclass(frozen=True, kw_only=True)
class Call:
    """Give a tool a parameter of this type to receive it. The model does not see that parameter.

    `key` is the same for every attempt at this call, and no other call has it, unless the tool has a `key` of its
    own: send it to the other system.
    `args` and `output` are JSON data; an undo gets those of the call that it undoes. `connection` is a
    psycopg connection, async for an async tool, in a "transaction" tool alone.
    """

    key: str = field(default_factory=new_id)
    tool: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    output: Any = None
    attempt: int = 1
    thread_id: str = ""
    run_id: str = ""
    user: str | None = None
    tenant: str | None = None
    context: Any = field(default=None, repr=False)
    connection: Any = field(default=None, repr=False)
    read_state: Callable[[], dict[str, Any]] = field(default=dict, repr=False)

    @property
    def session(self) -> Any:
        """A SQLAlchemy `Session` on `connection`, or an `AsyncSession` for an async tool."""
        return session_on(self.connection)

    @cached_property
    def state(self) -> dict[str, Any]:
        """A copy of the state as the step began. To change the state, see `Tool.updates`."""
        return self.read_state()
