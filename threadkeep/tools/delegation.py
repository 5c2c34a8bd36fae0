"""`delegate`: a tool whose call is a run of another graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from threadkeep.approvals.policy import Approval
from threadkeep.database.ids import checked_name, derived_id
from threadkeep.errors import ThreadkeepError
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.decorator import tool
from threadkeep.tools.tool import Tool

MAX_DEPTH = 8


class TaskFailed(ThreadkeepError):
    """A child's run failed, or could not start."""


@dataclass(eq=False, kw_only=True)
class Delegation(Tool[..., Any]):
    """The tool that `delegate` makes.

    Its function only makes the child's input. The call's output is a `Task`, from the moment it starts."""

    graph: str
    failure_is_a_result: bool = False
    """Whether a child that fails closes the call, rather than fail the parent until it is retried."""


def task_id(call: CallRecord) -> str:
    return derived_id(call.id, "run")


def has_child(call: CallRecord) -> bool:
    """Told from the record alone, since the tool's code may be gone."""
    named = call.output.get("task_id") if isinstance(call.output, dict) else None
    return named is not None and call.effect == "idempotent" and named == task_id(call)


def _task(task: str) -> str:
    """Pass a task on.

    Args:
        task: What to do, with every fact that is needed. It sees nothing else of this conversation.
    """
    return task


def delegate(
    graph: str,
    description: str | None = None,
    *,
    input: Callable[..., Any] | None = None,
    name: str | None = None,
    approval: Approval | bool | None = None,
) -> Delegation:
    """A tool that runs the App's graph of this name as a child, and gives the model its answer.

    The model writes a `task`, which is the child's first message. With `input`, it gives that function's
    arguments instead, and the child gets what the function returns.
    """
    graph = checked_name("The name of the graph to delegate to", graph)
    made = tool(input or _task, name=name or graph, effect="idempotent", approval=approval)
    said = description or (input and made.description) or f"Give a task to {graph}, and get its answer."
    fields: dict[str, Any] = vars(made) | {"description": said}
    return Delegation(**fields, graph=graph)
