"""A LangChain tool as a registry tool, with its injected arguments, artifacts and commands."""

import asyncio
import base64
import copy
import inspect
import json
import logging
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import partial, wraps
from typing import Any, NoReturn

from langchain_core.messages import ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.config import get_config
from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import get_runtime
from langgraph.types import Command
from pydantic import BaseModel, create_model
from pydantic_core import to_json

from threadkeep._compat.langchain import (
    TOOL_MESSAGE_BLOCK_TYPES,
    UNNAMED_ARGUMENT,
    Injector,
    ToolOutputMixin,
    is_async_tool,
    set_tool_functions,
    tool_functions,
)
from threadkeep.errors import ThreadkeepError, UsageError
from threadkeep.state.serde import Serializer
from threadkeep.tools.arguments import Arguments, Validator
from threadkeep.tools.blocks import blocks_in, within_limit
from threadkeep.tools.call import Call
from threadkeep.tools.errors import ReportedError, ToolError
from threadkeep.tools.failures import looks_cut_off
from threadkeep.tools.foreign import SchemaSignature, foreign
from threadkeep.tools.lazy import afinished, finished
from threadkeep.tools.outcomes import MAX_RESULT, SHOWN, recordable, shortened
from threadkeep.tools.shapes import Shape
from threadkeep.tools.tool import Options, Tool

log = logging.getLogger("threadkeep")

Result = ToolMessage | Command[Any]

agent_runtime: ContextVar[ToolRuntime[Any, Any] | None] = ContextVar("agent_runtime", default=None)
"""What LangChain's own tool node would have given the tool, when a call comes from there."""
_call: ContextVar[Call] = ContextVar("call")


def current_call() -> Call:
    """The `Call` that the running LangChain tool serves. Send its `key` to the other system."""
    try:
        return _call.get()
    except LookupError:
        raise UsageError("current_call() works inside a LangChain tool that an App runs.") from None


def adapted(source: BaseTool, options: Options) -> Tool[..., Any]:
    signature = LangChainSignature(source)
    runner = copy.copy(source)
    _keep_values(runner, source)
    runner.handle_tool_error = partial(_failed, source.handle_tool_error)
    runner.handle_validation_error = False  # the arguments are checked already, so the tool itself raised it

    def run(call: Call) -> Any:
        token = _call.set(call)
        try:
            return signature.recorded(runner.invoke(request := signature.request(call)), request["id"])
        finally:
            _call.reset(token)

    async def arun(call: Call) -> Any:
        token = _call.set(call)
        try:
            return signature.recorded(await runner.ainvoke(request := signature.request(call)), request["id"])
        finally:
            _call.reset(token)

    # A blocking tool gets one of our threads, so that its outcome is still learned after a timeout.
    is_async = is_async_tool(source)
    named: Options = {"name": source.name, "description": source.description}
    return replace(foreign(arun if is_async else run, signature, named | options), updater=signature.updates)


def _keep_values(runner: BaseTool, source: BaseTool) -> None:
    """Convert a result before LangChain does, which takes the `str` of a table or a generator."""
    # The source's, so that a method which calls another gets that one's own result.
    run, arun = tool_functions(source)

    def converted(response: Any) -> Any:
        if runner.response_format != "content_and_artifact":
            return _content(response, None, runner.name)
        if isinstance(response, tuple) and len(response) == 2:
            return _content(response[0], response[1], runner.name), response[1]
        return response

    @wraps(run)
    def blocking(*args: Any, **kwargs: Any) -> Any:
        response = finished(run(*args, **kwargs))
        return converted(asyncio.run(response) if inspect.iscoroutine(response) else response)

    @wraps(arun)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return converted(await afinished(arun(*args, **kwargs)))

    set_tool_functions(runner, blocking, awaited)


def _content(response: Any, artifact: Any, name: str) -> Any:
    """What a tool's function returned, in a form that LangChain passes on unchanged."""
    items = response if isinstance(response, list) and response else [response]
    if isinstance(response, str) or all(isinstance(item, ToolOutputMixin) for item in items):
        return response
    data = recordable(response)
    if blocks_in(data) or (agent_runtime.get() and _has_providers_blocks(data)):
        content = data if isinstance(data, list) else [data]
        return ToolMessage(content, artifact=artifact, tool_call_id=_call_id(current_call()), name=name)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def _has_providers_blocks(data: Any) -> bool:
    """Whether LangChain's own agent would send this as blocks, such as Anthropic's search results."""
    if not isinstance(data, list) or not data:
        return False
    return all(isinstance(item, dict) and item.get("type") in TOOL_MESSAGE_BLOCK_TYPES for item in data)


def _call_id(call: Call) -> Any:
    runtime = agent_runtime.get()
    return runtime.tool_call_id if runtime else call.key


class LangChainSignature(SchemaSignature):
    """What goes into a LangChain tool, and what comes out of it as the registry keeps it."""

    def __init__(self, source: BaseTool) -> None:
        super().__init__(convert_to_openai_function(source).get("parameters") or {})
        self.source = source
        self._injector = Injector(source)
        self.injected = self._injector.names
        model = source.args_schema or source.tool_call_schema
        self._validator: Validator | None = None
        if isinstance(model, type) and issubclass(model, BaseModel) and UNNAMED_ARGUMENT not in self._names:
            self._open = model.model_config.get("extra") == "allow"
            left_out: dict[str, Any] = dict.fromkeys(self.injected & model.model_fields.keys(), (Any, None))
            self._model = create_model(model.__name__, __base__=model, **left_out) if left_out else model
            schema = self.schema | {"additionalProperties": self._open}
            self._validator = Validator(Shape(schema), self._validated, self._values)
        self._serde = Serializer()
        self._serde.declared.add_code(tool_functions(source)[0])
        self._serde.declared.add_code(source)

    @property
    def _names(self) -> set[str]:
        return set(self.schema["properties"])

    def parse(self, given: dict[str, Any]) -> Arguments:
        if self._validator is None:
            return super().parse(given)
        if unknown := given.keys() & self.injected if self._open else given.keys() - self._names:
            raise ValueError(f"there is no argument {min(unknown)[:64]!r}")
        return self._validator.parse(given)

    def bind(self, data: dict[str, Any], call: Call) -> dict[str, Any]:
        if self._validator is None:
            return super().bind(data, call)
        self._validator.load(data)
        return {"call": call}

    def _values(self, model: BaseModel) -> dict[str, Any]:
        return {name: value for name, value in model if name not in self.injected}

    def _validated(self, data: dict[str, Any]) -> Any:
        try:
            return self._model.model_validate(copy.deepcopy(data))
        except Exception:
            if not self.injected:
                raise
        # A validator may need an injected value, which is not known yet. This schema has the types alone.
        types: Any = self.source.tool_call_schema
        return types.model_validate(copy.deepcopy(data))

    def request(self, call: Call) -> Any:
        """The call as LangChain's tool node would pass it."""
        request: Any = {"type": "tool_call", "name": self.source.name, "args": copy.deepcopy(call.args)}
        runtime = agent_runtime.get()
        request["id"] = _call_id(call)
        if not self._injector.is_needed:
            return request
        if runtime is None:
            graph = get_runtime()
            runtime = ToolRuntime(call.state, call.context, {}, graph.stream_writer, call.key, graph.store)
        return self._injector.inject(request, replace(runtime, config=get_config()))

    def recorded(self, returned: Any, call_id: str) -> Any:
        """Text as it is. Anything richer is packed beside its text, so that a restart gives it back the same."""
        results = returned if isinstance(returned, list) else [returned]
        own = next((m for result in results for m in _messages(result) if _answers(m, call_id)), None)
        text = "" if own is None else str(own.text)
        if own is returned and own.status == "error":
            raise ReportedError(text)
        content = "" if own is None else own.content
        blocks = blocks_in(content)
        if own is returned and own.artifact is None and (blocks or isinstance(content, str)):
            return content
        if isinstance(content, list) and not blocks:
            text = json.dumps(recordable(content), ensure_ascii=False)
        shown = within_limit(blocks) if blocks else shortened(text, MAX_RESULT // 20)
        record = {SHOWN: shown, "id": call_id}
        try:
            # The blocks are packed as well, in base64, which takes a third more.
            room = MAX_RESULT // 2 + (len(to_json(shown)) * 4 // 3 if blocks else 0)
            return record | {"packed": self._packed(results, room)}
        except ThreadkeepError as error:
            if own is returned:  # Its artifact is of a class that cannot be loaded, or it is too large.
                log.warning(
                    "Only the content of the tool %r's result was stored: %s", self.source.name, error
                )
                return content
            return record | {"lost": str(error)}

    def results(self, output: Any) -> list[Result] | None:
        """What the tool returned, if `output` holds more than its text."""
        if not (isinstance(output, dict) and SHOWN in output):
            return None
        if "lost" in output:
            raise UsageError(
                f"The tool {self.source.name!r} ran, but what it returned cannot be stored: {output['lost']}"
            )
        loaded = self._serde.loads_typed(("msgpack", base64.b64decode(output["packed"])))
        return [Command(**result) if isinstance(result, dict) else result for result in loaded]

    def updates(self, call: Call) -> dict[str, Any]:
        """What the tool's commands write, apart from its own result."""
        writes: dict[str, Any] = {}
        if isinstance(call.output, dict) and SHOWN in call.output:
            for result in self.results(call.output) or ():
                if isinstance(result, Command) and (result.goto or result.graph):
                    raise UsageError(
                        f"The tool {self.source.name!r} ran, and returned a Command that goes to another node, "
                        "which ToolsNode does not follow."
                    )
                if isinstance(result, Command):
                    writes |= {name: v for name, v in dict(result.update or ()).items() if name != "messages"}
                if others := [m for m in _messages(result) if not _answers(m, call.output["id"])]:
                    writes["messages"] = [*writes.get("messages", ()), *others]
        return writes

    def _packed(self, results: list[Result], room: int) -> str:
        parts = [
            {"update": r.update, "goto": r.goto, "graph": r.graph} if isinstance(r, Command) else r
            for r in results
        ]
        packed = base64.b64encode(self._serde.dumps_typed(parts)[1]).decode()
        if len(packed) > room:
            raise UsageError(f"It is over the limit of {room:,} characters. Return less.")
        return packed


def _messages(result: Any) -> list[Any]:
    if not isinstance(result, Command):
        return [result]
    messages = dict(result.update or ()).get("messages", [])
    return convert_to_messages(messages if isinstance(messages, list) else [messages])


def _answers(message: Any, call_id: str) -> bool:
    return isinstance(message, ToolMessage) and message.tool_call_id == call_id


def _failed(handler: bool | str | Callable[[ToolException], Any] | None, error: ToolException) -> NoReturn:
    """A `ToolException` says that nothing happened. The tool's own handler words it for the model.

    LangChain's tools often wrap every error in one, so it is not believed of a request that went unanswered.
    """
    if looks_cut_off(error):
        raise error
    text = handler(error) if callable(handler) else handler if handler and isinstance(handler, str) else error
    raise ToolError(str(text)) from error
