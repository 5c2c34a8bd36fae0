"""A thread's checkpoints as they were stored, with or without the graph's code."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import writes_sort_key

from threadkeep._compat.langgraph import COUNTERS, MISSING, PLUMBING, PREVIOUS, ROOT, DeltaSnapshot
from threadkeep.checkpointers.reader import Reader
from threadkeep.database.read_only import View
from threadkeep.engine.program import LENGTH, Program
from threadkeep.errors import NotFound, UsageError
from threadkeep.history.bookmarks import Bookmark, Link, TranscriptAt
from threadkeep.history.plain import PlainSerializer
from threadkeep.history.results import At
from threadkeep.state.logs import LOGS, REDUCERS, replayed
from threadkeep.state.messages import MessagesChannel, Transcript, merge_messages
from threadkeep.state.values import clone
from threadkeep.tables.checkpoint_rows import IN_THREAD
from threadkeep.tables.run_rows import HEAD

# How many steps from the bookmark a transcript is still worked out from there.
_NEAR = 1000
# How many checkpoints are looked at first, where the newest may be enough, and how many for one that has a `LENGTH`.
_FEW = 256

_LINKS = f"""
SELECT json_object_agg(checkpoint_id, json_build_array(parent_checkpoint_id,
        coalesce(metadata -> 'step', '0'), metadata ->> 'source' = 'input')) AS found,
    (SELECT parent_checkpoint_id IS NULL FROM checkpoints WHERE {IN_THREAD} AND checkpoint_id = %(first)s) AS rooted
FROM (
    SELECT * FROM checkpoints WHERE {IN_THREAD} AND checkpoint_id >= %(since)s
    ORDER BY checkpoint_id DESC LIMIT %(most)s) c
"""
_COUNTED = " UNION ALL ".join(
    f"""(
    SELECT checkpoint_id AS id, metadata -> 'step' AS step, metadata -> '{LENGTH}' AS length FROM (
        SELECT * FROM checkpoints WHERE {IN_THREAD} AND checkpoint_id {side} LIMIT {_FEW}) c
    WHERE metadata ? '{LENGTH}' LIMIT 1)"""
    for side in ("< %(first)s ORDER BY checkpoint_id DESC", ">= %(last)s ORDER BY checkpoint_id")
)
_BETWEEN = f"""
SELECT checkpoint_id AS id, parent_checkpoint_id AS parent, (
    SELECT true FROM checkpoint_blobs WHERE {IN_THREAD} AND channel = 'messages' AND type <> 'empty'
        AND version = checkpoint -> 'channel_versions' ->> 'messages') AS whole
FROM checkpoints WHERE {IN_THREAD} AND checkpoint_id BETWEEN %(low)s AND %(high)s ORDER BY 1
"""


@dataclass(frozen=True)
class Stored:
    """One checkpoint. `channels` has every stored value, and `values` the state's fields."""

    id: str
    checkpoint: dict[str, Any]
    metadata: dict[str, Any]
    channels: dict[str, Any]
    values: dict[str, Any]


def is_field(channel: str) -> bool:
    return channel in (ROOT, PREVIOUS) or not channel.startswith(PLUMBING)


class Trail:
    """Reads one thread's checkpoints. Its messages are shared with whoever has its `mark`: do not change them."""

    def __init__(
        self, view: View, thread_id: str, program: Program | None, mark: Bookmark | None = None
    ) -> None:
        self.view = view
        self.thread_id = thread_id
        self.program = program
        self.serde = view.codec.around(PlainSerializer())
        self._mark = mark or Bookmark()
        self._links: Sequence[Link] | None = None
        self._has_all_links = False

    async def rows(self, query: str, **params: Any) -> list[dict[str, Any]]:
        return await self.view.rows(query, {"thread_id": self.thread_id, **params}, prepare=False)

    async def head(self) -> str | None:
        [row] = await self.rows(f"SELECT {HEAD} AS id")
        return row["id"]  # type: ignore[no-any-return]

    async def links(self, enough: Callable[[Sequence[Link]], bool] | None = None) -> Sequence[Link]:
        """The head and its ancestors, oldest first. LangGraph's own time travel can leave other branches.

        It may give only the newest, if those are `enough`.
        """
        if (links := self._links) is None:
            links = await self._extend(self._mark.links, _FEW if enough else None)
        return links if self._has_all_links or (enough and enough(links)) else await self._extend((), None)

    async def _extend(self, known: Sequence[Link], most: int | None) -> Sequence[Link]:
        first, since = (known[0].id, known[-1].id) if known else ("", "")
        [row] = await self.rows(_LINKS, first=first, since=since, most=None if known else most)
        found, new = row["found"] or {}, []
        id, is_cut = max(found, default=""), len(found) == most
        while id in found:
            parent, step, input = found.pop(id)
            new.append(Link(id, step, bool(input)))
            id = parent
        if known and (row["rooted"] is None or new[-1:] != [known[-1]]):
            return await self._extend((), most)
        self._has_all_links = row["rooted"] if known else not is_cut
        self._links = self._mark.links = [*known, *reversed(new[:-1] if known else new)]
        self._mark.moved(self._mark)
        return self._links

    async def find(self, at: At | None) -> str | None:
        """The id of the checkpoint at a point, or else of the head, if the thread has one."""
        if at is None:
            return await self.head()
        if type(at) not in (int, str):
            raise UsageError(f"A point in a thread is a step's number or a checkpoint's id; got {at!r}.")
        links = await self.links(lambda newest: any(at in (link.id, link.step) for link in newest))
        for link in links:
            if at in (link.id, link.step):
                return link.id
        has = (
            f"Its steps run from {max(links[0].step, 0)} to {links[-1].step}" if links else "It has none yet"
        )
        what = "step" if isinstance(at, int) else "checkpoint"
        raise NotFound(f"Thread {self.thread_id!r} has no {what} {at!r:.60}. {has}.")

    async def values(self, at: At | None) -> dict[str, Any]:
        id = await self.find(at)
        return (await self.walk([id]))[0].values if id else {}

    async def walk(self, ids: Sequence[str], *, replay: bool = True) -> list[Stored]:
        """Checkpoints of which each is the child of the one before. Only the first replays the whole past.

        Without `replay`, delta channels, such as the messages, are left out.
        """
        rows = await self._rows_of(ids, "checkpoint_id AS id, checkpoint, metadata", "checkpoints")
        by_id = {row["id"]: row for row in rows}
        blobs = await self._blobs(
            {pair for row in rows for pair in row["checkpoint"]["channel_versions"].items()}
        )
        writes = await self.writes(ids[:-1])
        walked: list[Stored] = []
        for id in ids:
            checkpoint, metadata = by_id[id]["checkpoint"], by_id[id]["metadata"]
            channels, values = {}, {}
            for name, version in sorted(checkpoint["channel_versions"].items()):
                value = blobs.get(
                    (name, str(version)), checkpoint.get("channel_values", {}).get(name, MISSING)
                )
                if value is not MISSING:
                    channels[name] = value.value if type(value) is DeltaSnapshot else value
                if not is_field(name):
                    continue
                if value is MISSING and (replay or name in self.logs(metadata)):
                    before = walked[-1].values.get(name, MISSING) if walked else MISSING
                    written = (
                        [w for w in writes.get(walked[-1].id, ()) if w["channel"] == name] if walked else []
                    )
                    value = await self._rebuilt(name, id, metadata, before, written)
                if value is not MISSING:
                    values[name] = channels.get(name, value)
            walked.append(Stored(id, checkpoint, metadata, channels, values))
        return walked

    async def tail(self, first: str, last: str) -> tuple["Trail", int]:
        """A trail for the checkpoints from one to the other, and how many messages its transcripts lack at the start.

        If the transcript grew by as many messages as were written, each was appended, and the past need not be read.
        """
        counted = await self.rows(_COUNTED, first=first, last=last)
        if len(counted) == 2 and self._channel("messages", False)[1] is self.serde:
            start, end = sorted(counted, key=lambda row: row["id"])
            is_near = end["step"] - start["step"] <= _NEAR
            writes = await self._written_between(start["id"], end["id"]) if is_near else None
            if (
                writes
                and _count(writes) == end["length"] - start["length"]
                and all(m.id for m in _items(writes))
            ):
                place = _merged(TranscriptAt(end["id"], end["step"], Transcript(), 0), writes)
                tail = Trail(self.view, self.thread_id, self.program, Bookmark(place=place))
                tail.serde = self.serde
                return tail, start["length"]
        return self, 0

    async def _rebuilt(
        self, name: str, id: str, metadata: dict[str, Any], before: Any, written: list[dict[str, Any]]
    ) -> Any:
        """A field that a checkpoint does not hold, from its value one step `before` if that is known."""
        if name in self.logs(metadata):
            if type(before) in REDUCERS:
                return replayed(before, _loaded(self.serde, written))
            return await self.replay_log(name, id, self.serde)
        if name not in metadata.get(COUNTERS, ()) and name != "messages":
            return MISSING
        if before is not MISSING:
            return self._follow(name, before, written)
        if name == "messages" and self._channel(name, False)[1] is self.serde:
            return await self._transcript(id, metadata.get("step", 0))
        return await self.replay(name, id)

    async def writes(self, ids: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
        """For each checkpoint, the rows that its tasks wrote, in the order in which they apply."""
        found: dict[str, list[dict[str, Any]]] = {}
        rows = await self._rows_of(ids, "*", "checkpoint_writes") if ids else []
        for row in sorted(
            rows, key=lambda row: writes_sort_key(row["task_path"], row["task_id"], row["idx"])
        ):
            found.setdefault(row["checkpoint_id"], []).append(row)
        return found

    async def replay(self, name: str, id: str, *, typed: bool = False) -> Any:
        """The value of a field that is stored as its writes. `typed` gives it with the graph's own classes."""
        channel, serde = self._channel(name, typed)
        return _applied(channel, *await self._past(name, id, serde))

    def logs(self, metadata: dict[str, Any]) -> set[str]:
        """The fields of a checkpoint that are logs, if they have no value in it."""
        ours = self.program.gate.log_fields("") if self.program else ()
        return {*metadata.get(LOGS, ()), *ours}.difference(metadata.get(COUNTERS, ()))

    async def replay_log(self, name: str, id: str, serde: Any) -> Any:
        """`MISSING` if the field had no value."""
        whole, writes = await self._past(name, id, serde)
        return replayed(whole, writes) if type(whole) in REDUCERS else MISSING

    async def _past(self, name: str, id: str, serde: Any) -> tuple[Any, list[Any]]:
        """The field's last whole value before a checkpoint, and what was written to it since."""
        view: Any = self.view
        gate: Any = SimpleNamespace(serde=None)
        reader = Reader(view, gate)
        reader.serde = serde
        place = {"thread_id": self.thread_id, "checkpoint_ns": "", "checkpoint_id": id}
        found = await reader.aget_delta_channel_history(config={"configurable": place}, channels=[name])
        return found[name].get("seed", MISSING), [value for _, _, value in found[name]["writes"]]

    async def _transcript(self, id: str, step: int) -> Any:
        """From the bookmark, if that is near: forward by merging, and back by leaving out what was appended."""
        known, writes = self._mark.place, None
        if known and abs(step - known.step) <= _NEAR:
            writes = await self._written_between(*sorted([known.id, id]))
        if known and writes is not None and id >= known.id:
            place = _merged(known, writes)
        elif known and writes is not None and (count := _count(writes)) <= known.appended:
            kept = Transcript(known.messages[: len(known.messages) - count], known.messages.positions)
            if known.step - step < _FEW:
                return kept  # a bookmark that moves back is measured whole
            place = known._replace(messages=kept, appended=known.appended - count)
        else:
            seed, writes = await self._past("messages", id, self.serde)
            start = _applied(MessagesChannel(merge_messages), seed, [[]])
            place = _merged(TranscriptAt(id, step, start, 0), writes)
        self._mark.place = place._replace(id=id, step=step)
        self._mark.moved(self._mark)
        return place.messages

    async def _written_between(self, low: str, high: str) -> list[Any] | None:
        """The writes to the transcript, if they are all that leads from one checkpoint to the other."""
        if low == high:
            return []
        rows = await self.rows(_BETWEEN, low=low, high=high)
        ids = [row["id"] for row in rows]
        straight = all(row["parent"] == before["id"] for before, row in pairwise(rows))
        if not straight or ids[:1] + ids[-1:] != [low, high] or any(row["whole"] for row in rows):
            return None
        writes = await self.writes(ids[:-1])
        rows = [row for id in ids for row in writes.get(id, ()) if row["channel"] == "messages"]
        return _loaded(self.serde, rows)

    def _follow(self, name: str, value: Any, rows: list[dict[str, Any]]) -> Any:
        if not rows:
            return value
        channel, serde = self._channel(name, False)
        # A user's reducer may change the value that it is given.
        return _applied(channel, value if serde is self.serde else clone(value), _loaded(serde, rows))

    def _channel(self, name: str, typed: bool) -> tuple[Any, Any]:
        own = self.program and self.program.graph.channels.get(name)
        if self.program and isinstance(own, DeltaChannel) and (typed or own.reducer is not merge_messages):
            return own, self.view.codec.around(self.program.gate.serde)
        return MessagesChannel(merge_messages if name == "messages" else _unknown_reducer), self.serde

    async def _rows_of(self, ids: Sequence[str], columns: str, table: str) -> list[dict[str, Any]]:
        """One lookup for each id. Given `= ANY`, Postgres before 17 may read the whole thread and filter it."""
        return await self.rows(
            f"""
            SELECT found.* FROM unnest(%(ids)s::text[]) wanted (id), LATERAL (
                SELECT {columns} FROM {table} WHERE {IN_THREAD} AND checkpoint_id = wanted.id OFFSET 0) found
            """,
            ids=list(set(ids)),
        )

    async def _blobs(self, wanted: set[tuple[str, Any]]) -> dict[tuple[str, str], Any]:
        rows = await self.rows(
            f"""
            SELECT b.* FROM unnest(%(channels)s::text[], %(versions)s::text[]) w (c, v), LATERAL (
                SELECT channel, version, type, blob FROM checkpoint_blobs
                WHERE {IN_THREAD} AND channel = w.c AND version = w.v AND type <> 'empty' LIMIT 1) b
            """,
            channels=[channel for channel, _ in wanted],
            versions=[str(version) for _, version in wanted],
        )
        return {(row["channel"], row["version"]): self._channel_value(row) for row in rows}

    def _channel_value(self, row: dict[str, Any]) -> Any:
        _, serde = self._channel(row["channel"], False)
        return serde.loads_typed((row["type"], row["blob"]))


def _loaded(serde: Any, rows: list[dict[str, Any]]) -> list[Any]:
    return [serde.loads_typed((row["type"], row["blob"])) for row in rows]


def _applied(channel: Any, value: Any, writes: list[Any]) -> Any:
    channel = channel.from_checkpoint(value)
    channel.replay_writes([("", "", write) for write in writes])
    return channel.value


def _merged(place: TranscriptAt, writes: list[Any]) -> TranscriptAt:
    messages, count = _applied(MessagesChannel(merge_messages), place.messages, writes), _count(writes)
    only_added = type(messages) is Transcript and len(messages) == len(place.messages) + count
    return place._replace(messages=messages, appended=place.appended + count if only_added else 0)


def _items(writes: Sequence[Any]) -> list[Any]:
    return [item for write in writes for item in (write if isinstance(write, list) else [write])]


def _count(writes: list[Any]) -> int:
    """How many messages were written. Anything else, such as an `Overwrite`, counts as more than there can be."""
    items = _items(writes)
    return len(items) if all(issubclass(cls, BaseMessage) for cls in set(map(type, items))) else sys.maxsize


def _unknown_reducer(value: Any, writes: Sequence[Any]) -> Any:
    """Without the code, messages are merged. Any other field shows as what was written to it."""
    items = _items(writes)
    if isinstance(value, list) and all(isinstance(item, BaseMessage) for item in [*value[:1], *items]):
        return merge_messages(value, writes)
    if not (isinstance(value, dict) and "$writes" in value):
        value = {"$start": value, "$writes": []}
    return {**value, "$writes": [*value["$writes"], *writes]}
