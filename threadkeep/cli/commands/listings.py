"""`threads`, `show`, `runs` and `calls`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from threadkeep.cli import filters, output, views
from threadkeep.cli.context import Cli, argument
from threadkeep.cli.following import summary
from threadkeep.cli.frame import Limit, ThreadId, command

if TYPE_CHECKING:
    from threadkeep.tables.run_record import RunRecord
    from threadkeep.tables.thread_listing import Thread

StatusFilter = Annotated[
    str | None, Option("--status", metavar="STATUS", help="Only those with this status.")
]

_SPEAKERS = {"human": "user", "ai": "model"}


@command("Look")
def threads(
    cli: Cli,
    whose: filters.Whose,
    status: StatusFilter = None,
    graph: filters.Graph = None,
    prefix: Annotated[str | None, Option(metavar="TEXT", help="Only those whose id starts so.")] = None,
    limit: Limit = 50,
) -> None:
    """List threads, the most recently active first."""
    found = cli.open().threads.list(status=status, graph=graph, prefix=prefix, limit=limit + 1, **whose)
    found = views.page(found, limit)
    cli.table(
        found,
        "THREAD GRAPH STATUS TENANT? USER ACTIVE",
        lambda t: (t.id, t.graph, _status(t), t.tenant, t.user, t.updated_at),
        "No threads.",
    )
    if found:
        cli.suggest("Read one", "show", *argument(found[0].id))
    if any(thread.stalled for thread in found):
        cli.suggest("Carry on those that stalled", "resume", "--all", graphs=True)


@command("Look")
def show(
    cli: Cli,
    thread: ThreadId,
    full: Annotated[bool, Option("--full", help="Every message, with whole tool results.")] = False,
) -> None:
    """Show a thread: its messages, its state, and what it waits for."""
    app = cli.open()
    found = app.threads.get(thread)
    state, requests = app.threads.state(thread), app.approvals.pending(thread)
    # A run comes with a state of its own, and the text shows only its error.
    run = app.runs.get(found.run_id) if found.run_id and (cli.json or found.status != "succeeded") else None
    if cli.json:
        return output.json(
            {"thread": found, "run": run and summary(run), "state": state, "requests": requests}
        )
    output.detail(
        {
            "graph": found.graph,
            "tenant": found.tenant,
            "user": found.user,
            "metadata": found.metadata or None,
            "run": found.run_id and found.run_id[:8],
            "status": _status(found),
            "error": run and run.error,
            "active": found.updated_at,
        },
        title=f"Thread {found.id}",
    )
    if _is_transcript(state.get("messages")):
        _transcript(state.pop("messages"), full)
    if rest := {name: value for name, value in state.items() if value not in (None, "", [], {})}:
        output.say()
        output.detail(rest, title="State")
    output.say()
    if found.status == "awaiting_tool":
        views.unfinished_calls(app, thread)
    views.waiting(cli, requests)
    if found.stalled or found.status == "failed":
        views.suggest_resume(cli, thread)
    elif not requests:
        cli.suggest("See its calls", "calls", "--thread", thread)


@command("Look")
def runs(
    cli: Cli,
    whose: filters.Whose,
    thread: filters.Thread = None,
    status: StatusFilter = None,
    limit: Limit = 50,
) -> None:
    """List runs, the newest first."""

    def row(r: "RunRecord") -> tuple[object, ...]:
        tokens = r.usage.total_tokens
        return (
            r.id[:8],
            r.thread_id,
            r.sent_by,
            r.status,
            r.steps,
            tokens,
            r.created_at,
            output.brief(r.error),
        )

    found = views.page(
        cli.open_at(thread).runs.list(thread, status, limit=limit + 1, newest_first=True, **whose), limit
    )
    cli.table(found, "RUN THREAD SENDER? STATUS STEPS TOKENS CREATED ERROR", row, "No runs.")
    if found:
        cli.suggest("Read a thread", "show", *argument(found[0].thread_id))


@command("Look")
def calls(
    cli: Cli,
    whose: filters.Whose,
    id: Annotated[str | None, Argument(help="Show all of this call.")] = None,
    thread: filters.Thread = None,
    tool: filters.Tool = None,
    status: StatusFilter = None,
    limit: Limit = 50,
) -> None:
    """List tool calls, the newest first, or show one."""
    registry = cli.open_at(thread).calls
    if id is not None:
        call = registry.get(id)
        if cli.json:
            return output.json(call)
        return output.detail(
            {
                "thread": call.thread_id,
                "run": f"{call.run_id[:8]}, step {call.step}",
                "tool": f"{call.tool} ({call.effect})",
                "key": call.key,
                "reasoning": call.reasoning or None,
                "arguments": call.args,
                "output": call.output,
                "error": call.error,
                "note": call.note,
                "undoes": call.undoes and call.undoes[:8],
                "attempts": call.attempts,
                "latency": _latency(call.latency_ms),
                "started": call.started_at,
                "ended": call.ended_at,
            },
            title=f"Call {call.id[:8]}: {call.status}",
        )
    found = views.page(
        registry.list(thread, tool, status, limit=limit + 1, newest_first=True, **whose), limit
    )
    cli.table(
        found,
        "CALL THREAD TOOL STATUS LATENCY ARGUMENTS",
        lambda c: (c.id[:8], c.thread_id, c.tool, c.status, _latency(c.latency_ms), output.brief(c.args, 40)),
        "No calls.",
    )
    if found:
        cli.suggest("See all of one", "calls", found[0].id[:8])


def _status(thread: "Thread") -> str | None:
    return f"{thread.status} (stalled)" if thread.stalled else thread.status


def _latency(ms: float | None) -> str | None:
    return None if ms is None else f"{ms:,.1f} ms"


def _is_transcript(messages: Any) -> bool:
    from langchain_core.messages import BaseMessage

    return isinstance(messages, list) and all(isinstance(each, BaseMessage) for each in messages)


def _transcript(messages: list[Any], full: bool) -> None:
    from threadkeep.models.window import AUTHOR, HEADING
    from threadkeep.runs.options import SENT_BY

    shown = messages if full else messages[-30:]
    lines: list[tuple[str, object]] = []
    for message in shown:
        speaker, said = _SPEAKERS.get(message.type, message.type), str(message.text)
        if (message.type, message.name) == ("human", AUTHOR):
            speaker, said = "notice", said.removeprefix(HEADING).lstrip()
        if sender := message.response_metadata.get(SENT_BY):
            speaker = f"{speaker} (sent by {sender})"
        calls = getattr(message, "tool_calls", ())
        if message.type == "tool" and not full:
            said = output.brief(said, 200)
        if said or not calls:
            lines.append((speaker, said or ("" if isinstance(message.content, str) else "(no text)")))
        lines.extend(("call", f"{call['name']} {output.data(call['args'])}") for call in calls)
    cut = f" (the last {len(shown)} of {len(messages):,}; --full shows all)"
    output.say()
    output.detail(lines, title="Messages" + (cut if len(shown) < len(messages) else ""))
