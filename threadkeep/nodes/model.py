"""The node that asks a model for its next reply."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from threadkeep.database.ids import new_id
from threadkeep.models import ModelLike, Prompt, ToolSpec, calls_of, resolve
from threadkeep.models.answers import AnswerType
from threadkeep.nodes.common import messages_of, update
from threadkeep.state.node import Node
from threadkeep.tools.scope import Scope, Site
from threadkeep.tools.tool import by_name


class ModelNode(Node):
    """Adds the model's reply to `messages`.

    `instructions` is text, or a function of the state. With `on_calls`, the node goes there when the reply
    calls tools, which is faster than a conditional edge; with `on_answer`, it goes there otherwise.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        tools: Collection[object] = (),
        instructions: str | Callable[[dict[str, Any]], str] | None = None,
        on_calls: str | None = None,
        on_answer: str | None = None,
    ) -> None:
        self.name = "model"
        self.model = resolve(model)
        self.instructions = instructions
        self.output: AnswerType | None = None
        self.on_calls, self.on_answer = on_calls, on_answer
        self.ends = tuple(filter(None, (on_calls, on_answer)))
        self._specs = tuple(
            ToolSpec(t.name, t.description, t.signature.schema) for t in by_name(tools).values()
        )

    async def run(self, state: Mapping[str, Any], config: RunnableConfig) -> Command[Any]:
        scope = Scope.of(config, "ModelNode")
        text = (
            self.instructions(scope.gate.values(dict(state)))
            if callable(self.instructions)
            else self.instructions
        )
        reply_id = new_id()
        prompt = Prompt(
            messages_of(state, "ModelNode"),
            system=(text,) if text else (),
            tools=tuple(s for s in self._specs if scope.allows(s.name))
            if "tools" in scope.options
            else self._specs,
            on_text=partial(scope.show_text, reply_id, Site(config, state).subgraph) if scope.emit else None,
        )
        reply = await self.model.reply(prompt)
        scope.unfinished_text.pop(reply_id, None)
        _count(reply, scope)
        # The keys of the reply's calls follow from this id.
        reply.id = reply_id
        if calls := calls_of(reply):
            scope.replies[reply.id] = Site(config, state).task
        return update(
            scope, Site(config, state), [("messages", [reply])], self.on_calls if calls else self.on_answer
        )


def _count(reply: AIMessage, scope: Scope) -> None:
    if (usage := reply.usage_metadata) and usage["total_tokens"]:
        cache = usage.get("input_token_details", {})
        scope.budget.spend(
            {
                "input_tokens": usage["input_tokens"],
                "output_tokens": usage["output_tokens"],
                "cache_read_tokens": cache.get("cache_read", 0),
                "cache_write_tokens": cache.get("cache_creation", 0),
            }
        )
