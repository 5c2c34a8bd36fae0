"""What the OpenAI and Anthropic models share: settings, the request, retries and errors.

The SDK supplies credentials, connections, retries and the parsing of streams. The body is put together here
from turns that were encoded once, and replies stay plain JSON, so the SDK never walks a history.
"""

import asyncio
import importlib
import inspect
import json
import os
from abc import abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from typing import Any, ClassVar, Protocol

from langchain_core.messages import AIMessage, BaseMessage

from threadkeep.errors import UsageError
from threadkeep.models.base import Model, Prompt, ToolSpec
from threadkeep.models.clients import Clients
from threadkeep.models.errors import MissingKey, ModelError, ModelUnavailable, broken, failure
from threadkeep.models.guard import check_allowed
from threadkeep.models.history import History, IdRule, Pair
from threadkeep.models.layout import DraftReply
from threadkeep.models.prices import Listing, Price, listing
from threadkeep.models.replies import finished
from threadkeep.models.wire import Json, encode

MAX_RETRIES = 4
FIRST_RETRY_DELAY = 0.5

_OURS = {"background", "conversation", "input", "instructions", "messages", "model", "n"}
_OURS |= {"previous_response_id", "store", "stream", "system"}
_OPTIONS = {
    "extra_headers": "headers",
    "extra_query": "params",
    "max_retries": "max_retries",
    "timeout": "timeout",
}


class Assembler(Protocol):
    """Builds the JSON of a whole reply from a stream's events."""

    def add(self, event: Json) -> str | None:
        """Take an event, and return the text that it brought."""

    def whole(self) -> Json | None:
        """The reply, or None if the provider has not said that it is over."""


class Provider(Model):
    """A model behind one of the SDKs. A subclass translates to and from one API."""

    api: ClassVar[str]
    sdk: ClassVar[str]
    client_class: ClassVar[str]
    key_variable: ClassVar[str]
    path: ClassVar[str]
    history_field: ClassVar[str]
    id_rule: ClassVar[IdRule]
    assembler: ClassVar[Callable[[], Assembler]]
    request_options: ClassVar[Json] = {}

    def __init__(
        self,
        model: str,
        *,
        client: Any = None,
        price: Price | None = None,
        window: int | None = None,
        **settings: Any,
    ) -> None:
        """`client` is the SDK's async client, or a function that makes one for each event loop.

        `api_key`, `base_url`, `timeout`, `max_retries`, `extra_headers` and `extra_query` go to the SDK. Any
        other setting is a field of the request, and None leaves a field out.
        """
        if not isinstance(model, str) or not model.strip():
            raise UsageError(f"{type(self).__name__} needs a model's name, as in '{self.api}:NAME'.")
        self.model = model.strip()
        self.name = f"{self.api}:{self.model}"
        if not isinstance(price, Price | None) or not isinstance(window, int | None):
            raise UsageError(
                f"For {self.name}, price is a Price(input, output) and window a number of tokens."
            )
        self.price, self.window = price, window
        self._connection = _take(settings, "api_key", "base_url")
        url = self._connection.get("base_url") or getattr(client, "base_url", None)
        self._url = str(url or os.environ.get(f"{self.sdk.upper()}_BASE_URL", ""))
        if client is not None and self._connection:
            raise UsageError(f"{self.name} has a client, so set its api_key and base_url on that client.")
        options = _take(settings, *_OPTIONS)
        self._options = self.request_options | {_OPTIONS[key]: value for key, value in options.items()}
        self._settings: Json = _take(settings, "extra_body").get("extra_body", {}) | settings
        if refused := sorted(key for key in _OURS if self._settings.get(key)):
            raise UsageError(
                f"Remove {', '.join(refused)} from the settings of {self.name}: "
                "Threadkeep keeps the conversation itself, and sends it with each request."
            )
        try:
            encode(self._settings)
        except ValueError as error:
            raise UsageError(f"The settings of {self.name} must be JSON values: {error}") from error
        self._client = client
        self._clients = Clients()
        self._history: History[bytes] = History(self.id_rule)
        self._last_head: tuple[object, bytes] = (None, b"")
        self._origin = ""

    @abstractmethod
    def _fields(self, system: Sequence[str], tools: Sequence[ToolSpec], stream: bool) -> Json:
        """The fields of a request, apart from the model and the history."""

    @abstractmethod
    def _turn(self, message: BaseMessage, pairs: list[Pair]) -> list[Json]:
        """The API's messages for one turn."""

    @abstractmethod
    def _read(self, reply: Json) -> DraftReply:
        """Take a whole reply apart."""

    @abstractmethod
    def _make_client(self, sdk: Any, **arguments: Any) -> Any:
        """A new client, or `MissingKey`."""

    def listing(self) -> Listing:
        return listing(self.model, self.sdk, self._url)

    async def reply(self, prompt: Prompt) -> AIMessage:
        check_allowed(self.name)
        client = await self._connect()
        turns = list(filter(None, self._history.convert(prompt.uncopied, self._encode_turn)))
        reply = await self._complete(client, prompt, turns)
        with self._reading():
            draft = self._read(reply)
            message = draft.message(self._origin)
        return finished(message, self.sdk, draft.model or self.model, draft.stop)

    async def _complete(self, client: Any, prompt: Prompt, turns: list[bytes]) -> Json:
        stream = prompt.on_text is not None
        return await self._send(client, self._head(prompt, stream), turns, stream, prompt.on_text)

    def _encode_turn(self, message: BaseMessage, pairs: list[Pair]) -> bytes:
        return encode(self._turn(message, pairs))[1:-1]

    def _head(self, prompt: Prompt, stream: bool) -> bytes:
        """A request's fields as an unclosed JSON object. Most requests have those of the one before."""
        key = (tuple(text for text in prompt.system if text.strip()), tuple(prompt.tools), stream)
        last = self._last_head
        if last[0] != key:
            fields = {"model": self.model, **self._fields(*key), "stream": stream or None}
            if not fields.get("tools"):
                fields |= dict.fromkeys(("tools", "tool_choice", "parallel_tool_calls"))
            head = encode({name: value for name, value in fields.items() if value is not None})[:-1]
            last = self._last_head = (key, head)
        return last[1]

    async def _send(
        self,
        client: Any,
        head: bytes,
        turns: list[bytes],
        stream: bool,
        on_text: Callable[[str], None] | None,
    ) -> Json:
        if not turns:
            raise UsageError(f"{self.name} was given no message to reply to. Start with a user's message.")
        # One join, so that a long history is copied once.
        pieces = [b'%b,"%b":[%b' % (head, self.history_field.encode(), turns[0]), *turns[1:]]
        pieces[-1] += b"]}"
        body = b",".join(pieces)
        if not stream:
            response = await self._post(client, body, cast_to=importlib.import_module("httpx2").Response)
            with self._reading():
                return self._checked(json.loads(response.content))
        retries, attempt, shown = self._options.get("max_retries", client.max_retries), 0, False
        events_class = importlib.import_module(self.sdk).AsyncStream[object]
        while True:
            events = await self._post(client, body, cast_to=object, stream=True, stream_cls=events_class)
            assembler = type(self).assembler()
            try:
                async with events, aclosing(self._texts(events, assembler)) as texts:
                    async for text in texts:
                        if on_text:
                            shown = True
                            on_text(text)
                with self._reading():
                    if (reply := assembler.whole()) is None:
                        raise broken(self.name)
                    return self._checked(reply)
            except ModelUnavailable:
                # The SDK retries only until a stream opens. Text that was shown cannot be taken back.
                if shown or attempt >= retries:
                    raise
            await asyncio.sleep(FIRST_RETRY_DELAY * 2 ** min(attempt, 4))
            attempt += 1

    async def _post(self, client: Any, body: bytes, **how: Any) -> Any:
        sdk = importlib.import_module(self.sdk)
        # Middleware, and the clients for Azure and other clouds, read and rewrite the body.
        plain = type(client) is getattr(sdk, self.client_class) and not getattr(client, "middleware", None)
        payload = {"content": body} if plain else {"body": json.loads(body)}
        try:
            return await client.post(self.path, options=self._options, **payload, **how)
        except sdk.APIStatusError as error:
            raise failure(self.name, error.body or error.message, error.status_code) from error
        except sdk.APIConnectionError as error:
            raise ModelUnavailable(
                f"{self.name} got no answer from {client.base_url.host}: {error.message} "
                "Check the network and the address, or try again later."
            ) from error

    async def _texts(self, events: Any, assembler: Assembler) -> AsyncGenerator[str, None]:
        try:
            async for event in events:
                with self._reading():
                    text = assembler.add(event)
                if text:
                    yield text
        except ModelError:
            raise
        except Exception as error:
            body = getattr(error, "body", None)
            raise (failure(self.name, body) if body else broken(self.name, type(error).__name__)) from error

    def _checked(self, reply: Json) -> Json:
        if reply.get("error"):
            raise failure(self.name, reply)
        return reply

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise ModelError(
                f"{self.name} answered with something that is not a reply ({type(error).__name__}). "
                f"Check that its address serves {self.path}."
            ) from error

    async def _connect(self) -> Any:
        client = self._client
        if client is None or callable(client):
            client = self._clients.current()
            if client is None:
                # Importing an SDK takes about a second, in which the loop's other work can go on.
                await asyncio.to_thread(importlib.import_module, self.sdk)
                client = await self._clients.open(lambda: self._usable((self._client or self._new_client)()))
        if not self._origin:
            self._origin = f"{self.api} {self._usable(client).base_url.host}"
        return client

    def _new_client(self) -> Any:
        sdk = importlib.import_module(self.sdk)
        connection = dict(self._connection)
        # A key read from a file often ends in a newline, which no header may hold.
        key = connection.get("api_key", os.environ.get(self.key_variable, ""))
        if isinstance(key, str) and key != key.strip():
            connection["api_key"] = key.strip()
        return self._make_client(sdk, max_retries=MAX_RETRIES, **connection)

    def _usable(self, client: Any) -> Any:
        if not inspect.iscoroutinefunction(getattr(client, "post", None)):
            raise UsageError(
                f"{self.name} was given a {type(client).__name__} as its client. "
                f"Give it a {self.sdk}.{self.client_class}."
            )
        return client

    def _missing_key(self) -> MissingKey:
        return MissingKey(f"{self.name} needs an API key. Set the environment variable {self.key_variable}.")


def _take(settings: Json, *keys: str) -> Json:
    return {key: value for key in keys if (value := settings.pop(key, None)) is not None}
