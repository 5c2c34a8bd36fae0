"""Makes the checkpoint of an edit or a fork: new values, through the gate, with the same tasks still to do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import CheckpointTuple, copy_checkpoint

from threadkeep._compat.langgraph import (
    CONF,
    CONFIG_KEY_READ,
    COUNTERS,
    PregelTaskWrites,
    achannels_from_checkpoint,
    apply_writes,
    create_checkpoint,
    prepare_next_tasks,
    read_task_statuses,
    task_path_str,
)
from threadkeep.calls.admission import unanswered
from threadkeep.checkpointers.owned import OwnedSaver
from threadkeep.database.ids import new_id
from threadkeep.database.pool import Database
from threadkeep.engine.program import Program
from threadkeep.errors import UsageError
from threadkeep.history.outside import DraftBatch
from threadkeep.history.results import EditRefused
from threadkeep.memory.item import Visitor
from threadkeep.memory.recall import uncitable
from threadkeep.state.errors import StateRefused
from threadkeep.tables.batch import When
from threadkeep.tables.call_rows import WAIT, CallRecord
from threadkeep.tables.thread_listing import Thread

_TASK = "__edit__"


@dataclass(frozen=True, kw_only=True)
class Rewrite:
    """`restarts` has the namespace of each unfinished task, and `dropped` the calls that are no longer asked for."""

    draft: DraftBatch
    id: str
    before: Mapping[str, Any]
    restarts: set[str]
    dropped: set[str]
    moves_phase: bool
    open: bool

    def restarts_subgraph_of(self, call: CallRecord) -> bool:
        """Or the node whose own code made the call."""
        if not (task := call.subgraph or call.place) or call.run_id != self.before.get("run_id"):
            return False
        # A subgraph that keeps its state between calls has no task id in its namespace.
        return task.partition("|")[0] in self.restarts and call.step > self.before.get("run_step", 0)

    def refuse_repeats(self, calls: list[CallRecord]) -> None:
        for call in calls:
            has_a_signal = call.tool == WAIT and call.status == "succeeded"
            if (call.effect == "read" and not has_a_signal) or not call.attempts:
                continue
            which = f"call {call.id[:8]} of {call.tool} ({call.status})"
            if self.restarts_subgraph_of(call):
                raise EditRefused(
                    f"This would start a node or a subgraph again that has already made {which}. Nothing was changed. "
                    "Let the run finish, or cancel it, first."
                )
            if call.id in self.dropped:
                raise EditRefused(
                    f"This would take {which} out of the conversation before the model has seen its result. "
                    "Nothing was changed. Keep that call in its reply, or cancel the run first."
                )


@dataclass
class _Watcher:
    db: Database
    visitor: Visitor

    async def uncitable(self, ids: Collection[str]) -> list[str]:
        return await uncitable(self.db, self.visitor, ids)

    def loaded(self, saved: CheckpointTuple) -> CheckpointTuple:
        return saved

    def wrote(self, task: str, writes: Any) -> None:
        return None

    async def has_acted(self, task: str) -> bool:
        return False

    def nested(self, steps: int) -> None:
        return None

    def stepped(self, ns: str, checkpoint: Any, metadata: dict[str, Any], before: Any) -> When:
        return When.LATER


async def rewrite(
    db: Database,
    program: Program,
    thread: Thread,
    at: str,
    values: Mapping[str, Any],
    stamp: dict[str, Any],
    *,
    is_head: bool,
    beside: bool = False,
) -> Rewrite:
    """Draft the child of the checkpoint `at`, with `stamp` in its metadata. What its tasks wrote is the caller's
    to delete or leave behind: those of the head that have finished are written again under the child.

    A child that goes `beside` another cannot have them deleted, so it holds its delta channels whole.
    """
    graph, gate, author = program.graph, program.gate, stamp.get("author") or "the fork"
    _check_edit(program, values)
    visitor = Visitor(thread_id := thread.id, thread.user, thread.tenant)
    saver = OwnedSaver(draft := DraftBatch(db, thread_id), gate, _Watcher(db, visitor), None)
    config: RunnableConfig = {
        "configurable": {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": at}
    }
    saved = await saver.aget_tuple(config)
    if saved is None or (saved.metadata.get("source") == "input" and not beside):
        raise EditRefused(f"Thread {thread_id!r} has yet to take in its run's input there. Resume it first.")
    before: Any = saved.metadata
    checkpoint, step = copy_checkpoint(saved.checkpoint), before.get("step", -1) + 1
    channels, managed = await achannels_from_checkpoint(
        graph.channels, checkpoint, saver=saver, config=config
    )

    def tasks(of: Any, step: int) -> Any:
        found = prepare_next_tasks(
            of, [], graph.nodes, channels, managed, config, step, step + 2, for_execution=False
        )
        return {task.path: task for task in found.values()}

    read = partial(_values, channels)
    asked = partial(_asked, program, channels, thread_id, before.get("run_id"))
    old_tasks, old_calls, old = tasks(checkpoint, step), asked(), read(list(gate.lifecycles))
    begun = list(old_tasks.values()) if is_head else []
    done = _finished(saved, [task.id for task in begun]) if is_head else {}
    unfinished = [task for task in begun if task.id not in done]
    whole, base = (_delta_channels(channels), _at_branch(before, stamp)) if beside else (None, before)
    try:
        writes = gate.checked(author, list(values.items()), {CONF: {CONFIG_KEY_READ: read}})
        next_version: Any = saver.get_next_version
        updated = apply_writes(
            checkpoint, channels, [PregelTaskWrites((), _TASK, writes, [])], next_version, {}
        )
        del checkpoint["versions_seen"][_TASK]
        child = create_checkpoint(
            checkpoint,
            channels,
            step,
            get_next_version=next_version,
            channels_to_snapshot=whole,
            stored_versions=saved.checkpoint["channel_versions"],
        )
        if (waiting := checkpoint.get("updated_channels")) is not None:
            child["updated_channels"] = sorted({*waiting, *updated})
        changed = dict(child["channel_versions"].items() - saved.checkpoint["channel_versions"].items())
        if writes:
            await saver.aput_writes(config, writes, new_id())
        metadata = _metadata(base, channels, updated, stamp)
        new_config = await saver.aput(config, child, metadata, changed)
    except StateRefused as refusal:
        raise StateRefused(author, refusal.path, refusal.rule) from refusal.__cause__
    new_tasks = tasks(child, step + 1)
    for task in begun:
        if task.id in done:
            await saver.aput_writes(
                new_config, done[task.id], new_tasks[task.path].id, task_path_str(task.path)
            )
    return Rewrite(
        draft=draft,
        id=child["id"],
        before=before,
        restarts={name for task in unfinished for name in (task.name, f"{task.name}:{task.id}")},
        open=bool(new_tasks),
        dropped=old_calls - asked(),
        moves_phase=old != read(list(gate.lifecycles)),
    )


def _check_edit(program: Program, values: object) -> None:
    if not isinstance(values, Mapping) or (values and not hasattr(program.graph, "builder")):
        raise UsageError("An edit is a dict of a StateGraph's fields, such as {'status': 'late'}.")


def _delta_channels(channels: Mapping[str, Any]) -> set[str]:
    return {name for name, channel in channels.items() if isinstance(channel, DeltaChannel)}


def _values(channels: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    return {
        name: channels[name].get() for name in names if name in channels and channels[name].is_available()
    }


def _asked(program: Program, channels: Mapping[str, Any], thread_id: str, run_id: str | None) -> set[str]:
    """The ids of the calls in the transcript that have no result yet."""
    messages = _values(channels, ["messages"]).get("messages", []) if program.has_transcript else []
    return {call.id for call in unanswered(messages, thread_id, f"{run_id} None")[1]}


def _finished(head: CheckpointTuple, tasks: list[str]) -> dict[str, Any]:
    """What each finished task wrote. One that is not among the step's `tasks` is a @task inside one of those."""
    statuses = read_task_statuses(head.pending_writes or ())
    done = {id: status.output for id, status in statuses.items() if status.finished}
    if tasks - done.keys() and done.keys() - tasks:
        raise EditRefused(
            "This would run a @task again that has finished inside an unfinished node. Nothing was changed. "
            "Let the run finish, or cancel it, first."
        )
    return done


def _at_branch(before: Any, stamp: dict[str, Any]) -> dict[str, Any]:
    """What a branch takes of its parent's metadata. Its place in a run counts only if a new run goes on from there."""
    kept = ("step", "run_id", "run_step") if "run_id" in stamp else ("step",)
    return {key: before[key] for key in kept if key in before}


def _metadata(before: Any, channels: Mapping[str, Any], updated: set[str], stamp: dict[str, Any]) -> Any:
    """The new checkpoint's. It stays at its parent's place in the run."""
    counted = before.get(COUNTERS, {})
    return {
        "step": before.get("step", -1) + 1,
        "parents": {},
        COUNTERS: {
            name: [counted.get(name, (0, 0))[0] + (name in updated), counted.get(name, (0, 0))[1] + 1]
            for name in _delta_channels(channels)
        },
        **{key: before[key] for key in ("run_id", "run_step") if "run_step" in before},
        **({"run_step": before.get("run_step", 0)} if "run_id" in stamp else {}),
        **stamp,
    }
