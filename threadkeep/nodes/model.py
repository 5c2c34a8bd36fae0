"""The node that asks a model for its next reply."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import add_usage
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.database.ids import new_id
from threadkeep.errors import UsageError
from threadkeep.models import (
    InvalidAnswer,
    InvalidCalls,
    ModelLike,
    Refused,
    ReplyCutOff,
    Summarize,
    ToolSpec,
    answers,
    calls_of,
    notes,
    resolve,
)
from threadkeep.models.answers import AnswerType
from threadkeep.models.replies import INVALID, PROMPT_TOKENS, token_usage
from threadkeep.models.sections import as_json
from threadkeep.models.window import notice
from threadkeep.nodes.common import messages_of, of_state, update
from threadkeep.nodes.context import Context
from threadkeep.nodes.outages import sleep_through
from threadkeep.nodes.viewer import Setup, Viewer
from threadkeep.state.node import Node
from threadkeep.tools.decorator import by_name

# In the `response_metadata` of a reply that was asked for a field: its name. The reply is as private as that.
INTO = "into"
TRIES = 3
MAX_INVALID_REPLIES = 10

Instructions = str | Callable[[dict[str, Any]], str | Awaitable[str]] | None
Show = Sequence[str] | Callable[[dict[str, Any]], Any]

_GO_ON = "Your reply hit the limit on output tokens. Go on from the very character at which it stopped."
_SHORTER = (
    "Your reply hit the limit on output tokens, and none of its calls ran. Do the work in smaller pieces."
)


class ModelNode(Node):
    """Adds the model's reply to `messages`.

    `instructions` is text, or a function of the state. `show` names the fields of the state that the model
    sees, or is a function that picks what it sees. An answer must fit the type `output`, and also goes in the
    field `into`. With `on_calls`, the node goes there when the reply calls tools, which is faster than a
    conditional edge; with `on_answer`, it goes there otherwise.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        tools: Collection[object] = (),
        instructions: Instructions = None,
        show: Show = (),
        output: Any = None,
        into: str | None = None,
        summarize: Summarize | bool = True,
        on_calls: str | None = None,
        on_answer: str | None = None,
    ) -> None:
        self.name = "model"
        self.model = resolve(model)
        self.instructions = instructions
        self.show = [show] if isinstance(show, str) else show
        self._show_name = getattr(show, "__qualname__", "") if callable(show) else ascii(self.show)
        self.output = None if output is None else AnswerType(output)
        self.into = into
        self.on_calls, self.on_answer = on_calls, on_answer
        self.ends = tuple(filter(None, (on_calls, on_answer)))
        self._viewer = Viewer.of(self.model, summarize)
        policy = [
            instructions if isinstance(instructions, str) else "",
            self.output.instructions if self.output else "",
        ]
        specs = [ToolSpec(t.name, t.description, t.signature.schema) for t in by_name(tools).values()]
        self._setup = Setup(list(filter(None, policy)), specs)

    async def run(self, state: Mapping[str, Any], config: RunnableConfig) -> Command[Any]:
        scope, site, setup = RunContext.of(config, "ModelNode"), NodeTask(config, state), self._setup
        messages = messages_of(state, "ModelNode")
        # A run that was stopped for this, and then resumed, gets as many tries again.
        if scope.budget.has_asked:
            self._check_progress(messages)
        if "tools" in scope.options:
            setup = setup.only(scope.allows)
        text = await of_state(self.instructions, scope, state) if callable(self.instructions) else None
        shown = await self._shown(scope, state) if self.show else None
        context = Context(self._viewer, setup, scope, config, text, shown, self._show_name)
        streamed: list[str] = []
        try:
            said, answer = await self._converse(context, site, streamed)
        except Exception as error:
            # Only a cancel, which is no `Exception`, keeps the text: after a failure the model is asked again.
            _forget(scope, streamed)
            if isinstance(error, Refused):
                context.record_refusal(messages)
            await sleep_through(scope, config, error)
            raise
        _forget(scope, streamed)
        scope.budget.has_asked, scope.progress.outage = True, None
        for message in said if self.into else ():
            message.response_metadata[INTO] = self.into
        writes = [("messages", said), *context.writes]
        if answer is _CALLS:
            scope.replies[str(said[-1].id)] = site.task
        elif self.into:
            writes.append((self.into, answer))
        return update(scope, site, writes, self.on_calls if answer is _CALLS else self.on_answer)

    def _check_progress(self, messages: Sequence[BaseMessage]) -> None:
        """Stop a model that keeps making nothing but calls that cannot run."""
        replies, invalid = 0, False
        for message in reversed(messages):
            if isinstance(message, AIMessage) and calls_of(message) and invalid:
                replies, invalid = replies + 1, False
            elif not (invalid := INVALID in message.response_metadata):
                break
        if replies and replies % MAX_INVALID_REPLIES == 0:
            raise InvalidCalls(
                f"{self.model.name} made only invalid calls in {replies} replies in a row. It was last told: "
                f"{messages[-1].text[:300]!r} Resume the thread to try again, or send another message."
            )

    async def _converse(
        self, context: Context, site: NodeTask, streamed: list[str]
    ) -> tuple[list[BaseMessage], Any]:
        """The messages to add, the last of which has calls or a whole answer, and that answer."""
        scope, messages = context.scope, messages_of(site.state, "ModelNode")
        said: list[BaseMessage] = []
        begun: AIMessage | None = None
        for _ in range(TRIES):
            # The keys of the reply's calls follow from this id.
            streamed.append(id := str(begun.id) if begun else new_id())
            await context.load([*messages, *said] if said else messages, site.state)
            failure: Exception | None = None
            try:
                reply = await context.reply(partial(scope.show_text, id, site.task) if scope.emit else None)
            except ReplyCutOff as error:
                reply, failure = error.partial or AIMessage(""), error
            finally:
                scope.progress.shown = scope.progress.step, (note := context.note())
            reply.id = new_id() if begun else id
            reply.response_metadata[notes.KEY] = note
            if calls_of(reply):
                return [*said, reply], _CALLS
            if begun:
                said, reply, begun = said[:-2], _joined(begun, reply), None
            stop = reply.response_metadata.get("stop_reason")
            if stop == "refusal":
                words = f": {reply.text[:500]!r}" if reply.text else ""
                raise Refused(f"{self.model.name} declined to answer{words}. Send another message.", reply)
            if failure:
                advice = _SHORTER
            elif stop == "length":
                advice, begun = _GO_ON, reply
                failure = ReplyCutOff(
                    f"{self.model.name} reached its limit of output tokens {TRIES} times in one reply. "
                    "Raise the limit in the model's settings, and resume the thread.",
                    reply,
                )
            elif self.output is None:
                return [*said, reply], str(reply.text)
            else:
                try:
                    answer = self.output.read(str(reply.text))
                except ValueError as error:
                    advice = f"Your answer does not fit the schema: {error}. Give it again, as JSON alone."
                    failure = InvalidAnswer(
                        f"{self.model.name} gave no valid {self.output.name} in {TRIES} tries: {error}. "
                        "Resume the thread to try again.",
                        reply,
                    )
                else:
                    reply.response_metadata[answers.KEY] = self.output.name
                    return [*said, reply], answer
            said = [*said, reply, notice(advice, new_id())]
        assert failure
        raise failure

    async def _shown(self, scope: RunContext, state: Mapping[str, Any]) -> str:
        if callable(self.show):
            return as_json(await of_state(self.show, scope, state))
        if unknown := [
            name for name in self.show if name not in state and name not in scope.gate.graph.channels
        ]:
            raise UsageError(
                f"show names {unknown[0]!r}, which is not in the state. It has {', '.join(state)}."
            )
        return as_json({name: state.get(name) for name in self.show})


_CALLS = object()


def _forget(scope: RunContext, streamed: list[str]) -> None:
    for id in streamed:
        scope.unfinished_text.pop(id, None)


def _joined(begun: AIMessage, rest: AIMessage) -> AIMessage:
    first = begun.usage_metadata or token_usage(0, 0)
    size = {PROMPT_TOKENS: begun.response_metadata.get(PROMPT_TOKENS, first["input_tokens"])}
    return AIMessage(
        str(begun.text) + str(rest.text),
        id=begun.id,
        response_metadata=rest.response_metadata | {notes.KEY: begun.response_metadata[notes.KEY]} | size,
        usage_metadata=add_usage(begun.usage_metadata, rest.usage_metadata),
    )
