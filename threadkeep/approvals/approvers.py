"""Who may decide a request. An entry is a name, "group:NAME", or "user:NAME" for the thread's own user."""

from collections.abc import Collection, Iterable

from threadkeep.database.ids import checked_name
from threadkeep.errors import UsageError
from threadkeep.tables.request_rows import Approver

GROUP, OF_USER = "group:", "user:"

USER = OF_USER
"""Among approvers: the thread's own user, even an end customer."""


class UserName(str):
    """`call.user`. Among approvers it stands for `USER`, whereas the same name written out is one of the staff."""


def checked(given: object) -> list[str]:
    if isinstance(given, str):
        raise UsageError(f"approvers is a list of names: write [{given!r}].")
    if not isinstance(given, Iterable):
        raise UsageError(f"approvers is a list of names; got {type(given).__name__}.")
    return [USER if isinstance(name, UserName) else checked_name("An approver", name) for name in given]


def addressed(given: object, user: str | None) -> list[str]:
    """The entries as they are stored, for a thread of this user."""
    entries = {OF_USER + user if name == USER and user else name for name in checked(given)} - {USER}
    if not entries:
        raise UsageError("The approvers name nobody. A thread needs a user for USER to stand for one.")
    return sorted(entries)


def check_quorum(quorum: object, approvers: Collection[str] | None, barred: Collection[str] = ()) -> None:
    if type(quorum) is not int or quorum < 1:
        raise UsageError(f"quorum must be 1 or more; got {quorum!r}.")
    if approvers is not None and not any(name.startswith(GROUP) for name in approvers):
        people = {name.removeprefix(OF_USER).casefold() for name in approvers} - set(barred)
        if len(people) < quorum:
            raise UsageError(f"A quorum of {quorum} cannot be met by {len(people)} approvers.")


def entries_of(by: str, groups: Collection[str], as_user: bool | None) -> list[str]:
    """The entries that stand for a person. `as_user` says whether they are a customer; `None` takes either on trust."""
    if isinstance(groups, str):
        raise UsageError(f"groups is a list of names: write [{groups!r}].")
    own = [] if as_user is False else [OF_USER + by]
    if as_user:
        return own
    name = [] if by.startswith((GROUP, OF_USER)) else [by]
    return [*own, *name, *(GROUP + checked_name("A group", group) for group in groups)]


def as_filter(by: str, groups: Collection[str], as_user: bool | None) -> Approver:
    own = entries_of(by, groups, as_user)
    return Approver(own if as_user else [*own, ""], by.casefold())
