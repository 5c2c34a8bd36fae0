"""Any LangChain chat model, with the guarantees of our own."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message

from threadkeep.errors import UsageError
from threadkeep.models.base import Model, Prompt, ToolSpec
from threadkeep.models.errors import ContextOverflow, ModelError, ModelUnavailable, broken, failure
from threadkeep.models.guard import check_allowed
from threadkeep.models.history import History, IdRule, Pair
from threadkeep.models.prices import Listing, listing
from threadkeep.models.replies import StopReason, finished, read_call

_STOP_FIELDS = ("stop_reason", "finish_reason", "stopReason", "done_reason", "status")
_STOPS: dict[str, StopReason] = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "incomplete"), "length"),
    **dict.fromkeys(("refusal", "content_filter", "content_filtered", "guardrail_intervened"), "refusal"),
    **dict.fromkeys(("safety", "recitation", "prohibited_content", "blocklist"), "refusal"),
}
_UNFINISHED = {"abort", "cancelled", "error", "failed", "in_progress", "pause_turn", "queued"}
_UNFINISHED |= {"malformed_function_call", "schema_enforcement_failed"}
# These always say why they stopped, so a reply that does not was cut.
_ALWAYS_SAY = ("anthropic", "openai")


class LangChainModel(Model):
    """Adapts a `BaseChatModel`. Its own settings decide on retries, caching and storage."""

    def __init__(self, model: BaseChatModel) -> None:
        self.model = model
        self._model_name = str(
            getattr(model, "model_name", None) or getattr(model, "model", None) or type(model).__name__
        )
        self.name = f"langchain:{self._model_name}"
        self._history: History[list[BaseMessage]] = History(IdRule(r"[a-zA-Z0-9_-]{1,40}"))
        self._bound: tuple[tuple[ToolSpec, ...], Any] = ((), model)

    def listing(self) -> Listing:
        return listing(self._model_name)

    async def reply(self, prompt: Prompt) -> AIMessage:
        check_allowed(self.name)
        model = self._bind(prompt.tools)
        turns = self._history.convert(prompt.uncopied, _turn)
        messages = replace(prompt, messages=[message for turn in turns for message in turn]).with_system()
        pieces = []
        async with aclosing(self._pieces(model, messages, bool(prompt.on_text))) as stream:
            async for piece in stream:
                pieces.append(piece)
                if prompt.on_text and piece.text:
                    prompt.on_text(str(piece.text))
        if not pieces:
            raise broken(self.name)
        message = _whole(pieces[0] + pieces[1:]) if isinstance(pieces[0], AIMessageChunk) else pieces[-1]
        return finished(message, "langchain", self._model_name, self._stop(message))

    def _bind(self, tools: Sequence[ToolSpec]) -> Any:
        bound = self._bound
        if bound[0] != tuple(tools):
            functions = [{"type": "function", "function": dict(vars(tool))} for tool in tools]
            try:
                bound = self._bound = (
                    tuple(tools),
                    self.model.bind_tools(functions) if tools else self.model,
                )
            except NotImplementedError:
                raise UsageError(f"{self.name} cannot call tools. Use a model with bind_tools.") from None
        return bound[1]

    async def _pieces(
        self, model: Any, messages: list[BaseMessage], stream: bool
    ) -> AsyncGenerator[Any, None]:
        try:
            if stream:
                async with aclosing(model.astream(messages)) as pieces:
                    async for piece in pieces:
                        yield piece
            else:
                yield await model.ainvoke(messages)
        except Exception as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> ModelError:
        status = getattr(error, "status_code", None)
        said = getattr(error, "body", None) or f"{type(error).__name__}: {error}"
        ours = failure(self.name, said, status if isinstance(status, int) and status >= 400 else None)
        if isinstance(error, ContextOverflowError) and not isinstance(ours, ContextOverflow):
            return failure(self.name, f"the context window is full ({error})")
        if getattr(error, "is_retryable", False) or isinstance(error, ConnectionError | TimeoutError):
            return ours if isinstance(ours, ModelUnavailable) else broken(self.name, type(error).__name__)
        return ours

    def _stop(self, message: AIMessage) -> StopReason:
        metadata = message.response_metadata
        said = next((str(metadata[field]).lower() for field in _STOP_FIELDS if metadata.get(field)), "")
        if said == "model_context_window_exceeded":
            raise failure(self.name, "the reply ran past the context window")
        if said in _UNFINISHED:
            raise broken(self.name, f"it stopped with {said!r}")
        if not said and metadata.get("model_provider") in _ALWAYS_SAY:
            raise broken(self.name)
        return _STOPS.get(said, "end")


def _whole(chunk: AIMessageChunk) -> AIMessage:
    """LangChain completes a stream's broken JSON by guessing, so the arguments are read again here."""
    message = message_chunk_to_message(chunk)
    assert isinstance(message, AIMessage)
    calls: list[Any] = [read_call(c["id"], c["name"] or "", c["args"] or "") for c in chunk.tool_call_chunks]
    message.tool_calls = [call for call in calls if call["type"] == "tool_call"]
    message.invalid_tool_calls = [call for call in calls if call["type"] != "tool_call"]
    return message


def _turn(message: BaseMessage, pairs: list[Pair]) -> list[BaseMessage]:
    calls = [{"type": "tool_call", "id": pair.id, "name": pair.name, "args": pair.args} for pair in pairs]
    results = [pair.result.model_copy(update={"tool_call_id": pair.id}) for pair in pairs]
    if isinstance(message, AIMessage) and calls != message.tool_calls:
        # The content and the extras may hold the calls too, under their old ids.
        return [AIMessage(str(message.text), tool_calls=calls, id=None), *results]
    return [message.model_copy(), *results]
