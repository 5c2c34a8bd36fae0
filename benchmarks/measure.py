"""Times contestants in turn, on one Postgres, and holds what was measured."""

import cProfile
import gc
import resource
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import median
from typing import Any, Literal, TypeVar

import psycopg
from psycopg.conninfo import make_conninfo

T = TypeVar("T")

OURS = "Threadkeep"
TUNED = "tuned stock"


class WorkNotDone(Exception):
    """A contestant did not do all that was timed, so its figure would mean nothing."""


def require(done: object, problem: str) -> None:
    if not done:
        raise WorkNotDone(problem)


@dataclass
class Samples:
    """One contestant's figures, one for each repeat. `cpu` leaves out Postgres's own processes."""

    values: list[float] = field(default_factory=list)
    cpu: list[float] = field(default_factory=list)
    profile: cProfile.Profile | None = None

    @contextmanager
    def timing(self, units: int = 1) -> Iterator[None]:
        """Record the milliseconds that the block takes, for each of its `units` of work."""
        gc.collect()
        cpu, start = _cpu_seconds(), time.perf_counter()
        if self.profile:
            self.profile.enable()
        yield
        if self.profile:
            self.profile.disable()
        self.values.append((time.perf_counter() - start) * 1000 / units)
        self.cpu.append((_cpu_seconds() - cpu) * 1000 / units)


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


@dataclass
class Result:
    """One case. With a `peer`, the target is the least ratio of its figure to ours; without, our highest figure."""

    case: str
    unit: str
    samples: dict[str, Samples]
    target: float
    peer: str | None = TUNED
    fault: str | None = None
    """Something that misses the target whatever the figure."""
    by: Literal["values", "cpu"] = "values"
    """Which ratio is held to the target."""

    def ratios(self, measure: str = "values") -> list[float]:
        """The peer's figure over ours, repeat by repeat: those two were taken side by side."""
        if self.peer is None:
            return []
        theirs, ours = (getattr(self.samples[name], measure) for name in (self.peer, OURS))
        return [a / b for a, b in zip(theirs, ours, strict=True)]

    @property
    def met(self) -> bool:
        if self.peer is None:
            return not self.fault and median(self.samples[OURS].values) <= self.target
        return not self.fault and median(self.ratios(self.by)) >= self.target


Trial = Callable[[Samples], Awaitable[None]]
Results = AsyncIterator[Result]


class Bench:
    """The server and the scale of one run of the suite. `scale` is "full", "quick" or "smoke"."""

    def __init__(self, url: str, scale: str) -> None:
        self.url = url
        self.scale = scale
        self.profile: cProfile.Profile | None = None
        self.admin = psycopg.connect(url, autocommit=True)
        self._schemas: list[str] = []

    def pick(self, full: T, quick: T, smoke: T) -> T:
        return {"full": full, "quick": quick, "smoke": smoke}[self.scale]

    def new_schema(self) -> str:
        self._schemas.append(name := f"bench_{uuid.uuid4().hex[:12]}")
        self.admin.execute(f"CREATE SCHEMA {name}")
        return name

    def url_of(self, schema: str) -> str:
        return make_conninfo(self.url, options=f"-csearch_path={schema}")

    def drop_schemas(self) -> None:
        while self._schemas:
            self.admin.execute(f"DROP SCHEMA {self._schemas.pop()} CASCADE")

    def value(self, query: str, *params: object) -> Any:
        [[value]] = self.admin.execute(query, params).fetchall()
        return value

    def bytes_in(self, schema: str) -> int:
        """What the schema's tables take on disk, with their indexes, TOAST and dead rows."""
        tables = "pg_class WHERE relkind = 'r' AND relnamespace = %s::regnamespace"
        return int(self.value(f"SELECT sum(pg_total_relation_size(oid)) FROM {tables}", schema))

    async def compare(self, trials: Mapping[str, Trial], repeats: int = 7) -> dict[str, Samples]:
        """Run each trial once a repeat. They take turns to go first, so that drift favours none."""
        samples = {name: Samples(profile=self.profile if name == OURS else None) for name in trials}
        names = list(trials)
        for repeat in range(self.pick(repeats, min(repeats, 3), 1)):
            first = repeat % len(names)
            for name in names[first:] + names[:first]:
                await trials[name](samples[name])
        return samples
