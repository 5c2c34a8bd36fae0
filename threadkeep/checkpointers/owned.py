"""The saver of a run under an App. It writes through the owner's batch: one statement a step."""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, Protocol

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    writes_sort_key,
)
from langgraph.constants import START

from threadkeep._compat.langgraph import (
    CONFIG_KEY_CHECKPOINT_MAP,
    CONFIG_KEY_RUNTIME,
    COUNTERS,
    ERROR,
    NS_END,
    RESUME,
    DeltaSnapshot,
)
from threadkeep.checkpointers import order
from threadkeep.checkpointers.drop_in import Writes, config_of
from threadkeep.checkpointers.reader import Reader, WarmHead
from threadkeep.errors import ThreadkeepError, UsageError
from threadkeep.sizes import estimated
from threadkeep.state.errors import StateRefused
from threadkeep.state.gate import Gate, Previous
from threadkeep.state.serde import Accepted, Boxed, Packed, boxed
from threadkeep.state.subgraphs import INPUT_DIGEST, Numbering
from threadkeep.tables.batch import When, WriteBatch
from threadkeep.tables.checkpoint_rows import (
    BLOBS,
    DROP_SUBGRAPH,
    DROP_WRITES,
    WRITES,
    checkpoint_rows,
    is_inline,
    live_versions,
    write_rows,
)

# A task's first subgraph has its namespace, and each later one adds a number to that.
_INPUTS = f"""
SELECT checkpoint_ns AS ns, metadata ->> '{INPUT_DIGEST}' AS digest FROM checkpoints
WHERE thread_id = %(thread_id)s AND metadata ->> 'source' = 'input'
AND (checkpoint_ns = %(task)s OR checkpoint_ns >= %(task)s || '|0' AND checkpoint_ns < %(task)s || '|a')
"""


class SaverListener(Protocol):
    """What the saver tells the run."""

    def loaded(self, saved: CheckpointTuple) -> CheckpointTuple: ...

    def wrote(self, task: str, writes: Writes) -> None: ...

    async def uncitable(self, ids: list[str]) -> list[str]:
        """Those of the ids that are not of memories which the run may read."""

    def stepped(
        self, ns: str, checkpoint: Checkpoint, metadata: dict[str, Any], before: Mapping[str, Any]
    ) -> When:
        """A checkpoint passed the gate. Add to its metadata, and say when to commit it. `before` is the head's."""

    async def has_acted(self, task: str) -> bool:
        """Whether a subgraph under this namespace has had an effect, or may have."""

    def nested(self, steps: int) -> None:
        """One call of a subgraph has come this far, in this process or an earlier one."""


class _Written(NamedTuple):
    """One row of a task's writes. They apply in this `order`."""

    order: Any
    channel: str
    write: Packed


class OwnedSaver(Reader):
    """The checkpointer of the run that owns a thread. It writes into the run's batch, through the gate.

    `mask` takes out of an error's text what must not be stored.
    """

    def __init__(
        self,
        batch: WriteBatch,
        gate: Gate,
        watcher: SaverListener,
        warm: WarmHead | None,
        mask: Callable[[str], str] = str,
    ) -> None:
        super().__init__(batch.db, gate, warm)
        self.head: CheckpointTuple | None = None
        """The root graph's latest checkpoint, as loaded or saved."""
        self.landed = batch.landed
        """Each node's wrapper awaits this, so that none starts before the last step is on disk."""
        self._batch = batch
        self._watcher = watcher
        self._mask = mask
        self._input: dict[str, Packed] = {}
        self._stored: CheckpointTuple | None = None
        self._preloaded = False
        self._heads: dict[str, str] = {}
        self._restarted: set[str] = set()
        self._resumed: set[str] = set()
        self._sealed: set[str] = set()
        self._cited: set[str] = set()
        self._previous: dict[tuple[str, str], Previous] = {}
        # For each checkpoint, the subgraphs under it that hold a copy of its transcript.
        self._borrowers: dict[str, set[str]] = {}
        self._written: dict[tuple[str, str], dict[Hashable, _Written]] = {}

    async def preload(self, config: RunnableConfig, head_id: str | None = None) -> None:
        """Load `head` ahead of the graph, which then does not read it again.

        Give `head_id` if the head is known to have no unfinished step, or "" if there is none.
        """
        self._preloaded, self._stored = False, None
        if head_id == "":
            self.head = None
        elif self._warm and (saved := self._warm.saved) and self._warm.id == head_id:
            self._warm.saved = None  # a channel may change its value in place, in a step that is never stored
            self.head = self._took(self.gate.load(saved), "", latest=True)
        else:
            self.head = await self.aget_tuple(config)
        self._preloaded = True

    def warm(self, values: dict[str, Any]) -> WarmHead:
        """For the thread's next owner in this process. `values` is the state at `head`."""
        assert self.head
        return WarmHead(self.head.checkpoint["id"], values, self._stored)

    def held(self, values: dict[str, Any]) -> dict[str, Any]:
        """What `warm` keeps alive: the state, and the channels that are no part of it."""
        if not self._stored:
            return values
        checkpoint = self._stored.checkpoint
        packed = self._previous["", checkpoint["id"]].packed
        known = {name: estimated(field.value, len(field.data)) for name, field in packed.items()}
        return checkpoint["channel_values"] | values | known

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        place = self._own(config)
        ns, latest = place.get("checkpoint_ns", ""), not place.get("checkpoint_id")
        if latest and not ns and self._preloaded:
            self._preloaded = False
            return self.head
        entered_by = getattr(place.get(CONFIG_KEY_RUNTIME), "execution_info", None)
        if entered_by and entered_by.node_attempt > 1:
            self._restarted.add(ns)
        if entered_by and NS_END in ns and self.gate.borrows_transcript(ns):
            self._borrowers.setdefault(entered_by.checkpoint_id, set()).add(ns)
        await self._batch.flush()
        if numbering := Numbering.of(place):
            await numbering.enter(ns)
        saved = await super().aget_tuple(config)
        return saved and self._took(saved, ns, latest=latest)

    def _took(self, saved: CheckpointTuple, ns: str, *, latest: bool) -> CheckpointTuple:
        self._previous[ns, saved.checkpoint["id"]] = Previous.of(
            saved.checkpoint, saved.metadata, saved.pending_writes or ()
        )
        self._cited.update(self.gate.cited(saved.checkpoint, saved.checkpoint["channel_versions"], ns=ns))
        if latest:
            self._heads[ns] = saved.checkpoint["id"]
            self._resumed.add(saved.checkpoint["id"])
            if not (ns or self._batch.next_params):
                self._batch.params.update(last_ns="", last_id=saved.checkpoint["id"])
            if NS_END in ns:
                self._watcher.nested(saved.metadata["step"])
        return self._watcher.loaded(saved)

    def _told(self, error: Any) -> Any:
        """An error as it is stored, which is by its `repr`."""
        return error if (text := self._mask(repr(error))) == repr(error) else text

    async def aput_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        place = self._own(config)
        self._watcher.wrote(task_id, writes)
        if writes and writes[-1][0] == ERROR:
            # A task whose router raised has output but no route. Kept, it would pass for finished.
            writes = [*(write for write in writes if write[0] == RESUME), (ERROR, self._told(writes[-1][1]))]
        written = self._written.setdefault((place["checkpoint_ns"], place["checkpoint_id"]), {})
        packed = [(channel, self._packed(channel, value)) for channel, value in writes]
        for (channel, write), (key, row) in zip(
            packed, write_rows(self.serde, place, packed, task_id, task_path), strict=True
        ):
            self._batch.add(WRITES, key, row)
            written[key] = _Written(writes_sort_key(task_path, task_id, row["idx"]), channel, write)

    def _packed(self, channel: str, value: Any) -> Packed:
        given = self._input.pop(channel, None)
        return given if given and given.value is value else self.gate.serde.packed(value)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        place = self._own(config)
        ns, parent = place["checkpoint_ns"], place.get("checkpoint_id") or ""
        if checkpoint["id"] <= self._heads.get(ns, ""):
            order.follow(self._heads[ns])
            raise ThreadkeepError("A new checkpoint would sort before the thread's head. Resume the thread.")
        written = self._written.pop((ns, parent), {})
        # Nothing is copied from the config, as the stock saver would: it can hold tokens.
        kept: Any = dict(metadata)
        if metadata["source"] == "input" and (numbering := Numbering.of(place)):
            kept[INPUT_DIGEST] = numbering.digest_of(ns)
        previous = self._previous.get((ns, parent)) or Previous()
        try:
            passed = self.gate.commit(ns, checkpoint, kept, new_versions, previous, _by_channel(written))
            await self._check_citations(ns, checkpoint, kept, new_versions)
        except StateRefused:
            for key in written:
                self._batch.drop(WRITES, key)
            self._batch.add(DROP_WRITES, ns, {"ns": ns, "id": parent})
            raise
        self._previous.pop((ns, parent), None)
        self._previous[ns, checkpoint["id"]] = passed
        self._drop_copies(ns, parent, checkpoint, kept)
        when = self._watcher.stepped(ns, checkpoint, kept, self.head.metadata if self.head else {})
        if NS_END in ns:
            self._watcher.nested(metadata["step"])
        # The checkpoint holds what the step wrote, except to delta channels and logs, which are rebuilt from writes.
        rebuilt, values = {*kept.get(COUNTERS, ()), *passed.logs}, checkpoint["channel_values"]
        for key, (_, channel, _) in written.items():
            if channel not in rebuilt and not isinstance(values.get(channel), DeltaSnapshot):
                self._batch.drop(WRITES, key)
        if type(given := values.get(START)) is Accepted:
            self._input = dict(given.packed)
        # A log that ends needs a blob even if its field has not changed.
        whole = {name: checkpoint["channel_versions"][name] for name in previous.logs.keys() & values.keys()}
        whole = {name: version for name, version in (whole | new_versions).items() if name not in passed.logs}
        stored = self._add(place, checkpoint, kept, whole, passed.packed)
        saved = config_of(config, checkpoint)
        if not ns:
            self.head, self._preloaded = CheckpointTuple(saved, checkpoint, kept), False
            self._stored = CheckpointTuple(saved, stored | {"channel_values": values}, kept, None, [])
        await self._batch.end_step(when)
        return saved

    async def _check_citations(
        self, ns: str, checkpoint: Checkpoint, metadata: Any, new_versions: ChannelVersions
    ) -> None:
        if cited := self.gate.cited(checkpoint, new_versions, self._cited, ns=ns):
            if unknown := await self._watcher.uncitable(cited):
                rule = f"this thread's user has no memory {unknown[0][:60]!r}"
                raise StateRefused(", ".join(metadata.get("nodes", ())) or START, "memories", rule)
            self._cited.update(cited)

    def _add(
        self,
        place: dict[str, Any],
        checkpoint: Checkpoint,
        metadata: Any,
        new_versions: ChannelVersions,
        packed: Mapping[str, Packed],
    ) -> Any:
        """Put the checkpoint's rows in the batch. Returns it as it is stored."""
        ns, cipher = place["checkpoint_ns"], self.db.codec.cipher
        values = boxed(checkpoint["channel_values"], everything=cipher is not None)
        if cipher and ns not in self._sealed:
            # An unchanged scalar has no blob yet if it was last saved without encryption.
            self._sealed.add(ns)
            scalars = (name for name, value in values.items() if type(value) is Boxed)
            new_versions = new_versions | {name: checkpoint["channel_versions"][name] for name in scalars}
        for name in packed.keys() & new_versions.keys():
            if packed[name].value is (value := values.get(name)) and not is_inline(value):
                values[name] = packed[name]
        stored: Any = {**checkpoint, "channel_values": values, **live_versions(checkpoint)}
        for write, rows in checkpoint_rows(self.serde, place, stored, metadata, new_versions).items():
            for key, row in rows.items():
                self._batch.add(write, key, row)
        self._heads[ns] = checkpoint["id"]
        self._batch.next_params.update(last_ns=ns, last_id=checkpoint["id"])
        return stored

    def _drop_copies(self, ns: str, parent: str, checkpoint: Checkpoint, metadata: dict[str, Any]) -> None:
        """Keep no subgraph's copy of a transcript longer than a resume needs it. They would add up."""
        finished = self._borrowers.pop(parent, ())
        if metadata["source"] != "loop":
            return
        for child in finished:
            for write in DROP_SUBGRAPH:
                self._batch.add(write, child, {"ns": child})
        if finished:  # the statement that deletes them may have to be sent again
            self._batch.params.update(last_ns=ns, last_id=parent)
        if ns and metadata["nodes"] == [START] and self.gate.borrows_transcript(ns):
            # The subgraph's input, which this checkpoint has taken in.
            self._batch.drop(BLOBS, (ns, START, checkpoint["versions_seen"][START][START]))

    def is_resumed(self, config: RunnableConfig) -> bool:
        """Whether a task may have run before, under an earlier owner or in an earlier attempt."""
        place = config["configurable"]
        again = place[CONFIG_KEY_RUNTIME].execution_info.node_attempt > 1
        return again or not self._resumed.isdisjoint(place[CONFIG_KEY_CHECKPOINT_MAP].values())

    async def subgraph_inputs(self, task: str) -> dict[str, str | None]:
        """The digest of the input of each graph that a task has called, by its namespace."""
        rows = await self._batch.rows(_INPUTS, {"thread_id": self._batch.params["thread_id"], "task": task})
        return {row["ns"]: row["digest"] for row in rows}

    async def has_acted(self, task: str) -> bool:
        return await self._watcher.has_acted(task)

    async def confirm_saved(self, config: RunnableConfig, tool: str) -> None:
        """Refuse unless a restart would come back to this very task. Otherwise its call could be made twice."""
        path: dict[str, str] = config["configurable"][CONFIG_KEY_CHECKPOINT_MAP]
        # A `@task` has a namespace of its own, under its graph's checkpoint.
        graphs = {id: ns for ns, id in reversed(path.items())}
        for _ in range(20):
            await asyncio.sleep(0)  # writes that LangGraph has yet to hand over
            if all(self._heads.get(ns) == id and ns not in self._restarted for id, ns in graphs.items()):
                return
            await self._batch.flush()
        raise UsageError(
            f"The tool {tool!r} was not run: its subgraph could start again from the top, and repeat it. Leave out "
            "checkpointer=False and durability= on that subgraph, and any retry policy on the node that calls it."
        )

    def _own(self, config: RunnableConfig) -> dict[str, Any]:
        place = config["configurable"]
        if place["thread_id"] != self._batch.params["thread_id"]:
            raise UsageError(
                "A graph inside a run cannot have a thread_id of its own. Leave it out of its config."
            )
        return place


def _by_channel(written: Mapping[Hashable, _Written]) -> dict[str, list[Packed]]:
    found: dict[str, list[Packed]] = {}
    for row in sorted(written.values(), key=lambda row: row.order):
        found.setdefault(row.channel, []).append(row.write)
    return found
