"""Who is calling, and what each role may do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from threadkeep.database.filters import check_choice
from threadkeep.database.ids import checked_name
from threadkeep.errors import UsageError

Role = Literal["viewer", "approver", "user", "admin"]
Right = Literal["read", "decide", "run", "manage"]

RIGHTS: dict[Role, tuple[Right, ...]] = {
    "viewer": ("read",),
    "approver": ("read", "decide"),
    "user": ("read", "run"),
    "admin": ("read", "decide", "run", "manage"),
}


class Scope(TypedDict):
    """The filters that keep a listing to what a caller may know of."""

    user: str | None
    tenant: str | None


@dataclass(frozen=True)
class Reach:
    """What a caller may touch in one request: what is `user`'s, if that is set, and has all of `metadata`.

    A list in `metadata` asks for a list with at least those items.
    """

    user: str | None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def covers(self, user: str | None, metadata: Mapping[str, Any]) -> bool:
        return self.user in (None, user) and all(_has(metadata.get(k), v) for k, v in self.metadata.items())


def _has(held: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return isinstance(held, list) and all(item in held for item in wanted)
    return bool(held == wanted)


@dataclass(frozen=True)
class Principal:
    """A caller. Decisions and edits are recorded under `name`.

    One who is `confined` sees only the threads and memories whose user is `name`. The role "user" always is.
    One who has a `tenant` sees nothing of any other. `groups` count where a policy names "group:NAME".
    """

    name: str
    role: Role = "user"
    confined: bool = False
    tenant: str | None = field(default=None, kw_only=True)
    groups: Collection[str] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", checked_name("A caller's name", self.name))
        check_choice("A role", str(self.role), RIGHTS)
        object.__setattr__(self, "confined", bool(self.confined) or self.role == "user")
        if self.tenant is not None:
            object.__setattr__(self, "tenant", checked_name("A caller's tenant", self.tenant))
        if isinstance(self.groups, str):
            raise UsageError(f"groups is a list of names: write [{self.groups!r}].")
        groups = {checked_name("A group", group) for group in self.groups}
        object.__setattr__(self, "groups", tuple(sorted(groups)))

    @property
    def is_customer(self) -> bool:
        return self.role == "user"

    @property
    def scope(self) -> Scope:
        return {"user": self.user, "tenant": self.tenant}

    @property
    def user(self) -> str | None:
        """The user to whose threads this caller is confined, if any."""
        return self.name if self.confined else None

    @property
    def answers(self) -> bool:
        """Whether the caller may answer a plain `interrupt()`."""
        return self.may("decide")

    @property
    def settings(self) -> dict[str, Any]:
        """What the caller's runs are told about them."""
        return {}

    async def reach(self, resource: str, action: str, value: dict[str, Any]) -> Reach:
        """Asked by each route of LangGraph's API, in the words of its `Auth`. It may raise, or change `value`."""
        return Reach(self.user)

    def may(self, right: Right) -> bool:
        return right in RIGHTS[self.role]

    def sees(self, user: str | None) -> bool:
        """Whether the caller may know of what belongs to `user`, within their tenant."""
        return not self.confined or user == self.name

    def is_within(self, tenant: str | None) -> bool:
        """Whether the caller may know of this tenant. A user's name means them in one tenant, or in none."""
        return tenant == self.tenant or (self.tenant is None and not self.confined)
