"""What the OpenAI and Anthropic models share: settings, the request, retries and errors.

The SDK supplies credentials, connections and time limits. The body is put together here
from turns that were encoded once, and replies stay plain JSON, so the SDK never walks a history.
"""

import asyncio
import importlib
import inspect
import json
import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from typing import Any, ClassVar, Protocol

from langchain_core.messages import AIMessage, BaseMessage

from threadkeep.errors import UsageError
from threadkeep.models import retries
from threadkeep.models.base import Contents, Model, Prompt, ToolSpec
from threadkeep.models.clients import Clients
from threadkeep.models.errors import CallRefused, MissingKey, ModelError, ModelUnavailable, broken, failure
from threadkeep.models.guard import check_allowed
from threadkeep.models.history import History, Pair, Rules
from threadkeep.models.hosts import is_local
from threadkeep.models.layout import DraftReply
from threadkeep.models.prices import Listing, Price, listing
from threadkeep.models.replies import finished, refused_call
from threadkeep.models.schemas import portable
from threadkeep.models.sse import events_of
from threadkeep.models.wire import Json, encode

MAX_RETRIES = 4

_OURS = {"background", "conversation", "input", "instructions", "messages", "model", "n"}
_OURS |= {"previous_response_id", "store", "stream", "system"}
_OPTIONS = {"extra_headers": "headers", "extra_query": "params", "timeout": "timeout"}
_MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)

OnText = Callable[[str], None] | None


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

        `api_key`, `base_url`, `timeout`, `max_retries`, `extra_headers` and `extra_query` are as in the SDK.
        Any other setting is a field of the request, and None leaves a field out.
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
        self._retries: int | None = settings.pop("max_retries", None)
        options = {_OPTIONS[key]: value for key, value in _take(settings, *_OPTIONS).items()}
        self._options = self.request_options | options | {"max_retries": 0}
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
        self._last_head: tuple[object, bytes] = (None, b"")
        self._last_tools: tuple[object, list[ToolSpec]] = ((), [])
        self._origin = ""

    @abstractmethod
    def _adapt_to(self, client: Any) -> Rules:
        """Adapt to the server at `_url`, before the first request, and say what history it takes."""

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
        try:
            reply = await self._complete(client, prompt.to_send(), prompt.on_text)
        except CallRefused as error:
            return finished(refused_call(error), self.sdk, self.model)
        with self._reading():
            draft = self._read(reply)
            message = draft.message(self._origin)
        return finished(message, self.sdk, draft.model or self.model, draft.stop)

    async def _complete(self, client: Any, contents: Contents, on_text: OnText) -> Json:
        stream = on_text is not None
        turns = self._history.convert(contents.messages, self._encode_turn)
        head = self._head(contents.system, contents.tools, stream)
        return await self._send(client, head, turns, stream, on_text)

    def _encode_turn(self, message: BaseMessage, pairs: list[Pair]) -> bytes:
        return encode(self._turn(message, pairs))[1:-1]

    def _head(self, system: Sequence[str], tools: Sequence[ToolSpec], stream: bool) -> bytes:
        """A request's fields as an unclosed JSON object. Most requests have those of the one before."""
        key = (tuple(text for text in system if text.strip()), tuple(tools), stream)
        last, known = self._last_head, self._last_tools
        if last[0] != key:
            if known[0] != key[1]:
                known = self._last_tools = (key[1], portable(tools))
            fields = {"model": self.model, **self._fields(key[0], known[1], stream), "stream": stream or None}
            if not fields.get("tools"):
                fields |= dict.fromkeys(("tools", "tool_choice", "parallel_tool_calls"))
            head = encode({name: value for name, value in fields.items() if value is not None})[:-1]
            last = self._last_head = (key, head)
        return last[1]

    async def _send(
        self, client: Any, head: bytes, turns: list[bytes], stream: bool, on_text: OnText
    ) -> Json:
        if not turns:
            raise UsageError(f"{self.name} was given no message to reply to. Start with a user's message.")
        # One join, so that a long history is copied once.
        pieces = [b'%b,"%b":[%b' % (head, self.history_field.encode(), turns[0]), *turns[1:]]
        pieces[-1] += b"]}"
        body = b",".join(pieces)
        attempt, most = 0, client.max_retries if self._retries is None else self._retries

        def show(text: str) -> None:
            nonlocal most
            if on_text:
                most = 0  # text that was shown cannot be taken back
                on_text(text)

        while True:
            try:
                return await (self._streamed(client, body, show) if stream else self._whole(client, body))
            except ModelError as error:
                if attempt >= most or (seconds := retries.delay(error, attempt, client)) is None:
                    raise
            await asyncio.sleep(seconds)
            attempt += 1

    async def _whole(self, client: Any, body: bytes) -> Json:
        response = await self._post(client, body, cast_to=importlib.import_module("httpx2").Response)
        with self._reading():
            return self._checked(json.loads(response.content))

    async def _streamed(self, client: Any, body: bytes, show: Callable[[str], None]) -> Json:
        events_class = importlib.import_module(self.sdk).AsyncStream[object]
        stream = await self._post(client, body, cast_to=object, stream=True, stream_cls=events_class)
        assembler = type(self).assembler()
        async with stream, aclosing(events_of(self.name, stream)) as events:
            async for event in events:
                try:
                    text = assembler.add(event)
                except _MALFORMED as error:
                    raise self._not_a_reply(error) from error
                if text:
                    show(text)
        with self._reading():
            if (reply := assembler.whole()) is None:
                raise broken(self.name)
            return self._checked(reply)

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

    def _checked(self, reply: Json) -> Json:
        if reply.get("error"):
            raise failure(self.name, reply)
        return reply

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except _MALFORMED as error:
            raise self._not_a_reply(error) from error

    def _not_a_reply(self, error: Exception) -> ModelError:
        return ModelError(
            f"{self.name} answered with something that is not a reply ({type(error).__name__}). "
            f"Check that its address serves {self.path}."
        )

    async def _connect(self) -> Any:
        client = self._client
        if client is None or callable(client):
            client = self._clients.current()
            if client is None:
                # Importing an SDK takes about a second, in which the loop's other work can go on.
                await asyncio.to_thread(importlib.import_module, self.sdk)
                client = await self._clients.open(lambda: self._usable((self._client or self._new_client)()))
        if not self._origin:
            self._url = str(self._usable(client).base_url)
            self._history: History[Any] = History(self._adapt_to(client))
            self._origin = f"{self.api} {client.base_url.host}"
        return client

    def _new_client(self) -> Any:
        sdk = importlib.import_module(self.sdk)
        connection = dict(self._connection)
        # A key read from a file often ends in a newline, which no header may hold.
        key = connection.get("api_key", os.environ.get(self.key_variable, ""))
        if isinstance(key, str) and key != key.strip():
            connection["api_key"] = key.strip()
        try:
            return self._make_client(sdk, max_retries=MAX_RETRIES, **connection)
        except MissingKey:
            if not is_local(self._url):
                raise
        # A local server needs no key, but the SDKs send nothing without one.
        return self._make_client(sdk, max_retries=MAX_RETRIES, **connection | {"api_key": "none"})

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
