"""What a memory is, whose it is, and what may be stored as one."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, Protocol, get_args

from threadkeep.database.filters import check_choice
from threadkeep.database.ids import checked_name, new_id
from threadkeep.errors import ThreadkeepError, UsageError

Kind = Literal["episodic", "semantic", "procedural"]
Source = Literal["user", "tool", "model"]
MemoryScope = Literal["user", "thread", "shared"]

ROOT = "threadkeep"
MAX_CHARACTERS = 4_000
MAX_DEPTH = 32


class EmbedderError(ThreadkeepError):
    """The embedder failed, or its vectors cannot be used."""


@dataclass(frozen=True, kw_only=True)
class Memory:
    """Something that outlives its thread. Once forgotten, it has neither text nor data."""

    id: str
    seq: int
    kind: Kind
    scope: MemoryScope
    user: str | None
    tenant: str | None = None
    text: str | None
    data: dict[str, Any] | None
    source: Source
    thread_id: str | None
    call_id: str | None
    created_at: datetime
    forgotten_at: datetime | None
    forgotten_by: str | None


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a `Memory`."""
    from pydantic import TypeAdapter

    schema = TypeAdapter(Memory).json_schema()
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "additionalProperties": False,
    }


class InThread(Protocol):
    """A run, or anything else that acts in a thread and so has its memories."""

    @property
    def thread_id(self) -> str: ...
    @property
    def user(self) -> str | None: ...
    @property
    def tenant(self) -> str | None: ...


class Visitor(NamedTuple):
    """An `InThread` that is no run, such as an edit or an export."""

    thread_id: str
    user: str | None
    tenant: str | None


class Owner(NamedTuple):
    """Whose a memory is: a user's, a thread's, or everyone's, in each case within one tenant or none."""

    scope: MemoryScope
    name: str
    tenant: str | None

    @classmethod
    def of(cls, run: InThread) -> "Owner":
        """Whose memories a run has. With no user, the thread keeps its own."""
        return (
            cls("thread", run.thread_id, run.tenant)
            if run.user is None
            else cls("user", run.user, run.tenant)
        )

    @classmethod
    def shared(cls, tenant: str | None) -> "Owner":
        return cls("shared", "all", tenant)

    @property
    def prefix(self) -> str:
        """Its namespace as the store writes it."""
        within = "" if self.tenant is None else f".tenant.{label(self.tenant)}"
        return f"{ROOT}.memories{within}.{self.scope}.{label(self.name)}"


def label(name: str) -> str:
    """A name as one part of a store's namespace, which cannot hold a period."""
    return name.replace("%", "%25").replace(".", "%2E")


def owned(run: InThread, origins: Sequence[str] = ()) -> list[Owner]:
    """Whose memories are a run's own. A thread keeps those from before it had a user, and a fork its origins'."""
    threads = [Owner("thread", id, run.tenant) for id in (run.thread_id, *origins)]
    return threads if run.user is None else [*threads, Owner.of(run)]


def readable(run: InThread, origins: Sequence[str] = ()) -> list[Owner]:
    """Whose memories a run may read. A search leaves out `origins`, whose ids may have been used again."""
    return [Owner.shared(run.tenant), *owned(run, origins)]


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A memory that is fit to store."""

    text: str | None = None
    data: dict[str, Any] | None = None
    kind: Kind = "semantic"
    source: Source = "user"
    thread_id: str | None = None
    call_id: str | None = None
    id: str = field(default_factory=new_id)
    created_at: datetime | None = None
    """Set for one that comes from another database."""

    def __post_init__(self) -> None:
        check_choice("kind", str(self.kind), get_args(Kind))
        check_choice("source", str(self.source), get_args(Source))
        if self.thread_id is not None:
            object.__setattr__(self, "thread_id", checked_name("thread_id", self.thread_id))
        if not isinstance(self.text, str | None) or not isinstance(self.data, dict | None):
            raise UsageError("A memory's text is a string, and its data is a dict.")
        if not (self.text or "").strip() and not self.data:
            raise UsageError("A memory needs some text or data. Nothing was stored.")
        size = len(self.text or "")
        for part in _leaves(self.data):
            if (size := size + len(part) + 1) > MAX_CHARACTERS:
                break
        if size > MAX_CHARACTERS:
            raise UsageError(
                f"A memory holds at most {MAX_CHARACTERS:,} characters. Shorten it, or split it."
            )
        if any(c == "\0" or "\ud800" <= c <= "\udfff" for c in set(searchable(self))):
            raise UsageError("A memory cannot hold a NUL or half of a surrogate pair. Take it out.")


def searchable(memory: Memory | Draft) -> str:
    """The text, with the data's keys and values."""
    return " ".join(filter(None, (memory.text, *_leaves(memory.data))))


def _leaves(value: Any, depth: int = 0) -> Iterator[str]:
    if depth > MAX_DEPTH:
        raise UsageError(f"A memory's data may be nested {MAX_DEPTH} deep at most.")
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        yield ""
        for key, inner in value.items():
            yield key
            yield from _leaves(inner, depth + 1)
    elif isinstance(value, list):
        yield ""
        for inner in value:
            yield from _leaves(inner, depth + 1)
    elif isinstance(value, str):
        yield value
    elif value is None:
        yield from [""] if depth else ()
    elif isinstance(value, int | float) and abs(value) < 1e308:
        yield json.dumps(value)
    else:
        raise UsageError(
            f"A memory's data must be plain JSON, with finite numbers and string keys; a {type(value).__name__} "
            "in it is not. Convert it first."
        )
