"""Plan and execute: a model writes a plan, works through it, and plans again when a person says no."""

from collections.abc import Collection
from itertools import takewhile
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

from threadkeep.database.ids import new_id
from threadkeep.errors import UsageError
from threadkeep.models import ModelLike
from threadkeep.models.window import notice
from threadkeep.models.wire import compact
from threadkeep.nodes import ModelNode, ToolsNode, read_long_result
from threadkeep.nodes.model import Instructions
from threadkeep.state import AgentState
from threadkeep.tools.decorator import by_name

PLAN = "Do not act yet. List the steps that are still needed, each as a short sentence. They can use these tools:"
REPLAN = "A person did not approve a call. Take their reason into account, and do not ask for the same again."
STEP = "Do step {number} of your plan and no other, then say briefly what came of it. The step is: {step}"
ANSWER = "The work is over. Give your final answer, and say what was left undone, if anything."

# A tool cannot write these: its own errors start otherwise.
_REFUSALS = ("Not run. Rejected by", "Not run. Nobody approved")


def plan_and_execute(
    model: ModelLike,
    *,
    tools: Collection[object] = (),
    instructions: Instructions = None,
    planner: ModelLike | None = None,
    state: type[AgentState] = AgentState,
    output: Any = None,
    max_plans: int = 3,
) -> StateGraph[Any]:
    """A graph in which a model writes a plan, does one step at a time, and then answers.

    The steps are in `plan`, and `working["done"]` has the result of each that is finished.

    After a rejection, the unfinished steps are planned again. After `max_plans` plans, it answers instead.
    """
    if not issubclass(state, AgentState):
        raise UsageError(
            f"The state of plan_and_execute must subclass AgentState, and {state.__name__} does not."
        )
    known = by_name(tools)
    ask = f"{PLAN} {compact({name: tool.description for name, tool in known.items()})}"
    tools = [*known.values(), read_long_result]

    def begin(state: Any) -> Command[Any]:
        plans = state.working.get("plans", 0)
        if plans >= max_plans:
            return _tell("answer", ANSWER)
        return _tell("planner", f"{REPLAN} {ask}" if plans else ask, working={"plans": plans + 1})

    def adopt(state: Any) -> Command[Any]:
        done = state.working.get("done", [])
        return _next([*(entry["step"] for entry in done), *state.plan], done)

    def record(state: Any) -> Command[Any]:
        done = state.working["done"]
        return _next(
            state.plan, [*done, {"step": state.plan[len(done)], "result": str(state.messages[-1].text)}]
        )

    graph = StateGraph(state)
    graph.add_node("begin", begin, destinations=("planner", "answer"))
    graph.add_node(
        "planner", ModelNode(planner or model, instructions=instructions, output=list[str], into="plan")
    )
    graph.add_node("adopt", adopt, destinations=("work", "answer"))
    graph.add_node(
        "work", ModelNode(model, tools=tools, instructions=instructions, on_calls="tools", on_answer="record")
    )
    graph.add_node("tools", ToolsNode(tools))
    graph.add_node("record", record, destinations=("work", "answer"))
    graph.add_node("answer", ModelNode(model, instructions=instructions, output=output))
    graph.add_edge(START, "begin").add_edge("planner", "adopt").add_edge("answer", END)
    graph.add_conditional_edges("tools", _was_refused, {True: "begin", False: "work"})
    return graph


def _next(plan: list[str], done: list[dict[str, str]]) -> Command[Any]:
    if len(done) >= len(plan):
        return _tell("answer", ANSWER, plan=plan, working={"done": done})
    step = STEP.format(number=len(done) + 1, step=compact(plan[len(done)]))
    return _tell("work", step, plan=plan, working={"done": done})


def _tell(node: str, text: str, **update: Any) -> Command[Any]:
    return Command(goto=node, update={"messages": [notice(text, new_id())], **update})


def _was_refused(state: Any) -> bool:
    results = takewhile(lambda message: message.type == "tool", reversed(state.messages))
    return any(result.status == "error" and result.text.startswith(_REFUSALS) for result in results)
