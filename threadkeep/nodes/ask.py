"""The node that asks a person a typed question."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, interrupt

from threadkeep._compat.langgraph import CONFIG_KEY_RUNTIME
from threadkeep.approvals.approvers import addressed, checked
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.nodes.common import of_state, update
from threadkeep.state.node import Node


class AskNode(Node):
    """Puts `question`, text or a function of the state, in the inbox, and the answer in the field `into`.

    `answer` is any type that pydantic can validate. An answer that does not fit is refused, and the question
    stays open. `approvers` says who may answer, as an `Approval`'s does: `[USER]` asks the thread's own user. It may
    be a function of the state.
    """

    def __init__(
        self,
        question: str | Callable[[dict[str, Any]], Any],
        *,
        into: str,
        answer: Any = str,
        approvers: Collection[str] | Callable[[dict[str, Any]], Any] | None = None,
        then: str | None = None,
    ) -> None:
        self.name = "ask"
        self.question = question
        self.into = into
        self.answer = answer
        self.approvers = approvers if approvers is None or callable(approvers) else checked(approvers)
        self.then = then
        self.ends = (then,) if then else ()

    async def run(self, state: Mapping[str, Any], config: RunnableConfig) -> Command[Any]:
        scope = RunContext.of(config, "AskNode")
        question = self.question
        if callable(question):
            question = await of_state(question, scope, state)
        if (who := self.approvers) is not None:
            who = await of_state(who, scope, state) if callable(who) else who
            task = config["configurable"][CONFIG_KEY_RUNTIME].execution_info.task_id
            scope.questions.addressed[task] = addressed(who, scope.user)
        return update(
            scope,
            NodeTask(config, state),
            [(self.into, interrupt(question, response_schema=self.answer))],
            self.then,
        )
