"""What a model is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Prompt:
    """Everything a model is shown for one reply.

    `system` holds sections, the most stable first. With `on_text`, the reply is streamed and its text
    reported as it comes. A message must not be changed once it has been in a prompt.
    """

    messages: Sequence[BaseMessage]
    system: Sequence[str] = ()
    tools: Sequence[ToolSpec] = ()
    on_text: Callable[[str], None] | None = None

    @property
    def system_text(self) -> str:
        """The system sections as one text."""
        return "\n\n".join(filter(None, self.system))

    def with_system(self) -> list[BaseMessage]:
        """The messages, after a `SystemMessage` if there is any system text."""
        text = self.system_text
        return [SystemMessage(text, id=None), *self.messages] if text else list(self.messages)


class Model(ABC):
    """Turns a prompt into one finished reply."""

    name: str

    @abstractmethod
    async def reply(self, prompt: Prompt) -> AIMessage:
        """Return a new message, or raise `ModelError`. An unfinished reply never holds a tool call."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"
