"""Agent Inbox's answers, as the decisions that an interrupt with `action_requests` takes."""

from typing import Any

from threadkeep.history.results import Conflict


def decision(interrupt: Any, answer: Any) -> dict[str, Any] | None:
    """The decision on the interrupt's first action. None unless both are of those forms."""
    match interrupt, answer:
        case {"action_requests": [{"name": name} as action, *_]}, [{"type": kind, **rest}]:
            given = rest.get("args")
        case _:
            return None
    match kind, given:
        case "accept", {"action": accepted, "args": args}:
            if (accepted, args) != (name, action.get("arguments", {})):
                raise Conflict("That is not the call that waits now. Nothing was decided. Look again.")
            return {"type": "approve"}
        case "accept", None:
            return {"type": "approve"}
        case "edit", {"action": edited, "args": args}:
            return {"type": "edit", "edited_action": {"name": edited, "args": args}}
        case "response" | "ignore", _:
            return {"type": "reject"} | ({"message": given} if given else {})
    return None
