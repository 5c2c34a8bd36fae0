"""The options of a new run, checked before anything is stored."""

from collections.abc import Collection, Mapping
from typing import Any, TypedDict, get_args

from threadkeep.database.filters import checked_count
from threadkeep.database.ids import check_options, checked_by, checked_name, derived_id, new_id
from threadkeep.database.metadata import checked_metadata
from threadkeep.errors import UsageError
from threadkeep.runs.settings import checked_configurable
from threadkeep.runs.streams import StreamMode, stream_options
from threadkeep.tables.run_record import NewRun, OnBusy

# Among a run's options: the version of the state that its input is for, unless that is 1.
STATE_VERSION = "state_version"
# Among those of a run that was started with a context, and of its children.
HAS_CONTEXT = "has_context"
# Among a child's: its parent's "run_id", and the "threads" above it, from the root down.
PARENT = "parent"
# Among those of a run that has started a child.
DELEGATES = "delegates"
# Among those of a failed run: the version of each call of a node whose failure ended it, by id.
FAILED_CALLS = "failed_calls"
# Among those of a run that sleeps through a provider's outage: when that began, in seconds since the epoch.
OUTAGE = "outage"
# Among those of a run whose input someone other than its user sent, and of its children.
SENDER = "by"
# In the `response_metadata` of each message of such an input.
SENT_BY = "sent_by"
# Among those of a run that has no input, and starts because a request that was kept open has been closed.
FOLLOW_UP = "follow_up"
# Among those of a failed run whose error is a `ToolError`'s own text.
FOR_USER = "error_is_for_user"


class Limits(TypedDict, total=False):
    max_steps: int | None
    """The run fails rather than take more steps. A model call is a step, and so are its tool calls together."""
    max_tokens: int | None
    """The most input and output tokens that the run's models may use together."""
    max_cost: float | None
    """The most that the run's models may cost, in US dollars."""
    max_seconds: float | None
    """The longest that the run may spend at work. Waits do not count."""


class ResumeOptions(Limits, total=False):
    stream_mode: StreamMode | Collection[StreamMode] | None
    """LangGraph's stream modes, whose parts come as `PartEvent`s. By default `"custom"`."""
    subgraphs: bool | None
    """Whether the parts of those modes also come from subgraphs."""


class RunOptions(ResumeOptions, total=False):
    thread_id: str | None
    """The conversation to go on with. Left out, a new one."""
    user: str | None
    """Owns the thread, and scopes its memory."""
    tenant: str | None
    """The customer or company that the thread belongs to. Users, keys and signals are each of one tenant."""
    by: str | None
    """Who sends the input, if that is not the user. It is kept as `run.sent_by`."""
    take_over: bool
    """Let `user` become the owner of a thread that has history and no owner."""
    metadata: Mapping[str, Any] | None
    """JSON values to list the thread by. They are added to those that it has, and children and forks inherit them."""
    context: Any
    """LangGraph's run context, which tools read as `call.context`. Only `submit` stores it, until the run ends."""
    configurable: Mapping[str, Any] | None
    """JSON values that nodes read as `config["configurable"]`. They are stored until the run ends."""
    request_id: str | None
    """A request that is sent again with the same id gets its first run."""
    on_busy: OnBusy
    """What to do if the thread has an unfinished run: wait behind it, raise `ThreadBusy`, or cancel it."""
    tools: Collection[str] | None
    """The only tools that this run may use."""
    compensate: bool
    """Undo the run's effects if it fails or is cancelled."""


def new_run(graph: str, input: tuple[str, bytes], given: RunOptions) -> NewRun:
    check_options("A run", given, RunOptions)
    thread_id, user, tenant, request_id = (
        None if (value := given.get(name)) is None else checked_name(name, value)
        for name in ("thread_id", "user", "tenant", "request_id")
    )
    if (on_busy := given.get("on_busy", "wait")) not in get_args(OnBusy):
        raise UsageError(f"on_busy is one of {', '.join(get_args(OnBusy))}; got {on_busy!r}.")
    options = resume_options({name: v for name, v in given.items() if name in ResumeOptions.__annotations__})
    configurable = checked_configurable(given.get("configurable") or {}, user)
    if (tools := given.get("tools")) is not None:
        if isinstance(tools, str):
            raise UsageError(f"tools is a list of names: write [{tools!r}].")
        options["tools"] = sorted(
            checked_name("A tool's name", getattr(tool, "name", tool)) for tool in tools
        )
    if given.get("by") is not None:
        options[SENDER] = checked_by(given["by"])
    if given.get("compensate"):
        options["compensate"] = True
    if given.get("context") is not None:
        options[HAS_CONTEXT] = True
    return NewRun(
        id=new_id(),
        thread_id=thread_id or (thread_for(graph, user, tenant, request_id) if request_id else new_id()),
        graph=graph,
        user=user,
        tenant=tenant,
        metadata=checked_metadata(given.get("metadata")),
        request_id=request_id,
        on_busy=on_busy,
        take_over=bool(given.get("take_over")),
        options=options,
        settings={"configurable": configurable} if configurable else {},
        input_type=input[0],
        input=input[1],
    )


def thread_for(graph: str, user: str | None, tenant: str | None, request_id: str | None) -> str:
    """The thread of a request that names none, so that its repeat finds the first run."""
    return derived_id(graph, user, request_id, *([tenant] if tenant else []))


def resume_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a resume may replace, as they are stored."""
    rest = {name: value for name, value in given.items() if name not in ("stream_mode", "subgraphs")}
    return limits(rest) | stream_options(given)


def limits(given: Mapping[str, Any]) -> dict[str, Any]:
    """The limits as they are stored."""
    for name, value in given.items():
        if name not in Limits.__annotations__:
            raise UsageError(f"A run has no limit {name!r}. It has {', '.join(Limits.__annotations__)}.")
        if name in ("max_steps", "max_tokens"):
            if checked_count(name, value) == 0:
                raise UsageError(f"{name} must be 1 or more.")
        elif value is not None and not (type(value) in (int, float) and 0 < value < 1e12):
            raise UsageError(f"{name} is an int or a float above zero; got {value!r}.")
    return {name: value for name, value in given.items() if value is not None}
