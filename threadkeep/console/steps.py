"""A thread's timeline, and one step seen closely."""

from typing import Any

from langchain_core.messages import AIMessage

from threadkeep.app.app import AsyncApp
from threadkeep.console.states import state, tail
from threadkeep.errors import NotFound, ThreadkeepError
from threadkeep.history.results import Transition
from threadkeep.nodes import ModelNode
from threadkeep.tables import run_rows
from threadkeep.tables.thread_listing import Thread


async def timeline(app: AsyncApp, thread: Thread, after: int | None, limit: int) -> list[dict[str, Any]]:
    """Newest first. `ms` is the time since the run's step before, waits included."""
    found = await app.threads.history(thread.id, after=after, limit=limit + 1, newest_first=True)
    # A fork's past was run by its origin.
    ours = "WHERE r.id = ANY(%(ids)s::uuid[]) AND thread_id = %(thread_id)s"
    named = {"ids": [step.run_id for step in found], "thread_id": thread.id}
    runs = {run.id: run for run in await run_rows.select(app.engine.db, ours, named, prepare=False)}
    rows = []
    for step, before in zip(found[:limit], [*found[1:], None], strict=False):
        said, follows = _messages(step), before and before.run_id == step.run_id
        rows.append(
            {
                "step": step.step,
                "time": step.time,
                "trigger": step.trigger,
                "ms": (step.time - before.time).total_seconds() * 1000 if before and follows else None,
                "tokens": sum((m.get("usage_metadata") or {}).get("total_tokens", 0) for m in said),
                "cost": _cost(app, thread.graph, step, said),
                "messages": said[-1:],
                "fields": _fields(step),
                "calls": [await app.calls.get(id) for id in step.trigger.calls],
                "run": runs.get(step.run_id or ""),
            }
        )
    return rows


async def inspect(app: AsyncApp, thread: Thread, step: int, limit: int, confined: bool) -> dict[str, Any]:
    """The state on either side of a step, and what the model was shown in it."""
    after = await state(app, thread, step, limit)
    near = await app.threads.history(thread.id, after=max(step + 1, 0), limit=2, newest_first=True)
    if not near or near[0].step != step:
        raise NotFound(f"Step {step} only holds a run's input. Look at step {step + 1}.")
    this, previous = near[0], near[1].step if near[1:] else None
    before = tail({}, limit) if previous is None else await state(app, thread, previous, limit)
    following = await app.threads.history(thread.id, after=step, limit=1)
    replies = [message.get("id") for message in _messages(this) if message.get("type") == "ai"]
    return {
        "step": step,
        "time": this.time,
        "trigger": this.trigger,
        "previous": previous,
        "next": following[0].step if following else None,
        "before": before,
        "after": after,
        # A prompt holds the App's instructions and shared memories, which are not a confined caller's.
        "prompts": [{"problem": "Your role is not shown what the model saw."}]
        if confined and replies
        else [await _prompt(app, thread.id, this, reply, limit) for reply in replies],
    }


async def _prompt(app: AsyncApp, thread_id: str, step: Transition, reply: Any, limit: int) -> dict[str, Any]:
    try:
        prompt = await app.threads.shown(thread_id, reply, checkpoint_id=step.checkpoint_id)
    except ThreadkeepError as error:
        return {"problem": str(error)}
    seen = tail({"messages": prompt.messages}, limit)
    return {**seen, "system": prompt.system_text, "tools": prompt.tools}


def _messages(step: Transition) -> list[dict[str, Any]]:
    """Those that the step added. What a prune stands for was not added by one step."""
    added: list[Any] = []
    for change in step.patch if step.trigger.kind != "prune" else ():
        field, *place = change["path"].split("/")[1:] or [""]
        if field == "messages" and change["op"] != "remove" and len(place) < 2:
            added += change["value"] if isinstance(change["value"], list) else [change["value"]]
    return [message for message in added if isinstance(message, dict)]


def _cost(app: AsyncApp, graph: str, step: Transition, said: list[dict[str, Any]]) -> float | None:
    """What the step's replies cost at today's price, if one model made them and its price is known."""
    program = app.engine.programs.find(graph)
    code = program and program.source
    specs = getattr(getattr(code, "builder", code), "nodes", {})
    match [getattr(specs.get(name), "runnable", None) for name in {*step.trigger.nodes}]:
        case [ModelNode() as node]:
            cost = 0.0
            for message in said:
                if usage := message.get("usage_metadata"):
                    about = message.get("response_metadata", {})
                    price = node.model.price_of(AIMessage("", usage_metadata=usage, response_metadata=about))
                    if price is None:
                        return None
                    cost += price.of(usage)
            return cost
    return None


def _fields(step: Transition) -> list[str]:
    return list(dict.fromkeys(change["path"][1:].partition("/")[0] for change in step.patch))
