"""Threads that outlive the code which wrote them: state versions, migrations and renamed nodes."""

import copy
import secrets
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from langgraph.checkpoint.base import Checkpoint, CheckpointTuple, copy_checkpoint
from langgraph.constants import START
from langgraph.types import Send

from threadkeep._compat.langgraph import (
    COUNTERS,
    JOIN,
    PLUMBING,
    TASKS,
    TRIGGER,
    DeltaSnapshot,
    upgrade_checkpoint,
)
from threadkeep.errors import UsageError
from threadkeep.state.errors import InvalidInput, Violation
from threadkeep.state.rules import holder_of
from threadkeep.state.schema import Schema
from threadkeep.state.values import clone, same

T = TypeVar("T")
Migration = Callable[[dict[str, Any]], dict[str, Any]]
SendMigration = Callable[[str, Any], Any]

# Keys of a checkpoint's metadata. The last is never stored: it lists the fields that loading changed.
VERSION = "state_version"
JOINS = "joins"
UNSAVED = "unsaved"

_MIGRATIONS = "__threadkeep_migrations__"
_RENAMED = "__threadkeep_renamed__"


def versioned(
    version: int, migrations: Mapping[int, Migration], *, sends: Mapping[int, SendMigration] | None = None
) -> Callable[[T], T]:
    """Give a state class a version. `migrations[n]` turns the values of version `n` into those of `n + 1`.

    A class without one has version 1. If a graph builds its own state class, apply this to the graph.
    `sends[n](node, payload)` returns the new payload of a `Send` that has yet to finish. Without it, a thread that
    has one is refused.
    """
    listed = [*migrations, *(sends or ())]
    if not isinstance(version, int) or version < 1 or any(n not in range(1, version) for n in listed):
        raise UsageError(
            f"A state of version {version!r} cannot have migrations from {listed}. "
            "Versions count from 1, and each migration is listed under the version that it starts from."
        )

    def mark(target: T) -> T:
        setattr(holder_of(target), _MIGRATIONS, (version, dict(migrations), dict(sends or ())))
        return target

    return mark


def renamed(graph: T, nodes: Mapping[str, str]) -> T:
    """Record that nodes were renamed, `{"old": "new"}`, so that threads which wait at one go on."""
    holder = holder_of(graph)
    for old, new in nodes.items():
        if old in holder.nodes or new not in holder.nodes:
            raise UsageError(
                f"{old!r} cannot be renamed to {new!r}: the graph must have the new node, and no old one."
            )
    setattr(holder, _RENAMED, {**former_names(graph), **nodes})
    return graph


def former_names(graph: Any) -> dict[str, str]:
    """Each old node name, with today's."""
    return getattr(holder_of(graph), _RENAMED, {})


def joins(graph: Any, checkpoint: Checkpoint) -> dict[str, list[str]]:
    """The triggers of the next nodes that have several. A task's id depends on them.

    Under another id, a task would not find its answers, and would start its subgraph again.
    """
    return {
        node: sorted(triggers)
        for channel in checkpoint.get("updated_channels") or ()
        for node in graph.trigger_to_nodes.get(channel, ())
        if len(triggers := graph.nodes[node].triggers) > 1
    }


def _is_calls(payload: Any) -> bool:
    """Whether it is a model's calls, as `create_agent` sends them. They are part of a message, which never migrates."""
    calls = payload if isinstance(payload, list) else [payload]
    return bool(calls) and all(isinstance(call, dict) and call.get("type") == "tool_call" for call in calls)


class Loader:
    """Brings a stored checkpoint up to the running code, or raises a `Violation` that says why it can't."""

    def __init__(self, stock: Any, schema: Schema) -> None:
        self._schema = schema
        self.version: int
        self._migrations: dict[int, Migration]
        self._send_migrations: dict[int, SendMigration]
        self.version, self._migrations, self._send_migrations = getattr(
            holder_of(stock), _MIGRATIONS, getattr(schema.cls, _MIGRATIONS, (1, {}, {}))
        )

    def load(self, saved: CheckpointTuple, graph: Any, *, converts: bool) -> CheckpointTuple:
        """`saved` is left as it is. Without `converts`, values are checked but keep their types."""
        checkpoint = copy_checkpoint(saved.checkpoint)
        upgrade_checkpoint(graph, checkpoint)
        metadata: Any = dict(saved.metadata)
        values, version = checkpoint["channel_values"], metadata.get(VERSION, 1)
        if version > self.version:
            raise Violation("", f"its state has version {version}, and this code has version {self.version}")
        self._check_position(checkpoint, saved, graph)
        stored = {
            name: value
            for name, value in values.items()
            if self._is_field(name) and type(value) is not DeltaSnapshot and not self._is_log(name)
        }
        state = self._migrated(stored, version) if stored else {}
        self._check_known(state, [*metadata.get(COUNTERS, ()), *(values.keys() - stored.keys())], checkpoint)
        if version < self.version:
            saved = self._with_migrated_sends(values, saved, version)
            metadata[VERSION] = self.version
        for name, value in self._unapplied(values, saved, version):
            self._check_unapplied(name, value, stored, state, version)
        self._check_values(state, converts)
        if metadata.get("source") != "input":
            self._complete(state, stored, checkpoint["channel_versions"], converts)
        if unsaved := self._write_back(checkpoint, stored, state, version):
            metadata[UNSAVED] = unsaved
        return saved._replace(checkpoint=checkpoint, metadata=metadata)

    def check_input(self, input: dict[str, Any], version: int) -> None:
        """Refuse an input that older code accepted, unless the migrations are seen to leave it as it is."""
        given = {name: value for name, value in input.items() if not self._is_log(name)}
        try:
            migrated = self._migrated(given, version) if given else {}
        except Violation:
            migrated = {}
        for name, value in given.items():
            if name not in migrated or not same(value, migrated[name]):
                raise InvalidInput(
                    name, f"it was given for state version {version}, and a migration may change its meaning"
                )

    def _check_position(self, checkpoint: Checkpoint, saved: CheckpointTuple, graph: Any) -> None:
        """Refuse a thread that waits at a node or a join which the graph no longer has."""
        for channel, value in self._steps(checkpoint["channel_values"], saved):
            self._check_route(channel, value, graph)
        metadata: Any = saved.metadata
        if "nodes" in metadata and (before := metadata.get(JOINS, {})) != (now := joins(graph, checkpoint)):
            node = min(node for node in before | now if before.get(node) != now.get(node))
            raise Violation("", f"it waits at the node {node!r}, and the joins that lead there have changed")

    def _check_known(self, state: dict[str, Any], logs: list[str], checkpoint: Checkpoint) -> None:
        written = (name for name in logs if name in checkpoint["channel_versions"] and self._is_field(name))
        for name in [*state, *written]:
            if name not in self._schema.fields:
                raise self._schema.unknown(name, self._schema.fields)

    def _check_values(self, state: dict[str, Any], converts: bool) -> None:
        """Check each value against its field's type and lifecycle. With `converts`, give it that type."""
        for name, value in state.items():
            field = self._schema.fields[name]
            try:
                converted = field.convert(value)
            except Violation as violation:
                raise violation.under(name) from None
            if field.lifecycle and value is not None and value not in field.lifecycle.phases:
                raise Violation(name, field.lifecycle.explain(None, value))
            if converts and not same(converted, value):
                state[name] = converted

    def _write_back(
        self, checkpoint: Checkpoint, stored: dict[str, Any], state: dict[str, Any], version: int
    ) -> list[str]:
        """Put `state` in the checkpoint. Returns the channels that now differ from what is on disk."""
        values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
        unsaved = [name for name in state if name not in stored or not same(state[name], stored[name])]
        for name in stored.keys() - state.keys():
            del values[name]
            versions.pop(name, None)
        for name in unsaved:
            values[name] = self._schema.fields[name].normalized(state[name])
        if version < self.version and values.get(TASKS):
            unsaved.append(TASKS)
        for name in unsaved:
            # A version names a blob, which is never rewritten.
            counter = str(versions.get(name) or max(versions.values())).partition(".")[0]
            versions[name] = f"{counter}.{secrets.token_hex(4)}"
        return unsaved

    def _complete(
        self, state: dict[str, Any], stored: dict[str, Any], versions: Mapping[str, Any], converts: bool
    ) -> None:
        """With `converts`, give new fields their defaults. Then check the state of a started thread as a whole."""
        fields = self._schema.fields
        for name in self._schema.starting if converts else ():
            if name not in state and not fields[name].delta and (name not in versions or name in stored):
                state[name] = self._schema.default(name, state)
        for name in self._schema.required_at_start:
            if name not in state and name not in versions:
                raise Violation(name, "the state requires this field, and the thread has no value for it")
        self._schema.validate_fields(state)

    def _is_field(self, channel: str) -> bool:
        return self._schema.keyed and not channel.startswith(PLUMBING)

    def _is_log(self, name: str) -> bool:
        """Whether a field is a transcript or is stored as its writes. Migrations do not see those."""
        field = self._schema.fields.get(name)
        return field is not None and (field.delta or field.by_id)

    def _migrated(self, values: dict[str, Any], version: int) -> dict[str, Any]:
        values = clone(values) if version < self.version else dict(values)
        for step in range(version, self.version):
            if step not in self._migrations:
                raise Violation("", f"its state has version {version}, and there is no migration from {step}")
            try:
                values = self._migrations[step](values)
            except Exception as error:
                raise Violation(
                    "", f"the migration from version {step} raised {Violation.of(error)}"
                ) from error
            if not isinstance(values, dict):
                raise Violation("", f"the migration from version {step} returned no dict")
        return values

    def _steps(self, values: dict[str, Any], saved: CheckpointTuple) -> Iterator[tuple[str, Any]]:
        """Every value and pending write, with the `Send`s one by one."""
        for channel, value in values.items():
            yield from ((channel, item) for item in (value if channel == TASKS else [value]))
        yield from ((channel, value) for _, channel, value in saved.pending_writes or ())

    def _check_route(self, channel: str, value: Any, graph: Any) -> None:
        if isinstance(value, Send) and channel == TASKS:
            node = value.node
        elif channel.startswith(TRIGGER):
            node = channel.removeprefix(TRIGGER)
        else:
            waits = value[0] if isinstance(value, list | tuple) and value else value
            if channel.startswith(JOIN) and channel not in graph.channels and waits:
                raise Violation("", f"it waits at {channel!r}, an edge that the graph no longer has")
            return
        if node not in graph.nodes:
            raise Violation(
                "",
                f"it waits at the node {node!r}, which the graph lacks (see threadkeep.state.renamed)",
            )

    def _with_migrated_sends(
        self, values: dict[str, Any], saved: CheckpointTuple, version: int
    ) -> CheckpointTuple:
        if values.get(TASKS):
            values[TASKS] = [self._migrated_send(send, version) for send in values[TASKS]]
        writes = [
            (task, channel, self._migrated_send(value, version) if channel == TASKS else value)
            for task, channel, value in saved.pending_writes or ()
        ]
        return saved._replace(pending_writes=writes)

    def _migrated_send(self, send: Send, version: int) -> Send:
        """A payload is a copy of some part of the old state. Nothing says which, unless it names its fields."""
        send = copy.copy(send)
        for step in range(version, self.version):
            if step in self._send_migrations:
                try:
                    send.arg = self._send_migrations[step](send.node, clone(send.arg))
                except Exception as error:
                    raise Violation(
                        "", f"the migration of a Send from version {step} raised {Violation.of(error)}"
                    ) from error
            elif not (self._names_fields(send.arg) and not self._migrates_sends(version)) and not _is_calls(
                send.arg
            ):
                raise Violation(
                    "",
                    f"a Send to {send.node!r} waits with a payload of version {step}, and versioned(sends=) has no "
                    "migration for it",
                )
        return send

    def _migrates_sends(self, version: int) -> bool:
        return any(step >= version for step in self._send_migrations)

    def _names_fields(self, payload: Any) -> bool:
        return isinstance(payload, dict) and payload.keys() <= self._schema.fields.keys()

    def _unapplied(
        self, values: dict[str, Any], saved: CheckpointTuple, version: int
    ) -> Iterator[tuple[str, Any]]:
        """The field values that are on their way: a run's input, finished tasks' writes, and `Send`s."""
        pending = [(channel, value) for _, channel, value in saved.pending_writes or ()]
        given = values.get(START) if self._schema.keyed and not self._schema.nested else None
        yield from given.items() if isinstance(given, dict) else ()
        yield from ((name, value) for name, value in pending if self._is_field(name))
        for channel, send in () if self._migrates_sends(version) else self._steps(values, saved):
            if channel == TASKS and isinstance(send.arg, dict):
                named = self._schema.fields if version < self.version else ()
                yield from (
                    (name, value) for name, value in send.arg.items() if name in values or name in named
                )

    def _check_unapplied(
        self, name: str, value: Any, stored: dict[str, Any], state: dict[str, Any], version: int
    ) -> None:
        """A migration takes a whole state, so it cannot be applied to an update. It must not need to be."""
        if name not in self._schema.fields and name not in self._schema.managed:
            raise Violation(name, "an unfinished step wrote it, and the state has no such field")
        if version == self.version or self._is_log(name):
            return
        try:
            untouched = same(self._migrated(stored | {name: value}, version), state | {name: value})
        except Violation:
            untouched = False
        if not untouched:
            raise Violation(name, "an unfinished step wrote it, and the migration would change it")
