"""Kills a user's agent at every boundary, resumes it, and compares its effects with those of a quiet run."""

import itertools
import json
import pickle
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import ensure_config

from threadkeep.approvals.requests import Request
from threadkeep.errors import UsageError
from threadkeep.models import Prompt
from threadkeep.models.guard import forbid_real_models
from threadkeep.runs.app import App
from threadkeep.runs.errors import RunFailed
from threadkeep.testing import kills
from threadkeep.testing.models import ScriptedModel
from threadkeep.testing.scratch import Scratch, twin
from threadkeep.tools.errors import NOT_APPLIED

THREAD = BY = "crash-test"
_SLOW_IMPORTS = ("anthropic", "langchain.agents", "mcp", "openai", "pytest")
_NEEDED = (
    __name__,
    "genai_prices.data",
    "langchain_core.tracers.context",
    "threadkeep.graphs",
    "threadkeep.memory.store",
)
_ledger: Path | None = None


def effect(what: str, *, key: str | None = None) -> None:
    """Say, in a fake of another system, that it has just acted. Outside a crash test, this does nothing.

    `what` must read the same in every run, so leave keys and times out of it.
    """
    if _ledger:
        place = ensure_config().get("configurable", {}).get("checkpoint_ns", "")
        with _ledger.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"what": str(what), "key": key, "place": place}) + "\n")
        kills.boundary(f"after the effect {what!r}")


def happened(key: str) -> bool:
    """Whether an effect with this key has happened, before or since the kill. A fake needs no other memory."""
    return any(entry["key"] == key for entry in _entries(_ledger))


@dataclass(frozen=True)
class Problem:
    """After a kill at `boundary`, `effect` happened `times` times. Without an effect, the run ended otherwise."""

    boundary: str
    effect: str | None
    times: int = 0
    expected: int = 0
    ending: str | None = None

    def __str__(self) -> str:
        if self.effect is None:
            return f"Killed {self.boundary}, it ended as {self.ending}"
        return (
            f"Killed {self.boundary}, {self.effect!r} happened {self.times} times instead of {self.expected}."
        )


@dataclass(frozen=True)
class CrashReport:
    """`doubts` names the boundaries after which a person had to say whether a call took effect."""

    boundaries: tuple[str, ...]
    effects: dict[str, int]
    problems: tuple[Problem, ...]
    doubts: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        counts = f"{len(self.boundaries)} kills, {len(self.doubts)} needed a person, {len(self.problems)} problems."
        return "\n".join([counts, *map(str, self.problems)])

    def check(self) -> None:
        """Raise an `AssertionError` that lists the problems, if there are any."""
        if self.problems:
            raise AssertionError(str(self))


def crash_test(
    build: Callable[[], Any],
    *inputs: Any,
    graph: str | None = None,
    decide: Callable[[App, Request], Any] | None = None,
    **options: Any,
) -> CrashReport:
    """Send `inputs` to one thread of the agent, with a SIGKILL after each write and each effect in turn.

    `build` returns a graph, a dict of graphs or an App, whose fakes call `effect`. It is called in each new process.
    Every request is approved, unless `decide(app, request)` decides. `options` are those of `app.run`.
    """
    if not inputs or not callable(build):
        raise UsageError("crash_test takes a function that builds the agent, and then at least one input.")
    play = _Play(build, inputs, graph, decide, options)
    try:
        pickle.dumps(play)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise UsageError(
            f"The agent runs in new processes, so build and decide must be at the top level of a module ({error})."
        ) from None
    kills.preload(*_NEEDED, *(name for name in _SLOW_IMPORTS if name in sys.modules))
    boundaries, problems, doubts = list[str](), list[Problem](), list[str]()
    with Scratch() as scratch, tempfile.TemporaryDirectory() as folder:
        quiet = kills.kill_at(None, play, scratch.database(), ledger := Path(folder, "quiet")).value
        if quiet is None or quiet.error:
            raise UsageError(f"The agent fails even without a kill. {quiet.error if quiet else 'It died.'}")
        if not (expected := _counts(ledger)):
            raise UsageError("The agent had no effect to watch. Call effect('...') wherever your fakes act.")
        play = replace(play, outputs=quiet.outputs)
        for at in itertools.count():
            place = scratch.database(), Path(folder, str(at))
            if not (first := kills.kill_at(at, play, *place)).killed:
                break
            boundaries.append(boundary := f"{first.boundaries[-1]} (boundary {at})")
            end, counts = kills.kill_at(None, play, *place).value, _counts(place[1])
            if end.statuses != quiet.statuses:
                problems.append(Problem(boundary, None, ending=f"{end.statuses[-1]}. {end.error}".strip()))
            differing = [what for what in expected | counts if counts[what] != expected[what]]
            problems += [Problem(boundary, what, counts[what], expected[what]) for what in differing]
            doubts += [boundary] * end.doubted
    return CrashReport(tuple(boundaries), dict(expected), tuple(problems), tuple(doubts))


@dataclass
class _End:
    statuses: list[str] = field(default_factory=list)
    error: str = ""
    doubted: bool = False
    outputs: list[tuple[str, Any, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class _Play:
    """What each child does. Done again after a kill, it carries on. `outputs` are those of the quiet run."""

    build: Callable[[], Any]
    inputs: tuple[Any, ...]
    graph: str | None
    decide: Callable[[App, Request], Any] | None
    options: dict[str, Any]
    outputs: list[tuple[str, Any, Any]] | None = None

    def __call__(self, database: str, ledger: Path) -> _End:
        global _ledger
        _ledger, end = ledger, _End()
        _skip_twin_boundaries()
        _follow_transcripts(quiet=self.outputs is None)
        with forbid_real_models(), twin(self.build(), database) as app:
            graph = self.graph or next(iter(app._inner.host.graphs))
            try:
                for number, input in enumerate(self.inputs):
                    run = app.run(graph, input, thread_id=THREAD, request_id=str(number), **self.options)
                    deadline = time.monotonic() + kills.PATIENCE / 2
                    while not run.status.ended and time.monotonic() < deadline:
                        if pending := app.approvals.pending(limit=1):
                            end.doubted |= pending[0].kind == "doubt"
                            self._settle(app, pending[0])
                        else:
                            time.sleep(0.05)
                        run = app.resume(THREAD, context=self.options.get("context"))
                    end.statuses.append(run.status.value)
                    end.error = "" if run.status.ended else "It never stopped waiting."
            except RunFailed as failure:
                end.statuses.append("failed")
                end.error = failure.run.error or "It failed."
            end.outputs = [(call.tool, call.args, call.output) for call in app.calls.list(status="succeeded")]
        return end

    def _settle(self, app: App, request: Request) -> None:
        by = request.approvers[len(request.votes)] if request.approvers else f"{BY}-{len(request.votes)}"
        if request.kind == "doubt" and request.call_id:
            call = app.calls.get(request.call_id)
            if any(call.id in entry["place"] or call.key == entry["key"] for entry in _entries(_ledger)):
                same = (output for *made, output in self.outputs or () if made == [call.tool, call.args])
                app.calls.resolve(call.id, next(same, "It took effect."), by=by)
            else:
                app.calls.resolve(call.id, NOT_APPLIED, by=by)
        elif self.decide:
            self.decide(app, request)
        elif request.kind == "question":
            raise UsageError(f"The agent asks {request.question!r}. Give crash_test a decide(app, request).")
        else:
            app.approvals.approve(request.id, by=by)


def _skip_twin_boundaries() -> None:
    """Only a write or an effect changes what a kill leaves behind, so the moments between them are all alike."""
    mark = kills.boundary

    def boundary(name: str) -> None:
        if not name.startswith(("before ", "after calling ")):
            mark(name)

    kills.boundary = boundary


def _follow_transcripts(quiet: bool) -> None:
    """A script would start from its top in each process, and so ask for every effect again."""
    scripted = ScriptedModel.reply

    async def reply(self: ScriptedModel, prompt: Prompt) -> AIMessage:
        given = sum(isinstance(message, AIMessage) for message in prompt.messages)
        if quiet and given != len(self.prompts):
            raise UsageError("This ScriptedModel could not find its place after a kill. Use a FunctionModel.")
        self.prompts = [prompt] * given
        return await scripted(self, prompt)

    ScriptedModel.reply = reply  # type: ignore[method-assign]


def _entries(ledger: Path | None) -> list[dict[str, Any]]:
    return (
        [json.loads(line) for line in ledger.read_bytes().splitlines()] if ledger and ledger.exists() else []
    )


def _counts(ledger: Path) -> Counter[str]:
    return Counter(entry["what"] for entry in _entries(ledger))
