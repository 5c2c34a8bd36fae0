"""Keeps a new call from repeating an earlier effect, where whoever makes it cannot know of that effect."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import to_json

from threadkeep._compat.langgraph import NS_SEP
from threadkeep.calls import forks
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.tables import call_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.outcomes import shortened

AWAITS_REVIEW = (
    "An earlier call for the same thing still awaits review. It will run by itself if it is approved."
)


def refusal(earlier: Sequence[CallRecord]) -> str:
    """Why a tool cannot be called now. `earlier` is what `call_rows.in_the_way` found for it."""
    tool = earlier[0].tool
    if any(call.status == "in_doubt" for call in earlier):
        return f"An earlier call of {tool} may have taken effect. A person must settle that first."
    return f"{late_success(earlier)} Call {tool} again only for something else."


def late_success(earlier: Sequence[CallRecord]) -> str:
    done = (shortened(to_json({"args": call.args, "result": call.output}).decode(), 2000) for call in earlier)
    return (
        f"An earlier call of {earlier[0].tool}, whose outcome was not known, has turned out to have succeeded: "
        + " ".join(done)
    )


def awaiting_review(call: CallRecord, open_calls: Iterable[CallRecord]) -> str | None:
    """Why a call cannot be made, if the same one was kept open from an earlier turn."""
    for kept in open_calls:
        if (
            kept.on_message == "detached"
            and kept.is_unfinished
            and (kept.tool, kept.args) == (call.tool, call.args)
        ):
            return AWAITS_REVIEW
    return None


async def warning(
    call: CallRecord, written: dict[str, Any], scope: RunContext, site: NodeTask, admitted: set[str]
) -> str | None:
    """Why a call needs approval, whatever its tool's policy is.

    `written` is the model's arguments, and `admitted` the effects that this owner has admitted.
    """
    if call.effect == "read":
        return None
    if found := await forks.repeat_warning(call, written, scope, site):
        return found
    if call.subgraph and not call.keyed and site.is_in_a_task and scope.saver.is_resumed(site.config):
        # LangGraph numbers a node's `@task`s as they start, so in another order one's sub-agent starts anew.
        for made in await _earlier_effects(scope, site.task.split(NS_SEP)[0]):
            moved = (made.subgraph, made.place) != (call.subgraph, call.place) and made.id not in admitted
            if moved and (made.node, made.tool, made.args) == (call.node, call.tool, call.args):
                return f"Before this step was resumed, another of its tasks made this call ({made.id[:8]})."
    return None


async def _earlier_effects(scope: RunContext, task: str) -> list[CallRecord]:
    """Read once: those that matter were made before this owner's first call in the task."""
    if task not in scope.earlier_effects:
        scope.earlier_effects[task] = await call_rows.effects_below(scope.batch.db, scope.run_id, task)
    return scope.earlier_effects[task]
