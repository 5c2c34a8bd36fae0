"""What a model is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from threadkeep.models.prices import UNLISTED, Listing, Price
from threadkeep.seams import seam


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class Contents(NamedTuple):
    """What one form of a prompt holds."""

    messages: list[BaseMessage]
    system: Sequence[str]
    tools: Sequence[ToolSpec]


@dataclass(frozen=True)
class Prompt:
    """Everything a model is shown for one reply.

    `system` holds sections, the most stable first. With `on_text`, the reply is streamed and its text
    reported as it comes. In a run, `messages` copies each message as it is read, so a model may change them.
    """

    messages: Sequence[BaseMessage]
    system: Sequence[str] = ()
    tools: Sequence[ToolSpec] = ()
    on_text: Callable[[str], None] | None = None
    forms: tuple[Contents, Contents] | None = field(default=None, repr=False, compare=False)
    """The contents as they were assembled, and their append-only form."""

    def append_only(self) -> "Prompt":
        """The form that a provider can cache: it starts with the whole of the prompt before it.

        The list of tools is stable, and state and memories are among the messages, each change where it came.
        A prompt that was changed after it was assembled has no other form than itself.
        """
        from threadkeep.state.values import LazyList  # imported on use, with LangGraph

        messages, system, tools = self.to_send()
        return Prompt(LazyList(messages), system, tools, self.on_text)

    def to_send(self) -> Contents:
        """The append-only form at less cost, for code that does not change it."""
        own = Contents(self.uncopied, self.system, self.tools)
        return self.forms[1] if self.forms and self.forms[0] == own else own

    @property
    def uncopied(self) -> list[BaseMessage]:
        """The messages at less cost, for code that does not change them."""
        return list.copy(self.messages) if isinstance(self.messages, list) else list(self.messages)

    @property
    def system_text(self) -> str:
        """The system sections as one text."""
        return "\n\n".join(filter(None, self.system))

    def with_system(self) -> list[BaseMessage]:
        """The messages, after a `SystemMessage` if there is any system text."""
        from threadkeep.state.values import LazyList  # imported on use, with LangGraph

        text = self.system_text
        return LazyList([SystemMessage(text, id=None), *self.uncopied] if text else self.uncopied)


class Model(ABC):
    """Turns a prompt into one finished reply."""

    name: str
    price: Price | None = None
    """Set it for a model that genai-prices does not know, or that you pay another price for."""
    window: int | None = None
    """How many tokens it can read, likewise."""

    def __init_subclass__(cls, *, replayed: bool = True, **options: Any) -> None:
        """A replay answers for every model, users' own too, since a node can call `reply` itself."""
        super().__init_subclass__(**options)
        if replayed and "reply" in vars(cls):
            cls.reply = seam("model")(cls.reply)  # type: ignore[method-assign]

    @abstractmethod
    async def reply(self, prompt: Prompt) -> AIMessage:
        """Return a new message, or raise `ModelError`. An unfinished reply never holds a tool call."""

    def listing(self) -> Listing:
        """What genai-prices knows of it."""
        return UNLISTED

    def context_window(self) -> int | None:
        """The most tokens that the model takes, if that is known."""
        return self.window or self.listing().window

    def price_of(self, reply: AIMessage | None = None) -> Price | None:
        """The price that applies to a reply. Without one, `None` means that some reply would have no price."""
        usage = reply and reply.usage_metadata
        return self.price or self.listing().price(usage["input_tokens"] if usage else 0)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"
