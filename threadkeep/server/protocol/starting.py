"""Turns a request for a run into a new run, or into the next stretch of the one that waits."""

from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from threadkeep.access import inputs
from threadkeep.access.errors import Forbidden
from threadkeep.access.principal import Principal, Reach
from threadkeep.access.views import view_for
from threadkeep.app.app import AsyncApp
from threadkeep.database.ids import checked_name, derived_id, new_id
from threadkeep.engine.submit import accept_for_worker, keep_context
from threadkeep.errors import NotFound, UsageError
from threadkeep.events.durable import Cursor
from threadkeep.history.branching import branch, start_first_run, was_answered
from threadkeep.history.results import Conflict
from threadkeep.runs.options import new_run, thread_for
from threadkeep.server import work
from threadkeep.server.protocol import catalog, interrupts, settings, showings, states
from threadkeep.server.protocol.assistants import known
from threadkeep.server.protocol.naming import check_meant, labels, make
from threadkeep.server.protocol.streams import Mode, graph_modes
from threadkeep.server.protocol.threads import AtCheckpoint, leave
from threadkeep.server.protocol.wire import Payload
from threadkeep.server.routing import allowed, own_thread
from threadkeep.tables import run_rows, thread_rows
from threadkeep.tables.run_record import NewRun, OnBusy, RunRecord, Status, StoredRun
from threadkeep.tables.thread_listing import Thread

_ON_BUSY: dict[str, OnBusy] = {"enqueue": "wait", "reject": "reject", "interrupt": "supersede"}


class Command(Payload):
    resume: Any = None
    goto: Literal["__end__"] | None = None

    @field_validator("goto", mode="before")
    @classmethod
    def _out_of_its_list(cls, given: Any) -> Any:
        """A `Command` object sends a list, which is empty beside a resume value."""
        return (given[0] if isinstance(given, list) and len(given) == 1 else given) or None


class Config(Payload):
    recursion_limit: Annotated[int, Field(ge=1)] | None = None
    configurable: dict[str, Any] = Field(default_factory=dict)
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None


class RunRequest(AtCheckpoint):
    assistant_id: str
    input: Any = None
    command: Command | None = None
    config: Config = Config()
    context: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] | None = None
    stream_mode: Mode | list[Mode] = "values"
    multitask_strategy: Literal["enqueue", "reject", "interrupt"] = "enqueue"
    if_not_exists: Literal["create", "reject"] = "reject"
    on_disconnect: Literal["continue", "cancel"] = "continue"
    after_seconds: Annotated[float, Field(ge=0)] | None = None
    # These change nothing: runs are always kept, durable at each step, strict and resumable.
    on_completion: Literal["keep"] = "keep"
    durability: Literal["sync", "async", "exit"] = "sync"
    strict_resume: bool = True
    stream_resumable: bool = True
    stream_subgraphs: bool = False

    @model_validator(mode="after")
    def _without_empty_input(self) -> Self:
        """Front ends send `{}` beside a command. Alone, it is an input, and starts a run."""
        if self.input == {} and (self.resumes or self.leaves):
            self.input = None
        return self

    @property
    def resumes(self) -> bool:
        return self.command is not None and self.command.resume is not None

    @property
    def leaves(self) -> bool:
        return self.command is not None and self.command.goto is not None

    @property
    def streaming(self) -> dict[str, Any]:
        """The options with which a run records what this request would stream."""
        return {"stream_mode": graph_modes(self.modes), "subgraphs": self.stream_subgraphs}

    @property
    def settings(self) -> dict[str, Any]:
        return settings.merged(self.config.configurable, self.context)

    @property
    def modes(self) -> list[Mode]:
        return [self.stream_mode] if isinstance(self.stream_mode, str) else self.stream_mode or ["values"]


async def start(
    app: AsyncApp, caller: Principal, thread_id: str | None, asked: RunRequest, key: str | None = None
) -> tuple[RunRecord, str]:
    """The run, and the cursor from which this request's part of it begins."""
    view = view_for(app.engine.programs, caller)
    known(view, asked.assistant_id)
    reach, asked = await _authorized(caller, thread_id, asked)
    if caller.is_customer:  # the run need not record what they would not be shown
        asked = asked.model_copy(update={"stream_mode": view.modes(asked.modes), "stream_subgraphs": False})
    commands = asked.resumes + asked.leaves
    if commands + (asked.input is not None) > 1:
        raise UsageError("Give just one of an input, a resume value and goto.")
    thread = await _find(app, caller, reach, thread_id, asked)
    if asked.at and not (thread and asked.at == (await app.threads.snapshot(thread.id))["checkpoint_id"]):
        if commands or not thread:
            raise Conflict("The thread has moved on from that checkpoint. Nothing was decided. Look again.")
        return await _submit(app, allowed(caller, "run"), reach, thread.id, thread, asked, key, asked.at), ""
    if thread and asked.input is None and (going := await _carry_on(app, caller, thread, asked)):
        return going
    if commands:
        raise Conflict("There is no run that waits for an answer.")
    return await _submit(app, allowed(caller, "run"), reach, thread_id, thread, asked, key), ""


async def _authorized(
    caller: Principal, thread_id: str | None, asked: RunRequest
) -> tuple[Reach, RunRequest]:
    """The threads on which the caller may start this run, and the request as the access rules have left it."""
    value = asked.model_dump(include={"assistant_id", "multitask_strategy", "if_not_exists", "after_seconds"})
    kwargs = asked.model_dump(include={"input", "command", "config", "context"})
    value |= {"thread_id": thread_id, "metadata": asked.metadata or {}, "kwargs": kwargs}
    reach = await caller.reach("threads", "create_run", value)
    changed = {"metadata": value["metadata"], **value["kwargs"]}
    return reach, RunRequest.model_validate(asked.model_dump(exclude_unset=True) | changed)


async def _find(
    app: AsyncApp, caller: Principal, reach: Reach, thread_id: str | None, asked: RunRequest
) -> Thread | None:
    """None if the run is to get a new thread."""
    try:
        thread = None if thread_id is None else await own_thread(app, caller, thread_id, reach)
    except NotFound:
        if asked.if_not_exists == "reject" or asked.resumes or asked.leaves:
            raise
        return None
    if thread and thread.graph not in (asked.assistant_id, catalog.UNBOUND):
        raise UsageError(f"Thread {thread.id!r} belongs to the graph {thread.graph!r}.")
    if thread and asked.if_not_exists == "create" and asked.input is not None:
        await check_meant(app, caller, thread, asked.settings.get("user_id"), caller.tenant)
    return thread


async def _submit(
    app: AsyncApp,
    caller: Principal,
    reach: Reach,
    thread_id: str | None,
    thread: Thread | None,
    asked: RunRequest,
    key: str | None,
    at: str | None = None,
) -> RunRecord:
    """Queue a new run: after the thread's others, or on a branch from the earlier checkpoint `at`."""
    graph, metadata = asked.assistant_id, catalog.checked(asked.metadata)
    program, given = app.engine.programs.get(graph), asked.settings
    state = partial(states.whole_values, app, thread.id, graph, at) if thread and thread.graph else None
    view = view_for(app.engine.programs, caller)
    input = await inputs.checked(view, graph, {} if asked.input is None else asked.input, state)
    # Callers choose their keys unaware of each other, so each has its own.
    request_id = None if key is None else derived_id(caller.name, checked_name("An idempotency key", key))
    user = given.get("user_id") or (thread.user if thread else caller.user)
    thread_id = thread.id if thread else thread_id
    if not (thread and thread.graph):
        program.gate.accept(input)  # a refused input leaves no thread behind
        thread_id = await _bind(app, caller, reach, thread_id, thread, graph, user, request_id)
    options: Any = settings.options(app, graph, given, caller, user) | {
        **asked.streaming,
        "thread_id": thread_id,
        "user": user,
        "tenant": thread.tenant if thread else caller.tenant,
        "by": None if caller.is_customer else caller.name,
        "request_id": request_id,
        "on_busy": _ON_BUSY[asked.multitask_strategy],
        "max_steps": work.max_steps(app, caller, graph, asked.config.recursion_limit),
    }
    if thread and at:
        run: RunRecord = await _branch(app, caller, thread, at, asked, input, options)
    else:
        new = accept_for_worker(app.engine.programs, graph, input, options, delayed=bool(asked.after_seconds))
        run = await work.submit(app, caller, new, asked.after_seconds)
    note = {"metadata": metadata, "stream_mode": asked.modes, "multitask_strategy": asked.multitask_strategy}
    if note != {"metadata": {}, "stream_mode": ["values"], "multitask_strategy": "enqueue"}:
        await run_rows.set_metadata(app.engine.db, run.id, note | {work.BY_CUSTOMER: caller.is_customer})
    return run


async def _bind(
    app: AsyncApp,
    caller: Principal,
    reach: Reach,
    thread_id: str | None,
    thread: Thread | None,
    graph: str,
    user: str | None,
    request_id: str | None,
) -> str | None:
    """Make the run's thread, or give its graph to one that has none. None leaves that to the run."""
    name = thread_id or (
        thread_for(graph, caller.user, caller.tenant, request_id) if request_id else new_id()
    )
    if thread is None:
        _, new = await labels(caller, checked_name("thread_id", name), None)
        if thread_id is None and not (new.metadata or reach.metadata):
            return None
        await make(
            app, caller, reach, name, new._replace(graph=graph, user=new.user or user), chosen=bool(thread_id)
        )
        thread = await own_thread(app, caller, name, reach)
        await check_meant(app, caller, thread, user, caller.tenant)  # someone may have been quicker
    await thread_rows.fill_in(app.engine.db, thread.id, graph=graph)
    return thread.id


async def _branch(
    app: AsyncApp, caller: Principal, thread: Thread, at: str, asked: RunRequest, input: Any, options: Any
) -> StoredRun:
    if asked.after_seconds:
        raise UsageError("A run from an earlier checkpoint starts at once. Leave out after_seconds.")
    if "multitask_strategy" not in asked.model_fields_set:
        # A front end's stop button only hangs up. Its next message then starts from where it last looked.
        options["on_busy"] = "supersede"
    programs, replays = app.engine.programs, asked.input is None
    if replays:
        new = _without_input(app, thread, options)
    else:
        await _check_no_yes(app, caller, thread, at)
        new = accept_for_worker(programs, thread.graph, input, options, delayed=False)
    return await branch(
        app.engine.db,
        programs.get(thread.graph),
        thread,
        checked_name("checkpoint_id", at),
        new,
        by=caller.name,
        replays=replays,
        may_reuse_answers=caller.answers,
        may_undo_edits=caller.may("manage"),
        cancel=app.cancel,
        enqueue=partial(work.enqueue, caller),
    )


async def _check_no_yes(app: AsyncApp, caller: Principal, thread: Thread, at: str) -> None:
    """In the middle of a run, the state may hold staff's yes, which a new input would then go on with."""
    if caller.answers:
        return
    state = await states.state(app, view_for(app.engine.programs, caller), thread.id, thread.graph, at)
    run = await run_rows.find(app.engine.db, state["metadata"].get("run_id"))
    is_midway = run and state["next"] and state["metadata"].get("source") != "input"
    if run and is_midway and await was_answered(app.engine.db, run):
        raise Forbidden(
            "Staff have answered a question in that run. Load the thread again, and go on from its end."
        )


def _without_input(app: AsyncApp, thread: Thread, options: Any) -> NewRun:
    keep_context(app.engine.programs, new := new_run(thread.graph, ("null", b""), options), options)
    return new


async def _carry_on(
    app: AsyncApp, caller: Principal, thread: Thread, asked: RunRequest
) -> tuple[RunRecord, str] | None:
    """None if the thread has nothing to carry on."""
    db = app.engine.db
    if (run := await run_rows.find(db, thread.run_id)) is None:
        if asked.resumes or asked.leaves or not (await app.threads.snapshot(thread.id))["checkpoint_id"]:
            return None
        options = settings.options(app, thread.graph, asked.settings, allowed(caller, "run"), thread.user)
        steps = work.max_steps(app, caller, thread.graph, asked.config.recursion_limit)
        new = _without_input(
            app, thread, options | asked.streaming | {"thread_id": thread.id, "max_steps": steps}
        )
        first = await start_first_run(db, new, partial(work.enqueue, caller))
        return (first, "") if first else None
    after = str(Cursor(run.id[:8], len(run.moves), step=run.steps, checkpoint=run.checkpoint_id or ""))
    if asked.leaves:
        await leave(app, view_for(app.engine.programs, caller), thread, asked)
    elif asked.resumes or run.status == Status.AWAITING_HUMAN:
        await _answer(app, caller, run, asked)
    elif run.status == Status.FAILED:
        await work.retry(app, allowed(caller, "run"), thread, **asked.streaming)
    return await run_rows.get(db, run.id), after


async def _answer(app: AsyncApp, caller: Principal, run: StoredRun, asked: RunRequest) -> None:
    async def has_seen(interrupt: str) -> bool:
        if asked.interrupt:
            return asked.interrupt == interrupt
        return await showings.has_read(app, caller, run.thread_id, interrupt)

    if (
        caller.answers
        and not caller.is_customer
        and run.status.waiting
        and "stream_mode" in asked.model_fields_set
    ):
        await app.engine.db.transaction(lambda tx: run_rows.add_options(tx, run.id, asked.streaming))
    if asked.command and asked.resumes:
        return await interrupts.resume(app, caller, run, asked.command.resume, has_seen)
    # No input passes a breakpoint. The checkpoint, if given, says which one the caller saw,
    # unless that is in a subgraph or a child: any number of those stand at one checkpoint.
    for request in await app.approvals.pending(run.thread_id):
        if request.kind == "pause":
            seen = (request.task, request.position) == (asked.at, 0)
            await interrupts.resume(app, caller, run, {request.id: True} if seen else True, has_seen)
