"""Works out what a model sees of a thread: its summary, memories, messages and updates."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any
from zlib import crc32

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from threadkeep._compat.langgraph import CONFIG_KEY_CHECKPOINT_NS, NS_SEP, channels_of
from threadkeep.calls.context import RunContext
from threadkeep.memory.item import readable
from threadkeep.memory.recall import ID
from threadkeep.models import Prompt, notes, sections, updates
from threadkeep.models.base import Contents
from threadkeep.models.notes import Note, Part
from threadkeep.models.updates import Updated
from threadkeep.models.window import EMPTY, Window, check_of, uncovered
from threadkeep.nodes import omissions
from threadkeep.nodes.omissions import Omissions
from threadkeep.nodes.recollection import NOTHING, Recollection
from threadkeep.nodes.viewer import Setup, Viewer
from threadkeep.state.summary import FIELD, Summary
from threadkeep.state.values import LazyList


class ModelView:
    """One visit to a node. `state` is the JSON of what it shows, and `show` names the way that was picked."""

    def __init__(
        self,
        viewer: Viewer,
        setup: Setup,
        scope: RunContext,
        config: RunnableConfig,
        instructions: str | None = None,
        state: str | None = None,
        show: str = "",
    ) -> None:
        self.viewer, self.setup, self.scope, self.rules = viewer, setup, scope, viewer.rules
        self.instructions, self.state = instructions, state
        channel = channels_of(config["configurable"]).get(FIELD)
        task = config["configurable"][CONFIG_KEY_CHECKPOINT_NS]
        self.has_field, self._in_subgraph = channel is not None, NS_SEP in task
        self.stored: Summary | None = channel.get() if channel and channel.is_available() else None
        self.result_chars = self.rules.result_chars if self.rules and setup.tools != setup.all_tools else None
        self.recollection = NOTHING
        # If the root state does not keep what a subgraph cites, each reply's note passes that on to the next.
        self._keeps_citations = "memories" in scope.gate.graph.channels
        self._node = (*(level.partition(":")[0] for level in task.split(NS_SEP) if ":" in level), show)
        self._key = cipher.digest_key if (cipher := scope.batch.db.codec.cipher) else b""
        self._warm = viewer.warm(scope.thread_id, scope.batch)
        self._update: Part | None = None

    async def load(self, messages: Sequence[BaseMessage], state: Mapping[str, Any]) -> None:
        place = len(messages) - 1
        while place >= 0 and not (messages[place].type == "ai" and notes.text(messages[place])):
            place -= 1
        self._last_reply, self._previous = place, messages[place] if place >= 0 else None
        # A state with no field for the summary, or whose parent has none, finds it through the last reply.
        if self.stored is None and (self._in_subgraph or not self.has_field):
            self.stored = await self._inherited("summary")
        await self._recall(state.get("memories"))
        summary, db = self.stored, self.scope.batch.db
        omitted = (await self._inherited(omissions.NAME) or {}).get("keys", [])
        declined = await omissions.declined(db, self.scope.thread_id, self._key, messages, place + 1)
        self.omissions = Omissions(self.viewer.model.name, frozenset(omitted + declined))
        self._listing = self.setup.listing(notes.text(self._previous))
        self.messages, self.summary, self.tainted = messages, None, False
        if summary and self._stands(summary):
            self.tainted = not {*self.recollection.forgotten} <= {*summary["forgotten"]}
            self.summary = None if self.tainted else summary
        self.recollection = self.recollection.over(messages, self.summary["covers"] if self.summary else 0)
        self.afresh = False
        await self.assemble()

    async def _inherited(self, name: str) -> Any:
        """A part of the last reply's note. It costs no query if there is none, or this process wrote it."""
        if not (digest := notes.marked(self._previous, name)):
            return None
        return (await self._warm.read(self.scope.batch.db, [digest])).get(digest, {}).get(name)

    async def _recall(self, ids: Any) -> None:
        # A state that is no AgentState may have a `memories` field with another meaning.
        cited = [id for id in ids if ID.fullmatch(str(id))] if isinstance(ids, list) else []
        earlier = list(self.stored["memories"]) if self.stored else []
        if not self._keeps_citations:
            earlier += await self._inherited("known") or ()
        if cited or earlier:
            scope = self.scope
            owners = readable(scope, scope.origins)
            self.recollection = await Recollection.of(scope.batch.db, owners, scope.thread_id, cited, earlier)
            self.instructions = self.instructions and self.recollection.scrub(self.instructions)
            self.state = self.state and self.recollection.scrub(self.state)

    async def assemble(self) -> None:
        """Bring `system`, `window` and `updated` in line with the rest. With `afresh`, past updates are left out."""
        summary, recollection, warm = self.summary, self.recollection, self._warm
        policy, text = (self.instructions or "", *self.setup.policy), summary and summary["text"]
        self.system = sections.system(policy, text, recollection.memories, self.state)
        self._stable_system = sections.system(policy, text, (), None)
        source, rules = (
            uncovered(self.messages, summary),
            (self.result_chars, recollection.forgotten, self.omissions),
        )
        # Messages that are the very same objects compare at next to no cost.
        window = warm.window
        if warm.rules != rules or source[: len(window.source)] != window.source:
            window = EMPTY
        lineage, updated = warm.updated
        # What a state once showed may be a forgotten memory in other words, so forgetting starts a new view.
        view = _name((*self._node, *recollection.forgotten))
        if (
            lineage is not window
            or updated.view != view
            or not updated.total.memories <= recollection.live.keys()
        ):
            updated = Updated(view)
        self.window = window = self.extended(window, source[len(window.source) :])
        unread = updated.unread(window.messages)
        parts = await warm.read(self.scope.batch.db, unread.values()) if unread else {}
        updated = updated.extended(window.messages, unread, parts, recollection.live, recollection.scrub)
        warm.rules, warm.window, warm.updated = rules, window, (window, updated)
        self.viewer.keep(self.scope.thread_id, warm, self.messages, sum(map(len, self.system)))
        self.updated = Updated(view, updated.size, window.messages) if self.afresh else updated

    def extended(self, window: Window, new: Sequence[BaseMessage]) -> Window:
        return window.extended(new, self.result_chars, self.clean)

    def clean(self, messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
        return list(map(self.omissions.applied, messages, self.recollection.clean(messages)))

    def prompt(self, on_text: Callable[[str], None] | None) -> Prompt:
        window, setup, recollection = self.window, self.setup, self.recollection
        permitted = None if self._listing is setup else [tool.name for tool in setup.all_tools]
        news = self.updated.total.news(self.state, [memory.id for memory in recollection.memories], permitted)
        messages, self._update = self.updated.messages, None
        if news:
            self._update = Part.of(self.scope.thread_id, self._key, **{updates.NAME: news})
            updates.add(
                messages := list(messages), sections.update(news, recollection.live, recollection.scrub)
            )
        own = Contents(window.messages, self.system, setup.all_tools if window.shortened else setup.tools)
        forms = own, Contents(messages, self._stable_system, self._listing.all_tools)
        return Prompt(LazyList(own.messages), own.system, own.tools, on_text, forms)

    def note(self) -> str:
        """The note for the reply. The parts that it names are written with it."""
        thread_id, key, recollection, parts = (
            self.scope.thread_id,
            self._key,
            self.recollection,
            [self.setup.part],
        )
        for name, value in (
            ("instructions", self.instructions),
            ("state", self.state),
            ("summary", self.summary),
        ):
            if value:
                parts.append(Part.of(thread_id, key, **{name: value}))
        if recollection.memories:
            parts.append(Part.of(thread_id, memories=[memory.id for memory in recollection.memories]))
        if recollection.known and not self._keeps_citations:
            parts.append(Part.of(thread_id, known=recollection.known))
        if self.window.shortened:
            parts.append(Part.of(None, result_chars=self.result_chars))
        if self.omissions.keys:
            parts.append(self.omissions.part(thread_id, key))
        if self._listing is not self.setup:
            parts.append(self._listing.listed)
        parts += filter(None, (recollection.part, self._update))
        notes.save(self.scope.batch, parts, self._previous)
        self._warm.parts = {part.digest: part.values for part in parts}
        head = self.scope.saver.head
        step, digests = head.metadata["step"] if head else -1, [part.digest for part in parts]
        return str(Note(step, len(self.messages), self.window.check, digests, self.updated.view))

    def record_refusal(self, messages: Sequence[BaseMessage]) -> None:
        notes.save(
            self.scope.batch, omissions.declined_parts(self.scope.thread_id, self._key, messages), None
        )

    def _stands(self, summary: Summary) -> bool:
        """Whether the messages that the summary stands for are still the thread's."""
        covered, warm = self.messages[: summary["covers"]], self._warm
        if covered != warm.covered:
            warm.covered, warm.check = covered, check_of(covered)
        return warm.check == summary["check"] and summary["covers"] < len(self.messages)


@lru_cache(maxsize=256)
def _name(view: tuple[str, ...]) -> str:
    return f"{crc32(ascii(view).encode()):x}"
