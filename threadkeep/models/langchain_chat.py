"""Any LangChain chat model, with the guarantees of our own."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any
from zlib import crc32

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    message_chunk_to_message,
)

from threadkeep.errors import UsageError
from threadkeep.models import thinking
from threadkeep.models.base import Model, Prompt, ToolSpec
from threadkeep.models.errors import (
    CallRefused,
    ContextOverflow,
    ModelError,
    ModelUnavailable,
    broken,
    failure,
)
from threadkeep.models.guard import check_allowed
from threadkeep.models.history import History, Pair, Rules
from threadkeep.models.parts import ATTACHMENTS_FOLLOW, RETURNED_BY, split
from threadkeep.models.prices import UNLISTED, Listing, listing
from threadkeep.models.replies import StopReason, finished, read_call, refused_call
from threadkeep.models.schemas import portable
from threadkeep.models.wire import encode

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
_ADDRESS_FIELDS = ("openai_api_base", "anthropic_api_url", "base_url", "api_base")
# LangChain's names for Claude's thinking, which depend on the integration and its `output_version`.
_THINKING = (*thinking.BLOCKS, "reasoning", "reasoning_content")
# The text goes to `on_text`, under the id that the reply will have, so LangGraph must not stream it too.
_QUIET = {"tags": ["nostream"]}


class LangChainModel(Model):
    """Adapts a `BaseChatModel`. Its own settings decide on retries, caching and storage."""

    def __init__(self, model: BaseChatModel) -> None:
        self.model = model
        self._model_name = str(
            getattr(model, "model_name", None) or getattr(model, "model", None) or type(model).__name__
        )
        self.name = f"langchain:{self._model_name}"
        self._history: History[thinking.SentTurn[list[BaseMessage]]] = History(
            Rules(r"[a-zA-Z0-9_-]{1,40}", late_system="openai" in type(model).__name__.lower())
        )
        self._bound: tuple[tuple[ToolSpec, ...], Any, int] = ((), model, 0)

    def listing(self) -> Listing:
        address = next(filter(None, (getattr(self.model, name, None) for name in _ADDRESS_FIELDS)), None)
        if address is None and "Ollama" in type(self.model).__name__:
            return UNLISTED
        return listing(self._model_name, None, address and str(address))

    async def reply(self, prompt: Prompt) -> AIMessage:
        check_allowed(self.name)
        contents = prompt.to_send()
        _, model, start = self._bind(contents.tools)
        system = contents.system
        turns, prefix = thinking.still_valid(
            self._history.convert(contents.messages, self._both_forms), crc32(encode(system), start)
        )
        messages = Prompt([message for turn in turns for message in turn], system).with_system()
        pieces = []
        try:
            async with aclosing(self._pieces(model, messages, bool(prompt.on_text))) as stream:
                async for piece in stream:
                    pieces.append(piece)
                    if prompt.on_text and piece.text:
                        prompt.on_text(str(piece.text))
        except CallRefused as error:
            return finished(refused_call(error), "langchain", self._model_name)
        if not pieces:
            raise broken(self.name)
        message = _whole(pieces[0] + pieces[1:]) if isinstance(pieces[0], AIMessageChunk) else pieces[-1]
        reply = finished(message, "langchain", self._model_name, self._stop(message))
        if _without_thinking(reply):
            reply.response_metadata[thinking.KEY] = prefix
        return reply

    def _both_forms(self, message: BaseMessage, pairs: list[Pair]) -> thinking.SentTurn[list[BaseMessage]]:
        first, *rest = _turn(message, pairs)
        whole = _digested([first, *rest])
        if thinking.is_bound(getattr(self.model, "thinking", None)) and (bare := _without_thinking(first)):
            prefix = message.response_metadata.get(thinking.KEY)
            return whole._replace(prefix=prefix, bare=_digested([bare, *rest]))
        return whole

    def _bind(self, tools: Sequence[ToolSpec]) -> tuple[object, Any, int]:
        """The tools, the model with them, and their checksum."""
        bound = self._bound
        if bound[0] != tuple(tools):
            functions = [{"type": "function", "function": dict(vars(tool))} for tool in portable(tools)]
            check = crc32(encode(functions)) if tools else 0
            try:
                model = self.model.bind_tools(functions) if tools else self.model
            except NotImplementedError:
                raise UsageError(f"{self.name} cannot call tools. Use a model with bind_tools.") from None
            bound = self._bound = (tuple(tools), model, check)
        return bound

    async def _pieces(
        self, model: Any, messages: list[BaseMessage], stream: bool
    ) -> AsyncGenerator[Any, None]:
        try:
            if stream:
                async with aclosing(model.astream(messages, _QUIET)) as pieces:
                    async for piece in pieces:
                        yield piece
            else:
                yield await model.ainvoke(messages, _QUIET)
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


def _without_thinking(message: BaseMessage) -> BaseMessage | None:
    """A reply of Claude's without its thinking, or None if it is not one that has any."""
    metadata = message.response_metadata
    if isinstance(message.content, str) or not (
        metadata.get("model_provider") == "anthropic" or "claude" in str(metadata.get("model_name"))
    ):
        return None
    kept = [b for b in message.content if isinstance(b, str) or b.get("type") not in _THINKING]
    return message.model_copy(update={"content": kept}) if len(kept) < len(message.content) else None


def _digested(messages: list[BaseMessage]) -> thinking.SentTurn[list[BaseMessage]]:
    said = [[m.type, m.content, getattr(m, "tool_calls", None), getattr(m, "status", None)] for m in messages]
    # Sorted, because a message that was stored and loaded may have its keys in another order.
    return thinking.SentTurn(
        messages, thinking.digest(json.dumps(said, sort_keys=True, default=str).encode())
    )


def _results(pairs: list[Pair]) -> list[BaseMessage]:
    """Not every model takes an attachment in a result, so those follow in a user's message."""
    results: list[BaseMessage] = []
    attachments: list[Any] = []
    for pair in pairs:
        text, attached = split(pair.result)
        update = {"tool_call_id": pair.id}
        if attached:
            update["content"] = f"{text}\n{ATTACHMENTS_FOLLOW}".lstrip()
            attachments += [{"type": "text", "text": RETURNED_BY.format(pair.id)}, *attached]
        results.append(pair.result.model_copy(update=update))
    return [*results, HumanMessage(attachments)] if attachments else results


def _turn(message: BaseMessage, pairs: list[Pair]) -> list[BaseMessage]:
    calls = [{"type": "tool_call", "id": pair.id, "name": pair.name, "args": pair.args} for pair in pairs]
    results = _results(pairs)
    if isinstance(message, AIMessage) and calls != message.tool_calls:
        # The content and the extras may hold the calls too, under their old ids.
        return [AIMessage(str(message.text), tool_calls=calls, id=None), *results]
    return [message.model_copy(), *results]
