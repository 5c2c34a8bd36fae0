"""What a node or a call knows of its run, and of its own task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, cast

from langchain_core.runnables import RunnableConfig

from threadkeep._compat.langgraph import CONFIG_KEY_CHECKPOINT_MAP, CONFIG_KEY_CHECKPOINT_NS, NS_SEP
from threadkeep.approvals.questions import Questions
from threadkeep.calls.toolbox import Toolbox, node_path
from threadkeep.checkpointers.owned import OwnedSaver
from threadkeep.memory.bank import Bank
from threadkeep.memory.run import run_in
from threadkeep.models.budget import Budget
from threadkeep.models.window import READ_RESULT
from threadkeep.runs.streams import Text
from threadkeep.state.gate import Gate
from threadkeep.tables.batch import WriteBatch
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.direct import WITHDRAW

IN_CALL = "call:"
"""How the part of a checkpoint namespace starts that stands for a call."""


@dataclass
class Progress:
    """What changes in a run's context as it goes."""

    step: int = 1
    """The number, within the run, of the step that is under way."""
    wake_at: datetime | None = None
    """When the run should be woken, if it pauses."""
    outage: float | None = None
    """Since when a model's provider has been failing, in seconds since the epoch."""
    shown: tuple[int, str] | None = None
    """The step in which a model was last asked, and the note of what it was shown."""


@dataclass(frozen=True, kw_only=True)
class RunContext:
    """What the nodes and calls of one run share. It is built once for each claim, and travels in the graph's config."""

    thread_id: str
    run_id: str
    user: str | None
    tenant: str | None
    options: Mapping[str, Any]
    """The run's stored options, such as "tools" and "max_steps"."""
    family: str | None
    """The root thread of its family, if the run is a child or its graph can start one."""
    context: Any
    """The user's own: LangGraph's run context."""
    progress: Progress
    memory: Bank
    gate: Gate
    batch: WriteBatch
    saver: OwnedSaver
    questions: Questions
    tools: Toolbox
    budget: Budget
    emit: Callable[[object], None] | None
    """Set when someone streams the run. It takes each `Text` and `Part`, and the records of the run and its calls."""
    outage_limit: float = 0
    """For how many seconds the run sleeps through a provider's outage, rather than fail."""
    outlasts_run: bool = False
    """Whether a later run of the thread could make one of its calls, and its user hear of that."""
    replies: dict[str, str] = field(default_factory=dict)
    """Replies whose calls are known not to be in the registry yet, and the task that made each."""
    earlier_effects: dict[str, list[CallRecord]] = field(default_factory=dict)
    """By the root task that made them, as far as they have been read."""
    unfinished_text: dict[str, list[str]] = field(default_factory=dict)
    """What has been streamed of each reply that is not in the state yet, by the reply's id."""

    @staticmethod
    def of(config: RunnableConfig, node: str) -> "RunContext":
        return cast(RunContext, run_in(config, node))

    @property
    def step(self) -> int:
        return self.progress.step

    @property
    def origins(self) -> list[str]:
        """If the thread is a fork: its origin, then that one's origins. A fork's child is not one."""
        return [] if "parent" in self.options else list(self.options.get("forked_from", ()))

    def wake_by(self, moment: datetime) -> None:
        """Have the run woken no later than this, if it pauses."""
        self.progress.wake_at = min(self.progress.wake_at or moment, moment)

    def show_text(self, message_id: str, task: str, text: str) -> None:
        """Stream a piece of the reply that a model is writing."""
        self.unfinished_text.setdefault(message_id, []).append(text)
        if self.emit:
            self.emit(Text(text, message_id, task))

    def allows(self, tool: str) -> bool:
        """Whether the run may use the tool. Any run may read the rest of a result, and take a call back."""
        return "tools" not in self.options or tool in self.options["tools"] or tool in (READ_RESULT, WITHDRAW)


@dataclass(frozen=True)
class NodeTask:
    """The task in which a call is made."""

    config: RunnableConfig
    state: Mapping[str, Any]
    can_pause: bool = True
    """Whether its code may start again. That of a "once" tool may not."""

    @property
    def task(self) -> str:
        return str(self.config["configurable"][CONFIG_KEY_CHECKPOINT_NS])

    @property
    def place(self) -> str:
        """Where its code's calls are made. Within another call, that is all: it outlasts its own task's id."""
        last = self.task.rpartition(NS_SEP)[2]
        return last if last.startswith(IN_CALL) else self.task

    @property
    def is_in_a_task(self) -> bool:
        """Whether a `@task` is among its callers. That has a namespace of its own, but no checkpoint."""
        checkpoints = self.config["configurable"][CONFIG_KEY_CHECKPOINT_MAP].values()
        return len(set(checkpoints)) < len(checkpoints)

    @property
    def node(self) -> str:
        return node_path(self.task)

    @property
    def subgraph(self) -> str | None:
        return self.task.rpartition(NS_SEP)[0] or None
