"""What a node keeps between its visits: its setup, its model, and its work on recent threads."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

from langchain_core.messages import BaseMessage

from threadkeep.database.pool import Sql
from threadkeep.errors import UsageError
from threadkeep.lru import LRUCache
from threadkeep.models import Model, Summarize, ToolSpec, notes, resolve
from threadkeep.models.notes import Part
from threadkeep.models.updates import Updated
from threadkeep.models.window import BYTES_PER_TOKEN, EMPTY, READ_RESULT, Window, tokens_in
from threadkeep.models.wire import Json, compact
from threadkeep.tables.batch import WriteBatch

MAX_TOKENS = 200_000
WARM_THREADS = 256


class Setup:
    """What a node's code puts in every prompt. The tool that reads long results is of use only beside one."""

    def __init__(
        self, policy: Sequence[str] = (), tools: Sequence[ToolSpec] = (), whole: "Setup | None" = None
    ) -> None:
        self.policy = tuple(policy)
        self.all_tools = tuple(tools)
        self.tools = tuple(tool for tool in tools if tool.name != READ_RESULT)
        self.part = Part.of(None, policy=self.policy, tools=[vars(tool) for tool in tools])
        self.tokens = tokens_in(texts=[*policy, *(compact(vars(tool)) for tool in tools)])
        self.whole = whole or self

    def only(self, allows: Callable[[str], bool]) -> "Setup":
        """The setup for a run that may use only some of the tools."""
        tools = [tool for tool in self.all_tools if allows(tool.name)]
        return self if len(tools) == len(self.all_tools) else Setup(self.policy, tools, self)

    @cached_property
    def listed(self) -> Part:
        """In a note, says that all of these tools were listed although the run could not use them all."""
        return Part.of(None, listed=[vars(tool) for tool in self.all_tools])

    def listing(self, previous_note: str) -> "Setup":
        """The setup whose tools are listed. A run's limit hides a tool unless the last prompt showed it."""
        whole = self.whole
        seen = whole is not self and (
            whole.part.digest in previous_note or whole.listed.digest in previous_note
        )
        return whole if seen else self


@dataclass
class Warm:
    """What was worked out for a thread's last call. Each part is checked against the messages before use."""

    rules: object = None
    window: Window = EMPTY
    updated: tuple[object, Updated] = (None, Updated())
    """The window with its updates, after the `lineage` of the window that it was made from."""
    covered: Sequence[BaseMessage] = ()
    check: int = 0
    parts: dict[str, Json] = field(default_factory=dict)
    """Those of the last note, which the next call would otherwise have to read."""

    async def read(self, sql: Sql, digests: Collection[str]) -> dict[str, Json]:
        known = self.parts
        return known | await notes.read(sql, [digest for digest in digests if digest not in known])


@dataclass
class Viewer:
    """A model, the rules for its summaries, and what it was last shown of each recent thread."""

    model: Model
    rules: Summarize | None
    threads: LRUCache[Warm] = field(default_factory=lambda: LRUCache(WARM_THREADS))

    def __post_init__(self) -> None:
        self._running = WeakKeyDictionary[WriteBatch, Warm]()
        self.summarizer = resolve(self.rules.model) if self.rules and self.rules.model else self.model

    def warm(self, thread_id: str, batch: WriteBatch) -> Warm:
        """A run under way, known by its batch, keeps its own even if the cache has no room for it."""
        warm = self._running[batch] = self._running.get(batch) or self.threads.get(thread_id) or Warm()
        return warm

    def keep(self, thread_id: str, warm: Warm, messages: Sequence[BaseMessage], characters: int) -> None:
        """Keep it for the thread's next run. It may refer to any of `messages`, and to a text of `characters`."""
        updates = warm.updated[1].total.tokens * BYTES_PER_TOKEN
        self.threads.put(thread_id, warm, {"messages": messages}, characters + updates)

    def limit(self, model: Model) -> int | None:
        """The most tokens that a prompt for the model or its summarizer should hold."""
        assert self.rules
        window = model.context_window()
        most = window and window * 3 // 4
        if self.rules.tokens and model is self.model:
            return self.rules.tokens
        return min(most, self.rules.tokens or MAX_TOKENS) if most else self.rules.tokens

    @classmethod
    def of(cls, model: Model, summarize: Summarize | bool) -> "Viewer":
        if not isinstance(summarize, Summarize | bool):
            raise UsageError(f"summarize is True, False or a Summarize(...); got {summarize!r}.")
        return cls(model, Summarize() if summarize is True else summarize or None)
