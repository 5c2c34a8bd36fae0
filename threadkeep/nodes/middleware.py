"""Gives an agent made by LangChain's `create_agent` the registry and approvals. Needs `langchain`."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.config import get_config
from langgraph.errors import GraphDrained, GraphInterrupt
from langgraph.types import Command

from threadkeep.approvals.questions import wait
from threadkeep.calls.admission import Asked, unanswered
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.calls.executor import Executor
from threadkeep.calls.results import result_message, state_updates
from threadkeep.database.filters import check_choice
from threadkeep.database.ids import new_id
from threadkeep.errors import UsageError, needs_extra
from threadkeep.models import Prompt
from threadkeep.models.langchain_chat import LangChainModel
from threadkeep.nodes.metering import ask
from threadkeep.nodes.outages import sleep_through
from threadkeep.nodes.tools import MAX_PARALLEL_CALLS
from threadkeep.state.node import as_mapping
from threadkeep.state.signals import insist
from threadkeep.state.visit import VISIT
from threadkeep.tables.call_rows import Effect
from threadkeep.tools.decorator import by_name
from threadkeep.tools.langchain import LangChainSignature, adapted, agent_runtime
from threadkeep.tools.tool import Tool

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
except ModuleNotFoundError:
    raise UsageError(needs_extra("ThreadkeepMiddleware", "langchain")) from None

NAME = "ThreadkeepMiddleware"


class ThreadkeepMiddleware(AgentMiddleware[Any, Any, Any]):
    """Sends every tool call of the agent through the registry. The agent must be run by an App.

    `tools` are Threadkeep's, such as `tool(a_langchain_tool, approval=True)`. Each is added to the agent, or takes
    the place of its tool of that name. The agent's other tools are "once", with no approval, unless `effects`
    gives one another effect by its name. That is for tools that another middleware adds, as in a deep agent.
    """

    def __init__(
        self, tools: Collection[object] = (), *, effects: Mapping[str, Effect] | None = None
    ) -> None:
        self._effects = dict(effects or {})
        for name, effect in self._effects.items():
            check_choice(f"The effect of {name!r}", effect, ("read", "idempotent", "once"))
        self.registry_tools = by_name(tools)
        for tool in self.registry_tools.values():
            if tool.requires or tool.moves_to:
                raise UsageError(f"The tool {tool.name!r} names a Lifecycle's phases. Run it in a ToolsNode.")
        self.tools = [_offered(tool) for tool in self.registry_tools.values()]
        self._gated = {name for name, tool in self.registry_tools.items() if tool.approval}
        self._others: dict[str, tuple[BaseTool, Tool[..., Any]]] = {}

    def before_agent(self, state: Any, runtime: Any) -> None:
        RunContext.of({}, NAME)

    async def abefore_agent(self, state: Any, runtime: Any) -> None:
        """This makes a node, by which an App finds the tools that it may have to reconcile or undo."""
        RunContext.of(get_config(), NAME)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        scope = RunContext.of(get_config(), NAME)
        offered = [t for t in request.tools if isinstance(t, dict) or scope.allows(t.name)]
        model = _Metered(request.override(tools=offered), handler)
        try:
            reply = await ask(scope.budget, model, Prompt(request.messages))
        except Exception as error:
            await _sleep_unless_handled(scope, error, model._failure(error))
            raise
        scope.progress.outage = None
        # The keys of its calls follow from its id, which a cache or a provider may have given before.
        if reply.tool_calls:
            reply.id = new_id()
        return model.response

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        scope = RunContext.of(request.runtime.config, NAME)
        tool, task = self._tool_for(request), get_config()

        async def perform(args: dict[str, Any]) -> Any:
            try:
                return await _perform(request, args, tool, scope, self._gated)
            except (GraphInterrupt, GraphDrained) as pause:
                insist(pause, task)  # another middleware may turn every exception into a result
                raise

        if tool is None or request.tool is None:
            return await perform(request.tool_call["args"])
        # As the tool itself, the registry is inside every other middleware, so that none can repeat an effect.
        inner = _Registered(name=tool.name, description="", perform=perform)
        return await handler(request.override(tool=inner))

    def _tool_for(self, request: ToolCallRequest) -> Tool[..., Any] | None:
        name, source = request.tool_call["name"], request.tool
        if name in self.registry_tools or source is None:
            return self.registry_tools.get(name)
        if name not in self._others or self._others[name][0] is not source:
            tool = adapted(source, {"effect": self._effects.get(name, "once")})
            self._others[name] = source, replace(tool, only_runs_a_graph=_starts_a_sub_agent(source))
        return self._others[name][1]


async def _sleep_unless_handled(scope: RunContext, error: Exception, failure: Exception) -> None:
    """Sleep through an outage only if its error ends the task. A middleware around this one may have a fallback."""
    config = get_config()
    try:
        await sleep_through(scope, config, failure)
    except GraphInterrupt as raised:
        visit, pause = config["configurable"][VISIT], raised
        earlier = visit.on_error

        def on_error(ended_in: BaseException) -> None:
            if ended_in is error:
                raise pause from None
            if earlier:
                earlier(ended_in)

        visit.on_error = on_error


def _starts_a_sub_agent(tool: BaseTool) -> bool:
    """Whether it is a deep agent's `task`."""
    function = getattr(tool, "coroutine", None)
    return tool.name == "task" and getattr(function, "__module__", "").startswith("deepagents.")


class _Metered(LangChainModel, replayed=False):
    """One of the agent's own model calls, in the shape that a run's budget can hold and count.

    A replay answers for the chat model inside rather than for this, so that the agent still handles its reply.
    """

    response: ModelResponse[Any]

    def __init__(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> None:
        super().__init__(request.model)
        self._request, self._handler = request, handler

    async def reply(self, prompt: Prompt) -> AIMessage:
        self.response = await self._handler(self._request)
        return next((m for m in self.response.result if isinstance(m, AIMessage)), AIMessage(""))


class _Registered(BaseTool):
    perform: Callable[[dict[str, Any]], Awaitable[Any]]

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self.perform(input["args"])

    def _run(self) -> None:
        RunContext.of({}, NAME)


async def _perform(
    request: ToolCallRequest, args: Any, tool: Tool[..., Any] | None, scope: RunContext, gated: set[str]
) -> Any:
    site = NodeTask(request.runtime.config, as_mapping(request.state))
    name, provider_id = request.tool_call["name"], request.tool_call["id"]
    calls = _latest_calls(scope, site)
    matching = [place for place, call in enumerate(calls) if call.provider_id == provider_id]
    if len(matching) != 1:
        # Without an id of its own, the call could not be told from another after a restart.
        text = "Not run. Each call needs an id of its own. Make the calls one at a time."
        return ToolMessage(text, tool_call_id=provider_id or "", name=name, status="error")
    signature = tool.signature if tool and isinstance(tool.signature, LangChainSignature) else None
    injected = signature.injected if signature else ()
    given = {key: value for key, value in args.items() if key not in injected}
    asked = replace(calls[matching[0]], tool=name, args=given)
    if tool is None or not scope.allows(name):
        asked.refusal = f"There is no tool {name[:64]!r} in this run."
    elif matching[0] >= MAX_PARALLEL_CALLS:
        asked.refusal = f"One reply may make at most {MAX_PARALLEL_CALLS} calls."
    else:
        scope.tools.add(site.node, {name: tool})
        asked.gated_elsewhere = [] if tool.effect == "read" else _ids_of(gated, calls, but=asked)
    token = agent_runtime.set(request.runtime)
    try:
        [call] = await Executor.of(site.config).perform(
            [asked], {name: tool} if tool else {}, site, new=False
        )
    finally:
        agent_runtime.reset(token)
    if call.awaited:
        wait()
    Executor.of(site.config).ledger.told(call)
    if signature and call.status == "succeeded" and (results := signature.results(call.output)):
        return results[0] if len(results) == 1 else results
    return _with_updates(result_message(asked, call), dict(await state_updates(call, tool, scope, site)))


def _with_updates(message: ToolMessage, writes: dict[str, Any]) -> ToolMessage | Command[Any]:
    return (
        Command(update=writes | {"messages": [message, *writes.get("messages", ())]}) if writes else message
    )


def _ids_of(tools: set[str], calls: list[Asked], *, but: Asked) -> list[str]:
    return [call.id for call in calls if call.tool in tools and call.id != but.id]


def _latest_calls(scope: RunContext, site: NodeTask) -> list[Asked]:
    """The calls of the latest reply, even those that have been answered since."""
    messages = list(site.state["messages"])
    while messages and not isinstance(messages[-1], AIMessage):
        messages.pop()
    return unanswered(messages, scope.thread_id, f"{scope.run_id} {site.subgraph}")[1]


def _offered(tool: Tool[..., Any]) -> BaseTool:
    """The tool as the agent's model sees it. Calls never reach this object."""
    source = tool.signature.source if isinstance(tool.signature, LangChainSignature) else None
    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.signature.schema,
        return_direct=bool(source and source.return_direct),
    )
