"""What the model and the state get from a call. It follows from the record alone, so a replay gives the same."""

from collections.abc import Iterable
from typing import Any

from langchain_core.messages import ToolMessage
from pydantic_core import to_json

from threadkeep.calls.admission import Asked
from threadkeep.calls.attempt import call_for
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.errors import UsageError
from threadkeep.invoke import hook
from threadkeep.models.replies import INVALID
from threadkeep.state import Lifecycle
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.blocks import blocks_in, label, text_block
from threadkeep.tools.direct import WITHDRAW
from threadkeep.tools.outcomes import shortened, shown_part
from threadkeep.tools.tool import Tool


def result_message(asked: Asked, call: CallRecord | None) -> ToolMessage:
    worked = call is not None and call.status in ("succeeded", "pending", "ready")
    return ToolMessage(
        _content(call) if call else "Not run: the run stopped first.",
        id=asked.id,
        tool_call_id=asked.provider_id,
        name=call.tool if call else asked.tool,
        status="success" if worked else "error",
        response_metadata={INVALID: True} if call and call.status == "failed" and not call.attempts else {},
    )


def _content(call: CallRecord) -> str | list[Any]:
    if call.status == "succeeded" and (blocks := blocks_in(shown_part(call.output))):
        return [text_block(f"[{call.note}]"), *blocks] if call.note else blocks
    return result_text(call)


def result_text(call: CallRecord) -> str:
    if call.status == "succeeded":
        shown = shown_part(call.output)
        if blocks := blocks_in(shown):
            shown = "\n".join(map(label, blocks))
        text = shown if isinstance(shown, str) else to_json(shown).decode()
    elif call.status == "compensated":
        text = "It took effect, and has since been undone."
    elif call.on_message == "detached" and call.status in ("pending", "ready"):
        text = (
            "It has not run yet: it awaits review. If it is approved it will run by itself, and you will be told the "
            f'outcome. Do not call it again. If it is no longer wanted, call {WITHDRAW}(id="{call.id[:8]}").'
        )
    elif call.unknown or call.status == "started":
        text = "It may or may not have taken effect. A person has been asked to check. Do not call it again."
        text = f"Error: {call.error}\n{text}" if call.reported else text
    elif call.status in ("rejected", "withdrawn") or not call.attempts:
        text = f"Not run. {call.error}"
    else:
        text = f"Error: {call.error}"
    return f"[{call.note}]\n{text}" if call.note else text


def listed(calls: Iterable[CallRecord]) -> str:
    """How calls stand, a line each. It is JSON, so that no tool's text can pass for ours or for the user's words."""
    lines = ({"tool": c.tool, "args": c.args, "outcome": shortened(result_text(c), 2000)} for c in calls)
    return "\n".join(to_json(line).decode() for line in lines)


async def state_updates(
    call: CallRecord, tool: Tool[..., Any] | None, scope: RunContext, site: NodeTask | None
) -> list[tuple[str, Any]]:
    writes: list[tuple[str, Any]] = []
    if call.status == "succeeded" and tool:
        if tool.moves_to:
            writes.append((phase_field(tool, tool.moves_to, scope)[0], tool.moves_to))
        if tool.updater:
            writes.extend((await hook(tool.updater, call_for(call, scope, site, call.output)) or {}).items())
    return writes


def phase_field(tool: Tool[..., Any], phase: str, scope: RunContext) -> tuple[str, Lifecycle]:
    """The state field whose lifecycle has a phase that a tool names."""
    found = [
        (name, lifecycle) for name, lifecycle in scope.gate.lifecycles.items() if phase in lifecycle.phases
    ]
    if len(found) != 1:
        raise UsageError(
            f"The tool {tool.name!r} names the phase {phase!r}, which {len(found)} of the state's fields have in "
            "their Lifecycle. Exactly one must."
        )
    return found[0]
