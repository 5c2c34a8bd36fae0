"""LangGraph's private names for checkpoints, channels and a task's config."""

import dataclasses
import itertools
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import langgraph.checkpoint.base.id as checkpoint_ids
from langgraph._internal._constants import (
    CONF,
    CONFIG_KEY_CALL,
    CONFIG_KEY_CHECKPOINT_MAP,
    CONFIG_KEY_CHECKPOINT_NS,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_DURABILITY,
    CONFIG_KEY_READ,
    CONFIG_KEY_READ_STATE,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_SEND,
    ERROR,
    INTERRUPT,
    NS_END,
    NS_SEP,
    NULL_TASK_ID,
    OVERWRITE,
    PREVIOUS,
    PULL,
    PUSH,
    RESUME,
    ROOT,
    TASKS,
)
from langgraph._internal._typing import MISSING
from langgraph.channels.binop import _get_overwrite as get_overwrite
from langgraph.checkpoint.serde._msgpack import SAFE_MSGPACK_TYPES
from langgraph.checkpoint.serde.jsonplus import _msgpack_default as msgpack_default
from langgraph.checkpoint.serde.jsonplus import _msgpack_ext_hook as msgpack_ext_hook
from langgraph.checkpoint.serde.types import _DeltaSnapshot as DeltaSnapshot
from langgraph.constants import START
from langgraph.errors import ParentCommand
from langgraph.graph.state import _CHANNEL_BRANCH_TO, CompiledStateGraph, _control_branch
from langgraph.pregel._algo import (
    LazyAtomicCounter,
    PregelTaskWrites,
    apply_writes,
    prepare_next_tasks,
    task_path_str,
)
from langgraph.pregel._checkpoint import achannels_from_checkpoint, create_checkpoint
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel._messages import _is_add_messages
from langgraph.pregel._task_status import CONTROL_WRITES, read_task_statuses
from langgraph.types import Command

# How the name of a channel starts, if it triggers a node, or waits for several.
TRIGGER, JOIN = _CHANNEL_BRANCH_TO.format(""), "join:"
# How the names of LangGraph's own channels start, in any format that it has stored.
PLUMBING = ("__", "branch:", JOIN, "start:")
# In a checkpoint's metadata: for each delta channel, its updates and steps since its last snapshot.
COUNTERS = "counters_since_delta_snapshot"
# How the names of the channels start that the functional API has for itself.
PREGEL = "__pregel"
# The names of the functions behind `add_messages`, bare and with options.
MESSAGE_REDUCERS = ("add_messages", "_add_messages")

Conf = Mapping[str, Any]


class _NothingToWrite:
    """A checkpoint's write that is over, for a blocking loop and for an async one."""

    def result(self) -> None:
        pass

    def __await__(self) -> Iterator[None]:
        return iter(())


def allow_sync_without_checkpoints() -> None:
    """Under "sync", a graph with `checkpointer=False` looks for a write that it never made, and fails.

    A library may run such a graph out of anyone's sight, so every loop starts with a write that is over.
    """
    PregelLoop._put_checkpoint_fut = _NothingToWrite()  # type: ignore[assignment]


def raise_id_clock(time: int) -> None:
    """Have this process mint no checkpoint id whose time is at or before this one."""
    if time > (checkpoint_ids._last_v6_timestamp or 0):
        checkpoint_ids._last_v6_timestamp = time  # type: ignore[assignment]


def upgrade_checkpoint(graph: Any, checkpoint: Any) -> None:
    """Bring a checkpoint that an older LangGraph wrote to today's format, in place."""
    graph._migrate_checkpoint(checkpoint)


def nodes_run(seen: Mapping[str, Any], before: Mapping[str, Any]) -> list[str]:
    """The nodes that an edge triggered between two checkpoints, given the `versions_seen` of each."""
    return [
        node
        for node, versions in seen.items()
        if versions and versions != before.get(node) and (node == START or not is_reserved(node))
    ]


def is_reserved(name: str) -> bool:
    """Whether a name among a checkpoint's nodes is LangGraph's own."""
    return name[:2] == "__"


def updates_of(command: Any) -> list[tuple[str, Any]]:
    """A `Command`'s update as pairs of a field and a value, in whichever form it was given."""
    return [] if command.update is None else list(command._update_as_tuples())


def commands_beside(error: ParentCommand) -> list[Any]:
    """Every `Command.PARENT` in the result for which LangGraph has just raised this, which has only the first."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code is _control_branch.__code__ and frame.f_locals["command"] is error.args[0]:
            return [command for command in frame.f_locals["commands"] if command.graph == Command.PARENT]
    return [error.args[0]]


def managed_along(error: BaseException) -> set[str]:
    """The managed values of the graphs that an exception has left. Nothing else tells which graphs a function ran."""
    owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
    return {
        name for owner in owners if isinstance(owner, CompiledStateGraph) for name in owner.builder.managed
    }


def reducer_of(channel: Any) -> Any:
    return getattr(channel, "operator", None) or getattr(channel, "reducer", None)


def adds_messages(channel: Any) -> bool:
    """Whether it is one of LangGraph's channels that merge messages by id."""
    return _is_add_messages(reducer_of(channel)) or type(channel).__name__ == "TranscriptChannel"


def channels_of(conf: Conf) -> Any:
    """The channels of the graph that a task runs in, by name. `conf` is the task's `configurable`."""
    return conf[CONFIG_KEY_READ].args[1]


def answers_of(conf: Conf) -> Any:
    """What a task's `interrupt()`s have been answered with."""
    return conf[CONFIG_KEY_SCRATCHPAD].resume


def own_scratchpad(conf: Conf, answers: list[Any]) -> Any:
    """A scratchpad for a part of a task, which counts its `interrupt()`s and subgraphs by itself."""
    return dataclasses.replace(
        conf[CONFIG_KEY_SCRATCHPAD],
        resume=answers,
        interrupt_counter=itertools.count().__next__,
        subgraph_counter=itertools.count().__next__,
    )


def with_subgraph_counter(conf: Conf, counter: Callable[[], int]) -> dict[str, Any]:
    """A `configurable` under which `counter` numbers the graphs that the task calls."""
    scratchpad = dataclasses.replace(conf[CONFIG_KEY_SCRATCHPAD], subgraph_counter=counter)
    return {**conf, CONFIG_KEY_SCRATCHPAD: scratchpad}


def subgraph_counter(conf: Conf) -> Any:
    return getattr(conf.get(CONFIG_KEY_SCRATCHPAD), "subgraph_counter", None)


def rewind_counters(conf: Conf) -> None:
    """Have a task number its subgraphs and `@task`s from the start again."""
    LazyAtomicCounter.__init__(conf[CONFIG_KEY_SCRATCHPAD].subgraph_counter)
    LazyAtomicCounter.__init__(conf[CONFIG_KEY_SCRATCHPAD].call_counter)
