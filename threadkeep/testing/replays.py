"""Runs a recorded thread against today's code, in a database of its own, and finds the first difference."""

import contextlib
import inspect
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langgraph.pregel import Pregel

from threadkeep._compat.nodes import functions_in
from threadkeep.app.app import App, AsyncApp
from threadkeep.errors import ThreadkeepError, UsageError
from threadkeep.runs.errors import RunFailed
from threadkeep.state.summary import FIELD
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import Run, RunRecord, Status
from threadkeep.testing.record import Json, Recorded, read
from threadkeep.testing.scratch import Scratch, twin
from threadkeep.testing.tape import Miss, Tape, is_inner

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EXPIRED = "Nobody approved it in time."
# Their own nodes act only through models and tools, which the record answers.
_LIBRARIES = ("threadkeep", "langgraph", "langchain")
_SAID = ("type", "content", "name", "status")


@dataclass(frozen=True)
class Divergence:
    """Where a replay first left its record. `run` counts from 1. `step` is the recorded run's, if it is known."""

    run: int
    run_id: str
    step: int | None
    what: str
    recorded: Any
    replayed: Any

    def __str__(self) -> str:
        place = f"Run {self.run} ({self.run_id[:8]})" + (f", step {self.step}" if self.step else "")
        sides = {"recorded": self.recorded, "replayed": self.replayed}
        shown = (f"  {side}: {json.dumps(value, ensure_ascii=False)}" for side, value in sides.items())
        return "\n".join([f"{place}: {self.what}", *(shown if sides != dict.fromkeys(sides) else ())])


@dataclass(frozen=True)
class Replay:
    """A replay's result, true if nothing diverged. `changed_prompts` counts the replies recorded under other
    instructions or tool descriptions than today's, and that a model might therefore no longer give."""

    thread_id: str
    runs: int
    divergence: Divergence | None
    changed_prompts: int

    def __bool__(self) -> bool:
        return self.divergence is None

    def __str__(self) -> str:
        verdict = str(self.divergence or f"No divergence in {self.runs} run{'s' * (self.runs != 1)}.")
        changed = f"\nThe instructions or tools have changed since {self.changed_prompts} of the replies."
        return verdict + changed * bool(self.changed_prompts)

    def check(self) -> None:
        """Raise an `AssertionError` that shows the divergence, if there is one."""
        if self.divergence:
            raise AssertionError(str(self))


def replay(
    agent: Any,
    thread: str | os.PathLike[str] | Mapping[str, Any],
    *,
    context: Any = None,
    configurable: Mapping[str, Any] | None = None,
    ignore: Collection[str] = (),
    run_nodes: bool = False,
) -> Replay:
    """Run a thread's inputs through today's code, with models, tools and people answered from the record.

    `thread` is the id of a thread of the App `agent`; or an export, as data or as the `Path` of its file, and then
    `agent` may also be a graph or a dict of graphs. `ignore` names fields of the state that may differ.
    A run's `context` and `configurable` are not in the record, so give them here.

    A node that is your own function would run for real, with whatever it does to the world. A graph that has one
    is refused, unless `run_nodes` says that they may.
    """
    ignored = {FIELD, "memories", "step", *([ignore] if isinstance(ignore, str) else ignore)}
    with Scratch() as scratch:
        thread_id, graph, recorded = _load(agent, thread, scratch)
        with twin(agent, scratch.database(), graph, embedder=None) as app:
            if not run_nodes and (
                plain := sorted(set(_plain_nodes(app._inner.engine.programs.get(graph).graph)))
            ):
                raise UsageError(
                    f"A replay would run these nodes for real, and repeat any effect of theirs: {', '.join(plain)}. "
                    "If they may run, pass run_nodes=True, or --run-nodes."
                )
            tapes = []
            for one in recorded:
                with (tape := Tape(one)).playing():
                    _play(app, one, tape, context, configurable)
                tapes.append(tape)
                if tape.miss:
                    break
            replayed = read(app, thread_id) if app.threads.list(limit=1) else []
    changed = sum(tape.changed_prompts for tape in tapes)
    for place, (then, tape) in enumerate(zip(recorded, tapes, strict=False)):
        if found := _difference(then, replayed[place] if replayed[place:] else None, tape, ignored):
            step, miss = found
            divergence = Divergence(place + 1, then.run.id, step, miss.what, miss.recorded, miss.replayed)
            return Replay(thread_id, len(recorded), divergence, changed)
    return Replay(thread_id, len(recorded), None, changed)


def _plain_nodes(graph: Any) -> Iterator[str]:
    """The names of the nodes whose code is the user's, in subgraphs too."""
    builder = getattr(graph, "builder", None)
    for name, node in (builder or graph).nodes.items():
        code = node.runnable if builder else node.bound
        if isinstance(code, Pregel):
            yield from _plain_nodes(code)
            continue
        parts = [type(code), *(type(f.__self__) if inspect.ismethod(f) else f for f in functions_in(code))]
        if any(str(getattr(part, "__module__", "")).partition(".")[0] not in _LIBRARIES for part in parts):
            yield name


def _load(agent: Any, thread: Any, scratch: Scratch) -> tuple[str, str, list[Recorded]]:
    with contextlib.ExitStack() as closing:
        if not isinstance(thread, str):
            document = thread if isinstance(thread, Mapping) else _document(Path(thread))
            source = closing.enter_context(App({}, scratch.database()))
            thread = source.threads.import_(document).id
        elif isinstance(agent, App):
            source = agent
        elif isinstance(agent, AsyncApp):
            source = closing.enter_context(twin(agent, agent.engine.db.address.location(), create=False))
        else:
            raise UsageError(f"To find the thread {thread!r}, replay needs its App. For a file, pass a Path.")
        recorded = read(source, thread)
    if why := next((one.unreplayable for one in recorded if one.unreplayable), None):
        raise UsageError(f"Thread {thread!r} cannot be replayed from its inputs: {why}. Choose another.")
    if not recorded:
        raise UsageError(f"Thread {thread!r} has no runs to replay.")
    return thread, recorded[0].run.graph, recorded


def _document(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} cannot be read as an export ({error}). Make one with `threadkeep export`."
        ) from None


def _play(app: App, recorded: Recorded, tape: Tape, context: Any, configurable: Any) -> None:
    """Take the run as far as its record goes. What goes wrong is left in `tape.miss`."""
    inner = {call.id for call in recorded.calls if is_inner(call)}
    then, decisions = recorded.run, [request for request in recorded.requests if request.call_id not in inner]
    options: Any = {name: then.options[name] for name in ("max_steps", "tools") if name in then.options}
    options["configurable"] = configurable
    serde = app._inner.engine.programs.get(then.graph).gate.serde
    try:
        input = serde.loads_typed(recorded.input)
        run: Run = app.run(
            then.graph, input, thread_id=then.thread_id, user=then.user, context=context, **options
        )
        while run.status.waiting and _decide(app, then.thread_id, decisions, tape):
            run = app.resume(then.thread_id, context=context)
    except RunFailed as failure:
        run = failure.run
    except ThreadkeepError as error:
        tape.miss = tape.miss or Miss("The recorded input or decision is refused.", None, str(error))
        return
    if tape.miss and tape.miss.at_end and then.status != Status.SUCCEEDED and not then.status.waiting:
        tape.miss = None
    elif then.status == Status.CANCELLED:
        app.cancel(then.thread_id, run_id=run.id)
    elif tape.miss is None:
        tape.miss = _other_ending(then, run, decisions, tape)


def _other_ending(then: RunRecord, now: Run, decisions: list[Request], tape: Tape) -> Miss | None:
    """`decisions` are the recorded ones that the replay never asked for."""
    if now.status != then.status and then.status not in (Status.QUEUED, Status.RUNNING):
        before, after = (f"{one.status}. {one.error or ''}".strip(". ") for one in (then, now))
        return Miss("The run ends otherwise.", before, after)
    unasked = (r for r in decisions if r.kind == "approval" and r.status == "approved")
    if then.status == Status.SUCCEEDED and not tape.calls and (request := next(unasked, None)):
        return Miss("A call no longer waits for approval.", _asked(request), None)
    return None


def _decide(app: App, thread_id: str, decisions: list[Request], tape: Tape) -> bool:
    """Give each open request the decision that its twin had. Returns whether any was given."""
    decided = False
    for request in app.approvals.pending(thread_id):
        then = next((r for r in decisions if _scrubbed(_asked(r)) == _scrubbed(_asked(request))), None)
        if then is None:
            nearest = next(
                (_asked(r) for r in decisions if (r.kind, r.tool) == (request.kind, request.tool)), None
            )
            tape.miss = Miss(
                "The run waits for a decision that is not in the record.", nearest, _asked(request)
            )
            return False
        if then.status in ("pending", "withdrawn"):
            continue
        decisions.remove(then)
        decided, by = True, then.decided_by or (request.approvers or ["replay"])[0]
        if then.status == "answered":
            app.approvals.answer(request.id, then.answer, by=by)
        elif then.status in ("rejected", "expired"):
            app.approvals.reject(
                request.id, by=by, reason=then.reason if then.status == "rejected" else _EXPIRED
            )
        else:
            voted = {vote.by for vote in request.votes}
            for voter in [by] if then.status == "edited" else [v.by for v in then.votes if v.by not in voted]:
                if request.status == "pending":
                    request = app.approvals.approve(request.id, by=voter, args=then.final_args)
    return decided


def _asked(request: Request) -> Json:
    names = ("kind", "tool", "args", "question")
    return {name: value for name in names if (value := getattr(request, name)) is not None}


def _difference(
    then: Recorded, now: Recorded | None, tape: Tape, ignored: set[str]
) -> tuple[int | None, Miss] | None:
    before, after = ([_said(m) for _, m in one.said] if one else [] for one in (then, now))
    for (step, _), old, new in zip(then.said, before, after, strict=False):
        if _scrubbed(old) != _scrubbed(new):
            return step, Miss("A message differs.", old, new)
    step_reached = then.said[len(after)][0] if len(after) < len(before) else None
    if tape.miss or now is None:
        return step_reached, tape.miss or Miss("The run did not start.", None, None)
    if len(after) < len(before):
        return step_reached, Miss("A message is missing.", before[len(after)], None)
    if then.run.status != Status.SUCCEEDED:
        return None
    if len(after) > len(before):
        return None, Miss("A message is new.", None, after[len(before)])
    for call in tape.calls:
        return call.step, Miss("A call is no longer made.", {"tool": call.tool, "args": call.args}, None)
    # A field that today's code has added is no part of the record.
    for name in sorted(then.state.keys() - ignored):
        if _scrubbed(then.state[name]) != _scrubbed(now.state.get(name)):
            return None, Miss(f"The field {name!r} ends otherwise.", then.state[name], now.state.get(name))
    return None


def _said(message: Json) -> Json:
    said = {name: message[name] for name in _SAID if name in message}
    if calls := message.get("tool_calls"):
        said["tool_calls"] = [{"name": call["name"], "args": call["args"]} for call in calls]
    if message["type"] == "tool" and str(said["content"]).endswith(_EXPIRED):
        said["content"] = _EXPIRED
    return said


def _scrubbed(value: Any) -> str:
    """Ids are new in every run."""
    return _UUID.sub("", json.dumps(value, sort_keys=True))
