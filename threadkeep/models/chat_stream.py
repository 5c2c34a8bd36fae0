"""Puts a streamed reply of Chat Completions together, as the server would have sent it whole."""

from collections import defaultdict
from typing import Any

from threadkeep.models.wire import Json, present

REASONING = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
"""Compatible servers put reasoning in these fields, and some need it back within a turn."""
_FIELDS = {"annotations", "refusal", "tool_calls", *REASONING}


def reasoning_in(message: Json) -> Json:
    """DeepSeek needs its `reasoning_content` back even when that is empty."""
    empty = {"reasoning_content": ""} if message.get("reasoning_content") == "" else {}
    return empty | present(message, *REASONING)


def read_content(content: Any) -> tuple[str, str]:
    """The text, and the thinking that Mistral sends beside it in a list."""
    if not isinstance(content, list):
        return content or "", ""
    thoughts = (read_content(chunk["thinking"])[0] for chunk in content if "thinking" in chunk)
    return "".join(chunk.get("text", "") for chunk in content), "".join(thoughts)


class ChatAssembler:
    def __init__(self) -> None:
        self._reply: Json = {}
        self._message: Json = {}
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._details: list[Json] = []
        self._calls: list[Json] = []
        self._open_calls: dict[int | None, Json] = {}
        self._finish: str | None = None
        self._counted = False

    def add(self, event: Json) -> str | None:
        if model := event.get("model"):
            self._reply["model"] = model
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self._reply["usage"] = usage
        if not event.get("choices"):
            # Some servers give no finish reason. The closing event, which has only usage, then ends the reply.
            self._counted = bool(event.get("usage") and (self._texts or self._calls))
            return None
        choice, self._counted = event["choices"][0], False
        self._finish = choice.get("finish_reason") or self._finish
        delta = choice.get("delta") or {}
        text, thinking = read_content(delta.get("content"))
        if text:
            self._texts["content"].append(text)
        if thinking:
            self._texts["thinking"].append(thinking)
        for key, value in delta.items():
            if key in _FIELDS and (value or (key, value) == ("reasoning_content", "")):
                self._add_to_field(key, value)
        return text or delta.get("refusal")

    def _add_to_field(self, key: str, value: Any) -> None:
        if key == "tool_calls":
            for piece in value:
                self._add_to_call(piece)
        elif key == "reasoning_details":
            for piece in value:
                self._add_to_details(piece)
        elif isinstance(value, str):
            self._texts[key].append(value)
        elif isinstance(value, list):
            self._message.setdefault(key, []).extend(value)
        else:
            self._message[key] = value

    def _add_to_details(self, piece: Json) -> None:
        """OpenRouter streams a block of reasoning in pieces, and its signature fits only the whole."""
        last = self._details[-1] if self._details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
        same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
        if field and same and not (last.get("signature") and piece.get(field)):
            text = (last.get(field) or "") + (piece.get(field) or "")
            last |= present(piece, *piece) | {field: text}
        else:
            self._details.append(dict(piece))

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
        if self._finish is None and not self._counted:
            return None
        message = self._message | {key: "".join(texts) for key, texts in self._texts.items()}
        if thinking := message.pop("thinking", None):
            message["content"] = [{"thinking": thinking}, {"text": message.get("content", "")}]
        message["reasoning_details"] = self._details
        message["tool_calls"] = [
            call | {"function": {"name": call["name"], "arguments": "".join(call["pieces"])}}
            for call in self._calls
        ]
        return self._reply | {"choices": [{"message": message, "finish_reason": self._finish}]}
