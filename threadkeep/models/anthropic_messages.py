"""Anthropic's Messages API."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, UsageMetadata

from threadkeep.models.base import Prompt, ToolSpec
from threadkeep.models.errors import ModelError, broken, failure
from threadkeep.models.history import IdRule, Pair
from threadkeep.models.layout import KEY, DraftReply, layout_of
from threadkeep.models.parts import Attachment, content_of, role_of
from threadkeep.models.provider import Provider
from threadkeep.models.replies import StopReason, token_usage
from threadkeep.models.wire import Json, encode, present

MAX_TOKENS = 16_000
MAX_PAUSES = 20
# A longer reply may take over ten minutes, which Anthropic serves only as a stream.
_MAX_UNSTREAMED_TOKENS = 21_000
_STOPS: dict[str, StopReason] = {
    "end_turn": "end",
    "stop_sequence": "end",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "refusal": "refusal",
}
_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


class _Assembler:
    def __init__(self) -> None:
        self._reply: Json = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        self._over = False

    def add(self, event: Json) -> str | None:
        match event.get("type"):
            case "message_start":
                self._reply = event["message"]
                self._blocks = dict(enumerate(self._reply.get("content") or ()))
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
                return event["content_block"].get("text")  # type: ignore[no-any-return]
            case "content_block_delta":
                block, delta = self._blocks[event["index"]], event["delta"]
                for key, value in delta.items():
                    if key == "citation":
                        block["citations"] = [*(block.get("citations") or ()), value]
                    elif key != "type" and isinstance(value, str):
                        self._pieces[event["index"], key].append(value)
                return delta.get("text")  # type: ignore[no-any-return]
            case "message_delta":
                counted = {key: value for key, value in event.get("usage", {}).items() if value is not None}
                self._reply |= present(event["delta"], "stop_reason", "container")
                self._reply["usage"] = self._reply.get("usage", {}) | counted
            case "message_stop":
                self._over = True
        return None

    def whole(self) -> Json | None:
        if not self._over:
            return None
        cut = self._reply.get("stop_reason") not in ("end_turn", "stop_sequence", "tool_use", "pause_turn")
        for (index, key), pieces in self._pieces.items():
            block, text = self._blocks[index], "".join(pieces)
            if key != "partial_json":
                block[key] = (block.get(key) or "") + text
            elif text and not cut:
                try:
                    block["input"] = json.loads(text)
                except ValueError:
                    if block["type"] != "tool_use":
                        raise
                    block["input"] = text
        return self._reply | {"content": list(self._blocks.values())}


class Anthropic(Provider):
    """A model on the Messages API: `Anthropic("claude-sonnet-5-6", thinking={"type": "adaptive"})`."""

    api = sdk = "anthropic"
    client_class = "AsyncAnthropic"
    key_variable = "ANTHROPIC_API_KEY"
    path = "/v1/messages"
    history_field = "messages"
    id_rule = IdRule(r"[a-zA-Z0-9_-]{1,64}")
    assembler = _Assembler

    def _make_client(self, sdk: Any, **arguments: Any) -> Any:
        client = sdk.AsyncAnthropic(**arguments)
        if not (client.api_key or client.auth_token or client.credentials):
            raise self._missing_key()
        return client

    def _fields(self, system: Sequence[str], tools: Sequence[ToolSpec], stream: bool) -> Json:
        fields: Json = {"max_tokens": MAX_TOKENS, "cache_control": {"type": "ephemeral"}, **self._settings}
        sections: list[Json] = [{"type": "text", "text": text} for text in system]
        functions: list[Json] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in tools
        ]
        # A request may have four breakpoints. The top-level one follows the end of the history.
        for block in functions[-1:] + sections[:1] + sections[-1:]:
            block |= present(fields, "cache_control")
        return fields | {"system": sections or None, "tools": [*(fields.get("tools") or ()), *functions]}

    async def _complete(self, client: Any, prompt: Prompt, turns: list[bytes]) -> Json:
        if notes := [str(message.text) for message in prompt.uncopied if message.type == "system"]:
            prompt = replace(prompt, system=[*prompt.system, *notes])
        stream = bool(prompt.on_text) or (self._settings.get("max_tokens") or 0) > _MAX_UNSTREAMED_TOKENS
        head = self._head(prompt, stream)
        content: list[Json] = []
        usages = []
        request = (head, turns)
        for _ in range(MAX_PAUSES + 1):
            reply = await self._send(client, *request, stream, prompt.on_text)
            with self._reading():
                content += reply["content"]
                usages.append(reply.get("usage") or {})
                if reply["stop_reason"] != "pause_turn":
                    return reply | {"content": content, "usages": usages}
                if reply.get("container") and "container" not in self._settings:
                    head = self._head(prompt, stream) + b',"container":' + encode(reply["container"]["id"])
            request = (head, [*turns, encode({"role": "assistant", "content": content})])
        raise ModelError(f"{self.name} paused its turn over {MAX_PAUSES} times. Give it a smaller task.")

    def _turn(self, message: BaseMessage, pairs: list[Pair]) -> list[Json]:
        if message.type == "system":
            return []
        if not isinstance(message, AIMessage) and role_of(message) != "assistant":
            content = content_of(message, _attach)
            blank = isinstance(content, str) and not content.strip()
            return [{"role": "user", "content": "[An empty message.]" if blank else content}]
        layout, take = layout_of(message, len(pairs), self._origin)
        blocks = [_fill(item, take, pairs) for item in layout]
        if layout is not message.additional_kwargs.get(KEY, {}).get("items"):
            blocks = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
            blocks = blocks and _adopted_thinking(message) + blocks
        messages: list[Json] = [{"role": "assistant", "content": blocks}] if blocks else []
        return [*messages, {"role": "user", "content": list(map(_result, pairs))}] if pairs else messages

    def _read(self, reply: Json) -> DraftReply:
        stop = reply["stop_reason"]
        if stop == "model_context_window_exceeded":
            raise failure(self.name, "the reply ran past the context window")
        if stop not in _STOPS:
            raise broken(self.name, f"it stopped with {stop!r}")
        draft = DraftReply(reply.get("model"), _STOPS[stop], _usage(reply["usages"]))
        for block in reply["content"]:
            if block["type"] == "text":
                if length := draft.text(block["text"]):
                    draft.items.append({"type": "text", "length": length, **present(block, "citations")})
            elif block["type"] == "tool_use":
                extras = present(block, "caller", "toolset_name")
                if extras.get("caller") == {"type": "direct"}:
                    del extras["caller"]
                draft.call(block.get("id"), block["name"], block["input"], extras)
            else:
                draft.items.append(block)
        # The API refuses a message that ends in thinking.
        while draft.items and draft.items[-1]["type"] in ("thinking", "redacted_thinking"):
            draft.items.pop()
        return draft


def _usage(usages: list[Json]) -> UsageMetadata:
    total: Counter[str] = Counter()
    for usage in usages:
        for key, value in (usage | (usage.get("output_tokens_details") or {})).items():
            if isinstance(value, int):
                total[key] += value
    read, written = total["cache_read_input_tokens"], total["cache_creation_input_tokens"]
    return token_usage(
        total["input_tokens"] + read + written,
        total["output_tokens"],
        cache_read=read,
        cache_write=written,
        reasoning=total["thinking_tokens"],
    )


def _adopted_thinking(message: BaseMessage) -> list[Json]:
    """LangChain's own Anthropic model leaves a reply's thinking in its content."""
    return [
        {"type": block["type"], **{key: block.get(key, "") for key in keys}}
        for block in (message.content if isinstance(message.content, list) else ())
        if isinstance(block, dict)
        for kind, keys in (("thinking", ("thinking", "signature")), ("redacted_thinking", ("data",)))
        if block.get("type") == kind and block.get(keys[-1])
    ]


def _fill(item: Json, take: Callable[[int], str], pairs: list[Pair]) -> Json:
    if item["type"] == "text":
        return {"type": "text", "text": take(item["length"]), **present(item, "citations")}
    if item["type"] == "call":
        pair = pairs[item["index"]]
        call = {"type": "tool_use", "id": pair.id, "name": pair.name, "input": pair.args}
        return call | present(item, "caller", "toolset_name")
    return item


def _result(pair: Pair) -> Json:
    block = {"type": "tool_result", "tool_use_id": pair.id, "content": content_of(pair.result, _attach)}
    if pair.result.status == "error":
        return block | {"is_error": True, "content": block["content"] or "Error"}
    return block


def _attach(part: Attachment) -> Json | None:
    if part.kind not in ("image", "file"):
        return None
    if part.file_id:
        source = {"type": "file", "file_id": part.file_id}
    elif part.url:
        source = {"type": "url", "url": part.url}
    elif part.data and part.mime_type in (*_IMAGE_TYPES, "application/pdf"):
        source = {"type": "base64", "media_type": part.mime_type, "data": part.data}
    else:
        return None
    return {"type": "image" if part.kind == "image" else "document", "source": source}
