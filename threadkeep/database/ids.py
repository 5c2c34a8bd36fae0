"""Checks the ids and names that callers give, before they reach a query."""

import hashlib
import re
import uuid
from collections.abc import Mapping, Sequence
from typing import TypeVar

from threadkeep.errors import NotFound, UsageError

T = TypeVar("T")

MAX_NAME = 256
SHORT_ID = 8
_UNSTORABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_PREFIX = re.compile(f"[0-9a-f]{{{SHORT_ID},32}}")


def new_id() -> str:
    return str(uuid.uuid4())


def derived_id(*parts: object) -> str:
    """A UUID that every process works out alike from the same parts."""
    text = "\0".join(map(str, parts)).encode(errors="surrogatepass")
    return str(uuid.UUID(bytes=hashlib.blake2b(text, digest_size=16).digest(), version=4))


def checked_name(what: str, value: object) -> str:
    """A thread id, user, approver or the like, as text that can be stored and indexed."""
    if isinstance(value, uuid.UUID):
        return str(value)
    if not isinstance(value, str):
        raise UsageError(f"{what} must be a string, not {type(value).__name__}.")
    if not value.strip():
        raise UsageError(f"{what} must not be empty.")
    if len(value) > MAX_NAME:
        raise UsageError(f"{what} has {len(value):,} characters; the limit is {MAX_NAME}.")
    if found := _UNSTORABLE.search(value):
        raise UsageError(f"{what} must not hold the character {found.group()!a}.")
    return value


def optional_name(what: str, value: object) -> str | None:
    return None if value is None else checked_name(what, value)


def checked_by(by: object) -> str:
    """The name of whoever decides or edits."""
    return checked_name("by", by).strip()


def check_options(whose: str, given: Mapping[str, object], known: type) -> None:
    """Refuse any option that the `TypedDict` does not have."""
    names = known.__annotations__.keys()
    if not given.keys() <= names:
        raise UsageError(f"{whose} has no option {min(given.keys() - names)!r}. It has {', '.join(names)}.")


def id_range(what: str, given: object) -> dict[str, str]:
    """The lowest and highest UUID that an id, or its first characters, can stand for."""
    if hasattr(given, "id"):
        raise UsageError(f"Give the {what}'s id, not a whole {type(given).__name__}.")
    digits = str(given).strip().lower().replace("-", "")
    if not _PREFIX.fullmatch(digits):
        raise NotFound(
            f"No {what} has the id {str(given)[:60]!r}. Give at least its first {SHORT_ID} characters."
        )
    return {"low": digits.ljust(32, "0"), "high": digits.ljust(32, "f")}


def only(what: str, given: object, found: Sequence[T]) -> T:
    """The one match for an id."""
    if not found:
        raise NotFound(f"No {what} has the id {str(given)!r}.")
    if len(found) > 1:
        raise UsageError(f"More than one {what} has an id that starts with {str(given)!r}. Give all of it.")
    return found[0]
