"""Assembles what a model is shown, and summarizes when that would be too much."""

import logging
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig

from threadkeep.errors import UsageError
from threadkeep.memory.item import readable
from threadkeep.memory.recall import ID
from threadkeep.models import (
    ContextOverflow,
    Model,
    ModelError,
    Prompt,
    ToolSpec,
    notes,
    resolve,
    sections,
    summaries,
)
from threadkeep.models.notes import Note, Part
from threadkeep.models.summaries import Summarize
from threadkeep.models.window import EMPTY, READ_RESULT, Window, begins_turn, check_of, tokens_in, uncovered
from threadkeep.models.wire import compact
from threadkeep.nodes.metering import ask
from threadkeep.nodes.recollection import NOTHING, Recollection
from threadkeep.state._langgraph import CONFIG_KEY_CHECKPOINT_NS, CONFIG_KEY_READ, NS_SEP
from threadkeep.state.summary import FIELD, Summary
from threadkeep.state.values import LazyList
from threadkeep.tools.scope import Scope

log = logging.getLogger("threadkeep")

MAX_TOKENS = 200_000
WARM_THREADS = 256
_LEAST_RESULT = 100


class Setup:
    """What a node's code puts in every prompt. The tool that reads long results is offered only beside one."""

    def __init__(self, policy: Sequence[str] = (), tools: Sequence[ToolSpec] = ()) -> None:
        self.policy = tuple(policy)
        self.all_tools = tuple(tools)
        self.tools = tuple(tool for tool in tools if tool.name != READ_RESULT)
        self.part = Part.of(None, policy=self.policy, tools=[vars(tool) for tool in tools])
        self.tokens = tokens_in(texts=[*policy, *(compact(vars(tool)) for tool in tools)])


@dataclass
class _Warm:
    """What was worked out for a thread's last call. Each part is checked against the messages before use."""

    rules: object = None
    window: Window = EMPTY
    covered: Sequence[BaseMessage] = ()
    check: int = 0


@dataclass
class Viewer:
    """A model, the rules for its summaries, and what it was last shown of each recent thread."""

    model: Model
    rules: Summarize | None
    threads: OrderedDict[str, _Warm] = field(default_factory=OrderedDict)

    def __post_init__(self) -> None:
        self.summarizer = resolve(self.rules.model) if self.rules and self.rules.model else self.model

    def warm(self, thread_id: str) -> _Warm:
        warm = self.threads[thread_id] = self.threads.pop(thread_id, _Warm())
        if len(self.threads) > WARM_THREADS:
            self.threads.popitem(last=False)
        return warm

    @classmethod
    def of(cls, model: Model, summarize: Summarize | bool) -> "Viewer":
        if not isinstance(summarize, Summarize | bool):
            raise UsageError(f"summarize is True, False or a Summarize(...); got {summarize!r}.")
        return cls(model, Summarize() if summarize is True else summarize or None)


class Context:
    """One visit to a node. `writes` has the summary, if a new one was made."""

    def __init__(
        self,
        viewer: Viewer,
        setup: Setup,
        scope: Scope,
        config: RunnableConfig,
        instructions: str | None = None,
        state: str | None = None,
    ) -> None:
        self.viewer, self.setup, self.scope, self.rules = viewer, setup, scope, viewer.rules
        self.instructions, self.state = instructions, state
        self.writes: list[tuple[str, Any]] = []
        channel = config["configurable"][CONFIG_KEY_READ].args[1].get(FIELD)
        self.has_field = channel is not None
        self._in_subgraph = NS_SEP in config["configurable"][CONFIG_KEY_CHECKPOINT_NS]
        self.stored: Summary | None = channel.get() if channel and channel.is_available() else None
        self.result_chars = self.rules.result_chars if self.rules and setup.tools != setup.all_tools else None
        self.recollection = NOTHING
        # If the root state does not keep what a subgraph cites, each reply's note passes that on to the next.
        self._keeps_citations = "memories" in scope.gate.graph.channels
        self._warm = viewer.warm(scope.thread_id)

    async def load(self, messages: Sequence[BaseMessage], state: Mapping[str, Any]) -> None:
        scope = self.scope
        self._last_reply = len(messages) - 1
        while self._last_reply >= 0 and messages[self._last_reply].type != "ai":
            self._last_reply -= 1
        # A state with no field for the summary, or whose parent has none, finds it through the last reply.
        if self.stored is None and (self._in_subgraph or not self.has_field) and self._last_reply >= 0:
            self.stored = await notes.behind(scope.journal.db, messages[self._last_reply], "summary")
        summary = self.stored
        # A state that is no AgentState may have a `memories` field with another meaning.
        cited = (
            [id for id in ids if ID.fullmatch(str(id))]
            if isinstance(ids := state.get("memories"), list)
            else []
        )
        earlier = list(summary["memories"]) if summary else []
        if not self._keeps_citations and self._last_reply >= 0:
            earlier += await notes.behind(scope.journal.db, messages[self._last_reply], "known") or ()
        if cited or earlier:
            owners = readable(scope.user, scope.thread_id, scope.origins)
            self.recollection = await Recollection.of(
                scope.journal.db, owners, scope.thread_id, cited, earlier
            )
            self.instructions = self.instructions and self.recollection.scrub(self.instructions)
            self.state = self.state and self.recollection.scrub(self.state)
        self.messages, self.summary, self.tainted = messages, None, False
        if summary and self._stands(summary):
            self.tainted = not {*self.recollection.forgotten} <= {*summary["forgotten"]}
            self.summary = None if self.tainted else summary
        self.recollection = self.recollection.over(messages, self.summary["covers"] if self.summary else 0)
        self._assemble()

    async def reply(self, on_text: Callable[[str], None] | None) -> AIMessage:
        """Ask the model, with less and less context for as long as it finds it too much."""
        await self.fit()
        while True:
            window = self.window
            tools = self.setup.all_tools if window.shortened else self.setup.tools
            prompt = Prompt(LazyList(window.messages), self.system, tools, on_text)
            try:
                return await ask(self.scope.budget, self.viewer.model, prompt)
            except ContextOverflow:
                half = window.tokens / 2
                if not (self.rules and (await self.summarize(half) or self._shorten(half))):
                    raise

    def note(self) -> str:
        """The note for the reply. The parts that it names are written with it."""
        thread_id, recollection, parts = self.scope.thread_id, self.recollection, [self.setup.part]
        key = cipher.digest_key if (cipher := self.scope.journal.db.codec.cipher) else b""
        if self.instructions:
            parts.append(Part.of(thread_id, key, instructions=self.instructions))
        if self.state:
            parts.append(Part.of(thread_id, key, state=self.state))
        if self.summary:
            parts.append(Part.of(thread_id, key, summary=self.summary))
        if recollection.memories:
            parts.append(Part.of(thread_id, memories=[memory.id for memory in recollection.memories]))
        if recollection.known and not self._keeps_citations:
            parts.append(Part.of(thread_id, known=recollection.known))
        if recollection.part:
            parts.append(recollection.part)
        if self.window.shortened:
            parts.append(Part.of(None, result_chars=self.result_chars))
        notes.save(
            self.scope.journal, parts, self.messages[self._last_reply] if self._last_reply >= 0 else None
        )
        head = self.scope.saver.head
        step = head.metadata["step"] if head else -1
        return str(Note(step, len(self.messages), self.window.check, [part.digest for part in parts]))

    async def fit(self, *, always: bool = False) -> None:
        """Summarize if the rules say so. If that fails, the messages stay as they are."""
        if not (rules := self.rules):
            return
        room = self._room()
        full = room is not None and self.window.tokens > room
        due = always or self.tainted or (rules.every and self.window.turns >= rules.every + rules.keep)
        if full or due:
            try:
                # A summary that frees next to nothing would be due again at once.
                await self.summarize(room, least=0 if due or room is None else room / 10)
            except ModelError as error:
                log.warning(
                    "Thread %r was not summarized, and keeps its messages: %s", self.scope.thread_id, error
                )
            room = self._room()
        if full and room and self.window.tokens > room:
            self._shorten(room)

    async def summarize(self, room: float | None, least: float = 0) -> bool:
        """Make room, and say whether that freed more than `least` tokens."""
        assert self.rules
        messages, before, recollection = self.messages, self.summary, self.recollection
        start, earlier = (before["covers"], before["kept"]) if before else (0, [])
        end = summaries.cut(messages, start, self.rules.keep, room or float("inf"), self.result_chars)
        if end == start:
            return False
        kept = summaries.kept(messages, earlier, start, end)
        staying = self._extended(EMPTY, [*(messages[place] for place in kept), *messages[end:]])
        if (freed := self.window.tokens - staying.tokens) <= least:
            return False
        dropped = recollection.clean(messages[start:end])
        summarizer, old = self.viewer.summarizer, before["text"] if before else ""
        size = self._limit(summarizer) or (room * 2 if room else MAX_TOKENS)
        text = await summaries.write(
            partial(ask, self.scope.budget, summarizer), self.rules.instructions, old, dropped, size
        )
        saved = freed + tokens_in(texts=[old] * bool(old)) - tokens_in(texts=[text])
        self.summary = self.stored = Summary(
            text=text,
            covers=end,
            through=messages[end - 1].id,
            check=check_of(messages[start:end], before["check"] if before else 0),
            turns=(before["turns"] if before else 0) + sum(map(begins_turn, messages[start:end])),
            kept=kept,
            tokens_saved=(before["tokens_saved"] if before else 0) + saved,
            written_at=len(messages),
            memories=list(recollection.known),
            forgotten=list(recollection.forgotten),
        )
        self._warm.covered, self._warm.check = messages[:end], self.summary["check"]
        self.writes, self.tainted = [(FIELD, self.summary)] * self.has_field, False
        self._assemble()
        return True

    def _shorten(self, room: float) -> bool:
        """Cut results down until the window fits, and say whether it shrank."""
        before = self.window.tokens
        while self.window.tokens > room and self.result_chars and self.result_chars > _LEAST_RESULT:
            self.result_chars = max(self.result_chars // 2, _LEAST_RESULT)
            self._assemble()
        return self.window.tokens < before

    def _assemble(self) -> None:
        summary, recollection, messages = self.summary, self.recollection, self.messages
        policy = (self.instructions or "", *self.setup.policy)
        self.system = sections.system(policy, summary and summary["text"], recollection.memories, self.state)
        source, warm = uncovered(messages, summary), self._warm
        rules = (self.result_chars, recollection.forgotten)
        # Messages that are the very same objects compare at next to no cost.
        window = warm.window
        if warm.rules != rules or source[: len(window.source)] != window.source:
            window = EMPTY
        warm.rules, warm.window = rules, self._extended(window, source[len(window.source) :])
        self.window = warm.window

    def _stands(self, summary: Summary) -> bool:
        """Whether the messages that the summary stands for are still the thread's."""
        covered, warm = self.messages[: summary["covers"]], self._warm
        if covered != warm.covered:
            warm.covered, warm.check = covered, check_of(covered)
        return warm.check == summary["check"] and summary["covers"] < len(self.messages)

    def _extended(self, window: Window, new: Sequence[BaseMessage]) -> Window:
        return window.extended(new, self.result_chars, self.recollection.clean)

    def _limit(self, model: Model) -> int | None:
        assert self.rules
        window = model.context_window()
        most = window and window * 3 // 4
        if self.rules.tokens and model is self.viewer.model:
            return self.rules.tokens
        return min(most, self.rules.tokens or MAX_TOKENS) if most else self.rules.tokens

    def _room(self) -> float | None:
        """The tokens that the window may have, by our estimate."""
        if (limit := self._limit(self.viewer.model)) is None:
            return None
        fixed = self.setup.tokens + tokens_in(
            texts=(text for text in self.system if text not in self.setup.policy)
        )
        # The provider's own count of the last request shows if the estimate is too low.
        scale = 1.0
        if self._last_reply >= (self.summary["written_at"] if self.summary else 0):
            usage = getattr(self.messages[self._last_reply], "usage_metadata", None)
            if usage and usage["input_tokens"] > limit / 4:
                since = self._extended(EMPTY, self.messages[self._last_reply :]).tokens
                scale = max(usage["input_tokens"] / max(fixed + self.window.tokens - since, 1), 1)
        return max(limit / scale - fixed, limit / 10)
