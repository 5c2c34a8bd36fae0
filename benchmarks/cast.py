"""The model and tools of a workload, each in Threadkeep's form and in LangChain's."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import anthropic
import httpx2
import openai
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool

from benchmarks.script import playing
from tests.models.servers import KINDS, answer
from threadkeep import tool
from threadkeep.testing import FunctionModel

_MOCK = {"api_key": "none", "base_url": "http://api.test", "max_retries": 0}


@dataclass(frozen=True)
class Cast:
    """`api` names the SDK that the model goes through, if any. `tools` gives each tool's arguments."""

    api: str | None = None
    tools: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"lookup": {"page": int}})
    once: Sequence[str] = ()
    """The tools with an effect. The others only read."""
    approval: bool = False
    instructions: str | None = None

    def our_tools(self) -> list[Any]:
        return [
            tool(self.function(name), effect="once" if name in self.once else "read", approval=self.approval)
            for name in self.tools
        ]

    def stock_tools(self) -> list[StructuredTool]:
        return [
            StructuredTool.from_function(self.function(name, blocking=True), coroutine=self.function(name))
            for name in self.tools
        ]

    def our_model(self) -> Any:
        return KINDS[self.api]("m-1", client=self._client()) if self.api else FunctionModel(scripted)

    def stock_model(self) -> BaseChatModel:
        if self.api is None:
            return _ScriptedChat()
        if self.api == "anthropic":
            from langchain_anthropic import ChatAnthropic

            model = ChatAnthropic(model="m-1", max_tokens=1024, **_MOCK)
            vars(model)["_async_client"] = self._client()  # it takes no client as an argument
            return model
        from langchain_openai import ChatOpenAI

        responses = self.api == "openai"
        return ChatOpenAI(model="m-1", use_responses_api=responses, http_async_client=self._http(), **_MOCK)

    def function(self, name: str, *, blocking: bool = False) -> Callable[..., Any]:
        def call(**args: Any) -> str:
            return playing.get().result_of(name, args)

        async def acall(**args: Any) -> str:
            return call(**args)

        made: Any = call if blocking else acall
        made.__name__, made.__doc__ = name, f"Runs {name}."
        made.__annotations__ = dict(self.tools[name])
        made.__signature__ = inspect.Signature(
            [
                inspect.Parameter(arg, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
                for arg, kind in self.tools[name].items()
            ]
        )
        return made

    def _client(self) -> Any:
        sdk = anthropic.AsyncAnthropic if self.api == "anthropic" else openai.AsyncOpenAI
        return sdk(http_client=self._http(), **_MOCK)

    def _http(self) -> httpx2.AsyncClient:
        def serve(request: httpx2.Request) -> httpx2.Response:
            thread = playing.get()
            reply = thread.reply_to_request(request.content)
            body = answer(self.api, reply.text, *reply.calls())
            id = f"{thread.id}-{len(thread.texts)}"
            return httpx2.Response(200, json=body | {"id": id, "type": "message", "role": "assistant"})

        return httpx2.AsyncClient(transport=httpx2.MockTransport(serve))


def scripted(messages: Sequence[BaseMessage]) -> AIMessage:
    count = len(messages) - (messages[0].type == "system")
    return playing.get().reply_to(count, messages[-1].content).message()


class _ScriptedChat(BaseChatModel):
    """The least that `create_agent` accepts. It does not even convert the tools, as a real one would."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **_: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=scripted(messages))])

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return self._generate(messages)
