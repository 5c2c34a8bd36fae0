"""The nodes that take the model's calls through approval and run them."""

from collections.abc import Collection, Mapping
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from threadkeep.approvals.questions import wait
from threadkeep.calls.admission import Asked, unanswered
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.calls.executor import Executor
from threadkeep.calls.results import phase_field, result_message, state_updates
from threadkeep.errors import UsageError
from threadkeep.nodes.common import messages_of, update
from threadkeep.state.node import Node, as_mapping
from threadkeep.tools.decorator import by_name
from threadkeep.tools.tool import Tool

MAX_PARALLEL_CALLS = 256


def has_calls(state: Any) -> bool:
    """For a conditional edge: whether the model's last reply has calls that wait for a result."""
    return bool(unanswered(messages_of(as_mapping(state), "has_calls"), "", "")[1])


class CallsNode(Node):
    def __init__(self, name: str, tools: Collection[object], then: str | None) -> None:
        self.name = name
        self.tools = by_name(tools)
        self.then = then
        self.ends = (then,) if then else ()

    def _calls(self, scope: RunContext, site: NodeTask) -> tuple[list[Asked], bool]:
        """The calls to deal with, and whether they are known not to be in the registry yet."""
        scope.tools.add(site.node, self.tools)
        messages = messages_of(site.state, type(self).__name__)
        reply, calls = unanswered(messages, scope.thread_id, f"{scope.run_id} {site.subgraph}")
        made_in = scope.replies.pop(reply or "", None)
        if made_in == site.task:
            raise UsageError(
                "A model's reply must be saved before its calls run, or a restart would repeat them. Make the "
                "model and the tools separate nodes."
            )
        moving: set[str] = set()
        for place, call in enumerate(calls):
            if (tool := self.tools.get(call.tool)) is None or not scope.allows(call.tool):
                offered = ", ".join(filter(scope.allows, self.tools)) or "none"
                call.refusal = f"There is no tool {call.tool[:64]!r} in this run. The tools are: {offered}."
            elif place >= MAX_PARALLEL_CALLS:
                call.refusal = f"One reply may make at most {MAX_PARALLEL_CALLS} calls."
            elif (tool.requires or tool.moves_to) and not call.refusal:
                call.refusal = _wrong_phase(tool, scope, site.state, moving)
        return calls, made_in is not None


class ToolsNode(CallsNode):
    """Runs the calls in the model's last reply, all at once, and adds their results to `messages`.

    A call that needs approval pauses the run here, and the reply's other effects wait for the decision. With
    `then`, the node goes there next.
    """

    waits_itself = True

    def __init__(self, tools: Collection[object], *, then: str | None = None) -> None:
        super().__init__("tools", tools, then)
        self._commit_first = {
            name
            for name, tool in self.tools.items()
            if tool.effect in ("once", "idempotent")
            and not (tool.key or (tool.approval and tool.approval.asks_code))
        }

    def commits_first(self, reply: AIMessage) -> bool:
        """Whether each of the reply's calls is put on record before anything is done about it."""
        return bool(reply.tool_calls) and all(call["name"] in self._commit_first for call in reply.tool_calls)

    async def run(self, state: Mapping[str, Any], config: RunnableConfig) -> Command[Any]:
        scope, site = RunContext.of(config, "ToolsNode"), NodeTask(config, state)
        asked, new = self._calls(scope, site)
        if not new:
            await scope.batch.landed()
        calls = await Executor.of(config).perform(asked, self.tools, site, new=new)
        await scope.batch.landed()  # if no call ran
        if any(call.awaited for call in calls):
            wait()
        writes: list[tuple[str, Any]] = [("messages", list(map(result_message, asked, calls)))]
        for call in calls:
            writes.extend(await state_updates(call, self.tools.get(call.tool), scope, site))
        for call in calls:
            Executor.of(config).ledger.told(call)
        return update(scope, site, writes, self.then)


class ApprovalNode(CallsNode):
    """Pauses until every call in the model's last reply that needs approval has been decided.

    `ToolsNode` starts reads at once, and a gated call as soon as it is approved. Put this node before it so that
    none of a reply's calls starts until all are decided.
    """

    def __init__(self, tools: Collection[object], *, then: str | None = None) -> None:
        super().__init__("approval", tools, then)

    async def run(self, state: Mapping[str, Any], config: RunnableConfig) -> Command[Any]:
        scope, site = RunContext.of(config, "ApprovalNode"), NodeTask(config, state)
        asked, new = self._calls(scope, site)
        gated = [one for one in asked if (tool := self.tools.get(one.tool)) and (tool.approval or not new)]
        calls = await Executor.of(config).admit(gated, self.tools, site, new=new)
        for call in calls:
            if not call.version:
                await Executor.of(config).ledger.save(call)
        if any(call.status == "pending" for call in calls):
            wait()
        return update(scope, site, [], self.then)


def _wrong_phase(
    tool: Tool[..., Any], scope: RunContext, state: Mapping[str, Any], moving: set[str]
) -> str | None:
    """Why the lifecycle forbids the call. `moving` collects the fields that the reply's earlier calls move."""
    name, lifecycle = phase_field(tool, tool.moves_to or next(iter(tool.requires)), scope)
    phase = state.get(name) or lifecycle.initial
    if any(phase_field(tool, required, scope)[0] != name for required in tool.requires):
        raise UsageError(f"The phases that the tool {tool.name!r} names must belong to one Lifecycle.")
    if name in moving:
        return f"Another call in the same reply may change `{name}`. Wait for its result, then call again."
    if tool.requires and phase not in tool.requires:
        return f"{tool.name} needs `{name}` to be {' or '.join(tool.requires)}, and it is {phase}."
    if tool.moves_to:
        if not lifecycle.allows(phase, tool.moves_to):
            return f"{tool.name} cannot run now: {lifecycle.explain(phase, tool.moves_to)}."
        if tool.moves_to != phase:
            moving.add(name)
    return None
