"""Counts the LangChain models that users' nodes and tools call themselves."""

import asyncio
import contextvars
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult

from threadkeep import telemetry
from threadkeep.models import Model, Prompt
from threadkeep.models.budget import Budget
from threadkeep.models.prices import UNLISTED, Listing, listing
from threadkeep.nodes import metering

_PROVIDERS = {"google_genai": "google", "google_vertexai": "google", "amazon_bedrock": "aws"}


class _Described(Model, replayed=False):
    """A model as LangChain's callbacks describe it, which is enough to price it."""

    def __init__(self, about: dict[str, Any], settings: dict[str, Any]) -> None:
        self._provider = str(about.get("ls_provider") or "langchain")
        self._model = str(about.get("ls_model_name") or settings.get("model") or settings.get("_type"))
        self.name = f"{self._provider}:{self._model}"

    def listing(self) -> Listing:
        if self._provider == "ollama":
            return UNLISTED
        return listing(self._model, _PROVIDERS.get(self._provider, self._provider))

    async def reply(self, prompt: Prompt) -> AIMessage:
        raise TypeError("This only describes a model.")


class _Asking(NamedTuple):
    model: Model
    prompt: Prompt
    span: AbstractContextManager[Any]
    ended: Callable[[AIMessage], None]
    inside: contextvars.Context
    """Where the span is current. The reply's callback can come in another thread."""


class Meter(BaseCallbackHandler):
    """Holds such a model to the run's budget, adds its usage to the run's, and gives it a span."""

    run_inline = raise_error = True
    ignore_chain = ignore_agent = ignore_retriever = ignore_retry = ignore_custom_event = True

    def __init__(self, budget: Budget) -> None:
        self._budget, self._loop = budget, asyncio.get_running_loop()
        self._asking: dict[UUID, _Asking] = {}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **about: Any
    ) -> None:
        if metering.asking.get():
            return
        model = _Described(about.get("metadata") or {}, about.get("invocation_params") or {})
        metering.check(self._budget, model)
        prompt, inside = Prompt(messages[0]), contextvars.copy_context()
        span = telemetry.model(model.name, prompt)
        self._asking[run_id] = _Asking(model, prompt, span, inside.run(span.__enter__), inside)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if asking := self._asking.pop(run_id, None):
            reply = (
                getattr(response.generations[0][0], "message", None) if any(response.generations) else None
            )
            if isinstance(reply, AIMessage):
                asking.ended(reply)
                self._count(asking, reply)
            asking.inside.run(asking.span.__exit__, None, None, None)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if asking := self._asking.pop(run_id, None):
            asking.inside.run(asking.span.__exit__, type(error), error, error.__traceback__)

    def _count(self, asking: _Asking, reply: AIMessage) -> None:
        if used := metering.used(self._budget, asking.model, asking.prompt, reply):
            self._budget.spend(used, self._loop.call_soon_threadsafe)
