"""Who is calling, and what each role may do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from threadkeep.approvals.checks import Decider, may_decide
from threadkeep.database.filters import check_choice, checked_count
from threadkeep.database.ids import MAX_NAME, checked_name, derived_id
from threadkeep.errors import UsageError
from threadkeep.tables.request_rows import Request

Role = Literal["viewer", "approver", "user", "admin"]
Right = Literal["read", "decide", "run", "manage"]

PREFIX_MARK = "~"
MAX_CHOSEN_ID = MAX_NAME - 18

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
    For a customer, `graphs` and `max_open_runs` replace the server's `user_graphs` and `max_open_runs`.
    """

    name: str
    role: Role = "user"
    confined: bool = False
    tenant: str | None = field(default=None, kw_only=True)
    groups: Collection[str] = field(default=(), kw_only=True)
    graphs: Collection[str] | None = field(default=None, kw_only=True, compare=False)
    max_open_runs: int | None = field(default=None, kw_only=True, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", checked_name("A caller's name", self.name))
        check_choice("A role", str(self.role), RIGHTS)
        object.__setattr__(self, "confined", bool(self.confined) or self.role == "user")
        if self.tenant is not None:
            object.__setattr__(self, "tenant", checked_name("A caller's tenant", self.tenant))
        for name in ("groups", "graphs"):
            if isinstance(given := getattr(self, name), str):
                raise UsageError(f"{name} is a list of names: write [{given!r}].")
        checked_count("max_open_runs", self.max_open_runs)
        groups = {checked_name("A group", group) for group in self.groups}
        object.__setattr__(self, "groups", tuple(sorted(groups)))

    @property
    def is_customer(self) -> bool:
        return self.role == "user"

    @property
    def is_scoped(self) -> bool:
        """Whether there are threads of which the caller must not learn."""
        return self.confined or self.tenant is not None

    @property
    def scope(self) -> Scope:
        return {"user": self.user, "tenant": self.tenant}

    @property
    def user(self) -> str | None:
        """The user to whose threads this caller is confined, if any."""
        return self.name if self.confined else None

    @property
    def answers(self) -> bool:
        """Whether the caller may answer a question that is addressed to nobody, such as a plain `interrupt()`."""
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

    @property
    def standing(self) -> Decider:
        """A confined caller's name is a user's. Any other's is one of the staff's, whatever a customer is called."""
        if self.is_customer:
            return {"as_user": True}
        return {"groups": self.groups, "as_user": None if self.confined else False}

    def deciding(self, request: Request) -> dict[str, Any]:
        """The caller as arguments of `app.approvals.approve` and its like."""
        is_anyones = self.answers and request.kind == "question" and request.approvers is None
        return {"by": self.name, **self.standing} | ({"as_user": False} if is_anyones else {})

    def decides(self, request: Request) -> bool:
        """Whether the request is for the caller, who is known to reach its thread."""
        if self.is_customer and request.kind == "doubt":
            return False
        return (self.is_customer or self.may("decide")) and may_decide(request, **self.deciding(request))

    def has_voted(self, request: Request) -> bool:
        return any(vote.by.casefold() == self.name.strip().casefold() for vote in request.votes)

    def ids_for(self, name: str) -> list[str]:
        """The ids that a thread may have which the caller knows by this name. The last is the caller's alone.

        A name that someone else's thread has is stored with a prefix, since a refusal would tell of that thread.
        """
        ids = [name, *(prefix + name for prefix in self._prefixes)]
        is_hidden = self.is_customer and self.name_of(name) != name
        return [id for id in ids[is_hidden:] if len(id) <= MAX_NAME]

    def name_of(self, thread_id: str) -> str:
        return next((thread_id.removeprefix(p) for p in self._prefixes if thread_id.startswith(p)), thread_id)

    def unprefixed(self, text: str) -> str:
        for prefix in self._prefixes:
            text = text.replace(prefix, "")
        return text

    @property
    def _prefixes(self) -> list[str]:
        owners = [(self.tenant,)] * (self.tenant is not None) + [
            (self.tenant or "", self.name)
        ] * self.confined
        return [f"{PREFIX_MARK}{derived_id(*owner).replace('-', '')[:16]}:" for owner in owners]
