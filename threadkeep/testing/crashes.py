"""Kills a user's agent at every boundary, spoils each effect's answer, and compares the effects with a quiet run's."""

import itertools
import json
import pickle
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import ensure_config

from threadkeep.app.app import App
from threadkeep.errors import UsageError
from threadkeep.models import Prompt
from threadkeep.models.guard import forbid_real_models
from threadkeep.runs.errors import RunFailed
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.request_rows import Request
from threadkeep.testing import kills
from threadkeep.testing.models import ScriptedModel
from threadkeep.testing.scratch import Scratch, twin
from threadkeep.tools.errors import NOT_APPLIED

THREAD = BY = "crash-test"
_PATIENCE = kills.PATIENCE / 2
_SLOW_IMPORTS = ("anthropic", "langchain.agents", "mcp", "openai", "pytest")
_NEEDED = (
    __name__,
    "genai_prices.data",
    "langchain_core.tracers.context",
    "threadkeep.graphs",
    "threadkeep.memory.store",
)
_ledger: Path | None = None
_spoiled: "_BadAnswer | None" = None
_writing = threading.Lock()


def effect(what: str, *, key: str | None = None, errors: Sequence[Exception] = ()) -> None:
    """Say, in a fake of another system, that it has just acted. Outside a crash test, this does nothing.

    `what` must read the same in every run, so leave keys and times out of it. In some runs this raises, as a client
    does whose answer is lost: a timeout, a reset, a garbled reply, and each of `errors`.
    """
    if _ledger:
        place = ensure_config().get("configurable", {}).get("checkpoint_ns", "")
        garbled = json.JSONDecodeError("Expecting value", "<html>", 0)
        every = [TimeoutError("No answer."), ConnectionResetError("Reset by the peer."), garbled, *errors]
        entry = {"what": str(what), "key": key, "place": place, "errors": [type(e).__name__ for e in every]}
        with _writing:
            with _ledger.open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry) + "\n")
            times = _counts(_ledger)[str(what)]
        kills.boundary(f"after the effect {what!r}")
        if _spoiled and (_spoiled.effect, _spoiled.time) == (str(what), times):
            raise every[_spoiled.error]


def happened(key: str) -> bool:
    """Whether an effect with this key has happened, before or since the kill. A fake needs no other memory."""
    return any(entry["key"] == key for entry in _entries(_ledger))


@dataclass(frozen=True)
class Problem:
    """After a kill at `boundary`, `effect` happened `times` times. Without an effect, the run ended otherwise.

    With `error`, there was no kill: the answer to an effect was that exception. `hidden` then names a tool whose call
    is on record as having failed, although it acted.
    """

    boundary: str
    effect: str | None
    times: int = 0
    expected: int = 0
    ending: str | None = None
    error: str | None = None
    hidden: str | None = None

    def __str__(self) -> str:
        when = f"With {self.error} {self.boundary}" if self.error else f"Killed {self.boundary}"
        if self.hidden:
            return (
                f"{when}, the call of {self.hidden} is on record as failed, so it could be made again. Keep "
                "ToolError, fails_on and NOT_APPLIED for when nothing can have happened."
            )
        if self.effect is None:
            return f"{when}, it ended as {self.ending}"
        return f"{when}, {self.effect!r} happened {self.times} times instead of {self.expected}."


@dataclass(frozen=True)
class CrashReport:
    """What `crash_test` found. `doubts` names the kills after which a call was in doubt."""

    boundaries: tuple[str, ...]
    effects: dict[str, int]
    problems: tuple[Problem, ...]
    doubts: tuple[str, ...]
    bad_answers: int = 0

    def __bool__(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        counts = f"{len(self.boundaries)} kills, {len(self.doubts)} needed a person, {self.bad_answers} bad answers"
        counts += f", {len(self.problems)} problems."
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
    signals: Mapping[str, Any] | None = None,
    **options: Any,
) -> CrashReport:
    """Send `inputs` to one thread of the agent, with a SIGKILL after each write and each effect in turn.

    Each effect's answer is also made to fail, after the effect.

    `build` returns a graph, a dict of graphs or an App, whose fakes call `effect`. It is called in each new process.
    Every request is approved, unless `decide(app, request)` decides. `signals` has, by name, the value that each
    `wait_for` is sent, or a function of its key that gives it. `options` are those of `app.run`.
    """
    if not inputs or not callable(build):
        raise UsageError("crash_test takes a function that builds the agent, and then at least one input.")
    play = _Play(build, inputs, graph, decide, dict(signals or {}), options)
    try:
        pickle.dumps(play)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise UsageError(
            f"The agent runs in new processes, so build, decide and the functions in signals must be at the top level "
            f"of a module ({error})."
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
        answers = list(_bad_answers(ledger))
        for number, answer in enumerate(answers):
            place = scratch.database(), Path(folder, f"answer-{number}")
            end = kills.kill_at(None, replace(play, spoiled=answer), *place).value
            problems += answer.problems(end, _counts(place[1]), expected)
    return CrashReport(tuple(boundaries), dict(expected), tuple(problems), tuple(doubts), len(answers))


@dataclass
class _End:
    statuses: list[str] = field(default_factory=list)
    error: str = ""
    doubted: bool = False
    outputs: list[tuple[str, Any, Any]] = field(default_factory=list)
    hidden: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class _BadAnswer:
    """When `effect` happens for this `time`, it raises the error with the number `error`, whose type has `name`."""

    effect: str
    time: int
    error: int
    name: str

    def problems(self, end: _End, counts: Counter[str], expected: Counter[str]) -> Iterator[Problem]:
        """A model that is told of a doubt may rightly take another course. So no effect is missed, and none is new."""
        problem = partial(Problem, f"after the effect {self.effect!r}", error=self.name)
        for what in expected:
            if counts[what] > expected[what]:
                yield problem(what, counts[what], expected[what])
        for tool, what in end.hidden:
            yield problem(what, counts[what], expected[what], hidden=tool)


def _bad_answers(ledger: Path) -> Iterator[_BadAnswer]:
    times = Counter[str]()
    for entry in _entries(ledger):
        times[what := entry["what"]] += 1
        yield from (_BadAnswer(what, times[what], *error) for error in enumerate(entry["errors"]))


@dataclass(frozen=True)
class _Play:
    """What each child does. Done again after a kill, it carries on. `outputs` are those of the quiet run."""

    build: Callable[[], Any]
    inputs: tuple[Any, ...]
    graph: str | None
    decide: Callable[[App, Request], Any] | None
    signals: dict[str, Any]
    options: dict[str, Any]
    outputs: list[tuple[str, Any, Any]] | None = None
    spoiled: _BadAnswer | None = None

    def __call__(self, database: str, ledger: Path) -> _End:
        global _ledger, _spoiled
        _ledger, _spoiled, end = ledger, self.spoiled, _End()
        _skip_twin_boundaries()
        _follow_transcripts(quiet=self.outputs is None)
        with forbid_real_models(), twin(self.build(), database) as app:
            try:
                for number in range(len(self.inputs)):
                    self._turn(app, number, end)
            except RunFailed as failure:
                end.statuses.append("failed")
                end.error = failure.run.error or "It failed."
                if self.spoiled:  # as anyone would, after what looks like a passing fault
                    with suppress(RunFailed):
                        app.resume(THREAD, context=self.options.get("context"))
            end.outputs = [(call.tool, call.args, call.output) for call in app.calls.list(status="succeeded")]
            end.hidden = self._hidden(app)
        return end

    def _turn(self, app: App, number: int, end: _End) -> None:
        graph = self.graph or next(iter(app._inner.engine.programs.graphs))
        run = app.run(graph, self.inputs[number], thread_id=THREAD, request_id=str(number), **self.options)
        deadline = time.monotonic() + _PATIENCE
        while not run.status.ended and time.monotonic() < deadline:
            if pending := app.approvals.pending(limit=1):
                end.doubted |= pending[0].kind == "doubt"
                self._answer(app, pending[0])
            elif not self._signal(app):
                time.sleep(0.05)
            run = app.resume(THREAD, context=self.options.get("context"))
        end.statuses.append(run.status.value)
        end.error = "" if run.status.ended else "It never stopped waiting."
        for request in app.approvals.pending():  # a doubt of which the model was told outlasts its run
            if request.kind == "doubt":
                self._answer(app, request)

    def _signal(self, app: App) -> bool:
        """End one wait, if there is a signal for any. The others are left to their timeouts."""
        waits = [call for call in app.calls.list(status="pending") if call.is_wait]
        for call in waits:
            if (name := call.args["name"]) in self.signals:
                key, value = call.args["key"], self.signals[name]
                value = value(key) if callable(value) else value
                app.signal(name, value, key=key, tenant=self.options.get("tenant"))
                return True
        soon = datetime.now(UTC) + timedelta(seconds=_PATIENCE)
        for call in waits:
            if call.due_at is None or call.due_at > soon:
                name = call.args["name"]
                raise UsageError(
                    f"The agent waits for {name!r}. Give crash_test signals={{{name!r}: value}}."
                )
        return False

    def _hidden(self, app: App) -> list[tuple[str, str]]:
        """The tool of a call that is on record as failed, although it had the effect whose answer was spoiled."""
        if not self.spoiled:
            return []
        what, number = self.spoiled.effect, self.spoiled.time
        entries = [entry for entry in _entries(_ledger) if entry["what"] == what][number - 1 : number]
        failed = (c for c in app.calls.list() if c.status in ("failed", "timeout") and c.effect != "read")
        return [(call.tool, what) for call in failed if _has_acted(call, entries)]

    def _answer(self, app: App, request: Request) -> None:
        by = request.approvers[len(request.votes)] if request.approvers else f"{BY}-{len(request.votes)}"
        if request.kind == "doubt" and request.call_id:
            call = app.calls.get(request.call_id)
            if _has_acted(call, _entries(_ledger)):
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


def _has_acted(call: CallRecord, entries: list[dict[str, Any]]) -> bool:
    return any(call.id in entry["place"] or call.key == entry["key"] for entry in entries)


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
