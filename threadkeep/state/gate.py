"""The gate between a graph and its checkpoints: what may go in, and what may come out."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointTuple, PendingWrite
from langgraph.constants import START
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel

from threadkeep._compat.langgraph import (
    CONF,
    CONFIG_KEY_READ,
    MISSING,
    NS_END,
    NS_SEP,
    ROOT,
    TASKS,
    TRIGGER,
    DeltaSnapshot,
    allow_sync_without_checkpoints,
    nodes_run,
)
from threadkeep._compat.nodes import ChannelWrite, PregelNode, Router, rebuilt, writers_of
from threadkeep.errors import UsageError
from threadkeep.state.deploys import JOINS, UNSAVED, VERSION, Loader, former_names, joins
from threadkeep.state.errors import InvalidInput, UnreadableThread, Violation
from threadkeep.state.fields import Field, Unstored
from threadkeep.state.logs import LOGS, REDUCERS, Log
from threadkeep.state.messages import as_messages
from threadkeep.state.nesting import WRITE_LOG, WriteLog, recorded
from threadkeep.state.node import as_mapping
from threadkeep.state.schema import Schema
from threadkeep.state.serde import Accepted, Packed, Serializer
from threadkeep.state.steps import without_spare_steps
from threadkeep.state.values import MAX_STATE_BYTES, normalize, too_large
from threadkeep.state.wrapper import Channels, Wrapper
from threadkeep.state.writers import InputWriter, Writer, Writes


@dataclass(slots=True)
class Previous:
    """What the gate needs of a checkpoint to judge the next one, and to store that."""

    seen: dict[str, ChannelVersions] = field(default_factory=dict)
    sent: list[str] = field(default_factory=list)
    unsaved: list[str] = field(default_factory=list)
    packed: dict[str, Packed] = field(default_factory=dict)
    logs: dict[str, Log] = field(default_factory=dict)
    extensible: dict[str, Any] = field(default_factory=dict)
    """The values that are on disk as they are here, with no writes from before."""

    @classmethod
    def of(cls, checkpoint: Checkpoint, metadata: Any, pending: Iterable[PendingWrite] = ()) -> "Previous":
        # A loaded checkpoint is about to be changed in place by LangGraph.
        seen = {node: dict(versions) for node, versions in checkpoint["versions_seen"].items()}
        values, unsaved = checkpoint["channel_values"], metadata.get(UNSAVED, [])
        unsure = {*unsaved, *(channel for _, channel, _ in pending)}
        return cls(
            seen,
            [send.node for send in values.get(TASKS, ())],
            unsaved,
            logs={name: Log(*log) for name, log in metadata.get(LOGS, {}).items()},
            extensible={name: value for name, value in values.items() if name not in unsure},
        )


class Gate:
    """Checks one graph's state on its way into and out of checkpoints. Each subgraph has a gate of its own.

    `graph` is a copy of the user's graph whose nodes, channels and subgraphs keep the state's rules.
    """

    def __init__(self, graph: Any, parent: "Gate | None" = None, *, called: bool = False) -> None:
        """`called` marks a subgraph that a node's own code calls. Only its checkpoints pass through here."""
        stock = graph.compile() if isinstance(graph, StateGraph) else graph
        if not isinstance(stock, Pregel):
            raise UsageError(f"A {type(graph).__name__} is no graph. Give a StateGraph or a compiled graph.")
        self.serde: Serializer = parent.serde if parent else Serializer()
        self._lineage: tuple[Any, ...] = (*parent._lineage, stock) if parent else (stock,)
        self._called: bool = called or bool(parent and parent._called)
        schema = Schema(stock, self.serde, parent._schema if parent else None)
        self._schema: Schema = schema
        self._loader = Loader(stock, schema)
        self._children: dict[str, Gate] = {}
        self._former = former_names(stock)
        self._recorded = recorded(parent._schema, schema) if parent else frozenset()
        self._borrows: bool = bool(parent and not called) and any(
            f.by_id and name in parent._schema.fields for name, f in schema.fields.items() if parent
        )
        self._names = {*stock.nodes, *self._former}
        self.lifecycles = {name: f.lifecycle for name, f in schema.fields.items() if f.lifecycle}
        self._validates = schema.checked and not self._called
        self.graph: Any = self._rebuild(stock, saved=not parent or stock.checkpointer is not False)
        if not parent:
            self.graph.checkpointer = None
            allow_sync_without_checkpoints()

    def _rebuild(self, stock: Pregel[Any, Any, Any, Any], *, saved: bool) -> Any:
        """A copy of the graph with guarded channels and wrapped nodes. `saved` says that it has checkpoints."""
        schema, channels = self._schema, dict(stock.channels)
        for cls in schema.builder.schemas if schema.builder else ():
            self.serde.declared.add_type(cls)
        for name, state_field in schema.fields.items() if schema.builder else ():
            channels[name] = state_field.guard(channels[name], saved=saved, shown=schema.checked)
        for name in schema.managed:
            channels[name] = without_spare_steps(channels[name])
        if self._recorded:
            channels[WRITE_LOG] = WriteLog(list)
        nodes = {name: self._wrap(name, node) for name, node in stock.nodes.items()}
        handlers = dict(stock.node_error_handler_map)
        # The old name stays a node, so that a waiting task keeps its id, its answers and its subgraph.
        for old, new in self._former.items():
            channels[TRIGGER + old] = channels[TRIGGER + new]
            nodes[old] = self._wrap(old, stock.nodes[new].copy({"triggers": [TRIGGER + old]}))
            if new in handlers:
                handlers[old] = handlers[new]
        return stock.copy({"nodes": nodes, "channels": channels, "node_error_handler_map": handlers})

    def _wrap(self, name: str, stock: PregelNode) -> PregelNode:
        calls, child = stock.bound, None
        if isinstance(calls, Pregel):
            child = self._children[name] = Gate(calls, self)
            calls, graphs = child.graph, [calls]
        else:
            graphs = [g for g in self.serde.declared.add_code(calls) if g not in self._lineage]
            gates = [Gate(graph, self, called=True) for graph in graphs]
            if len(gates) == 1:  # Of several, nothing says which one wrote a checkpoint.
                self._children[name] = gates[0]
        writers: list[Any] = []
        last = Writer(ChannelWrite([]), name, self._schema, self._names, ())
        for writer in writers_of(stock):
            if isinstance(writer, ChannelWrite):
                kind = InputWriter if name == START and not writers else Writer
                writers.append(kind(writer, name, self._schema, self._names, self._recorded))
            elif router := Router.of(writer):
                self.serde.declared.add_code(router.path)
                writers.append(last.router(router) if router.read else writer)
            else:
                writers.append(writer)
        wrapper = Wrapper(name, stock, self._schema, writers, calls, child._schema if child else None)
        changed: dict[str, Any] = {"writers": writers, "bound": calls}
        if isinstance(stock.channels, list):
            changed["mapper"] = Channels
        if child and stock.subgraphs:
            changed["subgraphs"] = [calls]
        if policy := stock.cache_policy:
            changed["cache_policy"] = replace(policy, key_func=lambda v: policy.key_func(wrapper.given(v)))
        return rebuilt(stock, changed, writers, wrapper)

    @property
    def version(self) -> int:
        """The version of the state, as `versioned` gave it."""
        return self._loader.version

    def accept(self, input: Any) -> Any:
        """A run's input as it will be stored. A text or a message is added to `messages`."""
        schema = self._schema
        try:
            if not schema.keyed:
                entry = schema.fields.get(ROOT) or schema.fields.get(START)
                return entry.check(input) if entry else normalize(input, self.serde)
            if isinstance(input, str | BaseMessage):
                if "messages" not in schema.fields:
                    raise Violation("", "this graph's state has no 'messages'; give a dict of its fields")
                input = {"messages": as_messages(input)}
            elif isinstance(input, BaseModel):
                input = {name: value for name, value in input if name in input.model_fields_set}
            if not isinstance(input := as_mapping(input), dict):
                raise Violation("", f"an input is a text, a message or a dict, not a {type(input).__name__}")
            known = schema.builder.schemas[schema.builder.input_schema].keys() & schema.fields.keys()
            schema.check_keys(input, known)
            checked = {
                key: schema.fields[key].accepted(value) for key, value in input.items() if key in known
            }
            return Accepted(schema, {key: self.serde.packed(value) for key, value in checked.items()})
        except Violation as violation:
            raise violation.in_input() from violation.__cause__

    def still_meant(self, input: Any, version: int) -> Any:
        """An input that was accepted for this version of the state, if it means the same now."""
        if version < self.version and self._schema.keyed and input:
            self._loader.check_input(input, version)
        return input

    def begin(self, input: Any, stored: dict[str, Any]) -> Any:
        """An accepted input, once it is known to fit the thread whose values are `stored`.

        The graph's first step adds the defaults and resets the run's fields.
        """
        schema = self._schema
        if schema.keyed:
            for name in schema.required_at_start:
                if name not in input and name not in stored:
                    raise InvalidInput(name, "the state requires this field, and it has no default")
            for name, lifecycle in self.lifecycles.items():
                if name in input and not lifecycle.allows(stored.get(name), input[name]):
                    raise InvalidInput(name, lifecycle.explain(stored.get(name), input[name]))
            if schema.checked:
                given = {name: value for name, value in input.items() if schema.fields[name].last_value}
                try:
                    schema.validate_fields(
                        {
                            name: v
                            for name, v in stored.items()
                            if name in schema.fields and not schema.fields[name].delta
                        }
                        | given
                    )
                except Violation as violation:
                    raise violation.in_input() from violation.__cause__
        return input

    def values(self, values: dict[str, Any]) -> dict[str, Any]:
        """Channel values as users get them: with defaults, and theirs to change."""
        # The values of an unfinished step have yet to pass the gate.
        values = {name: v.kept if type(v) is Violation else v for name, v in values.items()}
        values = {name: value for name, value in values.items() if value is not MISSING}
        with suppress(Violation):
            values |= as_mapping(self._schema.validate(values)) or {}
        copies: dict[str, Any] = self._schema.view(self._schema.defaults | values, None)
        return copies

    def load(self, saved: CheckpointTuple) -> CheckpointTuple:
        """A stored checkpoint as the running code needs it. Raises `UnreadableThread` rather than guess."""
        place = saved.config["configurable"]
        if (gate := self._find(place.get("checkpoint_ns", ""))) is None:
            return saved
        try:
            return gate._loader.load(saved, gate.graph, converts=not gate._called)
        except Violation as violation:
            raise UnreadableThread(
                f"This code cannot read thread {place['thread_id']!r}: {violation}. Nothing was changed. "
                "Add a migration with threadkeep.state.versioned, or use the code that wrote the thread."
            ) from violation.__cause__

    def commit(
        self,
        ns: str,
        checkpoint: Checkpoint,
        metadata: Any,
        new_versions: ChannelVersions,
        previous: Previous,
        written: Mapping[str, Sequence[Packed]],
    ) -> Previous:
        """Raise `StateRefused` unless the checkpoint may be stored, and make it ready for that.

        It adds `nodes`, the state's version and its logs to `metadata`, and migrated fields to `new_versions`.
        `written` has the step's writes to each channel, in order.
        """
        nodes = nodes_run(checkpoint["versions_seen"], previous.seen)
        nodes += dict.fromkeys(node for node in previous.sent if node not in nodes)
        if metadata["source"] == "loop":
            metadata["nodes"] = nodes
        for name in previous.unsaved:
            new_versions[name] = checkpoint["channel_versions"][name]
        passed = Previous.of(checkpoint, {})
        if gate := self._find(ns):
            if waits := joins(gate.graph, checkpoint):
                metadata[JOINS] = waits
            if gate._loader.version > 1:
                metadata[VERSION] = gate._loader.version
            try:
                gate._check(checkpoint["channel_values"], new_versions, previous, passed, written)
            except Violation as violation:
                raise violation.by(", ".join(nodes) or START) from violation.__cause__
            # Only a step's own writes are sure to stay under the checkpoint before it.
            if metadata["source"] in ("input", "loop"):
                passed.logs = gate._logs(new_versions, previous, passed, written)
        metadata.pop(LOGS, None)
        if passed.logs:
            metadata[LOGS] = {name: list(log) for name, log in passed.logs.items()}
        return passed

    def _check(
        self,
        values: dict[str, Any],
        changed: ChannelVersions,
        previous: Previous,
        passed: Previous,
        written: Mapping[str, Sequence[Packed]],
    ) -> None:
        """Pack and measure what has changed, and run the state's validators."""
        schema = self._schema
        state = {}
        passed.packed = dict(previous.packed)
        for name, state_field in schema.fields.items():
            if name not in values:
                continue
            value = values.pop(name) if type(values[name]) is Unstored else values[name]
            state[name] = value = value.value if type(value) in (Unstored, DeltaSnapshot) else value
            if type(value) is Violation:
                raise value
            is_measured = state_field.by_id or name in previous.packed
            if state_field.delta or (is_measured and name not in changed):
                continue
            try:
                if self._called and name in changed and not state_field.by_id:
                    normalize(state_field.convert(value), self.serde)
                if isinstance(value, int):
                    passed.packed.pop(name, None)
                else:
                    passed.packed[name] = self._packed(state_field, value, previous, written.get(name, ()))
            except Violation as violation:
                raise violation.under(name) from None
        _check_size({name: len(p.data) for name, p in passed.packed.items() if not schema.fields[name].by_id})
        if self._validates and START not in values and state.keys() & changed.keys():
            schema.validate(state)

    def _packed(self, of: Field, value: Any, previous: Previous, writes: Sequence[Packed]) -> Packed:
        """What was packed before still holds, unless code outside the gate could have changed it in place."""
        if self._called:
            return self.serde.packed(value)
        if of.last_value and writes and writes[-1].value is value:
            return writes[-1]
        return self.serde.packed(value, previous.packed.get(of.name) if of.reducer else None)

    def _logs(
        self,
        changed: ChannelVersions,
        previous: Previous,
        passed: Previous,
        written: Mapping[str, Sequence[Packed]],
    ) -> dict[str, Log]:
        """The fields that need no blob in this checkpoint."""
        found = {}
        for name, reducer in self._log_fields.items():
            old, new = previous.extensible.get(name), passed.packed.get(name)
            if new and REDUCERS.get(type(old)) is reducer and (name in changed or name in previous.logs):
                found[name] = previous.logs.get(name, Log()).extended(old, written.get(name, ()), new)
        return {name: log for name, log in found.items() if log}

    @cached_property
    def _log_fields(self) -> dict[str, Any]:
        """With their reducers. A graph that is not gated could change a value in place, which no write would tell."""
        return {name: f.reducer for name, f in self._schema.fields.items() if f.is_log and not self._called}

    def log_fields(self, ns: str) -> Iterable[str]:
        """The fields that today's code may store as their writes."""
        return gate._log_fields if (gate := self._find(ns)) else ()

    def checked(self, author: str, writes: Writes, config: RunnableConfig) -> Writes:
        """Writes that are made from outside the graph, as they will be stored. `config` is their task's."""
        writer = Writer(ChannelWrite([]), author, self._schema, self._names, ())
        try:
            fields = self._schema.fields
            self._schema.check_keys((name for name, _ in writes), fields)
            return writer.checked([w for w in writes if w[0] in fields], config[CONF][CONFIG_KEY_READ])
        except Violation as violation:
            raise violation.by(author) from violation.__cause__

    def borrows_transcript(self, ns: str) -> bool:
        """Whether the subgraph that writes in a namespace starts each call with its parent's messages."""
        gate = self._find(ns)
        return gate is not None and gate._borrows

    def cited(
        self, checkpoint: Checkpoint, new_versions: ChannelVersions, known: Any = (), *, ns: str = ""
    ) -> list[str]:
        """The ids in `memories`, if this step wrote that field, other than those `known` to exist."""
        if "memories" not in new_versions or not (gate := self._find(ns)) or not gate._schema.run_fields:
            return []
        return [id for id in checkpoint["channel_values"].get("memories", ()) if id not in known]

    def _find(self, ns: str) -> "Gate | None":
        """The gate of the graph that writes in a namespace, if it is known."""
        gate: Gate | None = self
        for part in ns.split(NS_SEP) if ns else ():
            if gate and not (part.isdigit() and part not in gate._children):
                gate = gate._children.get(part.partition(NS_END)[0])
        return gate


def _check_size(sizes: dict[str, int]) -> None:
    if sum(sizes.values()) > MAX_STATE_BYTES:
        raise too_large("the state", MAX_STATE_BYTES).under(max(sizes, key=sizes.__getitem__))
