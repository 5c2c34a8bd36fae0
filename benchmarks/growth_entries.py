"""What `growth` times. "{name}" stands for that attribute of the `World`, and is made before the clock starts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from threadkeep.testing import replay

Job = Literal["constant", "linear"]
ONE: Job = "constant"
ALL: Job = "linear"


@dataclass(frozen=True)
class Entry:
    """A method's arguments; a command's further words; or a route's query string, and its body."""

    kind: Literal["method", "command", "route"]
    job: Job
    name: str
    args: tuple[Any, ...]
    options: dict[str, Any]
    work: Callable[..., object] | None = None
    """Called with the `World` and the arguments, in place of a method of its App."""
    user: str = "ana"

    @property
    def subject(self) -> str:
        return {"method": "app.", "command": "threadkeep ", "route": ""}[self.kind] + self.name

    def __str__(self) -> str:
        named = [f"{name}={value!r}" for name, value in self.options.items()]
        if self.kind == "method":
            return f"{self.subject}({', '.join([*map(repr, self.args), *named])})"
        words = ("?" if self.kind == "route" else " ").join([self.subject, *self.args])
        return " ".join([words, *named, *([] if self.user == "ana" else [f"as {self.user}"])])


def method(job: Job, name: str, /, *args: Any, work: Any = None, **options: Any) -> Entry:
    return Entry("method", job, name, args, options, work)


def command(job: Job, name: str, words: str = "") -> Entry:
    return Entry("command", job, name, tuple(words.split()), {})


def route(job: Job, target: str, user: str = "ana", /, **body: Any) -> Entry:
    name, _, query = target.partition("?")
    return Entry("route", job, name, (query,) if query else (), body, user=user)


def _start_and_stop(world: Any) -> None:
    with world.app.worker(graphs=["child"]):
        pass


def _read_gauges(world: Any) -> None:
    with world.app.metrics():
        pass


LEFT_OUT = {
    "app.close": "Every command ends with it.",
    **dict.fromkeys(
        [
            "app.report_restore",
            "app.confirm_restore",
            "threadkeep report-restore",
            "threadkeep confirm-restore",
        ],
        "It changes the whole database, and would hold the other entries' runs.",
    ),
    "threadkeep chat": "It waits for a person. Its work is `stream` and `threads.state`.",
    "threadkeep demo": "It runs processes of its own, on its own few threads.",
    "threadkeep metrics": "It runs until it is stopped.",
    "threadkeep serve": "It runs until it is stopped.",
    "threadkeep worker": "It runs until it is stopped.",
}
LAST: dict[str, Any] = {"limit": 50, "newest_first": True}
NOTE = {"messages": [{"role": "user", "content": "A note."}]}
ITEM: dict[str, Any] = {"namespace": ["notes"], "key": "bo"}
HELLO: dict[str, Any] = {"assistant_id": "g", "input": "Hello"}
LIGHT: dict[str, Any] = {"limit": 3, "select": ["thread_id", "status"]}
SENT = {"messageId": "{new}", "role": "ROLE_USER", "parts": [{"text": "Hello"}]}

# A `Run` holds the thread's whole state, so whatever returns one has a linear job on a long thread.
METHODS = [
    *(
        method(ONE, "threads.list", limit=3, **only)
        for only in (
            {},
            *({"user": user} for user in ("few", "many")),
            *({"graph": graph} for graph in ("g", "child")),
            *({"prefix": prefix} for prefix in ("done-", "done-1", "done-12", "none")),
            *({"status": s} for s in ("succeeded", "awaiting_human", "failed", "cancelled", "running")),
        )
    ),
    method(ONE, "threads.get", "long"),
    method(ONE, "threads.snapshot", "long"),
    method(ALL, "threads.state", "long"),
    method(ALL, "threads.state", "{unread}", "{middle}", json=True),
    method(ALL, "threads.shown", "long"),
    method(ONE, "threads.diff", "long", "{checkpoint}"),
    method(ALL, "threads.diff", "long", "{middle}"),
    *(
        method(job, f"threads.{name}", "long", **page)
        for name in ("history", "turns", "timeline")
        for job, page in ((ONE, {"limit": 50}), (ONE, LAST), (ALL, {}))
    ),
    method(ONE, "threads.history", "{unread}", **LAST),
    method(ONE, "threads.history", "long", after="{middle}", limit=50),
    method(ONE, "threads.timeline", "long", run_id="{run}"),
    method(ALL, "threads.export", "long"),
    method(ALL, "threads.check"),
    method(ALL, "threads.adopt", "g", dry_run=True),
    method(ALL, "threads.prune", keep=10**6),
    method(ONE, "runs.list", **LAST),
    method(ONE, "runs.list", "long", **LAST),
    method(ONE, "runs.list", "long", "failed", **LAST),
    method(ALL, "runs.get", "{run}"),
    method(ONE, "runs.stalled"),
    method(ONE, "calls.list", **LAST),
    method(ONE, "calls.list", "long", **LAST),
    method(ONE, "calls.list", "long", "wire", **LAST),
    method(ONE, "calls.list", user="few", **LAST),
    method(ONE, "calls.list", user="many", **LAST),
    method(ONE, "calls.get", "{call}"),
    method(ONE, "approvals.pending", limit=5),
    method(ONE, "approvals.pending", "long"),
    method(ONE, "approvals.pending", user="few", limit=5),
    method(ONE, "approvals.list", "long", limit=5),
    method(ONE, "approvals.list", user="ana", limit=5),
    method(ONE, "approvals.get", "{request}"),
    *(
        method(ONE, "memory.list", **only, **LAST)
        for only in ({}, {"user": "few"}, {"user": "many"}, {"kind": "procedural"}, {"forgotten": True})
    ),
    method(ONE, "memory.get", "{memory}"),
    method(ONE, "memory.recall", "which city did order 7 go to", user="many"),
    method(ONE, "status"),
    method(ONE, "metrics", work=_read_gauges),
    method(ONE, "migrate"),
    method(ALL, "runs.retry", dry_run=True),
    method(ONE, "runs.retry", user="few", dry_run=True),
    method(ALL, "runs.usage", ["graph", "day"]),
    method(ONE, "runs.usage", user="few"),
    method(ONE, "runs.usage", since=0),
    method(ALL, "audit.events"),
    method(ONE, "audit.csv", user="few"),
    method(ALL, "wait", "{run}"),
    method(ALL, "events", "{run}"),
    method(ALL, "events", "{deep_run}"),
    method(ALL, "replay", "medium", work=lambda world, id: replay(world.app, id).check()),
    # From here on, they write.
    method(ONE, "memory.remember", "{new}", user="many"),
    method(ALL, "memory.remember_many", "{facts}", user="{new}"),
    method(ONE, "memory.forget", "{fact}"),
    method(ONE, "run", "g", "book 1"),
    method(ALL, "run", "g", "book 1", thread_id="{working}"),
    method(ALL, "run", "g", "{children}"),
    method(ALL, "stream", "g", "book 1", thread_id="{working}"),
    method(ONE, "resume", "{approved}"),
    method(ALL, "resume", "long"),
    method(ONE, "stream_resume", "{approved}"),
    method(ONE, "approvals.approve", "{approval}", by="bo"),
    method(ONE, "approvals.reject", "{approval}", by="bo"),
    method(ONE, "approvals.answer", "{question}", "That one.", by="bo"),
    method(ONE, "signal", "news", key="{listener}"),
    method(ONE, "signal", "news", key="{new}", request_id="{new}"),
    method(ONE, "link", "{approval}", by="bo", url="https://example.com"),
    method(ONE, "calls.resolve", "{doubt}", "sent", by="bo"),
    method(ONE, "recover", "{stalled}", work=lambda world, _: world.app.recover()),
    method(ALL, "cancel", "{paused}"),
    method(ALL, "cancel", "{parent}"),
    method(ONE, "compensate", "{booked}"),
    method(ALL, "compensate", "{booked_many}"),
    method(ALL, "threads.edit", "{working}", NOTE, by="bo", expected="{head}"),
    method(ALL, "threads.fork", "long"),
    method(ALL, "threads.import_", "{document}"),
    method(ALL, "threads.adopt", "g", "{stock}"),
    method(ALL, "threads.prune", "{spare}", keep=10),
    method(ALL, "threads.erase", "{spare}"),
    method(ALL, "threads.erase", user="{leaver}"),
    method(ONE, "threads.readmit", "{new}"),
    method(
        ALL,
        "copy_to",
        "{lesser}",
        "{empty}",
        work=lambda _, app, to: app.copy_to(to, encryption_key="k" * 32),
    ),
    method(ONE, "worker", work=_start_and_stop),
    method(ONE, "schedules", work=lambda world: world.tick()),
    method(ONE, "submit", "g", "Hello", thread_id="{working}"),
]

COMMANDS = [
    *(command(ONE, name) for name in ("threads", "runs", "calls", "status", "memory list", "token list")),
    *(command(ONE, name, "long --newest-first") for name in ("history", "turns", "timeline")),
    command(ONE, "approvals", "--limit 5"),
    command(ONE, "migrate"),
    command(ALL, "retry", "--dry-run"),
    command(ALL, "usage"),
    command(ALL, "audit", "{path}"),
    command(ONE, "snapshot", "long"),
    command(ONE, "show", "long"),
    command(ALL, "show", "long --full"),
    command(ALL, "state", "long"),
    command(ONE, "diff", "long {checkpoint}"),
    command(ALL, "export", "long {path}"),
    command(ALL, "replay", "medium"),
    command(ALL, "check"),
    command(ALL, "adopt", "--graph g --dry-run"),
    command(ONE, "graph", "--graph g"),
    command(ONE, "schema"),
    command(ONE, "validate", "{snapshot_file}"),
    command(ONE, "new", "{path}"),
    command(ONE, "memory show", "{memory}"),
    command(ONE, "memory recall", "city7 --user many"),
    command(ONE, "memory remember", "{new} --user many"),
    command(ONE, "memory forget", "{fact} --by bo"),
    command(ONE, "token create", "bo"),
    command(ONE, "token revoke", "{token_name}"),
    command(ALL, "run", "Hello --graph g --thread {working}"),
    command(ONE, "resume", "{approved}"),
    command(ALL, "cancel", "{paused}"),
    command(ONE, "compensate", "{booked}"),
    command(ONE, "approve", "{approval} --by bo"),
    command(ONE, "reject", "{approval} --by bo"),
    command(ONE, "answer", "{question} that --by bo"),
    command(ONE, "signal", "news --key {listener}"),
    command(ONE, "resolve", "{doubt} sent --by bo"),
    command(ALL, "edit", "{working} --set goal=rest --expected {head} --by bo"),
    command(ALL, "fork", "long --by bo"),
    command(ALL, "import", "{document_file}"),
    command(ALL, "prune", "{spare} --keep 10"),
    command(ALL, "erase", "{spare} --yes"),
    command(ONE, "readmit", "{new}"),
]

ROUTES = [
    *(
        route(ONE, f"GET {path}")
        for path in (
            *("/", "/ok", "/info", "/docs", "/openapi.json", "/session", "/sign-in"),
            *("/assistants/{graph}", "/assistants/{graph}/graph", "/assistants/{graph}/schemas"),
            *("/assistants/{graph}/subgraphs", "/assistants/{graph}/subgraphs/{graph}"),
            *("/a2a/{graph}/.well-known/agent-card.json", "/console/static/{new}/{script}"),
            *("/approvals?limit=5", "/approvals/{request}", "/calls", "/calls/{call}"),
            *("/memory", "/memory/{memory}", "/memory/recall?query=city7&user=many"),
            *("/threads/{long}/runs", "/threads/{long}/runs?status=error", "/threads/{long}/runs/{run}"),
            *("/threads/{long}/state?select=next", "/console/graphs", "/console/requests/{request}"),
            *("/console/threads", "/console/thread?id=long", "/console/thread/messages?id=long"),
            *("/console/thread/steps?id=long", "/console/thread/steps?id=long&after={middle}"),
            *("/console/thread/step?id=long&step={tool_step}", "/console/thread/failure?id=failed"),
            *("/console/requests/{request}/messages", "/console/calls", "/console/memories"),
        )
    ),
    *(
        route(ONE, f"GET {path}", "few")
        for path in ("/approvals?closed=true", "/approvals?mine=true", "/memory")
    ),
    *(
        route(ALL, f"GET {path}")
        for path in (
            *("/threads/{long}", "/threads/{long}/state", "/threads/{long}/state/{checkpoint}"),
            *("/threads/{long}/runs/{run}/join", "/threads/{long}/runs/{run}/stream", "/console/calls.csv"),
            *("/console/waiting", "/console/inbox", "/console/inbox?q=MANY", "/console/inbox?decided=true"),
            *("/console/overview", "/console/usage?since=2020-01-01T00:00:00Z", "/console/memories?q=city7"),
            *("/console/threads?q=nobody", "/console/calls?q=nobody"),
            "/console/thread/step?id=long&step={step}",  # a model's step, whose prompt is checked whole
        )
    ),
    *(
        route(ONE, "POST /threads/search", **LIGHT, **only)
        for only in (
            {},
            *({"status": status} for status in ("idle", "busy", "interrupted", "error")),
            *({"sort_by": order} for order in ("thread_id", "created_at")),
            {"metadata": {"team": 1}},
        )
    ),
    route(ONE, "POST /threads/search", "few"),
    route(ALL, "POST /threads/count"),
    route(ONE, "POST /assistants/search"),
    route(ONE, "POST /assistants/count"),
    route(ALL, "POST /threads/{long}/state/checkpoint", checkpoint_id="{checkpoint}"),
    route(ALL, "POST /threads/{long}/history"),
    route(ONE, "POST /threads/{long}/history", select=["checkpoint", "metadata"]),
    route(ONE, "POST /store/items/search", namespace_prefix=["notes"]),
    route(ALL, "POST /store/namespaces"),
    # From here on, they write.
    route(ONE, "PUT /store/items", **ITEM, value={"likes": "tea"}),
    route(ONE, "GET /store/items?namespace=notes&key=bo"),
    route(ONE, "DELETE /store/items", **ITEM),
    route(ALL, "POST /threads/{long}/copy"),
    route(ONE, "POST /session"),
    route(ONE, "DELETE /session"),
    route(ONE, "POST /memory", text="{new}", user="many"),
    route(ONE, "DELETE /memory/{fact}"),
    route(ONE, "POST /approvals/{approval}/approve"),
    route(ONE, "POST /approvals/{approval}/reject"),
    route(ONE, "POST /approvals/{question}/answer", value="That one."),
    route(ONE, "GET /approvals?mine=true&limit=5"),
    route(ONE, "GET /decide"),
    route(ONE, "GET /decide/request?{linked}", "link"),
    route(ONE, "POST /decide/request?{linked}", "link", decision="approve"),
    route(ONE, "POST /runs/wait", "few", assistant_id="g", input="book 1"),
    route(ONE, "POST /signals/{topic}?key={listener}"),
    route(ONE, "POST /calls/{doubt}/resolve", applied=True, result="sent"),
    route(ONE, "POST /threads"),
    route(ALL, "PATCH /threads/{working}", metadata={"team": 2}),
    route(ALL, "POST /threads/{working}/state", values=NOTE),
    route(ALL, "DELETE /threads/{spare}"),
    *(route(ONE, f"POST /runs{how}", **HELLO) for how in ("", "/wait", "/stream")),
    route(ONE, "POST /threads/{working}/runs", **HELLO),
    route(ALL, "POST /threads/{working}/runs/wait", **HELLO),
    route(ALL, "POST /threads/{working}/runs/stream", **HELLO),
    route(ALL, "POST /threads/{paused}/runs/{its_run}/cancel"),
    route(ONE, "POST /a2a/{graph}", jsonrpc="2.0", id=1, method="SendMessage", params={"message": SENT}),
    route(ONE, "POST /console/messages", graph="g", text="Hello", request_id="{new}"),
    route(ONE, "POST /console/thread/messages?id={working}", text="Hello", request_id="{new}"),
    route(ONE, "POST /console/thread/resume?id=long"),
    route(ONE, "POST /console/retry", ids=["00000000-0000-0000-0000-000000000000"]),
    route(ALL, "POST /console/restore"),
    route(ALL, "POST /console/thread/cancel?id={paused}", run_id="{its_run}"),
    route(ALL, "POST /console/thread/fork?id=long"),
]
ENTRIES = [*METHODS, *COMMANDS, *ROUTES]
