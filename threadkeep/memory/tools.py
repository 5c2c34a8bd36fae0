"""The tools with which a model remembers, recalls and forgets. No argument of theirs names a user."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import ensure_config

from threadkeep.errors import UsageError
from threadkeep.memory.bank import check_recall
from threadkeep.memory.item import Draft, Kind, Owner, Source, owned, readable
from threadkeep.memory.recall import ID
from threadkeep.memory.run import CallingRun, run_in
from threadkeep.tools.call import Call
from threadkeep.tools.decorator import tool
from threadkeep.tools.errors import ToolError
from threadkeep.tools.tool import Tool

if TYPE_CHECKING:
    from threadkeep.approvals.policy import Approval


def memory_tools(*, limit: int = 5, approval: "Approval | bool | None" = None) -> list[Tool[..., Any]]:
    """`remember`, `recall` and `forget`. The graph's state needs `AgentState`'s `memories` field.

    `limit` is how many memories one recall finds. `approval` applies to `remember` and `forget`.
    """
    check_recall(None, limit)

    @tool(effect="idempotent", approval=approval)
    async def remember(text: str, call: Call, kind: Kind = "semantic", source: Source = "model") -> str:
        """Keep something for later conversations with this user.

        Keep what will still matter, one fact a call. To correct a memory, forget it and remember the new one.

        Args:
            text: A sentence that makes sense without this conversation.
            kind: semantic for a fact or preference, episodic for an event, procedural for how to do something.
            source: user if the user said so, tool if a tool returned it, model if you inferred it.
        """
        with _serving("remember") as scope:
            draft = Draft(
                id=call.key, text=text, kind=kind, source=source, thread_id=call.thread_id, call_id=call.key
            )
            owner = Owner.of(scope)
            [memory] = await scope.memory.remember(owner, [draft], scope.batch)
        note = "" if scope.user else " The user is not known, so it lasts only for this conversation."
        return f"Remembered as {memory.id}.{note}"

    @tool(effect="read")
    async def recall(query: str, kind: Kind | None = None) -> str:
        """Search what was remembered in earlier conversations. The matches appear among your memories.

        Args:
            query: A question, or the words that a memory is likely to use.
            kind: Search only memories of this kind.
        """
        with _serving("recall") as scope:
            found = await scope.memory.recall(readable(scope), query, kind, limit)
        if not found:
            return "No memory matches. Other words might."
        return f"Read these among your memories, best match first: {', '.join(m.id for m in found)}."

    @tool(effect="idempotent", approval=approval)
    async def forget(id: str) -> str:
        """Forget a memory for good, because it is wrong or the user asks you to. Recall it first, for its id.

        Args:
            id: The memory's id.
        """
        with _serving("forget") as scope:
            own = owned(scope, scope.origins)
            await scope.memory.forget(id, own, "model", scope.batch)
        return "Forgotten."

    for citing in (remember, recall):
        citing.updates(_cite)
    return [remember, recall, forget]


def _cite(call: Call) -> dict[str, Any] | None:
    ids = ID.findall(call.output)
    return {"memories": ids[::-1]} if ids else None


@contextmanager
def _serving(name: str) -> Iterator[CallingRun]:
    """The run that is calling. A mistake in the arguments is the model's to mend."""
    scope = run_in(ensure_config(), f"The tool {name!r}")
    try:
        yield scope
    except UsageError as error:
        raise ToolError(str(error)) from None
