"""The Chat Completions API, of OpenAI or of any compatible server."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from threadkeep.models.base import Prompt, ToolSpec
from threadkeep.models.errors import broken
from threadkeep.models.history import IdRule, Pair
from threadkeep.models.layout import DraftReply, arguments_of, layout_of
from threadkeep.models.openai_base import OpenAIProvider, usage_of
from threadkeep.models.parts import Attachment, content_of, flagged, role_of
from threadkeep.models.replies import StopReason
from threadkeep.models.wire import Json, encode, present

# Compatible servers put reasoning in these fields, and some need it back within a turn.
_REASONING = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
_STOPS: dict[str | None, StopReason] = {
    **dict.fromkeys((None, "stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_calls"), "end"),
    "length": "length",
    "content_filter": "refusal",
}
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}


class _Assembler:
    def __init__(self) -> None:
        self._reply: Json = {}
        self._message: Json = {}
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._calls: list[Json] = []
        self._open_calls: dict[int | None, Json] = {}
        self._finish: str | None = None

    def add(self, event: Json) -> str | None:
        self._reply |= present(event, "model", "usage")
        if not event.get("choices"):
            return None
        choice = event["choices"][0]
        self._finish = choice.get("finish_reason") or self._finish
        delta = choice.get("delta") or {}
        for key, value in present(delta, "content", "refusal", *_REASONING, "annotations").items():
            if isinstance(value, str):
                self._texts[key].append(value)
            elif isinstance(value, list):
                self._message.setdefault(key, []).extend(value)
            else:
                self._message[key] = value
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        return delta.get("content") or delta.get("refusal")

    def _add_to_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        call = self._open_calls.get(piece.get("index"))
        # Some servers give every call the same index, or none: there a name under a new id starts a call.
        if call is None or (function.get("name") and piece.get("id") and piece["id"] != call.get("id")):
            call = self._open_calls[piece.get("index")] = {"name": "", "pieces": []}
            self._calls.append(call)
        call |= present(piece, "id", "extra_content") | present(function, "name")
        call["pieces"].append(function.get("arguments") or "")

    def whole(self) -> Json | None:
        if self._finish is None:
            return None
        message = self._message | {key: "".join(texts) for key, texts in self._texts.items()}
        message["tool_calls"] = [
            call | {"function": {"name": call["name"], "arguments": "".join(call["pieces"])}}
            for call in self._calls
        ]
        return self._reply | {"choices": [{"message": message, "finish_reason": self._finish}]}


class OpenAIChat(OpenAIProvider):
    """A model on Chat Completions, at OpenAI or, with `base_url`, on any compatible server."""

    api = "openai-chat"
    path = "/chat/completions"
    history_field = "messages"
    id_rule = IdRule(r"[!-~]{1,40}", reusable=True)
    assembler = _Assembler

    def _fields(self, system: Sequence[str], tools: Sequence[ToolSpec], stream: bool) -> Json:
        functions = [{"type": "function", "function": vars(tool)} for tool in tools]
        return {
            "store": False,
            "stream_options": {"include_usage": True},
            **self._settings,
            **({} if stream else {"stream_options": None}),
            "tools": [*(self._settings.get("tools") or ()), *functions],
        }

    async def _complete(self, client: Any, prompt: Prompt, turns: list[bytes]) -> Json:
        if text := prompt.system_text:
            turns.insert(0, encode({"role": "system", "content": text}))
        return await super()._complete(client, prompt, turns)

    def _turn(self, message: BaseMessage, pairs: list[Pair]) -> list[Json]:
        role = "assistant" if isinstance(message, AIMessage) else role_of(message)
        if role != "assistant":
            return [{"role": role, "content": content_of(message, _attach)}]
        text = str(message.text)
        if not text and not pairs:
            return []
        reply: Json = {"role": "assistant", "content": text or None}
        for item in layout_of(message, len(pairs), self._origin)[0]:
            if item["type"] == "reasoning":
                reply |= present(item, *_REASONING)
            elif item["type"] == "call":
                pair = pairs[item["index"]]
                function = {"name": pair.name, "arguments": arguments_of(item, pair.args)}
                call = {"id": pair.id, "type": "function", "function": function}
                reply.setdefault("tool_calls", []).append(call | present(item, "extra_content"))
        return [reply, *_results(pairs)]

    def _read(self, reply: Json) -> DraftReply:
        choice = reply["choices"][0]
        message, finish = choice["message"], choice.get("finish_reason") or None
        if finish not in _STOPS:
            raise broken(self.name, f"it stopped with {finish!r}")
        stop = "refusal" if message.get("refusal") else _STOPS[finish]
        draft = DraftReply(reply.get("model"), stop, usage_of(reply, "prompt", "completion"))
        if reasoning := present(message, *_REASONING):
            draft.items.append({"type": "reasoning", **reasoning})
        if length := draft.text((message.get("content") or "") + (message.get("refusal") or "")):
            draft.items.append({"type": "text", "length": length, **present(message, "annotations")})
        for call in message.get("tool_calls") or ():
            name, arguments = call["function"]["name"], call["function"].get("arguments") or ""
            draft.call(call.get("id"), name, arguments, present(call, "extra_content"))
        return draft


def _results(pairs: list[Pair]) -> list[Json]:
    """A tool's message holds only text, so the results' attachments follow in a user's message."""
    messages: list[Json] = []
    attachments: list[Json] = []
    for pair in pairs:
        content = flagged(pair.result, content_of(pair.result, _attach))
        if not isinstance(content, str):
            texts = [block["text"] for block in content if block["type"] == "text"]
            if attached := [block for block in content if block["type"] != "text"]:
                attachments += [{"type": "text", "text": f"Returned by the tool call {pair.id}:"}, *attached]
                texts.append("[Its attachments follow.]")
            content = "\n".join(texts)
        messages.append({"role": "tool", "tool_call_id": pair.id, "content": content})
    return [*messages, {"role": "user", "content": attachments}] if attachments else messages


def _attach(part: Attachment) -> Json | None:
    if part.kind == "image" and part.location:
        return {"type": "image_url", "image_url": {"url": part.location, **present(vars(part), "detail")}}
    if part.kind == "file" and part.data:
        return {"type": "file", "file": {"filename": part.filename, "file_data": part.location}}
    if part.kind == "file" and part.file_id:
        return {"type": "file", "file": {"file_id": part.file_id}}
    if part.data and part.mime_type in _AUDIO_FORMATS:
        audio = {"data": part.data, "format": _AUDIO_FORMATS[part.mime_type]}
        return {"type": "input_audio", "input_audio": audio}
    return None
